//! The sentences about one segment.

use super::{Case, capitalized};
use crate::cleaner::{self, Barrier};
use crate::retention;
use crate::units::{bytes, duration, ratio};

pub(super) fn describe(case: &Case<'_>, index: usize) -> String {
    let survey = &case.survey;
    let (segment, is_active) = (&survey.segments[index], index == survey.active());
    if let Some(&rule) = case.plan.get(index) {
        let successor = if is_active { " An empty segment takes its place." } else { "" };
        return format!("Goes at the next retention check: {}.{successor}", retention::cause(survey, rule, segment));
    }
    if is_active && segment.bytes == 0 {
        return format!("Active and empty. It waits for offset {}.", segment.base);
    }
    let policy = survey.settings.cleanup_policy;
    let state = if policy.compact { Some(compaction(case, index)) } else { is_active.then(|| "Active.".to_owned()) };
    let sentences: Vec<String> = state.into_iter().chain(deletion(case, index)).collect();
    sentences.join(" ")
}

/// When retention will take a segment that it does not take now.
fn deletion(case: &Case<'_>, index: usize) -> Option<String> {
    let survey = &case.survey;
    let (segment, policy) = (&survey.segments[index], survey.settings.cleanup_policy);
    let size = retention::bytes_to_go(survey, segment);
    if is_held_by_high_watermark(case, index) {
        return Some(format!(
            "Due for deletion, but the high watermark is {} and must first reach {}.",
            survey.high_watermark, segment.end
        ));
    }
    Some(match (by_time(case, index), size) {
        (Some(time), Some(size)) => {
            format!("{time} It goes sooner, by retention.bytes, if {}.", growth(case, index, size))
        }
        (Some(time), None) => time,
        (None, Some(size)) => format!("It goes, by retention.bytes, once {}.", growth(case, index, size)),
        (None, None) if policy.compact => return None,
        (None, None) if policy.delete => "Kept for good: neither retention.ms nor retention.bytes sets a limit.".into(),
        (None, None) => "Kept for good: cleanup.policy is empty.".into(),
    })
}

/// Whether retention would take it, if only it were committed.
pub(super) fn is_held_by_high_watermark(case: &Case<'_>, index: usize) -> bool {
    let (survey, segment) = (&case.survey, &case.survey.segments[index]);
    let expired = retention::ms_to_go(survey, segment) == Some(0) && case.shields[index].is_none();
    !survey.is_committed(segment) && (expired || retention::bytes_to_go(survey, segment) == Some(0))
}

fn by_time(case: &Case<'_>, index: usize) -> Option<String> {
    let survey = &case.survey;
    let segment = &survey.segments[index];
    let (wait, age) = (retention::ms_to_go(survey, segment)?, capitalized(&retention::age_of(survey, segment)));
    let limit = duration(survey.settings.retention_ms);
    let has_expired = retention::ms_to_expiry(survey, segment) == Some(0);
    if let Some(shield) = case.shields[index].map(|shield| &survey.segments[shield]) {
        let (base, shield_wait) = (shield.base, countdown(retention::ms_to_go(survey, shield)?));
        let verdict = if has_expired { format!(", past retention.ms ({limit})") } else { String::new() };
        return Some(format!("{age}{verdict}, but it cannot go before segment {base}, which goes in {shield_wait}."));
    }
    let unless = if index == survey.active() { ", unless newer records join it" } else { "" };
    if has_expired {
        return Some(format!("{age}, past retention.ms ({limit}). It goes in {}{unless}.", countdown(wait)));
    }
    Some(format!("{age} and retention.ms is {limit}, so it goes in {}{unless}.", countdown(wait)))
}

/// Limits must be passed, not met. That last millisecond would only spoil a round number.
pub(super) fn countdown(ms: i64) -> String {
    duration((ms - 1).max(1))
}

fn growth(case: &Case<'_>, index: usize, more: u64) -> String {
    match index == case.survey.active() {
        true => format!("it is sealed and later segments hold {}", bytes(more)),
        false => format!("the log grows by {}", bytes(more)),
    }
}

fn compaction(case: &Case<'_>, index: usize) -> String {
    let survey = &case.survey;
    let segment = &survey.segments[index];
    if index != survey.active() && !cleaner::is_dirty(survey, segment) {
        return match segment.bytes {
            0 => "Emptied by compaction. A later pass merges it with a neighbour.".into(),
            _ => "Compacted. A record here stays until a pass finds a newer one with its key.".into(),
        };
    }
    match cleaner::barrier(survey, index) {
        Some(Barrier::Active) => format!("Active, so not compacted. {}", sealing(case)),
        Some(Barrier::Uncommitted) => {
            format!("Not compacted until the high watermark, now {}, reaches {}.", survey.high_watermark, segment.end)
        }
        Some(Barrier::Unstable) => format!(
            "Not compacted until the last stable offset, now {}, reaches {}. An open transaction holds it back.",
            survey.last_stable_offset, segment.end
        ),
        Some(Barrier::Young { ms_to_go }) => format!(
            "Not compacted for another {}: {} and min.compaction.lag.ms is {}.",
            duration(ms_to_go),
            retention::age_of(survey, segment),
            duration(survey.settings.min_compaction_lag_ms)
        ),
        None if index > case.first_uncleanable => {
            format!("Not compacted before segment {} is.", survey.segments[case.first_uncleanable].base)
        }
        None if case.is_uncleanable() => "Dirty, and not compacted while the log is damaged.".into(),
        None if case.log.is_cleaning() => "Dirty. The cleaner is at work on this log now.".into(),
        None if case.dirtiness.due && case.cleaning_grace_ms() > 0 => {
            format!("Dirty. The cleaner compacts it in {}.", duration(case.cleaning_grace_ms()))
        }
        None if case.dirtiness.due => "Dirty. The cleaner compacts it on its next round.".into(),
        None => {
            let limit = survey.settings.min_cleanable_dirty_ratio;
            let now = ratio(case.dirtiness.ratio(), limit);
            format!("Dirty, but not compacted until the dirty ratio, now {now}, is above {limit}.")
        }
    }
}

/// What it takes to seal the active segment.
fn sealing(case: &Case<'_>) -> String {
    let survey = &case.survey;
    let (active, (limit_ms, setting)) = (&survey.segments[survey.active()], case.log.roll_limit(survey.settings));
    let room = survey.settings.segment_bytes.saturating_sub(active.bytes);
    let age = survey.age(active.first_timestamp.unwrap_or(case.log.active().opened_ms));
    if room == 0 {
        "It is full, so the next write seals it.".into()
    } else if age > limit_ms {
        format!("It is older than {setting} ({}), so the next write stamped now seals it.", duration(limit_ms))
    } else {
        format!(
            "A write seals it once the {} left are used up, or after another {} ({setting}).",
            bytes(room),
            duration(limit_ms.saturating_sub(age))
        )
    }
}
