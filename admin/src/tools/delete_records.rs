//! `kafka-delete-records.sh`.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use serde::Deserialize;
use tercet_ids::{Offset, TopicPartition};

use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::{Tool, ToolContext, connect, files, java};
use crate::Error;

pub const TOOL: Tool = Tool {
    name: "delete-records",
    summary: "Delete the records of partitions up to an offset",
    example: "--offset-json-file offsets.json",
    commands: &[],
    options: &[OFFSET_JSON_FILE, BOOTSTRAP_SERVER, COMMAND_CONFIG],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const OFFSET_JSON_FILE: Opt = Opt::with_value(
    "offset-json-file",
    "file",
    r#"The first offset to keep in each partition, or -1 to keep nothing:
       {"partitions": [{"topic": "orders", "partition": 0, "offset": 4}], "version": 1}"#,
);
const EXAMPLE: &str = r#"{"partitions": [{"topic": "orders", "partition": 0, "offset": 4}]}"#;

#[derive(Deserialize)]
#[serde(expecting = "an object with a list of partitions")]
struct OffsetFile {
    version: Option<i32>,
    partitions: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a topic, a partition and an offset")]
struct Entry {
    topic: String,
    partition: i32,
    offset: i64,
}

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    options.require(OFFSET_JSON_FILE)?;
    let path = options.value(OFFSET_JSON_FILE)?.unwrap_or_default();
    let client = connect::client(options, context).await?;
    let before = files::json(path, context, EXAMPLE, offsets).await?;

    let console = &context.console;
    console.println("Executing records delete operation").await?;
    let outcomes = client.delete_records(before).await?;
    console.println("Records delete operation completed:").await?;
    for (partition, outcome) in outcomes {
        console.println(format!("partition: {partition}\t{}", verdict(&outcome))).await?;
        if let Some(hint) = outcome.err().and_then(|error| hint(&partition, &error)) {
            console.eprintln(hint).await;
        }
    }
    Ok(())
}

fn offsets(file: OffsetFile) -> Result<BTreeMap<TopicPartition, Offset>, String> {
    files::check_version(file.version)?;
    let mut before = BTreeMap::new();
    for Entry { topic, partition, offset } in file.partitions {
        let partition = TopicPartition::new(topic, partition);
        if before.insert(partition.clone(), Offset(offset)).is_some() {
            return Err(format!("Offset json file contains duplicate topic partitions: {partition}"));
        }
    }
    Ok(before)
}

fn verdict(outcome: &Result<Offset, Error>) -> String {
    match outcome {
        Ok(low_watermark) => format!("low_watermark: {low_watermark}"),
        Err(error) => format!("error: {}", java::exception(error)),
    }
}

fn hint(partition: &TopicPartition, error: &Error) -> Option<String> {
    let advice = match ResponseError::try_from_code(error.code()?)? {
        ResponseError::OffsetOutOfRange => "give an offset up to the high watermark, or -1 for all records",
        ResponseError::PolicyViolation => "records can be deleted only where cleanup.policy includes delete",
        ResponseError::RequestTimedOut => {
            "the leader waits for every live replica to delete them, so one may be stalled"
        }
        _ => return None,
    };
    Some(format!("{partition}: {advice}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (entry, problem) in [
            (r#"{"topic": "t", "partition": 0}"#, "missing field `offset` at line 2"),
            (r#"{"topic": "t", "partition": 0, "offset": "4"}"#, "at line 2"),
            (r#"{"topic": "t", "partition": 0, "offset": 4},"#, "trailing comma at line 3"),
        ] {
            let text = format!("{{\"partitions\": [\r\n{entry}\r\n]}}");
            let found = serde_json::from_str::<OffsetFile>(&text).map(drop).unwrap_err().to_string();
            assert!(found.contains(problem), "{found}");
        }
    }
}
