//! The tasks of one process, kept together so that they can all be ended at once.

use std::collections::BTreeMap;
use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinError, JoinHandle};

#[derive(Default)]
pub(crate) struct TaskGroup(Arc<Mutex<Members>>);

#[derive(Default)]
struct Members {
    killed: bool,
    /// While the group is paused, the tasks that would have run, by spawn number.
    held: Option<BTreeMap<u64, Waker>>,
    spawned: u64,
    /// By spawn number, so that a kill drops tasks in the same order on every run.
    running: BTreeMap<u64, Option<AbortHandle>>,
}

/// Takes a task off the list when its future is dropped.
struct Membership {
    group: Arc<Mutex<Members>>,
    number: u64,
}

impl Membership {
    fn is_held(&self, context: &Context<'_>) -> bool {
        self.group.lock().held.as_mut().map(|held| held.insert(self.number, context.waker().clone())).is_some()
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.group.lock().running.remove(&self.number);
    }
}

impl TaskGroup {
    pub(crate) fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let number = {
            let mut members = self.0.lock();
            members.spawned += 1;
            let number = members.spawned;
            members.running.insert(number, None);
            number
        };
        let membership = Membership { group: self.0.clone(), number };
        // Boxed, or each layer of wrapping would hold a copy of a large future.
        let future = Box::pin(future);
        // Not under the lock: a runtime that is shutting down drops the future at once.
        let handle = tokio::spawn(async move {
            let (membership, mut future) = (membership, future);
            poll_fn(|context| if membership.is_held(context) { Poll::Pending } else { future.as_mut().poll(context) })
                .await
        });
        let mut members = self.0.lock();
        if members.killed {
            drop(members);
            handle.abort();
        } else if let Some(slot) = members.running.get_mut(&number) {
            *slot = Some(handle.abort_handle());
        }
        handle
    }

    pub(crate) fn kill(&self) {
        let running = {
            let mut members = self.0.lock();
            members.killed = true;
            std::mem::take(&mut members.running)
        };
        running.into_values().flatten().for_each(|task| task.abort());
    }

    pub(crate) fn pause(&self) {
        self.0.lock().held.get_or_insert_default();
    }

    pub(crate) fn resume(&self) {
        let held = self.0.lock().held.take();
        held.into_iter().flatten().for_each(|(_, task)| task.wake());
    }
}

/// A task that ends when this value is dropped.
#[must_use = "dropping a Task ends it"]
pub struct Task<T = ()>(JoinHandle<T>);

impl<T> Task<T> {
    pub(crate) fn new(handle: JoinHandle<T>) -> Self {
        Self(handle)
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context)
    }
}
