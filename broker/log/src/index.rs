//! A segment's two sparse indexes.
//!
//! They are searched on disk, so they take no memory. They carry no checksum, so an entry is only a
//! hint until the segment has compared it with the batch that it points at.

use std::marker::PhantomData;

use bytes::{Buf, BufMut};
use tercet_ids::Offset;
use tercet_records::Header;

use crate::error::LogError;
use crate::files::LazyFile;

/// A search stops probing, and reads all that is left, once that is no more than this many entries.
const PAGE_ENTRIES: u64 = 512;

/// An entry as stored, where offsets count from the segment's base.
pub trait Entry: Copy {
    const BYTES: usize;

    fn encode(&self, base: Offset, out: &mut Vec<u8>);

    /// Reads the first [`Self::BYTES`] of `bytes`.
    fn decode(bytes: &[u8], base: Offset) -> Self;
}

/// An entry of an `.index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetEntry {
    /// A batch's last offset.
    pub offset: Offset,
    /// Where that batch starts.
    pub position: u64,
}

/// An entry of a `.timeindex`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeEntry {
    /// The segment's largest timestamp so far.
    pub timestamp: i64,
    /// The last offset of the first batch that reached it.
    pub offset: Offset,
}

impl Entry for OffsetEntry {
    const BYTES: usize = 8;

    fn encode(&self, base: Offset, out: &mut Vec<u8>) {
        out.put_u32((self.offset - base) as u32);
        out.put_u32(self.position as u32);
    }

    fn decode(mut bytes: &[u8], base: Offset) -> Self {
        Self { offset: base + i64::from(bytes.get_u32()), position: bytes.get_u32().into() }
    }
}

impl Entry for TimeEntry {
    const BYTES: usize = 12;

    fn encode(&self, base: Offset, out: &mut Vec<u8>) {
        out.put_i64(self.timestamp);
        out.put_u32((self.offset - base) as u32);
    }

    fn decode(mut bytes: &[u8], base: Offset) -> Self {
        Self { timestamp: bytes.get_i64(), offset: base + i64::from(bytes.get_u32()) }
    }
}

/// Decides which entries a segment's batches earn.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Indexer {
    bytes_since_entry: u64,
    /// `None` while no batch has a timestamp.
    pub largest: Option<TimeEntry>,
    last_written: Option<TimeEntry>,
}

/// Entries that are yet to be written.
#[derive(Default)]
pub(crate) struct NewEntries {
    pub offsets: Vec<OffsetEntry>,
    pub times: Vec<TimeEntry>,
}

impl Indexer {
    /// Carries on after a time index that ends with `last_written`.
    pub fn resume(last_written: Option<TimeEntry>) -> Self {
        Self { bytes_since_entry: 0, largest: last_written, last_written }
    }

    pub fn add(&mut self, header: &Header, position: u64, interval_bytes: u64, new: &mut NewEntries) {
        self.note_timestamp(header);
        if self.bytes_since_entry > interval_bytes {
            new.offsets.push(OffsetEntry { offset: header.last_offset(), position });
            new.times.extend(self.take_time_entry());
            self.bytes_since_entry = 0;
        }
        self.bytes_since_entry += header.size() as u64;
    }

    pub fn note_timestamp(&mut self, header: &Header) {
        if header.max_timestamp > self.largest.map_or(-1, |largest| largest.timestamp) {
            self.largest = Some(TimeEntry { timestamp: header.max_timestamp, offset: header.last_offset() });
        }
    }

    /// The largest timestamp, unless the time index has it already.
    pub fn take_time_entry(&mut self) -> Option<TimeEntry> {
        let entry = self.largest.filter(|_| self.largest != self.last_written);
        self.last_written = self.largest;
        entry
    }
}

/// An index file: entries, and in an active segment zeros after them.
pub(crate) struct Index<E> {
    pub file: LazyFile,
    base: Offset,
    /// `None` until the file is first changed; its size tells until then.
    entries: Option<u64>,
    /// How many entries the file was grown to take.
    capacity: u64,
    entry: PhantomData<E>,
}

