//! Writing and reading records without a Kafka client.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::error::{items, must, text};
use crate::options::query;
use crate::{Cluster, Opt};

/// A record to write, or one that was read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// When writing, `None` has the key's hash decide.
    pub partition: Option<i32>,
    /// It is ignored when writing.
    pub offset: i64,
    /// In milliseconds since 1970. When writing, `None` is now.
    pub timestamp: Option<i64>,
    /// Its key, if it has one.
    pub key: Option<Vec<u8>>,
    /// `None` makes a tombstone.
    pub value: Option<Vec<u8>>,
    /// Each one's name and value.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl From<&str> for Record {
    fn from(value: &str) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }
}

impl Cluster {
    /// Writes records, or bare values, with `acks=all`. Returns the partition and offset of each.
    #[track_caller]
    pub fn produce(&self, topic: &str, records: impl IntoIterator<Item: Into<Record>>) -> Vec<(i32, i64)> {
        let records = Vec::from_iter(records.into_iter().map(|record| written(record.into())));
        let produced = must(self.post("produce", json!({"topic": topic, "records": records})));
        items(&produced["positions"]).map(position).collect()
    }

    /// A topic's committed records, by partition and offset.
    #[track_caller]
    pub fn read(&self, topic: &str, options: &[Opt<'_>]) -> Vec<Record> {
        let given = json!({"topic": topic, "timeout_ms": self.wait_timeout.as_millis()});
        items(&must(self.get(&query("records", given, options)))["records"]).map(stored).collect()
    }
}

fn with_value(mut object: Value, value: Option<Vec<u8>>) -> Value {
    match value {
        Some(bytes) => object["value_base64"] = BASE64_STANDARD.encode(bytes).into(),
        None => object["value"] = Value::Null,
    }
    object
}

fn written(Record { partition, timestamp, key, value, headers, .. }: Record) -> Value {
    let headers = Vec::from_iter(headers.into_iter().map(|(name, value)| with_value(json!({"key": name}), value)));
    let key = key.map(|bytes| BASE64_STANDARD.encode(bytes));
    with_value(json!({"partition": partition, "timestamp": timestamp, "key_base64": key, "headers": headers}), value)
}

fn position(found: &Value) -> (i32, i64) {
    (found["partition"].as_i64().unwrap_or_default() as i32, found["offset"].as_i64().unwrap_or_default())
}

fn bytes(found: &Value, name: &str) -> Option<Vec<u8>> {
    let binary = || BASE64_STANDARD.decode(found[format!("{name}_base64")].as_str()?).ok();
    found[name].as_str().map(Vec::from).or_else(binary)
}

fn stored(found: &Value) -> Record {
    let (partition, offset) = position(found);
    Record {
        partition: Some(partition),
        offset,
        timestamp: found["timestamp"].as_i64(),
        key: bytes(found, "key"),
        value: bytes(found, "value"),
        headers: items(&found["headers"]).map(|it| (text(&it["key"]), bytes(it, "value"))).collect(),
    }
}
