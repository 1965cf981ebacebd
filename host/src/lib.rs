//! Time, randomness, tasks, disk and network as a node sees them.
//!
//! Brokers, controllers and tools reach the world only through a [`Host`]. The [`live`] host is the
//! operating system. The [`memory`] host is a paused clock, a seed, and a disk and
//! network of its own, and the same code then repeats exactly. That holds only while node code
//! keeps to four habits:
//!
//! - spawn with [`Host::spawn`], never with tokio, so that a kill ends every task;
//! - write `biased;` in each `select!`, which otherwise polls in random order;
//! - iterate ordered maps only;
//! - wait with [`sync::Watch`], since tokio's own `watch` wakes its waiters in random order.

pub mod disk;
#[cfg(unix)]
pub mod live;
pub mod memory;
pub mod net;
mod rope;
pub mod sync;
mod tasks;

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

pub use disk::Disk;
pub use net::{Address, Extent, Network, Region};
use parking_lot::Mutex;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
pub use rope::Rope;
pub use tasks::Task;
use tasks::TaskGroup;
pub use tokio::task::JoinHandle;
/// A point on the monotonic clock. Get one from [`Host::now`].
pub use tokio::time::Instant;

/// One process's view of the world. Clones share everything.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    machine: Arc<dyn Machine>,
    disk: Arc<dyn Disk>,
    network: Arc<dyn Network>,
    random: Mutex<ChaCha8Rng>,
    tasks: TaskGroup,
}

/// What differs between hosts, besides disk and network.
pub trait Machine: Send + Sync {
    /// Milliseconds since 1970.
    fn wall_ms(&self) -> i64;

    fn wall_us(&self) -> i64 {
        self.wall_ms() * 1000
    }

    /// Starts work that may block: on another thread if there are threads, else here and now.
    fn run_blocking(&self, work: Box<dyn FnOnce() + Send>);

    /// Changes what the process logs, if it has a log of its own. Each directive is as in `tercet_broker=debug`.
    fn set_log_filter(&self, _directives: &[String]) {}

    /// Drops `waiter` once no task can run. Only a virtual machine can know that; another drops it at once.
    fn release_when_idle(&self, _waiter: tokio::sync::oneshot::Sender<()>) {}

    /// Where [`Host::aside`] runs its tasks, if there are threads.
    fn runtime_aside(&self) -> Option<tokio::runtime::Handle> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("timed out")]
pub struct TimedOut;

tokio::task_local! {
    static CURRENT: Host;
    static OBSERVING: ();
}

/// Runs a future that only looks. On the memory host its calls take no time and draw no random number, so a run that
/// is observed whenever it is [idle](Host::idle) is the same as one that is not.
pub fn observe<F: Future>(future: F) -> impl Future<Output = F::Output> {
    OBSERVING.scope((), future)
}

pub fn is_observing() -> bool {
    OBSERVING.try_with(|()| ()).is_ok()
}

impl Host {
    pub fn new(machine: Arc<dyn Machine>, disk: Arc<dyn Disk>, network: Arc<dyn Network>, seed: [u8; 32]) -> Self {
        let random = Mutex::new(ChaCha8Rng::from_seed(seed));
        Self(Arc::new(Inner { machine, disk, network, random, tasks: TaskGroup::default() }))
    }

    /// The host that spawned the running task, for libraries that cannot be handed one.
    pub fn current() -> Option<Host> {
        CURRENT.try_with(Host::clone).ok()
    }

    /// Runs `future` with this host as [`Host::current`].
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), future)
    }

    pub fn set_log_filter(&self, directives: &[String]) {
        self.0.machine.set_log_filter(directives);
    }

    pub fn disk(&self) -> &Arc<dyn Disk> {
        &self.0.disk
    }

    pub fn network(&self) -> &Arc<dyn Network> {
        &self.0.network
    }

    pub fn now(&self) -> Instant {
        Instant::now()
    }

    /// Milliseconds since 1970. For timestamps only: time intervals with [`Host::now`].
    pub fn wall_ms(&self) -> i64 {
        self.0.machine.wall_ms()
    }

    /// The same in microseconds, to put in order what happens on several nodes within a millisecond.
    pub fn wall_us(&self) -> i64 {
        self.0.machine.wall_us()
    }

    pub async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    pub async fn sleep_until(&self, deadline: Instant) {
        tokio::time::sleep_until(deadline).await;
    }

    /// On the memory host, waits until every task has done all that it can at this instant.
    pub async fn idle(&self) {
        let (waiter, released) = tokio::sync::oneshot::channel();
        self.0.machine.release_when_idle(waiter);
        let _ = released.await;
    }

    pub async fn timeout<F: Future>(&self, limit: Duration, future: F) -> Result<F::Output, TimedOut> {
        tokio::time::timeout(limit, future).await.map_err(|_| TimedOut)
    }

    pub async fn timeout_at<F: Future>(&self, deadline: Instant, future: F) -> Result<F::Output, TimedOut> {
        tokio::time::timeout_at(deadline, future).await.map_err(|_| TimedOut)
    }

    /// A number in `0..bound`, or 0 if `bound` is 0.
    pub fn random_below(&self, bound: u64) -> u64 {
        self.0.random.lock().random_range(0..bound.max(1))
    }

    pub fn random_bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.random.lock().fill_bytes(&mut bytes);
        bytes
    }

    /// Starts a task that runs until it ends or the host is killed.
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.0.tasks.spawn(self.scope(future))
    }

    /// Starts a task that also ends when the result is dropped.
    pub fn spawn_owned<F>(&self, future: F) -> Task<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        Task::new(self.spawn(future))
    }

    /// Runs work that may hold a thread for long, such as syncing a file.
    pub async fn unblock<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (done, result) = tokio::sync::oneshot::channel();
        self.0.machine.run_blocking(Box::new(move || drop(done.send(work()))));
        match result.await {
            Ok(value) => value,
            // The work was dropped unrun, which happens only while the process ends.
            Err(_) => std::future::pending().await,
        }
    }

    /// Runs `future` where it goes on even while the kernel keeps the other tasks waiting for the disk.
    /// It must not use the disk itself, nor take a lock that is held meanwhile.
    pub async fn aside<F>(&self, future: F) -> F::Output
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let Some(runtime) = self.0.machine.runtime_aside() else { return future.await };
        let task = {
            let _entered = runtime.enter();
            self.spawn_owned(future)
        };
        match task.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(value) => value,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The host has been killed.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    /// Ends every task of this host, as SIGKILL would: none is polled again, and none can start.
    pub fn kill(&self) {
        self.0.tasks.kill();
    }

    /// Holds every task of this host, as SIGSTOP would. Time goes on.
    pub fn pause(&self) {
        self.0.tasks.pause();
    }

    pub fn resume(&self) {
        self.0.tasks.resume();
    }
}
