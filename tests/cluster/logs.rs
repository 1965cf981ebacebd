//! `roll`, `compact`, `retain`, `warp`, `why`, `size` and the waits for offsets.

use std::time::Duration;

use serde_json::{Value, json};
use tercet_admin::{Producer, ProducerConfig, Record};
use tercet_ids::BrokerId;

use crate::support::{Outcome, Sandbox, VirtualCluster, read_all, simulate, texts, unwrapped, write_keyed};

/// The background cleaner is kept from starting a pass, so that what `compact` reports is its own work.
const COMPACTED: &str = "--config cleanup.policy=compact --config min.cleanable.dirty.ratio=1";

fn with_orders(flags: &str, story: impl AsyncFnOnce(&VirtualCluster)) {
    simulate(1, async |cluster| {
        cluster.run(&format!("topics --create --topic orders {flags}")).await.ok();
        story(cluster).await;
    });
}

/// All of one broker's `.log` files for `orders-0`, end to end.
fn log_of(cluster: &VirtualCluster, broker: i32) -> String {
    let (supervisor, broker) = (cluster.supervisor(), BrokerId(broker));
    let dir = supervisor.layout().brokers[&broker].log_root.join("orders-0");
    let segments = supervisor.segments_on_disk(broker, &"orders-0".parse().unwrap()).unwrap();
    let read = |base: i64| supervisor.disk(broker).read(&dir.join(format!("{base:020}.log")), 1 << 20).unwrap();
    segments.iter().map(|segment| read(segment.base_offset.0).escape_ascii().to_string()).collect()
}

/// One field of each replica in what `roll` and its like print as JSON.
fn each(changes: &Value, field: &str) -> Value {
    changes["replicas"].as_array().unwrap().iter().map(|replica| replica[field].clone()).collect()
}

#[test]
fn a_follower_stalled_through_a_compaction_keeps_the_old_values_until_it_is_healed() {
    with_orders("--config cleanup.policy=compact", async |cluster| {
        let holds = |broker| ["old-a", "old-b", "new-a", "new-b"].map(|value| log_of(cluster, broker).contains(value));
        write_keyed(cluster, "orders", "a=old-a b=old-b").await;
        cluster.run("stall 3").await.ok();
        write_keyed(cluster, "orders", "a=new-a b=new-b").await;
        cluster.run("roll orders").await.ok();
        cluster.run("compact orders").await.ok();
        assert_eq!([holds(1), holds(2)], [[false, false, true, true]; 2]);
        assert_eq!(holds(3), [true, true, false, false]);
        let why = unwrapped(&cluster.run("why orders").await.ok());
        assert!(why.contains("broker-3 is stalled") && why.contains("on broker 3, where they differ"), "{why}");

        for line in ["heal", "wait healthy", "roll orders", "compact orders"] {
            cluster.run(line).await.ok();
        }
        assert_eq!(holds(3), [false, false, true, true]);
        assert_eq!(log_of(cluster, 3), log_of(cluster, 1));
    });
}

#[test]
fn roll_and_compact_straight_after_a_write_do_the_same_on_every_replica() {
    with_orders(COMPACTED, async |cluster| {
        cluster.run("load orders --count 10 --keys 2 --acks 1").await.ok();
        let rolled = cluster.run("roll orders").await.ok();
        assert_eq!(rolled, "PARTITION  ON             CHANGE\norders-0   brokers 1,2,3  rolled at offset 10\n");
        let compacted = cluster.run("compact orders --json").await.json();
        assert_eq!(
            [each(&compacted, "broker"), each(&compacted, "records_removed")],
            [json!([1, 2, 3]), json!([8, 8, 8])]
        );

        for command in ["roll", "compact", "retain"] {
            let idle = cluster.run(&format!("{command} orders")).await;
            assert!(idle.stderr.contains("`tercet why orders`"), "{idle:?}");
            assert_eq!(idle.ok(), "No segment changed.\n");
        }
    });
}

