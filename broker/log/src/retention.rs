//! Which segments retention deletes.
//!
//! Three sweeps run in Kafka's order. Each goes from the oldest segment that is left and stops at the
//! first that it may not take, so a log only ever loses a prefix.

use crate::survey::{Survey, Surveyed};
use crate::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    LogStart,
    Size,
    Time,
}

/// The rule that deletes each of the oldest segments. It may be all of them, the active one included.
pub(crate) fn plan(survey: &Survey<'_>) -> Vec<Rule> {
    let mut plan = Vec::new();
    for rule in [Rule::LogStart, Rule::Size, Rule::Time] {
        let left = plan.len()..survey.segments.len();
        plan.extend(left.take_while(|&index| takes(survey, rule, index)).map(|_| rule));
    }
    plan
}

fn takes(survey: &Survey<'_>, rule: Rule, index: usize) -> bool {
    let (segment, is_active) = (&survey.segments[index], index == survey.active());
    let due = match rule {
        Rule::LogStart => !is_active && segment.end <= survey.log_start,
        Rule::Size => bytes_to_go(survey, segment) == Some(0),
        Rule::Time => ms_to_go(survey, segment) == Some(0),
    };
    due && survey.is_committed(segment) && !(is_active && segment.bytes == 0)
}

/// `retention.bytes`, if it applies.
pub(crate) fn size_limit(survey: &Survey<'_>) -> Option<u64> {
    u64::try_from(survey.settings.retention_bytes).ok().filter(|_| survey.settings.cleanup_policy.delete)
}

/// `retention.ms`, if it applies.
pub(crate) fn time_limit(survey: &Survey<'_>) -> Option<i64> {
    Some(survey.settings.retention_ms).filter(|&limit| limit >= 0 && survey.settings.cleanup_policy.delete)
}

/// How much must yet be written after a segment for the log to hold `retention.bytes` without it.
pub(crate) fn bytes_to_go(survey: &Survey<'_>, segment: &Surveyed) -> Option<u64> {
    Some(size_limit(survey)?.saturating_sub(segment.bytes_after))
}

/// How long until a segment's newest record is older than `retention.ms`.
pub(crate) fn ms_to_expiry(survey: &Survey<'_>, segment: &Surveyed) -> Option<i64> {
    Some(time_limit(survey)?.saturating_sub(survey.age(segment.timestamp)).saturating_add(1).max(0))
}

/// How long until a segment goes by time.
pub(crate) fn ms_to_go(survey: &Survey<'_>, segment: &Surveyed) -> Option<i64> {
    Some(ms_to_expiry(survey, segment)?.max(segment.grace_ms))
}

/// How much longer Kafka's next check could be in coming, for a segment that has expired.
///
/// Tests often stamp records with small numbers, which are past the default retention at once. So the wait
/// counts from the segment's last write, if that was after it expired. A warp ends the wait.
pub(crate) fn grace_ms(survey: &Survey<'_>, segment: &Surveyed, written_ms: impl FnOnce() -> i64) -> i64 {
    let grace_ms = survey.settings.retention_grace_ms;
    let expiry_ms = time_limit(survey).map_or(i64::MAX, |limit| segment.timestamp.saturating_add(limit));
    if grace_ms == 0 || survey.now_ms <= expiry_ms {
        return 0;
    }
    let written_ms = written_ms();
    if survey.warps.since(written_ms) > 0 {
        return 0;
    }
    expiry_ms.max(written_ms).saturating_add(grace_ms).saturating_sub(survey.now_ms).max(0)
}

/// Why `rule` takes a segment, as a clause.
pub(crate) fn cause(survey: &Survey<'_>, rule: Rule, segment: &Surveyed) -> String {
    match rule {
        Rule::LogStart => format!("all its offsets are below the log start, {}", survey.log_start),
        Rule::Size => format!(
            "the log holds {} without it, and {} is all it must keep",
            units::bytes(segment.bytes_after),
            units::size_setting("retention.bytes", survey.settings.retention_bytes.unsigned_abs())
        ),
        Rule::Time => format!(
            "{}, which is past {}",
            age_of(survey, segment),
            units::time_setting("retention.ms", survey.settings.retention_ms)
        ),
    }
}

/// What a segment's age is taken from, as a clause.
pub(crate) fn age_of(survey: &Survey<'_>, segment: &Surveyed) -> String {
    let age = survey.age(segment.timestamp);
    let span = units::duration(age);
    match segment.has_timestamp {
        true if age < 0 => format!("its newest record is stamped {span} in the future"),
        true => format!("its newest record is {span} old"),
        false => format!("it has no timestamps and its file is {span} old"),
    }
}
