//! Numbered terminals on one cluster, in each of which a line runs by itself.
//!
//! The playground and a scenario's `terminal` key both use these, which is why a saved session replays exactly.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tercet_admin::Interrupt;
use tercet_api::Error;
use tercet_host::sync::Watch;
use tercet_host::{Host, Instant, Task};
use tercet_shell::commands::{Attached, Look};
use tercet_shell::terminal::{Completion, Terminal};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::CapturedOutput;

pub const TERMINALS: RangeInclusive<u16> = 1..=16;
/// As a line, it interrupts the one that is running.
pub const CTRL_C: &str = "^C";
const COLUMNS: u16 = 100;

pub struct Terminals {
    host: Host,
    cluster: Attached,
    opened: BTreeMap<u16, Slot>,
}

struct Slot {
    /// Locked while a line runs.
    terminal: Arc<Mutex<Terminal>>,
    /// The task ends when the terminals are dropped.
    last: Option<(Run, Task)>,
}

/// A line that has been started.
#[derive(Clone)]
pub struct Run {
    pub terminal: u16,
    pub prompt: String,
    pub line: String,
    pub output: CapturedOutput,
    interrupted: Arc<Watch<bool>>,
    ended: Arc<Watch<Option<(u8, Instant)>>>,
}

impl Terminals {
    pub fn new(host: &Host, cluster: &Attached) -> Self {
        let mut terminals = Self { host: host.clone(), cluster: cluster.clone(), opened: BTreeMap::new() };
        terminals.slot(1);
        terminals
    }

    fn slot(&mut self, number: u16) -> &mut Slot {
        let open = || Slot { terminal: Arc::new(Mutex::new(Terminal::new(&self.host, &self.cluster))), last: None };
        self.opened.entry(number).or_insert_with(open)
    }

    /// For a line that the caller runs itself.
    pub(super) fn take(&mut self, number: u16) -> Result<OwnedMutexGuard<Terminal>, Error> {
        if !TERMINALS.contains(&number) {
            return Err(Error::invalid(format!(
                "there is no terminal {number}; they go from 1 to {}",
                TERMINALS.end()
            )));
        }
        let busy =
            |_| Error::unavailable(format!("a line is running in terminal {number}; wait for it, or interrupt it"));
        self.slot(number).terminal.clone().try_lock_owned().map_err(busy)
    }

    pub fn start(&mut self, number: u16, line: &str, look: Look) -> Result<Run, Error> {
        let mut terminal = self.take(number)?;
        let (output, interrupted, ended) = Default::default();
        let run =
            Run { terminal: number, prompt: terminal.prompt(), line: line.to_owned(), output, interrupted, ended };
        let (mut console, interrupted) = (run.output.console(), run.interrupted.clone());
        console.stdout = console.stdout.terminal(Some(COLUMNS));
        console.stdin = console.stdin.interrupts(move || {
            let interrupted = interrupted.clone();
            Box::pin(async move { interrupted.wait_map(|&is| is.then_some(Interrupt::CtrlC)).await })
        });
        let (running, host) = (run.clone(), self.host.clone());
        let task = self.host.spawn_owned(async move {
            let code = terminal.run(&running.line, &console, look).await;
            drop(terminal);
            running.ended.set(Some((code, host.now())));
        });
        self.slot(number).last = Some((run.clone(), task));
        Ok(run)
    }

    pub fn interrupt(&self, number: u16) {
        self.running().filter(|run| run.terminal == number).for_each(|run| run.interrupted.set(true));
    }

    pub fn running(&self) -> impl Iterator<Item = &Run> {
        self.opened.values().filter_map(|slot| Some(&slot.last.as_ref()?.0)).filter(|run| run.end().is_none())
    }

    /// `None` while a line runs there.
    pub fn prompt(&self, number: u16) -> Option<String> {
        Some(self.opened.get(&number)?.terminal.try_lock().ok()?.prompt())
    }

    pub fn complete(&self, before: &str) -> Option<Completion> {
        Some(self.opened.get(&1)?.terminal.try_lock().ok()?.complete(before))
    }
}

impl Run {
    /// Its exit code, and when it ended.
    pub fn end(&self) -> Option<(u8, Instant)> {
        self.ended.get()
    }

    pub(super) async fn wait(&self) {
        self.ended.wait_for(Option::is_some).await;
    }
}
