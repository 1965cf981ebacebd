//! Metrics of traffic and lag.

use crate::support::{Http, LiveCluster, Outcome};

/// Over all the series of a metric that have `label`.
fn sum(scraped: &str, name: &str, label: &str) -> f64 {
    let series = scraped.lines().filter(|line| line.starts_with(&format!("{name}{{")) && line.contains(label));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
fn records_bytes_errors_and_lag_are_counted() {
    let cluster = LiveCluster::start("--controllers 1 --topic orders --set offsets.topic.num.partitions=1");
    for line in [
        "rule --api Produce --error NOT_LEADER_OR_FOLLOWER --times 2",
        "load orders --count 30 --size 1000",
        "load orders --group billing --count 10",
        "wait healthy",
    ] {
        cluster.run(line).ok();
    }
    let scraped = Http::to(&cluster).scrape();
    let of_topic =
        |name: &str| sum(&scraped, &format!("kafka_server_brokertopicmetrics_{name}_total"), r#"topic="orders""#);
    assert_eq!(of_topic("messagesin"), 30.0);
    let on_disk = cluster.sandbox.dir.join("broker-1/orders-0/00000000000000000000.log").metadata().unwrap().len();
    assert_eq!(of_topic("bytesin"), on_disk as f64);
    assert!(of_topic("bytesout") >= 10_000.0);
    assert_eq!(
        sum(
            &scraped,
            "kafka_network_requestmetrics_errors_total",
            r#"request="Produce",error="NOT_LEADER_OR_FOLLOWER""#
        ),
        2.0
    );
    assert!(sum(&scraped, "kafka_network_requestmetrics_totaltimems_count", r#"request="Produce""#) >= 3.0);
    assert_eq!(sum(&scraped, "kafka_consumergroup_lag", r#"consumergroup="billing""#), 20.0);
}
