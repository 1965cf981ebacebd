//! The built-in course, and finding a scenario by name or path.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use serde::Serialize;
use tercet_api::{Error, ErrorKind};
use tercet_host::Disk;

use super::read::FILE_BYTES_MAX;
use super::{Location, Scenario, nearest};

#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    pub chapter: &'static str,
    pub name: &'static str,
    /// The file.
    pub text: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub chapter: &'static str,
    pub title: String,
    pub summary: String,
    /// Whether `--live` can play it.
    pub live: bool,
}

macro_rules! course {
    ($($chapter:literal: [$($name:literal),* $(,)?]),* $(,)?) => {
        &[$($(BuiltIn {
            chapter: $chapter,
            name: $name,
            text: include_str!(concat!("../../../scenarios/", $name, ".toml")),
        }),*),*]
    };
}

/// In the order in which to take them.
pub fn all() -> &'static [BuiltIn] {
    course! {
        "The log": ["partition-on-disk", "stalled-follower", "segments-by-time"],
        "Producing": ["order-across-partitions", "adding-partitions", "mistyped-topic", "record-too-large"],
        "Consuming": ["new-group-starts-late", "shared-group-id", "hot-key", "crashed-consumer"],
        "Retention": ["changing-retention", "retention-by-size", "old-timestamps"],
        "Compaction": [
            "compaction-and-tombstones", "keyless-records", "last-balance", "ignored-tombstones", "dirty-ratio",
            "compaction-lag", "cleaner-throttle",
        ],
        "Operating": [
            "who-is-in-charge", "consumer-lag", "under-replicated", "reset-offsets", "lower-retention",
            "throttled-reassignment", "stop-or-kill", "leaders-after-a-restart", "one-replica", "min-isr-three",
        ],
        "Zones and growth": ["zone-outage", "scale-out", "decommission"],
        "Stalls": ["slow-follower", "idle-stall", "leader-cut-from-followers", "no-quorum", "endless-reassignment"],
        "Losing writes": ["acks-one", "min-isr-one", "two-leaders", "consumer-past-the-end"],
        "Leader epochs": [
            "stale-high-watermark", "diverged-after-power-cut", "fast-leader-changes", "offsets-never-go-back",
        ],
        "Power and disks": ["full-disk", "last-replica-standing", "power-cut-everywhere", "empty-disk-rejoins"],
        "Clients and old data": ["duplicate-on-retry", "offset-out-of-range", "deleted-key-returns"],
        "Groups and queues": [
            "stuck-revoking", "static-member-restarts", "paused-past-its-session", "rolling-to-the-new-protocol",
            "jobs-before-the-first-worker", "poison-record", "job-outlasts-its-lock", "oldest-job-never-ends",
        ],
        "Transactions": [
            "transaction-timeout", "zombie-producer", "lost-commit-answer", "copier-crash", "abort-without-rewind",
            "commit-below-min-isr", "commit-without-leader", "coordinator-below-min-isr", "hanging-transaction",
            "torn-transaction",
        ],
        "Security": [
            "plaintext-on-a-tls-port", "no-group-acl", "first-acl", "leaked-password", "renewed-certificate",
            "shared-quota",
        ],
    }
}

pub fn catalogue() -> Result<&'static [Entry], Error> {
    static READ: LazyLock<Result<Vec<Entry>, Error>> =
        LazyLock::new(|| all().iter().map(|it| Ok(Entry::new(it.chapter, it.name, &it.scenario()?))).collect());
    READ.as_deref().map_err(Error::clone)
}

impl Entry {
    pub fn new(chapter: &'static str, name: &str, scenario: &Scenario) -> Self {
        let (title, summary) = (scenario.title.clone(), scenario.summary.clone());
        Self { name: name.to_owned(), chapter, title, summary, live: scenario.exact_timing.is_none() }
    }
}

pub fn find(name: &str) -> Result<&'static BuiltIn, Error> {
    all().iter().find(|built_in| built_in.name == name).ok_or_else(|| {
        let names = || all().iter().map(|built_in| built_in.name);
        let next = nearest(name, names()).map(|name| format!("did you mean {name}? ")).unwrap_or_default();
        let message = format!("there is no scenario {name:?}; {next}`tercet scenarios` lists the built-in ones");
        Error { choices: names().map(str::to_owned).collect(), ..Error::new(ErrorKind::UnknownTarget, message) }
    })
}

/// A built-in scenario, or else a file. `./NAME` is always a file.
pub fn open(name: &str, disk: &dyn Disk) -> Result<Scenario, Error> {
    let unknown = match find(name) {
        Ok(built_in) => return built_in.scenario(),
        Err(unknown) => unknown,
    };
    match disk.read(Path::new(name), FILE_BYTES_MAX) {
        Ok(bytes) => parse(name, &bytes, Location { disk: Some(disk), path: Path::new(name) }),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !name.contains(['/', '.']) => Err(unknown),
        Err(error) => Err(Error::invalid(format!("cannot read {name}: {error}; name a scenario's TOML file"))),
    }
}

impl BuiltIn {
    pub fn scenario(&self) -> Result<Scenario, Error> {
        parse(self.name, self.text.as_bytes(), Location::nowhere())
    }
}

fn parse(name: &str, bytes: &[u8], location: Location<'_>) -> Result<Scenario, Error> {
    Scenario::parse(bytes, location).map_err(|mistake| Error::invalid(format!("{name}:{mistake}")))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_scenario_asks_for_a_prediction_and_is_on_a_path() {
        for built_in in super::all() {
            let steps = built_in.scenario().unwrap().steps;
            assert!(steps.iter().any(|step| step.prediction.is_some()), "{}", built_in.name);
        }
        let on_paths = BTreeSet::from_iter(crate::scenario::paths::ALL.iter().flat_map(|it| it.scenarios).copied());
        assert_eq!(on_paths, super::all().iter().map(|it| it.name).collect());
    }

    #[test]
    fn every_file_is_in_the_course() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios")).unwrap();
        let files: BTreeSet<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        assert_eq!(files, super::all().iter().map(|it| format!("{}.toml", it.name)).collect());
    }
}
