//! Learning what a segment holds: from its indexes where they agree with the batches, else by a scan.

use tercet_records::Header;

use super::{Scan, Segment};
use crate::error::LogError;
use crate::files::LazyFile;
use crate::index::{Indexer, NewEntries};

impl Segment {
    /// Reads only the ends of the files. Returns `false` if they do not fit together.
    pub fn load(&mut self) -> Result<bool, LogError> {
        self.landmarks.clear();
        self.size = self.file.size()?.unwrap_or(0);
        match self.load_ends() {
            Err(LogError::Damaged { .. }) => Ok(false),
            loaded => loaded,
        }
    }

    fn load_ends(&mut self) -> Result<bool, LogError> {
        if !self.offsets.is_whole()? || !self.times.is_whole()? {
            return Ok(false);
        }
        let (last_offset, last_time) = (self.offsets.last()?, self.times.last()?);
        let Some(mut scan) = self.scan_from_entry(last_offset)? else { return Ok(false) };
        (self.indexer, self.next_offset) = (Indexer::resume(last_time), self.base);
        self.unchecked_from = Some(last_time.map_or(self.base, |entry| entry.offset));
        while let Some(header) = scan.next_header()? {
            if !self.may_follow(&header) {
                return Ok(false);
            }
            self.indexer.note_timestamp(&header);
            self.next_offset = header.next_offset();
        }
        let first = self.scan(0)?.peek()?;
        self.first_timestamp = first.map(|header| header.max_timestamp).filter(|&timestamp| timestamp >= 0);
        match last_time {
            Some(entry) => self.time_entry_is_true(entry),
            // Every offset entry brings a time entry with it, if there is a timestamp by then.
            None => Ok(last_offset.is_none() || self.first_timestamp.is_none()),
        }
    }

    /// Checks every batch, cuts the file at the first that is not sound, and rebuilds the indexes.
    /// Returns what was wrong, unless it was only the zeros of a preallocated file.
    pub fn recover(
        &mut self,
        cutting: &LazyFile,
        preallocated: bool,
        mut each: impl FnMut(&Header),
    ) -> Result<Option<LogError>, LogError> {
        let file_size = self.file.size()?.unwrap_or(0);
        let damage =
            self.reindex(file_size, |scan| Ok(scan.next_sound_batch()?.map(|batch| *batch.header())), &mut each)?;
        if damage.is_none() {
            return Ok(None);
        }
        let padding = preallocated && self.ends_in_zeros()?;
        cutting.overwrite(&[])?;
        self.file.set_size(self.size)?;
        Ok(damage.filter(|_| !padding))
    }

    /// Whether nothing but zeros follows the batches. What preallocation added takes no space, and is not read.
    fn ends_in_zeros(&self) -> Result<bool, LogError> {
        const PIECE_BYTES: usize = 64 << 10;
        for position in (self.size..=self.file.bytes_in_use()?.max(self.size)).step_by(PIECE_BYTES) {
            if self.file.read_at(position, PIECE_BYTES)?.iter().any(|&byte| byte != 0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Rebuilds the indexes as far as the batches can be followed, and cuts nothing. Returns what stopped it.
    pub fn rebuild_indexes(&mut self) -> Result<Option<LogError>, LogError> {
        let size = self.size;
        let damage = self.reindex(size, Scan::next_header, &mut |_| {})?;
        self.size = size;
        self.unchecked_from = damage.is_some().then_some(self.base);
        Ok(damage)
    }

    fn reindex(
        &mut self,
        end: u64,
        next: impl Fn(&mut Scan) -> Result<Option<Header>, LogError>,
        each: &mut dyn FnMut(&Header),
    ) -> Result<Option<LogError>, LogError> {
        let mut scan = Scan::new(&self.file, 0, end)?;
        let mut entries = NewEntries::default();
        (self.size, self.next_offset, self.first_timestamp) = (0, self.base, None);
        (self.indexer, self.unchecked_from) = (Indexer::default(), None);
        self.landmarks.clear();
        let damage = loop {
            match next(&mut scan) {
                Ok(Some(header)) if self.may_follow(&header) => {
                    self.note(&header, &mut entries);
                    each(&header);
                }
                Ok(Some(header)) => {
                    let fault =
                        format!("a batch at offset {} cannot follow {}", header.base_offset, self.next_offset - 1);
                    break Some(self.file.damaged(self.size, fault));
                }
                Ok(None) => break None,
                Err(damage @ LogError::Damaged { .. }) => break Some(damage),
                Err(error) => return Err(error),
            }
        };
        entries.times.extend(self.indexer.take_time_entry());
        self.offsets.rewrite(&entries.offsets)?;
        self.times.rewrite(&entries.times)?;
        Ok(damage)
    }

    /// The CRC does not cover a batch's offset, so this is all that can be checked of it.
    fn may_follow(&self, header: &Header) -> bool {
        header.base_offset >= self.next_offset
            && header.last_offset_delta >= 0
            && header.last_offset() - self.base <= i32::MAX.into()
    }
}
