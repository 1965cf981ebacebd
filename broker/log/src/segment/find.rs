//! Finding an offset or a timestamp in a segment.
//!
//! Indexes have no checksum. Each entry is compared with the batch it names before it is used, and a
//! false one has both indexes rebuilt, so it can never make a fetch skip records.

use tercet_ids::{LeaderEpoch, Offset};
use tercet_records::DECOMPRESSED_BYTES_MAX;

use super::{Bounds, Scan, Segment};
use crate::error::LogError;
use crate::index::{OffsetEntry, TimeEntry};

const LANDMARKS_MAX: usize = 32;

/// A record found by its timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamped {
    pub offset: Offset,
    pub timestamp: i64,
    pub leader_epoch: Option<LeaderEpoch>,
}

impl Segment {
    /// Where the first batch that ends at or after `offset` starts.
    pub fn position_of(&mut self, offset: Offset) -> Result<Option<u64>, LogError> {
        if let Some(position) = self.landmark(offset) {
            return Ok(Some(position));
        }
        let mut scan = self.scan_near(offset)?;
        Ok(scan.seek(|header| header.last_offset() >= offset)?.map(|_| scan.position()))
    }

    /// A scan from a batch that ends at or before `offset`, or from the first.
    pub(super) fn scan_near(&mut self, offset: Offset) -> Result<Scan, LogError> {
        if let Some(scan) = self.scan_towards(offset)? {
            return Ok(scan);
        }
        self.mend_indexes()?;
        self.scan_towards(offset)?.map_or_else(|| self.scan(0), Ok)
    }

    /// Makes sure of the largest timestamp. A time index that lost its end is true as far as it goes,
    /// so only the batches after its last entry can tell. They are read once. Returns the damage that hid some.
    pub fn check_timestamps(&mut self) -> Result<Option<LogError>, LogError> {
        let Some(from) = self.unchecked_from else { return Ok(None) };
        let (mut scan, mut found) = (self.scan_near(from)?, self.indexer);
        let damage = loop {
            match scan.next_header() {
                Ok(Some(header)) => found.note_timestamp(&header),
                Ok(None) => break None,
                Err(damage @ LogError::Damaged { .. }) => break Some(damage),
                Err(error) => return Err(error),
            }
        };
        if found.largest != self.indexer.largest {
            self.mend_indexes()?;
            self.indexer.largest = found.largest;
        }
        self.unchecked_from = None;
        Ok(damage)
    }

    /// The first record from `from` on whose timestamp is `timestamp` or later.
    pub fn find_timestamp(
        &mut self,
        timestamp: i64,
        from: Offset,
        bounds: Bounds<'_>,
    ) -> Result<Option<Stamped>, LogError> {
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
            self.vet(batch.bytes(), position, self.base, bounds)?;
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

    pub(super) fn landmark(&self, offset: Offset) -> Option<u64> {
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
