//! Starting, pausing, killing and stopping the program.

use std::ffi::OsString;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use rustix::process::Signal;
use tercet_api::Evict;
use tercet_checker::application::{Ending, Exchange, Process};
use tercet_process::program::GRACE;

use super::{Halt, Run};
use crate::program::Program;

/// For a killed process to go, and for the last of its output to be read.
const DYING_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Started {
    program: Program,
    pub process: Process,
    ignored_sigterm: bool,
}

impl Started {
    fn end(&mut self, ending: Ending, now_us: i64) {
        self.program.kill();
        if self.process.ended_us.is_none() {
            (self.process.ending, self.process.ended_us) = (ending, Some(now_us));
        }
    }

    fn is_alive(&self) -> bool {
        self.process.ended_us.is_none()
    }

    fn is_zombie(&self) -> bool {
        self.process.paused_us.is_some()
    }
}

impl Run<'_> {
    pub(super) fn launch(&self, words: &[OsString]) -> Result<Program, Halt> {
        let mark = format!("{:016x}", self.host().random_below(u64::MAX));
        Program::start(words, &self.target, self.name(), &mark).map_err(|error| Halt::Unusable {
            problem: format!("cannot start {}: {error}; check its path and permissions", words[0].display()),
            last_lines: Vec::new(),
        })
    }

    pub(super) fn start_program(&self) -> Result<(), Halt> {
        let process = Process { started_us: self.host().wall_us(), ..Process::default() };
        let program = self.launch(&self.setup.args.command)?;
        self.started.borrow_mut().push(Started { program, process, ignored_sigterm: false });
        Ok(())
    }

    pub(super) fn note_exits(&self) {
        for started in self.started.borrow_mut().iter_mut().filter(|it| it.is_alive()) {
            if let Some(code) = started.program.exit_code() {
                // A zombie may take its successor's place, or hold a port that the successor needs.
                let ending = if self.has_zombie.get() { Ending::Killed } else { Ending::Exited(code) };
                started.end(ending, self.host().wall_us());
            }
        }
    }

    /// `None` while the process that was started last is alive.
    pub(super) fn last_ending(&self) -> Option<Ending> {
        self.started.borrow().last().filter(|it| !it.is_alive()).map(|it| it.process.ending)
    }

    /// By itself.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.last_ending(), Some(Ending::Exited(_)))
    }

    /// Whether a process that is no zombie is alive.
    pub(super) fn is_running(&self) -> bool {
        self.started.borrow().iter().any(|it| it.is_alive() && !it.is_zombie())
    }

    pub(super) fn last_start_us(&self) -> i64 {
        self.started.borrow().last().map_or(0, |it| it.process.started_us)
    }

    pub(super) async fn kill_program(&self) -> Result<(), Halt> {
        self.kill(|_| true).await?;
        self.take_for_dead().await;
        Ok(())
    }

    async fn kill(&self, is_chosen: fn(&Started) -> bool) -> Result<(), Halt> {
        let now_us = self.host().wall_us();
        self.started.borrow_mut().iter_mut().filter(|it| is_chosen(it)).for_each(|it| it.end(Ending::Killed, now_us));
        let is_gone = || self.started.borrow_mut().iter_mut().filter(|it| is_chosen(it)).all(|it| it.program.is_gone());
        self.until(DYING_LIMIT, is_gone).await.map(drop)
    }

    pub(super) async fn pause_program(&self) {
        self.has_zombie.set(true);
        for started in self.started.borrow_mut().iter_mut().filter(|it| it.is_alive() && !it.is_zombie()) {
            started.program.signal(Signal::STOP);
            started.process.paused_us = Some(self.host().wall_us());
        }
        self.take_for_dead().await;
    }

    pub(super) fn resume_program(&self) {
        for started in self.started.borrow_mut().iter_mut().filter(|it| it.is_alive() && it.is_zombie()) {
            started.process.resumed_us.get_or_insert(self.host().wall_us());
            started.program.signal(Signal::CONT);
        }
    }

    /// Does now what the timeouts of its sessions and transactions would do later.
    pub(super) async fn take_for_dead(&self) {
        let (groups, ids) = (self.activity().groups.clone(), self.activity().transactional_ids.clone());
        // If one fails, that timeout is waited out.
        for group in groups {
            let _ = self.attached.control.call(&Evict { group, member: None }).await;
        }
        for id in ids {
            let _ = self.client.fence_producer(&id).await;
        }
        self.observer.borrow_mut().activity.forget_unsettled();
    }

    /// One that woke and joined again may have fenced its successor, or may hold its partitions. Then both go.
    pub(super) async fn end_zombies(&self) -> Result<(), Halt> {
        self.kill(Started::is_zombie).await?;
        let resumed_us = self.started.borrow().iter().filter_map(|it| it.process.resumed_us).min();
        let is_claim = |it: &Exchange| {
            resumed_us.is_some_and(|resumed_us| it.request.at_us >= resumed_us)
                && (it.may_join() || it.is(ApiKey::InitProducerId))
        };
        let has_claimed = self.observer.borrow().exchanges().iter().any(is_claim);
        if has_claimed || self.has_zombie.get() && !self.is_running() {
            self.kill_program().await?;
        }
        self.has_zombie.set(false);
        Ok(())
    }

    /// Returns how the last process ended.
    pub(super) async fn stop_program(&self) -> Result<Ending, Halt> {
        self.look()?;
        if let Some(last) = self.started.borrow_mut().last_mut().filter(|it| it.is_alive()) {
            // From here on, no exit is a crash.
            (last.process.ending, last.process.ended_us) = (Ending::Stopped, Some(i64::MAX));
            last.program.signal(Signal::TERM);
        }
        let is_gone = || self.started.borrow_mut().iter_mut().all(|it| it.program.is_gone());
        let in_time = self.until(GRACE, is_gone).await?;
        if let Some(last) = self.started.borrow_mut().last_mut().filter(|it| it.process.ending == Ending::Stopped) {
            (last.ignored_sigterm, last.process.ended_us) = (!in_time, Some(self.host().wall_us()));
        }
        self.finish_processes().await?;
        Ok(self.last_ending().unwrap_or_default())
    }

    async fn finish_processes(&self) -> Result<(), Halt> {
        self.kill(|_| true).await?;
        self.until(DYING_LIMIT, || self.started.borrow().iter().all(|it| it.program.output.is_complete())).await?;
        self.started.borrow_mut().iter_mut().for_each(|it| it.process.last_lines = it.program.output.last_lines());
        Ok(())
    }

    /// `problem` follows the program's name.
    pub(super) async fn unusable(&self, problem: String) -> Halt {
        if let Err(halt) = self.finish_processes().await {
            return halt;
        }
        let last_lines = self.started.borrow().last().map(|it| it.process.last_lines.clone()).unwrap_or_default();
        Halt::Unusable { problem: format!("{} {problem}", self.setup.args.command[0].display()), last_lines }
    }

    pub(super) fn output(&self) -> String {
        let texts = Vec::from_iter(self.started.borrow().iter().map(|it| it.program.output.text()));
        texts.join("[started again]\n")
    }

    /// What is no finding, and yet worth knowing.
    pub(super) fn notes(&self) -> Vec<String> {
        let (started, mut notes) = (self.started.borrow(), Vec::new());
        if started.iter().any(|it| it.ignored_sigterm) {
            notes.push(format!("It did not end within {} s of SIGTERM, and was killed.", GRACE.as_secs()));
        }
        if started.iter().any(|it| it.program.output.is_flood()) {
            notes.push(
                "It flooded its output, so that was read slowly, and only the start and the end are kept.".to_owned(),
            );
        }
        notes
    }
}
