//! Rebuilding the producers' state from the `.snapshot` files, and removing those that no longer apply.
//!
//! A snapshot gets its content only once all before it is synced. So the `.txnindex` entries before the newest one can
//! be trusted, and those after it are written again from the batches, after a crash and a truncation alike.

use tercet_ids::Offset;

use super::{Log, Notice};
use crate::error::LogError;
use crate::files::{self, SNAPSHOT};
use crate::producers::Producers;

impl Log {
    pub(super) fn remove_snapshots(&mut self, unwanted: impl Fn(Offset) -> bool) -> Result<(), LogError> {
        self.unwritten_snapshots.retain(|&offset, _| !unwanted(offset));
        let mut offsets = self.snapshots()?.into_iter().filter(|&offset| unwanted(offset));
        offsets.try_for_each(|offset| self.dir.file_at(offset, SNAPSHOT).remove())
    }

    /// The offsets of the snapshot files, ascending.
    fn snapshots(&self) -> Result<Vec<Offset>, LogError> {
        let names = self.dir.list()?;
        let parsed = names.iter().filter_map(|name| files::parse_name(name));
        Ok(parsed.filter(|(_, suffix)| *suffix == SNAPSHOT).map(|(offset, _)| offset).collect())
    }

    /// Reads the segments' `.txnindex` files, and the producers' state.
    pub(super) fn load_transactions(&mut self) -> Result<(), LogError> {
        let mut first_torn = None;
        for segment in self.segments.iter_mut().rev() {
            if !segment.aborted.load()? {
                first_torn = Some(segment.base);
            }
        }
        self.load_producers_from(first_torn.unwrap_or(Offset(i64::MAX)))
    }

    pub(super) fn load_producers(&mut self) -> Result<(), LogError> {
        self.load_producers_from(Offset(i64::MAX))
    }

    /// The newest sound snapshot up to `latest`, and then the batches after it.
    fn load_producers_from(&mut self, latest: Offset) -> Result<(), LogError> {
        let (mut from, mut producers) = (Offset(0), Producers::default());
        for offset in self.snapshots()?.into_iter().rev().filter(|&offset| offset <= latest) {
            let file = self.dir.file_at(offset, SNAPSHOT);
            let stored = file.read_whole()?.unwrap_or_default();
            let content = self.unwritten_snapshots.get(&offset).map_or(&stored[..], Vec::as_slice);
            if let Some(found) = Producers::from_snapshot(content) {
                (from, producers) = (offset, found);
                break;
            }
            // An empty one only waits for its segment to be synced.
            if !content.is_empty() {
                file.remove()?;
                let cause = format!("{} was damaged, so the producers were read from the log", file.path().display());
                self.notices.push(Notice::Repaired { cause });
            }
        }
        for index in self.segment_of(from)..self.segments.len() {
            // A snapshot is empty for a moment while it is written, which after a gap reads as a lost tail.
            let follows_gap = index > 0 && self.segments[index - 1].next_offset < self.segments[index].base;
            let segment = &self.segments[index];
            if segment.base > from && !follows_gap {
                self.unwritten_snapshots.insert(segment.base, producers.to_snapshot());
            }
            let (mut aborted, after) = (Vec::new(), from..Offset(i64::MAX));
            self.each_batch(index, after, |header, marker| aborted.extend(producers.record(header, marker)))?;
            let segment = &mut self.segments[index];
            // Damage may have hidden markers from the scan, and then the entries know better.
            if segment.damage.is_empty() && segment.aborted.replace_from(from, &aborted)? {
                // No flush will come for what lies below the recovery point.
                segment.aborted.file.sync()?;
                self.dir.sync()?;
            }
        }
        producers.note_high_watermark(self.high_watermark);
        self.verifications.expire(i64::MAX);
        self.producers = producers;
        Ok(())
    }
}
