//! Reading batches for a fetch.
//!
//! The CRC covers neither a batch's offset, nor its length, nor its leader epoch. A fetcher that was
//! given a false one would skip records or wait for ever, so each is checked against its surroundings.

use tercet_host::Extent;
use tercet_ids::Offset;
use tercet_records::{Damage, Header};

use super::Segment;
use crate::epochs::Epochs;
use crate::error::LogError;

/// What the log knows of a segment's batches, from outside its file.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a> {
    /// The next segment's base, or the log end.
    pub end: Offset,
    pub epochs: &'a Epochs,
}

/// How much a fetch takes.
#[derive(Clone, Copy)]
pub(crate) struct ReadLimit {
    pub max_bytes: usize,
    pub at_least_one: bool,
    /// More than this is left in the file, where possible.
    pub copied_bytes_max: usize,
}

/// Whole batches, whose headers have been checked.
#[derive(Default)]
pub struct Span {
    pub extent: Extent,
    /// One past the last batch, if there is one.
    pub next_offset: Option<Offset>,
}

impl Segment {
    /// Whole batches from the one that holds `offset`, up to the one that holds `below` or to damage.
    /// `None` if no batch here ends at or after `offset`.
    pub fn read(
        &mut self,
        offset: Offset,
        below: Offset,
        ReadLimit { max_bytes, at_least_one, copied_bytes_max }: ReadLimit,
        bounds: Bounds<'_>,
    ) -> Result<Option<Span>, LogError> {
        let Some((start, mut due)) = self.start_of(offset)? else { return Ok(None) };
        let end = self.landmark(below).unwrap_or(self.size).max(start);
        let available = (end - start) as usize;
        let (mut scan, wanted) = (self.scan(start)?, available.min(max_bytes.max(Header::SIZE)));
        let room = if wanted > copied_bytes_max { scan.bytes_present()?.min(wanted) } else { scan.read_ahead(wanted)? };
        let mut length = 0;
        while length < available && (length == 0 || length + Header::SIZE <= room) {
            let header = match self.vet(scan.ahead(Header::SIZE)?, start + length as u64, due, bounds) {
                Ok(header) if header.last_offset() < below => header,
                Ok(_) => break,
                // What came before it is sound. The next fetch starts at the damage, and reports it.
                Err(LogError::Damaged { .. }) if length > 0 => break,
                Err(error) => return Err(error),
            };
            if length + header.size() <= room.min(max_bytes) {
                scan.skip(&header);
            } else if length == 0 && at_least_one {
                scan.next_batch()?;
            } else {
                break;
            }
            (length, due) = (length + header.size(), header.next_offset());
        }
        if length > 0 && due < self.next_offset {
            self.add_landmark(due, start + length as u64);
        }
        Ok(Some(Span { extent: scan.extent(start, length, &self.recall)?, next_offset: (length > 0).then_some(due) }))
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
