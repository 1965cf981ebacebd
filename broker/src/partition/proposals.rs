//! The ISR changes that leaders want to ask the controller for.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Partition, Proposal};

/// Keeps one commit from holding up the controller for long.
const PER_REQUEST_MAX: usize = 1000;

/// Proposals not yet sent. A partition makes no other until its last is settled.
#[derive(Default)]
pub(crate) struct Proposals {
    unsent: Mutex<Vec<(Weak<Partition>, Proposal)>>,
    submitted: Notify,
}

impl Proposals {
    pub fn submit(&self, partition: Weak<Partition>, proposal: Proposal) {
        self.unsent.lock().push((partition, proposal));
        self.submitted.notify_one();
    }

    /// Waits for proposals that their leaders still stand by.
    pub async fn take(&self) -> Vec<(Arc<Partition>, Proposal)> {
        loop {
            self.submitted.notified().await;
            let unsent = {
                let mut unsent = self.unsent.lock();
                let count = unsent.len().min(PER_REQUEST_MAX);
                if count < unsent.len() {
                    self.submitted.notify_one();
                }
                Vec::from_iter(unsent.drain(..count))
            };
            let live = unsent.into_iter().filter_map(|(partition, proposal)| Some((partition.upgrade()?, proposal)));
            let awaited: Vec<_> = live.filter(|(partition, proposal)| partition.awaits(proposal)).collect();
            if !awaited.is_empty() {
                return awaited;
            }
        }
    }
}
