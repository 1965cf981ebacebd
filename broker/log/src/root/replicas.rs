//! Replica directories as a whole: finding them, renaming them and removing them.

use std::path::{Path, PathBuf};

use tercet_host::{Disk, Host};
use tercet_ids::TopicPartition;

use crate::error::{IoContext, LogError};
use crate::files::{self, LOG, SWAP};

const FILE_NAME_BYTES_MAX: usize = 255;

/// Why a directory is no longer a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retired {
    /// It awaits [`remove_replica`].
    Deleted,
    /// The cluster's metadata does not place it on this broker, or nothing says which topic it belongs to.
    Stray,
}

impl Retired {
    fn suffix(self) -> &'static str {
        match self {
            Self::Deleted => "-delete",
            Self::Stray => "-stray",
        }
    }

    /// Whether a directory's name is one that [`retire`] gives for this reason.
    pub fn names(self, name: &str) -> bool {
        let parts = name.strip_suffix(self.suffix()).and_then(|rest| rest.rsplit_once('.'));
        parts.is_some_and(|(partition, id)| {
            partition.parse::<TopicPartition>().is_ok() && id.len() == 32 && id.bytes().all(|b| b.is_ascii_hexdigit())
        })
    }
}

/// The directories of a log root, by name. Those with other names are not ours.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub replicas: Vec<TopicPartition>,
    pub deleted: Vec<PathBuf>,
    pub stray: Vec<PathBuf>,
}

pub fn list(disk: &dyn Disk, root: &Path) -> Result<Listing, LogError> {
    let mut listing = Listing::default();
    for name in disk.list(root).during("list", root)? {
        let path = root.join(&name);
        if !disk.stat(&path).during("inspect", &path)?.is_some_and(|stat| stat.is_dir) {
            continue;
        }
        if Retired::Deleted.names(&name) {
            listing.deleted.push(path);
        } else if Retired::Stray.names(&name) {
            listing.stray.push(path);
        } else {
            listing.replicas.extend(name.parse().ok().filter(|found: &TopicPartition| found.to_string() == name));
        }
    }
    Ok(listing)
}

/// Whether any segment in a replica's directory has anything in it.
pub fn holds_records(disk: &dyn Disk, dir: &Path) -> Result<bool, LogError> {
    Ok(segment_bytes(disk, dir)? > 0)
}

/// The size of the `.log` files, and of the cleaned copies that are about to become such.
pub(super) fn segment_bytes(disk: &dyn Disk, dir: &Path) -> Result<u64, LogError> {
    let mut bytes = 0;
    for name in disk.list(dir).during("list", dir)? {
        if name.strip_suffix(SWAP).unwrap_or(&name).ends_with(LOG) {
            let path = dir.join(name);
            bytes += disk.stat(&path).during("inspect", &path)?.map_or(0, |stat| stat.size);
        }
    }
    Ok(bytes)
}

/// Renames a replica's directory out of the way, without syncing, and returns where it went.
/// Its [`Log`](crate::Log) must not be used again.
pub fn retire(host: &Host, root: &Path, partition: &TopicPartition, why: Retired) -> Result<PathBuf, LogError> {
    let id = u128::from_be_bytes(host.random_bytes());
    let tail = format!("-{}.{id:032x}{}", partition.partition, why.suffix());
    let topic = &partition.topic[..partition.topic.floor_char_boundary(FILE_NAME_BYTES_MAX - tail.len())];
    let (from, to) = (root.join(partition.to_string()), root.join(format!("{topic}{tail}")));
    host.disk().rename(&from, &to).during("rename", &from)?;
    Ok(to)
}

/// Makes the renames and removals of replicas outlast a power cut.
pub fn sync(disk: &dyn Disk, root: &Path) -> Result<(), LogError> {
    disk.sync_dir(root).during("sync", root)
}

/// Unlinks a replica's files, and then its directory, unless someone has put a file of their own there.
pub fn remove_replica(disk: &dyn Disk, dir: &Path) -> Result<(), LogError> {
    if remove_files(disk, dir)? {
        disk.remove_dir(dir).if_present().during("remove", dir)?;
    }
    Ok(())
}

/// Unlinks the files that a log makes. Returns whether there were no others.
pub(super) fn remove_files(disk: &dyn Disk, dir: &Path) -> Result<bool, LogError> {
    let names = disk.list(dir).if_present().during("list", dir)?.unwrap_or_default();
    let (ours, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| files::is_ours(name));
    for name in ours {
        let path = dir.join(name);
        disk.remove_file(&path).if_present().during("remove", &path)?;
    }
    Ok(others.is_empty())
}
