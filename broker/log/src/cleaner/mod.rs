//! Compaction: keeping only the latest record of each key.
//!
//! ```text
//! │ clean │ clean │ dirty │ dirty │ too young or not stable  │ active │
//!                 ▲ first dirty   ▲ first uncleanable
//! ```
//!
//! A [`Pass`] maps each key in the dirty part to its last offset. It then copies the clean and dirty
//! segments, a group of neighbours at a time, without the records that the map supersedes. All that
//! happens away from the log, which is needed only for the renames that [`swap`] a copy in.

mod horizon;
mod map;
mod memory;
mod pass;
mod reader;
mod record_filter;
mod superseded;
pub(crate) mod swap;
#[cfg(test)]
pub(crate) mod tests;
mod transactions;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use horizon::{Era, Tombstones};
pub(crate) use map::OffsetMap;
pub(crate) use memory::Memory;
pub(crate) use pass::Plan;
pub use pass::{Pass, Step, Summary};
pub(crate) use reader::Source;
pub(crate) use record_filter::RecordFilter;
pub use swap::Cleaned;
use tercet_settings::TopicSettings;
pub(crate) use transactions::Transactions;

use crate::survey::{Survey, Surveyed};
use crate::units;

/// How much a log needs cleaning. All zero unless its policy has `compact`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dirtiness {
    pub clean_bytes: u64,
    /// Never yet cleaned, and cleanable now. Whether they hold duplicates plays no part.
    pub dirty_bytes: u64,
    /// Not cleanable yet, the active segment included.
    pub uncleanable_bytes: u64,
    /// How far past `max.compaction.lag.ms` the oldest dirty segment is.
    pub overdue_ms: i64,
    /// The cleaner should make a pass.
    pub due: bool,
}

impl Dirtiness {
    pub fn ratio(&self) -> f64 {
        self.dirty_bytes as f64 / (self.clean_bytes + self.dirty_bytes).max(1) as f64
    }
}

pub(crate) fn dirtiness(survey: &Survey<'_>) -> Dirtiness {
    if !survey.settings.cleanup_policy.compact {
        return Dirtiness::default();
    }
    let (cleanable, uncleanable) = survey.segments.split_at(first_uncleanable(survey));
    // As in Kafka, a segment that holds the first dirty offset in its middle counts as both.
    let mut found = Dirtiness {
        clean_bytes: survey.segments.iter().filter(|it| it.base < survey.first_dirty).map(|it| it.bytes).sum(),
        dirty_bytes: cleanable.iter().filter(|it| is_dirty(survey, it)).map(|it| it.bytes).sum(),
        uncleanable_bytes: uncleanable.iter().map(|it| it.bytes).sum(),
        overdue_ms: ms_to_deadline(survey).map_or(0, |ms| ms.saturating_neg().max(0)),
        due: false,
    };
    let ratio_is_reached = found.ratio() > survey.settings.min_cleanable_dirty_ratio;
    found.due = found.dirty_bytes > 0 && (ratio_is_reached || found.overdue_ms > 0 || survey.pass_unfinished);
    found
}

/// Why a pass is due, as a clause. `None` if none is.
pub(crate) fn cause(survey: &Survey<'_>) -> Option<String> {
    let (dirtiness, settings) = (Some(dirtiness(survey)).filter(|it| it.due)?, survey.settings);
    let limit = settings.min_cleanable_dirty_ratio;
    Some(if dirtiness.ratio() > limit {
        let ratio = units::ratio(dirtiness.ratio(), limit);
        format!("the dirty ratio is {ratio}, above min.cleanable.dirty.ratio={limit}")
    } else if dirtiness.overdue_ms > 0 {
        let lag = units::time_setting("max.compaction.lag.ms", settings.max_compaction_lag_ms);
        format!("a dirty segment is older than {lag}")
    } else {
        "the last pass did not get through all the keys".to_owned()
    })
}

/// Whether a pass that began under `old` could remove a record that `new` keeps.
pub(crate) fn spares_more(old: &TopicSettings, new: &TopicSettings) -> bool {
    !new.cleanup_policy.compact
        || new.min_compaction_lag_ms > old.min_compaction_lag_ms
        || (new.lenient && !old.lenient)
}

pub(crate) fn is_dirty(survey: &Survey<'_>, segment: &Surveyed) -> bool {
    segment.end > survey.first_dirty
}

/// What keeps the cleaner out of a segment, and so out of all later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Barrier {
    Active,
    Uncommitted,
    /// It reaches past the last stable offset, so some of its records may yet be aborted.
    Unstable,
    /// Within `min.compaction.lag.ms`, for so much longer.
    Young {
        ms_to_go: i64,
    },
}

pub(crate) fn barrier(survey: &Survey<'_>, index: usize) -> Option<Barrier> {
    let (segment, lag_ms) = (&survey.segments[index], survey.settings.min_compaction_lag_ms);
    let ms_to_go = lag_ms.saturating_sub(survey.age(segment.timestamp));
    if index == survey.active() {
        Some(Barrier::Active)
    } else if !survey.is_committed(segment) {
        Some(Barrier::Uncommitted)
    } else if segment.end > survey.last_stable_offset {
        Some(Barrier::Unstable)
    } else {
        (lag_ms > 0 && ms_to_go > 0 && is_dirty(survey, segment)).then_some(Barrier::Young { ms_to_go })
    }
}

/// The position of the first segment that a pass must leave alone.
pub(crate) fn first_uncleanable(survey: &Survey<'_>) -> usize {
    (0..survey.active()).find(|&index| barrier(survey, index).is_some()).unwrap_or(survey.active())
}

/// How long until `max.compaction.lag.ms` forces a pass; negative once it does.
pub(crate) fn ms_to_deadline(survey: &Survey<'_>) -> Option<i64> {
    let lag_ms = Some(survey.settings.max_compaction_lag_ms).filter(|&lag_ms| lag_ms < i64::MAX)?;
    let dirty = survey.segments[..survey.active()].iter().filter(|segment| is_dirty(survey, segment));
    let oldest = dirty.filter_map(|segment| segment.first_timestamp).min()?;
    Some(lag_ms.saturating_sub(survey.age(oldest)))
}

/// A log's leave for one pass to change it. Either side may revoke it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Permit(Arc<AtomicBool>);

impl Permit {
    pub fn revoke(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_revoked(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    pub fn is_valid_for(&self, issued: &Permit) -> bool {
        Arc::ptr_eq(&self.0, &issued.0) && !self.is_revoked()
    }
}
