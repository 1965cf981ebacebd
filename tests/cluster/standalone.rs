//! Nodes with no supervisor, and one that attaches to them.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;
use tercet_admin::{Producer, ProducerConfig, Record};

use crate::support::{Outcome, Process, Sandbox, eventually, files_under, read_all, signal, with_client};

fn free_addresses<const N: usize>() -> [String; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|held| held.local_addr().unwrap().to_string())
}

fn stop(mut node: Process) {
    signal(node.pid(), Signal::TERM);
    assert_eq!(node.exit_code(), Some(0));
}

/// Returns its client address once it serves.
fn broker(sandbox: &Sandbox, flags: &str) -> (Process, String) {
    let (process, facts) = sandbox.spawn(&format!("broker {flags}"));
    let address = facts["address"].as_str().unwrap().to_owned();
    eventually("the broker serves", || sandbox.run(&format!("topics --list --bootstrap-server {address}")).code == 0);
    (process, address)
}

#[track_caller]
fn refused(sandbox: &Sandbox, line: &str, dir: &Path, said: &[&str]) {
    let before = files_under(dir);
    sandbox.run(&format!("{line} --data-dir '{}'", dir.display())).fails(1, said);
    assert!(files_under(dir) == before, "`{line}` changed {}", dir.display());
}

#[test]
fn a_broker_and_a_controller_started_by_hand_make_a_cluster() {
    let (sandbox, [free]) = (Sandbox::new(), free_addresses());
    let flags = format!("--id 1 --brokers 1 --lenient --controllers 1@{free}");
    let (controller, _) = sandbox.spawn(&format!("controller {flags}"));
    let (broker, address) = broker(&sandbox, &format!("{flags} --port 0"));

    with_client(&address, async |client| {
        Producer::new(client, ProducerConfig::default()).send("orders", Record::new("one")).await.unwrap();
        assert_eq!(read_all(client, "orders-0").await.len(), 1);
    });
    sandbox.run(&format!("topics --bootstrap-server {address} --create --topic tiny --config segment.bytes=1000")).ok();
    sandbox.run(&format!("broker {flags} --port 0")).fails(1, &["broker-1 stopped", ".lock"]);
    sandbox.run(&format!("controller {flags}")).fails(1, &["is in use"]);
    sandbox.run(&format!("controller --id 2 --controllers 1@{free}")).fails(2, &["has no id 2"]);
    sandbox.run("controller --id 1 --controllers 1@host-a:9191").fails(2, &["need a token", "TERCET_TOKEN"]);
    [broker, controller].into_iter().for_each(stop);
}

