//! One start of the user's program, with all that it forks.

mod capture;

use std::ffi::OsString;
use std::process::Stdio;
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tercet_process::program::{Target, Watchdog, command, exit_code, pid_of};
use tokio::process::Child;

pub use self::capture::Capture;

/// What it forks inherits this variable, and is found by it even after leaving the process group.
const MARK_VARIABLE: &str = "TERCET_PROCESS";

/// Dropping it kills all of it.
pub struct Program {
    child: Child,
    /// `None` once nothing is left in it, since its number may then be given to another.
    group: Option<Pid>,
    /// `NAME=value`.
    mark: String,
    /// A process that has outlived the first, as last seen.
    survivor: Option<Pid>,
    watchdog: Option<Watchdog>,
    pub output: Capture,
}

impl Program {
    /// `mark` must be unique on this machine.
    pub fn start(words: &[OsString], target: &Target, incident: &str, mark: &str) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut command = command(words, target);
        command.env("TERCET_INCIDENT", incident).env(MARK_VARIABLE, mark).process_group(0);
        // Python would hold back its output on a pipe, and lose it to a SIGKILL.
        command.env("PYTHONUNBUFFERED", "1");
        let child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let (group, mark) = (pid_of(&child), format!("{MARK_VARIABLE}={mark}"));
        let output = Capture::hiding(target.settings.librdkafka.get("sasl.password"));
        let mut program = Self { child, group, mark, survivor: None, watchdog: None, output };
        program.output.follow(reader)?;
        program.watchdog = group.map(Watchdog::over).transpose()?;
        Ok(program)
    }

    /// Its exit code, once it has failed, or has ended with all that it forked. A script that starts the real program
    /// in the background may be the first to go.
    pub fn exit_code(&mut self) -> Option<u8> {
        self.first_exit_code().filter(|&code| code != 0 || self.is_gone())
    }

    /// That of the process that was started, whatever it has forked.
    pub fn first_exit_code(&mut self) -> Option<u8> {
        self.child.try_wait().map_or(Some(1), |status| status.map(exit_code))
    }

    pub fn is_gone(&mut self) -> bool {
        if matches!(self.child.try_wait(), Ok(None)) {
            return false;
        }
        self.survivor = self.survivor.filter(|&pid| self.has_mark(pid)).or_else(|| self.marked().next());
        self.survivor.is_none()
    }

    pub fn signal(&self, signal: Signal) {
        let Some(group) = self.group else { return };
        // These fail only for a process that has just ended.
        let _ = kill_process_group(group, signal);
        let has_left_group = |&pid: &Pid| rustix::process::getpgid(Some(pid)).is_ok_and(|own| own != group);
        self.marked().filter(has_left_group).for_each(|pid| _ = kill_process(pid, signal));
    }

    pub fn kill(&mut self) {
        // Or one could fork between being found and being killed.
        self.signal(Signal::STOP);
        self.signal(Signal::KILL);
        (self.group, self.watchdog) = (None, None);
    }

    /// Empty where there is no `/proc`.
    fn marked(&self) -> impl Iterator<Item = Pid> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        pids.filter(|&pid| self.has_mark(pid))
    }

    fn has_mark(&self, pid: Pid) -> bool {
        let variables = fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
        variables.split(|&byte| byte == 0).any(|variable| variable == self.mark.as_bytes())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.kill();
    }
}
