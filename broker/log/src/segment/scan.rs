//! Walking a `.log` file from batch to batch.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use tercet_host::Extent;
use tercet_records::{Batch, Damage, Header};

use crate::error::LogError;
use crate::files::LazyFile;

/// The first read covers an index interval. Each later one doubles, up to about the limit.
const WINDOW_BYTES_MIN: usize = 8 << 10;
const WINDOW_BYTES_MAX: usize = 256 << 10;

/// A position in a `.log` file, with the bytes around it. It keeps the file open, even if it is unlinked.
pub(crate) struct Scan {
    file: LazyFile,
    position: u64,
    end: u64,
    window: Bytes,
    window_start: u64,
}

impl Scan {
    pub fn new(file: &LazyFile, position: u64, end: u64) -> Result<Self, LogError> {
        Ok(Self { file: file.reader()?, position, end, window: Bytes::new(), window_start: 0 })
    }

    /// Where the next batch starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The header of the next batch, without moving on. Anything but a whole batch is [`LogError::Damaged`].
    pub fn peek(&mut self) -> Result<Option<Header>, LogError> {
        let left = self.end.saturating_sub(self.position) as usize;
        if left == 0 {
            return Ok(None);
        }
        let header = Header::parse(self.ahead(left.min(Header::SIZE))?).map_err(|damage| self.damaged(damage))?;
        if header.size() > left {
            return Err(self.damaged(Damage::Truncated { present: left, needed: header.size() }));
        }
        Ok(Some(header))
    }

    /// Steps over the batch that [`Scan::peek`] showed.
    pub fn skip(&mut self, header: &Header) {
        self.position += header.size() as u64;
    }

    pub fn next_header(&mut self) -> Result<Option<Header>, LogError> {
        Ok(self.peek()?.inspect(|header| self.skip(header)))
    }

    /// The next batch, whatever its CRC.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, LogError> {
        let Some(header) = self.peek()? else { return Ok(None) };
        let batch = Batch::parse(self.bytes(header.size())?).map_err(|damage| self.damaged(damage))?;
        self.skip(&header);
        Ok(Some(batch))
    }

    /// The next batch, unless its CRC is wrong. The scan then stays in front of it.
    pub fn next_sound_batch(&mut self) -> Result<Option<Batch>, LogError> {
        let start = self.position;
        match self.next_batch()? {
            Some(batch) if !batch.crc_is_valid() => {
                self.position = start;
                Err(self.damaged("the batch's CRC does not match its bytes"))
            }
            batch => Ok(batch),
        }
    }

    /// Moves to the first batch that `wanted` picks, and gives its header.
    pub fn seek(&mut self, mut wanted: impl FnMut(&Header) -> bool) -> Result<Option<Header>, LogError> {
        while let Some(header) = self.peek()? {
            if wanted(&header) {
                return Ok(Some(header));
            }
            self.skip(&header);
        }
        Ok(None)
    }

    pub fn damaged(&self, fault: impl ToString) -> LogError {
        self.file.damaged(self.position, fault)
    }

    /// Reads the next `length` bytes at once, and returns how many of them the file has.
    pub fn read_ahead(&mut self, length: usize) -> Result<usize, LogError> {
        (self.window, self.window_start) = (self.file.read_at(self.position, length)?, self.position);
        Ok(self.window.len())
    }

    /// How many bytes follow in the file, whatever the log believes.
    pub fn bytes_present(&self) -> Result<usize, LogError> {
        Ok(self.file.open_size()?.saturating_sub(self.position) as usize)
    }

    /// What is at hand from the position on: `length` bytes or more, unless the file has shrunk.
    pub fn ahead(&mut self, length: usize) -> Result<&[u8], LogError> {
        if self.in_window(self.position, length).is_none() {
            // A scan that steps over large batches wants nothing but their headers.
            let stepped_far = self.position > self.window_start + (self.window.len() + WINDOW_BYTES_MIN) as u64;
            let is_far_header = stepped_far && !self.window.is_empty() && length <= Header::SIZE;
            let ahead = (self.window.len() * 2).clamp(WINDOW_BYTES_MIN, WINDOW_BYTES_MAX);
            // Neighbours are often of one size, and a batch that the window cuts through is read twice.
            let ahead = if is_far_header { 0 } else { ahead.next_multiple_of(length.max(1)) + Header::SIZE };
            self.read_ahead(length.max(ahead.min(self.end.saturating_sub(self.position) as usize)))?;
        }
        Ok(&self.window[(self.position - self.window_start) as usize..])
    }

    /// Bytes that it has passed. They stay in the file unless they are at hand already.
    pub fn extent(&self, position: u64, length: usize, is_recalled: &Arc<AtomicBool>) -> Result<Extent, LogError> {
        Ok(match self.in_window(position, length) {
            _ if length == 0 => Extent::default(),
            Some(range) => Extent::InMemory(self.window.slice(range)),
            None => Extent::InFile(self.file.region(position, length, is_recalled.clone())?),
        })
    }

    /// `length` bytes from the position, or fewer if the file has shrunk.
    fn bytes(&mut self, length: usize) -> Result<Bytes, LogError> {
        let length = self.ahead(length)?.len().min(length);
        let start = (self.position - self.window_start) as usize;
        Ok(self.window.slice(start..start + length))
    }

    fn in_window(&self, position: u64, length: usize) -> Option<Range<usize>> {
        let start = position.checked_sub(self.window_start)? as usize;
        (start + length <= self.window.len()).then_some(start..start + length)
    }
}
