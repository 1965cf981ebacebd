//! The process's limit on open files.

use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::disk::Descriptors;

/// macOS reports no hard limit, yet refuses more than its kernel allows. Each is tried in turn.
const WANTED_LIMITS: [u64; 3] = [1 << 20, 1 << 16, 10_240];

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
