//! Disk work that is too slow for whoever holds the log, handed out as values.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tercet_ids::Offset;

use crate::error::LogError;
use crate::files::{Dir, INDEX, LEADER_EPOCHS, LOG, LazyFile, SNAPSHOT, TIME_INDEX, TXN_INDEX};
use crate::root::TopicIdFile;

/// Syncing that is due. Run it off the log's lock, and give the result to [`Log::flushed`](crate::Log::flushed).
#[must_use]
pub struct Flush {
    pub(crate) dir: Dir,
    pub(crate) topic_id_file: TopicIdFile,
    pub(crate) segments: Vec<Offset>,
    /// Whether the directory itself may be new.
    pub(crate) first: bool,
    pub(crate) result: Flushed,
}

/// Proof that a [`Flush`] has run.
#[must_use]
pub struct Flushed {
    /// Exclusive.
    pub(crate) up_to: Offset,
    /// The log sees from this that a flush is under way, and disowns it by taking a new one.
    pub(crate) ticket: Arc<()>,
}

impl Flush {
    pub fn run(self) -> io::Result<Flushed> {
        self.sync()?;
        Ok(self.result)
    }

    pub(crate) fn sync(&self) -> Result<(), LogError> {
        self.topic_id_file.sync()?;
        for &base in &self.segments {
            let suffixes = [LOG, INDEX, TIME_INDEX, TXN_INDEX, SNAPSHOT];
            suffixes.iter().try_for_each(|suffix| self.dir.file_at(base, suffix).sync())?;
        }
        self.dir.file(LEADER_EPOCHS).sync()?;
        self.dir.sync()?;
        match self.dir.path.parent().filter(|_| self.first) {
            Some(root) => Dir { disk: self.dir.disk.clone(), path: root.to_owned() }.sync(),
            None => Ok(()),
        }
    }
}

/// Files that were renamed `.deleted`. If this is never run, the next start removes them.
#[must_use]
pub struct Unlink {
    /// How long to wait first: the topic's `file.delete.delay.ms`.
    pub delay: Duration,
    pub(crate) files: Vec<LazyFile>,
}

impl Unlink {
    pub fn run(self) -> io::Result<()> {
        Ok(self.files.iter().try_for_each(LazyFile::remove)?)
    }
}
