//! Directories that released versions wrote open whole. `tests/released/write` made the archives.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, read_all, texts, with_client};

fn holds_all_that_was_written(sandbox: &Sandbox, orders: u64) {
    let up = sandbox.run("up --detach --port 0 --json").json();
    sandbox.run("wait healthy --timeout 60s").ok();
    let read =
        |partition| with_client(up["bootstrap"].as_str().unwrap(), async |it| texts(read_all(it, partition).await));
    assert_eq!(read("orders-0"), Vec::from_iter((0..orders).map(|offset| format!("{offset} null={}", offset + 1))));
    assert_eq!(read("table-0"), ["2 a=3", "3 c=4", "4 b=null", "5 d=5"]);
    assert_eq!(sandbox.run("topics --list").ok(), "__consumer_offsets\norders\ntable\n");
    assert!(sandbox.run("topics --describe --topic orders").ok().contains("max.message.bytes=123456"));
    assert_eq!(sandbox.run("wait lag billing 100 --json").json()["lag"], orders - 12);

    let checked = sandbox.run("check --json").json();
    assert_eq!([&checked["complete"], &checked["acknowledged"]], [&json!(true), &json!(orders + 6)], "{checked}");
}

fn opens_whole(archive: &str) {
    let sandbox = Sandbox::new();
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(archive);
    fs::copy(archive, sandbox.root().join("released.tar.gz")).unwrap();
    sandbox.bash("tar -xzf released.tar.gz").ok();
    holds_all_that_was_written(&sandbox, 20);

    // This version's files follow on from those.
    sandbox.bash("seq 21 25 | tercet console-producer --topic orders --dir cluster").ok();
    sandbox.run("down").ok();
    holds_all_that_was_written(&sandbox, 25);

    // The old journals still prove a loss.
    for line in ["wipe 1", "wipe 2", "wipe 3", "heal", "wait healthy --timeout 60s"] {
        sandbox.run(line).ok();
    }
    let checked: Value = serde_json::from_str(&sandbox.run("check --json").stdout).unwrap();
    assert_eq!(checked["lost_records"], 31, "{checked}");

    sandbox.run("down --wipe").ok();
    assert!(!sandbox.dir.exists());
}

#[test]
fn a_cluster_that_b0a69c3_stopped_opens_whole() {
    opens_whole("b0a69c3/stopped.tar.gz");
}

#[test]
fn a_cluster_that_was_killed_under_b0a69c3_opens_whole() {
    opens_whole("b0a69c3/killed.tar.gz");
}
