//! `chaos`, with programs made of Tercet's own tools. `tests/interop/test_chaos.py` has real clients.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Outcome, Process, Ran, Sandbox, eventually, is_alive, signal};

const WRITER: &str = "while :; do echo $RANDOM$RANDOM; sleep 0.02; done | tercet console-producer --topic out";

fn chaos(sandbox: &Sandbox, flags: &str, script: &str) -> Ran {
    fs::write(sandbox.root().join("program"), script).unwrap();
    sandbox.bash(&format!("tercet chaos {flags} -- bash program"))
}

fn report(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"))
}

fn has_no_cluster_left(sandbox: &Sandbox) -> bool {
    fs::read_dir(sandbox.root().join("tmp")).unwrap().count() == 0
}

fn pids(sandbox: &Sandbox) -> Vec<u64> {
    let noted = fs::read_to_string(sandbox.root().join("pids")).unwrap_or_default();
    noted.lines().map(|pid| pid.parse().unwrap()).collect()
}

#[test]
fn the_catalogue_says_what_each_incident_proves() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run("incidents --json").json();
    assert!(listed["incidents"].as_array().unwrap().len() >= 15);
    assert!(sandbox.run("incidents").ok().contains("zombie  (needs a group, commits)"));
    assert!(sandbox.run("incidents zombie").ok().contains("program pause"));
}

#[test]
fn a_flaw_is_found_and_every_report_holds_the_output_as_text() {
    let sandbox = Sandbox::new();
    let script = format!(r"printf '<script>]]>&\033[2J\377\n'; {WRITER} --producer-property acks=1");
    let flags = "--incident leader-killed --incident zombie --json --junit r.xml --report r.html";
    let ran = chaos(&sandbox, flags, &script);
    let report = report(&ran);
    let (lost, skipped) = (&report["incidents"][0], &report["incidents"][1]);
    assert_eq!((ran.code, &report["ok"], &lost["fired"]), (1, &json!(false), &json!(true)), "{report}");
    assert_eq!(lost["findings"][0]["kind"], "lost-write");
    assert!(lost["findings"][0]["advice"].as_str().unwrap().contains("acks=all") && lost["recovery_ms"].is_u64());
    assert_eq!([&skipped["fired"], &skipped["reason"]], [&json!(false), &json!("it is in no group")]);
    for file in ["r.xml", "r.html"] {
        let text = fs::read_to_string(sandbox.root().join(file)).unwrap();
        assert!(text.contains("lost-write") && text.contains(r"&#60;script&#62;]]&#62;&#38;\u{1b}[2J"), "{text}");
    }
    assert!(has_no_cluster_left(&sandbox));
}

#[test]
fn a_file_is_an_incident_and_fires_only_if_its_rule_acts() {
    let sandbox = Sandbox::new();
    let write = |name: &str, lines: &str| {
        let text = format!("\u{feff}version = 1\r\ntitle = 'Mine'\r\n[[step]]\r\ntitle = 'One'\r\nrun = [{lines}]\r\n");
        fs::write(sandbox.root().join(name), text).unwrap();
    };
    write("slow.toml", "'rule --api Produce --topic {output} --delay 50ms', 'wait hits 1 2', 'program kill'");
    write("vain.toml", "'rule --api DeleteTopics --drop-request'");
    let ran = chaos(&sandbox, "--incident slow.toml --incident vain.toml --json", WRITER);
    let report = report(&ran);
    assert_eq!(
        (ran.code, &report["incidents"][0]["name"], &report["jobs"]),
        (1, &json!("slow"), &json!(2)),
        "{report}"
    );
    assert!(report["incidents"][1]["error"].as_str().unwrap().contains("met no request"));
    assert_eq!([&report["incidents"][0]["fired"], &report["incidents"][0]["findings"]], [&json!(true), &json!([])]);
    write("nobody.toml", "'cut client:nobody 1'");
    let ran = chaos(&sandbox, "--incident nobody.toml", WRITER);
    assert!(ran.code == 1 && ran.stdout.contains("touched nobody"), "{ran:?}");

    let ran = chaos(&sandbox, "--incident zombie --junit r.xml", WRITER);
    assert!(ran.code == 1 && ran.stdout.contains("no incident fired"), "{ran:?}");
    assert!(fs::read_to_string(sandbox.root().join("r.xml")).unwrap().contains("failures=\"1\""));
    for (line, said) in
        [("'kill leader:{outptu}'", "{outptu} stands for nothing"), ("'program murder'", "`program kill`")]
    {
        write("wrong.toml", line);
        chaos(&sandbox, "--incident wrong.toml", WRITER).fails(2, &["wrong.toml:5", said]);
    }
}

