//! Taking records off either end, and setting the files of removed segments aside for unlinking.

use tercet_ids::Offset;

use super::{Log, Notice};
use crate::error::LogError;
use crate::files::{DELETED, LazyFile, SNAPSHOT};
use crate::segment::Segment;

impl Log {
    /// Removes the batch that holds `offset` and all after it, and the epochs that begin there or later.
    pub fn truncate_to(&mut self, offset: Offset) -> Result<(), LogError> {
        self.ensure_whole()?;
        if offset < self.segments[0].base {
            return self.restart_at(offset);
        }
        if offset < self.log_end() {
            self.cleaning.revoke();
            let (dir, had_later_segments) = (self.dir.clone(), self.active().base > offset);
            // From the end, so that a crash leaves a prefix.
            while self.active().base > offset {
                let segment = self.segments.pop().expect("the first segment's base is not above the offset");
                self.discard(&segment, format!("the log was truncated to offset {offset}"))?;
            }
            if had_later_segments {
                dir.sync()?;
            }
            self.active_mut().truncate_to(&dir, offset)?;
            self.activate_last()?;
            self.settle_after_cut()?;
        }
        let cut = offset.min(self.log_end());
        self.change_epochs(|epochs| epochs.truncate_from(cut))
    }

    /// Forgets everything, and begins again, empty, at `offset`.
    pub fn restart_at(&mut self, offset: Offset) -> Result<(), LogError> {
        self.cleaning.revoke();
        self.topic_id_file.sync()?;
        self.change_epochs(|epochs| epochs.truncate_from(Offset(0)))?;
        for index in (0..self.segments.len()).rev() {
            let segment = Segment::new(&self.dir, self.segments[index].base, 0, 0);
            let bytes = self.segments[index].size;
            self.discard_files(&segment, bytes, format!("the log restarts at offset {offset}"))?;
        }
        self.remove_snapshots(|_| true)?;
        let old = self.segments.len();
        self.open_segment(offset)?;
        self.segments.drain(..old);
        self.dir.sync()?;
        (self.log_start, self.high_watermark, self.recovery_point) = (offset, offset, offset);
        self.settle_after_cut()
    }

    /// Makes the records below `offset` unreadable. Their files stay until retention looks.
    pub fn raise_log_start(&mut self, offset: Offset) -> Result<(), LogError> {
        if offset <= self.log_start {
            return Ok(());
        }
        assert!(offset <= self.high_watermark, "{}: the log cannot start above its high watermark", self.name);
        self.log_start = offset;
        self.change_epochs(|epochs| epochs.truncate_below(offset))
    }

    /// Renames a segment's files `.deleted`, and says so.
    pub(crate) fn discard(&mut self, segment: &Segment, cause: String) -> Result<(), LogError> {
        self.discard_files(segment, segment.size, cause)
    }

    fn discard_files(&mut self, segment: &Segment, bytes: u64, cause: String) -> Result<(), LogError> {
        self.doom(segment)?;
        self.delete_snapshot(segment.base)?;
        self.notices.push(Notice::Deleted { base_offset: segment.base, bytes, cause });
        Ok(())
    }

    pub(super) fn doom(&mut self, segment: &Segment) -> Result<(), LogError> {
        segment.files().into_iter().try_for_each(|file| self.doom_file(file))
    }

    pub(super) fn delete_snapshot(&mut self, offset: Offset) -> Result<(), LogError> {
        self.unwritten_snapshots.remove(&offset);
        self.doom_file(&self.dir.file_at(offset, SNAPSHOT))
    }

    pub(super) fn doom_file(&mut self, file: &LazyFile) -> Result<(), LogError> {
        let renamed = file.with_suffix(DELETED);
        file.rename(&renamed)?;
        self.to_unlink.push(renamed);
        Ok(())
    }

    fn settle_after_cut(&mut self) -> Result<(), LogError> {
        let log_end = self.log_end();
        self.log_start = self.log_start.min(log_end);
        self.high_watermark = self.high_watermark.min(log_end);
        self.recovery_point = self.recovery_point.min(log_end);
        self.cleaning.first_dirty = self.cleaning.first_dirty.map(|offset| offset.min(self.active().base));
        // A flush that is under way no longer vouches for what it synced.
        self.flushing = Default::default();
        self.remove_snapshots(|offset| offset > log_end)?;
        self.dir.sync()?;
        self.load_producers()
    }
}
