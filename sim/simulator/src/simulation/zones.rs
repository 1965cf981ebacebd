//! What every fifth seed adds to its faults: racks that fail whole, a broker that joins, and one that leaves.

use std::time::Duration;

use super::rng::Rng;
use super::schedule::FaultStep;
use super::workload::EVENTS;

const RACKS: [&str; 3] = ["a", "b", "c"];
const OUTAGE_GAP_MS: u64 = 90_000;

pub fn racks(seed: u64) -> Vec<String> {
    RACKS.into_iter().filter(|_| seed.is_multiple_of(5)).map(String::from).collect()
}

/// Brokers 1 to 3 stay, since other steps count on them.
pub fn pick(mut rng: Rng, brokers: u16, duration: Duration) -> Vec<FaultStep> {
    let (added, third_ms) = (u64::from(brokers) + 1, duration.as_millis() as u64 / 3);
    let (partition, kept) = (rng.below(4), rng.pick([[1, 2], [2, 3], [3, 1]]));
    let replicas = [added, kept[0], kept[1]];
    let plan =
        format!(r#"{{"partitions": [{{"topic": "{EVENTS}", "partition": {partition}, "replicas": {replicas:?}}}]}}"#);
    let reassign =
        |flags: &str| format!("echo '{plan}' | reassign-partitions {flags} --reassignment-json-file /dev/stdin");
    let throttled = reassign(&format!("--execute --additional --throttle {}", rng.pick([5000, 50_000])));
    let scale_out = format!("add-broker && {throttled} && sleep 10s && {}", reassign("--verify"));
    // A broker that is down or stalled may hold up the move, and then the broker stays.
    let decommission = format!("remove-broker {} --drain --timeout 30s", 4 + rng.below(added - 3));
    let mut steps = vec![
        FaultStep { at: rng.ms_below(third_ms), title: "A broker joins, and gets a replica slowly", line: scale_out },
        FaultStep { at: duration / 2 + rng.ms_below(third_ms), title: "A broker leaves for good", line: decommission },
    ];
    let mut at = rng.ms_below(OUTAGE_GAP_MS.min(third_ms));
    while at < duration {
        let (fault, rack) = (rng.pick(["kill", "kill", "pause", "isolate"]), rng.pick(RACKS));
        let line = format!("{fault} rack:{rack} --for {}ms", 500 + rng.below(12_000));
        steps.push(FaultStep { at, title: "A zone fails", line });
        at += rng.ms_below(2 * OUTAGE_GAP_MS);
    }
    steps
}
