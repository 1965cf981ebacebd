//! One `.log` file and its indexes.

pub(crate) mod cut;
mod find;
mod load;
mod read;
mod scan;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use find::Stamped;
pub use read::Span;
pub(crate) use read::{Bounds, ReadLimit, misplaced};
pub(crate) use scan::Scan;
use tercet_ids::Offset;
use tercet_records::Header;

use crate::error::LogError;
use crate::files::{Dir, INDEX, LOG, LazyFile, TIME_INDEX, TXN_INDEX};
use crate::index::{Index, Indexer, NewEntries, OffsetEntry, TimeEntry};
use crate::txn_index::TxnIndex;

pub(crate) struct Segment {
    pub base: Offset,
    /// Where the batches end. A preallocated file is longer.
    pub size: u64,
    /// One past the last offset that it holds; the base if it is empty.
    pub next_offset: Offset,
    /// The first batch's largest timestamp, from which the segment's age counts.
    pub first_timestamp: Option<i64>,
    pub opened_ms: i64,
    /// When an append rolled the log past it. `None` after a restart, and if a user or retention did.
    pub rolled_by_append_ms: Option<i64>,
    /// Taken off `segment.ms`.
    pub jitter_ms: i64,
    /// Set when a search had to rebuild the indexes, for the log to report.
    pub mended: bool,
    /// What has been found wrong with the file, by byte.
    pub damage: BTreeMap<u64, String>,
    /// The byte at which the cleaner gave up.
    pub uncleanable_at: Option<u64>,
    pub file: LazyFile,
    pub aborted: TxnIndex,
    offsets: Index<OffsetEntry>,
    times: Index<TimeEntry>,
    indexer: Indexer,
    /// From here on, only the time index says that no batch is later than the largest timestamp.
    unchecked_from: Option<Offset>,
    /// As it was when the segment was opened, for a change does not reach an open one.
    interval_bytes: u64,
    /// Where fetches at some offsets begin: the latest appends, and where the latest reads ended.
    landmarks: VecDeque<(Offset, u64)>,
    /// Shared with the regions of the file that are on their way to consumers.
    recall: Arc<AtomicBool>,
}

impl Segment {
    /// Touches no file.
    pub fn new(dir: &Dir, base: Offset, interval_bytes: u64, opened_ms: i64) -> Self {
        Self::with_suffix(dir, base, "", interval_bytes, opened_ms)
    }

    /// As [`Segment::new`], with `suffix` after the name of each file.
    pub fn with_suffix(dir: &Dir, base: Offset, suffix: &str, interval_bytes: u64, opened_ms: i64) -> Self {
        let file = |kind: &str| dir.file_at(base, &format!("{kind}{suffix}"));
        Self {
            base,
            size: 0,
            next_offset: base,
            first_timestamp: None,
            opened_ms,
            rolled_by_append_ms: None,
            jitter_ms: 0,
            mended: false,
            damage: BTreeMap::new(),
            uncleanable_at: None,
            file: file(LOG),
            aborted: TxnIndex::new(file(TXN_INDEX)),
            offsets: Index::new(file(INDEX), base),
            times: Index::new(file(TIME_INDEX), base),
            indexer: Indexer::default(),
            unchecked_from: None,
            interval_bytes,
            landmarks: VecDeque::new(),
            recall: Arc::default(),
        }
    }

    /// The same sealed segment, for when its files have been renamed.
    pub fn without_suffix(mut self, dir: &Dir) -> Self {
        [self.file, self.offsets.file, self.times.file, self.aborted.file] =
            [LOG, INDEX, TIME_INDEX, TXN_INDEX].map(|kind| dir.file_at(self.base, kind));
        self
    }

    /// Makes its files exist, and be empty.
    pub fn create(&mut self) -> Result<(), LogError> {
        self.file.overwrite(&[])?;
        self.offsets.rewrite(&[])?;
        self.times.rewrite(&[])
    }

    /// Readies it for appends, by padding the indexes and, if asked, the `.log`.
    pub fn activate(&mut self, index_bytes: u64, preallocated_bytes: Option<u64>) -> Result<(), LogError> {
        if let Some(bytes) = preallocated_bytes.filter(|&bytes| bytes > self.size) {
            self.file.set_size(bytes)?;
        }
        self.offsets.grow(index_bytes)?;
        self.times.grow(index_bytes)
    }

    /// Writes the closing time entry, and drops all padding and descriptors.
    pub fn seal(&mut self) -> Result<(), LogError> {
        self.times.append(self.indexer.take_time_entry().as_slice())?;
        self.offsets.trim()?;
        self.times.trim()?;
        if self.file.size()? != Some(self.size) {
            self.file.set_size(self.size)?;
        }
        self.file.release();
        Ok(())
    }

    /// Stores `bytes`, which are the whole batches that `headers` describe.
    pub fn append(&mut self, bytes: &[u8], headers: &[Header]) -> Result<(), LogError> {
        self.file.hold()?;
        self.file.write_at(self.size, bytes)?;
        let mut entries = NewEntries::default();
        if let Some(first) = headers.first() {
            self.add_landmark(first.base_offset, self.size);
        }
        headers.iter().for_each(|header| self.note(header, &mut entries));
        self.offsets.append(&entries.offsets)?;
        self.times.append(&entries.times)
    }

    /// Cuts off the batch that holds `offset`, and all after it.
    pub fn truncate_to(&mut self, dir: &Dir, offset: Offset) -> Result<(), LogError> {
        let Some(position) = self.position_of(offset)? else { return Ok(()) };
        let cut = self.scan(position)?.peek()?.map_or(offset, |header| header.base_offset.min(offset));
        self.offsets.truncate(|entry| entry.offset < cut)?;
        self.times.truncate(|entry| entry.offset < cut)?;
        std::mem::take(&mut self.recall).store(true, Ordering::SeqCst);
        cut::cut(dir, self.base, &self.file, position)?;
        self.damage.split_off(&position);
        self.uncleanable_at.take_if(|at| *at >= position);
        if !self.load()? {
            self.rebuild_indexes()?;
        }
        Ok(())
    }

    pub fn largest_timestamp(&self) -> Option<TimeEntry> {
        self.indexer.largest
    }

    /// The time index keeps a slot for the closing entry.
    pub fn has_full_index(&self) -> bool {
        self.offsets.free_slots() == 0 || self.times.free_slots() <= 1
    }

    /// The `.log` comes first.
    pub fn files(&self) -> [&LazyFile; 4] {
        [&self.file, &self.offsets.file, &self.times.file, &self.aborted.file]
    }

    pub fn scan(&self, from: u64) -> Result<Scan, LogError> {
        Scan::new(&self.file, from, self.size)
    }

    /// Takes in the batch that starts at `self.size`.
    fn note(&mut self, header: &Header, entries: &mut NewEntries) {
        if self.size == 0 {
            self.first_timestamp = Some(header.max_timestamp).filter(|&timestamp| timestamp >= 0);
        }
        self.indexer.add(header, self.size, self.interval_bytes, entries);
        self.size += header.size() as u64;
        self.next_offset = header.next_offset();
    }
}
