//! Going back to an earlier state, and so sharing a cluster between tests.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use serde_json::json;

use crate::Cluster;
use crate::error::must;

type Slot = Mutex<Option<Cluster>>;

/// A test's turn with a shared cluster. Dropping it resets the cluster; in a panic it first prints the recent events.
#[derive(Debug)]
pub struct Shared(MutexGuard<'static, Option<Cluster>>);

impl Cluster {
    /// One cluster for all the tests of this process that give the same flags. Each finds it as it began, on the same
    /// ports. They take turns, so a test must not ask for it twice.
    #[track_caller]
    pub fn shared(flags: &[&str]) -> Shared {
        static BY_FLAGS: Mutex<BTreeMap<String, &'static Slot>> = Mutex::new(BTreeMap::new());
        let mut all = BY_FLAGS.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = *all.entry(flags.join("\0")).or_insert_with(|| Box::leak(Box::default()));
        drop(all);
        // A test that failed has poisoned the lock, and reset the cluster all the same.
        let mut turn = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if turn.is_none() {
            *turn = Some(Self::start_with(flags));
        }
        Shared(turn)
    }

    /// Keeps the whole cluster's state.
    #[track_caller]
    pub fn snapshot(&self, name: &str) {
        must(self.post("snapshot", json!({"name": name})));
    }

    /// Frees its name and its room.
    #[track_caller]
    pub fn delete_snapshot(&self, name: &str) {
        must(self.post("delete-snapshot", json!({"name": name})));
    }

    /// Goes back to a snapshot, on the same ports.
    #[track_caller]
    pub fn restore(&self, name: &str) {
        must(self.post("restore", json!({"name": name})));
    }

    /// Goes back to how the cluster began, on the same ports.
    #[track_caller]
    pub fn reset(&self) {
        must(self.post("reset", json!({})));
    }
}

impl Deref for Shared {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.0.as_ref().expect("it was started before the turn was given")
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.recent_events());
        }
        if let Err(error) = self.post("reset", json!({})) {
            *self.0 = None;
            assert!(thread::panicking(), "{error}");
        }
    }
}
