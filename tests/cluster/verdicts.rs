//! `check` passes only what it has judged, and judges all that was acknowledged.

use std::fs;

use serde_json::{Value, json};
use tercet_admin::{Producer, ProducerConfig, Record};
use tercet_ids::Offset;

use crate::support::{LiveCluster, LogFiles, Outcome, Ran, Sandbox, VirtualCluster, simulate, with_orders};

async fn run(cluster: &VirtualCluster, lines: &str) {
    for line in lines.split("; ") {
        cluster.run(line).await.ok();
    }
}

#[track_caller]
fn failed(ran: Ran) -> Value {
    let checked: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, &checked["ok"]), (1, &json!(false)), "{checked}");
    checked
}

#[track_caller]
fn says(checked: &Value, phrase: &str) {
    assert!(checked["text"].as_str().unwrap().contains(phrase), "{phrase:?} is not in {}", checked["text"]);
}

#[test]
fn a_healthy_cluster_with_no_writes_passes() {
    simulate(1, async |cluster| run(cluster, "check; topics --create --topic orders; check").await);
}

#[test]
fn a_cluster_with_no_broker_left_does_not_pass_whatever_was_expected() {
    simulate(1, async |cluster| {
        run(cluster, "load t; wipe 1; wipe 2; wipe 3").await;
        for line in ["check --json", "check --json --expect-down 1,2,3"] {
            let checked = failed(cluster.run(line).await);
            says(&checked, "t-0 could not be judged");
            says(&checked, "Run `heal` and `wait healthy` first.");
        }
    });
}

#[test]
fn a_broker_that_is_away_fails_the_check_unless_it_was_expected() {
    for fault in ["kill", "pause", "wipe"] {
        with_orders(async |cluster| {
            run(cluster, &format!("load orders; load orders --group g; {fault} leader:orders-0")).await;
            let checked = failed(cluster.run("check --json").await);
            assert!(checked["text"].as_str().unwrap().lines().count() < 6, "{}", checked["text"]);

            // This one waits for the failover.
            let checked = cluster.run("check --json --expect-down broker-1").await.json();
            assert_eq!([&checked["complete"], &checked["acknowledged"]], [&json!(false), &json!(10)]);
            says(&checked, "orders-0 and 50 more: a replica was not compared");
            says(&failed(cluster.run("check --json --expect-down 2").await), "`check --expect-down 1`");
            cluster.run("check --expect-down 4").await.fails(2, &["no broker-4"]);
        });
    }
}

#[test]
fn expecting_a_broker_to_be_down_excuses_no_loss() {
    with_orders(async |cluster| {
        run(cluster, "load orders; stall followers:orders-0; load orders --acks 1 --count 3; kill 1").await;
        assert_eq!(failed(cluster.run("check --json --expect-down 1").await)["lost_records"], 3);
    });
}

#[test]
fn retention_neither_hides_a_loss_nor_is_one() {
    with_orders(async |cluster| {
        run(cluster, "load orders; stop 1; load orders; heal; wait healthy; warp 8d; wait log-start orders-0 20").await;
        assert_eq!(cluster.run("check --json").await.json()["acknowledged"], 20);

        run(cluster, "stall followers:orders-0; load orders --acks 1 --count 3; kill leader:orders-0").await;
        run(cluster, "wait isr orders-0 --size 2; heal; wait healthy; load orders --acks 0").await;
        run(cluster, "wait high-watermark orders-0 30; warp 8d; wait log-start orders-0 30; stop leader:orders-0")
            .await;
        run(cluster, "heal; wait healthy; load orders").await;
        let checked = failed(cluster.run("check --json").await);
        assert_eq!([&checked["acknowledged"], &checked["lost_records"]], [33, 3], "{checked}");
        says(&checked, "offsets 20 to 22");
    });
}

#[test]
fn a_deleted_topic_is_no_loss_even_if_its_leader_never_heard_of_that() {
    with_orders(async |cluster| {
        run(cluster, "load orders; kill 1; wait leader orders-0 --not 1; topics --delete --topic orders").await;
        run(cluster, "check; topics --create --topic orders --replica-assignment 2; heal; wait healthy; check").await;
    });
}

