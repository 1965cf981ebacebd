//! Rebuilding the producers' state from the `.snapshot` files, and removing those that no longer apply.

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

    /// The newest sound snapshot, and then the batches after it.
    pub(super) fn load_producers(&mut self) -> Result<(), LogError> {
        let (mut from, mut producers) = (Offset(0), Producers::default());
        for offset in self.snapshots()?.into_iter().rev() {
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
            self.each_header(index, from..Offset(i64::MAX), |header| producers.record(header))?;
        }
        self.producers = producers;
        Ok(())
    }
}
