//! A second thread, for the few tasks that must go on while a system call holds up the first.

use std::cell::Cell;
use std::io;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle};

thread_local!(static IS_HERE: Cell<bool> = const { Cell::new(false) });

/// Started on first use, and kept until the process ends.
pub(super) fn runtime() -> Option<Handle> {
    static STARTED: OnceLock<Option<Handle>> = OnceLock::new();
    let complain =
        |error: &io::Error| tracing::warn!("cannot start the heartbeat thread, so a busy disk can delay them: {error}");
    STARTED.get_or_init(|| start().inspect_err(complain).ok()).clone()
}

/// Whether the caller runs on that thread.
pub(super) fn is_here() -> bool {
    IS_HERE.get()
}

fn start() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(1).build()?;
    let handle = runtime.handle().clone();
    // A runtime must not be dropped inside another, as it would be if the thread could not start.
    let runtime = Box::leak(Box::new(runtime));
    std::thread::Builder::new().name("aside".into()).spawn(|| {
        IS_HERE.set(true);
        runtime.block_on(std::future::pending::<()>());
    })?;
    Ok(handle)
}
