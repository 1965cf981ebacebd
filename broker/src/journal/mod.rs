//! Notes each write before it is acknowledged, so that `check` can tell later whether it was lost.
//!
//! An entry reaches the page cache, which outlasts a SIGKILL. A journal that cannot be written never
//! fails a produce: it is marked as incomplete.

mod merge;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Disk;
use tercet_host::disk::File;
use tercet_ids::Uuid;
use tercet_proto::audit::{self, END, Entry, Gaps, PartitionId, TopicName, journal_file, journal_files};
use tercet_proto::metadata::Image;

/// A file is merged into the next when it has grown by this much, or has doubled if that is more.
const GROWTH_BYTES: u64 = 1 << 20;

pub(crate) struct Journal {
    disk: Arc<dyn Disk>,
    dir: Option<PathBuf>,
    state: Mutex<State>,
    /// What the journal said at the start, of the replicas that have not been opened since.
    gaps: Mutex<BTreeMap<PartitionId, Gaps>>,
}

#[derive(Default)]
struct State {
    /// `None` at the start, and after a failure.
    newest: Option<Newest>,
    /// Entries were lost, and no file says so yet.
    has_gap: bool,
}

/// The file that entries are added to.
struct Newest {
    path: PathBuf,
    file: Arc<dyn File>,
    /// Where its [`END`] is.
    end: u64,
    merge_at: u64,
    /// The topics that it names.
    named: BTreeSet<Uuid>,
}

impl Journal {
    pub fn new(disk: Arc<dyn Disk>, dir: Option<PathBuf>) -> Self {
        Self { disk, dir, state: Mutex::default(), gaps: Mutex::default() }
    }

    /// Makes the first file if there is none, so that a journal with no file is one that was removed.
    pub fn open(&self) {
        let Some(dir) = &self.dir else { return };
        let opened = audit::Journal::read(&*self.disk, dir).and_then(|journal| {
            if journal.is_absent {
                journal.write(&*self.disk, dir, 0)?;
            }
            Ok(journal.gaps)
        });
        match opened {
            Ok(gaps) => *self.gaps.lock() = gaps,
            Err(error) => tracing::warn!("cannot open the journal in {}: {error}", dir.display()),
        }
    }

    pub fn take_gaps(&self, partition: PartitionId) -> Gaps {
        self.gaps.lock().remove(&partition).unwrap_or_default()
    }

    pub fn forget(&self, image: &Image) -> io::Result<()> {
        let dir = self.dir.as_ref().ok_or_else(|| io::Error::other("it keeps no journal"))?;
        let state = &mut *self.state.lock();
        let journal = audit::Journal::read(&*self.disk, dir)?.without_writes();
        state.newest = None;
        *state = State { newest: Some(self.replace_files(dir, image, journal)?), has_gap: false };
        Ok(())
    }

    /// Whether a reader of the files learns of all that was noted, or that some is missing.
    pub fn is_written(&self) -> bool {
        let state = &mut *self.state.lock();
        let removed = state.newest.take_if(|newest| !self.disk.exists(&newest.path).unwrap_or(false));
        state.has_gap |= removed.is_some();
        self.dir.is_some() && !state.has_gap
    }

    /// `image` must have the topics that the entries are about.
    pub fn note(&self, image: &Image, entries: &[Entry]) {
        let Some(dir) = self.dir.as_ref().filter(|_| !entries.is_empty()) else { return };
        let state = &mut *self.state.lock();
        if let Err(error) = self.write(dir, state, image, entries) {
            if !state.has_gap {
                tracing::warn!("cannot note acknowledged writes in {}: {error}", dir.display());
            }
            state.has_gap = true;
        }
    }

    fn write(&self, dir: &Path, state: &mut State, image: &Image, entries: &[Entry]) -> io::Result<()> {
        let mut newest = match state.newest.take() {
            Some(newest) if newest.end < newest.merge_at => newest,
            Some(full) => self.begin_next_file(dir, image, !self.disk.exists(&full.path)?)?,
            None => self.begin_next_file(dir, image, state.has_gap)?,
        };
        let mut bytes = Vec::with_capacity(128);
        for entry in entries {
            if let Entry::Ack(ack) = entry
                && let (id, _) = ack.partition
                && newest.named.insert(id)
                && let Some(name) = name_of(image, id)
            {
                Entry::Topic(id, name).put(&mut bytes);
            }
            entry.put(&mut bytes);
        }
        bytes.push(END);
        newest.file.write_at(newest.end, &bytes)?;
        newest.end += bytes.len() as u64 - 1;
        *state = State { newest: Some(newest), has_gap: false };
        Ok(())
    }

    fn begin_next_file(&self, dir: &Path, image: &Image, has_gap: bool) -> io::Result<Newest> {
        let mut journal = audit::Journal::read(&*self.disk, dir)?;
        journal.incomplete |= has_gap || journal.is_absent;
        self.replace_files(dir, image, journal)
    }

    /// The old files go only when the new one is whole, so a kill loses nothing.
    fn replace_files(&self, dir: &Path, image: &Image, mut journal: audit::Journal) -> io::Result<Newest> {
        merge::shrink(&mut journal, image);
        let old_numbers = journal_files(&*self.disk, dir)?;
        let number = old_numbers.last().map_or(0, |newest| newest.saturating_add(1));
        let (file, size) = journal.write(&*self.disk, dir, number)?;
        for old in old_numbers.into_iter().filter(|&old| old != number) {
            self.disk.remove_file(&journal_file(dir, old))?;
        }
        let (path, end) = (journal_file(dir, number), size - 1);
        Ok(Newest {
            path,
            file,
            end,
            merge_at: end + end.max(GROWTH_BYTES),
            named: journal.topics.into_keys().collect(),
        })
    }
}

fn name_of(image: &Image, topic: Uuid) -> Option<TopicName> {
    Some(TopicName { cluster_id: image.cluster_id?, name: image.topic_names.get(&topic)?.clone() })
}
