//! What the clients have seen of one partition. It holds only the recent records, so that a long run
//! takes no more memory than a short one: the rest were judged before they were forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tercet_ids::Offset;

use crate::kept::Kept;

/// About eight minutes of one producer's records, which is many times the longest outage.
const REMEMBERED: usize = 2048;

/// A record that a producer tried to write. Its number is its place among those of its partition.
#[derive(Clone, Copy)]
pub struct Sent {
    pub at_ms: i64,
    pub acked_at: Option<Offset>,
}

/// A record at an offset.
#[derive(Clone, Copy)]
pub struct Seen {
    pub offset: Offset,
    pub number: u32,
    pub key: u8,
}

#[derive(Default)]
pub struct Ledger {
    /// By number.
    sent: BTreeMap<u32, Sent>,
    /// The number of the record that consumers last got at each offset.
    consumed: BTreeMap<Offset, u32>,
    /// By key, the last record that consumers got, however old.
    latest: BTreeMap<u8, Seen>,
    /// When each tombstone was sent, by key and number, until consumers get a later record of its key.
    tombstones: BTreeMap<u8, BTreeMap<u32, i64>>,
}

impl Ledger {
    /// Returns the record's number.
    pub fn sending(&mut self, at_ms: i64) -> u32 {
        let number = self.sent.last_key_value().map_or(0, |(last, _)| last + 1);
        self.sent.insert(number, Sent { at_ms, acked_at: None });
        number
    }

    pub fn sending_tombstone(&mut self, key: u8, number: u32, at_ms: i64) {
        self.tombstones.entry(key).or_default().insert(number, at_ms);
    }

    pub fn acknowledged(&mut self, number: u32, offset: Offset) {
        self.sent.entry(number).and_modify(|sent| sent.acked_at = Some(offset));
    }

    /// Returns the number of the record that consumers got at that offset before.
    pub fn consumed(&mut self, seen: Seen) -> Option<u32> {
        let latest = self.latest.entry(seen.key).or_insert(seen);
        if seen.offset >= latest.offset {
            *latest = seen;
            self.tombstones.entry(seen.key).and_modify(|sent| sent.retain(|&number, _| number >= seen.number));
        }
        self.consumed.insert(seen.offset, seen.number)
    }

    pub fn written_at_ms(&self, offset: Offset) -> Option<i64> {
        Some(self.sent.get(self.consumed.get(&offset)?)?.at_ms)
    }

    pub fn is_full(&self) -> bool {
        self.sent.len() >= REMEMBERED + REMEMBERED / 4
    }

    pub fn forget_the_oldest(&mut self) {
        keep_last(&mut self.sent, REMEMBERED);
        keep_last(&mut self.consumed, REMEMBERED);
    }

    /// The acknowledged records whose offset went to another, or is at or beyond `end`, or is `missing`.
    pub fn lost(&self, end: Offset, missing: Vec<Range<Offset>>) -> Option<String> {
        let acked = || self.sent.iter().filter_map(|(&number, sent)| Some((sent.acked_at?, number)));
        // Of two records that were acknowledged at an offset that nobody has read, the later stands.
        let last_acked: BTreeMap<Offset, u32> = acked().collect();
        let stands = |(offset, number): &(Offset, u32)| {
            *offset < end && self.consumed.get(offset).or(last_acked.get(offset)) == Some(number)
        };
        let by_writer = acked().filter(stands).map(|(offset, number)| (number, offset..offset.next())).collect();
        let kept = Kept { by_writer, missing };
        let lost = Vec::from_iter(
            acked().filter(|(offset, number)| kept.lost(number, *offset..offset.next()).next().is_some()),
        );
        let (offset, number) = lost.first()?;
        Some(match lost.len() {
            1 => format!("record {number} at offset {offset} is gone"),
            count => format!("{count} are gone, the first being record {number} at offset {offset}"),
        })
    }

    /// A record whose producer gave up on it may land late, but still only once.
    pub fn out_of_order(&self) -> Option<String> {
        let (mut seen, mut last_acked) = (BTreeSet::new(), None);
        for (offset, &number) in &self.consumed {
            if !seen.insert(number) {
                return Some(format!("record {number} is stored again at offset {offset}"));
            }
            let is_acked = self.sent.get(&number).is_some_and(|sent| sent.acked_at.is_some());
            if is_acked && last_acked.replace(number) > Some(number) {
                return Some(format!("record {number}, at offset {offset}, follows a later one"));
            }
        }
        None
    }

    /// Each key's latest record must be in `held`, unless a tombstone for it was sent before `expired_before_ms`.
    /// Consumers may never have seen that tombstone.
    pub fn compacted_away(&self, held: &[Seen], expired_before_ms: i64) -> Option<String> {
        let kept: BTreeMap<u8, Offset> = held.iter().map(|seen| (seen.key, seen.offset)).collect();
        let may_be_deleted =
            |key| self.tombstones.get(&key).is_some_and(|sent| sent.values().any(|&at_ms| at_ms <= expired_before_ms));
        let is_missing = |it: &&Seen| kept.get(&it.key) < Some(&it.offset) && !may_be_deleted(it.key);
        let Seen { offset, number, .. } = self.latest.values().find(is_missing)?;
        Some(format!("record {number} at offset {offset} is gone, and nothing later has its key"))
    }
}

pub fn keep_last<K: Ord, V>(map: &mut BTreeMap<K, V>, count: usize) {
    while map.len() > count {
        map.pop_first();
    }
}
