//! A record as JSON: a line of a topic's file of records, or an item of `POST /v1/produce`.

use std::fmt;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tercet_text::units;

use crate::records::Header;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenRecord", into = "WrittenRecord")]
pub struct NewRecord {
    pub partition: Option<i32>,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
    pub timestamp: Option<When>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Milliseconds since 1970.
    At(i64),
    /// Milliseconds before the record is written.
    Ago(u64),
}

/// A text stands for its UTF-8 bytes, and any other JSON for itself, as it is written.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = r#"an object, as in {"key": "k", "value": "v"}"#)]
struct WrittenRecord {
    /// Without it, the key's hash decides, as in Java's producer.
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Value")]
    key: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_base64: Option<String>,
    /// Null makes a tombstone.
    #[serde(deserialize_with = "even_null")]
    #[schemars(with = "Value")]
    value: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_base64: Option<String>,
    /// An object, or a list of objects with a `key` and a `value` or `value_base64`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Value")]
    headers: Option<Box<RawValue>>,
    /// Milliseconds since 1970, a time as in 2026-01-31T12:00:00Z, or an age as in -2h. Without it, now.
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<Value>,
    /// Ignored, so that what was read can be written again.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
}

impl NewRecord {
    pub const KEYS: &[&str] =
        &["partition", "key", "key_base64", "value", "value_base64", "headers", "timestamp", "offset"];
}

impl When {
    pub fn wall_ms(self, now_ms: i64) -> i64 {
        match self {
            Self::At(ms) => ms,
            Self::Ago(ms) => now_ms.saturating_sub_unsigned(ms).max(0),
        }
    }

    fn read(written: &Value) -> Result<Self, String> {
        let text = written.as_str().map_or_else(|| written.to_string(), |text| text.trim().to_owned());
        let at = text.parse().ok().or(text.parse().ok().map(jiff::Timestamp::as_millisecond));
        let ago = text.strip_prefix('-').and_then(|age| units::parse_ms(age).ok());
        at.filter(|&ms| ms >= 0).map(Self::At).or(ago.map(Self::Ago)).ok_or_else(|| {
            let lacks_zone = text.parse::<jiff::civil::DateTime>().is_ok();
            let problem = if lacks_zone { "has no time zone" } else { "is no time since 1970" };
            format!(
                "the timestamp {text} {problem}; write \"2026-01-31T12:00:00Z\", whole milliseconds, or an age as in \
                 \"-2h\""
            )
        })
    }
}

impl TryFrom<WrittenRecord> for NewRecord {
    type Error = String;

    fn try_from(written: WrittenRecord) -> Result<Self, String> {
        if written.value.is_none() && written.value_base64.is_none() {
            return Err(r#"the record has no value; add "value", which is null for a tombstone"#.to_owned());
        }
        if written.partition.is_some_and(|number| number < 0) {
            return Err("partitions are numbered from 0; to have one chosen, leave it out".to_owned());
        }
        Ok(Self {
            partition: written.partition,
            key: either("key", written.key.as_deref().map(bytes_of).transpose()?.flatten(), written.key_base64)?,
            value: either(
                "value",
                written.value.as_deref().map(bytes_of).transpose()?.flatten(),
                written.value_base64,
            )?,
            headers: written.headers.as_deref().map(headers).transpose()?.unwrap_or_default(),
            timestamp: written.timestamp.as_ref().map(When::read).transpose()?,
        })
    }
}

impl From<NewRecord> for WrittenRecord {
    fn from(NewRecord { partition, key, value, headers, timestamp }: NewRecord) -> Self {
        let ((key, key_base64), (value, value_base64)) = (text_or_base64(key), text_or_base64(value));
        let headers = Vec::from_iter(headers.into_iter().map(|(key, value)| Header::new(key, value)));
        Self {
            partition,
            key: key.and_then(|text| to_raw_value(&text).ok()),
            key_base64,
            value: to_raw_value(&value).ok(),
            value_base64,
            headers: to_raw_value(&headers).ok().filter(|_| !headers.is_empty()),
            timestamp: timestamp.map(|when| match when {
                When::At(ms) => ms.into(),
                When::Ago(ms) => format!("-{ms}ms").into(),
            }),
            offset: None,
        }
    }
}

/// At most one of the two is set.
pub fn text_or_base64(bytes: Option<Bytes>) -> (Option<String>, Option<String>) {
    match bytes.map(|bytes| String::from_utf8(bytes.into())) {
        Some(Ok(text)) => (Some(text), None),
        Some(Err(binary)) => (None, Some(BASE64.encode(binary.as_bytes()))),
        None => (None, None),
    }
}

fn even_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(from).map(Some)
}

