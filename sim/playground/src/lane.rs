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
use tercet_simulator::scenario::Tape;

const COLUMNS: u16 = 100;

pub(super) struct Lane {
    desk: Arc<Mutex<Desk>>,
    /// Ends the line when the lane is dropped.
    task: Mutex<Option<Task>>,
}

struct Desk {
    /// `None` while a line has it.
    terminal: Option<Terminal>,
    prompt: String,
    exit_code: u8,
    tape: Tape,
    interrupted: Arc<Watch<bool>>,
}

#[derive(Serialize)]
pub(super) struct LaneState {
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

impl Lane {
    pub fn new(terminal: Terminal) -> Self {
        let (prompt, terminal) = (terminal.prompt(), Some(terminal));
        let desk = Desk { terminal, prompt, exit_code: 0, tape: Tape::default(), interrupted: Arc::default() };
        Self { desk: Arc::new(Mutex::new(desk)), task: Mutex::default() }
    }

    /// Output of the last line that was never fetched is dropped. `ended` gets the exit code of a line
    /// that was not interrupted.
    pub fn enter(&self, host: &Host, line: String, ended: impl FnOnce(u8) + Send + 'static) -> Result<(), Error> {
        let mut desk = self.desk.lock();
        let busy = || Error::unavailable("a line is still running; wait for it, or interrupt it");
        let mut terminal = desk.terminal.take().ok_or_else(busy)?;
        (desk.tape, desk.interrupted) = Default::default();
        let (mut console, interrupted, watched) =
            (desk.tape.console(), desk.interrupted.clone(), desk.interrupted.clone());
        console.stdout = console.stdout.terminal(Some(COLUMNS));
        console.stdin = console.stdin.interrupts(move || {
            let watched = watched.clone();
            Box::pin(async move { watched.wait_map(|&is| is.then_some(Interrupt::CtrlC)).await })
        });
        let desk = self.desk.clone();
        *self.task.lock() = Some(host.spawn_owned(async move {
            let code = terminal.run(&line, &console, Look::default()).await;
            if !interrupted.get() {
                ended(code);
            }
            let mut desk = desk.lock();
            (desk.exit_code, desk.prompt, desk.terminal) = (code, terminal.prompt(), Some(terminal));
        }));
        Ok(())
    }

    pub fn interrupt(&self) {
        self.desk.lock().interrupted.set(true);
    }

    pub fn complete(&self, before: &str) -> Completion {
        let found = self.desk.lock().terminal.as_ref().map(|terminal| terminal.complete(before));
        let (start, candidates) = found.map_or((before.len(), Vec::new()), |it| (it.start, it.candidates));
        Completion { stem: before.get(..start).unwrap_or(before).to_owned(), candidates }
    }

    pub fn take_state(&self) -> LaneState {
        let Desk { terminal, prompt, exit_code, tape, .. } = &*self.desk.lock();
        LaneState { output: tape.take(), running: terminal.is_none(), exit_code: *exit_code, prompt: prompt.clone() }
    }
}
