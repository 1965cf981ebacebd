//! Finding an offset or a timestamp in a segment.
//!
//! Indexes have no checksum. Each entry is compared with the batch it names before it is used, and a
//! false one has both indexes rebuilt, so it can never make a fetch skip records.

use bytes::Bytes;
use tercet_ids::Offset;

use super::{Scan, Segment};
use crate::batch::{Batch, DECOMPRESSED_BYTES_MAX, Header};
use crate::error::LogError;
use crate::index::{OffsetEntry, TimeEntry};
use crate::log::Stamped;

const LANDMARKS_MAX: usize = 32;

impl Segment {
    /// Whole batches from the one that holds `offset`, up to the one that holds `below`.
    /// `None` if no batch here ends at or after `offset`.
    pub fn read(
        &mut self,
        offset: Offset,
        below: Offset,
        max_bytes: usize,
        at_least_one: bool,
    ) -> Result<Option<Bytes>, LogError> {
        let Some(start) = self.position_of(offset)? else { return Ok(None) };
        let end = self.landmark(below).unwrap_or(self.size).max(start);
        let available = (end - start) as usize;
        let mut bytes = self.file.read_at(start, available.min(max_bytes.max(Header::SIZE)))?;
        let (mut length, mut next_offset) = (0, offset);
        loop {
            let header = match Header::parse(&bytes[length..]) {
                Ok(header) if header.last_offset() < below => header,
                Err(damage) if length == 0 && available > 0 => return Err(self.file.damaged(start, damage)),
                _ => break,
            };
            if length == 0 && at_least_one && header.size() > bytes.len() {
                bytes = self.scan(start)?.next_batch()?.map(Batch::into_bytes).unwrap_or_default();
            }
            if length + header.size() > bytes.len().min(max_bytes) && (length > 0 || !at_least_one) {
                break;
            }
            (length, next_offset) = (length + header.size(), header.next_offset());
        }
        if length > 0 && next_offset < self.next_offset {
            self.add_landmark(next_offset, start + length as u64);
        }
        bytes.truncate(length);
        Ok(Some(bytes))
    }

    /// Where the first batch that ends at or after `offset` starts.
    pub fn position_of(&mut self, offset: Offset) -> Result<Option<u64>, LogError> {
        if let Some(position) = self.landmark(offset) {
            return Ok(Some(position));
        }
        let mut scan = match self.scan_towards(offset)? {
            Some(scan) => scan,
            None => {
                self.mend_indexes()?;
                self.scan_towards(offset)?.map_or_else(|| self.scan(0), Ok)?
            }
        };
        Ok(scan.seek(|header| header.last_offset() >= offset)?.map(|_| scan.position()))
    }

    /// The first record from `from` on whose timestamp is `timestamp` or later.
    pub fn find_timestamp(&mut self, timestamp: i64, from: Offset) -> Result<Option<Stamped>, LogError> {
        // Nothing up to an entry is later than it, so the search may start there.
        let mut earlier = self.times.search(|entry| entry.timestamp < timestamp)?.1;
        if !earlier.map_or(Ok(true), |entry| self.time_entry_is_true(entry))? {
            self.mend_indexes()?;
            earlier = None;
        }
        let Some(start) = self.position_of(earlier.map_or(from, |entry| entry.offset.max(from)))? else {
            return Ok(None);
        };
        let mut scan = self.scan(start)?;
        while scan.seek(|header| header.max_timestamp >= timestamp)?.is_some() {
            let position = scan.position();
            let Some(batch) = scan.next_batch()? else { break };
            let unreadable = |fault| self.file.damaged(position, fault);
            for record in batch.records(DECOMPRESSED_BYTES_MAX).map_err(unreadable)?.iter() {
                let record = record.map_err(unreadable)?;
                if record.timestamp >= timestamp && record.offset >= from {
                    let leader_epoch = batch.header().leader_epoch;
                    return Ok(Some(Stamped { offset: record.offset, timestamp: record.timestamp, leader_epoch }));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn time_entry_is_true(&self, entry: TimeEntry) -> Result<bool, LogError> {
        let Some(mut scan) = self.scan_towards(entry.offset)? else { return Ok(false) };
        let header = scan.seek(|header| header.last_offset() >= entry.offset)?;
        Ok(header.is_some_and(|header| header.base_offset <= entry.offset && header.max_timestamp == entry.timestamp))
    }

    /// A scan from as near to `offset` as the index gets. `None` if the index is wrong.
    fn scan_towards(&self, offset: Offset) -> Result<Option<Scan>, LogError> {
        match self.offsets.search(|entry| entry.offset <= offset) {
            Ok((_, entry)) => self.scan_from_entry(entry),
            Err(error) if error.is_missing_file() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// `None` if the entry does not name the batch at its position.
    pub(super) fn scan_from_entry(&self, entry: Option<OffsetEntry>) -> Result<Option<Scan>, LogError> {
        let Some(entry) = entry else { return self.scan(0).map(Some) };
        let mut scan = self.scan(entry.position)?;
        match scan.peek() {
            // The first batch never gets an entry, so position 0 is padding.
            Ok(Some(header)) if header.last_offset() == entry.offset && entry.position > 0 => Ok(Some(scan)),
            Ok(_) | Err(LogError::Damaged { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn mend_indexes(&mut self) -> Result<(), LogError> {
        let next_offset = self.next_offset;
        self.rebuild_indexes()?;
        (self.next_offset, self.mended) = (next_offset, true);
        Ok(())
    }

    fn landmark(&self, offset: Offset) -> Option<u64> {
        self.landmarks.iter().rev().find(|landmark| landmark.0 == offset).map(|landmark| landmark.1)
    }

    pub(super) fn add_landmark(&mut self, offset: Offset, position: u64) {
        if self.landmark(offset).is_none() {
            if self.landmarks.len() == LANDMARKS_MAX {
                self.landmarks.pop_front();
            }
            self.landmarks.push_back((offset, position));
        }
    }
}
