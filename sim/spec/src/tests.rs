use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use tercet_host::Disk;
use tercet_host::disk::Open;
use tercet_host::memory::World;
use tercet_settings::{Layers, StaticSettings};

use crate::{ClusterTable, Production, cluster, rights, schema, topics};

const NOW_MS: i64 = 1_800_000_000_000;
const FILE: &str = r#"
brokers = 6
racks = ["a", "b", "c"]
sasl = true
users = ["admin", "billing:secret"]

[settings]
num.partitions = 2

[[topic]]
name = "orders"
settings = { "cleanup.policy" = ["compact", "delete"] }
records = "orders.jsonl"

[[acl]]
user = "billing"
operations = ["read", "DESCRIBE"]
topic = "orders"
group = "billing"

[[quota]]
user = "*"
producer_byte_rate = "1MB"
"#;
const RECORDS: &str = "{\"key\": \"é\", \"value\": 1}\n{\"key\": \"b\", \"value\": null}\n";

fn disk(files: &[(&str, &[u8])]) -> Arc<dyn Disk> {
    let disk = World::new(0).disk();
    disk.create_dir_all(Path::new("/team")).unwrap();
    for (name, bytes) in files {
        disk.open(&Path::new("/team").join(name), Open::Truncate).unwrap().write_at(0, bytes).unwrap();
    }
    disk
}

fn open(file: &[u8], records: &[u8]) -> Result<ClusterTable, String> {
    let disk = disk(&[("tercet.toml", file), ("orders.jsonl", records)]);
    let table = ClusterTable::open(Path::new("/team/tercet.toml"), &*disk).map_err(|error| error.message)?;
    let settings = StaticSettings { overrides: table.settings.clone(), ..StaticSettings::default() };
    let checked = table.contents.topics.iter().try_for_each(|it| it.check(Layers::from(&settings), 6, Some(NOW_MS)));
    checked.map(|()| table).map_err(|misfit| tercet_api::Error::from(misfit).message)
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let clean = open(FILE.as_bytes(), RECORDS.as_bytes()).unwrap();
    assert_eq!((clean.brokers, clean.contents.acls.len(), clean.security.acls), (Some(6), 4, true));
    assert_eq!(clean.contents.topics[0].topic.configs["cleanup.policy"], "compact,delete");
    assert_eq!(
        (clean.contents.topics[0].records.len(), clean.contents.quotas[0].entity.user.as_deref()),
        (2, Some(""))
    );
    let ways: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace('\n', " \t\n\n ").into(),
        |text| text.trim_end().replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in ways {
        assert_eq!(open(&save(FILE), &save(RECORDS)).as_ref(), Ok(&clean));
    }
}

#[test]
fn a_mistake_names_its_line_and_the_nearest_word() {
    for (right, wrong, said) in [
        ("brokers =", "brokres =", ":2: unknown key `brokres` in the file; did you mean `brokers`?"),
        ("brokers = 6", "version = 2", ":2: the file is of version 2"),
        ("\"c\"]", "\"\"]", ":3: a rack's name has 1 to 64 bytes"),
        ("sasl = true", "sasl = false", ":15: users and ACLs need a way to log in"),
        (
            "num.partitions",
            "num.partition",
            ":8: unknown broker setting \"num.partition\"; did you mean num.partitions?",
        ),
        ("[[topic]]", "[[topics]]", ":10: unknown key `topics` in the file; did you mean `topic`?"),
        ("name = \"orders\"", "name = “orders”", ":11: this is not TOML"),
        ("name = \"orders\"", "name = \"orders\"\nreplication_factor = 7", ":10: orders is to have 7 replicas"),
        (
            "cleanup.policy",
            "cleanup.polcy",
            ":12: unknown topic setting \"cleanup.polcy\"; did you mean cleanup.policy?",
        ),
        ("orders.jsonl", "order.jsonl", ":13: cannot read /team/order.jsonl"),
        ("[[acl]]", "[[acls]]", ":15: `acls` is true or false; write each ACL under [[acl]]"),
        ("\"read\"", "\"raed\"", ":17: a topic has no operation \"raed\"; did you mean `Read`?"),
        ("\"read\"", "\"write\"", ":17: a group has no operation \"write\""),
        ("topic = \"orders\"", "topic = \"ord*\"", ":18: a * stands only alone"),
        ("\"1MB\"", "0", ":23: Quota producer_byte_rate must be greater than 0"),
    ] {
        let error = open(FILE.replace(right, wrong).as_bytes(), RECORDS.as_bytes()).unwrap_err();
        assert!(error.starts_with(&format!("/team/tercet.toml{said}")), "{wrong}: {error}");
    }
}

