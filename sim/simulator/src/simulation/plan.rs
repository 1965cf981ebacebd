//! What a seed picks before anything runs: settings, load and faults. Together they are a scenario.

use std::time::Duration;

use tercet_admin::Acks;
use tercet_api::Error;
use tercet_checker::Property;
use tercet_settings::{Overrides, StaticSettings, Timing};

use super::dice::Dice;
use super::schedule::Strike;
use super::{Verdict, judge, schedule};
use crate::scenario::{ClusterSpec, Exit, Expect, Line, Scenario, Step, TrialSpec};

#[derive(Clone, Debug)]
pub struct Trial {
    pub seed: u64,
    pub duration: Duration,
    pub acks: Acks,
    /// Broker settings, which outrank those that the seed picks.
    pub settings: Overrides,
    pub keep_trace: bool,
}

impl Trial {
    pub fn new(seed: u64) -> Self {
        let duration = Duration::from_secs(600);
        Self { seed, duration, acks: Acks::All, settings: Overrides::new(), keep_trace: false }
    }

    /// Call this outside any async runtime.
    pub fn run(&self) -> Result<Verdict, Error> {
        let scenario = self.scenario()?;
        let verdict = judge(&scenario, self.keep_trace)?;
        if !self.settings.is_empty() && stuck(&verdict).is_some() {
            // The cluster is not to blame if the settings keep the clients from working at all.
            let spec = scenario.trial.clone().map(|spec| TrialSpec { duration: Duration::ZERO, ..spec });
            let without_faults = judge(&Scenario { trial: spec, steps: Vec::new(), ..scenario }, false)?;
            if let Some(detail) = stuck(&without_faults) {
                let problem = format!("with these settings the load cannot run even with no faults ({detail})");
                return Err(Error::invalid(format!("{problem}; leave out the --set that stops it")));
            }
        }
        Ok(verdict)
    }

    pub fn scenario(&self) -> Result<Scenario, Error> {
        let Self { seed, duration, acks, .. } = *self;
        let mut dice = Dice::new(seed, 1);
        let picked = [
            ("offsets.topic.num.partitions", "3"),
            ("offsets.topic.segment.bytes", "1048576"),
            // So that committed offsets are compacted too, within a trial of the usual length.
            ("log.roll.ms", "120000"),
            ("min.insync.replicas", dice.pick(["1", "2"])),
            ("log.cleaner.dedupe.buffer.size", dice.pick(["1024", "134217728"])),
            ("log.cleaner.min.cleanable.ratio", dice.pick(["0.01", "0.5"])),
            ("log.index.interval.bytes", dice.pick(["100", "4096"])),
            ("replica.fetch.max.bytes", dice.pick(["300", "1048576"])),
            ("leader.imbalance.check.interval.seconds", dice.pick(["7", "300"])),
        ];
        let mut settings: Overrides = picked.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        settings.extend(self.settings.clone());
        let settings = StaticSettings::new(Timing::Fast, 3, settings);
        let settings = settings.map_err(|error| Error::invalid(error.to_string()))?;
        let (segment_bytes, keys) = (dice.pick([1000, 4000, 30_000]), dice.pick([5, 60]));
        let retention = Duration::from_secs(dice.pick([45, 120, 400]));
        Ok(Scenario {
            title: format!("Seed {seed}"),
            cluster: ClusterSpec { controllers: 3, settings },
            trial: Some(TrialSpec { seed, duration, acks, segment_bytes, retention, keys }),
            steps: schedule::pick(&mut dice, duration).into_iter().map(step).collect(),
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
fn step(Strike { at, title, line }: Strike) -> Step {
    let line = Line { expect: Expect { exit: Exit::Any, ..Expect::default() }, ..Line::new(line) };
    Step { title: title.to_owned(), text: String::new(), at: Some(at), lines: vec![line] }
}
