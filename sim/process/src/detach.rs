//! `up --detach`: running the same command again in the background.
//!
//! The child writes to the parent's own standard streams until it is ready, and then lets go of
//! them, so that `$(tercet up --detach)` returns. Its standard input is a socket to the parent: a byte
//! on it says "ready", and its closing before then tells the child to give up.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use tercet_api::Error;
use tercet_settings::{HIDDEN, is_secret};

const DETACHED: &str = "--detached";
pub(super) const ARGUMENTS_VARIABLE: &str = "TERCET_DETACHED_ARGUMENTS";

/// This process's command line. In the child, as it was typed.
pub fn arguments() -> Vec<OsString> {
    let own = Vec::from_iter(std::env::args_os());
    let typed = std::env::var(ARGUMENTS_VARIABLE).ok().filter(|_| own.iter().any(|word| word == DETACHED));
    typed.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or(own)
}

fn without_secrets(words: &[OsString]) -> impl Iterator<Item = OsString> {
    let before = [&words[0]].into_iter().chain(words);
    words.iter().zip(before).map(|(word, before)| {
        let text = word.to_string_lossy();
        let (name, _) = text.trim_start_matches("--set=").split_once('=').unwrap_or_default();
        let is_secret =
            is_secret(name.trim()) || (before == "--user" || text.starts_with("--user=")) && text.contains(':');
        if is_secret { HIDDEN.into() } else { word.clone() }
    })
}

/// Starts the child and waits until it is ready, or else returns its exit code. It has said why.
pub(super) fn spawn() -> Result<Result<(), u8>, Error> {
    let spawn = || -> io::Result<_> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let words =
            Vec::from_iter(std::env::args_os().map(|word| if word == "--detach" { DETACHED.into() } else { word }));
        let mut command = Command::new(std::env::current_exe()?);
        // Anyone can read a command line, and only its owner a process's environment.
        command.args(without_secrets(&words).skip(1)).env(ARGUMENTS_VARIABLE, serde_json::to_string(&words)?);
        let mut child = command.stdin(OwnedFd::from(theirs)).spawn()?;
        drop(command);
        if ours.read_exact(&mut [0]).is_ok() {
            return Ok(Ok(()));
        }
        let code = child.wait()?.code().and_then(|code| u8::try_from(code).ok());
        Ok(Err(code.filter(|&code| code != 0).unwrap_or(1)))
    };
    spawn().map_err(|error| Error::failed(format!("cannot start the supervisor: {error}")))
}

/// Takes the child out of reach of the terminal's signals.
pub(super) fn leave_session() {
    // This fails only for a process that leads a group, which is out of its parent's already.
    let _ = rustix::process::setsid();
}

/// Lets go of the parent's streams, and tells it that it can exit.
pub(super) fn release_parent() -> Result<(), Error> {
    let release = || -> io::Result<()> {
        let null = File::options().write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stderr(&null)?;
        rustix::io::write(io::stdin(), &[0])?;
        Ok(())
    };
    release().map_err(|error| Error::failed(format!("cannot go into the background: {error}")))
}
