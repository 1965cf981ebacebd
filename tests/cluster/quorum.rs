//! The controllers' quorum under partial cuts, slow links and restarts.

use std::time::Duration;

use crate::support::{Outcome, Setup, VirtualCluster, simulate};

async fn active_controller(cluster: &VirtualCluster) -> Option<u64> {
    let status = cluster.run("status --json").await.json();
    status["controllers"].as_array().unwrap().iter().find(|it| it["active"] == true)?["id"].as_u64()
}

fn count_events(cluster: &VirtualCluster, kind: &str) -> usize {
    let events = cluster.supervisor().recent_events(usize::MAX);
    events.iter().filter(|event| serde_json::to_value(event).unwrap()["type"] == kind).count()
}

/// Controller 1 is active at first. `1>2` cuts what goes from 1 to 2, and `1-2` both directions.
async fn cut(cluster: &VirtualCluster, links: &str) {
    assert_eq!(active_controller(cluster).await, Some(1));
    for link in links.split(' ') {
        let (from, to) = link.split_once(['>', '-']).unwrap();
        let way = if link.contains('>') { "--one-way" } else { "" };
        cluster.run(&format!("cut controller-{from} controller-{to} {way}")).await.ok();
    }
}

#[test]
fn a_majority_that_can_talk_settles_on_one_controller() {
    for (controllers, links, is_replaced) in [
        (3, "2>1 3>1", true),
        (3, "1>2 1>3", true),
        (3, "1>2 3>1", true),
        (3, "1-2 3>1", true),
        (3, "2>1", false),
        (3, "1>2", false),
        (3, "1-2", false),
        (3, "2-3", false),
        (5, "2>1 3>1 4>1", true),
        // Only controller 2 reaches a majority, and it still hears controller 1.
        (5, "1-3 1-4 1-5 3-4 3-5 4-5", true),
    ] {
        for seed in 0..4 {
            let story = async |cluster: &VirtualCluster| {
                cut(cluster, links).await;
                // So that the old leader has an entry to send again and again.
                cluster.run("topics --create --topic during --if-not-exists").await.ok();
                let active = active_controller(cluster).await;
                assert_eq!(active.map(|id| id != 1), Some(is_replaced), "{links}, seed {seed}");

                let elections = count_events(cluster, "controller_elected");
                cluster.host().sleep(Duration::from_secs(20)).await;
                cluster.run("heal").await.ok();
                cluster.run("wait healthy").await.ok();
                assert_eq!(count_events(cluster, "controller_elected"), elections, "{links}, seed {seed}");
                assert_eq!(count_events(cluster, "broker_fenced"), 0, "{links}, seed {seed}");
            };
            Setup { controllers, ..Setup::new(seed) }.play(story).unwrap();
        }
    }
}

#[test]
fn slow_links_or_a_slow_disk_do_not_unseat_the_active_controller() {
    for faults in [
        &["slow controller-1 controller-2 --latency 150ms", "slow controller-1 controller-3 --latency 150ms"][..],
        &["disk controller-1 slow --latency 400ms"],
    ] {
        simulate(1, async |cluster| {
            for fault in faults {
                cluster.run(fault).await.ok();
            }
            cluster.host().sleep(Duration::from_secs(5)).await;
            let elections = count_events(cluster, "controller_elected");
            cluster.run("topics --create --topic during").await.ok();
            cluster.host().sleep(Duration::from_secs(20)).await;
            assert_eq!(active_controller(cluster).await, Some(1), "{faults:?}");
            assert_eq!(count_events(cluster, "controller_elected"), elections, "{faults:?}");
        });
    }
}

#[test]
fn a_decision_that_is_never_committed_is_never_an_event() {
    simulate(1, async |cluster| {
        cut(cluster, "1-2 1-3").await;
        let create = cluster.run("topics --create --topic undone");
        assert!(cluster.host().timeout(Duration::from_millis(300), create).await.is_err());
        // The broker would otherwise ask the next controller.
        for line in ["kill 1", "kill 2", "kill 3"] {
            cluster.run(line).await.ok();
        }
        cluster.host().sleep(Duration::from_secs(5)).await;
        cluster.run("heal").await.ok();
        cluster.run("wait healthy").await.ok();
        assert_eq!(cluster.run("topics --list").await.ok().trim(), "");
        assert_eq!(count_events(cluster, "topic_created"), 0);
    });
}

#[test]
fn a_new_active_controller_lists_no_broker_at_an_offset_that_it_never_reported() {
    simulate(1, async |cluster| {
        cluster.host().sleep(Duration::from_secs(1)).await;
        cluster.run("kill controller-1").await.ok();
        cluster.run("start controller-1").await.ok();
        for _ in 0..20 {
            let table = cluster.run("metadata-quorum describe --replication").await.ok();
            let mut ends = table.lines().skip(1).map(|row| row.split_whitespace().nth(2).unwrap());
            assert!(ends.all(|end| end != "0" && end != "1"), "{table}");
            cluster.host().sleep(Duration::from_millis(20)).await;
        }
    });
}