fn bytes_of(json: &RawValue) -> Result<Option<Bytes>, String> {
    match json.get() {
        "null" => Ok(None),
        text if text.starts_with('"') => {
            let lone = |_| "a text has half of a surrogate pair; write such bytes in Base64".to_owned();
            serde_json::from_str::<String>(text).map(|text| Some(text.into())).map_err(lone)
        }
        other => Ok(Some(other.to_owned().into())),
    }
}

fn either(name: &str, plain: Option<Bytes>, base64: Option<String>) -> Result<Option<Bytes>, String> {
    match (plain, base64) {
        (Some(_), Some(_)) => Err(format!("there is both a {name} and a {name}_base64; give one")),
        (None, Some(text)) => {
            BASE64.decode(text.replace(char::is_whitespace, "")).map(|it| Some(it.into())).map_err(|error| {
                format!("{name}_base64 is not Base64 ({error}); for a text, write \"{name}\" in its place")
            })
        }
        (plain, None) => Ok(plain),
    }
}

fn headers(json: &RawValue) -> Result<Vec<(String, Option<Bytes>)>, String> {
    let wrong = |_| r#"write headers as {"name": "text"}, or as [{"key": "name", "value_base64": "AA=="}]"#.to_owned();
    if json.get().starts_with('[') {
        let listed: Vec<Header> = serde_json::from_str(json.get()).map_err(wrong)?;
        let read = |it: Header| Ok((it.key, either("value", it.value.map(Bytes::from), it.value_base64)?));
        return listed.into_iter().map(read).collect();
    }
    let pairs = serde_json::Deserializer::from_str(json.get()).deserialize_map(InOrder).map_err(wrong)?;
    pairs.into_iter().map(|(name, value)| Ok((name, bytes_of(value)?))).collect()
}

/// Headers keep their order, and a name may be repeated.
struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Result<NewRecord, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    #[test]
    fn every_part_keeps_its_bytes_and_its_order() {
        let json =
            r#"{"key": 7, "value": {"b":1.10,"a":2}, "headers": {"z": "é", "a": null, "z": 1}, "timestamp": "-2h"}"#;
        let record = read(json).unwrap();
        assert_eq!(
            (record.key.as_deref(), record.value.as_deref()),
            (Some(&b"7"[..]), Some(&br#"{"b":1.10,"a":2}"#[..]))
        );
        let headers = [("z".into(), Some("é".into())), ("a".into(), None), ("z".into(), Some("1".into()))];
        assert_eq!((&record.headers[..], record.timestamp), (&headers[..], Some(When::Ago(7_200_000))));

        let binary = read(r#"{"key_base64": "/w", "value": null, "headers": [{"key": "h", "value_base64": "gA=="}]}"#);
        let binary = binary.unwrap();
        assert_eq!((binary.key.as_deref(), binary.value.as_deref()), (Some(&[255][..]), None));
        for record in [record, binary] {
            assert_eq!(read(&serde_json::to_string(&record).unwrap()), Ok(record));
        }
    }

    #[test]
    fn a_time_is_the_same_in_each_spelling_unless_it_is_ambiguous() {
        let at = |time: &str| read(&format!(r#"{{"value": "", "timestamp": {time}}}"#)).map(|it| it.timestamp);
        for time in ["60000", r#"" 60000""#, r#""1970-01-01T00:01:00Z""#, r#""1970-01-01 01:01:00.000+01:00""#] {
            assert_eq!(at(time), Ok(Some(When::At(60_000))), "{time}");
        }
        assert!(at(r#""2026-01-31 12:00""#).unwrap_err().contains("has no time zone"));
        for time in ["-1", "1.5", r#""01/02/2026""#, "true"] {
            assert!(at(time).unwrap_err().contains("is no time since 1970"), "{time}");
        }
    }
}
