//! The signals that ask a process to stop.

use std::io;

use tercet_api::Error;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Catches Ctrl-C, SIGTERM and the loss of the terminal from the moment it is made.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl StopSignals {
    pub fn catch() -> Result<Self, Error> {
        let signal = |kind| signal(kind).map_err(|error| Error::failed(format!("cannot catch signals: {error}")));
        // `nohup` ignores SIGHUP and takes standard output off the terminal; catching it would undo that.
        let on_terminal = io::IsTerminal::is_terminal(&io::stdout());
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: on_terminal.then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    pub async fn next(&mut self) {
        self.which().await;
    }

    pub(crate) async fn which(&mut self) -> rustix::process::Signal {
        let hangup = async {
            match &mut self.hangup {
                Some(hangup) => hangup.recv().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            _ = self.interrupt.recv() => rustix::process::Signal::INT,
            _ = self.terminate.recv() => rustix::process::Signal::TERM,
            _ = hangup => rustix::process::Signal::HUP,
        }
    }
}
