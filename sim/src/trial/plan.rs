//! What a seed picks before anything runs: settings, topics and a schedule of faults.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tercet_settings::Overrides;

/// Retained by time.
pub const EVENTS: &str = "events";
/// Compacted.
pub const TABLE: &str = "table";
pub const PARTITIONS: [(&str, i32); 2] = [(EVENTS, 4), (TABLE, 2)];
pub const GROUP: &str = "readers";

const MEAN_GAP_MS: u64 = 12_000;

pub struct Plan {
    pub settings: Overrides,
    pub segment_bytes: u64,
    pub retention: Duration,
    pub keys: u64,
    /// In order of time.
    pub faults: Vec<Fault>,
}

pub struct Fault {
    pub at: Duration,
    pub lasts: Duration,
    pub kind: &'static str,
    /// As a person would type it.
    pub line: String,
    pub loses_data: bool,
}

impl Plan {
    pub fn new(seed: u64, duration: Duration, given: &Overrides) -> Self {
        let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
        let picked = [
            ("offsets.topic.num.partitions", "3"),
            ("log.cleaner.dedupe.buffer.size", dice.pick(&["1024", "134217728"])),
            ("log.cleaner.min.cleanable.ratio", dice.pick(&["0.01", "0.5"])),
            ("log.index.interval.bytes", dice.pick(&["100", "4096"])),
            ("replica.fetch.max.bytes", dice.pick(&["300", "1048576"])),
            ("leader.imbalance.check.interval.seconds", dice.pick(&["7", "300"])),
        ];
        let mut settings: Overrides = picked.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        settings.extend(given.clone());
        let (segment_bytes, keys) = (dice.pick(&[1000, 4000, 30_000]), dice.pick(&[5, 60]));
        let retention = Duration::from_secs(dice.pick(&[45, 120, 400]));
        let (mut faults, mut at) = (Vec::new(), Duration::ZERO);
        loop {
            // Bursts, so that faults land on a cluster that is still dealing with the last.
            let gap_max = dice.pick(&[MEAN_GAP_MS / 4, MEAN_GAP_MS * 15 / 4]);
            at += Duration::from_millis(dice.below(gap_max));
            if at >= duration {
                return Self { settings, segment_bytes, retention, keys, faults };
            }
            faults.push(dice.fault(at));
        }
    }
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0.random_range(0..bound)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).expect("every list of choices here has some")
    }

    fn broker(&mut self) -> String {
        let (topic, count) = self.pick(&PARTITIONS);
        match self.below(4) {
            0 => format!("leader:{topic}-{}", self.below(count as u64)),
            1 => format!("coordinator:{GROUP}"),
            _ => format!("broker-{}", 1 + self.below(3)),
        }
    }

    fn controller(&mut self) -> String {
        self.pick(&["controller", "controller", "controller-1", "controller-2", "controller-3"]).to_owned()
    }

    fn node(&mut self) -> String {
        if self.below(3) == 0 { self.controller() } else { self.broker() }
    }

    fn link(&mut self) -> String {
        let other = if self.below(4) == 0 { "clients".to_owned() } else { self.node() };
        format!("{} {other}{}", self.broker(), self.pick(&["", " --one-way"]))
    }

    fn rule(&mut self) -> String {
        let action = match self.below(4) {
            0 => "Produce --error NOT_ENOUGH_REPLICAS_AFTER_APPEND --after-apply".to_owned(),
            1 => "Produce --drop-response".to_owned(),
            _ => {
                let api =
                    self.pick(&["Produce", "Fetch", "Metadata", "OffsetCommit", "JoinGroup", "SyncGroup", "Heartbeat"]);
                format!("{api} {}", self.pick(&["--drop-request", "--drop-response", "--delay 700ms"]))
            }
        };
        format!("--api {action} --times {}", 1 + self.below(8))
    }

    fn fault(&mut self, at: Duration) -> Fault {
        let (kind, what, loses_data) = match self.below(20) {
            0..3 => ("kill", self.node(), false),
            3 => ("stop", self.node(), false),
            4..6 => ("pause", self.node(), false),
            6..8 => ("stall", self.broker(), false),
            8 => ("stall", format!("followers:{EVENTS}-{}", self.below(4)), false),
            9..12 => ("cut", self.link(), false),
            12 => ("isolate", self.node(), false),
            13 => ("slow", format!("{} --latency {}ms", self.link(), 1 + self.below(900)), false),
            14 => ("disk", format!("{} {}", self.node(), self.pick(&["full", "fail", "slow"])), false),
            15..17 => ("rule", self.rule(), false),
            17 => ("powercut", self.controller(), false),
            18 => ("powercut", self.broker(), true),
            _ => ("wipe", self.broker(), true),
        };
        // Either too short to be noticed, or long enough for sessions and ISRs to give way.
        let longest = self.pick(&[1500, 12_000]);
        let lasts = Duration::from_millis(10 + self.below(longest));
        Fault { at, lasts, kind, line: format!("{kind} {what} --for {}ms", lasts.as_millis()), loses_data }
    }
}
