//! How one waiting request hears of changes in many partitions.

use std::sync::{Arc, Weak};

use tokio::sync::Notify;

/// It is rung under a partition's lock, so it must not look at the partition.
pub(crate) trait Ring: Send + Sync + 'static {
    fn ring(&self);
}

#[derive(Default)]
pub(crate) struct Bell(Notify);

impl Bell {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Returns once the bell has rung since the last call, so nothing is missed between two calls.
    pub async fn rung(&self) {
        self.0.notified().await;
    }
}

impl Ring for Bell {
    fn ring(&self) {
        self.0.notify_one();
    }
}

#[derive(Default)]
pub(super) struct Bells(Vec<Weak<dyn Ring>>);

impl Bells {
    pub fn add<R: Ring>(&mut self, bell: &Arc<R>) {
        // A partition that never changes would otherwise collect every fetch that timed out on it.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|bell| bell.strong_count() > 0);
        }
        self.0.push(Arc::<R>::downgrade(bell));
    }

    pub fn ring(&mut self) {
        self.0.retain(|bell| bell.upgrade().inspect(|bell| bell.ring()).is_some());
    }
}
