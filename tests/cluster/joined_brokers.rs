//! A fourth broker that is started by hand, in a cluster that already has a supervisor.

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Outcome, Process, Sandbox, eventually, signal};

fn fourth(supervised: &Sandbox) -> Value {
    supervised.run("status --json").json()["brokers"][3].clone()
}

fn start_fourth(hosts: &Sandbox, supervised: &Sandbox, quorum: &str) -> Process {
    let (process, facts) = hosts.spawn(&format!("broker --id 4 {quorum} --port 0"));
    eventually("the fourth broker is shown as running", || {
        let shown = fourth(supervised);
        shown["state"] == "running" && shown["address"] == facts["address"]
    });
    process
}

fn stop(mut broker: Process) {
    signal(broker.pid(), Signal::TERM);
    assert_eq!(broker.exit_code(), Some(0));
}

/// Returns the fourth broker, which has a replica of `orders`.
fn is_supervised_like_the_others(hosts: &Sandbox, supervised: &Sandbox, quorum: &str) -> Process {
    let run_all = |lines: &str| lines.split("; ").for_each(|line| drop(supervised.run(line).ok()));
    let broker = start_fourth(hosts, supervised, quorum);
    run_all("wait healthy; topics --create --topic orders --replica-assignment 4:1:2; load orders; wait healthy");
    let checked = supervised.run("check --json").json();
    assert_eq!([&checked["complete"], &checked["acknowledged"]], [&json!(true), &json!(10)], "{checked}");
    assert!(supervised.run("events --json").ok().contains(r#""node":"broker-4""#));
    supervised.run("kill 4").fails(1, &["did not start broker-4"]);
    run_all("isolate 4; wait leader orders-0 --not 4; heal; wait healthy");

    stop(broker);
    eventually("it is shown as down", || fourth(supervised)["state"] == "down");
    supervised.run("wait healthy --timeout 1ms").fails(1, &["broker-4 is down"]);
    supervised.run("heal").warns(&["broker-4 is down; start it on its own host"]);
    // It returns on other ports.
    let broker = start_fourth(hosts, supervised, quorum);
    run_all("wait healthy; check");
    broker
}

#[test]
fn a_broker_that_joins_a_cluster_of_up_is_supervised() {
    let (hosts, supervised) = (Sandbox::new(), Sandbox::new());
    supervised.run("up --detach --port 0 --controllers 1").ok();
    let file: Value = serde_json::from_slice(&fs::read(supervised.dir.join("cluster.json")).unwrap()).unwrap();
    let quorum = format!("--controllers 1@localhost:{}", file["controllers"]["1"]["rpc_port"]);
    let broker = is_supervised_like_the_others(&hosts, &supervised, &quorum);

    // `down` leaves it running, a copy of the cluster does not take it for its own, and `up` does not wait for it.
    supervised.run("down").ok();
    let copy = Sandbox::new();
    copy.bash(&format!("cp -a '{}' cluster", supervised.dir.display())).ok();
    copy.run("up --detach --port 0").ok();
    assert!(fourth(&copy)["exit_reason"].as_str().unwrap().contains("has other controllers"));
    copy.run("down").ok();
    drop(broker);
    supervised.run("up --detach --port 0").ok();
    assert_eq!(fourth(&supervised)["state"], "down");
    supervised.run("topics --delete --topic orders").ok();
    supervised.run("wait healthy").ok();
}

#[test]
fn a_broker_that_joins_after_a_supervisor_has_attached_is_supervised() {
    let (hosts, supervised) = (Sandbox::new(), Sandbox::new());
    let quorum = format!("--controllers 1@{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let _controller = hosts.spawn(&format!("controller --id 1 {quorum}"));
    let _brokers = [1, 2, 3].map(|id| hosts.spawn(&format!("broker --id {id} {quorum} --port 0")));
    let _supervisor = supervised.spawn(&format!("attach {quorum}"));
    is_supervised_like_the_others(&hosts, &supervised, &quorum);
}
