//! Getting what was written onto the disk, and what was deleted off it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tercet_ids::Offset;

use super::Log;
use crate::error::LogError;
use crate::files::SNAPSHOT;
use crate::flush::{Flush, Flushed, Unlink};

impl Log {
    /// The syncing that a roll or `flush.ms` has made due, unless a flush is under way.
    pub fn take_flush(&mut self) -> Option<Flush> {
        if self.flushing.strong_count() > 0 {
            return None;
        }
        let since = self.flushed_at_ms.unwrap_or(self.active().opened_ms);
        if self.recovery_point < self.log_end() && self.host.wall_ms() - since >= self.settings.flush_ms {
            return Some(self.flush_up_to(self.log_end()));
        }
        let sealed_end = self.active().base;
        (self.recovery_point < sealed_end || !self.unwritten_snapshots.is_empty()).then(|| self.flush_up_to(sealed_end))
    }

    pub fn flushed(&mut self, flushed: Flushed) -> Result<(), LogError> {
        if !Weak::ptr_eq(&self.flushing, &Arc::downgrade(&flushed.ticket)) {
            return Ok(());
        }
        self.recovery_point = self.recovery_point.max(flushed.up_to);
        self.flushed_at_ms = Some(self.host.wall_ms());
        let later = self.unwritten_snapshots.split_off(&(flushed.up_to + 1));
        for (offset, content) in std::mem::replace(&mut self.unwritten_snapshots, later) {
            self.dir.file_at(offset, SNAPSHOT).overwrite(&content)?;
        }
        Ok(())
    }

    /// Syncs everything, here and now.
    pub fn flush_now(&mut self) -> Result<(), LogError> {
        let snapshots: Vec<Offset> = self.unwritten_snapshots.keys().copied().collect();
        let flush = self.flush_up_to(self.log_end());
        flush.sync()?;
        self.flushed(flush.result)?;
        snapshots.into_iter().try_for_each(|offset| self.dir.file_at(offset, SNAPSHOT).sync())
    }

    /// The files that have been deleted since the last call.
    pub fn take_unlink(&mut self) -> Option<Unlink> {
        let delay = Duration::from_millis(self.settings.file_delete_delay_ms.try_into().unwrap_or(0));
        (!self.to_unlink.is_empty()).then(|| Unlink { delay, files: std::mem::take(&mut self.to_unlink) })
    }

    /// Leaves the files as a clean stop does, so that the next start need not scan them.
    pub fn close(&mut self) -> Result<(), LogError> {
        self.ensure_whole()?;
        self.active_mut().seal()?;
        let log_end = self.log_end();
        let snapshot = (log_end > Offset(0)).then(|| self.producers.to_snapshot());
        if self.is_synced(snapshot.as_deref())? {
            // A power cut may undo the sealing, which costs the next start a scan and no more.
            return Ok(());
        }
        self.unwritten_snapshots.extend(snapshot.map(|content| (log_end, content)));
        self.flush_now()
    }

    /// Whether the disk has every record, and the file at the log end holds `snapshot`.
    fn is_synced(&self, snapshot: Option<&[u8]>) -> Result<bool, LogError> {
        if self.recovery_point < self.log_end() || !self.unwritten_snapshots.is_empty() {
            return Ok(false);
        }
        // A log that ends at 0 is made anew if its directory is lost.
        let Some(snapshot) = snapshot else { return Ok(true) };
        let stored = self.dir.file_at(self.log_end(), SNAPSHOT).read_whole()?;
        Ok((self.opened_synced || self.flushed_at_ms.is_some()) && stored.as_deref() == Some(snapshot))
    }

    fn flush_up_to(&mut self, up_to: Offset) -> Flush {
        let ticket = Arc::new(());
        self.flushing = Arc::downgrade(&ticket);
        self.flush_of(up_to, ticket)
    }

    pub(super) fn flush_of(&self, up_to: Offset, ticket: Arc<()>) -> Flush {
        let unsynced = &self.segments[self.segment_of(self.recovery_point)..];
        Flush {
            dir: self.dir.clone(),
            topic_id_file: self.topic_id_file.clone(),
            segments: unsynced.iter().filter(|it| it.base < up_to || it.size == 0).map(|it| it.base).collect(),
            first: self.flushed_at_ms.is_none(),
            result: Flushed { up_to, ticket },
        }
    }
}
