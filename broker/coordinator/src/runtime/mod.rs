//! Runs state machines on the partitions of an internal topic that this broker leads.
//!
//! There is one rule: **a record takes effect when the high watermark passes it.** Only then is it replayed, its
//! request answered and its events reported, because until then a failover can take it back.
//!
//! The rule covers the records that a new leader finds above its high watermark too. The last leader may have
//! acknowledged them, so their state machines answer COORDINATOR_LOAD_IN_PROGRESS until they are committed.

mod load;
mod log;
mod machine;
mod shard;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use log::{Appended, InTransaction, ReplicatedLog, Unread};
pub use machine::{Now, Origin, Output, PendingEvent, StateMachine, Write};
use parking_lot::Mutex;
pub use shard::Shard;
use tercet_host::Task;
use tercet_ids::{LeaderEpoch, Uuid};

/// A topic's id and a leader epoch. When either changes, the partition is loaded again.
pub type Leadership = (Uuid, LeaderEpoch);

/// A [`Shard`] for each partition that is led here.
pub struct Runtime<M: StateMachine>(Mutex<BTreeMap<i32, Running<M>>>);

struct Running<M: StateMachine> {
    leadership: Leadership,
    shard: Arc<Shard<M>>,
    _task: Task,
}

impl<M: StateMachine> Drop for Running<M> {
    fn drop(&mut self) {
        self.shard.close();
    }
}

impl<M: StateMachine> Default for Runtime<M> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<M: StateMachine> Runtime<M> {
    /// Unloads the partitions that are no longer `led`, and loads the new ones, which `open` provides.
    /// `on_loaded` is called once a shard serves all its state machines.
    pub fn assign(
        &self,
        led: BTreeMap<i32, Leadership>,
        open: impl Fn(i32, LeaderEpoch) -> Option<Shard<M>>,
        on_loaded: impl FnOnce(&Arc<Shard<M>>) + Clone + Send + 'static,
    ) {
        let mut shards = self.0.lock();
        shards.retain(|number, running| led.get(number) == Some(&running.leadership));
        for (number, leadership) in led {
            if !shards.contains_key(&number)
                && let Some(shard) = open(number, leadership.1).map(Arc::new)
            {
                shards.insert(number, Running { leadership, _task: shard.start(on_loaded.clone()), shard });
            }
        }
    }

    pub fn stop(&self) {
        self.0.lock().clear();
    }

    pub fn shard(&self, partition: i32) -> Option<Arc<Shard<M>>> {
        self.0.lock().get(&partition).map(|running| running.shard.clone())
    }

    pub fn shards(&self) -> Vec<Arc<Shard<M>>> {
        self.0.lock().values().map(|running| running.shard.clone()).collect()
    }
}
