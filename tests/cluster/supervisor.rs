//! The life and death of a live cluster.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{
    Http, LiveCluster, Outcome, Sandbox, eventually, files_under, is_alive, pids, read_all, signal, with_client,
};

fn all_exit(summary: &Value) {
    eventually("every node has exited", || !pids(summary).into_iter().any(is_alive));
}

#[test]
fn nodes_exit_with_a_killed_supervisor_and_up_restores_every_record() {
    let sandbox = Sandbox::new();
    let (mut supervisor, first) = sandbox.spawn("up --port 0 --topic orders:2 --topic audit");
    let read = |summary: &Value| {
        with_client(summary["bootstrap"].as_str().unwrap(), async |client| {
            [read_all(client, "orders-0").await, read_all(client, "orders-1").await].concat()
        })
    };
    sandbox.run("load orders --count 200 --keys 16").ok();
    let written = read(&first);
    assert_eq!((pids(&first).len(), written.len()), (6, 200));

    signal(supervisor.pid(), Signal::KILL);
    supervisor.exit_code();
    // Without waiting for the old nodes, which is for `up` to do.
    let second = sandbox.run("up --detach --port 0 --json").json();
    all_exit(&first);
    assert_eq!(second["cluster_id"], first["cluster_id"]);
    assert_eq!(sandbox.run("topics --list").ok(), "audit\norders\n");
    sandbox.run("wait healthy").ok();
    sandbox.run("load audit").ok();
    eventually("every record is served again", || read(&second) == written);
}

#[test]
fn a_signal_stops_the_cluster_in_good_order() {
    let sandbox = Sandbox::new();
    let (mut supervisor, summary) = sandbox.spawn("up --port 0");
    signal(supervisor.pid(), Signal::INT);
    assert_eq!(supervisor.exit_code(), Some(0));
    assert!(!pids(&summary).into_iter().any(is_alive));
    assert!(sandbox.dir.join("broker-1/.kafka_cleanshutdown").exists());
    for process in ["supervisor", "broker-1", "broker-3", "controller-2"] {
        assert!(fs::read_to_string(sandbox.dir.join(format!("logs/{process}.log"))).unwrap().contains("INFO"));
    }
    sandbox.run("status").fails(1, &["is not running", "tercet up"]);
}

#[test]
fn a_node_keeps_its_port_while_it_is_down_and_a_crash_is_healed_too() {
    let cluster = LiveCluster::start("");
    let address = cluster.summary["brokers"][1]["address"].as_str().unwrap();
    signal(cluster.summary["brokers"][1]["pid"].as_u64().unwrap(), Signal::KILL);
    eventually("broker 2 is seen to be down", || cluster.run("status --json").json()["brokers"][1]["state"] == "down");
    assert!(TcpStream::connect(address).is_err() && TcpListener::bind(address).is_err());
    assert_eq!(cluster.run("heal").ok(), "Started broker-2.\n");
    TcpStream::connect(address).unwrap();
}

#[test]
fn an_ephemeral_cluster_goes_when_its_input_closes() {
    let mut cluster = LiveCluster::start("--brokers 1 --controllers 1 --topic orders");
    cluster.run("load orders").ok();
    drop(cluster.supervisor.0.stdin.take());
    assert_eq!(cluster.supervisor.exit_code(), Some(0));
    all_exit(&cluster.summary);
    assert!(cluster.sandbox.is_untouched());
}

#[test]
fn an_ephemeral_cluster_keeps_its_data_if_asked() {
    let mut cluster = LiveCluster::start("--brokers 1 --controllers 1");
    assert_eq!(Http::to(&cluster).send("POST /v1/keep", "").1["dir"], cluster.summary["dir"]);
    drop(cluster.supervisor.0.stdin.take());
    assert_eq!(cluster.supervisor.exit_code(), Some(0));
    assert!(cluster.sandbox.dir.join("broker-1/meta.properties").exists());
}

#[test]
fn settings_are_remembered_and_one_that_is_outranked_earns_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.run("up --detach --port 0 --set num.partitions=4").ok();
    sandbox.run("down").ok();
    let said = ["min.insync.replicas=1 has no effect", "num.partitions=4 is still set"];
    sandbox.run("up --detach --port 0 --set min.insync.replicas=1 --topic orders").warns(&said);
    assert!(sandbox.run("topics --describe").ok().contains("PartitionCount: 4"));
}

