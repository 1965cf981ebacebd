//! The log's side of compaction: starting a pass, and taking in what it made.

use std::sync::{Arc, Weak};

use tercet_ids::Offset;
use tercet_settings::TopicSettings;

use super::{Log, Notice};
use crate::cleaner::{
    self, Cleaned, Dirtiness, Memory, OffsetMap, Pass, Permit, Plan, RecordFilter, Source, Summary, Transactions, swap,
};
use crate::error::LogError;
use crate::files::{CLEANED, CLEANER_MEMORY, SNAPSHOT};
use crate::producers::Producer;

/// What a log remembers of the cleaner.
#[derive(Default)]
pub(crate) struct Cleaning {
    /// `None` until the first pass ends.
    pub first_dirty: Option<Offset>,
    pub memory: Memory,
    /// Alive while a pass or its files exist, revoked or not, since two would write the same files.
    pass: Weak<()>,
    /// That of the latest pass.
    permit: Permit,
}

impl Cleaning {
    /// Call before cutting the log, so that a pass which then stumbles knows why.
    pub(super) fn revoke(&mut self) {
        self.permit.revoke();
        (self.memory.unfinished, self.memory.tombstones) = (false, None);
    }
}

impl Drop for Cleaning {
    fn drop(&mut self) {
        self.permit.revoke();
    }
}

impl Log {
    pub fn dirtiness(&self) -> Dirtiness {
        cleaner::dirtiness(&self.survey(&self.settings))
    }

    /// Why a pass is due, as a clause. `None` if none is.
    pub fn reason_to_clean(&self) -> Option<String> {
        cleaner::cause(&self.survey(&self.settings))
    }

    /// How much longer the timer leaves a pass that is due.
    pub fn cleaning_grace_ms(&self) -> i64 {
        self.cleaning_grace_ms_under(&self.settings)
    }

    /// It counts from the roll of the first dirty segment, so that later rolls cannot put the pass off for ever.
    pub(crate) fn cleaning_grace_ms_under(&self, settings: &TopicSettings) -> i64 {
        let first_dirty = self.cleaning.first_dirty.unwrap_or_default().max(self.log_start);
        let Some(rolled_ms) = self.segments[self.segment_of(first_dirty)].rolled_by_append_ms else { return 0 };
        let waited_ms = self.warps.age(rolled_ms, self.host.wall_ms()).max(0);
        (settings.cleaning_grace_ms - waited_ms).max(0)
    }

    /// Whether the last pass kept any.
    pub fn has_tombstones(&self) -> bool {
        self.cleaning.memory.tombstones.is_some()
    }

    /// Ends the pass that is under way, if any. What it has swapped in stays.
    pub fn stop_cleaning(&mut self) {
        self.cleaning.permit.revoke();
    }

    /// What the cleaner's checkpoint should say. It falls when the log is truncated.
    pub fn first_dirty_offset(&self) -> Option<Offset> {
        self.cleaning.first_dirty
    }

    /// Whether a [`Pass`] or a [`Cleaned`] of this log exists.
    pub fn is_cleaning(&self) -> bool {
        self.cleaning.pass.strong_count() > 0
    }

    /// Starts a pass, due or not, whose offset map takes at most `map_bytes`.
    /// `None` if the policy lacks `compact`, no segment may be cleaned yet, or a pass is under way.
    pub fn begin_cleaning(&mut self, map_bytes: usize) -> Result<Option<Pass>, LogError> {
        if !self.settings.cleanup_policy.compact || self.is_cleaning() {
            return Ok(None);
        }
        self.ensure_whole()?;
        if self.settings.min_compaction_lag_ms > 0 {
            self.check_timestamps()?;
        }
        let survey = self.survey(&self.settings);
        let (cleanable, uncleanable) = survey.segments.split_at(cleaner::first_uncleanable(&survey));
        if cleanable.is_empty() {
            return Ok(None);
        }
        let (end, now_ms) = (uncleanable[0].base, survey.now_ms);
        let sources = cleanable.iter().map(|it| Source { base: it.base, end: it.end, bytes: it.bytes }).collect();
        let transactions = Transactions::new(&self.aborted_transactions(self.segments[0].base, end)?);
        let last_batch = |it: &Producer| (it.epoch, it.last_batch().map(|last| last.last_offset));
        let expiry = self.cleaning.memory.horizons.for_pass(now_ms, self.settings.delete_retention_ms, &self.warps);
        let record_filter = RecordFilter {
            map: OffsetMap::new(map_bytes, self.host.random_bytes()),
            superseded: Default::default(),
            mapped: survey.first_dirty..end,
            log_start: self.log_start,
            first_uncleanable: end,
            last_batches: self.producers.iter().map(|(id, producer)| (id, last_batch(producer))).collect(),
            keeps_keyless: self.settings.lenient,
            expiry,
        };
        let alive = Arc::new(());
        (self.cleaning.pass, self.cleaning.permit) = (Arc::downgrade(&alive), Permit::default());
        let plan = Plan {
            dir: self.dir.clone(),
            settings: self.settings.clone(),
            now_ms,
            snapshots: self.unwritten_snapshots.range(..=end).map(|(&at, content)| (at, content.clone())).collect(),
            transactions,
            permit: self.cleaning.permit.clone(),
            alive,
        };
        // The marker that decides a transaction of these segments may lie in a later one.
        let flush =
            (self.recovery_point < self.high_watermark).then(|| self.flush_of(self.high_watermark, Arc::default()));
        Ok(Some(Pass::new(plan, sources, record_filter, flush)))
    }

