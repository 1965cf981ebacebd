//! What became of the records that the program was to read.

use std::collections::BTreeMap;

use kafka_protocol::messages::ApiKey;
use rangemap::RangeSet;
use tercet_ids::TopicPartition;
use tercet_proto::pb::TracedEntry;
use tercet_text::counted;

use super::advice::Cure;
use super::{Exchange, Fed, Found, History, Kind, Outcome};

/// What the program was sent of one partition.
struct Reading {
    /// Where its first fetch began.
    first_position: i64,
    sent: RangeSet<i64>,
}

fn readings(history: &History) -> BTreeMap<TopicPartition, Reading> {
    let mut readings = BTreeMap::new();
    for fetch in history.exchanges.iter().filter(|it| it.is_fetch()) {
        for (name, entry) in fetch.partitions() {
            let position = entry.offset.unwrap_or(i64::MAX);
            let reading = readings.entry(name).or_insert(Reading { first_position: position, sent: RangeSet::new() });
            // A share group names no position, so it began with the lowest record that it was ever sent.
            if fetch.is(ApiKey::ShareFetch) {
                reading.first_position = reading.first_position.min(position);
            }
            // The error of a share fetch may be that of its acknowledgements.
            if fetch.outcome_of(&TracedEntry::default()) == Outcome::Acknowledged && entry.end_offset() > entry.offset()
            {
                reading.sent.insert(entry.offset()..entry.end_offset());
            }
        }
    }
    readings
}

/// The fetches that brought a record.
fn fetches_of<'a>(history: &'a History, name: &TopicPartition, offset: i64) -> impl Iterator<Item = &'a Exchange> {
    history.exchanges.iter().filter(|it| it.is_fetch()).filter(move |fetch| {
        fetch.partitions().any(|(own, it)| own == *name && (it.offset()..it.end_offset()).contains(&offset))
    })
}

/// The requests of one kind whose offset is beyond a record.
fn beyond<'a>(
    history: &'a History,
    is_wanted: fn(&Exchange) -> bool,
    name: &TopicPartition,
    offset: i64,
) -> impl Iterator<Item = &'a Exchange> {
    let passes =
        move |exchange: &&Exchange| exchange.partitions().any(|(own, it)| own == *name && it.offset() > offset);
    history.exchanges.iter().filter(move |it| is_wanted(it)).filter(passes)
}

pub(super) fn skipped(history: &History) -> Option<Found<'_>> {
    let mut skipped = Vec::new();
    for (name, reading) in readings(history) {
        let committed = history.committed.values().filter_map(|offsets| offsets.get(&name)).max();
        let Some((log, &committed)) = history.read.get(&name).zip(committed) else { continue };
        let passed = log.records.range(reading.first_position..committed.max(reading.first_position));
        skipped.extend(passed.filter(|(offset, _)| !reading.sent.contains(offset)).map(|(&at, _)| (name.clone(), at)));
    }
    let (name, offset) = skipped.first()?;
    let jump = beyond(history, |it| it.is(ApiKey::Fetch), name, *offset).next();
    let before_jump = |it: &&Exchange| jump.is_some_and(|jump| it.request.at_us < jump.request.at_us);
    let reset = history.exchanges.iter().filter(before_jump).rfind(|it| it.is(ApiKey::ListOffsets));
    let reason =
        history.exchanges.iter().filter(before_jump).rfind(|it| it.is(ApiKey::OffsetFetch) || it.is_troubled());
    let commit = beyond(history, Exchange::is_commit, name, *offset).next();
    let count = counted(skipped.len() as u64, "record");
    Some(Found {
        kind: Kind::SkippedRead,
        detail: format!("The group committed past {count} of {} that it was never sent.", name.topic),
        cure: Cure::ResetToEarliest,
        records: skipped.iter().map(|(name, offset)| format!("{name} at {offset}")).collect(),
        story: [jump, reason, reset, commit].into_iter().flatten().collect(),
    })
}

