//! `exec`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::{Outcome, Process, Sandbox, eventually, is_alive, signal};

const EXEC: &str = "exec --brokers 1 --controllers 1";

#[test]
fn a_program_finds_the_cluster_and_its_exit_code_is_passed_on() {
    let sandbox = Sandbox::new();
    let script = r#"tercet topics --list --bootstrap-server "$1"; tercet get-offsets --topic orders
        [ "$1" = "$KAFKA_BOOTSTRAP_SERVERS" ] && [ "$1" = "$SPRING_KAFKA_BOOTSTRAP_SERVERS" ] && exit 7"#;
    let ran = sandbox.bash(&format!("tercet {EXEC} --topic orders -- sh -c '{script}' sh {{bootstrap}}"));
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (7, "orders\norders:0:0\n", ""));
    assert!(sandbox.is_untouched());
}

#[test]
fn a_program_that_cannot_start_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{EXEC} -- ./nothing")).fails(127, &["cannot start ./nothing"]);
    sandbox.run(&format!("{EXEC} -- ./tmp")).fails(126, &["cannot start ./tmp"]);
    assert!(sandbox.is_untouched());
}

/// Out of the foreground, in case the tests run in a terminal.
fn start(sandbox: &Sandbox, script: &str) -> (Process, impl Iterator<Item = String> + use<>) {
    let mut command = sandbox.command(&format!("{EXEC} -- bash -c '{script}'"));
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut exec = Process(command.spawn().unwrap());
    let lines = BufReader::new(exec.0.stdout.take().unwrap()).lines();
    (exec, lines.map(Result::unwrap))
}

#[test]
fn what_a_program_has_forked_ends_with_it() {
    let sandbox = Sandbox::new();
    let (mut exec, mut lines) = start(&sandbox, "sleep 600 & echo $!");
    let forked = lines.next().unwrap().parse().unwrap();
    assert_eq!(exec.exit_code(), Some(0));
    eventually("the forked process ends", || !is_alive(forked));
}

#[test]
fn a_signal_is_passed_on_and_a_second_one_kills() {
    let sandbox = Sandbox::new();
    let (mut exec, mut lines) = start(&sandbox, r#"trap "echo ignored" TERM; echo ready; while :; do sleep 1; done"#);
    for awaited in ["ready", "ignored"] {
        assert_eq!(lines.next().unwrap(), awaited);
        signal(exec.pid(), Signal::TERM);
    }
    assert_eq!(exec.exit_code(), Some(137));
    assert!(sandbox.is_untouched());
}

#[test]
fn a_program_behind_a_script_has_time_to_end() {
    let sandbox = Sandbox::new();
    let program = r#"trap "sleep 0.3; echo closed; exit" TERM; echo ready; while :; do sleep 0.1; done"#;
    let (mut exec, mut lines) = start(&sandbox, &format!("({program}); echo never"));
    assert_eq!(lines.next().unwrap(), "ready");
    signal(exec.pid(), Signal::TERM);
    assert_eq!(Vec::from_iter(lines), ["closed"]);
    assert_eq!(exec.exit_code(), Some(143));
}
