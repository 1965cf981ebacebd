//! Racks, and brokers that come, go and restart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::{LiveCluster, Outcome, Sandbox, Setup, VirtualCluster, run_all, simulate};

fn in_racks(brokers: u16, story: impl AsyncFnOnce(&VirtualCluster)) {
    let mut setup = Setup { racks: ["a", "b", "c"].map(String::from).into(), ..Setup::new(1) };
    setup.settings.brokers = brokers;
    setup.play(story).unwrap();
}

fn racks(status: &Value) -> BTreeMap<i64, &str> {
    let brokers = status["brokers"].as_array().unwrap().iter();
    brokers.map(|it| (it["id"].as_i64().unwrap(), it["rack"].as_str().unwrap_or("-"))).collect()
}

#[track_caller]
fn assert_spread(status: &Value) {
    for partition in status["partitions"].as_array().unwrap() {
        let replicas = partition["replicas"].as_array().unwrap().iter();
        let spread = BTreeSet::from_iter(replicas.map(|id| racks(status)[&id.as_i64().unwrap()]));
        assert_eq!(spread.len(), 3, "{partition}");
    }
}

#[test]
fn a_rack_and_a_list_are_targets() {
    in_racks(6, async |cluster| {
        run_all(cluster, "topics --create --topic orders --partitions 12; load orders --count 50").await;
        assert_spread(&cluster.run("status --json").await.json());
        for (target, brokers) in [("rack:b", json!([2, 5])), ("1,rack:c,3", json!([1, 3, 6]))] {
            let faults = cluster.run(&format!("stall {target} --json")).await.json();
            let hit = Value::from_iter(faults["faults"].as_array().unwrap().iter().map(|it| it["broker"].clone()));
            assert_eq!(hit, brokers);
            cluster.run("heal").await.ok();
        }
        cluster.run("kill rack:d").await.fails(2, &["rack", "a"]);
        run_all(cluster, "kill rack:a; load orders --count 50; start rack:a; wait healthy; check").await;
    });
}

#[test]
fn a_drained_broker_leaves_each_partition_spread_and_its_acknowledgements_count() {
    in_racks(6, async |cluster| {
        run_all(cluster, "topics --create --topic orders --partitions 12; load orders --count 120").await;
        cluster.run("load orders --group billing --count 120").await.ok();
        cluster.run("remove-broker 4").await.fails(1, &["broker-4 still has", "--drain"]);
        assert_eq!(cluster.run("remove-broker 4,5 --drain --json").await.json()["removed"], json!([4, 5]));
        cluster.run("wait healthy").await.ok();
        let status = cluster.run("status --json").await.json();
        assert_eq!(racks(&status), [(1, "a"), (2, "b"), (3, "c"), (6, "c")].into());
        assert_spread(&status);
        assert!(cluster.run("check --json").await.json()["acknowledged"].as_u64().unwrap() >= 120);
        cluster.run("kill 4").await.fails(2, &["broker-4"]);
        // The id is not used again, and the smallest rack gets the broker.
        let added = cluster.run("add-broker --json").await.json();
        assert_eq!((&added["id"], &added["rack"]), (&json!(7), &json!("a")));
    });
}

#[test]
fn a_broker_stays_if_its_replicas_have_nowhere_to_go() {
    simulate(1, async |cluster| {
        cluster.run("load orders --count 5").await.ok();
        assert_ne!(cluster.run("remove-broker 3 --drain").await.code, 0);
        cluster.run("remove-broker 1,2,3 --drain").await.fails(2, &["a cluster needs a broker"]);
        cluster.run("remove-broker controller").await.fails(2, &["name a broker"]);
        assert_eq!(racks(&cluster.run("status --json").await.json()).len(), 3);
        run_all(cluster, "wait healthy; check").await;
    });
}

