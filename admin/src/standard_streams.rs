//! The console of a process: its own streams, and the signals that interrupt it.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use futures_util::future::{self, BoxFuture, FutureExt};
use tokio::signal::unix::{SignalKind, signal};

use crate::{Console, Input, Interrupt, Output};

impl Console {
    /// The streams of this process.
    pub fn standard() -> Self {
        Self {
            stdin: Input::new(tokio::io::stdin()).terminal(io::stdin().is_terminal()).interrupts(catch_signals),
            stdout: Output::new(tokio::io::stdout()).terminal(terminal_width(io::stdout())),
            stderr: Output::new(tokio::io::stderr()).terminal(terminal_width(io::stderr())),
        }
    }
}

fn terminal_width(stream: impl AsFd + IsTerminal) -> Option<u16> {
    // A terminal that nobody has sized reports no columns.
    let columns = || rustix::termios::tcgetwinsize(&stream).ok().map(|size| size.ws_col).filter(|&columns| columns > 0);
    stream.is_terminal().then(|| columns().unwrap_or(80))
}

fn catch_signals() -> BoxFuture<'static, Interrupt> {
    let (Ok(mut ctrl_c), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) else {
        return future::pending().boxed();
    };
    Box::pin(async move {
        tokio::select! {
            biased;
            _ = ctrl_c.recv() => Interrupt::CtrlC,
            _ = terminate.recv() => Interrupt::Terminate,
        }
    })
}
