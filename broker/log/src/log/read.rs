//! Reading by offset and by timestamp.

use std::ops::Range;

use bytes::Bytes;
use tercet_ids::Offset;
use tercet_records::{Header, Marker};

use super::{Log, Notice};
use crate::error::{IoContext, LogError, ReadError};
use crate::segment::{Bounds, ReadLimit, Segment, Span, Stamped};

/// Up to this, copying costs less than a call of its own to the kernel and a packet of its own.
const COPIED_BYTES_MAX: usize = 32 << 10;

impl Log {
    /// Whole batches of one segment, from the first that ends at or after `offset`, and all below `below`.
    pub fn read(
        &mut self,
        offset: Offset,
        below: Offset,
        max_bytes: usize,
        at_least_one: bool,
    ) -> Result<Bytes, ReadError> {
        let span = self.span(offset, below, ReadLimit { max_bytes, at_least_one, copied_bytes_max: usize::MAX })?;
        Ok(span.extent.into_bytes().during("read", &self.dir.path)?)
    }

    /// As [`Log::read`], but leaves all except a few batches in their file, if a descriptor can be spared for it.
    pub fn locate(
        &mut self,
        offset: Offset,
        below: Offset,
        max_bytes: usize,
        at_least_one: bool,
    ) -> Result<Span, ReadError> {
        let copied_bytes_max =
            if self.dir.disk.descriptors().can_hold_a_file() { COPIED_BYTES_MAX } else { usize::MAX };
        self.span(offset, below, ReadLimit { max_bytes, at_least_one, copied_bytes_max })
    }

    fn span(&mut self, offset: Offset, below: Offset, portion: ReadLimit) -> Result<Span, ReadError> {
        self.ensure_whole()?;
        let (log_start, log_end) = (self.log_start, self.log_end());
        if offset < log_start || offset > log_end {
            return Err(ReadError::OutOfRange { offset, log_start, log_end });
        }
        if offset >= below.min(log_end) || (portion.max_bytes == 0 && !portion.at_least_one) {
            return Ok(Span::default());
        }
        for index in self.segment_of(offset)..self.segments.len() {
            if let Some(span) = self.search(index, |it, bounds| it.read(offset, below, portion, bounds))? {
                return Ok(span);
            }
        }
        Ok(Span::default())
    }

    /// The first record stamped `timestamp` or later. Like Kafka, looks only in the first segment that has one.
    pub fn offset_for_timestamp(&mut self, timestamp: i64) -> Result<Option<Stamped>, LogError> {
        let has_one = |segment: &Segment| segment.largest_timestamp().is_some_and(|it| it.timestamp >= timestamp);
        let from = self.log_start;
        for index in 0..self.segments.len() {
            self.check_timestamps_of(index..index + 1)?;
            if has_one(&self.segments[index]) {
                return self.search(index, |segment, bounds| segment.find_timestamp(timestamp, from, bounds));
            }
        }
        Ok(None)
    }

    /// The record with the largest timestamp; the earliest of them on a tie.
    pub fn offset_of_max_timestamp(&mut self) -> Result<Option<Stamped>, LogError> {
        self.check_timestamps()?;
        let largest = |(index, segment): (usize, &Segment)| Some((index, segment.largest_timestamp()?.timestamp));
        let latest = self.segments.iter().enumerate().filter_map(largest).rev().max_by_key(|&(_, timestamp)| timestamp);
        let Some((index, timestamp)) = latest else { return Ok(None) };
        self.search(index, |segment, bounds| segment.find_timestamp(timestamp, segment.base, bounds))
    }

    /// The file and byte at which the batch that holds `offset` starts.
    pub fn place_of(&mut self, offset: Offset) -> Option<(String, u64)> {
        let first = self.segment_of(offset);
        let place = |segment: &mut Segment| {
            Some((segment.file.path().display().to_string(), segment.position_of(offset).ok()??))
        };
        self.segments[first..].iter_mut().find_map(place)
    }

    /// Makes sure of each segment's largest timestamp, which opening takes from its time index.
    pub fn check_timestamps(&mut self) -> Result<(), LogError> {
        self.check_timestamps_of(0..self.segments.len())
    }

    pub(super) fn check_timestamps_of(&mut self, segments: Range<usize>) -> Result<(), LogError> {
        for index in segments {
            if let Some(damage) = self.search(index, |segment, _| segment.check_timestamps())? {
                self.note_damage(&damage);
            }
        }
        Ok(())
    }

    /// Visits the batches of one segment that end within `offsets`. Damage is reported, and ends the visit.
    pub(super) fn each_header(
        &mut self,
        index: usize,
        offsets: Range<Offset>,
        mut visit: impl FnMut(&Header),
    ) -> Result<(), LogError> {
        self.each_batch(index, offsets, |header, _| visit(header))
    }

    /// As [`Log::each_header`], with the marker that a batch holds.
    pub(super) fn each_batch(
        &mut self,
        index: usize,
        offsets: Range<Offset>,
        mut visit: impl FnMut(&Header, Option<&Marker>),
    ) -> Result<(), LogError> {
        let visited = self.search(index, |segment, _| {
            let Some(start) = segment.position_of(offsets.start)? else { return Ok(()) };
            let mut scan = segment.scan(start)?;
            while let Some(header) = scan.peek()?.filter(|header| header.last_offset() < offsets.end) {
                if header.attributes.is_control() {
                    visit(&header, scan.next_sound_batch()?.as_ref().and_then(Marker::of).as_ref());
                } else {
                    scan.skip(&header);
                    visit(&header, None);
                }
            }
            Ok(())
        });
        match visited {
            Err(LogError::Damaged { .. }) => Ok(()),
            other => other,
        }
    }

    /// Reports what the search mended, and what it could not.
    fn search<T>(
        &mut self,
        index: usize,
        search: impl FnOnce(&mut Segment, Bounds<'_>) -> Result<T, LogError>,
    ) -> Result<T, LogError> {
        let end = self.segments.get(index + 1).map_or(self.log_end(), |next| next.base);
        let segment = &mut self.segments[index];
        let found = search(segment, Bounds { end, epochs: &self.epochs });
        if std::mem::take(&mut segment.mended) {
            let cause = format!("the indexes of {} did not match it, and were rebuilt", segment.file.path().display());
            self.notices.push(Notice::Repaired { cause });
        }
        found.inspect_err(|error| self.note_damage(error))
    }
}
