//! Walking a `.log` file from batch to batch.

use bytes::Bytes;

use crate::batch::{Batch, Damage, Header};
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
        let header = Header::parse(&self.bytes(left.min(Header::SIZE))?).map_err(|damage| self.damaged(damage))?;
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

    /// `length` bytes from the position, or fewer if the file has shrunk.
    fn bytes(&mut self, length: usize) -> Result<Bytes, LogError> {
        let held = self.window_start..=self.window_start + self.window.len() as u64;
        if !held.contains(&self.position) || !held.contains(&(self.position + length as u64)) {
            // A scan that steps over large batches wants little but their headers.
            let stepped_far = self.position > held.end() + WINDOW_BYTES_MIN as u64;
            let ahead = if stepped_far { 0 } else { self.window.len() * 2 }.clamp(WINDOW_BYTES_MIN, WINDOW_BYTES_MAX);
            // Neighbours are often of one size, and a batch that the window cuts through is read twice.
            let ahead = ahead.next_multiple_of(length.max(1)) + Header::SIZE;
            let wanted = length.max(ahead.min((self.end - self.position) as usize));
            (self.window, self.window_start) = (self.file.read_at(self.position, wanted)?, self.position);
        }
        let start = (self.position - self.window_start) as usize;
        Ok(self.window.slice(start..self.window.len().min(start + length)))
    }
}
