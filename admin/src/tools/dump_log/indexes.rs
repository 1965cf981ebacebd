//! An `.index` or `.timeindex`: its entries, each compared with the log beside it.
//!
//! The active segment's indexes are made at full size and end in zeros. Kafka stops at the first
//! unused entry unless it is the very first, which it prints.

use bytes::{Buf, Bytes};
use tercet_ids::Offset;
use tercet_log::index::{Entry, OffsetEntry, TimeEntry};
use tercet_records::{Damage, Header};

use super::source::Source;
use super::{Detail, Out};
use crate::tools::failure::Failure;

const UNUSED: &str = "the index has no entries yet; an active segment's is made at full size, filled with zeros";

pub async fn dump_offsets(
    index: &Source,
    log: &Source,
    base: Offset,
    detail: &Detail,
    out: &mut Out<'_>,
) -> Result<(), Failure> {
    if index.size < OffsetEntry::BYTES as u64 {
        out.line(format!("{} is empty.", index.path)).await?;
        return note_remainder::<OffsetEntry>(index, out).await;
    }
    if detail.sanity_only {
        // Kafka reads a relative offset as signed.
        let (at, mut last) = last_entry::<OffsetEntry>(index)?;
        let is_sound = last.try_get_i32().is_ok_and(|relative| relative >= 0);
        return verdict::<OffsetEntry>(
            index,
            (!is_sound).then_some((at, "the last offset is before the segment's base")),
            out,
        )
        .await;
    }
    for at in positions::<OffsetEntry>(index) {
        let OffsetEntry { offset, position } = entry(index, at, base)?;
        if offset == base && at > 0 {
            return Ok(());
        }
        let is_unused = offset == base && position == 0;
        let header = log.header(position, position + detail.batch_bytes_max)?.map_err(|damage| {
            let dangles =
                format!("the entry for offset {offset} points at byte {position} of {}, where {damage}", log.path);
            index.failure(at, if is_unused { UNUSED } else { &dangles })
        })?;
        if detail.entries {
            out.line(format!("offset: {offset} position: {position}")).await?;
        }
        if is_unused {
            out.note(index.stopped(at, UNUSED)).await?;
        } else if header.last_offset() != offset {
            out.note(mismatch(index, at, format!("Index offset: {offset}, log offset: {}", header.last_offset())))
                .await?;
        }
    }
    note_remainder::<OffsetEntry>(index, out).await
}

pub async fn dump_times(
    index: &Source,
    log: &Source,
    base: Offset,
    detail: &Detail,
    out: &mut Out<'_>,
) -> Result<(), Failure> {
    if detail.sanity_only {
        return verdict::<TimeEntry>(index, time_flaw(index, base)?, out).await;
    }
    if index.size == 0 {
        return out.note(index.stopped(0, "the file is empty")).await;
    }
    let mut previous: Option<TimeEntry> = None;
    let mut position = 0;
    for at in positions::<TimeEntry>(index) {
        let TimeEntry { timestamp, offset } = entry(index, at, base)?;
        if offset == base && at > 0 {
            return Ok(());
        }
        // Entries ascend, so one walk through the log serves them all.
        let is_in_order = previous.is_none_or(|previous| previous.offset <= offset && previous.timestamp < timestamp);
        let found = find(log, &mut position, offset)?;
        if detail.entries {
            out.line(format!("timestamp: {timestamp} offset: {offset}")).await?;
        }
        let note = match found {
            _ if (timestamp, offset) == (0, base) => Some(index.stopped(at, UNUSED)),
            _ if !is_in_order => Some(mismatch(index, at, "it is out of order".to_owned())),
            None => Some(mismatch(index, at, format!("Indexed offset: {offset}, which is not in the log"))),
            Some(header) if header.last_offset() != offset => Some(mismatch(
                index,
                at,
                format!("Indexed offset: {offset}, found log offset: {}", header.last_offset()),
            )),
            Some(header) => (header.max_timestamp != timestamp).then(|| {
                mismatch(index, at, format!("Index timestamp: {timestamp}, log timestamp: {}", header.max_timestamp))
            }),
        };
        if let Some(note) = note {
            out.note(note).await?;
        }
        previous = Some(TimeEntry { timestamp, offset });
    }
    note_remainder::<TimeEntry>(index, out).await
}

/// Moves `position` on to the first batch that reaches `offset`.
fn find(log: &Source, position: &mut u64, offset: Offset) -> Result<Option<Header>, Failure> {
    loop {
        match log.header(*position, log.size)? {
            Ok(header) if header.last_offset() >= offset => return Ok(Some(header)),
            Ok(header) => *position += header.size() as u64,
            Err(Damage::Truncated { .. }) => return Ok(None),
            Err(damage) => return Err(log.failure(*position, damage)),
        }
    }
}

fn time_flaw(index: &Source, base: Offset) -> Result<Option<(u64, &'static str)>, Failure> {
    let (at, mut last) = last_entry::<TimeEntry>(index)?;
    let (Ok(timestamp), Ok(relative)) = (last.try_get_i64(), last.try_get_i32()) else { return Ok(None) };
    Ok(if timestamp < entry::<TimeEntry>(index, 0, base)?.timestamp {
        Some((at, "the last timestamp is before the first, as it also is in an active segment's index"))
    } else {
        (relative < 0).then_some((at, "the last offset is before the segment's base"))
    })
}

async fn verdict<E: Entry>(index: &Source, flaw: Option<(u64, &str)>, out: &mut Out<'_>) -> Result<(), Failure> {
    match flaw.or(remainder::<E>(index)) {
        Some((at, why)) => Err(index.failure(at, why)),
        None => out.line(format!("{} passed sanity check.", index.path)).await,
    }
}

async fn note_remainder<E: Entry>(index: &Source, out: &mut Out<'_>) -> Result<(), Failure> {
    match remainder::<E>(index) {
        Some((at, why)) => out.note(index.stopped(at, why)).await,
        None => Ok(()),
    }
}

fn remainder<E: Entry>(index: &Source) -> Option<(u64, &'static str)> {
    let end = whole_bytes::<E>(index);
    (end < index.size).then_some((end, "the last entry is cut short"))
}

fn whole_bytes<E: Entry>(index: &Source) -> u64 {
    index.size - index.size % E::BYTES as u64
}

fn positions<E: Entry>(index: &Source) -> std::iter::StepBy<std::ops::Range<u64>> {
    (0..whole_bytes::<E>(index)).step_by(E::BYTES)
}

fn last_entry<E: Entry>(index: &Source) -> Result<(u64, Bytes), Failure> {
    let at = whole_bytes::<E>(index).saturating_sub(E::BYTES as u64);
    Ok((at, index.read(at, E::BYTES)?))
}

fn entry<E: Entry>(index: &Source, at: u64, base: Offset) -> Result<E, Failure> {
    let bytes = index.read(at, E::BYTES)?;
    // A broker trims an index when its segment rolls.
    if bytes.len() < E::BYTES {
        return Err(index.failure(at, "the file shrank while it was being read"));
    }
    Ok(E::decode(&bytes, base))
}

fn mismatch(index: &Source, at: u64, what: String) -> String {
    format!("{}: the entry at byte {at} does not match the log: {what}.", index.path)
}
