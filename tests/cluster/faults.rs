//! Faults, targets and waits.

use serde_json::json;
use tercet_admin::Acks;

use crate::support::{LiveCluster, Outcome, read_all, simulate, with_client, with_orders, write_once};

#[test]
fn with_two_brokers_killed_acks_all_is_refused_until_they_are_healed() {
    let cluster = LiveCluster::start("--topic orders");
    let write = |acks, value| {
        with_client(cluster.bootstrap(), async |client| write_once(client, "orders-0", acks, value).await)
    };
    write(Acks::All, "before").unwrap();

    cluster.run("kill followers:orders-0").ok();
    cluster.run("wait isr orders-0 --size 1").ok();
    assert_eq!(write(Acks::All, "refused").unwrap_err().name(), Some("NOT_ENOUGH_REPLICAS"));
    cluster.run("load orders --timeout 1s").fails(1, &["10 records failed with NOT_ENOUGH_REPLICAS"]);

    cluster.run("heal").ok();
    cluster.run("wait healthy").ok();
    write(Acks::All, "after").unwrap();
    let records = with_client(cluster.bootstrap(), async |client| read_all(client, "orders-0").await);
    assert_eq!(Vec::from_iter(records.into_iter().map(|record| record.value.unwrap())), ["before", "after"]);
}

#[test]
fn a_stall_outlasts_a_restart_and_repeating_it_or_its_heal_is_harmless() {
    with_orders(async |cluster| {
        let stalled = cluster.run("stall follower:orders-0").await;
        assert!(stalled.stderr.contains("until the next write"), "{stalled:?}");
        assert_eq!(stalled.ok(), "Stalled broker-3 (fault 1).\n");
        assert_eq!(cluster.run("stall broker-3").await.ok(), "Stalled broker-3 (fault 1).\n");

        cluster.run("kill 3").await.ok();
        cluster.run("start 3").await.ok();
        cluster.run("load orders --count 5").await.ok();
        let third = &cluster.run("replicas orders --json").await.json()["partitions"][0]["replicas"][2];
        assert_eq!([&third["log_end"], &third["lag"], &third["stalled"]], [&json!(0), &json!(5), &json!(true)]);

        assert_eq!(cluster.run("heal 1").await.ok(), "Lifted fault 1 (stall broker-3).\n");
        assert_eq!(cluster.run("heal 1").await.ok(), "There was nothing to heal.\n");
        cluster.run("wait isr orders-0 3,2,1").await.ok();
    });
}

#[test]
fn a_stall_of_one_partition_leaves_the_others_alone() {
    simulate(1, async |cluster| {
        cluster.run("topics --create --topic orders --partitions 2").await.ok();
        cluster.run("stall 3 --topic orders --partition 1").await.ok();
        cluster.run("load orders --count 20 --keys 20").await.ok();
        cluster.run("wait isr orders-1 --without 3 --timeout 0s").await.ok();
        cluster.run("wait isr orders-0 --size 3 --timeout 0s").await.ok();
    });
}

#[test]
fn a_killed_broker_is_shown_from_its_files_and_is_no_leader_to_wait_for() {
    with_orders(async |cluster| {
        cluster.run("load orders --count 3").await.ok();
        assert_eq!(cluster.run("kill leader:orders-0").await.ok(), "Killed broker-1 (fault 1).\n");
        assert_eq!(cluster.run("wait leader orders-0 --json").await.json()["leader"], 2);
        let replicas = &cluster.run("replicas orders --json").await.json()["partitions"][0]["replicas"];
        assert_eq!(replicas[0]["broker_state"], "down");
        assert_eq!(replicas[0]["segments"], replicas[1]["segments"]);
    });
}

#[test]
fn stop_hands_over_leadership_before_it_returns() {
    with_orders(async |cluster| {
        cluster.run("stop 1").await.ok();
        let partition = &cluster.run("status --json").await.json()["partitions"][0];
        assert_eq!([&partition["leader"], &partition["isr"]], [&json!(2), &json!([2, 3])]);
    });
}

