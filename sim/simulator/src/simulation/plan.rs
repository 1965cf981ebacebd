//! What a seed picks before anything runs: settings, load and faults. Together they are a scenario.

use std::time::Duration;

use tercet_admin::Acks;
use tercet_api::Error;
use tercet_checker::Property;
use tercet_settings::{Overrides, StaticSettings, Timing};
use tercet_supervisor::security::SecuritySpec;

use super::rng::Rng;
use super::schedule::FaultStep;
use super::{Verdict, run_unobserved, schedule, zones};
use crate::scenario::{ClusterSpec, Exit, Expect, Line, Scenario, SimulationSpec, Step};

/// Above those of the load's clients.
const ZONES_STREAM: u64 = 1 << 32;

#[derive(Clone, Debug)]
pub struct Simulation {
    pub seed: u64,
    pub duration: Duration,
    pub acks: Acks,
    /// Broker settings, which outrank those that the seed picks.
    pub settings: Overrides,
    pub security: SecuritySpec,
    pub keep_trace: bool,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let duration = Duration::from_secs(600);
        Self {
            seed,
            duration,
            acks: Acks::All,
            settings: Overrides::new(),
            security: SecuritySpec::default(),
            keep_trace: false,
        }
    }

    /// Call this outside any async runtime.
    pub fn run(&self) -> Result<Verdict, Error> {
        let scenario = self.scenario()?;
        let verdict = run_unobserved(&scenario, self.keep_trace)?;
        if !self.settings.is_empty() && stuck(&verdict).is_some() {
            // The cluster is not to blame if the settings keep the clients from working at all.
            let spec = scenario.simulation.clone().map(|spec| SimulationSpec { duration: Duration::ZERO, ..spec });
            let without_faults = run_unobserved(&Scenario { simulation: spec, steps: Vec::new(), ..scenario }, false)?;
            if let Some(detail) = stuck(&without_faults) {
                let problem = format!("with these settings the load cannot run even with no faults ({detail})");
                return Err(Error::invalid(format!("{problem}; leave out the --set that stops it")));
            }
        }
        Ok(verdict)
    }

    pub fn scenario(&self) -> Result<Scenario, Error> {
        let Self { seed, duration, acks, .. } = *self;
        let mut rng = Rng::new(seed, 1);
        let picked = [
            ("offsets.topic.num.partitions", "3"),
            ("offsets.topic.segment.bytes", "1048576"),
            // So that committed offsets are compacted too, within a simulation of the usual length.
            ("log.roll.ms", "120000"),
            ("min.insync.replicas", rng.pick(["1", "2"])),
            ("log.cleaner.dedupe.buffer.size", rng.pick(["1024", "134217728"])),
            ("log.cleaner.min.cleanable.ratio", rng.pick(["0.01", "0.5"])),
            ("log.index.interval.bytes", rng.pick(["100", "4096"])),
            ("replica.fetch.max.bytes", rng.pick(["300", "1048576"])),
            ("leader.imbalance.check.interval.seconds", rng.pick(["7", "300"])),
            // Longer than any outage, or a replica could miss a tombstone or a marker, as on Kafka.
            ("log.cleaner.delete.retention.ms", rng.pick(["90000", "86400000"])),
            ("transaction.state.log.num.partitions", "3"),
            ("transaction.state.log.segment.bytes", "1048576"),
            ("share.coordinator.state.topic.num.partitions", "3"),
            ("share.coordinator.snapshot.update.records.per.snapshot", "20"),
            ("share.coordinator.state.topic.prune.interval.ms", "60000"),
            ("group.consumer.heartbeat.interval.ms", "1500"),
            ("group.consumer.session.timeout.ms", "8000"),
            ("group.share.heartbeat.interval.ms", "2000"),
            ("group.share.session.timeout.ms", "8000"),
            ("group.share.record.lock.duration.ms", "4000"),
            ("group.share.delivery.count.limit", "8"),
            ("group.streams.session.timeout.ms", "8000"),
            ("group.streams.num.standby.replicas", "1"),
            ("transaction.version", rng.pick(["1", "2", "2", "2"])),
        ];
        let mut settings: Overrides = picked.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        settings.extend(self.settings.clone());
        let brokers = rng.pick([3, 3, 4, 5]);
        let settings = StaticSettings::new(Timing::Fast, brokers, settings);
        let settings = settings.map_err(|error| Error::invalid(error.to_string()))?;
        let (segment_bytes, keys) = (rng.pick([1000, 4000, 30_000]), rng.pick([5, 60]));
        let retention = Duration::from_secs(rng.pick([45, 120, 400]));
        let (racks, mut steps) = (zones::racks(seed), schedule::pick(rng, brokers, duration));
        if !racks.is_empty() {
            steps.extend(zones::pick(Rng::new(seed, ZONES_STREAM), brokers, duration));
            steps.sort_by_key(|step| step.at);
        }
        // Not on every seed, since they slow a run.
        let has_more = seed % 4 == 2;
        Ok(Scenario {
            title: format!("Seed {seed}"),
            cluster: ClusterSpec { racks, settings, security: self.security.clone(), ..ClusterSpec::default() },
            simulation: Some(SimulationSpec {
                seed,
                duration,
                acks,
                segment_bytes,
                retention,
                keys,
                transactions: true,
                groups: true,
                streams: has_more,
                operator: has_more,
            }),
            steps: steps.into_iter().map(step).collect(),
            ..Scenario::default()
        })
    }
}

fn stuck(verdict: &Verdict) -> Option<&str> {
    verdict
        .violations
        .iter()
        .find(|violation| violation.property == Property::RecoversOnceHealed)
        .map(|violation| &*violation.detail)
}

/// A role that nobody has just now is no target, so a line may fail, and its fault is passed over.
fn step(FaultStep { at, title, line }: FaultStep) -> Step {
    let line = Line { expect: Expect { exit: Exit::Any, ..Expect::default() }, ..Line::new(line) };
    Step { title: title.to_owned(), at: Some(at), lines: vec![line], ..Step::default() }
}
