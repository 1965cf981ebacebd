//! Reading batches for a fetch.
//!
//! The CRC covers neither a batch's offset, nor its length, nor its leader epoch. A fetcher that was
//! given a false one would skip records or wait for ever, so each is checked against its surroundings.

use bytes::Bytes;
use tercet_ids::Offset;

use super::Segment;
use crate::batch::{Batch, Damage, Header};
use crate::epochs::Epochs;
use crate::error::LogError;

/// What the log knows of a segment's batches, from outside its file.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a> {
    /// The next segment's base, or the log end.
    pub end: Offset,
    pub epochs: &'a Epochs,
}

impl Segment {
    /// Whole batches from the one that holds `offset`, up to the one that holds `below` or to damage.
    /// `None` if no batch here ends at or after `offset`.
    pub fn read(
        &mut self,
        offset: Offset,
        below: Offset,
        max_bytes: usize,
        at_least_one: bool,
        bounds: Bounds<'_>,
    ) -> Result<Option<Bytes>, LogError> {
        let Some((start, mut due)) = self.start_of(offset)? else { return Ok(None) };
        let end = self.landmark(below).unwrap_or(self.size).max(start);
        let available = (end - start) as usize;
        let mut bytes = self.file.read_at(start, available.min(max_bytes.max(Header::SIZE)))?;
        let mut length = 0;
        while length < available && (length == 0 || length + Header::SIZE <= bytes.len()) {
            let header = match self.vet(&bytes[length..], start + length as u64, due, bounds) {
                Ok(header) if header.last_offset() < below => header,
                Ok(_) => break,
                // What came before it is sound. The next fetch starts at the damage, and reports it.
                Err(LogError::Damaged { .. }) if length > 0 => break,
                Err(error) => return Err(error),
            };
            if length == 0 && at_least_one && header.size() > bytes.len() {
                bytes = self.scan(start)?.next_batch()?.map(Batch::into_bytes).unwrap_or_default();
            }
            if length + header.size() > bytes.len().min(max_bytes) && (length > 0 || !at_least_one) {
                break;
            }
            (length, due) = (length + header.size(), header.next_offset());
        }
        if length > 0 && due < self.next_offset {
            self.add_landmark(due, start + length as u64);
        }
        bytes.truncate(length);
        Ok(Some(bytes))
    }

    /// Where the first batch that ends at or after `offset` starts, and the least offset that it may have.
    fn start_of(&mut self, offset: Offset) -> Result<Option<(u64, Offset)>, LogError> {
        if let Some(position) = self.landmark(offset) {
            return Ok(Some((position, offset)));
        }
        let mut scan = self.scan_near(offset)?;
        let indexed = scan.peek()?.filter(|_| scan.position() > 0);
        let (mut due, mut disorder) = (indexed.map_or(self.base, |header| header.base_offset), None);
        while let Some(header) = scan.peek()? {
            if header.last_offset() >= offset {
                // After disorder, what looks like a gap may be the very batch that was stepped over.
                let hidden = disorder.filter(|_| header.base_offset > offset);
                return hidden.map_or(Ok(Some((scan.position(), due))), Err);
            }
            if disorder.is_none() {
                disorder = misplaced(&header, due, Offset(i64::MAX)).map(|fault| scan.damaged(fault));
            }
            due = due.max(header.next_offset());
            scan.skip(&header);
        }
        disorder.map_or(Ok(None), Err)
    }

    /// The header that `bytes` begin with, if it fits at `position`, where offset `due` or a later one comes next.
    pub(super) fn vet(&self, bytes: &[u8], position: u64, due: Offset, bounds: Bounds<'_>) -> Result<Header, LogError> {
        let header = Header::parse(bytes).map_err(|damage| self.file.damaged(position, damage))?;
        let (present, needed) = (self.size.saturating_sub(position) as usize, header.size());
        if needed > present {
            return Err(self.file.damaged(position, Damage::Truncated { present, needed }));
        }
        let mut end = bounds.end;
        // Compaction leaves gaps too, but never a batch that runs into the next.
        if header.base_offset > due && needed < present {
            let next = match bytes.get(needed..needed + Header::SIZE) {
                Some(next) => Header::parse(next),
                None => Header::parse(&self.file.read_at(position + needed as u64, Header::SIZE)?),
            };
            end = next.ok().filter(|next| next.base_offset > due).map_or(end, |next| end.min(next.base_offset));
        }
        match misplaced(&header, due, end).or_else(|| bounds.epochs.contradiction(&header)) {
            Some(fault) => Err(self.file.damaged(position, fault)),
            None => Ok(header),
        }
    }
}

/// What is wrong with a batch that must lie from `due` up to, but not including, `end`.
pub(crate) fn misplaced(header: &Header, due: Offset, end: Offset) -> Option<String> {
    let (first, last) = (header.base_offset, header.last_offset());
    if first < due || header.last_offset_delta < 0 {
        Some(format!("the batch has offsets {first} to {last}, where {due} was due"))
    } else {
        (last >= end).then(|| format!("the batch has offsets {first} to {last}, where only {due} to {} fit", end - 1))
    }
}
