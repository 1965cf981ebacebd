//! `partition.metadata`, which says whose records a directory holds.
//!
//! A topic can be deleted and created again while a broker is away, so a directory's name proves nothing.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tercet_host::Disk;
use tercet_ids::Uuid;

use super::replicas::{holds_records, remove_files};
use crate::error::LogError;
use crate::files::{self, Dir, LazyFile, PARTITION_METADATA};
use crate::text;

const METADATA_BYTES: usize = "version: 0\ntopic_id: AQEBAQEBAQEBAQEBAQEBAQ".len();

/// A log's `partition.metadata`. As in Kafka, creating a log does not wait for it to be synced, but the
/// first append does.
#[derive(Clone)]
pub struct TopicIdFile {
    file: LazyFile,
    is_synced: Arc<AtomicBool>,
}

impl TopicIdFile {
    /// Marks a directory as a topic's, unless it is another's or holds records that could be.
    pub(crate) fn claim(dir: &Dir, wanted: Uuid) -> Result<Self, LogError> {
        let file = dir.file(PARTITION_METADATA);
        let path = file.path().to_owned();
        match topic_id(&*dir.disk, &dir.path)? {
            Some(found) if found == wanted => {}
            Some(found) => return Err(LogError::OtherTopic { path, found, wanted }),
            None if holds_records(&*dir.disk, &dir.path)? => return Err(LogError::UnknownTopic { path }),
            None => {
                // Even an empty log has offsets, epochs and producers, which may be another topic's.
                remove_files(&*dir.disk, &dir.path)?;
                file.overwrite(format!("version: 0\ntopic_id: {wanted}").as_bytes())?;
            }
        }
        Ok(Self { file, is_synced: Arc::default() })
    }

    pub fn is_synced(&self) -> bool {
        self.is_synced.load(Ordering::SeqCst)
    }

    /// Does nothing the second time. Calling it early, on another thread, spares the first append the wait.
    pub fn sync(&self) -> Result<(), LogError> {
        if !self.is_synced() {
            self.file.sync()?;
            self.note_synced();
        }
        Ok(())
    }

    pub(crate) fn note_synced(&self) {
        self.is_synced.store(true, Ordering::SeqCst);
    }
}

/// The topic that a directory belongs to. `None` if the file is missing or torn.
pub fn topic_id(disk: &dyn Disk, dir: &Path) -> Result<Option<Uuid>, LogError> {
    let path = dir.join(PARTITION_METADATA);
    let content = files::read_whole(disk, &path)?.unwrap_or_default();
    let text = tercet_text::decode(&content).text;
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