#[test]
fn a_record_that_would_be_refused_or_deleted_names_its_line() {
    let large = format!(r#"{{"key": "k", "value": "{}"}}"#, "x".repeat(2 << 20));
    for (line, said) in [
        (r#"{"key": "k", "vaule": 1}"#, "did you mean `value`?"),
        (r#"{"id": 1}"#, "your own JSON goes inside"),
        (r#"{"key": "k"}"#, "the record has no value"),
        (r#"[{"value": 1}]"#, "with no list around them"),
        (r#"{"value": 1"#, "this is not JSON"),
        (r#"{"key": "k", "value_base64": "%"}"#, "value_base64 is not Base64"),
        (r#"{"value": 1}"#, "no key, which a compacted topic needs"),
        (r#"{"key": "k", "value": 1, "partition": 2}"#, "the topic has 2 partitions"),
        (r#"{"key": "k", "value": 1, "timestamp": "2020-01-01T00:00:00Z"}"#, "older than the topic's retention of 7d"),
        (r#"{"key": "k", "value": 1, "timestamp": 9223372036854775807}"#, "too far after now"),
        (&large, "max.message.bytes"),
    ] {
        let error = open(FILE.as_bytes(), format!("{RECORDS}\n{line}").as_bytes()).unwrap_err();
        assert!(error.contains("/team/orders.jsonl:4: ") && error.contains(said), "{said}: {error}");
    }
}

#[test]
fn a_production_file_gives_what_applies_and_names_the_rest_without_its_values() {
    let open = |text: &str| Production::open(Path::new("/team/p"), &*disk(&[("p", text.as_bytes())]));
    let file = "node.id=4\nbroker.rack=r\nnum.partitions=6\nnum.io.threads=8\nssl.key.password=hunter2\n\
                log.retention.huors=1\nlog.retention.bytes=${env:BYTES}\nauthorizer.class.name=com.example.Own\n";
    let Production { settings, warning } = open(file).unwrap();
    assert_eq!(settings, [("num.partitions".to_owned(), "6".to_owned())].into());
    let warning = warning.unwrap();
    let mut named = file.lines().map(|line| line.split_once('=').unwrap().0).filter(|name| *name != "num.partitions");
    assert!(named.all(|name| warning.contains(name)) && !warning.contains("hunter2"), "{warning}");
    assert!(warning.contains("(line 6; did you mean log.retention.hours?)"), "{warning}");
    assert!(open("\nnum.partitions=many").unwrap_err().message.starts_with("/team/p:2: Invalid value many"));
}

#[test]
fn the_schema_has_just_the_keys_that_are_read() {
    let schema = schema();
    let of_items = |name: &str| &schema["properties"][name]["items"];
    for (table, keys) in [
        (&schema, &[cluster::KEYS, cluster::FILE_KEYS].concat()[..]),
        (of_items("topic"), topics::KEYS),
        (of_items("acl"), rights::ACL_KEYS),
        (of_items("quota"), rights::QUOTA_KEYS),
    ] {
        let described = table["properties"].as_object().unwrap().keys().map(String::as_str);
        assert_eq!(BTreeSet::from_iter(described), BTreeSet::from_iter(keys.iter().copied()));
    }
}
