//! `tercet.toml` and `--properties`.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Http, Outcome, Sandbox, eventually};

const UP: &str = "up --detach --json --port 0";
const FILE: &str = r#"
brokers = 4
controllers = 1
racks = ["a", "b"]

[settings]
log.retention.hours = 48
"num.partitions" = 2

[[topic]]
name = "orders"
partitions = 3
settings = { "retention.ms" = -1 }
records = "orders.jsonl"
"#;
const RECORDS: &str = r#"{"partition": 1, "key": "k", "value": {"n": 1}, "headers": {"h": "é"}, "timestamp": "2020-01-01T00:00:00Z"}

{"partition": 1, "value_base64": "/wA=", "timestamp": 1577836800001}
"#;

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| fs::write(sandbox.root().join(name), text).unwrap());
    sandbox
}

fn setting(sandbox: &Sandbox, name: &str) -> String {
    let all = sandbox.run("configs --describe --all --broker 1").ok();
    all.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap().to_owned()
}

#[test]
fn a_cluster_starts_as_its_file_says_and_is_seeded_once() {
    let sandbox = with_files(&[("tercet.toml", FILE), ("orders.jsonl", RECORDS)]);
    let seeded = json!([
        {"partition": 1, "offset": 0, "timestamp": 1_577_836_800_000_i64, "key": "k", "value": r#"{"n": 1}"#, "headers": [{"key": "h", "value": "é"}]},
        {"partition": 1, "offset": 1, "timestamp": 1_577_836_800_001_i64, "key": null, "value": null, "value_base64": "/wA=", "headers": []},
    ]);
    for _ in 0..2 {
        let up = sandbox.run(UP);
        up.clone().warns(&["using ./tercet.toml"]);
        let summary = up.json();
        assert_eq!(summary["brokers"][3]["rack"], "b");
        assert_eq!(setting(&sandbox, "log.retention.hours"), "48");
        for line in ["status", "reset"] {
            sandbox.run(line).ok();
            assert_eq!(Http::of(&summary).send("GET /v1/records?topic=orders", "").1["records"], seeded);
        }
        sandbox.run("down").ok();
    }
    sandbox.run(&format!("{UP} --no-file")).warns(&["no longer set: log.retention.hours, num.partitions"]);
    assert_eq!(setting(&sandbox, "log.retention.hours"), "168");
}

#[test]
fn flags_outrank_properties_which_outrank_the_file() {
    let production = "log.retention.hours=72\r\nnum.partitions=5\r\nlog.dirs=/data\r\nssl.key.password=hunter2\r\nlog.retension.ms=1\r\n";
    let sandbox = with_files(&[("tercet.toml", FILE), ("orders.jsonl", RECORDS), ("server.properties", production)]);
    let up = sandbox.run(&format!("{UP} --brokers 3 --properties server.properties --set num.partitions=7"));
    up.clone().warns(&["log.dirs", "ssl.key.password", "line 5; did you mean log.retention.ms?"]);
    assert!(!up.stderr.contains("hunter2"));
    assert_eq!(up.json()["brokers"].as_array().unwrap().len(), 3);
    assert_eq!(["log.retention.hours", "num.partitions"].map(|name| setting(&sandbox, name)), ["72", "7"]);
}

#[test]
fn a_mistake_is_named_before_anything_starts() {
    for (file, records, problem) in [
        (FILE.replace("racks", "rakcs"), RECORDS.to_owned(), &["tercet.toml:4", "did you mean `racks`?"][..]),
        (FILE.replace("hours", "huors"), RECORDS.to_owned(), &["tercet.toml:7", "log.retention.hours"]),
        (FILE.replace("partitions = 3", "replication_factor = 5"), String::new(), &["tercet.toml:10", "5 replicas"]),
        (FILE.replace("-1", "1000"), RECORDS.to_owned(), &["orders.jsonl:1", "older than the topic's retention"]),
        (FILE.to_owned(), RECORDS.replace("value_base64", "value_base46"), &["orders.jsonl:3", "`value_base64`"]),
    ] {
        let sandbox = with_files(&[("tercet.toml", &file), ("orders.jsonl", &records)]);
        sandbox.run(UP).fails(2, problem);
        assert!(!sandbox.dir.exists());
    }
}

#[test]
fn users_acls_and_quotas_are_there_from_the_start_and_after_a_reset() {
    let file = r#"
        brokers = 1
        controllers = 1
        sasl = true
        users = ["admin", "billing"]
        topic = [{ name = "orders" }, { name = "secret" }]
        acl = [{ user = "billing", operations = ["Write"], topic = "orders" }]
        quota = [{ user = "billing", producer_byte_rate = "1MB" }]
    "#;
    let sandbox = with_files(&[("team.toml", file)]);
    sandbox.run(&format!("{UP} --file team.toml")).ok();
    for _ in 0..2 {
        sandbox.run("load orders --count 1 --user billing").ok();
        assert_ne!(sandbox.run("load secret --count 1 --user billing").code, 0);
        assert!(sandbox.run("configs --describe --user billing").ok().contains("producer_byte_rate=1000000"));
        sandbox.run("reset").ok();
    }
}

#[test]
fn a_topic_whose_seeding_was_cut_short_is_seeded_again() {
    let records = "{\"value\": \"v\"}\n".repeat(100_000);
    let file = "brokers = 1\ncontrollers = 1\ntopic = [{ name = 'orders', records = 'orders.jsonl' }]";
    let sandbox = with_files(&[("tercet.toml", file), ("orders.jsonl", &records)]);
    let mut up = sandbox.command("up --port 0").stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    let log = sandbox.dir.join("broker-1/orders-0/00000000000000000000.log");
    eventually("the first records", || log.metadata().is_ok_and(|it| it.len() > 0));
    up.kill().unwrap();
    up.wait().unwrap();
    eventually("another start", || sandbox.run(UP).code == 0);
    assert_eq!(sandbox.run("get-offsets --topic orders").ok().trim(), "orders:0:100000");
}

#[test]
fn what_was_set_by_hand_outlasts_the_file_and_a_misspelt_user_is_named() {
    let file = r#"
        brokers = 1
        controllers = 1
        sasl = true
        users = ["admin", "billing"]
        settings = { "num.partitions" = 2 }
        quota = [{ user = "billing", producer_byte_rate = 1000 }, { user = "biling", consumer_byte_rate = 1 }]
    "#;
    let sandbox = with_files(&[("tercet.toml", file)]);
    sandbox.run(&format!("{UP} --set num.partitions=5")).warns(&["\"biling\"", "did you mean billing?"]);
    sandbox.run("configs --alter --user billing --add-config producer_byte_rate=5000").ok();
    sandbox.run("down").ok();
    sandbox.run(UP).warns(&["is 5000 already"]);
    assert_eq!(setting(&sandbox, "num.partitions"), "5");
    assert!(sandbox.run("configs --describe --user billing").ok().contains("producer_byte_rate=5000"));
}

#[test]
fn a_key_that_was_pasted_into_properties_is_not_printed() {
    let pasted = "ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nMIIEvQSECRET\nabcSECRET==\n-----END PRIVATE KEY-----\n";
    let sandbox = with_files(&[("server.properties", pasted)]);
    let up = sandbox.run(&format!("{UP} --brokers 1 --controllers 1 --properties server.properties"));
    assert!(!up.stderr.contains("SECRET"), "{}", up.stderr);
    up.warns(&["line 2, line 3"]);
}

#[test]
fn exec_reads_the_file_and_a_scenario_has_the_same_table() {
    let scenario = r#"
        version = 1
        title = "Seeded"
        [[cluster.topic]]
        name = "orders"
        partitions = 2
        settings = { "retention.ms" = -1 }
        records = "orders.jsonl"
        [[step]]
        title = "Look"
        run = [{ line = "get-offsets --topic orders", shows = "orders:1:2" }]
    "#;
    let sandbox = with_files(&[("tercet.toml", FILE), ("orders.jsonl", RECORDS), ("story.toml", scenario)]);
    assert!(sandbox.bash("tercet exec -- tercet get-offsets --topic orders").ok().contains("orders:1:2"));
    sandbox.run("run story.toml").ok();
    sandbox.run("run story.toml --live").ok();
}

#[test]
fn the_published_schema_is_the_one_that_the_binary_prints() {
    let published: serde_json::Value = serde_json::from_str(include_str!("../../docs/tercet.schema.json")).unwrap();
    assert!(published == tercet_spec::schema(), "run `tercet schema > docs/tercet.schema.json`");
}
