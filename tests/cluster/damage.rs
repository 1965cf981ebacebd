//! Damaged files, and passes of the cleaner that are slow, cut short or lose something.

use std::time::Duration;

use tercet_host::disk::Open;
use tercet_ids::BrokerId;

use crate::support::{Outcome, VirtualCluster, read_all, simulate, unwrapped, write_keyed};

/// Only `compact` starts a pass.
const ON_REQUEST: &str = "--config cleanup.policy=compact --config min.cleanable.dirty.ratio=1";

/// Runs each line, and gives what the last printed, on one line.
async fn run(cluster: &VirtualCluster, lines: &[&str]) -> String {
    let mut printed = String::new();
    for line in lines {
        printed = cluster.run(line).await.ok();
    }
    unwrapped(&printed)
}

async fn create(cluster: &VirtualCluster, topic: &str, flags: &str) {
    cluster.run(&format!("topics --create --topic {topic} --replica-assignment 1:3:2 {flags}")).await.ok();
}

async fn set_on_brokers(cluster: &VirtualCluster, setting: &str) {
    cluster.run(&format!("configs --alter --entity-type brokers --entity-default --add-config {setting}")).await.ok();
}

/// Changes one byte of the first segment of `t-0`.
fn flip(cluster: &VirtualCluster, broker: i32, position: u64, mask: u8) {
    let (supervisor, broker) = (cluster.supervisor(), BrokerId(broker));
    let path = supervisor.layout().brokers[&broker].log_root.join("t-0/00000000000000000000.log");
    let file = supervisor.disk(broker).open(&path, Open::Write).unwrap();
    file.write_at(position, &[file.read_at(position, 1).unwrap()[0] ^ mask]).unwrap();
}

#[test]
fn a_follower_stops_at_a_damaged_header_and_one_event_names_the_byte() {
    // Batches are 70 bytes: an offset past the segment, an epoch, a length, and an offset that overlaps the next.
    for (position, mask) in [(217, 4), (85, 4), (78, 64), (77, 2)] {
        simulate(1, async |cluster| {
            create(cluster, "t", "").await;
            run(cluster, &["stall 3"]).await;
            write_keyed(cluster, "t", "a=0 a=1 a=2 a=3").await;
            run(cluster, &["roll t"]).await;
            write_keyed(cluster, "t", "a=4 a=5 a=6 a=7 a=8 a=9").await;
            flip(cluster, 1, position, mask);
            run(cluster, &["heal"]).await;
            cluster.host().sleep(Duration::from_secs(5)).await;
            let place = format!("is damaged at byte {}", position / 70 * 70);
            let why = run(cluster, &["why t"]).await;
            assert!(why.contains(&place) && why.contains("Broker 3 is out of the ISR"), "{why}");
            let events = run(cluster, &["events"]).await;
            assert_eq!(events.matches(&place).count(), 1, "{events}");
        });
    }
}

#[test]
fn the_cleaner_takes_a_log_up_again_once_its_damage_is_mended_or_gone() {
    for mended in [true, false] {
        simulate(1, async |cluster| {
            create(cluster, "t", "--config cleanup.policy=compact,delete --config min.cleanable.dirty.ratio=1").await;
            write_keyed(cluster, "t", "a=0 a=1").await;
            run(cluster, &["roll t"]).await;
            flip(cluster, 2, 68, 1);
            assert_eq!(cluster.run("compact t").await.code, 1);
            assert!(run(cluster, &["why t"]).await.contains("given this log up"));
            if mended {
                flip(cluster, 2, 68, 1);
            } else {
                run(cluster, &["warp 8d"]).await;
            }
            assert!(!run(cluster, &["compact t", "warp 1s", "why t"]).await.contains("given this log up"));
        });
    }
}

#[test]
fn a_throttled_pass_ends_with_its_topic_or_policy_and_holds_up_no_other_retention() {
    let policy = "configs --alter --entity-type topics --entity-name t --add-config cleanup.policy=delete";
    for ending in ["topics --delete --topic t", policy] {
        simulate(1, async |cluster| {
            set_on_brokers(cluster, "log.cleaner.io.max.bytes.per.second=10").await;
            create(cluster, "t", "--config cleanup.policy=compact").await;
            create(cluster, "other", ON_REQUEST).await;
            run(cluster, &["load t --count 100 --keys 2", "roll t"]).await;
            cluster.host().sleep(Duration::from_secs(3)).await;
            let began = cluster.host().now();
            assert!(run(cluster, &["retain other", "why other"]).await.contains("one log at a time"));
            run(cluster, &[ending, "compact other", "warp 1s"]).await;
            assert!(cluster.host().now() - began < Duration::from_secs(5));
            if ending == policy {
                set_on_brokers(cluster, "log.cleaner.io.max.bytes.per.second=1000000000").await;
                cluster.host().sleep(Duration::from_secs(3)).await;
                assert_eq!(read_all(&cluster.client(), "t-0").await.len(), 100);
            }
        });
    }
}

#[test]
fn compact_makes_as_many_passes_as_the_keys_need() {
    simulate(1, async |cluster| {
        set_on_brokers(cluster, "log.cleaner.dedupe.buffer.size=1024").await;
        create(cluster, "t", ON_REQUEST).await;
        let compacted = run(cluster, &["load t --count 300 --keys 100", "roll t", "compact t"]).await;
        assert!(compacted.contains("removing 200 records"), "{compacted}");
    });
}

#[test]
fn the_event_of_a_pass_gives_its_true_cause_and_counts_keyless_records() {
    simulate(1, async |cluster| {
        create(cluster, "t", "--config min.cleanable.dirty.ratio=1 --config max.compaction.lag.ms=60000").await;
        let why = run(cluster, &["load t --count 20", "roll t", "why t --set cleanup.policy=compact"]).await;
        assert!(why.contains("removes every record that has no key"), "{why}");
        let change = "configs --alter --entity-type topics --entity-name t --add-config cleanup.policy=compact";
        let events = run(cluster, &[change, "warp 1h", "events"]).await;
        assert!(events.contains("older than max.compaction.lag.ms"), "{events}");
        assert!(events.contains("20 of the removed records had no key"), "{events}");
    });
}

#[test]
fn a_replica_that_misses_a_tombstone_is_named_before_and_after() {
    simulate(1, async |cluster| {
        create(cluster, "t", ON_REQUEST).await;
        write_keyed(cluster, "t", "k=secret").await;
        run(cluster, &["stall 3"]).await;
        write_keyed(cluster, "t", "k= x=1").await;
        let why = run(cluster, &["roll t", "compact t", "why t"]).await;
        assert!(why.contains("Heal it within delete.retention.ms"), "{why}");
        let events = run(cluster, &["warp 25h", "compact t", "events"]).await;
        assert!(events.contains("tombstones went while broker 3 was out of the ISR"), "{events}");
        let why = run(cluster, &["heal", "wait healthy", "why t"]).await;
        assert!(why.contains("Tombstones were removed while broker 3"), "{why}");
    });
}
