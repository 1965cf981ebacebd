//! Random load and faults, from fixed seeds.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tercet_admin::Acks;
use tercet_simulator::simulation::{Simulation, Verdict};

use crate::support::{Outcome, Ran, Sandbox};

/// Every seed that has ever failed, with the seconds that it takes to get there.
const ONCE_FAILED: &[(u64, u64)] = &[
    (3, 120),    // A torn partition.metadata kept a broker from starting.
    (4, 600),    // Likewise.
    (8, 600),    // Likewise.
    (81, 600),   // A checker took a cut-off coordinator's stale answer for a lost commit.
    (477, 600),  // A checker judged an archived record again when a deposed leader delivered it.
    (886, 600),  // Likewise.
    (1292, 15),  // A broker that woke from a pause died of a disk fault that had been lifted meanwhile.
    (7718, 15),  // `check` took a compaction for a divergence, once the topic was no longer compacted.
    (7975, 15),  // As 1292.
    (10990, 15), // As 7718.
    (46810, 15), // A broker that was starting as it was removed registered again.
    (49210, 15), // Likewise.
];

fn simulation(seed: u64, seconds: u64) -> Simulation {
    Simulation { duration: Duration::from_secs(seconds), ..Simulation::new(seed) }
}

fn passes(seed: u64, seconds: u64) {
    let verdict = simulation(seed, seconds).run().unwrap();
    assert_eq!(verdict.violations, [], "seed {seed}");
    assert!(verdict.transactions >= seconds / 10, "{verdict:?}");
    assert!(verdict.acked >= 20 * seconds && !verdict.faults.is_empty(), "{verdict:?}");
}

fn loses(simulation: Simulation) -> bool {
    let Verdict { violations, .. } = simulation.run().unwrap();
    violations.iter().any(|violation| violation.property.to_string() == "no-acknowledged-record-lost")
}

#[test]
fn what_kafka_promises_to_survive_breaks_no_property() {
    (1..=2).for_each(|seed| passes(seed, 120));
}

#[test]
#[ignore = "slow"]
fn seeds_that_once_failed_pass() {
    ONCE_FAILED.iter().for_each(|&(seed, seconds)| passes(seed, seconds));
}

#[test]
fn acks_1_loses_acknowledged_records() {
    assert!((1..=4).any(|seed| loses(Simulation { acks: Acks::Leader, ..simulation(seed, 180) })));
}

#[test]
#[ignore = "slow"]
fn unclean_election_loses_acknowledged_records() {
    let settings = || [("unclean.leader.election.enable".to_owned(), "true".to_owned())].into();
    assert!((1..=4).any(|seed| loses(Simulation { settings: settings(), ..simulation(seed, 180) })));
}

#[test]
fn a_brokers_limit_on_size_is_not_taken_for_a_loss() {
    Sandbox::new().run("sim --duration 20s --set log.retention.bytes=1 --set log.roll.ms=1000").ok();
}

#[test]
#[ignore = "slow"]
fn a_tombstone_that_expired_is_not_taken_for_a_loss() {
    Sandbox::new().run("sim --seed 92028 --duration 5m --set log.cleaner.delete.retention.ms=0").ok();
}

#[test]
fn a_brokers_default_policy_does_not_change_the_trials_topics() {
    Sandbox::new().run("sim --duration 20s --set log.cleanup.policy=compact --set log.roll.ms=1000").ok();
}

#[test]
#[ignore = "slow"]
fn settings_that_stop_the_load_are_refused_and_accuse_nobody() {
    Sandbox::new().run("sim --duration 5s --set message.max.bytes=10").fails(2, &["even with no faults", "--set"]);
}

#[test]
#[ignore = "slow"]
fn small_segments_a_warp_and_a_topic_made_again_accuse_nobody() {
    let again = "'topics --delete --topic mine', 'topics --create --topic mine --replica-assignment 2', 'sleep 2s'";
    let steps = format!("['topics --create --topic mine --replica-assignment 1', 'load mine', {again}, 'warp 2d']");
    for (simulation, steps) in [
        ("segment_bytes = 400\nduration = '4m'\nretention = '1h'", "['status']"),
        ("segment_bytes = 200\nduration = '1m'\nretention = '0s'", "['status']"),
        ("duration = '40s'", &steps),
    ] {
        let sandbox = Sandbox::new();
        let file = format!(
            "version = 1\ntitle = 'Sound'\n[trial]\n{simulation}\n[[step]]\ntitle = 'One'\nat = '20s'\nrun = {steps}\n"
        );
        fs::write(sandbox.root().join("sound.toml"), file).unwrap();
        assert!(sandbox.run("run sound.toml").ok().contains("Seed 1 passed"));
    }
}

fn play_beside_the_load(line: &str) -> Ran {
    let sandbox = Sandbox::new();
    let steps = format!("[[step]]\ntitle = 'One'\nat = '10s'\nrun = ['''{line}''']\n");
    let file = format!("version = 1\ntitle = 'Mine'\n[trial]\nduration = '15s'\ntransactions = true\n{steps}");
    fs::write(sandbox.root().join("mine.toml"), file).unwrap();
    sandbox.run("run mine.toml")
}

