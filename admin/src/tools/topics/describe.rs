//! `topics --describe`.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use tercet_ids::Uuid;

use super::flags::{EXCLUDE_INTERNAL, IF_EXISTS, PAGE, TOPIC, TOPIC_ID};
use super::report::Report;
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::tools::options::Options;
use crate::{Client, ConfigResource, Console, Error, Metadata, TopicMetadata};

const PAGE_DEFAULT: i32 = 2000;
const BOTH_GIVEN: &str =
    "Only topic id will be used when both --topic and --topic-id are specified and topicId is not Uuid.ZERO_UUID";

pub async fn run(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    if [IF_EXISTS, TOPIC, TOPIC_ID].iter().all(|&option| options.has(option)) {
        console.println(BOTH_GIVEN).await?;
    }
    let id = options.value(TOPIC_ID)?.map(topic_id).transpose()?.filter(|&id| id != Uuid::ZERO);
    let metadata = client.metadata(None).await?;
    let mut topics = match id {
        Some(id) => with_id(options, &metadata, id)?,
        None => {
            let names = super::existing(options, &metadata)?;
            client.describe_topics(&names, options.parsed(PAGE)?.unwrap_or(PAGE_DEFAULT)).await?
        }
    };
    if topics.is_empty() {
        return Ok(());
    }
    java::sort_as_admin_result(&mut topics, |topic| &topic.name);

    let resources: Vec<_> = topics.iter().map(|topic| ConfigResource::Topic(topic.name.clone())).collect();
    let configs = client.describe_configs(&resources).await?;
    let reassignments = match client.list_reassignments().await {
        Err(Error::Unsupported { .. }) => BTreeMap::new(),
        Err(error) if error.is(ResponseError::ClusterAuthorizationFailed) => BTreeMap::new(),
        listed => listed?,
    };
    let live_brokers = metadata.brokers.iter().map(|broker| broker.id).collect();
    let report = Report { options, live_brokers, reassignments };
    for (topic, configs) in topics.iter().zip(configs) {
        console.print(report.topic(topic, configs?)).await?;
    }
    Ok(())
}

/// From Metadata, as in Kafka, so the eligible leader replicas are not known.
fn with_id(options: &Options, metadata: &Metadata, id: Uuid) -> Result<Vec<TopicMetadata>, Failure> {
    let is_wanted = |topic: &&TopicMetadata| topic.id == id && !(topic.is_internal && options.has(EXCLUDE_INTERNAL));
    let found: Vec<_> = metadata.topics.values().filter(is_wanted).cloned().collect();
    if found.is_empty() && !options.has(IF_EXISTS) {
        return Err(Failure::new(format!("TopicId '{id}' does not exist as expected")));
    }
    Ok(found)
}

fn topic_id(text: &str) -> Result<Uuid, Failure> {
    const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    const PADDED_LENGTH: usize = 24;
    let fail = |message: String| Err(Failure::new(message));
    if text.chars().count() > PADDED_LENGTH {
        let prefix: String = text.chars().take(PADDED_LENGTH).collect();
        return fail(format!("Input string with prefix `{prefix}` is too long to be decoded as a base64 UUID"));
    }
    let mut digits = Vec::new();
    for symbol in text.trim_end_matches('=').chars() {
        let Some(digit) = ALPHABET.find(symbol) else {
            return fail(format!("Illegal base64 character {:x}", u32::from(symbol)));
        };
        digits.push(digit as u128);
    }
    match digits.len() {
        1 if text.len() == 1 => fail("Input byte[] should at least have 2 bytes for base64 bytes".to_owned()),
        count if count % 4 == 1 => fail("Last unit does not have enough valid bits".to_owned()),
        // Java ignores the four spare bits of the last digit.
        22 => Ok(Uuid((digits[..21].iter().fold(0, |id, digit| id << 6 | digit) << 2 | digits[21] >> 4).to_be_bytes())),
        count => fail(format!(
            "Input string `{text}` decoded as {} bytes, which is not equal to the expected 16 bytes of a base64-encoded UUID",
            count * 3 / 4
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_as_kafka_reads_them() {
        let check = |text: &str| topic_id(text).map_or_else(|failure| failure.to_string(), |id| id.to_string());
        assert_eq!(check("oWPbnc8VSM-CMjwcXGaQQQ"), "oWPbnc8VSM-CMjwcXGaQQQ");
        assert_eq!(check("oWPbnc8VSM-CMjwcXGaQQR=="), "oWPbnc8VSM-CMjwcXGaQQQ");
        assert_eq!(check("a!c"), "Illegal base64 character 21");
        assert!(check("abc").starts_with("Input string `abc` decoded as 2 bytes, which is not equal"));
        assert!(check(&"é".repeat(30)).ends_with("is too long to be decoded as a base64 UUID"));
    }
}
