//! Rules, and faults that are asked for wrongly.

use tercet_admin::Acks;

use crate::support::{LiveCluster, Outcome, read_all, with_orders, write_once};

#[test]
fn a_rule_skips_and_fires_by_one_count_across_restarts() {
    with_orders(async |cluster| {
        let added =
            cluster.run("rule --api produce --topic orders --error not_enough_replicas --skip 1 --times 2").await;
        assert_eq!(
            added.ok(),
            "Added rule --api Produce --topic orders --error NOT_ENOUGH_REPLICAS --skip 1 --times 2 (fault 1).\n"
        );
        cluster.run("topics --delete --topic orders").await.ok();
        cluster.run("topics --create --topic orders --replica-assignment 1").await.ok();
        let mut outcomes = Vec::new();
        for _ in 0..4 {
            outcomes.push(write_once(&cluster.client(), "orders-0", Acks::All, "x").await.is_ok());
            cluster.run("kill 1").await.ok();
            cluster.run("start 1").await.ok();
            cluster.run("wait healthy").await.ok();
        }
        assert_eq!(outcomes, [true, false, false, true]);
        assert_eq!(cluster.run("faults --json").await.json()["faults"][0]["hits"], 2);
    });
}

#[test]
fn each_action_stores_the_record_or_not_as_it_says() {
    for (action, answered, stored) in [
        ("--error REQUEST_TIMED_OUT", false, 0),
        ("--error REQUEST_TIMED_OUT --after-apply", false, 1),
        ("--drop-request", false, 0),
        ("--drop-response", false, 1),
        ("--delay 2s", true, 1),
    ] {
        with_orders(async |cluster| {
            cluster.run(&format!("rule --api Produce --broker leader:orders-0 {action}")).await.ok();
            assert_eq!(write_once(&cluster.client(), "orders-0", Acks::All, "x").await.is_ok(), answered, "{action}");
            cluster.run("wait hits 1 1").await.ok();
            assert_eq!(read_all(&cluster.client(), "orders-0").await.len(), stored, "{action}");
        });
    }
}

#[test]
fn a_retry_that_a_new_leader_knows_for_a_duplicate_is_not_taken_for_lost() {
    with_orders(async |cluster| {
        cluster.run("rule --api Produce --broker 1 --drop-response").await.ok();
        let fail_over = async {
            cluster.run("wait high-watermark orders-0 1").await.ok();
            cluster.run("stop 1").await.ok();
        };
        tokio::join!(biased; cluster.run("load orders --count 1"), fail_over).0.ok();
        assert_eq!(read_all(&cluster.client(), "orders-0").await.len(), 1);
        cluster.run("check --expect-down 1").await.ok();
    });
}

#[test]
fn a_lost_response_is_retried_without_a_duplicate_on_real_processes() {
    let cluster = LiveCluster::start("--topic orders");
    cluster.run("rule --api Produce --drop-response --times 1").ok();
    cluster.run("load orders").ok();
    cluster.run("wait hits 1 1").ok();
    assert_eq!(cluster.run("get-offsets --topic orders").ok(), "orders:0:10\n");
}

#[test]
fn a_wrong_fault_is_refused_with_the_choices_and_does_nothing() {
    with_orders(async |cluster| {
        for (line, part) in [
            ("rule --api Produse --drop-request", "Produce"),
            ("rule --api Produce --error NOT_ENOUGH", "NOT_ENOUGH_REPLICAS"),
            ("rule --api Produce --error NONE", "KAFKA_STORAGE_ERROR"),
            ("rule --api Produce --group g --drop-request", "JoinGroup"),
            ("rule --api Heartbeat --topic t --drop-request", "Fetch"),
            ("rule --api Produce", "--error"),
            ("rule --api Produce --delay 1s --after-apply", "--after-apply"),
            ("rule --api Produce --delay 2d", "1ms to 1d"),
            ("rule --api Produce --drop-request --times 0", "1 or more"),
            ("rule --api Produce --drop-request --broker controller", "only a broker"),
            ("cut 1 broker-1", "the same"),
            ("cut clients clients", "the same"),
            ("cut client 1", "may also be clients"),
            ("cut 1 9", "broker-3"),
            ("cut controller-1 clients", "name a broker"),
            ("slow 1 2", "--latency"),
            ("slow 1 2 --rate 0", "use cut"),
            ("disk 1 broken", "full, fail, slow"),
            ("disk 1 fail --at 1MB", "only a full disk"),
            ("stall controller-1", "only a broker"),
            ("kill 1 --for 0s", "1ms to 1d"),
            ("pause followers:orders-0 --for 100y", "1ms to 1d"),
            ("kill coordinator:nobody", "no group"),
            ("evict nobody", "no group"),
            ("wait hits 1 1", "no fault 1"),
            ("kafka-server-stop", "--node-id"),
        ] {
            cluster.run(line).await.fails(2, &[part]);
        }
        assert_eq!(cluster.run("faults").await.ok(), "No fault is in force.\n");
        cluster.run("wait healthy --timeout 0s").await.ok();

        for number in 0..255 {
            cluster.run(&format!("rule --api Produce --client-id c{number} --drop-request --broker 1")).await.ok();
        }
        cluster
            .run("rule --api Produce --drop-request --broker followers:orders-0")
            .await
            .fails(1, &["256 of them rules"]);
        assert_eq!(cluster.run("faults --json").await.json()["faults"].as_array().unwrap().len(), 255);
    });
}
