//! Cutting a failed simulation down to the faults that it needs.
//!
//! Any change shifts the timing of all that follows, so nothing is assumed: a smaller scenario is kept
//! only once it has been played and has violated the same property.

use std::time::Duration;

use tercet_checker::Property;

use super::{Verdict, run_unobserved};
use crate::scenario::Scenario;

/// The quiet that is tried between two steps, in place of a longer one.
const GAPS: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(10), Duration::from_secs(30)];

/// The smallest failing scenario so far.
#[derive(Clone)]
pub struct Shrunk {
    pub scenario: Scenario,
    pub verdict: Verdict,
    pub runs: u64,
}

struct Shrinker<'a> {
    best: Shrunk,
    property: Property,
    progress: &'a mut dyn FnMut(&Shrunk),
}

/// In the result, no step and no command of a line can be left out. Call this outside any async runtime.
pub fn shrink(scenario: Scenario, verdict: Verdict, progress: &mut dyn FnMut(&Shrunk)) -> Shrunk {
    let best = Shrunk { scenario, verdict, runs: 0 };
    let Some(property) = telling_property(&best.verdict) else { return best };
    let mut shrinker = Shrinker { best, property, progress };
    while shrinker.halve() {}
    while shrinker.drop_steps() | shrinker.close_gaps() | shrinker.end_sooner() | shrinker.drop_commands() {}
    let mut best = shrinker.best;
    best.scenario.title = format!("Seed {} violates {property}", best.verdict.seed);
    best.scenario.summary = "Without any one of these faults, the property holds in this run.".to_owned();
    best
}

/// A loss often breaks other properties as well, and is then their cause.
fn telling_property(verdict: &Verdict) -> Option<Property> {
    let mut properties = verdict.violations.iter().map(|violation| violation.property);
    properties.clone().find(|&property| property == Property::NoAcknowledgedRecordLost).or_else(|| properties.next())
}

fn duration(scenario: &Scenario) -> Duration {
    scenario.simulation.as_ref().map(|spec| spec.duration).unwrap_or_default()
}

fn start_of(scenario: &Scenario, step: usize) -> Duration {
    scenario.steps.get(step).and_then(|step| step.at).unwrap_or_default()
}

fn end_at(scenario: &mut Scenario, end: Duration) {
    let end = Duration::from_secs(end.as_secs());
    scenario.steps.retain(|step| step.at <= Some(end));
    scenario.simulation.iter_mut().for_each(|spec| spec.duration = end);
}

/// Moves `first` and all later steps, and the end.
fn bring_forward(scenario: &mut Scenario, first: usize, by: Duration) {
    let by = Duration::from_secs(by.as_secs());
    scenario.steps.iter_mut().skip(first).for_each(|step| step.at = step.at.map(|at| at.saturating_sub(by)));
    scenario.simulation.iter_mut().for_each(|spec| spec.duration = spec.duration.saturating_sub(by));
}

impl Shrinker<'_> {
    /// Keeps the change if the property is still violated.
    fn attempt(&mut self, change: impl FnOnce(&mut Scenario)) -> bool {
        let mut scenario = self.best.scenario.clone();
        change(&mut scenario);
        if scenario == self.best.scenario {
            return false;
        }
        let still_fails = |verdict: &Verdict| verdict.violations.iter().any(|it| it.property == self.property);
        let verdict = run_unobserved(&scenario, false).ok().filter(still_fails);
        let kept = verdict.map(|verdict| (self.best.scenario, self.best.verdict) = (scenario, verdict)).is_some();
        self.best.runs += 1;
        (self.progress)(&self.best);
        kept
    }

    /// This comes first because it makes every later run cheaper.
    fn halve(&mut self) -> bool {
        let half = Duration::from_secs(duration(&self.best.scenario).as_secs() / 2);
        let second_half = |scenario: &mut Scenario| {
            scenario.steps.retain(|step| step.at >= Some(half));
            bring_forward(scenario, 0, half);
        };
        self.attempt(|scenario| end_at(scenario, half)) || self.attempt(second_half)
    }

    /// Leaves out runs of steps, from half of them down to single ones.
    fn drop_steps(&mut self) -> bool {
        let before = self.best.scenario.steps.len();
        let mut length = before.div_ceil(2);
        while length > 0 {
            let mut end = self.best.scenario.steps.len();
            while end > 0 {
                let start = end.saturating_sub(length);
                self.attempt(|scenario| drop(scenario.steps.drain(start..end)));
                end = start;
            }
            length /= 2;
        }
        self.best.scenario.steps.len() < before
    }

    fn close_gaps(&mut self) -> bool {
        let mut closed = false;
        for step in 0..self.best.scenario.steps.len() {
            let previous = step.checked_sub(1).map(|step| start_of(&self.best.scenario, step)).unwrap_or_default();
            let gap = start_of(&self.best.scenario, step).saturating_sub(previous);
            closed |= GAPS.iter().any(|&less| self.attempt(|it| bring_forward(it, step, gap.saturating_sub(less))));
        }
        closed
    }

    fn end_sooner(&mut self) -> bool {
        let last = self.best.scenario.steps.last().and_then(|step| step.at).unwrap_or_default();
        let end = duration(&self.best.scenario);
        GAPS.iter().any(|&rest| last + rest < end && self.attempt(|scenario| end_at(scenario, last + rest)))
    }

    /// Only those that `;` joins: `&&` keeps a loss of data within what Kafka promises to survive.
    fn drop_commands(&mut self) -> bool {
        let mut dropped = false;
        for step in 0..self.best.scenario.steps.len() {
            let count = self.best.scenario.steps[step].lines.first().map_or(0, |line| line.text.split("; ").count());
            for unwanted in (0..count).rev() {
                dropped |= self.attempt(|scenario| {
                    let Some(line) = scenario.steps[step].lines.first_mut() else { return };
                    let mut commands = Vec::from_iter(line.text.split("; "));
                    if commands.len() > 1 {
                        commands.remove(unwanted);
                        line.text = commands.join("; ");
                    }
                });
            }
        }
        dropped
    }
}
