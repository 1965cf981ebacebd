//! Share groups, as `load` and the console consumer work through them.

use super::run;
use crate::support::{Outcome, VirtualCluster, simulate};

const WORK: &str = "load jobs --group workers --protocol share";

/// Thirty jobs wait in three partitions, which have different leaders.
fn with_jobs(story: impl AsyncFnOnce(&VirtualCluster)) {
    simulate(1, async |cluster| {
        let from_the_start = "configs --alter --group workers --add-config share.auto.offset.reset=earliest";
        run(cluster, &["topics --create --topic jobs --partitions 3", from_the_start, "load jobs --count 30"]).await;
        story(cluster).await;
    });
}

async fn work(cluster: &VirtualCluster, flags: &str) -> serde_json::Value {
    cluster.run(&format!("{WORK} {flags} --json")).await.json()
}

#[test]
#[ignore = "slow"]
fn a_slow_worker_locks_only_the_record_that_it_works_on() {
    with_jobs(async |cluster| {
        for (flags, read) in [("--work 40s --renew --count 2", 2), ("--work 20s", 28)] {
            let report = work(cluster, flags).await;
            assert_eq!((&report["read"], &report["redelivered"]), (&read.into(), &0.into()), "{report}");
            assert_eq!(report["errors"], serde_json::json!({}));
        }
    });
}

#[test]
fn load_fails_if_its_group_did_not_take_a_commit() {
    with_jobs(async |cluster| {
        run(cluster, &["configs --alter --group workers --add-config share.record.lock.duration.ms=1000"]).await;
        let late = cluster.run(&format!("{WORK} --work 2s --count 1")).await;
        late.fails(1, &["1 acknowledgement failed"]);
        run(cluster, &["rule --api OffsetCommit --error OFFSET_METADATA_TOO_LARGE"]).await;
        cluster.run("load jobs --group readers --work 0s --count 1").await.fails(1, &["1 commit failed"]);
        cluster.run("load jobs --group others --timeout 2s").await.fails(1, &["cannot commit", "METADATA_TOO_LARGE"]);
    });
}

#[test]
fn a_record_that_crashes_its_worker_costs_no_other() {
    with_jobs(async |cluster| {
        let report = work(cluster, "--crash-on 'record-17 ' --rate 1000 --count 29").await;
        assert_eq!((&report["read"], &report["crashes"]), (&29.into(), &5.into()), "{report}");
        assert!(run(cluster, &["wait lag workers 0", "events --group workers"]).await.contains("(records: 1)"));
    });
}

#[test]
fn the_console_consumer_uses_up_no_delivery_of_a_record_that_it_does_not_print() {
    with_jobs(async |cluster| {
        let line = "console-share-consumer --topic jobs --group workers --max-messages 3 --formatter-property print.delivery=true";
        for _ in 0..10 {
            assert_eq!(run(cluster, &[line]).await.matches("Delivery:1 record-").count(), 3);
        }
        run(cluster, &["wait lag workers 0"]).await;
    });
}

#[test]
fn what_was_accepted_stays_so_through_the_loss_of_each_broker() {
    with_jobs(async |cluster| {
        for broker in 1..=3 {
            assert_eq!(work(cluster, "--count 10").await["redelivered"], 0);
            run(cluster, &[&format!("kill {broker}"), "heal", "wait healthy"]).await;
        }
        assert_eq!(work(cluster, "").await["read"], 0);
    });
}

#[test]
fn records_that_retention_has_taken_are_no_lag() {
    with_jobs(async |cluster| {
        work(cluster, "--count 5").await;
        assert!(run(cluster, &["why group:workers"]).await.contains("It is 25 records behind"));
        run(cluster, &["warp 8d", "wait lag workers 0 --timeout 0s"]).await;
    });
}

#[test]
fn a_warp_ends_no_session_and_evict_does() {
    with_jobs(async |cluster| {
        work(cluster, "--count 1 --no-leave").await;
        run(cluster, &["warp 1d", "wait group workers --members 1 --timeout 0s"]).await;
        run(cluster, &["evict workers", "wait group workers --members 0 --timeout 1s"]).await;
    });
}

#[test]
fn share_groups_can_be_switched_off() {
    with_jobs(async |cluster| {
        run(cluster, &["features disable --feature share.version"]).await;
        cluster.run(WORK).await.fails(1, &["share.version switched off"]);
        run(cluster, &["features upgrade --feature share.version=1"]).await;
        assert_eq!(work(cluster, "").await["read"], 30);
    });
}
