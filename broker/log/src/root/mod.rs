//! The files of a log root, which holds a directory for each of a broker's replicas.
//!
//! Most of what writes a file here also syncs it, so call it where blocking is allowed.

mod checkpoint;
mod clean_shutdown;
mod identity;
mod meta;
mod replicas;
mod strays;

use std::io;
use std::path::Path;

pub use checkpoint::{Checkpoint, Offsets};
pub use clean_shutdown::CleanShutdown;
pub use identity::{TopicIdFile, topic_id};
pub use meta::MetaProperties;
pub use replicas::{Listing, Retired, holds_records, list, remove_replica, retire, sync};
pub use strays::{STRAY_ROUNDS_KEPT, Stray};
use tercet_host::Disk;
use tercet_host::disk::Lock;

use crate::error::{IoContext, LogError};

const LOCK: &str = ".lock";

pub fn has_lock_file(disk: &dyn Disk, root: &Path) -> Result<bool, LogError> {
    disk.exists(&root.join(LOCK)).during("read", root)
}

/// Creates the root if need be, and keeps other brokers out of it until the result is dropped.
pub fn lock(disk: &dyn Disk, root: &Path) -> Result<Lock, LogError> {
    disk.create_dir_synced(root).during("create", root)?;
    let path = root.join(LOCK);
    match disk.lock(&path) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(LogError::Locked { path }),
        other => other.during("lock", &path),
    }
}
