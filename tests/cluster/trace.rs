//! `trace` and `clients`.

use std::time::Duration;

use kafka_protocol::messages::{ApiVersionsRequest, SaslAuthenticateRequest};
use serde_json::{Value, json};
use tercet_admin::Acks;
use tercet_ids::BrokerId;

use crate::support::{LiveCluster, Outcome, VirtualCluster, read_all, run_all, with_orders, write_once};

/// Of each request that `trace` lists, the values at these JSON pointers.
async fn traced(cluster: &VirtualCluster, flags: &str, pointers: &str) -> Value {
    let pick = |line: &str| {
        let request: Value = serde_json::from_str(line).unwrap();
        Value::from_iter(pointers.split(' ').map(|pointer| request.pointer(pointer).cloned().unwrap_or_default()))
    };
    cluster.run(&format!("trace --json {flags}")).await.ok().lines().map(pick).collect()
}

async fn risks(cluster: &VirtualCluster) -> Vec<String> {
    let list = cluster.run("clients --json").await.json();
    let warnings = list["clients"].as_array().unwrap().iter().flat_map(|it| it["warnings"].as_array().unwrap());
    warnings.map(|warning| warning["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn retries_show_with_their_faults_and_come_before_the_commit() {
    with_orders(async |cluster| {
        run_all(cluster, "rule --api Produce --error NOT_ENOUGH_REPLICAS --times 1").await;
        run_all(cluster, "rule --api Produce --drop-response --times 1").await;
        run_all(cluster, "load orders --count 1; load orders --group billing").await;
        let pointers = "/api /outcome /error /fault /entries/0/offset /entries/0/sequence";
        let expected = json!([
            ["Produce", "answered", "NOT_ENOUGH_REPLICAS", 1, null, 0],
            ["Produce", "connection_closed", null, 2, 0, 0],
            ["Produce", "answered", null, null, 0, 0],
            ["OffsetCommit", "answered", null, null, 1, null],
        ]);
        let listed = traced(cluster, "--api produce,OffsetCommit", pointers).await;
        assert_eq!(listed.as_array().unwrap()[..4], expected.as_array().unwrap()[..]);
        assert_eq!(traced(cluster, "--errors --topic orders", "/fault").await, json!([[1], [2]]));
        assert_eq!(traced(cluster, "--group billing --tail 1", "/api").await, json!([["LeaveGroup"]]));
        assert_eq!(traced(cluster, "--client-id nobody", "/api").await, json!([]));
        let line = cluster.run("trace --api Produce --tail 1").await.ok();
        assert!(line.contains("Produce acks=all, orders-0 at 0 [1 record, sequence 0]: ok ("), "{line}");
        cluster.run("trace --api Produse").await.fails(2, &["choose from AddOffsetsToTxn"]);
    });
}

#[test]
fn a_brokers_requests_outlast_its_process() {
    for fault in ["kill 1", "stop 1", "wipe 1", "disk 1 fail"] {
        with_orders(async |cluster| {
            run_all(cluster, "load orders --count 1; rule --api Produce --hold --times 1").await;
            let client = cluster.client();
            let meanwhile = format!("wait hits 1 1; {fault}; heal 1; wait leader orders-0 --not 1; heal; wait healthy");
            let _ = tokio::join!(write_once(&client, "orders-0", Acks::All, "x"), run_all(cluster, &meanwhile));
            let expected = json!([[1, null], [1, 1]]);
            assert_eq!(traced(cluster, "--api Produce", "/broker /fault").await, expected, "{fault}");
            assert_eq!(traced(cluster, "--api Produce --errors", "/fault").await, json!([[1]]), "{fault}");
        });
    }
}

#[test]
fn a_request_that_is_held_is_listed_as_waiting() {
    with_orders(async |cluster| {
        run_all(cluster, "rule --api Produce --hold").await;
        let meanwhile = async {
            run_all(cluster, "wait hits 1 1").await;
            assert_eq!(traced(cluster, "--api Produce", "/outcome /number").await, json!([["waiting", null]]));
            run_all(cluster, "heal").await;
        };
        tokio::join!(run_all(cluster, "load orders --count 1"), meanwhile);
        assert_eq!(traced(cluster, "--api Produce", "/outcome").await, json!([["answered"]]));
    });
}

#[test]
fn a_held_answer_shows_what_was_stored_and_that_its_client_had_gone() {
    with_orders(async |cluster| {
        run_all(cluster, "load orders --count 1; rule --api Produce --hold --after-apply").await;
        run_all(cluster, "rule --api OffsetCommit --hold --after-apply").await;
        for (line, api, fault) in [("--count 1", "Produce", 1), ("--group g --count 1", "OffsetCommit", 2)] {
            let (load, flags) = (format!("load orders {line}"), format!("--api {api} --tail 1"));
            let held = async {
                run_all(cluster, &format!("wait hits {fault} 1")).await;
                cluster.host().sleep(Duration::from_secs(1)).await;
                assert_eq!(traced(cluster, &flags, "/outcome /entries/0/offset").await, json!([["waiting", 1]]));
            };
            tokio::select! {
                biased;
                () = held => {}
                ended = cluster.run(&load) => panic!("{ended:?}"),
            }
            cluster.host().sleep(Duration::from_secs(1)).await;
            run_all(cluster, &format!("heal {fault}")).await;
            assert_eq!(traced(cluster, &flags, "/outcome").await, json!([["client_gone"]]), "{api}");
        }
    });
}

#[test]
fn a_wide_fetch_shows_the_partitions_that_had_records_or_failed() {
    with_orders(async |cluster| {
        run_all(cluster, &format!("topics --create --topic wide --replica-assignment {}", ["1"; 70].join(","))).await;
        write_once(&cluster.client(), "wide-69", Acks::All, "x").await.unwrap();
        run_all(cluster, "rule --api Fetch --topic wide --partition 68 --error KAFKA_STORAGE_ERROR").await;
        run_all(cluster, "console-consumer --topic wide --from-beginning --max-messages 1").await;
        let line = cluster.run("trace --api Fetch").await.ok();
        assert!(line.contains("Fetch wide-68 failed, wide-69 ["), "{line}");
    });
}

#[test]
fn no_record_or_credential_is_kept() {
    with_orders(async |cluster| {
        let client = cluster.client();
        write_once(&client, "orders-0", Acks::All, "hunter2").await.unwrap();
        read_all(&client, "orders-0").await;
        let login = SaslAuthenticateRequest::default().with_auth_bytes("\0admin\0hunter2".into());
        let _ = client.send(BrokerId(1), &login).await;
        let all = cluster.run("trace --all --json").await.ok() + &cluster.run("clients --json").await.ok();
        assert!(all.contains("SaslAuthenticate") && !all.contains("hunter2"), "{all}");
    });
}

#[test]
fn the_oldest_requests_go_and_that_is_said() {
    with_orders(async |cluster| {
        let long = "x".repeat(30_000);
        let request = ApiVersionsRequest::default()
            .with_client_software_name(long.into())
            .with_client_software_version("1".into());
        let client = cluster.client();
        for _ in 0..4000 {
            client.send(BrokerId(1), &request).await.unwrap();
        }
        cluster.run("trace --tail 1").await.warns(&["no longer held"]);
        let held = traced(cluster, "--api ApiVersions", "/api").await.as_array().unwrap().len();
        assert!((3000..4000).contains(&held), "{held}");
    });
}

#[test]
fn each_risky_setting_is_named_and_a_sound_client_has_no_warning() {
    with_orders(async |cluster| {
        assert_eq!(risks(cluster).await, [""; 0]);
        run_all(cluster, "load orders --transactional-id pay").await;
        run_all(cluster, "load orders --group billing --copy-to invoices --transactional-id copy").await;
        assert_eq!(risks(cluster).await, [""; 0]);
        read_all(&cluster.client(), "orders-0").await;
        assert_eq!(risks(cluster).await, ["reads_uncommitted"]);
        write_once(&cluster.client(), "orders-0", Acks::Leader, "x").await.unwrap();
        for _ in 0..5 {
            run_all(cluster, "load orders --group billing").await;
        }
        assert!(!risks(cluster).await.contains(&"keeps_rebalancing".to_owned()));
        let evict = async {
            for _ in 0..4 {
                run_all(cluster, "wait group evicted --members 1; evict evicted").await;
            }
            run_all(cluster, "wait group evicted --members 1").await;
        };
        tokio::select! {
            biased;
            () = evict => {}
            ended = cluster.run("console-consumer --topic orders --group evicted") => panic!("{ended:?}"),
        }
        let mut found = risks(cluster).await;
        found.sort();
        found.dedup();
        assert_eq!(found, ["keeps_rebalancing", "no_idempotence", "reads_uncommitted", "weak_acks"]);
    });
}

#[test]
fn real_processes_keep_their_requests_and_leave_no_file() {
    let cluster = LiveCluster::start("--topic orders");
    for line in ["load orders --count 2", "stop 1", "load orders --count 1", "kill leader:orders-0"] {
        cluster.run(line).ok();
    }
    let stored = cluster.run("trace --api Produce").ok();
    assert_eq!(stored.matches(": ok (").count(), 3, "{stored}");
    assert!(cluster.run("clients").ok().contains("orders (acks=all, idempotent)"));
    let dir = cluster.run("status --json").json()["dir"].as_str().unwrap().to_owned();
    assert!(!std::path::Path::new(&dir).join("notes/broker-1/broker-trace").exists());
}
