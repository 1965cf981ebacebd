//! Notes each write before it is acknowledged, so that `check` can tell later whether it was lost.
//!
//! An entry reaches the page cache, which outlasts a SIGKILL. A journal that cannot be written never
//! fails a produce: it is marked as incomplete.

mod merge;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Disk;
use tercet_host::disk::{File, Open, with_suffix};
use tercet_ids::Uuid;
use tercet_proto::audit::{self, Entry, TopicName, journal_file, journal_files};
use tercet_proto::metadata::Image;

/// A file is merged into the next when it has grown by this much, or has doubled if that is more.
const GROWTH_BYTES: u64 = 1 << 20;

pub(crate) struct Journal {
    disk: Arc<dyn Disk>,
    dir: Option<PathBuf>,
    state: Mutex<State>,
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
    end: u64,
    merge_at: u64,
    /// The topics that it names.
    named: BTreeSet<Uuid>,
}

impl Journal {
    pub fn new(disk: Arc<dyn Disk>, dir: Option<PathBuf>) -> Self {
        Self { disk, dir, state: Mutex::default() }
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
        newest.file.write_at(newest.end, &bytes)?;
        newest.end += bytes.len() as u64;
        *state = State { newest: Some(newest), has_gap: false };
        Ok(())
    }

    /// The new file has all that the old ones had before it gets its name, so a kill loses nothing.
    fn begin_next_file(&self, dir: &Path, image: &Image, has_gap: bool) -> io::Result<Newest> {
        self.disk.create_dir_all(dir)?;
        let old_numbers = journal_files(&*self.disk, dir)?;
        let mut journal = audit::Journal::read(&*self.disk, dir)?;
        journal.incomplete |= has_gap;
        merge::shrink(&mut journal, image);

        let path = journal_file(dir, old_numbers.last().map_or(0, |newest| newest.saturating_add(1)));
        let (staged, bytes) = (with_suffix(&path, ".new"), journal.to_bytes());
        let file = self.disk.open(&staged, Open::Truncate)?;
        file.write_at(0, &bytes)?;
        self.disk.rename(&staged, &path)?;
        for old in old_numbers.into_iter().map(|number| journal_file(dir, number)).filter(|old| *old != path) {
            self.disk.remove_file(&old)?;
        }
        let end = bytes.len() as u64;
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
