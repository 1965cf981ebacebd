//! Printing a record, as Kafka's formatters do.

use std::ops::RangeInclusive;

use bytes::Bytes;
use tercet_settings::Overrides;

use crate::ConsumedRecord;
use crate::tools::failure::Failure;
use crate::tools::internal_records::{self, Decoded, GROUPS, SHARE_STATE, Schema, TRANSACTIONS};
use crate::tools::java;

pub const PROPERTIES: &[&str] = &[
    "print.timestamp",
    "print.partition",
    "print.offset",
    "print.delivery",
    "print.epoch",
    "print.headers",
    "print.key",
    "print.value",
    "key.separator",
    "line.separator",
    "headers.separator",
    "null.literal",
    "key.deserializer",
    "value.deserializer",
    "headers.deserializer",
];

const COLUMNS: [(&str, Column); 8] = [
    ("print.timestamp", Column::Timestamp),
    ("print.partition", Column::Partition),
    ("print.offset", Column::Offset),
    ("print.delivery", Column::Delivery),
    ("print.epoch", Column::Epoch),
    ("print.headers", Column::Headers),
    ("print.key", Column::Key),
    ("print.value", Column::Value),
];

/// The formatters of internal topics, and the types of record that each prints.
const INTERNAL: &[(&str, &[Schema], RangeInclusive<i16>)] = &[
    ("OffsetsMessageFormatter", GROUPS, 0..=1),
    ("GroupMetadataMessageFormatter", GROUPS, 2..=2),
    ("ShareGroupMessageFormatter", GROUPS, 10..=15),
    ("TransactionLogMessageFormatter", TRANSACTIONS, 0..=0),
    ("group.share.ShareGroupStateMessageFormatter", SHARE_STATE, 0..=1),
];

/// Gives the text for some bytes, or `None` if they are not of its type.
type Deserialize = fn(&[u8]) -> Option<String>;

const DESERIALIZERS: &[(&str, Deserialize)] = &[
    ("String", |bytes| Some(String::from_utf8_lossy(bytes).into_owned())),
    ("Short", |bytes| Some(i16::from_be_bytes(bytes.try_into().ok()?).to_string())),
    ("Integer", |bytes| Some(i32::from_be_bytes(bytes.try_into().ok()?).to_string())),
    ("Long", |bytes| Some(i64::from_be_bytes(bytes.try_into().ok()?).to_string())),
    ("Float", |bytes| Some(java::decimal(f32::from_be_bytes(bytes.try_into().ok()?)))),
    ("Double", |bytes| Some(java::decimal(f64::from_be_bytes(bytes.try_into().ok()?)))),
    ("Boolean", |bytes| matches!(bytes, [0 | 1]).then(|| (bytes == [1]).to_string())),
    ("Bytes", |bytes| Some(bytes.iter().map(printable).collect())),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Timestamp,
    Partition,
    Offset,
    Delivery,
    Epoch,
    Headers,
    Key,
    Value,
}

pub struct Formatter {
    internal: Option<(&'static [Schema], RangeInclusive<i16>)>,
    columns: Vec<Column>,
    between_columns: String,
    between_headers: String,
    line_end: String,
    null_literal: String,
    keys: Option<Deserializer>,
    values: Option<Deserializer>,
    headers: Option<Deserializer>,
    /// For standard error.
    pub warnings: String,
}

type Deserializer = &'static (&'static str, Deserialize);

