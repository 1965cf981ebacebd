//! Random load and faults, from fixed seeds. A seed that has ever failed belongs here.

use std::time::Duration;

use tercet_admin::Acks;
use tercet_sim::trial::Trial;

use crate::support::{Outcome, Sandbox};

fn trial(seed: u64, seconds: u64) -> Trial {
    Trial { duration: Duration::from_secs(seconds), ..Trial::new(seed) }
}

#[test]
fn what_kafka_promises_to_survive_breaks_no_property() {
    for seed in 1..=3 {
        let verdict = trial(seed, 90).run().unwrap();
        assert_eq!(verdict.violations, [], "seed {seed}");
        assert!(verdict.acked > 500 && !verdict.faults.is_empty(), "{verdict:?}");
    }
}

#[test]
fn acks_1_loses_acknowledged_records() {
    let loses = |seed| {
        let verdict = Trial { acks: Acks::Leader, ..trial(seed, 90) }.run().unwrap();
        verdict.violations.iter().any(|violation| violation.property == "no-acknowledged-record-lost")
    };
    assert!((1..=8).any(loses));
}

#[test]
fn a_seed_has_one_trace_in_any_process_and_on_any_thread() {
    let printed = Sandbox::new().run("sim --seed 4 --seeds 2 --duration 20s --json").ok();
    let hash = |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap()["trace_hash"].clone();
    let hashes = Vec::from_iter(printed.lines().map(hash));
    assert_eq!(hashes[1], trial(5, 20).run().unwrap().trace_hash);
    assert_ne!(hashes[0], hashes[1]);
}
