//! The process's limit on open files.

use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::disk::Descriptors;

/// macOS reports no hard limit, yet refuses more than its kernel allows. Each is tried in turn.
const WANTED_LIMITS: [u64; 3] = [1 << 20, 1 << 16, 10_240];
/// Room for this many costs the kernel 128 KiB.
const RESERVED: u64 = 1 << 14;

static LIMIT: AtomicU64 = AtomicU64::new(u64::MAX);
static FILES: AtomicU64 = AtomicU64::new(0);

/// Raises the soft limit as far as the hard one allows. Children inherit it.
pub(super) fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = WANTED_LIMITS.map(|limit| limit.min(maximum.unwrap_or(u64::MAX))).into_iter();
    let mut gains = wanted.filter(|&limit| current.is_some_and(|current| limit > current));
    let raised = gains.find(|&limit| setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok());
    LIMIT.store(raised.or(current).unwrap_or(u64::MAX), Ordering::Relaxed);
}

/// Once a process has threads, Linux holds up an `open` for tens of milliseconds whenever it doubles the table of
/// descriptors, and a node's every request with it. The table never shrinks, so this grows it before there are any.
pub(super) fn reserve() {
    let last = RESERVED.min(LIMIT.load(Ordering::Relaxed)).saturating_sub(1);
    drop(rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), last as i32));
}

pub(super) fn now() -> Descriptors {
    Descriptors { limit: LIMIT.load(Ordering::Relaxed), files: FILES.load(Ordering::Relaxed) }
}

/// Counts one open file for as long as it lives.
pub(super) struct Counted(());

impl Counted {
    pub fn new() -> Self {
        FILES.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        FILES.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn a_runtime_starts_with_room_for_many_descriptors() {
        crate::live::runtime().unwrap();
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let room = status.lines().find_map(|line| line.strip_prefix("FDSize:")).unwrap();
        assert!(room.trim().parse::<u64>().unwrap() >= super::RESERVED.min(super::now().limit), "{room}");
    }
}
