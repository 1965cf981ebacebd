//! How one waiting request hears of changes in many partitions.

use std::sync::{Arc, Weak};

use tokio::sync::Notify;

/// It is woken under a partition's lock, so it must not look at the partition.
pub(crate) trait Wake: Send + Sync + 'static {
    fn wake(&self);
}

#[derive(Default)]
pub(crate) struct Waiter(Notify);

impl Waiter {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Returns once the waiter has been woken since the last call, so nothing is missed between two calls.
    pub async fn woken(&self) {
        self.0.notified().await;
    }
}

impl Wake for Waiter {
    fn wake(&self) {
        self.0.notify_one();
    }
}

#[derive(Default)]
pub(crate) struct Waiters(Vec<Weak<dyn Wake>>);

impl Waiters {
    pub fn add<R: Wake>(&mut self, waiter: &Arc<R>) {
        // A partition that never changes would otherwise collect every fetch that timed out on it.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|waiter| waiter.strong_count() > 0);
        }
        self.0.push(Arc::<R>::downgrade(waiter));
    }

    pub fn wake(&mut self) {
        self.0.retain(|waiter| waiter.upgrade().inspect(|waiter| waiter.wake()).is_some());
    }
}
