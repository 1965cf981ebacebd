//! A segment's `.txnindex`: an entry for each abort marker in it that ended some records.
//!
//! A `read_committed` fetch is sent those entries, and the consumer leaves the records out. The file exists only
//! if it has an entry.

use bytes::{Buf, BufMut};
use tercet_ids::{Offset, ProducerId};

use crate::error::LogError;
use crate::files::LazyFile;

const VERSION: i16 = 0;
const ENTRY_BYTES: usize = 34;
const ENTRIES_PER_READ: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedTransaction {
    pub producer_id: ProducerId,
    pub first_offset: Offset,
    /// Of its marker.
    pub last_offset: Offset,
    /// Every transaction that started below this had ended by then, so a search can stop here.
    pub last_stable_offset: Offset,
}

pub(crate) struct TxnIndex {
    pub file: LazyFile,
    count: u64,
    /// That of the last entry, so that a consumer at the log's end costs no read.
    last_marker: Option<Offset>,
}

impl TxnIndex {
    pub fn new(file: LazyFile) -> Self {
        Self { file, count: 0, last_marker: None }
    }

    /// Learns what the file holds. Returns `false` if it ends inside an entry.
    pub fn load(&mut self) -> Result<bool, LogError> {
        let size = self.file.size()?.unwrap_or(0);
        self.set_count(size / ENTRY_BYTES as u64)?;
        Ok(size.is_multiple_of(ENTRY_BYTES as u64))
    }

    fn set_count(&mut self, count: u64) -> Result<(), LogError> {
        let last = if count > 0 { read(&self.file, count - 1, 1)?.pop() } else { None };
        (self.count, self.last_marker) = (count, last.map(|entry| entry.last_offset));
        Ok(())
    }

    pub fn append(&mut self, entries: &[AbortedTransaction]) -> Result<(), LogError> {
        let Some(last) = entries.last() else { return Ok(()) };
        let mut bytes = Vec::with_capacity(entries.len() * ENTRY_BYTES);
        for entry in entries {
            bytes.put_i16(VERSION);
            bytes.put_i64(entry.producer_id.0);
            [entry.first_offset, entry.last_offset, entry.last_stable_offset].iter().for_each(|it| bytes.put_i64(it.0));
        }
        match self.count {
            0 => self.file.overwrite(&bytes)?,
            count => self.file.write_at(count * ENTRY_BYTES as u64, &bytes)?,
        }
        (self.count, self.last_marker) = (self.count + entries.len() as u64, Some(last.last_offset));
        Ok(())
    }

    /// Makes `entries` those whose markers lie at or after `from`. Returns whether they were others.
    pub fn replace_from(&mut self, from: Offset, entries: &[AbortedTransaction]) -> Result<bool, LogError> {
        let is_whole = self.load()?;
        // From the front, since a crash may have left anything behind the entries that were synced.
        let stored = if self.count > 0 { read(&self.file, 0, self.count)? } else { Vec::new() };
        let (mut kept, mut due) = (0, Offset(0));
        while let Some(entry) = stored.get(kept).filter(|entry| (due..from).contains(&entry.last_offset))
            && entry.first_offset < entry.last_offset
        {
            (kept, due) = (kept + 1, entry.last_offset.next());
        }
        if is_whole && stored[kept..] == *entries {
            return Ok(false);
        }
        if kept == 0 { self.file.remove() } else { self.file.set_size((kept * ENTRY_BYTES) as u64) }?;
        self.set_count(kept as u64)?;
        self.append(entries)?;
        Ok(true)
    }

    /// Adds the transactions that have records between `from` and `below`. Returns whether later segments have none.
    pub fn collect(&self, from: Offset, below: Offset, into: &mut Vec<AbortedTransaction>) -> Result<bool, LogError> {
        if self.last_marker < Some(from) {
            return Ok(false);
        }
        let file = self.file.reader()?;
        let (mut low, mut high) = (0, self.count);
        while high - low > ENTRIES_PER_READ / 2 {
            let middle = low.midpoint(high);
            match read(&file, middle, 1)?.first() {
                Some(entry) if entry.last_offset < from => low = middle,
                _ => high = middle,
            }
        }
        for first in (low..self.count).step_by(ENTRIES_PER_READ as usize) {
            for entry in read(&file, first, ENTRIES_PER_READ.min(self.count - first))? {
                if entry.last_offset >= from && entry.first_offset < below {
                    into.push(entry);
                }
                if entry.last_stable_offset >= below {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

fn read(file: &LazyFile, first: u64, count: u64) -> Result<Vec<AbortedTransaction>, LogError> {
    let (position, length) = (first * ENTRY_BYTES as u64, count as usize * ENTRY_BYTES);
    let bytes = file.read_at(position, length)?;
    if bytes.len() < length {
        return Err(file.damaged(position + bytes.len() as u64, "entries are missing from its end"));
    }
    let entry = |bytes: &[u8; ENTRY_BYTES]| {
        let mut fields = &bytes[size_of_val(&VERSION)..];
        AbortedTransaction {
            producer_id: ProducerId(fields.get_i64()),
            first_offset: Offset(fields.get_i64()),
            last_offset: Offset(fields.get_i64()),
            last_stable_offset: Offset(fields.get_i64()),
        }
    };
    Ok(bytes.as_chunks().0.iter().map(entry).collect())
}