/// `explained_by` is a finding that would have kept keys from coming out.
pub(super) fn missing_output<'a>(
    history: &'a History,
    explained_by: Option<Kind>,
    unjudged: &mut Vec<String>,
) -> Option<Found<'a>> {
    let (output, readings) = (history.output.as_ref()?, readings(history));
    let is_owed = |fed: &&Fed| {
        let first_position = readings.get(&fed.partition).map_or(0, |it| it.first_position);
        let log_start = history.read.get(&fed.partition).map_or(0, |log| log.start);
        fed.offset >= first_position.max(log_start) && !output.places.contains_key(&fed.key)
    };
    let mut last_out = BTreeMap::new();
    for fed in history.fed.iter().filter(|it| output.places.contains_key(&it.key)) {
        last_out.insert(&fed.partition, fed.offset);
    }
    let groups = history.groups_on(&history.fed.first()?.partition.topic);
    // What is not yet committed, the next process would read again.
    let is_passed = |fed: &&Fed| match groups.is_empty() {
        true => last_out.get(&fed.partition).is_some_and(|&last| last > fed.offset),
        false => groups.iter().all(|&it| history.committed[it].get(&fed.partition).is_some_and(|&at| at > fed.offset)),
    };
    let (missing, waiting): (Vec<&Fed>, Vec<&Fed>) = history.fed.iter().filter(is_owed).partition(is_passed);
    if !waiting.is_empty() && !history.has_failed() {
        let count = counted(waiting.len() as u64, "key");
        unjudged.push(format!("{count} had not come out when the program ended, but it had not passed them either."));
    }
    let first = missing.first()?;
    let fetch = fetches_of(history, &first.partition, first.offset).last();
    let is_later = |it: &&Exchange| fetch.is_some_and(|fetch| it.ended_us() >= fetch.ended_us());
    let acknowledgement = history
        .exchanges
        .iter()
        .find(|it| it.acknowledges() && fetch.is_some_and(|fetch| it.request.at_us > fetch.request.at_us));
    let commit = beyond(history, Exchange::is_commit, &first.partition, first.offset).next().or(acknowledgement);
    let trouble = history.exchanges.iter().filter(is_later).find(|it| it.is_troubled());
    let is_before_commit = |it: &&Exchange| commit.is_some_and(|commit| it.request.at_us < commit.request.at_us);
    let next_position = history
        .exchanges
        .iter()
        .filter(is_later)
        .filter(is_before_commit)
        .rfind(|it| it.is(ApiKey::ListOffsets) && it.partitions().any(|(name, _)| name == first.partition));
    let cure = match explained_by {
        _ if output.places.is_empty() => Cure::KeepTheKey,
        Some(kind) => Cure::Other(kind),
        None if next_position.is_some() => Cure::ResetToEarliest,
        None if history.processes.len() == 1 && trouble.is_none() => Cure::AnswerEachRecord,
        None if history.processes.len() == 1 && history.uses_transactions() => Cure::RewindAfterAbort,
        None if acknowledgement.is_some() => Cure::AcknowledgeAfterTheWork,
        None => Cure::CommitAfterTheWork,
    };
    let passed = if groups.is_empty() { "later ones did" } else { "the group has committed past them" };
    let count = counted(missing.len() as u64, "fed key");
    Some(Found {
        kind: Kind::MissingOutput,
        detail: format!("{count} never came out on {}, although {passed}.", output.topic),
        cure,
        records: missing.iter().map(|it| format!("{} in {} at {}", it.key, it.partition, it.offset)).collect(),
        story: [commit, fetch, next_position, trouble].into_iter().flatten().collect(),
    })
}

pub(super) fn duplicate_output(history: &History) -> Option<Found<'_>> {
    let output = history.output.as_ref().filter(|it| it.is_exactly_once)?;
    let repeated = Vec::from_iter(output.places.iter().filter(|(_, places)| places.len() > 1));
    let &(key, places) = repeated.first()?;
    let writes = history.exchanges.iter().filter(|it| it.is(ApiKey::Produce)).filter(|write| {
        write.partitions().any(|(name, it)| {
            let batch = it.offset.map(|base| base..base + i64::from(it.records()));
            places.iter().any(|(own, at)| *own == name && batch.as_ref().is_some_and(|batch| batch.contains(at)))
        })
    });
    let fed = history.fed.iter().find(|it| it.key == *key);
    let fetches = fed.into_iter().flat_map(|it| fetches_of(history, &it.partition, it.offset));
    let describe = |(key, places): &(&String, &Vec<(TopicPartition, i64)>)| {
        let places = Vec::from_iter(places.iter().take(3).map(|(name, offset)| format!("{name} at {offset}")));
        format!("{key} in {}", places.join(", and "))
    };
    let count = counted(repeated.len() as u64, "fed key");
    let commits_in_transactions = history.exchanges.iter().any(|it| it.is(ApiKey::TxnOffsetCommit));
    Some(Found {
        kind: Kind::DuplicateOutput,
        detail: format!("{count} came out more than once on {}.", output.topic),
        cure: match commits_in_transactions {
            true => Cure::RetryTheCommitItself,
            false if history.exchanges.iter().any(Exchange::acknowledges) => Cure::BearRedelivery,
            false => Cure::Transactions,
        },
        records: repeated.iter().map(describe).collect(),
        story: writes.take(2).chain(fetches).collect(),
    })
}