#[test]
fn a_topic_that_vanished_without_being_deleted_is_lost() {
    let sandbox = Sandbox::new();
    sandbox.run("up --detach --port 0 --controllers 1").ok();
    sandbox.run("down").ok();
    sandbox.bash("cp -a cluster/controller-1 backup").ok();
    sandbox.run("up --detach --port 0").ok();
    sandbox.run("load orders").ok();
    sandbox.run("down").ok();
    sandbox.bash("rm -r cluster/controller-1 cluster/broker-? && mv backup cluster/controller-1").ok();
    sandbox.run("up --detach --port 0").ok();

    let checked = failed(sandbox.run("check --json"));
    let loss = &checked["lost"][0];
    assert_eq!(
        [&loss["partition"], &loss["records"], &loss["topic_vanished"]],
        [&json!("orders-0"), &json!(10), &json!(true)]
    );
    says(&checked, "its topic was never deleted");
}

#[test]
fn a_damaged_replica_with_no_other_to_compare_does_not_pass() {
    let cluster = LiveCluster::start("--brokers 1 --controllers 1");
    cluster.run("load orders").ok();
    let path = cluster.sandbox.dir.join("broker-1/orders-0/00000000000000000000.log");
    let mut log = fs::read(&path).unwrap();
    log[100] ^= 1;
    fs::write(&path, log).unwrap();
    says(&failed(cluster.run("check --json")), "damaged");
}

#[test]
fn a_segment_that_was_removed_by_hand_is_a_loss_and_one_that_retention_or_a_client_removed_is_not() {
    for (base, brokers) in [(0, 1..=1), (10, 1..=1), (10, 1..=3)] {
        with_orders(async |cluster| {
            run(cluster, "load orders; roll orders; load orders; roll orders; load orders").await;
            run(cluster, "stop 3; stop 2; stop 1").await;
            brokers.for_each(|broker| LogFiles::of(cluster, broker).remove(&format!("orders-0/{base:020}.log")));
            run(cluster, "start 1; wait leader orders-0; heal; wait healthy").await;
            let checked = failed(cluster.run("check --json").await);
            says(&checked, &format!("orders-0: offsets {base} to {}", base + 9));
            says(&checked, "a segment file that is missing");
            let events = cluster.run("events --type log_damaged").await.ok();
            assert!(events.contains(&format!("no segment holds offsets {base} to {}", base + 9)), "{events}");
        });
    }
    with_orders(async |cluster| {
        run(cluster, "load orders; roll orders; load orders").await;
        let before_15 = [("orders-0".parse().unwrap(), Offset(15))];
        cluster.client().delete_records(before_15.into()).await.unwrap();
        run(cluster, "wait log-start orders-0 15; wipe 1; heal; wait healthy; check").await;
        run(cluster, "warp 8d; wait log-start orders-0 20; check").await;
    });
}

#[test]
fn a_lost_offset_commit_is_a_loss() {
    simulate(1, async |cluster| {
        run(cluster, "load t; roll t; load t --group g; check").await;
        run(cluster, "powercut 1; powercut 2; powercut 3; heal; wait healthy").await;
        says(&failed(cluster.run("check --json").await), "__consumer_offsets-3: offsets 0 to");
    });
}

/// Three segments of ten keys each, which the cleaner has been over. It has emptied the end of the first.
async fn compacted_in_three_segments(cluster: &VirtualCluster) {
    let settings = "--config cleanup.policy=compact --config internal.segment.bytes=400";
    run(cluster, &format!("topics --create --topic t --replica-assignment 1:2:3 {settings}")).await;
    let mut producer = Producer::new(&cluster.client(), ProducerConfig::default());
    for keys in [0..10, 10..13, 10..20, 20..30, 30..40] {
        let record = |key: i32| Record { key: Some(key.to_string().into()), ..Record::new("value") };
        producer.send_batch("t", &Vec::from_iter(keys.map(record))).await.unwrap();
    }
    run(cluster, "roll t; compact t; stop 3; stop 2; stop 1").await;
}

#[test]
fn a_segment_that_is_missing_among_compacted_ones_is_a_loss_even_after_it_is_copied_or_compacted() {
    for position in [0, 1] {
        simulate(1, async |cluster| {
            compacted_in_three_segments(cluster).await;
            for files in [1, 2, 3].map(|broker| LogFiles::of(cluster, broker)) {
                let logs = Vec::from_iter(files.list("t-0").into_iter().filter(|name| name.ends_with(".log")));
                files.remove(&format!("t-0/{}", logs[position]));
            }
            let again = "wipe 1; heal; wait healthy; wipe 2; heal; wait healthy; wipe 3; heal; wait healthy";
            for lines in ["start 1; wait leader t-0; heal; wait healthy", "compact t; compact t", again] {
                run(cluster, lines).await;
                says(&failed(cluster.run("check --json").await), "a segment file that is missing");
            }
            run(cluster, "check --forget; check").await;
        });
    }
}

