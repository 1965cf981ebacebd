//! Transactions through restarts, retention, compaction and time. The scenarios cover the incidents.

use serde_json::{Value, json};

use crate::support::{Outcome, Setup, VirtualCluster, run_all, simulate, with_orders};

const LOAD: &str = "load orders --size 8 --transactional-id pay";

async fn committed(cluster: &VirtualCluster, topic: &str) -> String {
    let line = format!("console-consumer --topic {topic} --from-beginning --isolation-level read_committed");
    cluster.run(&format!("{line} --timeout-ms 1000")).await.ok().replace("record-", "").replace('\n', " ")
}

async fn of_each_replica(cluster: &VirtualCluster, field: &str) -> Vec<Value> {
    let replicas = cluster.run("replicas orders --json").await.json();
    replicas["partitions"][0]["replicas"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn open_and_aborted_transactions_outlast_every_kind_of_restart() {
    for (fault, protocol) in ["stop", "kill", "powercut", "wipe"].into_iter().zip(["", "--older-protocol"].repeat(2)) {
        with_orders(async |cluster| {
            let shape = "--count 5 --per-transaction 2 --abort-every 2 --leave-open --transaction-timeout 10m";
            run_all(cluster, &format!("{LOAD} {shape} {protocol}; roll orders")).await;
            for broker in 1..=3 {
                run_all(cluster, &format!("{fault} {broker}; heal; wait healthy")).await;
                assert_eq!(committed(cluster, "orders").await, "0 1 ", "{fault} {broker}");
            }
            assert_eq!(of_each_replica(cluster, "last_stable_offset").await, [6, 6, 6], "{fault}");
            run_all(cluster, &format!("check; {LOAD} --count 1; wait transaction pay complete-commit; check")).await;
            assert_eq!(committed(cluster, "orders").await, "0 1 0 ", "{fault}");
        });
    }
}

#[test]
fn compaction_keeps_the_committed_value_and_stops_at_an_open_transaction() {
    simulate(1, async |cluster| {
        run_all(cluster, "topics --create --topic orders --config cleanup.policy=compact").await;
        run_all(cluster, &format!("{LOAD} --keys 1 --count 4 --per-transaction 2 --abort-every 2")).await;
        run_all(cluster, "wait transaction pay CompleteAbort; roll orders").await;
        run_all(cluster, &format!("{LOAD} --keys 1 --count 1 --leave-open; load orders --keys 1 --count 2 --size 8"))
            .await;
        run_all(cluster, "roll orders; compact orders; check").await;
        assert_eq!(committed(cluster, "orders").await, "1 ");
        let all = cluster.run("console-consumer --topic orders --from-beginning --timeout-ms 1000").await.ok();
        assert_eq!(all, "record-1\nrecord-0\nrecord-0\nrecord-1\n");
    });
}

#[test]
fn retention_passes_an_open_transaction_and_warp_expires_an_idle_id() {
    with_orders(async |cluster| {
        run_all(cluster, &format!("{LOAD} --count 2 --leave-open; load orders --transactional-id idle")).await;
        run_all(cluster, "wait transaction idle CompleteCommit; warp 8d; wait log-start orders-0 13").await;
        assert_eq!(of_each_replica(cluster, "last_stable_offset").await, [13, 13, 13]);
        cluster.run("transactions describe --transactional-id idle").await.fails(1, &["could not be found"]);
        run_all(cluster, "wait transaction pay Ongoing --timeout 0s; check").await;
    });
}

#[test]
fn check_finds_a_transaction_that_was_aborted_by_hand_and_then_committed() {
    with_orders(async |cluster| {
        run_all(cluster, "rule --api EndTxn --transactional-id pay --delay 1h").await;
        let abort = "transactions abort --topic orders --partition 0 --start-offset 0";
        let meanwhile = format!("wait hits 1 1; {abort}; heal");
        let commit = format!("{LOAD} --count 2");
        tokio::join!(run_all(cluster, &commit), run_all(cluster, &meanwhile));
        run_all(cluster, "wait transaction pay CompleteCommit").await;
        let checked = cluster.run("check --json").await;
        let found = &serde_json::from_str::<Value>(&checked.stdout).unwrap()["broken_transactions"];
        let torn = json!([{"partition": "orders-0", "producer_id": 0, "first_offset": 0, "problem": "torn"}]);
        assert_eq!((checked.code, found), (1, &torn));
    });
}

#[test]
fn check_does_not_pass_a_transaction_whose_coordinator_is_away() {
    let mut setup = Setup::new(1);
    let settings = [("transaction.state.log.replication.factor", "1"), ("transaction.state.log.num.partitions", "1")];
    setup.settings.overrides.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let story = async |cluster: &VirtualCluster| {
        run_all(cluster, "topics --create --topic orders").await;
        run_all(cluster, &format!("{LOAD} --count 1 --leave-open; check; stop transaction-coordinator:pay")).await;
        let checked = cluster.run("check").await;
        assert!(checked.code == 1 && checked.stdout.contains("no coordinator answers for it"), "{checked:?}");
        run_all(cluster, "heal; wait healthy; wait transaction pay Ongoing; check").await;
    };
    setup.play(story).unwrap();
}

#[test]
fn lag_does_not_count_the_markers_and_aborted_records_behind_the_last_commit() {
    with_orders(async |cluster| {
        run_all(cluster, &format!("{LOAD} --count 2")).await;
        run_all(cluster, "load orders --group billing --copy-to invoices --transactional-id copy --count 2").await;
        run_all(cluster, &format!("{LOAD} --abort-every 1; wait lag billing 0; {LOAD} --count 1 --leave-open")).await;
        cluster.run("wait lag billing 0 --timeout 1s").await.fails(1, &["billing has lag 1 on orders-0"]);
    });
}

#[test]
fn a_mistake_is_named() {
    with_orders(async |cluster| {
        for (line, said) in [
            ("kill transaction-coordinator:pay", "no producer has used a transactional id"),
            ("wait transaction pay Open", "choose from Empty, Ongoing"),
            ("rule --api Fetch --transactional-id pay --drop-request", "cannot match Fetch by transactional id"),
            ("load orders --transactional-id pay --acks 1", "acks=all"),
            ("load orders --transactional-id pay --group g", "--copy-to"),
            ("load orders --transactional-id pay --group g --copy-to orders", "copied to itself"),
        ] {
            cluster.run(line).await.fails(2, &[said]);
        }
        cluster.run("wait transaction pay Ongoing --timeout 1s").await.fails(1, &["there is no transactional id pay"]);
        cluster.run(&format!("{LOAD} --transaction-timeout 16m")).await.fails(1, &["INVALID_TRANSACTION_TIMEOUT"]);
    });
}

#[test]
fn a_copier_waits_for_the_first_offsets_of_its_group_while_they_are_pending() {
    with_orders(async |cluster| {
        let copy = "load orders --group billing --copy-to invoices --transactional-id";
        run_all(cluster, "load orders --count 2 --size 8; rule --api EndTxn --transactional-id a --delay 1h").await;
        let first = format!("{copy} a --count 2 --timeout 5m");
        let second = async {
            run_all(cluster, &format!("wait hits 1 1; evict billing; {copy} b --timeout 5m")).await;
        };
        let meanwhile = async {
            cluster.run("wait transaction b Ongoing --timeout 20s").await.fails(1, &["Empty"]);
            run_all(cluster, "heal; wait lag billing 0").await;
        };
        tokio::join!(run_all(cluster, &first), second, meanwhile);
        assert_eq!(committed(cluster, "invoices").await, "0 1 ");
    });
}

#[test]
fn a_marker_that_is_sent_again_is_stored_once() {
    let mut setup = Setup::new(1);
    setup.settings.overrides.insert("replica.lag.time.max.ms".to_owned(), "60000".to_owned());
    let story = async |cluster: &VirtualCluster| {
        run_all(cluster, "topics --create --topic orders --replica-assignment 1:2:3").await;
        let commit = format!("{LOAD} --older-protocol --count 1 --open-for 5s");
        let meanwhile = "wait high-watermark orders-0 1; stall 3 --topic orders";
        tokio::join!(run_all(cluster, &commit), run_all(cluster, meanwhile));
        cluster.run("wait transaction pay CompleteCommit --timeout 20s").await.fails(1, &["PrepareCommit"]);
        run_all(cluster, "heal; wait transaction pay CompleteCommit; check").await;
        assert_eq!(of_each_replica(cluster, "log_end").await, [2, 2, 2]);
    };
    setup.play(story).unwrap();
}

#[test]
fn a_replica_that_missed_a_marker_for_good_is_named() {
    simulate(1, async |cluster| {
        run_all(cluster, "topics --create --topic orders --replica-assignment 1:2:3 --config cleanup.policy=compact")
            .await;
        run_all(cluster, &format!("{LOAD} --keys 1 --count 1 --leave-open; stop 3")).await;
        run_all(cluster, &format!("{LOAD} --keys 1 --count 1; wait transaction pay CompleteCommit")).await;
        for _ in 0..3 {
            run_all(cluster, "load orders --keys 1 --count 1; roll orders; compact orders; warp 25h").await;
        }
        let why = cluster.run("why orders").await.ok();
        assert!(why.contains("markers were removed while broker 3"), "{why}");
        run_all(cluster, "heal; wait healthy").await;
        assert_eq!(cluster.run("check").await.code, 1);
    });
}
