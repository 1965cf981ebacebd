//! Closing the active segment and opening the next. No timer does this: only an append, retention or a user.

use tercet_ids::Offset;
use tercet_records::Header;
use tercet_settings::TopicSettings;

use super::{Log, Notice};
use crate::error::LogError;
use crate::files::SNAPSHOT;
use crate::segment::Segment;

impl Log {
    /// Rolls now, unless the active segment is empty. Returns whether it did.
    pub fn roll(&mut self, cause: impl Into<String>) -> Result<bool, LogError> {
        let due = self.active().size > 0;
        if due {
            self.active_mut().rolled_by_append_ms = None;
            self.roll_at(self.log_end(), cause.into())?;
        }
        Ok(due)
    }

    /// The span of timestamps that the active segment may cover, and the setting that says so.
    pub(crate) fn roll_limit(&self, settings: &TopicSettings) -> (i64, &'static str) {
        let (limit, setting) =
            match settings.cleanup_policy.compact && settings.max_compaction_lag_ms < settings.segment_ms {
                true => (settings.max_compaction_lag_ms, "max.compaction.lag.ms"),
                false => (settings.segment_ms, "segment.ms"),
            };
        (limit.saturating_sub(self.active().jitter_ms), setting)
    }

    pub(super) fn roll_if_due(&mut self, incoming: &[Header]) -> Result<(), LogError> {
        match self.reason_to_roll(incoming).zip(incoming.first()) {
            Some((cause, first)) if first.base_offset > self.active().base => {
                self.active_mut().rolled_by_append_ms = Some(self.host.wall_ms());
                self.roll_at(first.base_offset, cause)
            }
            _ => Ok(()),
        }
    }

    fn reason_to_roll(&self, incoming: &[Header]) -> Option<String> {
        let (active, segment_bytes) = (self.active(), self.settings.segment_bytes);
        let bytes: u64 = incoming.iter().map(|header| header.size() as u64).sum();
        if active.size + bytes > segment_bytes {
            return Some(format!(
                "{} bytes and {bytes} more would pass the segment size of {segment_bytes}",
                active.size
            ));
        }
        let span = match active.first_timestamp {
            Some(first) => self.warps.span(first, incoming.iter().map(|header| header.max_timestamp).max()?),
            None => self.warps.age(active.opened_ms, self.host.wall_ms()),
        };
        let (limit, setting) = self.roll_limit(&self.settings);
        if active.size > 0 && span > limit {
            return Some(format!(
                "the new batch is {span} ms later than the segment's first, and {setting} allows {limit}"
            ));
        }
        if active.has_full_index() {
            return Some(format!("an index reached segment.index.bytes={}", self.settings.segment_index_bytes));
        }
        let span = incoming.last()?.last_offset() - active.base;
        (span > i32::MAX.into()).then(|| "the new offset is too far from the segment's base for its index".to_owned())
    }

    fn roll_at(&mut self, base_offset: Offset, cause: String) -> Result<(), LogError> {
        let leaves_gap = base_offset > self.log_end();
        self.active_mut().seal()?;
        if self.recovery_point >= self.log_end() {
            // No flush will come for it, and a power cut could bring back the padding that sealing removed.
            self.active().file.sync()?;
        }
        // Empty until the sealed segment is synced, which tells recovery that it may have lost its tail.
        // It is a new file, since one left here by a clean stop could get its content back in a power cut.
        let snapshot = self.dir.file_at(base_offset, SNAPSHOT);
        snapshot.remove()?;
        snapshot.overwrite(&[])?;
        self.unwritten_snapshots.insert(base_offset, self.producers.to_snapshot());
        self.open_segment(base_offset)?;
        self.notices.push(Notice::Rolled { base_offset, cause });
        // Until it is synced, recovery would take a gap that compaction left for a lost tail.
        if leaves_gap { self.flush_now() } else { Ok(()) }
    }

    pub(super) fn open_segment(&mut self, base: Offset) -> Result<(), LogError> {
        let mut segment = Segment::new(&self.dir, base, self.settings.index_interval_bytes, self.host.wall_ms());
        segment.create()?;
        self.segments.push(segment);
        self.activate_last()
    }

    pub(super) fn activate_last(&mut self) -> Result<(), LogError> {
        // New time entries would hide that earlier ones are missing.
        self.check_timestamps_of(self.segments.len() - 1..self.segments.len())?;
        let settings = self.settings.clone();
        let jitter_ms = match settings.segment_jitter_ms.min(settings.segment_ms) {
            bound @ 1.. => self.host.random_below(bound as u64) as i64,
            _ => 0,
        };
        let active = self.active_mut();
        active.jitter_ms = jitter_ms;
        active.activate(settings.segment_index_bytes, settings.preallocate.then_some(settings.segment_bytes))
    }
}
