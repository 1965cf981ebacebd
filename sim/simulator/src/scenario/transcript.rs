//! All that happened in a play, as `run --json` prints it.

use serde::Serialize;

use super::{Entered, PlayEvent, Scenario, Typed};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Transcript {
    /// Those that were begun.
    pub steps: Vec<PlayedStep>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlayedStep {
    pub title: String,
    pub text: String,
    pub at_ms: u64,
    pub lines: Vec<PlayedLine>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlayedLine {
    #[serde(flatten)]
    pub typed: Typed,
    /// `None` while it runs.
    #[serde(flatten)]
    pub entered: Option<Entered>,
}

impl Transcript {
    pub fn note(&mut self, scenario: &Scenario, event: PlayEvent) {
        match (event, self.steps.last_mut()) {
            (PlayEvent::Step { index, at_ms }, _) => self.steps.extend(scenario.steps.get(index).map(|step| {
                PlayedStep { title: step.title.clone(), text: step.text.clone(), at_ms, lines: Vec::new() }
            })),
            (PlayEvent::Typed(typed), Some(step)) => step.lines.push(PlayedLine { typed, entered: None }),
            (PlayEvent::Entered(entered), _) => {
                if let Some(line) = self.steps.iter_mut().flat_map(|step| &mut step.lines).nth(entered.index) {
                    line.entered = Some(entered);
                }
            }
            (PlayEvent::Typed(_), None) => {}
        }
    }

    pub fn typed(&self) -> impl Iterator<Item = &Typed> {
        self.steps.iter().flat_map(|step| &step.lines).map(|line| &line.typed)
    }
}
