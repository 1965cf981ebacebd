//! The log's side of compaction: starting a pass, and taking in what it made.

use std::sync::{Arc, Weak};

use tercet_ids::Offset;

use super::Log;
use crate::cleaner::{
    self, Cleaned, Dirtiness, Horizons, OffsetMap, Pass, Permit, Plan, Sieve, Source, Summary, Tombstones, swap,
};
use crate::error::LogError;
use crate::files::{CLEANED, SNAPSHOT};

/// What a log remembers of the cleaner.
#[derive(Default)]
pub(crate) struct Cleaning {
    /// `None` until the first pass ends.
    pub first_dirty: Option<Offset>,
    /// The last pass stopped short of what it could have cleaned.
    pub unfinished: bool,
    /// Those that the last pass kept.
    pub tombstones: Option<Tombstones>,
    horizons: Horizons,
    /// Alive while a pass or its files exist, revoked or not, since two would write the same files.
    pass: Weak<()>,
    /// That of the latest pass.
    permit: Permit,
}

impl Cleaning {
    /// Call before cutting the log, so that a pass which then stumbles knows why.
    pub(super) fn revoke(&mut self) {
        self.permit.revoke();
        (self.unfinished, self.tombstones) = (false, None);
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
        let survey = self.survey(&self.settings);
        let (cleanable, uncleanable) = survey.segments.split_at(cleaner::first_uncleanable(&survey));
        if cleanable.is_empty() {
            return Ok(None);
        }
        let (end, now_ms) = (uncleanable[0].base, survey.now_ms);
        let sources = cleanable.iter().map(|it| Source { base: it.base, end: it.end, bytes: it.bytes }).collect();
        let expiry = self.cleaning.horizons.for_pass(now_ms, self.settings.delete_retention_ms, &self.warps);
        let sieve = Sieve {
            map: OffsetMap::new(map_bytes, self.host.random_bytes()),
            mapped: survey.first_dirty..end,
            log_start: self.log_start,
            first_uncleanable: end,
            last_batches: self.producers.latest().map(|(id, _, last)| (id, last.last_offset)).collect(),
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
            permit: self.cleaning.permit.clone(),
            alive,
        };
        let flush = (self.recovery_point < end).then(|| self.flush_of(end, Arc::default()));
        Ok(Some(Pass::new(plan, sources, sieve, flush)))
    }

    /// Puts a cleaned segment in the place of its originals, by renames alone. Returns `false`, and
    /// changes nothing, if the log was cut since the pass began. After an error, open the log again.
    pub fn swap_in(&mut self, mut cleaned: Cleaned) -> Result<bool, LogError> {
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
            self.doom_snapshot(end)?;
        }
        for index in originals.clone().skip(1) {
            self.doom_snapshot(self.segments[index].base)?;
        }
        swap::commit(&self.dir, base)?;
        let segment = cleaned.take_segment();
        let originals: Vec<_> = self.segments.splice(originals, [segment]).collect();
        // Oldest first, so that a crash never leaves a value without the tombstone that followed it.
        originals.iter().try_for_each(|original| self.doom(original))?;
        swap::complete(&self.dir, base)?;
        Ok(true)
    }

    /// Notes how far a pass got, unless the log was cut meanwhile.
    pub fn finish_cleaning(&mut self, summary: &Summary) {
        if summary.permit.is_valid_for(&self.cleaning.permit) {
            self.cleaning.first_dirty = Some(summary.first_dirty);
            self.cleaning.unfinished = summary.unfinished;
            self.cleaning.tombstones = summary.tombstones;
        }
    }
}
