//! The `[trial]` table of a scenario: the load that runs beside its steps.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tercet_admin::Acks;
use tercet_text::units;

pub const DURATION_MAX: Duration = Duration::from_secs(20 * 3600);
/// A key is one byte, and the rest of its values are for keys that are seldom written.
const KEYS: RangeInclusive<u64> = 1..=128;
const SEGMENT_BYTES: RangeInclusive<u64> = 200..=1 << 30;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SimulationSpec {
    /// The seed of the cluster, unless `run` is given another.
    pub seed: u64,
    /// How long the load lasts at least.
    #[serde(serialize_with = "write_span", deserialize_with = "read_span")]
    pub duration: Duration,
    #[serde(serialize_with = "write_acks", deserialize_with = "read_acks")]
    pub acks: Acks,
    #[serde(deserialize_with = "read_segment_bytes")]
    pub segment_bytes: u64,
    #[serde(serialize_with = "write_span", deserialize_with = "read_span")]
    pub retention: Duration,
    /// How many keys are written often.
    #[serde(deserialize_with = "read_keys")]
    pub keys: u64,
    /// Whether a transactional writer and two copiers run too.
    pub transactions: bool,
    /// Whether a consumer group of the newer protocol and a share group run too.
    pub groups: bool,
    /// Whether a streams group runs too.
    pub streams: bool,
    /// Whether an operator uses Kafka's tools meanwhile.
    pub operator: bool,
}

impl SimulationSpec {
    pub const KEYS: &[&str] = &[
        "seed",
        "duration",
        "acks",
        "segment_bytes",
        "retention",
        "keys",
        "transactions",
        "groups",
        "streams",
        "operator",
    ];
}

impl Default for SimulationSpec {
    fn default() -> Self {
        let (duration, retention) = (Duration::from_secs(60), Duration::from_secs(120));
        Self {
            seed: 1,
            duration,
            acks: Acks::All,
            segment_bytes: 4000,
            retention,
            keys: 60,
            transactions: false,
            groups: false,
            streams: false,
            operator: false,
        }
    }
}

fn write_span<S: Serializer>(span: &Duration, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&units::span(*span))
}

fn read_span<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let span = units::parse_duration(String::deserialize(from)?.trim()).map_err(D::Error::custom)?;
    if span <= DURATION_MAX { Ok(span) } else { Err(D::Error::custom("this may be 20h at most; write a shorter time")) }
}

fn write_acks<S: Serializer>(acks: &Acks, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(if *acks == Acks::All { "all" } else { "1" })
}

fn read_acks<'de, D: Deserializer<'de>>(from: D) -> Result<Acks, D::Error> {
    match toml::Value::deserialize(from)? {
        toml::Value::String(text) if text.trim() == "all" => Ok(Acks::All),
        toml::Value::String(text) if text.trim() == "1" => Ok(Acks::Leader),
        toml::Value::Integer(1) => Ok(Acks::Leader),
        _ => Err(D::Error::custom(r#"write acks = "all" or acks = "1""#)),
    }
}

fn read_keys<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    read_within(from, KEYS)
}

fn read_segment_bytes<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    read_within(from, SEGMENT_BYTES)
}

fn read_within<'de, D: Deserializer<'de>>(from: D, range: RangeInclusive<u64>) -> Result<u64, D::Error> {
    let number = u64::deserialize(from).ok().filter(|number| range.contains(number));
    number.ok_or_else(|| D::Error::custom(format!("write a whole number from {} to {}", range.start(), range.end())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_reads_back_as_written_and_a_bad_value_is_told_its_range() {
        let spec = SimulationSpec { seed: u64::MAX, acks: Acks::Leader, ..SimulationSpec::default() };
        assert_eq!(toml::from_str(&toml::to_string(&spec).unwrap()), Ok(spec));
        for (text, said) in
            [("keys = 0", "1 to 128"), ("duration = '21h'", "20h"), ("acks = 0", "\"all\""), ("sed = 1", "`seed`")]
        {
            let error = toml::from_str::<SimulationSpec>(text).unwrap_err().to_string();
            assert!(error.contains(said), "{error}");
        }
    }
}
