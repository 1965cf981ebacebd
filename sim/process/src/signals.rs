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

/// `nohup` ignores SIGHUP, and catching it would undo that. Only Linux says which signals are ignored. Elsewhere the
/// sign is that `nohup` takes standard output off the terminal.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or_else(|| !io::IsTerminal::is_terminal(&io::stdout()), |signals| signals & 1 == 1)
}

impl StopSignals {
    pub fn catch() -> Result<Self, Error> {
        let signal = |kind| signal(kind).map_err(|error| Error::failed(format!("cannot catch signals: {error}")));
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: (!is_under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?,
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
