//! What `check` can still tell once compaction has run.

use serde_json::{Value, json};
use tercet_admin::{Acks, Producer, ProducerConfig, Record};

use crate::support::{LogFiles, Outcome, VirtualCluster, simulate};

/// Runs commands, and writes each key of `all KEY…` or `one KEY…` with those acks. Returns what `check` then finds.
async fn play(cluster: &VirtualCluster, story: &str) -> Value {
    for line in story.split("; ") {
        let (acks, keys) = match line.split_once(' ') {
            Some(("all", keys)) => (Acks::All, keys),
            Some(("one", keys)) => (Acks::Leader, keys),
            _ => {
                cluster.run(line).await.ok();
                continue;
            }
        };
        let mut producer =
            Producer::new(&cluster.client(), ProducerConfig { acks, idempotent: false, ..ProducerConfig::default() });
        for key in keys.split(' ') {
            producer.send("t", Record { key: Some(key.to_owned().into()), ..Record::new("value") }).await.unwrap();
        }
    }
    serde_json::from_str(&cluster.run("check --json").await.stdout).unwrap()
}

const CREATE: &str = "topics --create --topic t --replica-assignment 1:2 --config cleanup.policy=compact \
    --config min.insync.replicas=1 --config unclean.leader.election.enable=true";

#[test]
fn compaction_does_not_hide_a_loss() {
    simulate(1, async |cluster| {
        cluster.run(CREATE).await.ok();
        let story = "all a; stall 2; one b c d; kill 1; wait leader t-0 --not 1; heal 1; all x; kill 2; start 1; \
            wait leader t-0 --not 2; heal; wait healthy; all e; roll t; compact t";
        let found = play(cluster, story).await;
        assert_eq!([&found["lost_records"], &found["lost"][0]["acks"]], [&json!(1), &json!("all")], "{found}");

        let found = play(cluster, "all b c d; roll t; compact t").await;
        assert_eq!([&found["lost_records"], &found["complete"]], [&json!(1), &json!(true)], "{found}");
    });
}

#[test]
fn an_epoch_that_the_leader_never_saw_is_vouched_for_by_a_follower() {
    simulate(1, async |cluster| {
        cluster.run(CREATE).await.ok();
        let story = "all a; stop 1; all b b; stop 2; start 2; wait leader t-0; all b b c; roll t; compact t; \
            heal; wait healthy; stop 2; all d; heal; wait healthy";
        let found = play(cluster, story).await;
        assert_eq!(
            [&found["ok"], &found["complete"], &found["acknowledged"]],
            [&json!(true), &json!(true), &json!(7)],
            "{found}"
        );
    });
}

#[test]
fn replicas_that_all_copied_a_compacted_log_have_lost_nothing() {
    let failover = "stop leader:t-0; heal; wait healthy";
    let one_epoch = ("all a b a".to_owned(), 3);
    let four_epochs = (format!("all a; {failover}; all b; {failover}; all a; {failover}; all a b"), 5);
    for (writes, acknowledged) in [one_epoch, four_epochs] {
        simulate(1, async |cluster| {
            cluster.run("topics --create --topic t --config cleanup.policy=compact").await.ok();
            play(cluster, &format!("{writes}; roll t; compact t")).await;
            for broker in 1..=3 {
                let found = play(cluster, &format!("wipe {broker}; heal; wait healthy")).await;
                assert_eq!([&found["ok"], &found["acknowledged"]], [&json!(true), &json!(acknowledged)], "{found}");
            }
        });
    }
}

#[test]
fn replicas_that_missed_a_compaction_agree_once_the_topic_is_no_longer_compacted() {
    simulate(1, async |cluster| {
        // Only broker 1 cleans. The others keep what each had, and one of them leads in the end.
        let story = "topics --create --topic t --replica-assignment 1:2:3 --config cleanup.policy=compact \
            --config min.insync.replicas=1; all a b; stop 2; all a b; stop 3; all a b; roll t; compact t; \
            configs --alter --topic t --add-config cleanup.policy=delete; heal; wait healthy; restart 1; wait healthy";
        play(cluster, story).await;
        assert!(cluster.run("check").await.ok().contains("the replicas agree"));

        // The only broker that knows of the compaction goes.
        play(cluster, "add-broker; remove-broker 1 --drain; wait healthy").await;
        for line in ["check", "check --forget", "check"] {
            assert!(cluster.run(line).await.ok().contains("the replicas agree"), "{line}");
        }
    });
}

#[test]
fn what_follows_a_compaction_is_compared_with_or_without_keys() {
    for (policy, keys) in [("delete", ""), ("compact", "--keys 1")] {
        simulate(1, async |cluster| {
            cluster.run(CREATE).await.ok();
            let story = format!(
                "all a a; roll t; compact t; configs --alter --topic t --add-config cleanup.policy={policy}; stall 2; \
                load t --count 5 {keys}; stall 1; pause 1; wait leader t-0 --not 1; heal 1; \
                load t --count 5 --size 7 {keys}; resume 1"
            );
            let found = play(cluster, &story).await;
            assert_eq!(found["diverged"][0]["broker"], 1, "{policy}: {found}");
        });
    }
}

#[test]
fn a_gap_is_no_proof_of_compaction() {
    simulate(1, async |cluster| {
        play(cluster, "topics --create --topic t --replica-assignment 1:2:3; all a a a; roll t; stop 2").await;
        let (files, segment) = (LogFiles::of(cluster, 2), "t-0/00000000000000000000.log");
        let whole = files.read(segment);
        let batches = Vec::from_iter(whole.chunks(whole.len() / 3));
        files.write(segment, &[batches[0], batches[2]].concat());
        let found = play(cluster, "heal; wait healthy").await;
        assert_eq!(found["diverged"][0]["broker"], 2, "{found}");
    });
}
