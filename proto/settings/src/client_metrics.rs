//! Subscriptions to clients' metrics (KIP-714). As on a Kafka with no plugin to receive those, they are only stored.

use crate::Type::{Int, List};
use crate::definition::Definition as Row;
use crate::describe::described;
use crate::{Described, Overrides, SettingError, Source, Synonym};

static ROWS: [Row; 3] = [
    Row::new("interval.ms", Int, "How often a client is to send its metrics.").default("300000").dynamic(),
    Row::new("match", List, "Which clients are meant, as NAME=PATTERN pairs.").default("").dynamic(),
    Row::new("metrics", List, "The prefixes of the metrics that are wanted.").default("").dynamic(),
];
const MATCHED: [&str; 6] = [
    "client_id",
    "client_instance_id",
    "client_software_name",
    "client_software_version",
    "client_source_address",
    "client_source_port",
];

pub(crate) fn setting(name: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.name == name)
}

/// Checks a subscription's settings, and returns them in parsed form.
pub fn validate(given: &Overrides) -> Result<Overrides, SettingError> {
    let check = |(name, text): (&String, &String)| {
        let row = setting(name).ok_or_else(|| SettingError::UnknownClientMetricsSetting { name: name.clone() })?;
        let value = row.check(text)?.to_string();
        let is_pattern = |it: &&str| {
            it.split_once('=').is_some_and(|(what, pattern)| MATCHED.contains(&what.trim()) && !pattern.is_empty())
        };
        match (row.name, value.split_terminator(',').find(|it| !is_pattern(it))) {
            ("interval.ms", _) if !value.parse().is_ok_and(|ms: i32| (100..=3_600_000).contains(&ms)) => {
                Err(SettingError::PushInterval(value))
            }
            ("match", Some(wrong)) => Err(SettingError::ClientPattern(wrong.to_owned())),
            _ => Ok((name.clone(), value)),
        }
    };
    given.iter().map(check).collect()
}

pub fn describe(own: &Overrides) -> Vec<Described> {
    let describe = |row: &Row| {
        let set = own.get(row.name).cloned();
        let synonyms = set.clone().map(|value| Synonym { name: row.name, value, source: Source::ClientMetrics });
        described(row, set.or(row.default.map(str::to_owned)), Vec::from_iter(synonyms))
    };
    ROWS.iter().map(describe).collect()
}
