//! The clients of Kafka's system tests, which print a line of JSON for all that happens.

pub mod consumer;
pub mod producer;
pub mod share_consumer;

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::json;
use tercet_ids::TopicPartition;

use super::ToolContext;
use super::failure::Failure;
use super::options::{Opt, Options};
use super::table::join;
use crate::{ConsumedRecord, Error};

const TOPIC: Opt = Opt::with_value("topic", "topic", "The topic. Required.");
const MAX_MESSAGES: Opt =
    Opt::with_value("max-messages", "count", "End after this many records. By default, go on until stopped.");
const GROUP_ID: Opt = Opt::with_value("group-id", "group", "The group. Required.");
const VERBOSE: Opt = Opt::flag("verbose", "Print each record too.");

/// Names, each with its value as JSON, in the order in which they are printed.
type Fields = Vec<(&'static str, String)>;

fn field(name: &'static str, value: impl serde::Serialize) -> (&'static str, String) {
    (name, json!(value).to_string())
}

fn object(fields: Fields) -> String {
    format!("{{{}}}", join(fields.into_iter().map(|(name, value)| format!(r#""{name}":{value}"#)), ","))
}

/// An object for each partition, with its name and then more.
fn partitions<'a>(
    name: &'static str,
    all: impl IntoIterator<Item = (&'a TopicPartition, Fields)>,
) -> (&'static str, String) {
    let each = all
        .into_iter()
        .map(|(it, more)| object([vec![field("topic", &it.topic), field("partition", it.partition)], more].concat()));
    (name, format!("[{}]", join(each, ",")))
}

fn verdict(outcome: Result<(), Error>) -> Fields {
    let error = outcome.as_ref().err().map(|error| field("error", error.to_string()));
    [field("success", outcome.is_ok())].into_iter().chain(error).collect()
}

fn line(context: &ToolContext, name: &str, fields: Fields) -> String {
    object([vec![field("timestamp", context.host.wall_ms()), field("name", name)], fields].concat()) + "\n"
}

async fn print(context: &ToolContext, name: &str, fields: Fields) -> Result<(), Failure> {
    Ok(context.console.print(line(context, name, fields)).await?)
}

fn key_and_value(key: &Option<Bytes>, value: &Option<Bytes>) -> Fields {
    let text = |name, bytes: &Option<Bytes>| field(name, bytes.as_deref().map(String::from_utf8_lossy));
    vec![text("key", key), text("value", value)]
}

/// Prints `record_data` for each if that is wanted, and returns their offsets by partition.
async fn note_records<'a>(
    records: &'a [ConsumedRecord],
    options: &Options,
    context: &ToolContext,
) -> Result<BTreeMap<&'a TopicPartition, Vec<i64>>, Failure> {
    let (mut offsets, mut lines): (BTreeMap<_, Vec<i64>>, _) = (BTreeMap::new(), String::new());
    for record @ ConsumedRecord { partition, offset, .. } in records {
        offsets.entry(partition).or_default().push(offset.0);
        if options.has(VERBOSE) {
            let place = vec![
                field("topic", &partition.topic),
                field("partition", partition.partition),
                field("offset", offset.0),
            ];
            lines += &line(context, "record_data", [key_and_value(&record.key, &record.value), place].concat());
        }
    }
    context.console.print(lines).await?;
    Ok(offsets)
}

fn records_max(options: &Options) -> Result<u64, Failure> {
    Ok(options.parsed::<i32>(MAX_MESSAGES)?.and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX))
}