#[test]
fn one_file_like_kafkas_own_serves_both_roles_and_variables_outrank_it() {
    let (sandbox, [client, quorum]) = (Sandbox::new(), free_addresses());
    let file = format!(
        "\u{feff}# Saved on Windows\r\nprocess.roles = broker,controller \r\nnode.id=1\r\n\r\nnum.partitions=2\r\n\
         controller.quorum.bootstrap.servers={quorum}\r\nlisteners=PLAINTEXT://{client},CONTROLLER://{quorum}\r\n\
         log.dirs=kraft logs\r\nnum.io.threads=8\r\nlog.retention.hours=5\r\n"
    );
    fs::write(sandbox.root().join("server.properties"), file).unwrap();
    let _nodes = ["broker", "controller"].map(|role| {
        let mut command = sandbox.command(&format!("{role} server.properties"));
        Process(command.env("KAFKA_NUM_PARTITIONS", "4").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    });

    let topics = |flags: &str| sandbox.run(&format!("topics --bootstrap-server {client} --topic orders {flags}"));
    eventually("a topic is made", || topics("--create").code == 0);
    assert!(topics("--describe").ok().contains("PartitionCount: 4"));
    assert!(sandbox.root().join("kraft logs/orders-3").is_dir());
    sandbox.run("broker server.properties").fails(1, &["no effect here: num.io.threads", "is in use"]);
}

#[test]
fn a_directory_or_an_id_that_is_not_the_nodes_own_is_refused_and_left_alone() {
    let (sandbox, other, [a, b, c, lone]) = (Sandbox::new(), Sandbox::new(), free_addresses());
    let (ours, theirs) = (format!("--controllers 1@{a},2@{b},3@{c}"), format!("--id 1 --controllers 1@{lone}"));
    let (their_controller, _) = other.spawn(&format!("controller {theirs}"));
    [broker(&other, &format!("{theirs} --port 0")).0, their_controller].into_iter().for_each(stop);
    let (log_root, quorum) = (other.dir.join("broker-1"), other.dir.join("controller-1"));
    // As in a copy, or in a directory of Kafka's.
    [&log_root, &quorum].iter().for_each(|dir| fs::remove_file(dir.join(".lock")).unwrap());

    let _controllers = [2, 3].map(|id| sandbox.spawn(&format!("controller --id {id} {ours}")));
    let _second = broker(&sandbox, &format!("--id 2 {ours} --port 0"));
    let (as_broker, as_controller) = (format!("broker {ours} --port 0"), format!("controller {ours} --id 1"));
    refused(&sandbox, &format!("{as_broker} --id 3"), &log_root, &["belongs to broker 1"]);
    refused(&sandbox, &format!("{as_broker} --id 1"), &log_root, &["belong to another cluster"]);
    refused(&sandbox, &format!("{as_broker} --id 2"), &sandbox.root().join("tmp"), &["another broker 2 is running"]);
    refused(&sandbox, &format!("{as_broker} --id 1"), &quorum, &["belongs to controller 1"]);
    let mistyped = format!("{as_controller} --cluster-id MkU3OEVBNTcwNTJENDM2Qk");
    refused(&sandbox, &mistyped, &sandbox.root().join("tmp"), &["most controllers belong to"]);
    refused(&sandbox, &as_controller, &log_root, &["belongs to broker 1"]);
    refused(&sandbox, &as_controller, &quorum, &["most controllers belong to"]);
    refused(&sandbox, &format!("controller --id 5 --controllers 5@{lone}"), &quorum, &["belongs to controller 1"]);

    let edit = |file: &Path, from, to| fs::write(file, fs::read_to_string(file).unwrap().replace(from, to)).unwrap();
    edit(&quorum.join("vote"), "tercet vote 1", "tercet vote 2");
    refused(&sandbox, &format!("controller {theirs}"), &quorum, &["a later Tercet", "vote in version 2"]);
    [&log_root, &quorum].iter().for_each(|dir| edit(&dir.join("meta.properties"), "version=1", "version=2"));
    refused(&sandbox, &format!("controller {theirs}"), &quorum, &["a later Tercet", "meta.properties"]);
    refused(&sandbox, &format!("{as_broker} --id 1"), &log_root, &["is of version 2, which a later"]);
}

#[test]
fn an_attached_supervisor_has_the_views_and_the_faults_that_need_no_signal() {
    let (hosts, here, [free]) = (Sandbox::new(), Sandbox::new(), free_addresses());
    let quorum = format!("--controllers 1@{free}");
    let _controller = hosts.spawn(&format!("controller --id 1 {quorum}"));
    let brokers = [1, 2, 3].map(|id| broker(&hosts, &format!("--id {id} {quorum} --port 0")));
    let (mut supervisor, summary) = here.spawn(&format!("attach {quorum}"));
    assert_eq!(summary["brokers"][2]["address"], brokers[2].1);

    for line in ["topics --create --topic orders --replica-assignment 1:2:3", "load orders", "roll orders", "stall 3"] {
        here.run(line).ok();
    }
    here.run("load orders").ok();
    here.run("wait isr orders-0 1,2").ok();
    assert!(here.run("why orders").ok().contains("broker-3 is stalled"));
    let dump = "shell -c 'ssh broker-2; kafka-dump-log --files orders-0/00000000000000000010.log | grep -c baseOffset'";
    assert_eq!(here.run(dump).ok(), "10\n");
    here.run("isolate 1").ok();
    here.run("wait leader orders-0 --not 1").ok();
    for signalled in ["kill", "stop", "start", "pause", "resume", "powercut", "wipe"] {
        here.run(&format!("{signalled} 2")).fails(1, &["did not start broker-2"]);
    }

    here.run("down").ok();
    assert_eq!(supervisor.exit_code(), Some(0));
    assert!(here.is_untouched());
    let _again = here.spawn(&format!("attach {quorum}"));
    here.run("wait healthy").ok();
    let report = here.run("check --json").json();
    assert_eq!((&report["acknowledged"], &report["complete"]), (&20.into(), &true.into()));
}