#[test]
fn a_drain_waits_for_the_broker_that_keeps_a_partition_spread() {
    in_racks(6, async |cluster| {
        run_all(cluster, "topics --create --topic orders --replica-assignment 1:2:3; stop 4").await;
        cluster.run("remove-broker 1 --drain").await.fails(1, &["only on broker-4, which is not running"]);
        run_all(cluster, "start 4; wait healthy; remove-broker 1 --drain; wait isr orders-0 2,3,4").await;
    });
}

#[test]
fn a_dead_broker_is_replaced() {
    simulate(1, async |cluster| {
        run_all(cluster, "load orders --count 50; wipe 2; add-broker; remove-broker 2 --drain; wait healthy; check")
            .await;
        assert_eq!(cluster.run("faults --json").await.json()["faults"], json!([]));
        cluster.run("wait high-watermark orders-0 50").await.ok();
    });
}

#[test]
fn a_broker_that_starts_while_it_is_removed_stays_removed() {
    for ms in 1..=12 {
        simulate(1, async |cluster| {
            run_all(cluster, &format!("load orders --count 5; add-broker; kill 4 --for {ms}ms; remove-broker 4")).await;
            assert_eq!(racks(&cluster.run("status --json").await.json()).len(), 3, "back after {ms} ms");
            run_all(cluster, "wait healthy; check").await;
        });
    }
}

#[test]
fn a_rolling_restart_never_has_two_nodes_down() {
    simulate(1, async |cluster| {
        cluster.run("load orders --count 5").await.ok();
        let before = cluster.trace().len();
        let done = cluster.run("restart all --rolling --json").await.json();
        assert_eq!(done["restarted"].as_array().unwrap().len(), 6);
        let events = cluster.supervisor().recent_events(cluster.trace().len() - before);
        let changes = String::from_iter(events.iter().filter_map(|it| match it.event.kind {
            tercet_proto::events::EventKind::NodeExited { .. } => Some('-'),
            tercet_proto::events::EventKind::NodeStarted { .. } => Some('+'),
            _ => None,
        }));
        assert_eq!(changes, "-+".repeat(6));
        run_all(cluster, "restart all; wait healthy; check; stall followers:orders-0; load orders --count 1 --acks 1; wait isr orders-0 --size 1").await;
        cluster.run("restart 1,2 --rolling --timeout 5s").await.fails(1, &["no node had been restarted"]);
    });
}

#[test]
fn members_racks_and_ports_outlast_a_restart() {
    let sandbox = Sandbox::new();
    let up = "up --detach --json --port 0 --controllers 1 --racks a,b,c --topic orders:3";
    sandbox.run(up).ok();
    sandbox.run("load orders --count 30").ok();
    let added = sandbox.run("add-broker --rack x --json").json();
    sandbox.run("remove-broker 1 --drain").ok();
    assert!(sandbox.run("shell -c 'ssh broker-4 ls'").ok().contains("orders-0"));
    assert!(sandbox.run("logs rack:x").ok().contains("broker-4 is starting"));
    sandbox.run("down").ok();

    let all = sandbox.run("logs all -n 4").ok();
    assert!(
        all.lines().count() == 4 && all.lines().all(|it| it.starts_with("broker-") || it.starts_with("controller-")),
        "{all}"
    );
    let again = sandbox.run(up).json();
    assert_eq!(racks(&again), [(2, "b"), (3, "c"), (4, "x")].into());
    assert_eq!(again["brokers"][2]["address"], added["address"]);
    assert_eq!(sandbox.run("check --json").json()["acknowledged"], 30);
    assert_eq!(sandbox.run("check --forget --json").json()["acknowledged"], 0);
    sandbox.run("down --wipe").ok();
    assert!(sandbox.is_untouched());
}

#[test]
fn an_added_broker_is_secured_and_reached_like_the_others() {
    let cluster = LiveCluster::start("--brokers 1 --controllers 1 --tls --sasl --acls --advertise kafka.invalid");
    cluster.run("add-broker").ok();
    cluster.run("topics --create --topic orders --replica-assignment 2").ok();
    cluster.run("load orders --count 3").ok();
    cluster.run("reset").ok();
    cluster.run("load orders --count 3").ok();
}