#[test]
fn the_gaps_that_compaction_left_are_no_loss_and_a_replica_that_is_copied_again_is_whole() {
    simulate(1, async |cluster| {
        compacted_in_three_segments(cluster).await;
        run(cluster, "heal; wait healthy; check; wipe 2; heal; wait healthy; stop 3; stop 1; stop 2").await;
        run(cluster, "start 2; wait leader t-0; heal; wait healthy; check; stop 1").await;
        let files = LogFiles::of(cluster, 1);
        let second = files.list("t-0").into_iter().filter(|name| name.ends_with(".log")).nth(1).unwrap();
        files.remove(&format!("t-0/{second}"));
        run(cluster, "heal; wait healthy").await;
        failed(cluster.run("check --json").await);
        run(cluster, "wipe 1; heal; wait healthy; stop 3; stop 2; stop 1").await;
        run(cluster, "start 1; wait leader t-0; heal; wait healthy; check").await;
    });
}

fn remove_everywhere(cluster: &VirtualCluster, position: usize) -> Vec<(LogFiles<'_>, String, Vec<u8>)> {
    let remove = |broker| {
        let files = LogFiles::of(cluster, broker);
        let name = files.list("t-0").into_iter().filter(|name| name.ends_with(".log")).nth(position).unwrap();
        let path = format!("t-0/{name}");
        let content = files.read(&path);
        files.remove(&path);
        (files, path, content)
    };
    [1, 2, 3].map(remove).into()
}

#[test]
fn a_segment_that_is_put_back_is_no_loss() {
    simulate(1, async |cluster| {
        compacted_in_three_segments(cluster).await;
        let removed = remove_everywhere(cluster, 1);
        run(cluster, "start 1; wait leader t-0; heal; wait healthy").await;
        failed(cluster.run("check --json").await);
        run(cluster, "stop 3; stop 2; stop 1").await;
        removed.iter().for_each(|(files, path, content)| files.write(path, content));
        run(cluster, "start 1; wait leader t-0; heal; wait healthy; check").await;
    });
}

#[test]
fn what_was_removed_on_purpose_does_not_excuse_later_records_at_the_same_offsets() {
    for (policy, removal, position) in [("compact", "roll t; compact t", 1), ("delete", "warp 8d", 0)] {
        simulate(1, async |cluster| {
            let settings = format!("--config cleanup.policy={policy} --config internal.segment.bytes=1000");
            run(cluster, &format!("topics --create --topic t --replica-assignment 1:2:3 {settings}")).await;
            run(cluster, &format!("load t --count 60 --keys 10; {removal}")).await;
            run(cluster, "wipe 1; wipe 2; wipe 3; heal; wait healthy; check --forget").await;
            run(cluster, "load t --count 30 --keys 30; check; stop 3; stop 2; stop 1").await;
            remove_everywhere(cluster, position);
            run(cluster, "start 1; wait leader t-0; heal; wait healthy").await;
            says(&failed(cluster.run("check --json").await), "a segment file that is missing");
        });
    }
}

#[test]
fn a_journal_that_was_removed_or_cut_while_the_cluster_was_stopped_is_missed() {
    let sandbox = Sandbox::new();
    sandbox.run("up --detach --port 0 --brokers 1 --controllers 1").ok();
    // An acknowledgement takes 72 bytes, and the end of the file one.
    for damage in ["rm -r cluster/notes", "truncate -s -73 cluster/notes/broker-1/acks.*"] {
        sandbox.run("load orders").ok();
        sandbox.run("down").ok();
        sandbox.bash(damage).ok();
        sandbox.run("up --detach --port 0").ok();
        let checked = failed(sandbox.run("check --json"));
        assert_eq!(checked["incomplete_journals"], json!([1]));
        says(&checked, "check --forget");
        assert_eq!(sandbox.run("check --forget --json").json()["acknowledged"], 0);
    }
    sandbox.run("kill 1").ok();
    sandbox.run("check --forget").fails(1, &["nothing was forgotten", "broker-1 is down"]);
}
