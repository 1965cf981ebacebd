//! What a broker does with the directories and checkpoints that it finds: a deleted topic's, and those of unknown
//! identity.

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_admin::Acks;
use tercet_ids::Offset;

use crate::support::{LogFiles, Outcome, VirtualCluster, read_all, simulate, unwrapped, write_once};

const FIRST_SEGMENT: &str = "00000000000000000000.log";
const CREATE: &str = "topics --create --topic t --replica-assignment 1:2:3";
const CREATE_ON_1: &str = "topics --create --topic t --replica-assignment 1";
const DELETE: &str = "topics --delete --topic t";

/// Runs each line, and gives what the last printed, on one line.
async fn run(cluster: &VirtualCluster, lines: &[&str]) -> String {
    let mut printed = String::new();
    for line in lines {
        printed = cluster.run(line).await.ok();
    }
    unwrapped(&printed)
}

async fn write(cluster: &VirtualCluster, value: &str, count: usize) {
    for _ in 0..count {
        write_once(&cluster.client(), "t-0", Acks::All, value).await.unwrap();
    }
}

async fn delete_records(cluster: &VirtualCluster, below: i64) {
    let offsets = BTreeMap::from([("t-0".parse().unwrap(), Offset(below))]);
    assert!(cluster.client().delete_records(offsets).await.unwrap().into_values().all(|outcome| outcome.is_ok()));
}

fn first_segment(cluster: &VirtualCluster, broker: i32, dir: &str) -> String {
    LogFiles::of(cluster, broker).read(&format!("{dir}/{FIRST_SEGMENT}")).escape_ascii().to_string()
}

fn strays(cluster: &VirtualCluster, broker: i32) -> Vec<String> {
    LogFiles::of(cluster, broker).list("").into_iter().filter(|name| name.ends_with("-stray")).collect()
}

#[test]
fn a_torn_powercut_never_gives_a_deleted_topics_records_to_its_namesake() {
    for (seed, raises_epoch) in (1..=4).flat_map(|seed| [(seed, false), (seed, true)]) {
        simulate(seed, async |cluster| {
            run(cluster, &[CREATE]).await;
            if raises_epoch {
                run(cluster, &["stop 1", "start 1", "wait healthy"]).await;
            }
            write(cluster, "old", 20).await;
            run(cluster, &["powercut 3 --torn", "wait isr t-0 --without 3", DELETE, CREATE]).await;
            write(cluster, "new", 20).await;
            run(cluster, &["heal", "wait healthy", "check"]).await;
            assert_eq!(first_segment(cluster, 3, "t-0"), first_segment(cluster, 1, "t-0"), "seed {seed}");
        });
    }
}

#[test]
fn a_log_of_unknown_identity_is_set_aside_and_an_event_says_why() {
    simulate(1, async |cluster| {
        run(cluster, &[CREATE]).await;
        write(cluster, "old", 5).await;
        run(cluster, &["stop 3", DELETE, CREATE]).await;
        write(cluster, "new", 5).await;
        LogFiles::of(cluster, 3).write("t-0/partition.metadata", b"version: 0\ntopic_i");
        let events = run(cluster, &["heal", "wait healthy", "events"]).await;
        assert_eq!(first_segment(cluster, 3, "t-0"), first_segment(cluster, 1, "t-0"));
        let [stray] = &strays(cluster, 3)[..] else { panic!("{events}") };
        assert_eq!(first_segment(cluster, 3, stray).matches("old").count(), 5);
        assert!(events.contains("partition.metadata names no topic") && events.contains(stray), "{events}");
    });
}

#[test]
fn a_replica_whose_log_was_set_aside_does_not_lead_others_to_cut_theirs() {
    simulate(1, async |cluster| {
        run(cluster, &[&format!("{CREATE} --config min.insync.replicas=3")]).await;
        write(cluster, "kept", 5).await;
        run(cluster, &["stop 3", "stop 2", "stop 1"]).await;
        LogFiles::of(cluster, 1).write("t-0/partition.metadata", b"");
        run(cluster, &["start 1", "heal", "wait healthy", "check"]).await;
        assert_eq!(read_all(&cluster.client(), "t-0").await.len(), 5);
    });
}

#[test]
fn the_topic_id_is_on_the_disk_before_any_record() {
    for seed in 1..=4 {
        simulate(seed, async |cluster| {
            run(cluster, &[CREATE_ON_1]).await;
            write(cluster, "mine", 20).await;
            let before = LogFiles::of(cluster, 1).read("t-0/partition.metadata");
            run(cluster, &["powercut 1 --torn"]).await;
            assert_eq!(LogFiles::of(cluster, 1).read("t-0/partition.metadata"), before);
            run(cluster, &["heal", "wait healthy"]).await;
            assert_eq!(strays(cluster, 1), [""; 0]);
        });
    }
}

