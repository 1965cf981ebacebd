//! The files and lines that people type.

use std::path::Path;

use tercet_host::memory::{EPOCH_MS, runtime};
use tercet_settings::{Layers, StaticSettings};
use tercet_shell::terminal;
use tercet_simulator::scenario::{Location, Scenario, library};
use tercet_spec::{ClusterTable, Production};

use crate::engine::{fuzz, fuzz_text, host_with, kind_of};

const CLUSTER: &str = r#"
brokers = 6
racks = ["a", "b", "c"]
sasl = true
users = ["admin", "billing:secret"]
settings = { num.partitions = 2, "log.retention.hours" = 24 }
acl = [{ user = "billing", operations = ["read"], topic = "orders", group = "billing" }]
quota = [{ user = "*", producer_byte_rate = "1MB" }]

[[topic]]
name = "orders"
partitions = 3
settings = { "cleanup.policy" = ["compact", "delete"], "retention.ms" = 86400000 }
records = "orders.jsonl"
"#;
const RECORDS: &str = r#"{"key": "a", "value": {"n": [1.5]}, "partition": 2, "timestamp": "-2h", "headers": {"h": null}}
{"key": "b", "value": null, "timestamp": "2026-01-01T00:00:00Z"}
{"key": "c", "value_base64": "AAE=", "timestamp": 1767225600000}
"#;
const PROPERTIES: &str = "# A broker\nnode.id=7\nlisteners=SSL://:9093,\\\n  PLAINTEXT://[::1]:9092\nlog.retention.hours : 24\n\
                          log.segment.bytes 1073741824\nbroker.rack=\\u00e9\nlog.cleaner.min.cleanable.ratio=0.5\n";

fn open_cluster(file: &[u8], records: &[u8]) -> String {
    let host = host_with(&[("/tercet.toml", file), ("/orders.jsonl", records)]);
    let table = ClusterTable::open(Path::new("/tercet.toml"), &**host.disk());
    table.map_or_else(
        |error| kind_of(error.message),
        |table| {
            let settings = StaticSettings { overrides: table.settings.clone(), ..StaticSettings::default() };
            let mut topics = table.contents.topics.iter();
            let misfit = topics.find_map(|it| it.check(Layers::from(&settings), 6, Some(EPOCH_MS)).err());
            misfit.map_or_else(|| "fits".to_owned(), |misfit| kind_of(misfit.message))
        },
    )
}

#[test]
fn cluster_file() {
    let runtime = runtime().unwrap();
    let _paused_clock = runtime.enter();
    assert_eq!(open_cluster(CLUSTER.as_bytes(), RECORDS.as_bytes()), "fits");
    fuzz("cluster_file", 500, vec![CLUSTER.into()], |file| open_cluster(file, RECORDS.as_bytes()));
    fuzz("records_file", 500, vec![RECORDS.into()], |records| open_cluster(CLUSTER.as_bytes(), records));
}

#[test]
fn properties_file() {
    let runtime = runtime().unwrap();
    let _paused_clock = runtime.enter();
    let open = |file: &[u8]| {
        let opened =
            Production::open(Path::new("/server.properties"), &**host_with(&[("/server.properties", file)]).disk());
        opened.map_or_else(|error| kind_of(error.message), |_| "read".to_owned())
    };
    assert_eq!(open(PROPERTIES.as_bytes()), "read");
    fuzz("properties_file", 40, vec![PROPERTIES.into()], open);
}

/// What is read can be saved, and then reads the same.
#[test]
fn scenario_file() {
    let seeds = library::all().iter().map(|it| it.text.into()).collect();
    fuzz("scenario_file", 100, seeds, |file| {
        let saved = |file: &[u8]| Scenario::parse(file, Location::nowhere()).map(|scenario| scenario.to_toml());
        saved(file).map_or_else(
            |mistake| kind_of(mistake.message),
            |once| {
                assert_eq!(saved(once.as_bytes()).unwrap(), once);
                String::new()
            },
        )
    });
}

#[test]
fn terminal_line() {
    let scenarios = Vec::from_iter(library::all().iter().map(|it| it.scenario().unwrap()));
    let lines = scenarios.iter().flat_map(|it| &it.steps).flat_map(|step| &step.lines);
    fuzz_text("terminal_line", 200, &Vec::from_iter(lines.map(|it| &*it.text)), |line| {
        terminal::check(line).map_or_else(kind_of, |()| String::new())
    });
}
