//! Reading sealed segments from end to end, trusting no batch.

use std::collections::VecDeque;

use tercet_ids::Offset;
use tercet_records::{Batch, DECOMPRESSED_BYTES_MAX, Records};

use crate::error::LogError;
use crate::files::{Dir, LOG};
use crate::segment::{Scan, misplaced};

/// A sealed segment, as it was when the pass began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub base: Offset,
    /// The next segment's base.
    pub end: Offset,
    pub bytes: u64,
}

pub(super) struct Reader {
    dir: Dir,
    waiting: VecDeque<Source>,
    open: Option<(Source, Scan)>,
    /// The file and byte of the latest batch.
    place: (Offset, u64),
    next_offset: Offset,
}

impl Reader {
    pub fn new(dir: &Dir, sources: VecDeque<Source>) -> Self {
        Self { dir: dir.clone(), waiting: sources, open: None, place: (Offset(0), 0), next_offset: Offset(0) }
    }

    pub fn next(&mut self) -> Result<Option<(Batch, Records)>, LogError> {
        loop {
            if let Some((source, scan)) = &mut self.open {
                self.place = (source.base, scan.position());
                if let Some(batch) = scan.next_sound_batch()? {
                    let end = source.end;
                    return self.unpack(batch, end).map(Some);
                }
            }
            self.open = None;
            let Some(source) = self.waiting.pop_front() else { return Ok(None) };
            self.open = Some((source, Scan::new(&self.dir.file_at(source.base, LOG), 0, source.bytes)?));
            self.next_offset = source.base;
        }
    }

    /// Blames the latest batch.
    pub fn damaged(&self, fault: impl ToString) -> LogError {
        self.dir.file_at(self.place.0, LOG).damaged(self.place.1, fault)
    }

    fn unpack(&mut self, batch: Batch, end: Offset) -> Result<(Batch, Records), LogError> {
        let header = batch.header();
        // The CRC does not cover the offset, and a false one would supersede the wrong records.
        if let Some(fault) = misplaced(header, self.next_offset, end) {
            return Err(self.damaged(fault));
        }
        self.next_offset = header.next_offset();
        let records = batch.records(DECOMPRESSED_BYTES_MAX).map_err(|fault| self.damaged(fault))?;
        Ok((batch, records))
    }
}