#[test]
fn a_broker_started_without_a_quorum_says_what_it_waits_for() {
    with_orders(async |cluster| {
        for line in ["kill controller", "kill controller", "kill 1"] {
            cluster.run(line).await.ok();
        }
        cluster.run("kill controller").await.fails(1, &["no controller is active"]);
        let hints =
            ["broker-1 will accept clients once most controllers are running", "after 1m without them it exits"];
        cluster.run("start 1").await.warns(&hints);
        cluster.run("heal").await.ok();
        cluster.run("wait healthy").await.ok();
    });
}

#[test]
fn a_wait_that_times_out_shows_the_last_state_and_recent_events() {
    with_orders(async |cluster| {
        cluster.run("kill 2").await.ok();
        let said =
            ["timed out after 5s", "broker-2 is down", "orders-0 has ISR 1,3 of replicas 1,2,3", "broker 2 was fenced"];
        cluster.run("wait healthy --timeout 5s").await.fails(1, &said);
    });
}

#[test]
fn load_paces_keys_and_backdates_its_records() {
    with_orders(async |cluster| {
        let began_ms = cluster.host().wall_ms();
        let report = cluster.run("load orders --count 4 --rate 2 --keys 2 --size 12 --backfill 4h --json").await.json();
        assert!((1500..1700).contains(&report["elapsed_ms"].as_u64().unwrap()), "{report}");
        let records = read_all(&cluster.client(), "orders-0").await;
        assert_eq!(
            Vec::from_iter(records.iter().map(|record| (began_ms - record.timestamp) / 3_600_000)),
            [4, 3, 2, 1]
        );
        assert_eq!([records[3].key.clone().unwrap(), records[3].value.clone().unwrap()], ["key-1", "record-3 ..."]);
    });
}

#[test]
fn an_unknown_target_exits_2_with_the_choices_and_changes_nothing() {
    with_orders(async |cluster| {
        for (line, said) in [
            ("kill 4", "no broker-4; choose from controller-1, controller-2, controller-3, broker-1"),
            ("stop boss", "\"boss\" is not a target; write 3, broker-3"),
            ("start controller-9", "no controller-9"),
            ("kill leader:order-0", "no topic \"order\"; choose from orders"),
            ("stall follower:orders-1", "no partition orders-1; choose from orders-0"),
            ("stall controller", "only a broker can be stalled"),
            ("stall 3 --topic order", "no topic \"order\""),
            ("stall 3 --partition 0", "--topic"),
            ("heal 1", "no fault 1"),
            ("replicas 'a&b=é'", "no topic \"a&b=é\""),
            ("wait isr orders-0 1,7", "no broker 7; choose from 1, 2, 3"),
            ("wait isr orders-0", "required"),
            ("wait leader orders", "as in orders-0"),
            ("wait healthy --timeout 9000000y", "a day at most"),
            ("load orders --size 1TB", "64MiB"),
            ("load orders --rate NaN", "write a number"),
        ] {
            cluster.run(line).await.fails(2, &[said]);
        }
        let status = cluster.run("status --json").await.json();
        assert_eq!([&status["healthy"], &status["faults"]], [&json!(true), &json!([])]);
    });
}

#[test]
fn load_says_at_once_that_the_isr_is_too_small() {
    with_orders(async |cluster| {
        cluster.run("stall followers:orders-0").await.ok();
        let ran = cluster.run("load orders --count 1 --timeout 4500ms").await;
        assert_eq!(ran.stderr.matches("has ISR 1, below min.insync.replicas=2").count(), 2, "{ran:?}");
        ran.fails(1, &["hint: orders-0 has ISR 1", "NOT_ENOUGH_REPLICAS)"]);
    });
}

#[test]
fn load_says_that_it_made_a_topic_and_does_not_bring_a_deleted_one_back() {
    with_orders(async |cluster| {
        for (topic, said) in [("orders", "was deleted"), ("ordres", "there was no topic ordres, so it was created")] {
            let delete = async {
                cluster.host().sleep(std::time::Duration::from_secs(2)).await;
                cluster.run(&format!("topics --delete --topic {topic}")).await.ok();
            };
            let line = format!("load {topic} --rate 20");
            tokio::join!(biased; cluster.run(&line), delete).0.fails(1, &[said, "was deleted during the load"]);
        }
        assert_eq!(cluster.run("topics --list").await.ok().trim(), "");
    });
}

#[test]
fn starting_a_node_that_runs_names_it() {
    with_orders(async |cluster| assert_eq!(cluster.run("start 1").await.ok(), "broker-1 is running already.\n"));
}