#[test]
fn a_deleted_topics_checkpoints_are_not_applied_to_its_namesake() {
    for ending in ["kill 1", "stop 1"] {
        simulate(1, async |cluster| {
            run(cluster, &[CREATE_ON_1, "load t --count 20"]).await;
            delete_records(cluster, 15).await;
            run(cluster, &["stop 1", DELETE, "start 1", CREATE_ON_1, "load t --count 5"]).await;
            run(cluster, &[ending, "heal", "wait healthy"]).await;
            assert_eq!(read_all(&cluster.client(), "t-0").await.len(), 5, "{ending}");
        });
    }
}

#[test]
fn the_strays_of_the_last_three_starts_are_kept_and_an_event_names_each_that_goes() {
    simulate(1, async |cluster| {
        let files = LogFiles::of(cluster, 3);
        for round in 1..=5 {
            run(cluster, &[CREATE, "topics --create --topic empty"]).await;
            write(cluster, &format!("round-{round}"), 1).await;
            run(cluster, &["kill 3", "wait isr t-0 --without 3", DELETE, "topics --delete --topic empty"]).await;
            if round == 1 {
                for name in files.list("t-0") {
                    files.write(&format!("backup-1/{name}"), &files.read(&format!("t-0/{name}")));
                }
            }
            run(cluster, &["heal", "wait healthy", "stop 3", "heal", "wait healthy"]).await;
        }
        let (copies, own): (Vec<_>, Vec<_>) = strays(cluster, 3).into_iter().partition(|it| it.starts_with("backup"));
        assert!(first_segment(cluster, 3, &copies[0]).contains("round-1"));
        let kept = String::from_iter(own.iter().map(|stray| first_segment(cluster, 3, stray)));
        assert_eq!([1, 2, 3, 4, 5].map(|it| kept.contains(&format!("round-{it}"))), [false, false, true, true, true]);
        assert_eq!(own.len(), 3, "{own:?}");
        assert_eq!(run(cluster, &["events --json"]).await.matches("stray_deleted").count(), 2);
    });
}

#[test]
fn a_follower_whose_log_is_of_a_later_epoch_than_its_leader_says_so() {
    simulate(1, async |cluster| {
        run(cluster, &[CREATE, "stop 1", "start 1", "wait healthy", "load t --count 3", "stop 3"]).await;
        run(cluster, &[DELETE, CREATE, "load t --count 5"]).await;
        LogFiles::of(cluster, 3)
            .write("t-0/partition.metadata", &LogFiles::of(cluster, 1).read("t-0/partition.metadata"));
        run(cluster, &["heal"]).await;
        cluster.host().sleep(Duration::from_secs(3)).await;
        for command in ["events", "why t"] {
            let said = run(cluster, &[command]).await;
            assert!(
                said.contains("its log has records of leader epoch 1, but the partition is only in epoch 0"),
                "{said}"
            );
        }
    });
}

#[test]
fn a_raised_log_start_is_announced_and_acknowledged_only_once_it_is_saved() {
    simulate(1, async |cluster| {
        run(cluster, &[CREATE, "load t"]).await;
        delete_records(cluster, 7).await;
        assert!(run(cluster, &["events"]).await.contains("t-0 now starts at offset 7"));
        run(cluster, &["kill 1", "kill 2", "kill 3", "heal", "wait healthy"]).await;
        let replicas = cluster.run("replicas t --json").await.json()["partitions"][0]["replicas"].clone();
        assert_eq!([0, 1, 2].map(|index| replicas[index]["log_start"].clone()), [7, 7, 7]);
    });
    simulate(1, async |cluster| {
        run(cluster, &[CREATE_ON_1, "load t"]).await;
        // The epochs' file can still be written, and the checkpoint cannot.
        LogFiles::of(cluster, 1).write("log-start-offset-checkpoint.tmp/in-the-way", b"");
        let client = cluster.client();
        let outcomes = client.delete_records(BTreeMap::from([("t-0".parse().unwrap(), Offset(7))])).await;
        assert!(!outcomes.is_ok_and(|outcomes| outcomes.into_values().all(|outcome| outcome.is_ok())));
        assert!(!run(cluster, &["events"]).await.contains("now starts at"));
    });
}

#[test]
fn a_checkpoint_that_cannot_be_read_is_reported_once_and_replaced() {
    simulate(1, async |cluster| {
        run(cluster, &[CREATE_ON_1, "load t", "stop 1"]).await;
        LogFiles::of(cluster, 1).write("log-start-offset-checkpoint", b"0\n1\nt 0 sev");
        let events = run(cluster, &["start 1", "stop 1", "start 1", "events"]).await;
        assert_eq!(events.matches("log-start-offset-checkpoint was reset").count(), 1, "{events}");
        assert_eq!(read_all(&cluster.client(), "t-0").await.len(), 10);
    });
}
