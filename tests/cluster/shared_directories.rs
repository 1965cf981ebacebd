//! Several commands at once on one directory, and copies of a directory.

use std::fs;

use serde_json::Value;

use crate::support::{Outcome, Ran, Sandbox, copy_dir};

const UP: &str = "up --detach --json --port 0 --brokers 2 --controllers 1";

fn at_once(sandbox: &Sandbox, line: &str) -> [Ran; 6] {
    std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(|| sandbox.run(line))).map(|ran| ran.join().unwrap()))
}

fn copy_of(original: &Sandbox) -> Sandbox {
    let copy = Sandbox::new();
    copy_dir(&original.dir, &copy.dir);
    copy
}

/// Its processes, which change if anything has stopped or restarted one.
fn processes(sandbox: &Sandbox) -> Vec<u64> {
    crate::support::pids(&sandbox.run("status --json").json())
}

#[test]
fn of_several_ups_one_starts_the_cluster_and_every_down_succeeds() {
    let sandbox = Sandbox::new();
    for down in ["down --json", "down --json --wipe"] {
        let (started, refused): (Vec<_>, Vec<_>) = at_once(&sandbox, UP).into_iter().partition(|ran| ran.code == 0);
        assert_eq!(started.len(), 1, "{refused:?}");
        let supervisor = &serde_json::from_str::<Value>(&started[0].stdout).unwrap()["pid"];
        refused.into_iter().for_each(|ran| ran.fails(1, &["already running", &format!("pid {supervisor};")]));
        sandbox.run("wait healthy").ok();

        let reports = at_once(&sandbox, down).map(Outcome::json);
        assert_eq!(reports.iter().filter(|report| report["was_running"] == true).count(), 1);
    }
    assert!(sandbox.is_untouched());
    assert!(sandbox.run("down --wipe").ok().contains("There is no cluster"));
}

#[test]
fn a_copy_runs_beside_its_original_and_they_share_nothing() {
    for copied_while_running in [false, true] {
        let original = Sandbox::new();
        original.run(&format!("{UP} --topic orders")).ok();
        original.run("load orders").ok();
        let holds_still =
            if copied_while_running { vec!["pause 1", "pause 2", "pause controller-1"] } else { vec!["down"] };
        holds_still.into_iter().for_each(|line| drop(original.run(line).ok()));
        let copy = copy_of(&original);
        original.run(if copied_while_running { "heal" } else { UP }).ok();
        original.run("wait healthy").ok();
        original.run("load orders --count 5").ok();
        let before = processes(&original);

        copy.run(UP).ok();
        copy.run("wait healthy").ok();
        copy.run("load orders --count 1").ok();
        assert_eq!(
            [&original, &copy].map(|it| it.run("get-offsets --topic orders").ok()),
            ["orders:0:15\n", "orders:0:11\n"]
        );
        for line in ["check", "kill 1", "heal", "down --wipe"] {
            copy.run(line).ok();
        }
        assert!(copy.is_untouched());
        assert_eq!(processes(&original), before);
        original.run("check").ok();
    }
}

#[test]
fn a_copy_leaves_the_ports_of_an_original_that_is_down() {
    let original = Sandbox::new();
    let first = original.run(UP).json();
    original.run("down").ok();
    let copy = copy_of(&original);
    assert_ne!(copy.run(UP).json()["bootstrap"], first["bootstrap"]);
    assert_eq!(original.run(UP).json()["bootstrap"], first["bootstrap"]);
}

#[test]
fn commands_on_a_copy_never_reach_the_original() {
    let original = Sandbox::new();
    original.run(UP).ok();
    let before = processes(&original);
    for copy_file in [|from, to| fs::copy(from, to).map(drop), fs::hard_link] {
        let copy = Sandbox::new();
        fs::create_dir(&copy.dir).unwrap();
        for name in ["cluster.json", "supervisor.lock", "nodes.lock"] {
            copy_file(original.dir.join(name), copy.dir.join(name)).unwrap();
        }
        for line in ["status", "kill 1", "topics --list"] {
            copy.run(line).fails(1, &["is not running"]);
        }
        assert_eq!(copy.run("down --json").json()["was_running"], false);
        at_once(&copy, "down --wipe").into_iter().for_each(|ran| drop(ran.ok()));
        assert_eq!(processes(&original), before);
    }
}
