//! How a virtual cluster came to be as it is, and the scenario that repeats that.

use std::time::Duration;

use tercet_api::Error;
use tercet_simulator::scenario::{AT_MAX, CTRL_C, Exit, Expect, FILE_BYTES_MAX, Line, Run, STEPS_MAX, Scenario, Step};

const TITLE_CHARACTERS_MAX: usize = 60;

pub(super) struct Script {
    /// With its seed, and cut off where the user took over.
    prologue: Scenario,
    /// Each with its time since the start. An interrupt has no run.
    typed: Vec<(Duration, u16, Option<Run>)>,
}

impl Script {
    pub fn new(prologue: Scenario) -> Self {
        Self { prologue, typed: Vec::new() }
    }

    pub fn note(&mut self, at: Duration, terminal: u16, run: Option<Run>) {
        // One more than a file holds, to know that there were too many.
        if self.typed.len() <= STEPS_MAX {
            self.typed.push((at, terminal, run));
        }
    }

    /// A step for each line, and a last one that waits until `now` and interrupts what is `running`.
    pub fn to_file(&self, now: Duration, running: impl Iterator<Item = u16>) -> Result<String, Error> {
        if self.prologue.steps.is_empty() && self.typed.is_empty() {
            return Err(Error::invalid("there is nothing to save yet; run a command first"));
        }
        let mut scenario = self.prologue.clone();
        // The user may have interrupted these, or changed what they print.
        for line in scenario.steps.iter_mut().flat_map(|step| &mut step.lines).filter(|it| it.terminal.is_some()) {
            line.expect = Expect { exit: Exit::Any, ..Expect::default() };
        }
        scenario.steps.extend(self.typed.iter().map(|(at, terminal, run)| step(*at, *terminal, run.as_ref())));
        let lines = running.map(interrupt).collect();
        scenario.steps.push(Step { title: "Time passes".to_owned(), at: Some(now), lines, ..Step::default() });
        let file = scenario.to_toml();
        if scenario.steps.len() > STEPS_MAX || now > AT_MAX || file.len() as u64 > FILE_BYTES_MAX {
            let limits = format!("{STEPS_MAX} lines, 1 MiB and 20 hours");
            return Err(Error::invalid(format!(
                "a scenario holds {limits} at most, and this run is longer; start afresh"
            )));
        }
        Ok(file)
    }
}

fn step(at: Duration, terminal: u16, run: Option<&Run>) -> Step {
    let line = run.map_or_else(
        || interrupt(terminal),
        |run| {
            let exit = run.end().map_or(Exit::Any, |(code, _)| Exit::Code(code));
            Line { terminal: Some(terminal), expect: Expect { exit, ..Expect::default() }, ..Line::new(&run.line) }
        },
    );
    let title = line.text.lines().next().unwrap_or_default().chars().take(TITLE_CHARACTERS_MAX).collect();
    Step { title, at: Some(at), lines: vec![line], ..Step::default() }
}

fn interrupt(terminal: u16) -> Line {
    Line { terminal: Some(terminal), ..Line::new(CTRL_C) }
}
