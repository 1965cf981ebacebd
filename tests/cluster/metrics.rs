//! `/metrics`.

use std::collections::BTreeSet;

use rustix::process::Signal;
use tercet_api::Supervisor;

use crate::support::{Http, LiveCluster, Outcome, metric, signal, simulate};

const UNDER_REPLICATED: &str = "kafka_server_replicamanager_underreplicatedpartitions";

#[test]
fn an_incident_shows_under_the_names_that_alerts_use() {
    simulate(1, async |cluster| {
        cluster.run("topics --create --topic orders").await.ok();
        assert_eq!(metric(&cluster.supervisor().metrics().await, UNDER_REPLICATED, "broker-1"), 0.0);
        for line in ["stall 3", "load orders --count 5", "kill controller-3", "wait isr orders-0 1,2"] {
            cluster.run(line).await.ok();
        }
        let text = cluster.supervisor().metrics().await;
        let of = |name, nodes: [&str; 2]| nodes.map(|node| metric(&text, name, node));
        assert_eq!(of(UNDER_REPLICATED, ["broker-1", "broker-2"]), [1.0, 0.0]);
        assert_eq!(of("kafka_log_log_logendoffset", ["broker-1", "broker-3"]), [5.0, 0.0]);
        assert_eq!(of("tercet_node_up", ["controller-2", "controller-3"]), [1.0, 0.0]);
        assert!(text.contains(r#"kafka_log_log_size{node="broker-1",topic="orders",partition="0"}"#), "{text}");

        // Prometheus refuses a whole scrape for one repeated heading or series.
        let mut seen = BTreeSet::new();
        for line in text.lines() {
            assert!(seen.insert(line.rsplit_once(' ').unwrap().0), "{line} is repeated");
        }
    });
}

#[test]
fn a_frozen_broker_holds_up_neither_a_scrape_nor_a_command() {
    let cluster = LiveCluster::start("--topic orders --controllers 1");
    let third = cluster.summary["brokers"][2]["pid"].as_u64().unwrap();
    cluster.run("load orders").ok();
    signal(third, Signal::STOP);
    let (text, rolled) = (Http::to(&cluster).scrape(), cluster.run("roll orders"));
    signal(third, Signal::CONT);
    assert_eq!(["broker-1", "broker-3"].map(|node| metric(&text, "tercet_node_up", node)), [1.0, 0.0]);
    assert_eq!(metric(&text, "kafka_controller_kafkacontroller_activecontrollercount", "controller-1"), 1.0);
    assert!(rolled.ok().ends_with("Skipped: broker-3 is not answering.\n"));
}
