//! `snapshot`, `restore` and `reset`.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    LiveCluster, Outcome, PATIENCE, Sandbox, copy_dir, eventually, files_under, is_alive, pids, run_all, signal,
    simulate,
};

const UP: &str = "up --detach --json --port 0 --controllers 1 --topic orders";

fn offsets(sandbox: &Sandbox) -> String {
    sandbox.run("get-offsets --topic orders").ok().trim().to_owned()
}

/// It had 5 records at snapshot `five`, and has 8.
fn with_snapshot() -> Sandbox {
    let sandbox = Sandbox::new();
    for line in [UP, "load orders --count 5", "snapshot five", "load orders --count 3"] {
        sandbox.run(line).ok();
    }
    sandbox
}

#[test]
fn a_restore_brings_back_records_offsets_members_and_journals() {
    simulate(1, async |cluster| {
        run_all(cluster, "load orders --count 20; load orders --group billing --count 7; snapshot early").await;
        let acknowledged = cluster.run("check --json").await.json()["acknowledged"].clone();
        run_all(cluster, "load orders --count 9; load other --count 1; add-broker; remove-broker 1 --drain; kill 2")
            .await;
        cluster.run("snapshot late").await.fails(1, &["run `heal` first"]);
        for _ in 0..2 {
            let restored = cluster.run("restore early --json").await.json();
            assert_eq!(restored["bootstrap"], "broker-1:9092,broker-2:9092,broker-3:9092");
            assert_eq!(cluster.run("check --json").await.json()["acknowledged"], acknowledged);
            assert_eq!(cluster.run("get-offsets --topic orders").await.ok(), "orders:0:20\n");
            assert!(!cluster.run("topics --list").await.ok().contains("other"));
            cluster.run("wait lag billing 13 --timeout 5s").await.ok();
            assert_ne!(cluster.run("wait lag billing 12 --timeout 1s").await.code, 0);
            run_all(cluster, "wait healthy; load orders --count 1; add-broker; check").await;
        }
    });
}

#[test]
fn a_reset_ends_whatever_is_wrong() {
    simulate(1, async |cluster| {
        for fault in [
            "pause 1",
            "kill controller-1,controller-2",
            "disk 2 full",
            "cut 1 2",
            "rule --api Produce --hold",
            "warp 9d",
        ] {
            run_all(cluster, &format!("load orders --count 3; {fault}; reset; wait healthy --timeout 0s")).await;
            assert_eq!(cluster.run("faults --json").await.json()["faults"], json!([]), "{fault}");
            assert_eq!(cluster.run("topics --list").await.ok().trim(), "", "{fault}");
            assert_eq!(cluster.run("check --json").await.json()["acknowledged"], 0, "{fault}");
        }
    });
}

#[test]
fn names_are_checked() {
    simulate(1, async |cluster| {
        cluster.run("restore nothing").await.fails(2, &["there is no snapshot nothing"]);
        cluster.run("snapshot ../up").await.fails(2, &["begins with a letter or digit"]);
        cluster.run("snapshot one").await.ok();
        cluster.run("snapshot one").await.fails(1, &["--delete one"]);
        assert_eq!(cluster.run("snapshot --json").await.json()["snapshots"][0]["name"], "one");
        assert_eq!(cluster.run("snapshot --delete one --json").await.json()["snapshots"], json!([]));
    });
}

#[test]
fn a_reset_keeps_the_ports_and_makes_the_topics_again() {
    let cluster = LiveCluster::start("--topic orders");
    for line in ["load orders --count 5", "load other --count 1", "add-broker", "kill 1"] {
        cluster.run(line).ok();
    }
    assert_eq!(cluster.run("reset --json").json()["bootstrap"], cluster.bootstrap());
    assert_eq!(cluster.run("get-offsets --time -1").ok(), "orders:0:0\n");
    assert!(!cluster.sandbox.dir.join("broker-4").exists());
}

#[test]
fn a_reset_of_a_cluster_that_had_data_goes_back_to_that_data() {
    let sandbox = with_snapshot();
    for line in ["down", UP, "load orders --count 2", "restore five", "reset"] {
        sandbox.run(line).ok();
    }
    assert_eq!(offsets(&sandbox), "orders:0:8");
    assert_eq!(sandbox.run("check --json").json()["acknowledged"], 8);
    sandbox.run("snapshot --delete five").ok();
    sandbox.run("down --wipe").ok();
    assert!(sandbox.is_untouched());
}

