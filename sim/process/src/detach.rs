//! `up --detach`: running the same command again in the background.
//!
//! The child writes to the parent's own standard streams until it is ready, and then lets go of
//! them, so that `$(tercet up --detach)` returns. Its standard input is a socket to the parent: a byte
//! on it says "ready", and its closing before then tells the child to give up.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use tercet_api::Error;

/// Starts the child and waits until it is ready, or else returns its exit code. It has said why.
pub(super) fn spawn() -> Result<Result<(), u8>, Error> {
    let spawn = || -> io::Result<_> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let arguments =
            std::env::args_os().skip(1).map(|word| if word == "--detach" { "--detached".into() } else { word });
        let mut child = Command::new(std::env::current_exe()?).args(arguments).stdin(OwnedFd::from(theirs)).spawn()?;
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
