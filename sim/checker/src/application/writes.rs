//! What became of the records that the program tried to write.
//!
//! Most clients keep a record's bytes and timestamp when they retry, so those two identify the record. KafkaJS stamps
//! it again, and a program that retries by itself may change more. A program may also send equal records on purpose,
//! and where it is seen to, a second copy proves nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kafka_protocol::messages::ApiKey;
use tercet_ids::TopicPartition;
use tercet_proto::pb::{TracedEntry, TracedRecord};
use tercet_text::{counted, printable};

use super::advice::Cure;
use super::{Ending, Exchange, Found, History, Kind, Log, Outcome, Stored};

/// A client retries a partition's oldest batch first. One that it sent this much later was not already in flight.
pub const MOVED_ON_US: i64 = 1_000_000;

/// One try to write one record.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    exchange: &'a Exchange,
    entry: &'a TracedEntry,
    record: &'a TracedRecord,
    /// Where the broker put it, if it did and said so.
    offset: Option<i64>,
    outcome: Outcome,
    /// Its place among all attempts.
    number: usize,
}

/// A hash of the key, value and headers, and the timestamp.
type Identity = (u64, i64);
/// A partition's number and an offset.
type Place = (i32, i64);

struct Topic<'a> {
    history: &'a History,
    name: &'a str,
    attempts: Vec<Attempt<'a>>,
    tries: HashMap<Identity, Vec<usize>>,
    /// By hash, whatever their timestamps.
    tries_alike: HashMap<u64, Vec<usize>>,
    logs: BTreeMap<i32, &'a Log>,
    stored: HashMap<Stored, Vec<Place>>,
    /// How many stored records have each hash, whatever their timestamps.
    alike: HashMap<u64, usize>,
}

pub(super) fn judge<'a>(history: &'a History, unjudged: &mut Vec<String>) -> Vec<Found<'a>> {
    let names = BTreeSet::from_iter(history.written.keys().map(|it| &*it.topic));
    let mut found = Vec::new();
    for topic in names.into_iter().map(|name| Topic::new(history, name)) {
        found.extend(topic.lost());
        found.extend(topic.abandoned(unjudged));
        found.extend(topic.duplicated(unjudged));
        found.extend(topic.reordered());
    }
    found
}

impl<'a> Topic<'a> {
    fn new(history: &'a History, name: &'a str) -> Self {
        let (mut attempts, mut tries) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for exchange in history.exchanges.iter().filter(|it| it.is(ApiKey::Produce)) {
            // What a transaction wrote counts only if it commits, and the broker then vouches for it.
            for entry in exchange.request.entries.iter().filter(|it| it.topic == name && !it.is_transactional) {
                for (index, record) in (0..).zip(&entry.contents) {
                    let (offset, outcome) = (entry.offset.map(|base| base + index), exchange.outcome_of(entry));
                    tries.entry((record.hash, record.timestamp)).or_default().push(attempts.len());
                    attempts.push(Attempt { exchange, entry, record, offset, outcome, number: attempts.len() });
                }
            }
        }
        let mut tries_alike = HashMap::<_, Vec<_>>::new();
        attempts.iter().for_each(|it| tries_alike.entry(it.record.hash).or_default().push(it.number));
        let logs = history.written.iter().filter(|(it, _)| it.topic == name).map(|(it, log)| (it.partition, log));
        let (logs, mut stored) = (BTreeMap::from_iter(logs), HashMap::<_, Vec<_>>::new());
        let mut alike = HashMap::new();
        for (&number, log) in &logs {
            for (&offset, record) in &log.records {
                stored.entry(*record).or_default().push((number, offset));
                *alike.entry(record.hash).or_default() += 1;
            }
        }
        Self { history, name, attempts, tries, tries_alike, logs, stored, alike }
    }

