//! What the control API is asked, and answers, about records, for a caller that has no Kafka client.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::new_record::NewRecord;
pub use crate::new_record::text_or_base64;
use crate::requests::WAIT_MAX;

/// Of the body of a [`Produce`].
pub const PRODUCE_BYTES_MAX: usize = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Produce {
    pub topic: String,
    pub records: Vec<NewRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Produced {
    /// One for each record, in order.
    pub positions: Vec<RecordPosition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordPosition {
    pub partition: i32,
    pub offset: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordsQuery {
    pub topic: String,
    /// Only this partition.
    pub partition: Option<i32>,
    /// Begin that partition at this offset, once it has come so far.
    pub from: Option<u64>,
    /// Wait until there are at least so many.
    pub count: Option<usize>,
    /// Include the records of aborted and open transactions.
    #[serde(default)]
    pub uncommitted: bool,
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordList {
    /// By partition, and then by offset.
    pub records: Vec<StoredRecord>,
}

/// A key or value that is not UTF-8 is null, and is given in Base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StoredRecord {
    pub partition: i32,
    pub offset: i64,
    /// In milliseconds since 1970.
    pub timestamp: i64,
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_base64: Option<String>,
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_base64: Option<String>,
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub key: String,
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_base64: Option<String>,
}

impl Header {
    pub fn new(key: String, value: Option<Bytes>) -> Self {
        let (value, value_base64) = text_or_base64(value);
        Self { key, value, value_base64 }
    }
}
