//! Fast timing removes no record sooner than Kafka may, unless the user has asked for its removal.

use std::time::Duration;

use tercet_admin::{Producer, ProducerConfig, Record};
use tercet_settings::Timing;

use crate::support::{Outcome, Setup, VirtualCluster, read_all, simulate, unwrapped};

async fn write_stamped(cluster: &VirtualCluster, timestamps: &[i64]) {
    let mut producer = Producer::new(&cluster.client(), ProducerConfig::default());
    for &timestamp in timestamps {
        let record = Record { key: Some("k".into()), timestamp: Some(timestamp), ..Record::new("v") };
        producer.send("t", record).await.unwrap();
    }
}

async fn records_after(cluster: &VirtualCluster, seconds: u64) -> usize {
    cluster.host().sleep(Duration::from_secs(seconds)).await;
    read_all(&cluster.client(), "t-0").await.len()
}

async fn why(cluster: &VirtualCluster, flags: &str) -> String {
    unwrapped(&cluster.run(&format!("why t {flags}")).await.ok())
}

#[test]
fn default_retention_leaves_records_with_small_timestamps_for_kafkas_interval() {
    for (policy, interval) in [("delete", 300), ("compact,delete", 15)] {
        simulate(1, async |cluster| {
            cluster.run(&format!("topics --create --topic t --config cleanup.policy={policy}")).await.ok();
            // Neither the cluster's age nor an earlier warp shortens the wait.
            cluster.run("warp 8d").await.ok();
            cluster.host().sleep(Duration::from_secs(25)).await;
            write_stamped(cluster, &[1, 2, 3]).await;
            assert_eq!(records_after(cluster, interval - 5).await, 3);
            let said = why(cluster, "").await;
            assert!(said.contains("It goes in 4.") && said.contains("`tercet retain t`"), "{said}");
            assert!(!said.contains("next retention check"), "{said}");
            assert!(why(cluster, "--set retention.ms=60000").await.contains("next retention check"));
            assert_eq!(records_after(cluster, 7).await, 0);
        });
    }
}

#[test]
fn such_records_go_at_once_for_a_user_who_asks() {
    let set = "configs --alter --entity-type topics --entity-name t --add-config";
    let set_default = "configs --alter --entity-type brokers --entity-default --add-config log.retention.ms=60000";
    for line in
        ["retain t", "warp 1s", &format!("{set} retention.ms=60000"), &format!("{set} retention.bytes=0"), set_default]
    {
        simulate(1, async |cluster| {
            cluster.run("topics --create --topic t").await.ok();
            write_stamped(cluster, &[1]).await;
            cluster.run(line).await.ok();
            assert_eq!(records_after(cluster, 2).await, 0, "{line}");
        });
    }
}

#[test]
fn an_interval_that_the_user_chose_is_not_lengthened() {
    let (mut chosen, mut kafkas) = (Setup::new(1), Setup::new(1));
    chosen.settings.overrides.insert("log.retention.check.interval.ms".into(), "1000".into());
    kafkas.settings.timing = Timing::Kafka;
    for (setup, seconds) in [(chosen, 2), (kafkas, 31)] {
        let story = async |cluster: &VirtualCluster| {
            cluster.run("topics --create --topic t").await.ok();
            write_stamped(cluster, &[1]).await;
            assert_eq!(records_after(cluster, seconds).await, 0);
        };
        setup.play(story).unwrap();
    }
}

#[test]
fn the_cleaner_leaves_a_segment_that_default_settings_sealed_for_kafkas_back_off() {
    const TEN_DAYS_MS: i64 = 864_000_000;
    for (flags, command, at_first) in
        [("", "why t", 3), ("--config segment.ms=1000", "why t", 2), ("", "compact t", 2), ("", "warp 1s", 2)]
    {
        simulate(1, async |cluster| {
            cluster.run(&format!("topics --create --topic t --config cleanup.policy=compact {flags}")).await.ok();
            write_stamped(cluster, &[1, 2, TEN_DAYS_MS]).await;
            cluster.run(command).await.ok();
            assert_eq!(records_after(cluster, 10).await, at_first, "{flags} {command}");
            assert_eq!(why(cluster, "").await.contains("The cleaner compacts it in 4."), at_first == 3);
            assert_eq!(records_after(cluster, 7).await, 2);
        });
    }
}
