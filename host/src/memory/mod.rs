//! A host made of memory: a paused clock, one seed, and a disk and network that exist only here.

mod disk;
mod network;
mod tree;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

pub use disk::MemoryDisk;
use network::{MemoryNetwork, Switch};
use parking_lot::Mutex;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::sync::oneshot;

use crate::{Host, Instant, Machine, Network};

/// 2026-01-01T00:00:00Z, when every virtual run begins.
pub const EPOCH_MS: i64 = 1_767_225_600_000;

thread_local!(static IDLE_WAITERS: RefCell<VecDeque<oneshot::Sender<()>>> = RefCell::default());

/// The runtime that a [`World`] runs on. Its clock jumps to the next timer whenever no task can run.
pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).on_thread_park(release_one).build()
}

/// One at a time, since each may give the tasks more to do.
fn release_one() {
    let waiter = IDLE_WAITERS.with_borrow_mut(|waiters| {
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.pop_front()
    });
    drop(waiter);
}

/// What the machines of one run share. Clones share it too.
#[derive(Clone)]
pub struct World(Arc<Shared>);

struct Shared {
    began: Instant,
    random: Mutex<ChaCha8Rng>,
    switch: Switch,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let random = Mutex::new(ChaCha8Rng::seed_from_u64(seed));
        Self(Arc::new(Shared { began: Instant::now(), random, switch: Switch::default() }))
    }

    pub fn disk(&self) -> Arc<MemoryDisk> {
        Arc::new(MemoryDisk::new(self.machine()))
    }

    pub fn machine(&self) -> Arc<dyn Machine> {
        Arc::new(Clock(self.0.began))
    }

    /// The network as the machine called `name` sees it.
    pub fn network(&self, name: &str) -> Arc<dyn Network> {
        Arc::new(MemoryNetwork::new(self.clone(), name))
    }

    /// A new process on the machine called `name`.
    pub fn host(&self, name: &str, disk: Arc<MemoryDisk>) -> Host {
        Host::new(self.machine(), disk, self.network(name), self.seed())
    }

    pub fn seed(&self) -> [u8; 32] {
        let mut seed = [0; 32];
        self.0.random.lock().fill_bytes(&mut seed);
        seed
    }

    /// A number in `0..bound`, or 0 if `bound` is 0.
    pub fn random_below(&self, bound: u64) -> u64 {
        self.0.random.lock().random_range(0..bound.max(1))
    }
}

struct Clock(Instant);

impl Machine for Clock {
    fn wall_ms(&self) -> i64 {
        EPOCH_MS + (Instant::now() - self.0).as_millis() as i64
    }

    fn run_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }

    fn release_when_idle(&self, waiter: oneshot::Sender<()>) {
        IDLE_WAITERS.with_borrow_mut(|waiters| waiters.push_back(waiter));
    }
}