#[test]
fn records_that_a_step_deletes_are_not_held_against_retention() {
    let json = r#"{"partitions": [{"topic": "events", "partition": 0, "offset": 7}, {"topic": "events", "partition": 1, "offset": -1}]}"#;
    let ran = play_beside_the_load(&format!("echo '{json}' | kafka-delete-records --offset-json-file /dev/stdin"));
    assert!(ran.stdout.contains("low_watermark: 7") && ran.ok().contains("Seed 1 passed"));
}

#[test]
#[ignore = "slow"]
fn a_step_that_changes_the_loads_own_topics_or_groups_accuses_nobody() {
    for (line, said) in [
        ("load events", "wrote to events-"),
        ("topics --delete --topic table", "deleted topic table"),
        ("configs --alter --topic events --add-config retention.ms=1", "changed the settings of topic events"),
        ("configs --alter --broker-defaults --add-config message.max.bytes=10", "changed the settings of all brokers"),
        ("sleep 1s; consumer-groups --delete --group counter", "--group counter"),
    ] {
        play_beside_the_load(line).fails(2, &["cannot be judged", said]);
    }
}

#[test]
fn seeds_pick_every_kind_of_fault_and_one_in_15_seconds() {
    let scenarios = Vec::from_iter((1..=20).map(|seed| Simulation::new(seed).scenario().unwrap()));
    assert!(scenarios.iter().map(|scenario| scenario.steps.len()).sum::<usize>() >= 20 * 40);
    let files = Vec::from_iter(scenarios.iter().map(|scenario| scenario.to_toml()));
    let kinds = "kill stop pause powercut --torn wipe stall cut isolate --latency --jitter --loss disk rule --delete";
    let kinds = format!("{kinds} reassign-partitions --transactional-id");
    assert!(files.iter().any(|file| file.contains("wipe controller-")));
    for kind in kinds.split(' ') {
        assert!(files.iter().any(|file| file.contains(&format!("{kind} "))), "{kind}");
    }
    for (scenario, file) in scenarios.iter().zip(files) {
        assert_eq!(
            &tercet_simulator::scenario::Scenario::parse(file, tercet_simulator::scenario::Location::nowhere())
                .unwrap(),
            scenario
        );
    }
}

#[test]
fn a_seed_has_one_trace_in_any_process_and_on_any_thread() {
    let printed = Sandbox::new().run("sim --seed 4 --seeds 2 --duration 40s --json").ok();
    let hash = |line: &str| serde_json::from_str::<Value>(line).unwrap()["trace_hash"].clone();
    let hashes = Vec::from_iter(printed.lines().map(hash));
    assert_eq!(hashes[1], simulation(5, 40).run().unwrap().trace_hash);
    assert_ne!(hashes[0], hashes[1]);
}

#[test]
#[ignore = "slow"]
fn a_failure_shrinks_to_a_scenario_that_replays_it_exactly() {
    let sandbox = Sandbox::new();
    let seed = (1..=30).find(|&seed| loses(Simulation { acks: Acks::Leader, ..simulation(seed, 20) })).unwrap();
    let file = sandbox.root().join("shrunk.toml").display().to_string();
    let shrunk = sandbox.run(&format!("sim --seed {seed} --duration 20s --acks 1 --shrink {file}"));
    let verdict = shrunk.stderr.lines().find(|line| line.starts_with("Seed ")).unwrap().to_owned();
    shrunk.fails(1, &["Shrinking seed", "Saved 1 step", "no-acknowledged-record-lost", "tercet run "]);

    let played = sandbox.run(&format!("run {file}"));
    assert!(played.code == 1 && played.stdout.contains(&verdict), "{verdict}: {played:?}");
    let report: Value = serde_json::from_str(&sandbox.run(&format!("run {file} --json")).stdout).unwrap();
    assert!(report["passed"] == false && report["trial"]["violations"][0]["property"].is_string(), "{report}");
    sandbox.run(&format!("run {file} --live")).fails(2, &["virtual time"]);

    let text = fs::read_to_string(&file).unwrap();
    fs::write(&file, text.replace("acks = \"1\"", "acks = \"all\"")).unwrap();
    assert!(sandbox.run(&format!("run {file}")).ok().contains(&format!("Seed {seed} passed")));
    fs::write(&file, text.replace("acks = \"1\"", "acks = 0")).unwrap();
    let line = 1 + text.lines().position(|line| line.starts_with("acks")).unwrap();
    sandbox.run(&format!("run {file}")).fails(2, &[&format!("shrunk.toml:{line}"), "\"all\""]);
    sandbox.run(&format!("sim --shrink {file}/inside")).fails(1, &["name another file"]);
}

/// `tests/planted/run` takes minutes, so a bug that a refactoring has left behind is found here.
#[test]
fn each_planted_bug_still_applies_and_none_is_in_the_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = fs::read_dir(root.join("tests/planted")).unwrap().map(|entry| entry.unwrap().path());
    let bugs = Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "toml")));
    assert!(bugs.len() >= 8);
    for path in bugs {
        let bug: toml::Table = fs::read_to_string(&path).unwrap().parse().unwrap();
        let text = |key: &str| bug[key].as_str().unwrap();
        let source = fs::read_to_string(root.join(text("file"))).unwrap();
        assert_eq!(source.matches(text("find")).count(), 1, "{}", path.display());
        assert!(text("replace").contains("PLANTED") && !source.contains("PLANTED"), "{}", path.display());
    }
}
