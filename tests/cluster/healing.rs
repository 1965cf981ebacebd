//! What a heal ends, and what it leaves.

use std::time::Duration;

use tercet_admin::Acks;

use crate::support::{Outcome, simulate, with_orders, write_once};

#[test]
fn a_healed_delay_lets_go_of_what_it_held() {
    for (fault, other) in [
        ("rule --api Produce --delay 1h --times 1", "stall 1"),
        ("disk 1 slow --latency 1h", "disk 1 slow --latency 10ms"),
    ] {
        with_orders(async |cluster| {
            let client = cluster.client();
            cluster.run(fault).await.ok();
            let heal = async {
                for line in ["wait hits 1 1", other, "heal 1"] {
                    cluster.run(line).await.ok();
                }
            };
            let began = cluster.host().now();
            tokio::join!(biased; write_once(&client, "orders-0", Acks::All, "held"), heal).0.unwrap();
            for line in ["heal", other, "load orders"] {
                cluster.run(line).await.ok();
            }
            assert!(cluster.host().now() - began < Duration::from_secs(5), "{fault}");
        });
    }
}

#[test]
fn a_rule_stays_spent_when_its_broker_exits_by_itself() {
    simulate(1, async |cluster| {
        let rule = "rule --api Produce --error NOT_ENOUGH_REPLICAS --times 1";
        for line in ["topics --create --topic orders --replica-assignment 1", "disk 1 full", rule] {
            cluster.run(line).await.ok();
        }
        for error in ["NOT_ENOUGH_REPLICAS", "KAFKA_STORAGE_ERROR"] {
            let refused = write_once(&cluster.client(), "orders-0", Acks::All, "x").await.unwrap_err();
            assert_eq!(refused.name(), Some(error));
        }
        // On virtual time, and without asking the broker for its counts.
        cluster.host().sleep(Duration::from_secs(30)).await;
        cluster.run("heal 1").await.ok();
        cluster.run("wait healthy").await.ok();
        assert!(cluster.run(rule).await.ok().ends_with("was already in force, and keeps its hit count of 1.\n"));
        write_once(&cluster.client(), "orders-0", Acks::All, "x").await.unwrap();
    });
}

#[test]
fn a_disk_fault_that_was_lifted_during_a_pause_does_not_end_the_node() {
    for fault in ["full", "fail"] {
        with_orders(async |cluster| {
            // A checkpoint falls due meanwhile, and is the first thing that it writes.
            for line in ["load orders", &format!("disk 3 {fault} --for 1s"), "pause 3 --for 20s"] {
                cluster.run(line).await.ok();
            }
            cluster.host().sleep(Duration::from_secs(21)).await;
            cluster.run("wait healthy").await.ok();
            assert!(!cluster.run("events").await.ok().contains("broker-3 exited"), "{fault}");
        });
    }
}

#[test]
fn a_node_that_was_paused_while_its_disk_ended_it_is_started_when_it_resumes() {
    for ending in ["heal", "resume 1", "heal 3"] {
        simulate(1, async |cluster| {
            // With no controller to tell, it is slow to exit.
            for line in ["topics --create --topic orders --replica-assignment 1", "disk 1 full", "isolate 1"] {
                cluster.run(line).await.ok();
            }
            write_once(&cluster.client(), "orders-0", Acks::All, "x").await.unwrap_err();
            let paused = cluster.run("pause 1 --json").await.json()["faults"][0]["id"].to_string();
            for line in ["heal 1", "heal 2", &ending.replace('3', &paused), "wait healthy"] {
                cluster.run(line).await.ok();
            }
            write_once(&cluster.client(), "orders-0", Acks::All, "x").await.unwrap();
        });
    }
}

#[test]
fn ending_one_fault_leaves_a_node_down_by_another() {
    with_orders(async |cluster| {
        for line in ["kill 3", "powercut 3 --for 200ms", "wipe 3"] {
            cluster.run(line).await.ok();
        }
        cluster.run("wait hits 2 2").await.fails(1, &["was healed"]);
        cluster.run("heal 3").await.warns(&["broker-3 stays down by fault 1 (kill broker-3)"]);
        let again = cluster.run("stop 3 --for 200ms").await.ok();
        assert_eq!(again, "broker-3 was already down by fault 1 (kill broker-3), which now ends as --for says.\n");
        cluster.run("wait healthy").await.ok();
    });
}

#[test]
fn healing_a_kill_under_a_failed_disk_succeeds_with_a_hint() {
    with_orders(async |cluster| {
        cluster.run("disk 2 fail").await.ok();
        cluster.run("kill 2").await.ok();
        cluster.run("heal 2").await.warns(&["broker-2 stays down by fault 1 (disk broker-2 fail)"]);
        assert!(cluster.run("heal 1").await.ok().ends_with("Started broker-2.\n"));
    });
}