    fn tries_of(&self, attempt: &Attempt<'_>) -> impl Iterator<Item = &Attempt<'a>> + Clone + use<'_, 'a> {
        self.tries[&(attempt.record.hash, attempt.record.timestamp)].iter().map(|&number| &self.attempts[number])
    }

    fn tries_alike(&self, attempt: &Attempt<'_>) -> impl Iterator<Item = &Attempt<'a>> + use<'_, 'a> {
        self.tries_alike[&attempt.record.hash].iter().map(|&number| &self.attempts[number])
    }

    fn have_one_sender(&self, first: &Attempt<'_>, second: &Attempt<'_>) -> bool {
        self.history.sender(first.exchange).is_some_and(|by| self.history.sender(second.exchange) == Some(by))
    }

    /// Where the log has this record.
    fn copies(&self, attempt: &Attempt<'_>) -> impl Iterator<Item = Place> + use<'_> {
        let with = |timestamp| self.stored.get(&Stored { hash: attempt.record.hash, timestamp });
        with(Some(attempt.record.timestamp)).or(with(None)).into_iter().flatten().copied()
    }

    /// Whether it is where the broker put it, or was until it was deleted or compacted.
    fn stays(&self, attempt: &Attempt<'_>) -> bool {
        let Some((offset, log)) = attempt.offset.zip(self.logs.get(&attempt.entry.partition())) else { return false };
        match log.records.get(&offset) {
            // A broker knows an idempotent retry by its sequence, and keeps the first try's timestamp.
            Some(stored) if attempt.entry.producer_id.is_some() => stored.hash == attempt.record.hash,
            Some(stored) => {
                stored.hash == attempt.record.hash && stored.timestamp.is_none_or(|it| it == attempt.record.timestamp)
            }
            None => offset < log.start || log.is_compacted && offset < log.end,
        }
    }

    fn lost(&self) -> Option<Found<'a>> {
        let is_acknowledged = |it: &&Attempt<'_>| it.outcome == Outcome::Acknowledged;
        // A broker may be killed between noting an answer and sending it, and the client then retries.
        let was_stored_again = |attempt: &Attempt<'_>| {
            self.tries_of(attempt).any(|it| it.exchange.request.at_us > attempt.exchange.ended_us() && self.stays(it))
        };
        let lost = self.attempts.iter().filter(is_acknowledged).filter(|it| !self.stays(it) && !was_stored_again(it));
        let lost = Vec::from_iter(lost);
        let first = *lost.first()?;
        let has_weak_acks = first.exchange.request.acks == Some(1);
        let took_its_offset = self.attempts[first.number..]
            .iter()
            .find(|it| it.entry.partition == first.entry.partition && it.offset == first.offset && self.stays(it));
        let cause = match has_weak_acks {
            true => "With acks=1 the leader answered before a follower had a copy, and then it failed.",
            false => "They were written with acks=all, but no replica that had them was left to lead.",
        };
        Some(Found {
            kind: Kind::LostWrite,
            detail: format!("{} acknowledged and then lost. {cause}", self.records_were(lost.len())),
            cure: if has_weak_acks { Cure::AcksAll } else { Cure::MoreReplicas },
            records: lost.iter().map(|it| self.describe(it, it.offset)).collect(),
            story: [first].into_iter().chain(took_its_offset).map(|it| it.exchange).collect(),
        })
    }

    fn abandoned(&self, unjudged: &mut Vec<String>) -> Option<Found<'a>> {
        // The program may have made the output again, with other bytes.
        let output = self.history.output.as_ref().filter(|it| it.topic == self.name && !self.history.fed.is_empty());
        if output.is_some_and(|output| self.history.fed.iter().all(|it| output.places.contains_key(&it.key))) {
            return None;
        }
        let mut last_acknowledged = HashMap::new();
        for attempt in self.attempts.iter().filter(|it| it.outcome == Outcome::Acknowledged) {
            last_acknowledged.insert((self.history.sender(attempt.exchange), attempt.entry.partition), attempt);
        }
        let (by_key, by_value) = (self.only_writes(|it| it.key_hash), self.only_writes(|it| it.value_hash));
        let (mut abandoned, mut unsure, mut maybe_sent_again, mut changed) = (Vec::new(), 0, 0, 0);
        for attempt in self.attempts.iter().filter(|it| self.is_last_try_and_failed(it)) {
            if let Some(&alike) = self.alike.get(&attempt.record.hash) {
                // With a new timestamp, as when the program itself sends it again.
                maybe_sent_again += usize::from(alike > 2);
                continue;
            }
            if self.tries_alike[&attempt.record.hash].last() != Some(&attempt.number) {
                continue;
            }
            let similar = [by_key.get(&attempt.record.key_hash), by_value.get(&attempt.record.value_hash)];
            if similar.into_iter().flatten().flatten().any(|it| it.number > attempt.number) {
                changed += 1;
                continue;
            }
            let sender = self.history.sender(attempt.exchange);
            let has_moved_on = last_acknowledged
                .get(&(sender, attempt.entry.partition))
                .is_some_and(|it| it.exchange.request.at_us >= attempt.exchange.ended_us() + MOVED_ON_US);
            let is_given_up = has_moved_on || self.history.has_outwaited_retries || attempt.has_acks_0();
            match sender.map(|it| self.history.processes[it].ending) {
                Some(Ending::Exited(0)) => abandoned.push(attempt),
                Some(Ending::Stopped) if is_given_up => abandoned.push(attempt),
                Some(Ending::Stopped) => unsure += 1,
                _ => {}
            }
        }
        if unsure > 0 {
            let were = self.records_were(unsure);
            unjudged.push(format!("{were} not stored, but the program may have been about to retry."));
        }
        if maybe_sent_again > 0 {
            let were = self.records_were(maybe_sent_again);
            unjudged.push(format!("{were} not stored, but equal ones were, and one of those may be a retry."));
        }
        if changed > 0 {
            let were = self.records_were(changed);
            unjudged.push(format!("{were} not stored, but a later one has the same key or value, and may be a retry."));
        }
        let first = *abandoned.first()?;
        let next = self.attempts[first.number..].iter().find(|it| it.outcome == Outcome::Acknowledged);
        let cause = match (first.has_acks_0(), self.tries_alike(first).count()) {
            (true, _) => "With acks=0 the program was never told.".to_owned(),
            (false, tries) => {
                format!("It gave up after {}, although the failure passed.", counted(tries as u64, "attempt"))
            }
        };
        let last_tries = Vec::from_iter(self.tries_alike(first)).into_iter().rev().take(3);
        Some(Found {
            kind: Kind::AbandonedWrite,
            detail: format!("{} refused or dropped, and never stored. {cause}", self.records_were(abandoned.len())),
            cure: if first.has_acks_0() { Cure::AcksAll } else { Cure::Retries },
            records: abandoned.iter().map(|it| self.describe(it, None)).collect(),
            story: last_tries.chain(next).map(|it| it.exchange).collect(),
        })
    }