#[test]
fn the_users_check_runs_beside_each_cluster_and_has_the_last_word() {
    let sandbox = Sandbox::new();
    let check = r#"--verify 'tercet get-offsets --topic out; [ "$TERCET_INCIDENT" = baseline ]'"#;
    let report = report(&chaos(&sandbox, &format!("--incident retriable-errors --json {check}"), WRITER));
    let finding = &report["incidents"][0]["findings"][0];
    assert_eq!([&report["baseline"]["findings"], &finding["kind"]], [&json!([]), &json!("verify-failed")]);
    assert!(finding["detail"].as_str().unwrap().contains("out:0:"));
}

#[test]
#[ignore = "slow"]
fn a_program_that_gives_nothing_to_judge_is_told_why() {
    let sandbox = Sandbox::new();
    sandbox.run("chaos -- ./nothing").fails(1, &["cannot start ./nothing"]);
    for (flags, script, said) in [
        ("", "echo no config; exit 3", ["ended with code 3 before it connected", "  no config"]),
        ("--patience 1s", "yes", ["did not connect in 1s", "KAFKA_BOOTSTRAP_SERVERS"]),
        ("", "echo once | tercet console-producer --topic out", ["ended within", "keeps working"]),
        ("--feed orders --patience 3s", "tercet console-consumer --topic other", ["before it read orders", "--feed"]),
        (
            "--feed orders --expect otu --patience 3s",
            "tercet console-consumer --topic orders --from-beginning | tercet console-producer --topic out",
            ["wrote nothing to otu", "--expect"],
        ),
    ] {
        chaos(&sandbox, flags, script).fails(1, &said);
    }
    assert!(has_no_cluster_left(&sandbox));
}

#[test]
fn wrong_usage_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    for (flags, said) in [
        ("--incident zombi", "did you mean zombie?"),
        ("--expect out", "--feed"),
        ("--feed a --expect a", "name two"),
        ("--feed a --feed-file nothing", "cannot read nothing"),
        ("--patience 0s", "from 1s to 1h"),
        ("--dir here", "leave --dir out"),
    ] {
        sandbox.run(&format!("chaos {flags} -- touch started")).fails(2, &[said]);
    }
    sandbox.run("chaos --report no/r.html -- touch started").fails(1, &["its directory does not exist"]);
    assert!(sandbox.is_untouched());
}

#[test]
fn a_program_that_goes_into_the_background_is_followed_and_nothing_outlives_the_run() {
    let sandbox = Sandbox::new();
    let script = format!("setsid bash -c 'echo $$ >> pids; {WRITER}' &");
    assert!(chaos(&sandbox, "--incident retriable-errors", &script).ok().contains("Passed 1 incident."));
    assert!(pids(&sandbox).len() == 2 && !pids(&sandbox).into_iter().any(is_alive));
}

#[test]
fn nothing_is_left_running_after_a_signal() {
    for sent in [Signal::INT, Signal::HUP, Signal::KILL] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("chaos -- bash -c 'trap \"\" INT TERM; sleep 600 & echo $! >> pids; wait'");
        let mut chaos = Process(command.process_group(0).stderr(Stdio::null()).spawn().unwrap());
        eventually("the program has forked", || !pids(&sandbox).is_empty());
        signal(chaos.pid(), sent);
        assert_eq!(chaos.exit_code(), (sent != Signal::KILL).then_some(1));
        eventually("what it forked ends", || !pids(&sandbox).into_iter().any(is_alive));
        assert!(sent == Signal::KILL || has_no_cluster_left(&sandbox));
    }
}
