//! What must hold when there is much of something.

use crate::support::{Outcome, Setup, VirtualCluster, simulate};

#[test]
#[ignore = "slow"]
fn a_batch_larger_than_a_fetch_is_copied_while_other_partitions_are_busy() {
    let mut setup = Setup::new(1);
    setup.settings.overrides.insert("replica.fetch.max.bytes".into(), "1000".into());
    let story = async |cluster: &VirtualCluster| {
        let assignment = ["1:2:3"; 40].join(",");
        cluster.run(&format!("topics --create --topic busy --replica-assignment {assignment}")).await.ok();
        cluster.run("topics --create --topic large --replica-assignment 1:2:3").await.ok();
        cluster.run("slow 1 2 --latency 100ms").await.ok();
        let write = async {
            for _ in 0..5 {
                cluster.run("load large --count 1 --size 5KB").await.ok();
            }
        };
        let (busy, ()) = tokio::join!(cluster.run("load busy --rate 400 --count 6000 --acks 1"), write);
        busy.ok();
        assert!(!cluster.run("events").await.ok().contains("ISR went"));
    };
    setup.play(story).unwrap();
}

#[test]
fn a_leader_that_hears_of_a_topic_last_still_serves_its_followers() {
    let mut setup = Setup::new(1);
    setup.settings.overrides.insert("replica.fetch.backoff.ms".into(), "0".into());
    let story = async |cluster: &VirtualCluster| {
        for controller in 1..=3 {
            cluster.run(&format!("slow 1 controller-{controller} --latency 200ms")).await.ok();
        }
        cluster.run("topics --create --topic late --replica-assignment 1:2:3").await.ok();
        cluster.run("heal").await.ok();
        cluster.run("load late").await.ok();
        cluster.run("wait isr late-0 1,2,3").await.ok();
    };
    setup.play(story).unwrap();
}

#[test]
fn a_wide_topic_fails_over_and_is_deleted() {
    simulate(1, async |cluster| {
        for line in ["topics --create --topic wide --partitions 120", "kill 1", "start 1", "wait healthy"] {
            cluster.run(line).await.ok();
        }
        cluster.run("topics --delete --topic wide").await.ok();
        cluster.run("wait healthy").await.ok();
        assert_eq!(cluster.run("events --json").await.ok().matches("replica_deleted").count(), 360);
    });
}
