//! Tercet removes and overwrites only the files that it made, and keeps them from other users.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{LiveCluster, Outcome, Sandbox, copy_dir, eventually, files_under, is_alive, pids, signal};

const UP: &str = "up --detach --json --port 0 --brokers 1 --controllers 1";

type Files = BTreeMap<PathBuf, Vec<u8>>;

fn plant(dir: &Path, names: &[&str]) -> Files {
    for name in names {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), "mine").unwrap();
    }
    names.iter().map(|name| (name.into(), b"mine".to_vec())).collect()
}

/// Copies the replica `orders-0` of broker 1 to `name` beside it, and returns the copy's files.
fn back_up(dir: &Path, name: &str) -> Files {
    let copy = Path::new("broker-1").join(name);
    copy_dir(&dir.join("broker-1/orders-0"), &dir.join(&copy));
    files_under(&dir.join(&copy)).into_iter().map(|(file, content)| (copy.join(file), content)).collect()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// The flags of a cluster of one controller and one broker.
fn standalone_flags() -> String {
    format!("--brokers 1 --controllers 1@{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

#[test]
fn files_with_tercets_names_that_were_there_before_are_neither_changed_nor_wiped() {
    let sandbox = Sandbox::new();
    let logs = ["logs/supervisor.log", "logs/supervisor.log.1", "logs/broker-1.log", "logs/controller-1.log.1"];
    let mut mine = plant(&sandbox.dir, &logs);
    mine.extend(plant(&sandbox.dir, &["token", "cluster.json.tmp", "attached.json", "notes/broker-1/todo"]));
    fs::create_dir(sandbox.dir.join("bin")).unwrap();
    for _ in 0..2 {
        let up = sandbox.run(&format!("{UP} --listen 0.0.0.0 --topic orders"));
        assert!(up.stderr.contains("/tercet-1-token"), "{up:?}");
        sandbox.run("load orders").ok();
        sandbox.run("env").ok();
        sandbox.run("down").ok();
    }
    assert!(fs::read_to_string(sandbox.dir.join("logs/tercet-1-supervisor.log")).unwrap().contains("INFO"));
    sandbox.run("down --wipe").warns(&["holds files that Tercet did not create"]);
    assert_eq!(files_under(&sandbox.dir), mine);
    assert!(sandbox.dir.join("bin").is_dir());
}

#[test]
fn a_new_cluster_is_refused_where_it_would_have_to_overwrite_a_file() {
    for name in ["supervisor.lock", "nodes.lock", "notes/broker-1/hits", "broker-1/meta.properties.tmp"] {
        let sandbox = Sandbox::new();
        let mine = plant(&sandbox.dir, &[name]);
        sandbox.run(UP).fails(1, &[name]);
        assert_eq!(files_under(&sandbox.dir), mine);
    }
}

#[test]
fn a_directory_that_was_there_before_stays_and_so_does_a_link_to_a_tool() {
    let sandbox = Sandbox::new();
    fs::create_dir(&sandbox.dir).unwrap();
    sandbox.run(UP).ok();
    sandbox.run("down --wipe").ok();
    assert_eq!(fs::read_dir(&sandbox.dir).unwrap().count(), 0);

    sandbox.run(UP).ok();
    sandbox.run("env").ok();
    let link = sandbox.dir.join("bin/kafka-mine");
    symlink(fs::read_link(sandbox.dir.join("bin/kafka-topics")).unwrap(), &link).unwrap();
    sandbox.run("down --wipe").ok();
    assert!(link.is_symlink());
    assert_eq!(fs::read_dir(sandbox.dir.join("bin")).unwrap().count(), 1);
}

#[test]
fn a_copy_of_a_replica_outlasts_both_wipes_and_a_new_cluster_starts_beside_it() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{UP} --topic orders")).ok();
    sandbox.run("load orders").ok();
    sandbox.run("stop 1").ok();
    let mut mine = back_up(&sandbox.dir, "backup-1");
    mine.extend(back_up(&sandbox.dir, "orders-7"));
    sandbox.run("wipe 1").ok();
    let in_log_root = |(path, content): (PathBuf, _)| (Path::new("broker-1").join(path), content);
    assert_eq!(Files::from_iter(files_under(&sandbox.dir.join("broker-1")).into_iter().map(in_log_root)), mine);
    sandbox.run("down --wipe").ok();
    assert_eq!(files_under(&sandbox.dir), mine);

    // A broker that starts may rename what looks like a replica.
    sandbox.run(UP).ok();
    sandbox.run("down --wipe").ok();
    assert!(files_under(&sandbox.dir).values().eq(mine.values()));
}

#[test]
fn a_log_root_that_was_restored_is_the_brokers_again() {
    let sandbox = Sandbox::new();
    let (log_root, saved) = (sandbox.dir.join("broker-1"), sandbox.root().join("saved"));
    sandbox.run(&format!("{UP} --topic orders")).ok();
    sandbox.run("load orders").ok();
    sandbox.run("stop 1").ok();
    copy_dir(&log_root, &saved);
    sandbox.run("wipe 1").ok();
    copy_dir(&saved, &log_root);
    sandbox.run("heal").ok();
    sandbox.run("wait high-watermark orders-0 10").ok();
    sandbox.run("wipe 1").ok();
    assert_eq!(files_under(&log_root), Files::new());
}

#[test]
fn a_directory_of_version_1_is_wiped_of_what_is_surely_tercets() {
    for restarts in [false, true] {
        let sandbox = Sandbox::new();
        let summary = sandbox.run(&format!("{UP} --listen 0.0.0.0 --topic orders --topic idle")).json();
        sandbox.run("load orders").ok();
        sandbox.run("env").ok();
        sandbox.run("kill 1").ok();
        let supervisor = summary["pid"].as_u64().unwrap();
        signal(supervisor, Signal::KILL);
        eventually("all have exited", || !pids(&summary).into_iter().chain([supervisor]).any(is_alive));

        fs::remove_dir_all(sandbox.dir.join("tercet-created")).unwrap();
        let path = sandbox.dir.join("cluster.json");
        let mut file: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        file["version"] = 1.into();
        file.as_object_mut().unwrap().remove("home").unwrap();
        fs::write(path, file.to_string()).unwrap();
        let mut mine = back_up(&sandbox.dir, "backup-1");
        mine.extend(plant(&sandbox.dir, &["logs/supervisor.log"]));

        if restarts {
            sandbox.run(UP).ok();
            assert_eq!(sandbox.run("get-offsets --topic orders").ok(), "orders:0:10\n");
        }
        sandbox.run("down --wipe").ok();
        let left = files_under(&sandbox.dir);
        assert!(left.values().eq(mine.values()), "{:?}", left.keys());
    }
}

#[test]
fn attach_leaves_a_token_file_that_is_not_its_own() {
    let (hosts, here, flags) = (Sandbox::new(), Sandbox::new(), standalone_flags());
    let _nodes = ["controller", "broker --port 0"].map(|role| hosts.spawn(&format!("{role} --id 1 {flags}")));
    let mine = plant(&here.dir, &["token", "attached.json.tmp"]);
    for listen in ["127.0.0.1", "0.0.0.0"] {
        let (mut supervisor, _) = here.spawn(&format!("attach {flags} --listen {listen}"));
        here.run("faults").ok();
        here.run("down").ok();
        assert_eq!(supervisor.exit_code(), Some(0));
        assert_eq!(files_under(&here.dir), mine);
    }
}

#[test]
fn a_new_directory_is_private_and_one_that_exists_keeps_its_mode() {
    assert_eq!(mode(&LiveCluster::start("--brokers 1 --controllers 1").sandbox.dir), 0o700);

    let sandbox = Sandbox::new();
    sandbox.run(UP).ok();
    assert_eq!(mode(&sandbox.dir), 0o700);
    sandbox.run("down").ok();
    fs::set_permissions(&sandbox.dir, fs::Permissions::from_mode(0o750)).unwrap();
    sandbox.run(UP).ok();
    assert_eq!(mode(&sandbox.dir), 0o750);

    let (hosts, flags) = (Sandbox::new(), standalone_flags());
    let _nodes =
        ["controller", "broker --port 0 --data-dir data"].map(|role| hosts.spawn(&format!("{role} --id 1 {flags}")));
    let data = hosts.root().join("data");
    eventually("the broker has its log root", || data.join("meta.properties").exists());
    assert_eq!([mode(&hosts.dir), mode(&data)], [0o700; 2]);
}

#[test]
fn a_copy_that_is_named_like_a_deleted_replica_outlasts_a_start_and_a_wipe() {
    let sandbox = Sandbox::new();
    for line in [UP, "load orders", "down"] {
        sandbox.run(line).ok();
    }
    let mine = back_up(&sandbox.dir, "orders-0.0123456789abcdef0123456789abcdef-delete");
    sandbox.run(UP).ok();
    sandbox.run("down --wipe").ok();
    assert_eq!(files_under(&sandbox.dir), mine);
}