impl<E: Entry> Index<E> {
    const BYTES: u64 = E::BYTES as u64;

    pub fn new(file: LazyFile, base: Offset) -> Self {
        Self { file, base, entries: None, capacity: 0, entry: PhantomData }
    }

    fn len(&self) -> Result<u64, LogError> {
        match self.entries {
            Some(entries) => Ok(entries),
            None => Ok(self.file.size()?.unwrap_or(0) / Self::BYTES),
        }
    }

    /// Whether the file is there, and holds whole entries.
    pub fn is_whole(&self) -> Result<bool, LogError> {
        Ok(self.file.size()?.is_some_and(|size| size % Self::BYTES == 0))
    }

    pub fn free_slots(&self) -> u64 {
        self.capacity.saturating_sub(self.entries.unwrap_or(0))
    }

    pub fn last(&self) -> Result<Option<E>, LogError> {
        let Some(slot) = self.len()?.checked_sub(1) else { return Ok(None) };
        Ok(self.read(&self.file, slot, 1)?.pop())
    }

    /// Given that `wanted` holds for a prefix of the entries: its length, and its last entry.
    pub fn search(&self, wanted: impl Fn(&E) -> bool) -> Result<(u64, Option<E>), LogError> {
        let (mut low, mut high, mut found) = (0, self.len()?, None);
        if high == 0 {
            return Ok((0, None));
        }
        let file = self.file.reader()?;
        while high - low > PAGE_ENTRIES {
            let middle = low.midpoint(high);
            match self.read(&file, middle, 1)?.pop().filter(&wanted) {
                Some(entry) => (low, found) = (middle + 1, Some(entry)),
                None => high = middle,
            }
        }
        for entry in self.read(&file, low, high - low)?.into_iter().take_while(&wanted) {
            (low, found) = (low + 1, Some(entry));
        }
        Ok((low, found))
    }

    fn read(&self, file: &LazyFile, slot: u64, count: u64) -> Result<Vec<E>, LogError> {
        let bytes = file.read_at(slot * Self::BYTES, (count * Self::BYTES) as usize)?;
        Ok(bytes.chunks_exact(E::BYTES).map(|entry| E::decode(entry, self.base)).collect())
    }

    fn encode(&self, entries: &[E]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(entries.len() * E::BYTES);
        entries.iter().for_each(|entry| entry.encode(self.base, &mut bytes));
        bytes
    }

    pub fn append(&mut self, entries: &[E]) -> Result<(), LogError> {
        if !entries.is_empty() {
            let len = self.len()?;
            self.file.hold()?;
            self.file.write_at(len * Self::BYTES, &self.encode(entries))?;
            self.entries = Some(len + entries.len() as u64);
        }
        Ok(())
    }

    /// Replaces every entry, keeping the capacity.
    pub fn rewrite(&mut self, entries: &[E]) -> Result<(), LogError> {
        self.file.release();
        self.file.overwrite(&self.encode(entries))?;
        self.entries = Some(entries.len() as u64);
        if self.free_slots() > 0 { self.file.set_size(self.capacity * Self::BYTES) } else { Ok(()) }
    }

    /// Keeps the prefix for which `wanted` holds.
    pub fn truncate(&mut self, wanted: impl Fn(&E) -> bool) -> Result<(), LogError> {
        self.entries = Some(self.search(wanted)?.0);
        self.trim()
    }

    /// Pads the file with zeros to `bytes`, rounded down to whole entries.
    pub fn grow(&mut self, bytes: u64) -> Result<(), LogError> {
        let len = self.len()?;
        (self.entries, self.capacity) = (Some(len), len.max(bytes / Self::BYTES));
        self.file.set_size(self.capacity * Self::BYTES)
    }

    /// Drops the padding and the descriptor.
    pub fn trim(&mut self) -> Result<(), LogError> {
        self.file.set_size(self.len()? * Self::BYTES)?;
        self.file.release();
        self.capacity = 0;
        Ok(())
    }
}