impl Formatter {
    pub fn new(class: Option<&str>, properties: &Overrides) -> Result<Self, Failure> {
        let name = class.map(|class| class.strip_prefix("org.apache.kafka.tools.consumer."));
        let internal = INTERNAL.iter().find(|(known, ..)| name == Some(Some(known)));
        let prints = match name {
            None | Some(Some("DefaultMessageFormatter" | "LoggingMessageFormatter")) => true,
            _ if internal.is_some() || name == Some(Some("NoOpMessageFormatter")) => false,
            Some(_) => return Err(Failure::Usage(format!("There is no formatter {}", class.unwrap_or_default()))),
        };
        let text = |name: &str, default: &str| properties.get(name).map_or(default, String::as_str).to_owned();
        let is_on =
            |name: &str, column| properties.get(name).map_or(column == Column::Value, |value| java::is_true(value));
        let mut warnings = String::new();
        let mut deserializer = |property: &str| {
            let class = properties.get(property)?;
            let kind = class
                .strip_prefix("org.apache.kafka.common.serialization.")
                .and_then(|name| name.strip_suffix("Deserializer"));
            let found = DESERIALIZERS.iter().find(|(name, _)| Some(*name) == kind);
            if found.is_none() {
                warnings += &format!("Warning: there is no deserializer {class}, so bytes are printed as they are.\n");
            }
            found
        };
        Ok(Self {
            internal: internal.map(|(_, schemas, kinds)| (*schemas, kinds.clone())),
            columns: COLUMNS
                .into_iter()
                .filter(|&(name, column)| prints && is_on(name, column))
                .map(|(_, column)| column)
                .collect(),
            between_columns: text("key.separator", "\t"),
            between_headers: text("headers.separator", ","),
            line_end: text("line.separator", "\n"),
            null_literal: text("null.literal", "null"),
            keys: deserializer("key.deserializer"),
            values: deserializer("value.deserializer"),
            headers: deserializer("headers.deserializer"),
            warnings,
        })
    }

    /// On failure, the columns before the bad one stay written, as in Kafka.
    pub fn write(&self, record: &ConsumedRecord, out: &mut Vec<u8>) -> Result<(), String> {
        if let Some(((schemas, kinds), key)) = self.internal.as_ref().zip(record.key.as_ref()) {
            let decoded = internal_records::decode(schemas, key, record.value.as_deref(), false);
            let decoded = decoded.map_err(|error| error.to_string())?.filter(|it| kinds.contains(&it.kind));
            if let Some(Decoded { kind, key, value }) = decoded {
                let value = value
                    .map_or("null".to_owned(), |(version, data)| format!(r#"{{"version":{version},"data":{data}}}"#));
                // As in Kafka, no line ends.
                out.extend(format!("{{\"key\":{{\"type\":{kind},\"data\":{key}}},\"value\":{value}}}").bytes());
            }
        }
        for (place, column) in (1..).zip(&self.columns) {
            match column {
                Column::Timestamp => {
                    let kind = if record.is_log_append_time { "LogAppendTime" } else { "CreateTime" };
                    out.extend(format!("{kind}:{}", record.timestamp).bytes());
                }
                Column::Partition => out.extend(format!("Partition:{}", record.partition.partition).bytes()),
                Column::Offset => out.extend(format!("Offset:{}", record.offset).bytes()),
                Column::Delivery => {
                    let count = record.deliveries.map_or("NOT_PRESENT".to_owned(), |count| count.to_string());
                    out.extend(format!("Delivery:{count}").bytes());
                }
                // Kafka's tool drops the epoch before its formatter sees the record.
                Column::Epoch => out.extend(b"Epoch:NOT_PRESENT"),
                Column::Headers if record.headers.is_empty() => out.extend(b"NO_HEADERS"),
                Column::Headers => {
                    for (place, (key, value)) in record.headers.iter().enumerate() {
                        let before = if place == 0 { "" } else { &self.between_headers };
                        out.extend(format!("{before}{}:", String::from_utf8_lossy(key)).bytes());
                        self.field(value, self.headers, out)?;
                    }
                }
                Column::Key => self.field(&record.key, self.keys, out)?,
                Column::Value => self.field(&record.value, self.values, out)?,
            }
            out.extend_from_slice(
                if place < self.columns.len() { &self.between_columns } else { &self.line_end }.as_bytes(),
            );
        }
        Ok(())
    }

    fn field(
        &self,
        bytes: &Option<Bytes>,
        deserializer: Option<Deserializer>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        // Kafka deserializes the null literal too.
        let bytes = bytes.as_deref().unwrap_or(self.null_literal.as_bytes());
        match deserializer {
            Some((name, deserialize)) => {
                out.extend(
                    deserialize(bytes)
                        .ok_or_else(|| format!("its {} bytes are not of type {name}", bytes.len()))?
                        .bytes(),
                );
            }
            None => out.extend_from_slice(bytes),
        }
        Ok(())
    }
}

fn printable(&byte: &u8) -> String {
    if (b' '..=b'~').contains(&byte) && byte != b'\\' { char::from(byte).to_string() } else { format!("\\x{byte:02X}") }
}
