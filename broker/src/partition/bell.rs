//! How one waiting request hears of changes in many partitions.

use std::sync::{Arc, Weak};

use tokio::sync::Notify;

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

#[derive(Default)]
pub(super) struct Bells(Vec<Weak<Bell>>);

impl Bells {
    pub fn add(&mut self, bell: &Arc<Bell>) {
        // A partition that never changes would otherwise collect every fetch that timed out on it.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|bell| bell.strong_count() > 0);
        }
        self.0.push(Arc::downgrade(bell));
    }

    pub fn ring(&mut self) {
        self.0.retain(|bell| bell.upgrade().inspect(|bell| bell.0.notify_one()).is_some());
    }
}
