//! Scenarios: stories told in terminal lines, each with what it must print.
//!
//! A [`Player`] types the lines and tells an [`Observer`] what happens, so that one file is a lesson,
//! a test and a recording, on either host. `docs/scenarios.md` describes the file.

mod captured;
mod expect;
mod glossary;
pub mod library;
pub mod narrator;
pub mod paths;
mod player;
mod read;
mod simulation_spec;
mod terminals;
mod transcript;
mod write;

use std::time::Duration;

use serde::Serialize;

pub use captured::CapturedOutput;
pub use expect::{Exit, Expect};
pub use glossary::Meaning;
pub use player::{Entered, Observer, PlayEvent, Player, Typed};
pub use read::{AT_MAX, FILE_BYTES_MAX, STEPS_MAX};
pub use tercet_spec::{ClusterSpec, Location, Mistake, nearest};
pub use terminals::{CTRL_C, Run, TERMINALS, Terminals};
pub use transcript::{PlayedStep, Transcript};

pub use self::simulation_spec::{DURATION_MAX, SimulationSpec};

/// Of the file format.
pub const VERSION: i64 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scenario {
    pub title: String,
    pub summary: String,
    pub takeaway: String,
    /// Why it holds only on virtual time, if that is so.
    pub exact_timing: Option<String>,
    pub seed: Option<u64>,
    pub cluster: ClusterSpec,
    /// The load and the checkers that run beside the steps, if any do.
    pub simulation: Option<SimulationSpec>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub title: String,
    pub text: String,
    /// Not before this long after the start.
    pub at: Option<Duration>,
    pub lines: Vec<Line>,
    /// A part of the line after which the cluster is as the text says, if that is not the last.
    pub moment: Option<String>,
    pub prediction: Option<Prediction>,
}

/// What the reader is asked before a step shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prediction {
    pub question: String,
    pub choices: Vec<String>,
    /// Counting from 1.
    pub answer: u16,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub text: String,
    pub say: String,
    pub at: Option<Duration>,
    /// The terminal that runs it while the story goes on. Without one the story waits for it, in terminal 1.
    pub terminal: Option<u16>,
    pub expect: Expect,
    /// Where it stands in its file, counting from 1.
    pub place: Place,
}

/// A line number. Two lines are equal wherever they stand.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place(pub usize);

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Scenario {
    /// The seed to play from: the `chosen` one, else the file's, else that of `[trial]`, else 1.
    pub fn seed(&self, chosen: Option<u64>) -> u64 {
        chosen.or(self.seed).or(self.simulation.as_ref().map(|spec| spec.seed)).unwrap_or(1)
    }

    /// The story up to the end of so many lines, without the takeaway that the rest would lead to.
    pub fn until(&self, mut lines: usize) -> Self {
        let mut steps = self.steps.clone();
        steps.retain_mut(|step| {
            let is_begun = lines > 0;
            step.lines.truncate(lines);
            lines -= step.lines.len();
            step.moment = step.moment_line().and(step.moment.take());
            is_begun
        });
        Self { steps, takeaway: String::new(), ..self.clone() }
    }
}

impl Step {
    /// The index of the line that `moment` names.
    pub fn moment_line(&self) -> Option<usize> {
        self.lines.iter().position(|line| self.moment.as_ref().is_some_and(|part| line.text.contains(part)))
    }
}

impl Line {
    /// A line that only has to succeed.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