#[test]
fn retain_deletes_what_has_expired_and_compact_says_that_it_does_not_apply() {
    with_orders("--config retention.ms=60000", async |cluster| {
        let mut producer = Producer::new(&cluster.client(), ProducerConfig::default());
        assert!(cluster.run("compact orders").await.stderr.contains("cleanup.policy"));
        let timestamp = Some(cluster.host().wall_ms() - 120_000);
        producer.send("orders", Record { timestamp, ..Record::new("late") }).await.unwrap();
        assert_eq!(each(&cluster.run("retain orders --json").await.json(), "log_start"), json!([1, 1, 1]));
    });
}

#[test]
fn warps_add_up_and_spare_what_is_written_afterwards() {
    with_orders("", async |cluster| {
        write_keyed(cluster, "orders", "a=1 b=2").await;
        let short = cluster.run("warp 6d").await;
        assert!(short.stderr.contains("`tercet why orders`"), "{short:?}");
        assert_eq!(short.ok(), "Everything stored is now 6d older.\nNo segment changed.\n");
        cluster.run("roll orders").await.ok();
        write_keyed(cluster, "orders", "c=3").await;

        let began = cluster.host().now();
        let (first, second) = tokio::join!(biased; cluster.run("warp 13h"), cluster.run("warp 13h"));
        assert!(cluster.host().now() - began < Duration::from_secs(1));
        let printed = unwrapped(&(first.ok() + &second.ok()));
        assert!(printed.contains("orders-0 brokers 1,2,3 deleted 1 segment ("), "{printed}");
        assert_eq!(texts(read_all(&cluster.client(), "orders-0").await), ["2 c=3"]);
    });
}

#[test]
fn a_broker_that_is_down_is_named_and_learns_of_a_warp_when_it_returns() {
    with_orders("", async |cluster| {
        write_keyed(cluster, "orders", "a=1").await;
        cluster.run("kill 3").await.ok();
        let began = cluster.host().now();
        assert!(
            cluster.run("roll orders").await.ok().ends_with("1,2  rolled at offset 1\nSkipped: broker-3 is down.\n")
        );
        let warped = cluster.run("warp 8d --json").await.json();
        assert!(cluster.host().now() - began < Duration::from_secs(1));
        assert_eq!([each(&warped, "log_start"), warped["skipped"][0]["broker"].clone()], [json!([1, 1]), json!(3)]);
        let why = unwrapped(&cluster.run("why orders-0").await.ok());
        assert!(why.contains("broker-3 is down") && why.contains("`tercet start 3`"), "{why}");

        cluster.run("heal").await.ok();
        cluster.run("retain orders").await.ok();
        assert_eq!(log_of(cluster, 3), "");
    });
}

#[test]
fn with_nobody_to_do_the_work_the_commands_fail_and_say_so() {
    with_orders("--replication-factor 1", async |cluster| {
        for node in ["1", "controller-1", "controller-2"] {
            cluster.run(&format!("kill {node}")).await.ok();
        }
        cluster.run("roll orders").await.fails(1, &["no replica of orders could be reached", "broker-1 is down"]);
        cluster.run("warp 1d").await.fails(1, &["no active controller", "tercet heal"]);
        assert!(cluster.run("why orders").await.ok().contains("broker-1 is down"));
    });
}

#[test]
fn why_says_what_a_setting_would_remove_without_making_it() {
    with_orders("--config internal.segment.bytes=400", async |cluster| {
        cluster.run("load orders --count 40").await.ok();
        let why = cluster.run("why orders").await.ok();
        assert_eq!(why.matches("Segments on").count(), 1, "{why}");
        assert!(why.contains("more segments, which --all lists") && why.lines().all(|line| line.len() <= 100), "{why}");
        assert!(!cluster.run("why orders --all").await.ok().contains("more segments"));

        let supposed = unwrapped(&cluster.run("why orders --set retention.bytes=1000").await.ok());
        assert!(supposed.contains("Retention would delete 17 segments"), "{supposed}");
        assert!(supposed.contains("on each of brokers 1,2,3."), "{supposed}");
        assert_eq!(each(&cluster.run("retain orders --json").await.json(), "log_start"), json!([0, 0, 0]));

        let explained = cluster.run("why orders-0 --json").await.json();
        let leader = &explained["partitions"][0]["reasons"][0];
        assert_eq!([&leader["broker"], &leader["segments"][0]["goes_now"]], [&json!(1), &json!(false)]);
    });
}

