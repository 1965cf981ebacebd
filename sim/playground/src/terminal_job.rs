//! A terminal that runs a line in the background, and keeps its output until the page fetches it.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tercet_admin::Interrupt;
use tercet_api::Error;
use tercet_host::sync::Watch;
use tercet_host::{Host, Task};
use tercet_shell::commands::Look;
use tercet_shell::terminal::Terminal;
use tercet_simulator::scenario::CapturedOutput;

const COLUMNS: u16 = 100;

pub(super) struct TerminalJob {
    state: Arc<Mutex<JobState>>,
    /// Ends the line when the terminal is dropped.
    task: Mutex<Option<Task>>,
}

struct JobState {
    /// `None` while a line has it.
    terminal: Option<Terminal>,
    prompt: String,
    exit_code: u8,
    captured: CapturedOutput,
    interrupted: Arc<Watch<bool>>,
}

#[derive(Serialize)]
pub(super) struct TerminalState {
    output: String,
    running: bool,
    exit_code: u8,
    prompt: String,
}

#[derive(Serialize)]
pub(super) struct Completion {
    stem: String,
    candidates: Vec<String>,
}

impl TerminalJob {
    pub fn new(terminal: Terminal) -> Self {
        let (prompt, terminal) = (terminal.prompt(), Some(terminal));
        let state = JobState {
            terminal,
            prompt,
            exit_code: 0,
            captured: CapturedOutput::default(),
            interrupted: Arc::default(),
        };
        Self { state: Arc::new(Mutex::new(state)), task: Mutex::default() }
    }

    /// Output of the last line that was never fetched is dropped. `ended` gets the exit code of a line
    /// that was not interrupted.
    pub fn enter(&self, host: &Host, line: String, ended: impl FnOnce(u8) + Send + 'static) -> Result<(), Error> {
        let mut state = self.state.lock();
        let busy = || Error::unavailable("a line is still running; wait for it, or interrupt it");
        let mut terminal = state.terminal.take().ok_or_else(busy)?;
        (state.captured, state.interrupted) = Default::default();
        let (mut console, interrupted, watched) =
            (state.captured.console(), state.interrupted.clone(), state.interrupted.clone());
        console.stdout = console.stdout.terminal(Some(COLUMNS));
        console.stdin = console.stdin.interrupts(move || {
            let watched = watched.clone();
            Box::pin(async move { watched.wait_map(|&is| is.then_some(Interrupt::CtrlC)).await })
        });
        let state = self.state.clone();
        *self.task.lock() = Some(host.spawn_owned(async move {
            let code = terminal.run(&line, &console, Look::default()).await;
            if !interrupted.get() {
                ended(code);
            }
            let mut state = state.lock();
            (state.exit_code, state.prompt, state.terminal) = (code, terminal.prompt(), Some(terminal));
        }));
        Ok(())
    }

    pub fn interrupt(&self) {
        self.state.lock().interrupted.set(true);
    }

    pub fn complete(&self, before: &str) -> Completion {
        let found = self.state.lock().terminal.as_ref().map(|terminal| terminal.complete(before));
        let (start, candidates) = found.map_or((before.len(), Vec::new()), |it| (it.start, it.candidates));
        Completion { stem: before.get(..start).unwrap_or(before).to_owned(), candidates }
    }

    pub fn take_state(&self) -> TerminalState {
        let JobState { terminal, prompt, exit_code, captured, .. } = &*self.state.lock();
        TerminalState {
            output: captured.take(),
            running: terminal.is_none(),
            exit_code: *exit_code,
            prompt: prompt.clone(),
        }
    }
}
