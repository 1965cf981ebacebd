//! Noticing that nobody reads standard output any more, without writing to it.

use std::io;
use std::os::fd::AsFd;

use tercet_shell::commands::Failure;
use tokio::io::Interest;
use tokio::net::unix::pipe::Sender;

/// For a command that may print nothing for long, as `events --follow | head -1` does.
pub async fn while_read(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let hung_up = async {
        // A pipe with no reader counts as being in error. A file cannot be watched, nor hang up.
        // The checked conversion would make the pipe non-blocking for whoever writes to it.
        match io::stdout().as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd_unchecked) {
            Ok(stdout) if stdout.ready(Interest::ERROR).await.is_ok() => {}
            _ => std::future::pending().await,
        }
    };
    tokio::select! {
        biased;
        outcome = command => outcome,
        () = hung_up => Ok(()),
    }
}