#[test]
fn others_files_are_neither_copied_nor_removed() {
    let sandbox = Sandbox::new();
    sandbox.run(UP).ok();
    let mine = ["broker-1/todo", "broker-1/orders-0/notes.txt", "notes/broker-1/todo", "snapshots/holiday/photo"];
    fs::create_dir_all(sandbox.dir.join("snapshots/holiday")).unwrap();
    mine.iter().for_each(|name| fs::write(sandbox.dir.join(name), "mine").unwrap());
    sandbox.run("snapshot holiday").fails(1, &["is in the way"]);
    for line in ["snapshot one", "restore one", "reset", "snapshot --delete one", "down --wipe"] {
        sandbox.run(line).ok();
    }
    // A broker renames the directory of a topic that is gone.
    assert_eq!(Vec::from_iter(files_under(&sandbox.dir).into_values()), [b"mine"; 4]);
}

#[test]
fn a_snapshot_outlasts_its_cluster_and_opens_in_another_beside_the_first() {
    let (first, second) = (with_snapshot(), Sandbox::new());
    second.run(UP).ok();
    copy_dir(&first.dir.join("snapshots"), &second.dir.join("snapshots"));
    second.run("down --wipe").warns(&["the snapshots stay"]);
    second.run(&format!("{UP} --brokers 1")).ok();
    for line in ["restore five", "load orders --count 1", "down", UP, "check"] {
        second.run(line).ok();
    }
    assert_eq!([offsets(&first), offsets(&second)], ["orders:0:8", "orders:0:6"]);
}

#[test]
fn a_damaged_snapshot_is_refused_and_the_cluster_keeps_its_data() {
    let sandbox = with_snapshot();
    let damage = |file: &str, change: &dyn Fn(&mut Vec<u8>), problem: &str| {
        let path = sandbox.dir.join("snapshots/five").join(file);
        let whole = fs::read(&path).unwrap();
        let mut damaged = whole.clone();
        change(&mut damaged);
        fs::write(&path, damaged).unwrap();
        sandbox.run("restore five").fails(1, &[problem]);
        assert_eq!(offsets(&sandbox), "orders:0:8");
        fs::write(&path, whole).unwrap();
    };
    damage("broker-2/orders-0/00000000000000000000.log", &|bytes| bytes.truncate(9), "is not as it was taken");
    damage("broker-2/orders-0/00000000000000000000.log", &|bytes| bytes[70] ^= 1, "is not as it was taken");
    damage("snapshot.json", &|bytes| *bytes = br#"{"version": 2}"#.into(), "upgrade Tercet");
    // Only a node can tell this one, when the files are in place already.
    let other_id = |bytes: &mut Vec<u8>| {
        let mut manifest: serde_json::Value = serde_json::from_slice(bytes).unwrap();
        manifest["members"]["cluster_id"] = "AAAAAAAAAAAAAAAAAAAABw".into();
        *bytes = manifest.to_string().into();
    };
    damage("snapshot.json", &other_id, "the cluster has the data that it had");
    sandbox.run("restore five").ok();
    assert_eq!(offsets(&sandbox), "orders:0:5");
}

#[test]
fn what_a_restore_replaced_is_removed_while_the_cluster_runs() {
    let sandbox = with_snapshot();
    for line in ["restore five", "reset", "restore five"] {
        sandbox.run(line).ok();
    }
    let is_kept = |name| sandbox.dir.join("tercet-created").join(name).exists();
    eventually("the old files are gone", || !is_kept("previous") && !is_kept("replaced"));
    assert_eq!(offsets(&sandbox), "orders:0:5");
}

#[test]
fn a_crash_in_the_middle_of_a_restore_loses_neither_state() {
    let sandbox = with_snapshot();
    for sign in ["previous", "previous/broker-2", "previous/whole"] {
        let (status, sign) = (sandbox.run("status --json").json(), sandbox.dir.join("tercet-created").join(sign));
        let mut restoring =
            sandbox.command("restore five").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let deadline = std::time::Instant::now() + PATIENCE;
        while !sign.exists() && restoring.try_wait().unwrap().is_none() {
            assert!(std::time::Instant::now() < deadline);
        }
        signal(status["pid"].as_u64().unwrap(), Signal::KILL);
        restoring.wait().unwrap();
        eventually("the cluster is gone", || {
            !is_alive(status["pid"].as_u64().unwrap()) && !pids(&status).into_iter().any(is_alive)
        });
        // On a busy machine the restore may have been quicker.
        let was_cut_short = sandbox.dir.join("tercet-created/previous").exists();
        sandbox.run(UP).ok();
        assert_eq!(offsets(&sandbox), if was_cut_short { "orders:0:8" } else { "orders:0:5" });
        for line in ["check", "restore five", "wait high-watermark orders-0 5", "load orders --count 3"] {
            sandbox.run(line).ok();
        }
    }
}