    /// Puts a cleaned segment in the place of its originals, by renames alone. Returns `false`, and
    /// changes nothing, if the log was cut since the pass began. After an error the log refuses all use
    /// until it is opened again.
    pub fn swap_in(&mut self, cleaned: Cleaned) -> Result<bool, LogError> {
        self.ensure_whole()?;
        self.swap(cleaned).inspect_err(|_| self.half_swapped = true)
    }

    fn swap(&mut self, mut cleaned: Cleaned) -> Result<bool, LogError> {
        let (base, end) = (cleaned.segment.base, cleaned.end);
        if !cleaned.permit.is_valid_for(&self.cleaning.permit) || !cleaned.is_on_disk()? {
            return Ok(false);
        }
        let originals = self.segment_of(base)..self.segment_of(end);
        // Recovery takes an empty snapshot after a gap for a lost tail, and compaction leaves gaps.
        // So none may be empty that could come to follow the cleaned segment.
        let snapshot = self.dir.file_at(end, SNAPSHOT);
        if cleaned.has_snapshot {
            snapshot.with_suffix(CLEANED).rename(&snapshot)?;
            self.unwritten_snapshots.remove(&end);
        } else if snapshot.size()? == Some(0) {
            self.delete_snapshot(end)?;
        }
        for index in originals.clone().skip(1) {
            self.delete_snapshot(self.segments[index].base)?;
        }
        swap::commit(&self.dir, base)?;
        let segment = cleaned.take_segment();
        let originals: Vec<_> = self.segments.splice(originals, [segment]).collect();
        // The copy may have no `.txnindex`, and after a crash it must not be found with the original's.
        self.doom_file(&originals[0].aborted.file)?;
        // Oldest first, so that a crash never leaves a value without the tombstone that followed it.
        originals.iter().try_for_each(|original| self.doom(original))?;
        swap::complete(&self.dir, base)?;
        Ok(true)
    }

    /// Notes how far a pass got. Returns `false`, and notes nothing, if it was ended early.
    pub fn finish_cleaning(&mut self, summary: &Summary) -> Result<bool, LogError> {
        if !summary.permit.is_valid_for(&self.cleaning.permit) {
            return Ok(false);
        }
        self.cleaning.first_dirty = Some(summary.first_dirty);
        let (memory, file) = (&mut self.cleaning.memory, self.dir.file(CLEANER_MEMORY));
        (memory.unfinished, memory.tombstones) = (summary.unfinished, summary.tombstones);
        if let Some(era) = &summary.found {
            memory.horizons.add(era.clone());
        }
        memory.to_text().map_or_else(|| file.remove(), |text| file.replace(text.as_bytes()))?;
        Ok(true)
    }

    /// A file that cannot be understood counts as none, which is always safe.
    pub(super) fn recall_cleaning(&mut self) -> Result<(), LogError> {
        let content = self.dir.file(CLEANER_MEMORY).read_whole()?;
        let Some(content) = content.filter(|content| !content.is_empty()) else { return Ok(()) };
        match Memory::parse(&content) {
            Some(memory) => self.cleaning.memory = memory,
            None => {
                let path = self.dir.path.join(CLEANER_MEMORY);
                let cause =
                    format!("{} cannot be understood and is ignored, so tombstones may stay longer", path.display());
                self.notices.push(Notice::Repaired { cause });
            }
        }
        Ok(())
    }
}
