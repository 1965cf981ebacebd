//! `scenarios` and `run`, and the built-in course.

use std::fs;
use std::path::Path;

use serde_json::json;
use tercet_shell::commands::Look;
use tercet_simulator::scenario::{Player, library};

use crate::support::{Outcome, Sandbox};

const HEAD: &str = "version = 1\ntitle = \"Mine\"\n[[step]]\ntitle = \"Only\"\n";

fn with_file(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.root().join("my story.toml"), format!("{HEAD}{rest}")).unwrap();
    sandbox
}

#[test]
fn every_built_in_scenario_gives_its_recorded_transcript() {
    let sandbox = Sandbox::new();
    for built_in in library::all() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/transcripts/{}.txt", built_in.name));
        let printed = sandbox.run(&format!("run {}", built_in.name)).ok();
        snapbox::assert_data_eq!(printed, snapbox::Data::read_from(&path, None).raw());
    }
    assert!(sandbox.is_untouched());
}

#[test]
#[ignore = "slow"]
fn every_built_in_scenario_passes_under_another_seed() {
    for (seed, built_in) in (2..).zip(library::all()) {
        let scenario = built_in.scenario().unwrap();
        let played = tercet_simulator::cluster::Setup::of(&scenario.cluster, seed).play(async |cluster| {
            Player::new(cluster.host(), cluster.attached(), Look::default()).play(&scenario, &mut ()).await
        });
        assert!(played.unwrap(), "tercet run {} --seed {seed}", built_in.name);
    }
}

#[test]
fn partition_on_disk_passes_live_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("run partition-on-disk --live --json").json();
    assert_eq!((&report["passed"], &report["seed"]), (&json!(true), &json!(null)));
    assert_eq!(report["steps"].as_array().unwrap().len(), 5);
    assert!(sandbox.is_untouched());
}

#[test]
fn the_catalogue_lists_the_course_and_prints_a_file() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run("scenarios --json").json();
    let listed = listed["scenarios"].as_array().unwrap();
    assert!(listed.len() >= 30 && listed.iter().all(|it| it["summary"] != "" && it["chapter"] != ""));
    assert!(sandbox.run("scenarios").ok().contains("\n  partition-on-disk "));
    assert_eq!(sandbox.run("scenarios acks-one").ok(), library::find("acks-one").unwrap().text);
    sandbox.run("run partition-on-disc").fails(2, &["did you mean partition-on-disk?"]);
    sandbox.run("run gone.toml").fails(2, &["cannot read gone.toml"]);
}

#[test]
fn the_example_in_the_manual_passes() {
    let manual = include_str!("../../docs/scenarios.md");
    let example = manual.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let sandbox = Sandbox::new();
    fs::write(sandbox.root().join("example.toml"), example).unwrap();
    let told = sandbox.run("run example.toml").ok();
    assert!(told.contains("replica.lag.time.max.ms = 1000  (default 2000, and 30000 in Kafka)"), "{told}");
}

#[test]
fn a_mistake_is_found_before_anything_runs() {
    let ran = with_file("run = [\n\"echo early\",\n\"kill 1 --forr 1s\"]").run("run 'my story.toml'");
    assert_eq!(ran.stdout, "");
    ran.fails(2, &["my story.toml:7: ", "did you mean --for?"]);
}

#[test]
fn a_failed_expectation_shows_expected_beside_actual_and_ends_the_run() {
    let sandbox = with_file("run = [\n{ line = \"echo left\", shows = \"right\", within = \"1s\" },\n\"echo later\"]");
    let ran = sandbox.run("run 'my story.toml'");
    assert!(!ran.stdout.contains("later"));
    let beside = "  expected: \"right\" in the output\n  actual:   exit code 0, and this output:\n            left\n";
    ran.fails(1, &["my story.toml:6: ", beside]);
    let ran = sandbox.run("run 'my story.toml' --json");
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let line = &report["steps"][0]["lines"][0];
    assert_eq!((ran.code, &report["passed"], &line["output"]), (1, &json!(false), &json!("left\n")));
    assert!(line["ended_ms"].as_u64().unwrap() >= 1000);
}

#[test]
fn a_line_without_end_is_ended() {
    let sandbox = with_file("run = \"sleep 1d\"\n[cluster]\nbrokers = 1\ncontrollers = 1");
    sandbox.run("run 'my story.toml'").fails(1, &["an end within 5m"]);
}

#[test]
fn a_story_that_needs_exact_timing_is_refused_live() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.root().join("a.toml"), format!("exact_timing = \"It is a race.\"\n{HEAD}")).unwrap();
    sandbox.run("run a.toml --live").fails(2, &["leave out --live", "It is a race."]);
}

#[test]
fn pausing_waits_for_enter_between_steps() {
    let sandbox = with_file("[[step]]\ntitle = \"Two\"\n[[step]]\ntitle = \"Three\"");
    let ran = sandbox.bash("printf '\\n\\n\\n' | tercet run 'my story.toml' --pause");
    assert_eq!(ran.stderr.matches("Press Enter").count(), 2);
    assert!(ran.ok().contains("Step 3 of 3: Three"));
}
