//! What survives the death of leaders and controllers, and what does not.

use std::cell::Cell;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tercet_admin::{Acks, Producer, ProducerConfig, Record};

use crate::support::{Outcome, Sandbox, VirtualCluster, read_all, simulate, write_once};

async fn values(cluster: &VirtualCluster) -> Vec<String> {
    let records = read_all(&cluster.client(), "orders-0").await;
    records.into_iter().map(|record| String::from_utf8(record.value.unwrap().to_vec()).unwrap()).collect()
}

async fn assert_replicas_equal(cluster: &VirtualCluster, log_end: usize) {
    let view = cluster.run("replicas orders --json").await.json();
    let replicas: &[Value] = view["partitions"][0]["replicas"].as_array().unwrap();
    assert_eq!(replicas.len(), 3);
    for replica in replicas {
        assert_eq!((&replica["log_end"], &replica["segments"]), (&log_end.into(), &replicas[0]["segments"]));
    }
}

#[test]
fn twenty_failovers_lose_and_repeat_no_acknowledged_record() {
    for seed in 1..=3 {
        simulate(seed, async |cluster| {
            cluster.run("topics --create --topic orders").await.ok();
            let (host, written, done) = (cluster.host(), Cell::new(0), Cell::new(false));
            let write_steadily = async {
                let config = ProducerConfig { acks: Acks::All, idempotent: true, ..ProducerConfig::default() };
                let mut producer = Producer::new(&cluster.client(), config);
                while !done.get() {
                    producer.send("orders", Record::new(written.get().to_string())).await.unwrap();
                    written.set(written.get() + 1);
                    host.sleep(Duration::from_millis(host.random_below(10))).await;
                }
            };
            let kill_in_turn = async {
                for victim in ["leader:orders-0", "controller"].into_iter().cycle().take(20) {
                    cluster.run(&format!("kill {victim}")).await.ok();
                    // Sometimes back before it is missed, and sometimes long after.
                    host.sleep(Duration::from_millis(host.random_below(4000))).await;
                    cluster.run("heal").await.ok();
                    cluster.run("wait healthy").await.ok();
                }
                done.set(true);
            };
            tokio::join!(biased; write_steadily, kill_in_turn);

            assert!(written.get() > 1000, "seed {seed} wrote only {}", written.get());
            assert_eq!(values(cluster).await, Vec::from_iter((0..written.get()).map(|n| n.to_string())));
            assert_replicas_equal(cluster, written.get()).await;
        });
    }
}

#[test]
fn a_record_that_only_the_killed_leader_held_is_truncated_when_it_returns() {
    simulate(1, async |cluster| {
        let client = cluster.client();
        cluster.run("topics --create --topic orders").await.ok();
        write_once(&client, "orders-0", Acks::All, "kept").await.unwrap();
        cluster.run("stall followers:orders-0").await.ok();
        let lost = write_once(&client, "orders-0", Acks::Leader, "lost").await.unwrap();
        cluster.run("kill 1").await.ok();
        cluster.run("wait leader orders-0 --not 1").await.ok();
        cluster.run("heal").await.ok();
        cluster.run("wait healthy").await.ok();

        let reused = write_once(&cluster.client(), "orders-0", Acks::All, "instead").await.unwrap();
        assert_eq!(reused.offset, lost.offset);
        assert_eq!(values(cluster).await, ["kept", "instead"]);
        assert_replicas_equal(cluster, 2).await;
        assert!(cluster.run("events").await.ok().contains("orders-0 was truncated from offset 2 back to 1"));
    });
}

#[test]
fn without_a_quorum_writes_go_on_until_a_follower_stalls() {
    simulate(1, async |cluster| {
        let client = cluster.client();
        cluster.run("topics --create --topic orders").await.ok();
        cluster.run("kill controller-2").await.ok();
        cluster.run("kill controller-3").await.ok();
        cluster.host().sleep(Duration::from_secs(10)).await;
        write_once(&client, "orders-0", Acks::All, "a").await.unwrap();

        cluster.run("stall 3").await.ok();
        let stuck = write_once(&client, "orders-0", Acks::All, "b").await.unwrap_err();
        assert_eq!(stuck.name(), Some("REQUEST_TIMED_OUT"));
        cluster.run("start controller-2").await.ok();
        cluster.run("wait isr orders-0 1,2").await.ok();
    });
}

#[test]
fn a_topic_made_again_while_a_broker_was_down_starts_empty_there() {
    simulate(1, async |cluster| {
        cluster.run("topics --create --topic orders").await.ok();
        cluster.run("load orders --count 7").await.ok();
        cluster.run("stop 3").await.ok();
        cluster.run("topics --delete --topic orders").await.ok();
        cluster.run("topics --create --topic orders").await.ok();
        cluster.run("load orders --count 2").await.ok();
        cluster.run("heal").await.ok();
        cluster.run("wait healthy").await.ok();
        assert_replicas_equal(cluster, 2).await;
    });
}

#[test]
fn a_retry_of_a_record_with_an_old_timestamp_is_not_stored_twice() {
    simulate(1, async |cluster| {
        cluster.run("topics --create --topic orders").await.ok();
        let config = ProducerConfig { acks: Acks::All, idempotent: true, ..ProducerConfig::default() };
        let mut producer = Producer::new(&cluster.client(), config);
        let old = |value| Record { timestamp: Some(cluster.host().wall_ms() - 2 * 86_400_000), ..Record::new(value) };
        producer.send("orders", old("a")).await.unwrap();
        cluster.run("stall 3").await.ok();
        let fail_over = async {
            cluster.host().sleep(Duration::from_millis(400)).await;
            cluster.run("kill 1").await.ok();
            cluster.run("heal").await.ok();
        };
        tokio::join!(biased; producer.send("orders", old("b")), fail_over).0.unwrap();
        assert_eq!(values(cluster).await, ["a", "b"]);
    });
}

#[test]
fn a_leader_whose_files_were_cut_while_the_cluster_was_down_does_not_cut_its_followers() {
    let cut: fn(&Path) = |dir| {
        let log = File::options().write(true).open(dir.join("00000000000000000000.log")).unwrap();
        log.set_len(log.metadata().unwrap().len() - 20).unwrap();
    };
    for damage in [cut, |dir| std::fs::remove_dir_all(dir).unwrap()] {
        let sandbox = Sandbox::new();
        let up = sandbox.run("up --detach --port 0 --topic orders --json").json();
        sandbox.run("load orders --count 10").ok();
        sandbox.run("down").ok();
        damage(&Path::new(up["brokers"][0]["log_dir"].as_str().unwrap()).join("orders-0"));
        sandbox.run("up --detach").ok();
        sandbox.run("wait healthy").ok();
        let view = sandbox.run("replicas orders --json").json();
        let replicas = view["partitions"][0]["replicas"].as_array().unwrap();
        assert_eq!(Vec::from_iter(replicas.iter().map(|replica| &replica["log_end"])), [10, 10, 10]);
        sandbox.run("down").ok();
    }
}
