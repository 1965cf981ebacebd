//! Replica directories as a whole: finding them, telling whose they are, and removing them.

use std::path::{Path, PathBuf};

use tercet_host::{Disk, Host};
use tercet_ids::{TopicPartition, Uuid};

use crate::error::{IoContext, LogError};
use crate::files::{self, Dir, PARTITION_METADATA};
use crate::text;

const FILE_NAME_BYTES_MAX: usize = 255;
const METADATA_BYTES: usize = "version: 0\ntopic_id: AQEBAQEBAQEBAQEBAQEBAQ".len();

/// Why a directory is no longer a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retired {
    /// It awaits [`remove_replica`].
    Deleted,
    /// The cluster's metadata did not know it at start-up.
    Stray,
}

impl Retired {
    fn suffix(self) -> &'static str {
        match self {
            Self::Deleted => "-delete",
            Self::Stray => "-stray",
        }
    }

    fn names(self, name: &str) -> bool {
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

/// The topic that a directory belongs to. `None` if a power cut took the file, or tore its content, before
/// anything in the directory was synced; opening the log then writes it again.
pub fn topic_id(disk: &dyn Disk, dir: &Path) -> Result<Option<Uuid>, LogError> {
    let path = dir.join(PARTITION_METADATA);
    let content = files::read_whole(disk, &path)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&content);
    let id = text::property(&text, "topic_id").and_then(|id| id.parse().ok());
    if id.is_some() && text::property(&text, "version") == Some("0") {
        return Ok(id);
    }
    // A torn write can end in anything, but is never longer than the whole would have been.
    let written = content.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let is_other_version = id.is_some() && text::property(&text, "version").is_some_and(|it| it.parse::<u32>().is_ok());
    if written <= METADATA_BYTES && !is_other_version {
        return Ok(None);
    }
    Err(LogError::Malformed { path, fault: "it should have the lines `version: 0` and `topic_id: ID`".to_owned() })
}

/// Marks a directory as a topic's, unless it is another's.
pub(crate) fn claim(dir: &Dir, wanted: Uuid) -> Result<(), LogError> {
    let file = dir.file(PARTITION_METADATA);
    match topic_id(&*dir.disk, &dir.path)? {
        None => file.overwrite(format!("version: 0\ntopic_id: {wanted}").as_bytes()),
        Some(found) if found == wanted => Ok(()),
        Some(found) => Err(LogError::OtherTopic { path: file.path().to_owned(), found, wanted }),
    }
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

/// Unlinks a replica's files, and then its directory, unless someone has put a file of their own there.
pub fn remove_replica(disk: &dyn Disk, dir: &Path) -> Result<(), LogError> {
    let Some(names) = disk.list(dir).if_present().during("list", dir)? else { return Ok(()) };
    let (ours, foreign): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| files::is_ours(name));
    for name in ours {
        let path = dir.join(name);
        disk.remove_file(&path).if_present().during("remove", &path)?;
    }
    if foreign.is_empty() {
        disk.remove_dir(dir).if_present().during("remove", dir)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tercet_host::memory::World;

    use super::*;

    #[test]
    fn metadata_that_was_torn_anywhere_counts_as_missing() {
        let (disk, whole) = (World::new(1).disk(), b"version: 0\ntopic_id: AQEBAQEBAQEBAQEBAQEBAQ");
        let read = |content: &[u8]| {
            disk.replace(&Path::new("/").join(PARTITION_METADATA), content).unwrap();
            topic_id(&*disk, Path::new("/"))
        };
        assert!(read(whole).unwrap().is_some());
        for kept in 0..whole.len() {
            for debris in [&[][..], &[0; 43], &[0xfe; 43], &[b'?'; 43]] {
                let torn = [&whole[..kept], debris.get(kept..).unwrap_or_default()].concat();
                assert_eq!(read(&torn).unwrap(), None, "{torn:?}");
            }
        }
        assert!(read(b"version: 1\ntopic_id: AQEBAQEBAQEBAQEBAQEBAQ").is_err());
        assert!(read(&[b'?'; 44]).is_err());
    }
}
