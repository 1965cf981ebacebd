//! Link and disk faults, as wrappers around a host's network and disk. Both hosts use these.
//!
//! The wrappers consult a [`Table`]. A node has its first table before it runs, and gets later ones
//! from the supervisor by calls of their own, which no fault holds.

mod client_id;
mod disk;
mod link;
mod network;
mod stream;
mod table;
pub mod unsynced;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use client_id::CLIENT_ID_BYTES_MAX;
pub use disk::{DISK_FAILED, DISK_FULL};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use table::{DiskEffect, DiskFault, LinkEffect, LinkFault, Peer, Table, Way};
use tercet_host::disk::Open;
use tercet_host::net::Service;
use tercet_host::sync::Watch;
use tercet_host::{Address, Disk, Host, Instant, Machine, Network};
use tercet_proto::rules::{self, Hits};
use unsynced::Unsynced;

/// By fault id.
pub type HitCounts = BTreeMap<u64, u64>;

const METHODS: &str = "/tercet.v1.FaultInjection/";

/// What one process's wrappers start from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InjectionConfig {
    pub table: Table,
    /// The node's own directory. Disk faults touch nothing outside it.
    pub dir: PathBuf,
    /// Where the wrappers note what has to outlast the process.
    pub notes: PathBuf,
    /// Calls to these do not wait for a slow disk.
    pub heartbeats_to: Vec<Address>,
}

/// What one process's wrappers share.
struct Injector {
    table: Watch<Table>,
    hits: Mutex<HitCounts>,
    dir: PathBuf,
    notes: PathBuf,
    heartbeats_to: Vec<Address>,
    /// The disk itself.
    disk: Arc<dyn Disk>,
    /// For its random numbers.
    rng: Host,
    unsynced: Mutex<Unsynced>,
    attach_service: Option<Arc<dyn Service>>,
    /// No less than what `dir` holds. `None` until a limit on that has made it worth measuring.
    used_bytes: Mutex<Option<u64>>,
    /// When a slow disk will have finished the latest write, by fault id.
    written_at: Mutex<BTreeMap<u64, Instant>>,
    /// Messages take turns on a link that has a rate.
    turns: Mutex<BTreeMap<(Peer, Way), Turn>>,
}

type Turn = Arc<tokio::sync::Mutex<()>>;

impl InjectionConfig {
    /// A new process with the disk and network of `bare`, behind the wrappers.
    pub fn host(self, machine: Arc<dyn Machine>, bare: &Host) -> Host {
        let unsynced = Unsynced::open(bare.disk().clone(), &self.notes);
        self.wrap(machine, bare, unsynced, None)
    }

    /// For a node with no supervisor to cut its power. `attach_service` answers one that attaches.
    pub fn standalone_host(self, machine: Arc<dyn Machine>, bare: &Host, attach_service: Arc<dyn Service>) -> Host {
        let unsynced = Unsynced::unnoted(bare.disk().clone(), &self.notes);
        self.wrap(machine, bare, unsynced, Some(attach_service))
    }

    fn wrap(
        self,
        machine: Arc<dyn Machine>,
        bare: &Host,
        unsynced: Unsynced,
        attach_service: Option<Arc<dyn Service>>,
    ) -> Host {
        let Self { table, dir, notes, heartbeats_to } = self;
        let disk = bare.disk().clone();
        let injector = Arc::new(Injector {
            table: Watch::new(table),
            hits: Mutex::default(),
            unsynced: Mutex::new(unsynced),
            attach_service,
            dir,
            notes,
            heartbeats_to,
            disk,
            rng: bare.clone(),
            used_bytes: Mutex::default(),
            written_at: Mutex::default(),
            turns: Mutex::default(),
        });
        let network: Arc<dyn Network> =
            Arc::new(network::Faulty { inner: bare.network().clone(), injector: injector.clone() });
        Host::new(machine, Arc::new(disk::Faulty(injector)), network, bare.random_bytes())
    }
}

impl Injector {
    fn set_table(&self, table: Table) {
        self.hits.lock().retain(|&id, _| table.holds(id));
        self.written_at.lock().retain(|&id, _| table.holds(id));
        *self.used_bytes.lock() = None;
        self.table.set(table);
    }

    fn hit(&self, id: u64) {
        *self.hits.lock().entry(id).or_default() += 1;
    }

    /// For a hit that is about to end the process, before the supervisor could ask for it.
    fn fatal_hit(&self, id: u64) {
        self.hit(id);
        leave(&*self.disk, &last_hits_file(&self.notes), &*self.hits.lock());
    }
}

pub fn last_hits_file(notes: &Path) -> PathBuf {
    notes.join("hits")
}

/// The counts that a process left behind when its disk refused it.
pub fn take_last_hits(disk: &dyn Disk, notes: &Path) -> HitCounts {
    take(disk, &last_hits_file(notes))
}

pub fn take_broker_hits(disk: &dyn Disk, notes: &Path) -> BTreeMap<u64, Hits> {
    take(disk, &rules::last_hits_file(notes))
}

fn leave(disk: &dyn Disk, path: &Path, counts: &impl Serialize) {
    let json = serde_json::to_vec(counts).unwrap_or_default();
    // If this fails, only a count is lost.
    let _ = disk.open(path, Open::Truncate).and_then(|file| file.write_at(0, &json));
}

fn take<T: DeserializeOwned + Default>(disk: &dyn Disk, path: &Path) -> T {
    let Ok(json) = disk.read(path, 1 << 20) else { return T::default() };
    let _ = disk.remove_file(path);
    serde_json::from_slice(&json).unwrap_or_default()
}
