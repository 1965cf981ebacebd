//! One page's terminals on a cluster, and what it has done there.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tercet_api::{Error, NumberedEvent};
use tercet_host::{Host, Instant};
use tercet_shell::commands::Attached;
use tercet_shell::terminal::Terminal;
use tercet_simulator::scenario::{Exit, Expect, Line, Scenario, Step};
use tercet_supervisor::{Cluster, Frame};

use super::terminal_job::{TerminalJob, TerminalState};

const EVENTS_MAX: u64 = 200;
const ADVANCE_MAX: Duration = Duration::from_secs(60);
/// A busy virtual cluster slows down rather than keep the page waiting.
const TICK_WORK_MAX: Duration = Duration::from_millis(100);
const SLICE: Duration = Duration::from_millis(5);
/// A virtual cluster's disks are memory.
const VIRTUAL_BYTES_MAX: u64 = 512 << 20;
const REMEMBERED_LINES_MAX: usize = 500;
const TITLE_CHARACTERS_MAX: usize = 60;

pub(super) struct Session {
    pub cluster: Cluster,
    pub attached: Attached,
    pub host: Host,
    terminal: TerminalJob,
    action: TerminalJob,
    /// For healing, which must not wait behind a write that waits for it.
    cure: TerminalJob,
    /// `None` on a live cluster.
    story: Option<Story>,
}

/// How a virtual cluster came to be as it is.
pub(super) struct Story {
    /// Cut off where the user took over.
    pub prologue: Scenario,
    pub began: Instant,
    pub lines: Arc<Mutex<Vec<Line>>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TerminalName {
    Terminal,
    Action,
    Cure,
}

#[derive(Serialize)]
pub(super) struct Ticked {
    frame: Frame,
    events: Vec<NumberedEvent>,
    terminal: TerminalState,
    action: TerminalState,
    cure: TerminalState,
}

impl Session {
    /// `host` is where commands run.
    pub fn new(cluster: &Cluster, host: &Host, terminal: Option<Terminal>, story: Option<Story>) -> Self {
        let attached = Attached::in_process(cluster);
        let new = || Terminal::new(host, &attached);
        let [terminal, action, cure] = [terminal.unwrap_or_else(new), new(), new()].map(TerminalJob::new);
        Self { cluster: cluster.clone(), attached, host: host.clone(), terminal, action, cure, story }
    }

    pub fn terminal_name(&self, name: TerminalName) -> &TerminalJob {
        match name {
            TerminalName::Terminal => &self.terminal,
            TerminalName::Action => &self.action,
            TerminalName::Cure => &self.cure,
        }
    }

    pub fn enter(&self, terminal_name: TerminalName, text: String) -> Result<(), Error> {
        let noted = self.story.as_ref().map(|story| (story.lines.clone(), self.host.now() - story.began, text.clone()));
        self.terminal_name(terminal_name).enter(&self.host, text, |code| {
            let Some((lines, at, text)) = noted else { return };
            let mut lines = lines.lock();
            // One more than is kept, to know that there were too many.
            if lines.len() <= REMEMBERED_LINES_MAX {
                let expect = Expect { exit: Exit::Code(code), ..Expect::default() };
                lines.push(Line { at: Some(at), expect, ..Line::new(text.trim()) });
            }
        })
    }

    pub async fn tick(&self, advance: Duration, after: u64) -> Result<Ticked, Error> {
        if self.story.is_some() {
            let (end, working) = (self.host.now() + advance.min(ADVANCE_MAX), std::time::Instant::now());
            while self.host.now() < end && working.elapsed() < TICK_WORK_MAX {
                self.host.sleep_until(end.min(self.host.now() + SLICE)).await;
            }
        }
        // Before the frame, so that the picture has all that a line which has ended did.
        let [terminal, action, cure] = [&self.terminal, &self.action, &self.cure].map(TerminalJob::take_state);
        let frame = self.cluster.frame().await;
        if self.story.is_some() && frame.log_bytes > VIRTUAL_BYTES_MAX {
            return Err(Error::failed("a virtual cluster holds 512 MiB of logs at most; for more, use `tercet up`"));
        }
        let events = self.cluster.events_after(after, 0, Some(EVENTS_MAX)).await.events;
        Ok(Ticked { frame, events, terminal, action, cure })
    }

    /// A scenario with a step for each line that came to its own end.
    pub fn save(&self) -> Result<String, Error> {
        let story = self.story.as_ref().ok_or_else(|| Error::invalid("only a run in `tercet play` can be saved"))?;
        let mut lines = story.lines.lock().clone();
        if lines.len() > REMEMBERED_LINES_MAX {
            return Err(Error::invalid(format!("a run of more than {REMEMBERED_LINES_MAX} lines cannot be saved")));
        }
        // They are in the order in which they ended, so a wait comes after the heal that it waited for.
        let mut latest = None;
        for line in &mut lines {
            latest = latest.max(line.at);
            line.at = latest;
        }
        let mut scenario = story.prologue.clone();
        scenario.steps.extend(lines.into_iter().filter(|line| !line.text.is_empty()).map(|line| Step {
            title: line.text.chars().take(TITLE_CHARACTERS_MAX).collect(),
            at: line.at,
            lines: vec![Line { at: None, ..line }],
            ..Step::default()
        }));
        if scenario.steps.is_empty() {
            return Err(Error::invalid("there is nothing to save yet; run a command first"));
        }
        Ok(scenario.to_toml())
    }
}
