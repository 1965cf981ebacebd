//! `events`, and the events that a timeout shows.

use serde_json::Value;
use tercet_api::SummaryQuery;

use crate::support::{Http, LiveCluster, Outcome, VirtualCluster, with_orders};

/// A failover of `orders-0` and of a third of the partitions of `__consumer_offsets`.
fn after_a_failover(story: impl AsyncFnOnce(&VirtualCluster)) {
    with_orders(async |cluster| {
        for line in
            ["load orders", "load other", "load orders --group billing", "kill 1", "wait leader orders-0 --not 1"]
        {
            cluster.run(line).await.ok();
        }
        story(cluster).await;
    });
}

async fn listed(cluster: &VirtualCluster, flags: &str) -> Vec<Value> {
    let printed = cluster.run(&format!("events --json {flags}")).await.ok();
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn internal_partitions_take_one_line_unless_they_are_asked_for() {
    after_a_failover(async |cluster| {
        let printed = cluster.run("events").await.ok();
        assert!(printed.contains("orders-0 elected broker 2") && !printed.contains("__consumer_offsets-"), "{printed}");
        assert!(printed.ends_with("in 50 partitions of __consumer_offsets. See `events --all`.\n"), "{printed}");
        for flags in ["--all", "--json", "--topic __consumer_offsets"] {
            assert!(cluster.run(&format!("events {flags}")).await.ok().matches("__consumer_offsets-").count() > 100);
        }
        let tail = cluster.run("events --tail 3").await.ok();
        assert_eq!(tail.lines().filter(|line| !line.starts_with("Not shown")).count(), 3, "{tail}");
    });
}

#[test]
fn filters_narrow_the_events_and_combine() {
    after_a_failover(async |cluster| {
        let mentions =
            |events: &[Value], word| events.iter().filter(|it| it["text"].to_string().contains(word)).count();
        let of_topic = listed(cluster, "--topic orders").await;
        assert!(of_topic.len() > 2 && mentions(&of_topic, "orders") == of_topic.len());

        let of_group = listed(cluster, "--group billing").await;
        let partitions =
            std::collections::BTreeSet::from_iter(of_group.iter().filter_map(|it| it["partition"].as_str()));
        assert!(mentions(&of_group, "group billing is stable") == 1 && partitions.len() == 1, "{partitions:?}");

        let of_node = listed(cluster, "--node 1").await;
        assert_eq!([mentions(&of_node, "kill broker-1"), mentions(&of_node, "  broker 1 was fenced")], [1, 1]);
        assert_eq!(mentions(&of_node, "broker 2 accepts"), 0);

        let last = listed(cluster, "--topic orders --type Leader-Elected,topic_created --tail 1").await;
        assert_eq!((last.len(), mentions(&last, "orders-0 elected broker 2")), (1, 1));
        assert_eq!(listed(cluster, "--tail 0").await.len() + listed(cluster, "--topic none").await.len(), 0);
        cluster.run("events --type elected").await.fails(2, &["no type of event", "choose from leader_elected"]);
        cluster.run("events --node 9").await.fails(2, &["no broker-9"]);
    });
}

#[test]
fn a_timeout_shows_the_cause_and_the_users_partitions() {
    after_a_failover(async |cluster| {
        let said = cluster.run("wait healthy --timeout 1s").await.stderr;
        for wanted in ["orders-0 has ISR 2,3", "kill broker-1", "broker 1 was fenced", "orders-0 elected", "Not shown"]
        {
            assert!(said.contains(wanted), "{wanted:?} is not in {said}");
        }
        assert!(said.lines().count() < 25 && !said.contains("__consumer_offsets-"), "{said}");
    });
}

#[test]
fn a_flood_does_not_push_the_fault_out_of_a_summary() {
    with_orders(async |cluster| {
        for line in ["topics --create --topic wide --partitions 100", "kill 1", "wait leader orders-0 --not 1"] {
            cluster.run(line).await.ok();
        }
        let summary = cluster.supervisor().event_summary(SummaryQuery::default());
        assert!(summary.events.len() == 30 && summary.text.contains("kill broker-1"), "{}", summary.text);
    });
}

#[test]
fn events_of_real_processes_are_in_time_order_and_the_api_filters_them() {
    let cluster = LiveCluster::start("--topic orders:20");
    for line in ["load orders", "load orders --group billing", "stop 1", "heal", "wait healthy"] {
        cluster.run(line).ok();
    }
    let at_ms = |line| serde_json::from_str::<Value>(line).unwrap()["at_ms"].as_i64().unwrap();
    assert!(cluster.run("events --json").ok().lines().map(at_ms).is_sorted());

    let http = Http::to(&cluster);
    let (_, page) = http.send("GET /v1/events?topic=orders&type=isr_changed&tail=2", "");
    let types = Vec::from_iter(page["events"].as_array().unwrap().iter().map(|event| &event["type"]));
    assert_eq!(types, ["isr_changed"; 2]);
    let (_, summary) = http.send("GET /v1/events/summary?tail=9", "");
    assert_eq!(summary["text"].as_str().unwrap().lines().filter(|it| !it.starts_with("Not shown")).count(), 9);
}
