//! Waiting for a value to change, with waiters woken in the order they came.
//!
//! tokio's `Notify`, `oneshot`, `mpsc`, `Mutex` and `Semaphore` are already repeatable.

use parking_lot::Mutex;
use tokio::sync::Notify;

/// A value that tasks can wait on. Share it in an `Arc`.
#[derive(Debug, Default)]
pub struct Watch<T> {
    value: Mutex<T>,
    changed: Notify,
}

impl<T> Watch<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: Notify::new() }
    }

    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.value.lock().clone()
    }

    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.value.lock())
    }

    pub fn set(&self, value: T) {
        self.update(|old| *old = value);
    }

    /// Changes the value in place and wakes every waiter.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.value.lock());
        self.changed.notify_waiters();
        result
    }

    /// Waits until `pick` returns something, trying the present value first.
    pub async fn wait_map<R>(&self, mut pick: impl FnMut(&T) -> Option<R>) -> R {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = self.read(&mut pick) {
                return found;
            }
            changed.await;
        }
    }

    pub async fn wait_for(&self, mut holds: impl FnMut(&T) -> bool) {
        self.wait_map(|value| holds(value).then_some(())).await;
    }
}
