//! The usual reasons why a setting seems to do nothing, each named only when it applies.

use tercet_settings::TopicSettings;
use tercet_text::counted;

use super::Case;
use super::segments::{countdown, is_held_by_high_watermark};
use crate::cleaner::{self, Barrier};
use crate::retention;
use crate::survey::Surveyed;
use crate::units::{bytes, duration, ratio, size_setting, time_setting};

/// Clocks differ by a little, and that is not worth a note.
const SKEW_MS: i64 = 60_000;

type Note = fn(&Case<'_>) -> Option<String>;

pub(super) fn all(case: &Case<'_>) -> Vec<String> {
    // Advice on how to get a pass is no use while every pass fails.
    let cleaning: &[Note] =
        if case.is_uncleanable() { &[] } else { &[pass_due, dirty_ratio, compaction_lag, active_not_compacted] };
    let first: &[Note] = &[
        damaged,
        keyless_would_go,
        stamped_in_seconds,
        high_watermark,
        stamped_in_the_future,
        deletion_due,
        deletion_put_off,
        retention_ignored,
    ];
    let last: &[Note] =
        &[old_records_in_a_young_segment, size_is_a_floor, tombstones, log_start_inside_a_segment, keyless, warped];
    first.iter().chain(cleaning).chain(last).filter_map(|note| note(case)).collect()
}

fn damaged(case: &Case<'_>) -> Option<String> {
    let segments = case.log.segments.iter().zip(&case.survey.segments);
    let end = segments.filter(|(segment, _)| !segment.damage.is_empty()).map(|(_, it)| it.end).max()?;
    let mut faults = case.log.segments.iter().flat_map(|segment| segment.damage.values());
    let finding = match case.log.cleaning_failure() {
        Some(failure) => format!("The cleaner has given this log up: {failure}."),
        None => format!("No consumer or follower can read past damage: {}.", faults.next()?),
    };
    let policy = case.survey.settings.cleanup_policy;
    let proviso = if policy.compact && !policy.delete { ", once cleanup.policy has delete" } else { "" };
    Some(format!(
        "{finding} If another in-sync replica is sound, stop this broker, remove {} and start it, so that it copies \
         the log again. Or give up the records below offset {end} with `tercet delete-records`{proviso}.",
        case.log.dir.path.display()
    ))
}

fn keyless_would_go(case: &Case<'_>) -> Option<String> {
    let settings = case.survey.settings;
    let turned_on = settings.cleanup_policy.compact && !case.log.settings.cleanup_policy.compact;
    (turned_on && !settings.lenient && kept(case).iter().any(|it| it.bytes > 0)).then(|| {
        "Compaction removes every record that has no key, at the first pass over it. This log was written without \
         compact, so it may hold such records: check before you make the change."
            .to_owned()
    })
}

fn kept<'a>(case: &'a Case<'_>) -> &'a [Surveyed] {
    &case.survey.segments[case.plan.len()..]
}

fn stamped_in_seconds(case: &Case<'_>) -> Option<String> {
    let survey = &case.survey;
    let present = survey.segments.iter().find_map(|it| Some((it.base, survey.stamp_in_seconds(it)?)));
    let (base, stamp) = present.or(case.log.deleted_for_seconds)?;
    let subject = match present {
        Some(_) => format!("Segment {base} has a record"),
        None => format!("Retention deleted segment {base}, which had a record"),
    };
    Some(format!(
        "{subject} stamped {stamp}. That looks like seconds, but timestamps are milliseconds, so it counts as {} old. \
         A segment of such records is past retention.ms at once, and takes 1000 times as long to reach segment.ms. \
         Have the producer send milliseconds, or set message.timestamp.type=LogAppendTime.",
        duration(survey.now_ms - stamp)
    ))
}

fn high_watermark(case: &Case<'_>) -> Option<String> {
    let survey = &case.survey;
    let deletion = (case.plan.len()..survey.segments.len()).any(|index| is_held_by_high_watermark(case, index));
    let compaction = survey.settings.cleanup_policy.compact
        && cleaner::barrier(survey, case.first_uncleanable) == Some(Barrier::Uncommitted);
    let held = match (deletion, compaction) {
        (true, true) => "retention and compaction",
        (true, false) => "retention",
        (false, true) => "compaction",
        (false, false) => return None,
    };
    Some(format!(
        "The high watermark holds back {held}. It stands at {}, {} short of the log's end, and a segment is left \
         alone until every in-sync replica has all of it. \
         Look for a stalled follower, or an ISR below min.insync.replicas.",
        survey.high_watermark,
        counted((survey.log_end() - survey.high_watermark).unsigned_abs(), "offset")
    ))
}

fn stamped_in_the_future(case: &Case<'_>) -> Option<String> {
    let survey = &case.survey;
    let (place, segment) = kept(case).iter().enumerate().rev().max_by_key(|(_, segment)| segment.timestamp)?;
    let ahead = Some(survey.age(segment.timestamp).saturating_neg()).filter(|&ms| ms > SKEW_MS)?;
    let (setting, wait) =
        match (retention::ms_to_go(survey, segment), cleaner::barrier(survey, case.plan.len() + place)) {
            (Some(wait), _) => ("retention.ms", countdown(wait)),
            (None, Some(Barrier::Young { ms_to_go })) if survey.settings.cleanup_policy.compact => {
                ("min.compaction.lag.ms", duration(ms_to_go))
            }
            _ => return None,
        };
    let later = match kept(case).len() - place - 1 {
        0 => "every later one".to_owned(),
        later => format!("the {} after it", counted(later as u64, "segment")),
    };
    let way_out = if survey.settings.cleanup_policy.delete { ", but `tercet delete-records` removes it" } else { "" };
    Some(format!(
        "Segment {} has a record stamped {} in the future. One such record shields its segment and {later} from \
         {setting}, here for {wait}. `tercet warp` cannot age it before its time has come{way_out}. \
         Check the producer's clock; message.timestamp.after.max.ms refuses such records.",
        segment.base,
        duration(ahead)
    ))
}

fn deletion_due(case: &Case<'_>) -> Option<String> {
    let going = Some(&case.survey.segments[..case.plan.len()]).filter(|going| !going.is_empty())?;
    let when = if case.log.is_cleaning() { "its first check after the cleaner's pass" } else { "its next check" };
    Some(format!(
        "Retention deletes {} ({}) at {when}, and the log then starts at offset {}.",
        counted(going.len() as u64, "segment"),
        bytes(going.iter().map(|segment| segment.bytes).sum()),
        going.last()?.end.max(case.survey.log_start)
    ))
}

fn deletion_put_off(case: &Case<'_>) -> Option<String> {
    let segment = kept(case).first().filter(|it| it.grace_ms > 0 && it.bytes > 0)?;
    Some(format!(
        "Segment {} is past the default retention.ms, and stays for another {}, because Kafka may take {} to notice. \
         {} deletes it now, and so does setting retention.ms.",
        segment.base,
        countdown(segment.grace_ms),
        duration(case.survey.settings.retention_grace_ms),
        case.command("retain")
    ))
}

fn retention_ignored(case: &Case<'_>) -> Option<String> {
    let (survey, settings) = (&case.survey, case.survey.settings);
    let outlived = kept(case).iter().any(|it| it.bytes > 0 && survey.age(it.timestamp) > settings.retention_ms);
    let time =
        settings.retention_ms >= 0 && (outlived || settings.retention_ms != TopicSettings::default().retention_ms);
    let time = time.then(|| time_setting("retention.ms", settings.retention_ms));
    let size = u64::try_from(settings.retention_bytes).ok().map(|limit| size_setting("retention.bytes", limit));
    let ignored: Vec<String> = time.into_iter().chain(size).collect();
    let wanted = if settings.cleanup_policy.compact { "compact,delete" } else { "delete" };
    (!settings.cleanup_policy.delete && !ignored.is_empty()).then(|| {
        format!(
            "cleanup.policy lacks delete, so {} {} no effect. Set cleanup.policy={wanted} to delete old segments.",
            ignored.join(" and "),
            if ignored.len() == 1 { "has" } else { "have" }
        )
    })
}

fn pass_due(case: &Case<'_>) -> Option<String> {
    let due = format!("A pass of the cleaner is due: {}.", cleaner::cause(&case.survey)?);
    Some(match case.cleaning_grace_ms() {
        0 => due,
        wait => format!(
            "{due} It starts in {}, because Kafka may take {} to notice. {} starts it now.",
            duration(wait),
            duration(case.survey.settings.cleaning_grace_ms),
            case.command("compact")
        ),
    })
}

fn dirty_ratio(case: &Case<'_>) -> Option<String> {
    let dirtiness = Some(case.dirtiness).filter(|it| it.dirty_bytes > 0 && !it.due)?;
    let limit = case.survey.settings.min_cleanable_dirty_ratio;
    let outlook = if limit < 1.0 {
        let needed = (dirtiness.clean_bytes as f64 * limit / (1.0 - limit)) as u64 + 1;
        format!("That takes another {} in sealed segments", bytes(needed.saturating_sub(dirtiness.dirty_bytes).max(1)))
    } else {
        "It never can be".to_owned()
    };
    let deadline = cleaner::ms_to_deadline(&case.survey)
        .map(|ms| format!("; max.compaction.lag.ms forces a pass in {}", duration(ms)))
        .unwrap_or_default();
    Some(format!(
        "The dirty ratio is {} ({} never cleaned, {} cleaned; duplicates do not count), and the cleaner waits until it \
         is above min.cleanable.dirty.ratio={limit}. {outlook}{deadline}. Lower the setting to clean sooner, or run {}.",
        ratio(dirtiness.ratio(), limit),
        bytes(dirtiness.dirty_bytes),
        bytes(dirtiness.clean_bytes),
        case.command("compact")
    ))
}

fn compaction_lag(case: &Case<'_>) -> Option<String> {
    let survey = Some(&case.survey).filter(|survey| survey.settings.cleanup_policy.compact)?;
    let Barrier::Young { ms_to_go } = cleaner::barrier(survey, case.first_uncleanable)? else { return None };
    Some(format!(
        "{} keeps the cleaner out of segment {} and all later ones for another {}. Until then their records neither \
         go nor replace older ones.",
        time_setting("min.compaction.lag.ms", survey.settings.min_compaction_lag_ms),
        survey.segments[case.first_uncleanable].base,
        duration(ms_to_go)
    ))
}

fn active_not_compacted(case: &Case<'_>) -> Option<String> {
    let active = kept(case).last().filter(|it| it.bytes > 0 && case.survey.settings.cleanup_policy.compact)?;
    let subject = match kept(case).len() {
        1 => "Every record is".to_owned(),
        _ => format!("The records from offset {} on are", active.base),
    };
    Some(format!(
        "{subject} in the active segment, which the cleaner never reads: they neither go nor replace older ones. Only \
         a write seals it, so on an idle topic they are never compacted, whatever {} says. {} seals it now.",
        case.log.roll_limit(case.survey.settings).1,
        case.command("roll")
    ))
}

fn old_records_in_a_young_segment(case: &Case<'_>) -> Option<String> {
    let (survey, limit) = (&case.survey, retention::time_limit(&case.survey)?);
    let oldest = kept(case).first().filter(|it| retention::ms_to_expiry(survey, it) > Some(0))?;
    let age = Some(survey.age(oldest.first_timestamp?)).filter(|&age| age > limit)?;
    if survey.age(oldest.timestamp) < -SKEW_MS {
        return None;
    }
    let (roll_ms, roll_setting) = case.log.roll_limit(survey.settings);
    let subject =
        if kept(case).len() == 1 { "The active segment".to_owned() } else { format!("Segment {}", oldest.base) };
    let advice = match roll_ms > limit {
        true => format!(
            " One segment can span {} ({roll_setting}); lower that to delete closer to the limit.",
            duration(roll_ms)
        ),
        false => String::new(),
    };
    Some(format!(
        "{subject} begins with a record that is {} old, past {}. But retention deletes whole segments and goes by \
         their newest record.{advice}",
        duration(age),
        time_setting("retention.ms", limit)
    ))
}

fn size_is_a_floor(case: &Case<'_>) -> Option<String> {
    let (survey, limit) = (&case.survey, retention::size_limit(&case.survey)?);
    let oldest = kept(case).first().filter(|it| retention::bytes_to_go(survey, it) > Some(0))?;
    let total = Some(oldest.bytes + oldest.bytes_after).filter(|&total| total > limit)?;
    Some(format!(
        "{} is a floor, not a ceiling. The log keeps {}, because without segment {} only {} would be left. Expect \
         each partition to exceed it by up to one segment ({}).",
        size_setting("retention.bytes", limit),
        bytes(total),
        oldest.base,
        bytes(oldest.bytes_after),
        bytes(survey.settings.segment_bytes)
    ))
}

fn tombstones(case: &Case<'_>) -> Option<String> {
    let survey = &case.survey;
    let has_clean_part = kept(case).first().is_some_and(|it| it.base < survey.first_dirty);
    let applies = survey.settings.cleanup_policy.compact && has_clean_part && !case.is_uncleanable();
    let kept = case.log.cleaning.memory.tombstones.filter(|_| applies)?;
    let subject = if kept.count == 1 { "It" } else { "The first" };
    let outlook = match kept.first_to_go.ms_to_go(survey.now_ms, &survey.warps) {
        0 => format!("{subject} has expired"),
        wait => format!("{subject} expires in {}", duration(wait)),
    };
    Some(format!(
        "The last pass kept {}, as delete.retention.ms asks. {outlook}, but only a later pass removes an expired \
         tombstone, and expiry starts none. New dirty segments do, and so does {}.",
        counted(kept.count, "tombstone"),
        case.command("compact")
    ))
}

fn log_start_inside_a_segment(case: &Case<'_>) -> Option<String> {
    let log_start = case.survey.log_start;
    let first = kept(case).first().filter(|it| it.base < log_start && it.bytes > 0)?;
    Some(format!(
        "The log starts at offset {log_start}, so the records before that in segment {} cannot be read. They stay on \
         disk until the whole segment goes.",
        first.base
    ))
}

fn keyless(case: &Case<'_>) -> Option<String> {
    let settings = case.survey.settings;
    (settings.lenient && settings.cleanup_policy.compact).then(|| {
        let fate = if settings.cleanup_policy.delete { "go only by retention" } else { "stay for good" };
        format!(
            "With --lenient, records without a key are never compacted, and {fate}. After `tercet up --strict`, the \
             next pass removes them all."
        )
    })
}

fn warped(case: &Case<'_>) -> Option<String> {
    let oldest = case.survey.segments.iter().filter(|it| it.bytes > 0).map(|it| it.timestamp).min()?;
    let by_ms = Some(case.survey.warps.since(oldest)).filter(|&ms| ms > 0)?;
    Some(format!("Ages here include up to {} of `tercet warp`. The stored timestamps are unchanged.", duration(by_ms)))
}