#[test]
fn wipe_removes_all_of_ours_and_nothing_else() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run("up --detach --port 0 --topic orders --json").json();
    sandbox.run("load orders").ok();
    let copy = "broker-1/backup-1/00000000000000000000.log";
    fs::create_dir(sandbox.dir.join("broker-1/backup-1")).unwrap();
    let notes = [copy, "broker-1/orders-0/notes.log", "controller-2/notes", "logs/mine.log", "notes.txt"];
    notes.iter().for_each(|note| fs::write(sandbox.dir.join(note), "mine").unwrap());
    sandbox.run("down --wipe").warns(&["holds files that Tercet did not create"]);
    assert!(!pids(&summary).into_iter().any(is_alive));
    assert_eq!(Vec::from_iter(files_under(&sandbox.dir).keys()), notes.map(Path::new));

    fs::remove_dir_all(&sandbox.dir).unwrap();
    sandbox.run("up --detach --port 0").ok();
    assert_eq!(sandbox.run("topics --list").ok().trim(), "");
    sandbox.run("down --wipe").ok();
    assert!(sandbox.is_untouched());
}

#[test]
fn down_names_a_broker_that_did_not_stop_cleanly() {
    let sandbox = Sandbox::new();
    sandbox.run("up --detach --port 0 --brokers 2 --controllers 1").ok();
    sandbox.run("kill 2").ok();
    let down = sandbox.run("down --json");
    assert!(down.stderr.starts_with("warning: broker-2 did not stop cleanly"), "{down:?}");
    assert_eq!(down.json()["unclean"], serde_json::json!(["broker-2"]));
}

#[test]
fn a_start_that_fails_does_not_keep_its_settings() {
    let (sandbox, up) = (Sandbox::new(), "up --detach --port 0 --brokers 1 --controllers 1");
    let remembered = || fs::read_to_string(sandbox.dir.join("cluster.json")).unwrap();
    sandbox.run(up).ok();
    sandbox.run("down").ok();
    let before = remembered();
    sandbox.run(&format!("{up} --lenient --set default.replication.factor=7 --topic orders")).fails(1, &["orders"]);
    assert_eq!(remembered(), before);
}

#[test]
#[cfg(target_os = "linux")]
fn following_events_ends_when_nobody_reads_them() {
    let cluster = LiveCluster::start("--brokers 1 --controllers 1");
    let (mut following, _) = cluster.sandbox.spawn("events --follow");
    drop(following.0.stdout.take());
    assert_eq!(following.exit_code(), Some(0));
}

#[test]
fn twenty_clusters_start_at_once() {
    let start = || LiveCluster::start("--topic orders");
    let clusters = std::thread::scope(|scope| [(); 20].map(|()| scope.spawn(start)).map(|up| up.join().unwrap()));
    let addresses = clusters.iter().flat_map(|cluster| cluster.bootstrap().split(','));
    assert_eq!(std::collections::BTreeSet::from_iter(addresses).len(), 60);
    for mut cluster in clusters {
        cluster.run("load orders --count 1").ok();
        drop(cluster.supervisor.0.stdin.take());
        assert_eq!(cluster.supervisor.exit_code(), Some(0));
    }
}

#[test]
fn killing_a_test_and_its_process_group_leaves_no_paused_node_and_no_directory() {
    use std::io::BufRead;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    let sandbox = Sandbox::new();
    // Bash stands for the test: it holds the pipe, as a fixture does.
    let mut test = Command::new("bash");
    test.args(["-c", r#"exec 3> >(exec "$0" up --ephemeral --json); read"#, env!("CARGO_BIN_EXE_tercet")]);
    test.env("TMPDIR", sandbox.root().join("tmp")).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut test = crate::support::Process(test.spawn().unwrap());
    let ready = std::io::BufReader::new(test.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let summary: Value = serde_json::from_str(&ready).unwrap();
    for node in ["1", "controller"] {
        sandbox.run(&format!("pause {node} --dir {}", summary["dir"])).ok();
    }
    let group = rustix::process::Pid::from_raw(test.pid() as i32).unwrap();
    rustix::process::kill_process_group(group, Signal::KILL).unwrap();
    all_exit(&summary);
    eventually("the directory is gone", || sandbox.is_untouched());
}

#[test]
fn a_paused_node_exits_with_a_killed_supervisor() {
    let cluster = LiveCluster::start("--brokers 1 --controllers 1");
    cluster.run("pause 1").ok();
    signal(cluster.supervisor.pid(), Signal::KILL);
    all_exit(&cluster.summary);
}

#[test]
fn a_low_limit_on_open_files_is_raised_or_lived_with_or_named() {
    let sandbox = Sandbox::new();
    let up = format!("export TERCET_DIR='{}'; tercet up --detach --port 0", sandbox.dir.display());
    sandbox.bash(&format!("ulimit -n 100; {up}")).fails(1, &["needs 256 open files", "is 100", "ulimit -Hn 65536"]);
    assert!(sandbox.is_untouched());

    // Each replica that is written to would like three files open.
    let ran =
        sandbox.bash(&format!("ulimit -Sn 32; ulimit -Hn 256; {up} --topic wide:150 && tercet load wide --count 600"));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert!(ran.stderr.contains("each broker takes only 64 connections"), "{}", ran.stderr);
    sandbox.run("wait healthy").ok();
    sandbox.run("check").ok();
}
