//! Disks that fill, fail, lose power or are wiped, and what `check` then finds.

use serde_json::{Value, json};
use tercet_admin::Acks;

use crate::support::{LiveCluster, Outcome, Ran, read_all, simulate, with_client, with_orders, write_once};

fn findings(ran: Ran) -> Value {
    assert_eq!(ran.code, 1, "{ran:?}");
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn a_full_or_failed_disk_refuses_a_write_moves_leadership_and_loses_nothing() {
    for mode in ["full", "fail"] {
        with_orders(async |cluster| {
            let client = cluster.client();
            cluster.run("load orders").await.ok();
            cluster.run(&format!("disk leader:orders-0 {mode}")).await.ok();
            let refused = write_once(&client, "orders-0", Acks::All, "refused").await.unwrap_err();
            assert_eq!(refused.name(), Some("KAFKA_STORAGE_ERROR"), "{refused}");
            cluster.run("wait hits 1 1").await.ok();
            cluster.run("wait leader orders-0 --not 1").await.ok();
            cluster.run("load orders").await.ok();
            cluster.run("start 1").await.fails(1, &["broker-1 did not start"]);
            assert!(cluster.run("heal 1").await.ok().ends_with("Started broker-1.\n"));
            cluster.run("wait healthy").await.ok();
            assert_eq!(cluster.run("check --json").await.json()["acknowledged"], 20);
        });
    }
}

#[test]
fn a_disk_fills_at_its_size_and_a_controller_survives_its_own() {
    with_orders(async |cluster| {
        cluster.run("disk 3 full --at 100kB").await.ok();
        cluster.run("load orders --size 1kB --count 50").await.ok();
        cluster.run("wait hits 1 1 --timeout 1s").await.fails(1, &["a hit count of 0"]);
        cluster.run("load orders --size 1kB --count 60").await.ok();
        cluster.run("wait hits 1 1").await.ok();
        cluster.run("disk controller fail --for 10s").await.ok();
        cluster.run("topics --create --topic more --replication-factor 1").await.ok();
        cluster.run("heal 1").await.ok();
        cluster.run("wait healthy").await.ok();
        cluster.run("wait hits 2 1").await.ok();
        cluster.run("wait hits 2 1000").await.fails(1, &["fault 2"]);
    });
}

#[test]
fn one_powercut_or_wipe_loses_nothing_that_was_replicated() {
    for fault in ["powercut", "wipe"] {
        with_orders(async |cluster| {
            cluster.run("load orders").await.ok();
            cluster.run(&format!("{fault} 1")).await.ok();
            let segments =
                cluster.run("replicas orders --json").await.json()["partitions"][0]["replicas"][0]["segments"].clone();
            assert!(segments.as_array().unwrap().iter().all(|segment| segment["bytes"] == 0), "{segments}");
            cluster.run("powercut controller").await.ok();
            cluster.run("heal").await.ok();
            cluster.run("wait healthy").await.ok();
            assert_eq!(cluster.run("check --json").await.json()["complete"], true);
            assert_eq!(read_all(&cluster.client(), "orders-0").await.len(), 10);
        });
    }
}

#[test]
fn a_powercut_of_the_only_replica_loses_what_came_after_its_last_sync() {
    simulate(1, async |cluster| {
        cluster.run("topics --create --topic orders --replica-assignment 1").await.ok();
        cluster.run("load orders --count 4").await.ok();
        cluster.run("stop 1").await.ok();
        cluster.run("start 1").await.ok();
        cluster.run("load orders --count 3").await.ok();
        cluster.run("kill 1").await.ok();
        cluster.run("powercut 1").await.ok();
        let offline = findings(cluster.run("check --json").await);
        assert_eq!([&offline["complete"], &offline["unjudged"][0]["partition"]], [&json!(false), &json!("orders-0")]);
        cluster.run("heal").await.ok();
        cluster.run("wait healthy").await.ok();
        let loss = &findings(cluster.run("check --json").await)["lost"][0];
        assert_eq!([&loss["first_offset"], &loss["last_offset"], &loss["acks"]], [&json!(4), &json!(6), &json!("all")]);
        assert_eq!(loss["fault"]["fault"], "powercut broker-1");
    });
}

#[test]
fn a_torn_powercut_keeps_some_whole_batches_and_recovery_cuts_the_rest() {
    let kept = |seed| {
        simulate(seed, async |cluster| {
            cluster.run("topics --create --topic orders --replica-assignment 1").await.ok();
            for _ in 0..20 {
                write_once(&cluster.client(), "orders-0", Acks::All, "a record").await.unwrap();
            }
            assert_eq!(cluster.run("powercut 1 --torn --json").await.json()["faults"][0]["torn"], true);
            cluster.run("heal").await.ok();
            cluster.run("wait healthy").await.ok();
            let loss = &findings(cluster.run("check --json").await)["lost"][0];
            assert_eq!(loss["fault"]["fault"], "powercut broker-1 --torn");
            let kept = read_all(&cluster.client(), "orders-0").await.len();
            assert_eq!([&loss["first_offset"], &loss["last_offset"]], [kept, 19]);
            kept
        })
    };
    let kept = std::collections::BTreeSet::from_iter((1..=6).map(kept));
    assert!(kept.len() > 2, "{kept:?}");
}

#[test]
fn retention_compaction_and_deletion_are_not_loss() {
    with_orders(async |cluster| {
        cluster.run("topics --create --topic keyed --config cleanup.policy=compact").await.ok();
        cluster.run("kill 3").await.ok();
        for line in
            ["load orders", "load keyed --keys 2", "roll keyed", "compact keyed", "warp 8d", "load orders", "heal"]
        {
            cluster.run(line).await.ok();
        }
        cluster.run("wait healthy").await.ok();
        assert!(cluster.run("check").await.ok().starts_with("Nothing is lost, and the replicas agree"));
        cluster.run("topics --delete --topic orders").await.ok();
        cluster.run("topics --create --topic orders").await.ok();
        cluster.run("check").await.ok();
    });
}

#[test]
fn a_replica_that_kept_what_an_unclean_election_lost_has_diverged() {
    with_orders(async |cluster| {
        for line in [
            "configs --alter --entity-type topics --entity-name orders --add-config unclean.leader.election.enable=true,min.insync.replicas=1",
            "stall followers:orders-0",
            "load orders --count 5",
            "stall 1",
            "pause 1",
            "wait leader orders-0 --not 1",
            "heal 1",
            "heal 2",
            "load orders --count 5 --size 7",
            "resume 1",
        ] {
            cluster.run(line).await.ok();
        }
        let checked = findings(cluster.run("check --json").await);
        assert_eq!(
            [&checked["lost_records"], &checked["lost"][0]["event"]["election"]],
            [&json!(5), &json!("unclean")]
        );
        assert_eq!(checked["diverged"][0]["broker"], 1, "{checked}");
    });
}

#[test]
fn disk_faults_work_on_real_files() {
    let cluster = LiveCluster::start("--topic orders");
    cluster.run("load orders").ok();
    cluster.run("disk leader:orders-0 full").ok();
    let refused =
        with_client(cluster.bootstrap(), async |client| write_once(client, "orders-0", Acks::All, "no").await);
    assert_eq!(refused.unwrap_err().name(), Some("KAFKA_STORAGE_ERROR"));
    cluster.run("wait hits 1 1").ok();
    cluster.run("heal").ok();
    cluster.run("wait healthy").ok();

    let log = cluster.sandbox.dir.join("broker-3/orders-0/00000000000000000000.log");
    cluster.run("powercut 3").ok();
    assert_eq!(log.metadata().unwrap().len(), 0);
    std::fs::write(cluster.sandbox.dir.join("broker-3/mine"), "").unwrap();
    cluster.run("wipe 3").ok();
    assert_eq!(std::fs::read_dir(cluster.sandbox.dir.join("broker-3")).unwrap().count(), 1);
    cluster.run("heal").ok();
    cluster.run("wait healthy").ok();
    assert_eq!(cluster.run("check --json").json()["acknowledged"], 10);

    std::fs::write(cluster.sandbox.dir.join("notes/broker-1/acks.1"), "damaged").unwrap();
    assert_eq!(findings(cluster.run("check --json"))["incomplete_journals"], json!([1]));
}

#[test]
fn a_killed_broker_recovers_its_logs_while_its_old_session_runs_out() {
    let cluster = LiveCluster::start("--topic orders --set broker.session.timeout.ms=600000");
    cluster.run("load orders").ok();
    cluster.run("kill 3").ok();
    let log = cluster.sandbox.dir.join("broker-3/orders-0/00000000000000000000.log");
    let sound = std::fs::read(&log).unwrap();
    std::fs::write(&log, [&sound[..], b"half a batch"].concat()).unwrap();
    std::thread::scope(|scope| {
        let starting = scope.spawn(|| cluster.run("start 3"));
        crate::support::eventually("the repair is told", || cluster.run("events").ok().contains("the log was cut"));
        assert!(std::fs::read(&log).unwrap() == sound);
        assert_eq!(cluster.run("events").ok().matches("broker 3 registered").count(), 1);
        cluster.run("kill 3").ok();
        assert_eq!(starting.join().unwrap().code, 1);
    });
}

#[test]
fn a_commit_that_slow_disks_hold_past_the_controllers_tenure_is_still_answered_and_told() {
    let changes = [
        ("--create --topic more", "topic more was created"),
        ("--alter --topic orders --partitions 9", "9 partitions"),
        ("--delete --topic orders", "topic orders was deleted"),
    ];
    for (change, event) in changes {
        with_orders(async |cluster| {
            for follower in [2, 3] {
                cluster.run(&format!("disk controller-{follower} slow --latency 900ms")).await.ok();
            }
            cluster.run(&format!("topics {change}")).await.ok();
            cluster.run("heal").await.ok();
            cluster.run("wait healthy").await.ok();
            let events = cluster.run("events").await.ok();
            assert!(events.contains(event) && events.matches("became active").count() > 1, "{events}");
        });
    }
}