    /// For each key or value, the write that has it, or `None` if several do.
    fn only_writes(&self, part: fn(&TracedRecord) -> u64) -> HashMap<u64, Option<&Attempt<'a>>> {
        let mut writes = HashMap::new();
        for attempt in self.attempts.iter().filter(|it| it.outcome == Outcome::Acknowledged && part(it.record) != 0) {
            writes.entry(part(attempt.record)).and_modify(|only| *only = None).or_insert(Some(attempt));
        }
        writes
    }

    fn is_last_try_and_failed(&self, attempt: &Attempt<'_>) -> bool {
        let was_taken = |it: &Attempt<'_>| it.outcome == Outcome::Acknowledged || self.stays(it);
        matches!(attempt.outcome, Outcome::Failed | Outcome::Unasked)
            && self.tries[&(attempt.record.hash, attempt.record.timestamp)].last() == Some(&attempt.number)
            && !self.tries_of(attempt).any(was_taken)
            && self.copies(attempt).next().is_none()
    }

    fn duplicated(&self, unjudged: &mut Vec<String>) -> Option<Found<'a>> {
        let acknowledged = self.attempts.iter().filter(|it| it.outcome == Outcome::Acknowledged);
        let acknowledged =
            HashSet::<Place>::from_iter(acknowledged.filter(|it| self.stays(it)).filter_map(Attempt::place));
        let (mut pairs, mut counted_places) = (Vec::new(), HashSet::new());
        for failed in self.attempts.iter().filter(|it| it.outcome == Outcome::Failed) {
            // A broker that ended first never said where it put the record.
            let is_unplaced = failed.offset.is_none() && failed.entry.error == 0;
            let may_be_its = |place: &Place| is_unplaced || failed.place() == Some(*place);
            let mut unheard = self.copies(failed).filter(may_be_its).filter(|place| !acknowledged.contains(place));
            let Some(place) = unheard.find(|place| !counted_places.contains(place)) else { continue };
            let is_retry = |it: &&Attempt<'_>| {
                it.exchange.request.at_us > failed.exchange.request.at_us
                    && it.place() != Some(place)
                    && self.stays(it)
                    && self.have_one_sender(failed, it)
            };
            // With idempotence, a new timestamp means that the program has done its work again.
            let stamped_again = self.tries_alike(failed).filter(|_| failed.entry.producer_id.is_none());
            if let Some(retry) = self.tries_of(failed).chain(stamped_again).find(is_retry) {
                counted_places.insert(place);
                pairs.push((failed, place, retry));
            }
        }
        let &(failed, _, retry) = pairs.first()?;
        let were = self.records_were(pairs.len());
        let is_stamped_again = pairs.iter().any(|(failed, _, retry)| failed.record.timestamp != retry.record.timestamp);
        if self.has_equal_records_on_purpose() || is_stamped_again && self.repeats_bytes_on_purpose() {
            unjudged.push(format!(
                "{were} stored again after a failure, but the program also sends equal ones on purpose."
            ));
            return None;
        }
        let describe = |&(failed, (_, offset), retry): &(&Attempt<'_>, Place, &Attempt<'_>)| {
            format!("{}, and again at {}", self.describe(failed, Some(offset)), retry.offset.unwrap_or_default())
        };
        Some(Found {
            kind: Kind::DuplicateWrite,
            detail: format!(
                "{were} stored twice. The first try was stored but not acknowledged, and the broker could not tell that the second was a retry."
            ),
            cure: if failed.entry.producer_id.is_some() { Cure::LeaveRetriesToClient } else { Cure::Idempotence },
            records: pairs.iter().map(describe).collect(),
            story: vec![failed.exchange, retry.exchange],
        })
    }

    /// Whether a record was sent again although nothing had failed, or twice in one batch.
    fn has_equal_records_on_purpose(&self) -> bool {
        let is_on_purpose = |pair: &[usize]| {
            let (earlier, later) = (&self.attempts[pair[0]], &self.attempts[pair[1]]);
            let is_sent_at_once = earlier.exchange.connection == later.exchange.connection
                && (std::ptr::eq(earlier.exchange, later.exchange) || earlier.outcome != Outcome::Failed);
            is_sent_at_once && earlier.outcome != Outcome::Refused
        };
        self.tries.values().any(|tries| tries.windows(2).any(is_on_purpose))
    }

    /// The same, with any timestamps and on any of a process's connections.
    fn repeats_bytes_on_purpose(&self) -> bool {
        let is_on_purpose = |pair: &[usize]| {
            let (earlier, later) = (&self.attempts[pair[0]], &self.attempts[pair[1]]);
            let had_not_failed = std::ptr::eq(earlier.exchange, later.exchange) || earlier.outcome != Outcome::Failed;
            had_not_failed && self.have_one_sender(earlier, later)
        };
        self.tries_alike.values().any(|tries| tries.windows(2).any(is_on_purpose))
    }

    /// One connection is one producer's, and carries its batches in the order in which it sent them.
    fn reordered(&self) -> Option<Found<'a>> {
        let only_copy = |attempt: &Attempt<'_>| {
            let mut copies = self.copies(attempt);
            copies.next().filter(|_| copies.next().is_none())
        };
        let mut overtaken = Vec::new();
        for failed in self.attempts.iter().filter(|it| it.outcome == Outcome::Failed && it.entry.producer_id.is_none())
        {
            let is_first_try = self.tries_of(failed).next().is_some_and(|it| it.number == failed.number);
            let Some(place) = only_copy(failed).filter(|_| is_first_try) else { continue };
            let is_retry = |it: &&Attempt<'_>| it.number > failed.number && it.place() == Some(place);
            let Some(retry) = self.tries_of(failed).find(is_retry) else { continue };
            let overtakes = |it: &&Attempt<'_>| {
                it.exchange.connection == failed.exchange.connection
                    && it.record.timestamp >= failed.record.timestamp
                    && self.tries_of(it).count() == 1
                    && only_copy(it).is_some_and(|(number, offset)| number == place.0 && offset < place.1)
            };
            if let Some(later) = self.attempts[failed.number + 1..retry.number].iter().find(overtakes) {
                overtaken.push((failed, later, retry));
            }
        }
        let &(failed, later, retry) = overtaken.first().filter(|_| !self.has_equal_records_on_purpose())?;
        let describe = |&(failed, later, retry): &(&Attempt<'_>, &Attempt<'_>, &Attempt<'_>)| {
            format!(
                "{}, behind a later one at {}",
                self.describe(failed, retry.offset),
                later.offset.unwrap_or_default()
            )
        };
        let were = self.records_were(overtaken.len());
        Some(Found {
            kind: Kind::ReorderedWrite,
            detail: format!(
                "{were} stored out of order. One batch failed, and a later one was stored before its retry."
            ),
            cure: Cure::Idempotence,
            records: overtaken.iter().map(describe).collect(),
            story: vec![failed.exchange, later.exchange, retry.exchange],
        })
    }

    fn records_were(&self, count: usize) -> String {
        format!("{} for {} {}", counted(count as u64, "record"), self.name, if count == 1 { "was" } else { "were" })
    }

    fn describe(&self, attempt: &Attempt<'_>, offset: Option<i64>) -> String {
        let partition = TopicPartition::new(self.name, attempt.entry.partition());
        let label = match printable(&String::from_utf8_lossy(&attempt.record.label)) {
            label if label.is_empty() => format!("the one stamped {}", attempt.record.timestamp),
            label => label,
        };
        offset
            .map_or_else(|| format!("{label} for {partition}"), |offset| format!("{label} in {partition} at {offset}"))
    }
}

impl Attempt<'_> {
    fn place(&self) -> Option<Place> {
        Some((self.entry.partition(), self.offset?))
    }

    fn has_acks_0(&self) -> bool {
        self.exchange.request.acks == Some(0)
    }
}
