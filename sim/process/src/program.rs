//! A user's program, pointed at a cluster.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgrp, kill_process, kill_process_group, test_kill_process_group};
use rustix::termios::tcgetpgrp;
use tercet_api::{ClientSettings, Summary};
use tercet_host::Host;
use tercet_supervisor::security::USERS_VARIABLE;
use tokio::process::{Child, Command};

/// How long a program has to end after it was asked to.
pub const GRACE: Duration = Duration::from_secs(10);
/// Nothing announces that a process group has become empty.
const GROUP_POLL: Duration = Duration::from_millis(20);

pub(super) struct Program {
    child: Child,
    /// Its own process group, which takes in what it forks. In the foreground of a terminal it has none, since
    /// only the foreground group may read from there.
    group: Option<Pid>,
    _watchdog: Option<Watchdog>,
}

/// Kills a process group if this process is killed outright. Dropping it calls that off.
pub struct Watchdog(#[expect(dead_code, reason = "it waits on its standard input until it is dropped")] Child);

impl Watchdog {
    pub fn over(group: Pid) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read -r _; kill -s KILL -- \"-$0\"", &group.as_raw_nonzero().to_string()]);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(command.process_group(0).kill_on_drop(true).spawn()?))
    }
}

/// A cluster, as a program is told of it.
pub struct Target {
    pub summary: Summary,
    pub settings: ClientSettings,
    /// The settings again. A program is given the files, since anyone can read its command line.
    pub(super) java_file: String,
    pub(super) librdkafka_file: String,
}

/// `words` are the program and its arguments.
pub fn command(words: &[OsString], target: &Target) -> Command {
    let Target { summary, settings, java_file, librdkafka_file } = target;
    let places =
        [("{bootstrap}", &summary.bootstrap), ("{client-config}", java_file), ("{librdkafka-config}", librdkafka_file)];
    let filled = |word: &str| places.iter().fold(word.to_owned(), |word, (place, value)| word.replace(place, value));
    let mut command = Command::new(&words[0]);
    command.args(words[1..].iter().map(|word| word.to_str().map_or(word.clone(), |it| filled(it).into())));
    command.env_remove(USERS_VARIABLE).envs(&settings.env).env("TERCET_DIR", &summary.dir).kill_on_drop(true);
    command.envs(["KAFKA_BOOTSTRAP_SERVERS", "SPRING_KAFKA_BOOTSTRAP_SERVERS"].map(|name| (name, &summary.bootstrap)));
    command
}

impl Program {
    pub fn start(words: &[OsString], target: &Target) -> io::Result<Self> {
        let mut command = command(words, target);
        let foreground = File::open("/dev/tty").ok().and_then(|terminal| tcgetpgrp(terminal).ok());
        let has_group = foreground != Some(getpgrp());
        if has_group {
            command.process_group(0);
        }
        let child = command.spawn()?;
        let group = pid_of(&child).filter(|_| has_group);
        Ok(Self { group, child, _watchdog: group.map(Watchdog::over).transpose()? })
    }

    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// A script that started the real program may be the first to go.
    pub async fn all_exited(&mut self, host: &Host) {
        self.exited().await;
        while self.group.is_some_and(|group| test_kill_process_group(group).is_ok()) {
            host.sleep(GROUP_POLL).await;
        }
    }

    pub fn pass_on(&self, signal: Signal) {
        let _ = match (self.group, pid_of(&self.child)) {
            (Some(group), _) => kill_process_group(group, signal),
            // The terminal has sent it Ctrl-C too.
            (None, Some(pid)) if signal != Signal::INT => kill_process(pid, signal),
            (None, _) => Ok(()),
        };
    }

    /// Kills what is left of it, and gives its exit code as a shell would.
    pub async fn end(mut self) -> io::Result<u8> {
        self.pass_on(Signal::KILL);
        Ok(exit_code(self.child.wait().await?))
    }
}

/// As a shell gives it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// `None` once it has been waited for, when its number may be another process's.
pub fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}