#[test]
fn why_takes_a_name_for_a_topic_before_a_partition() {
    with_orders("--partitions 8", async |cluster| {
        assert!(cluster.run("why orders").await.ok().contains("And 2 more partitions: name one, as in orders-6"));
        assert!(cluster.run("why orders-1").await.ok().starts_with("orders-1 "));
        cluster.run("topics --create --topic orders-1").await.ok();
        assert!(cluster.run("why orders-1").await.ok().starts_with("orders-1-0 "));
    });
}

#[test]
fn a_wait_for_an_offset_ends_when_the_leader_reaches_it() {
    with_orders("", async |cluster| {
        cluster.run("stall 3").await.ok();
        cluster.run("load orders --count 5 --acks 1").await.ok();
        let early = cluster.run("wait high-watermark orders-0 5 --timeout 100ms").await;
        early.fails(1, &["timed out", "orders-0 has high watermark 0, and log end offset 5"]);
        let why = unwrapped(&cluster.run("why orders").await.ok());
        assert!(why.contains("while it is in the ISR the high watermark cannot pass"), "{why}");
        let reached = cluster.run("wait high-watermark orders-0 4 --json").await.json();
        assert_eq!([&reached["high_watermark"], &reached["isr"]], [&json!(5), &json!([1, 2])]);

        let (waited, _) = tokio::join!(biased; cluster.run("wait log-start orders-0 5"), cluster.run("warp 8d"));
        assert!(waited.ok().starts_with("orders-0 has log start 5 and high watermark 5"));
    });
}

#[test]
fn bad_input_is_wrong_usage() {
    with_orders("", async |cluster| {
        for (line, said) in [
            ("roll ordres", "choose from orders"),
            ("compact ''", "no topic \"\""),
            ("retain orders-0", "choose from orders"),
            ("warp", "<DURATION>"),
            ("warp 7", "as in 500ms"),
            ("warp -1d", "as in 500ms"),
            ("warp 0s", "from 1ms to 10y"),
            ("warp 11y", "from 1ms to 10y"),
            ("warp 500000000000y", "from 1ms to 10y"),
            ("why ordres", "choose from orders"),
            ("why orders-1", "choose from orders-0"),
            ("why orders --set retention.ms", "KEY=VALUE"),
            ("why orders --set retention.ms=soon", "retention.ms"),
            ("why orders --set retension.ms=1", "retension.ms"),
            ("wait log-start orders 1", "as in orders-0"),
            ("wait log-start orders-1 1", "choose from orders-0"),
            ("wait high-watermark orders-0 -1", "never negative"),
            ("size", "--per-day"),
            ("size --per-day lots", "such as 10kB"),
            ("size --per-day 1GB --replication-factor 0", "--replication-factor"),
            ("size --per-day 1GB --segment-bytes 0", "above 0"),
            ("size --per-day 99999999TB", "check the units"),
        ] {
            cluster.run(line).await.fails(2, &[said]);
        }
        cluster.run("warp 10y").await.ok();
    });
}

#[test]
fn size_needs_no_cluster() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run("size --per-day 40GB --retention 7d --replication-factor 3 --json").json(),
        json!({"bytes": 840e9 as u64, "segment_bytes": 1 << 30, "overshoot_bytes": 3_u64 << 30,
               "peak_bytes": 840e9 as u64 + (3 << 30)})
    );
    // A slow topic rolls by time, and keeps a week's segment for a day's retention.
    let slow = sandbox.run("size --per-day 10MB --retention 1d --partitions 2").ok();
    assert!(slow.starts_with("30 MB") && slow.contains("up to 210 MB") && slow.contains("peak of 240 MB"), "{slow}");
    assert!(sandbox.is_untouched());
}
