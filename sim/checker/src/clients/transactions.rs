//! Judging what `read_committed` consumers get of one writer's transactions, and of a copy that was made of them.
//!
//! A transaction is forgotten once it is aborted or has been read whole, so a long run takes no more memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tercet_ids::{Offset, TopicPartition};

use crate::fnv::Fnv;
use crate::property::Property;

/// Which record of which transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub transaction: u32,
    pub index: u8,
}

#[derive(Default)]
pub struct Transactions {
    /// Those whose writer has asked for a commit, and which have not been read whole.
    unread: BTreeMap<u32, Unread>,
    /// By key, the last transaction that is known to be committed.
    latest: BTreeMap<u8, u32>,
    /// By partition number, the records that were read in only one of the original and the copy.
    unmatched: BTreeMap<i32, [VecDeque<Part>; 2]>,
    pub(super) found: BTreeMap<Property, String>,
    pub(super) seen: Fnv,
    committed: u64,
}

struct Unread {
    size: u8,
    /// What it wrote to the compacted topic.
    key: u8,
    read: BTreeSet<u8>,
    is_acknowledged: bool,
}

impl Transactions {
    pub fn committed(&self) -> u64 {
        self.committed
    }

    pub fn violated(&mut self, property: Property, detail: String) {
        self.found.entry(property).or_insert(detail);
    }

    /// From now on its `size` records may be read.
    pub fn committing(&mut self, transaction: u32, size: u8, key: u8) {
        self.unread.insert(transaction, Unread { size, key, read: BTreeSet::new(), is_acknowledged: false });
    }

    /// From now on they must be.
    pub fn acknowledged(&mut self, transaction: u32) {
        self.committed += 1;
        self.unread.entry(transaction).and_modify(|it| it.is_acknowledged = true);
    }

    pub fn read_original(&mut self, partition: &TopicPartition, offset: Offset, part: Part) {
        self.seen.add(&offset.0.to_be_bytes());
        self.match_up(partition, 0, part);
        let Part { transaction, index } = part;
        let Some(unread) = self.unread.get_mut(&transaction).filter(|it| !it.read.contains(&index)) else {
            let detail = format!(
                "offset {offset} of {partition} has record {index} of transaction {transaction}, \
                 which was read before or never committed"
            );
            return self.violated(Property::TransactionsAreAtomic, detail);
        };
        unread.read.insert(index);
        if unread.read.len() == usize::from(unread.size) {
            let latest = self.latest.entry(unread.key).or_default();
            *latest = transaction.max(*latest);
            self.unread.remove(&transaction);
        }
    }

    pub fn read_copy(&mut self, partition: &TopicPartition, part: Part) {
        self.seen.add(&part.transaction.to_be_bytes());
        self.match_up(partition, 1, part);
    }

    fn match_up(&mut self, partition: &TopicPartition, side: usize, part: Part) {
        let sides = self.unmatched.entry(partition.partition).or_default();
        let Some(other) = sides[1 - side].pop_front() else { return sides[side].push_back(part) };
        if other != part {
            let (original, copy) = if side == 0 { (part, other) } else { (other, part) };
            let detail = format!("partition {} of the copy has {copy} in place of {original}", partition.partition);
            self.violated(Property::CopiedExactlyOnce, detail);
        }
    }

    /// Every transaction has ended, and all has been read. `compacted` has the last transaction to write each key.
    pub fn read_to_the_end(&mut self, compacted: &BTreeMap<u8, u32>) {
        let torn = self.unread.iter().find(|(_, it)| it.is_acknowledged || !it.read.is_empty());
        let torn = torn.map(|(number, Unread { size, read, .. })| {
            format!("transaction {number} was committed, and {} of its {size} records can be read", read.len())
        });
        let unmatched = self.unmatched.iter().find_map(|(number, [original, copy])| {
            let lacking = original.front().map(|part| format!("partition {number} of the copy lacks {part}"));
            lacking.or_else(|| {
                copy.front().map(|part| format!("partition {number} of the copy ends with an extra {part}"))
            })
        });
        let stale = self.latest.iter().find(|&(key, latest)| compacted.get(key) != Some(latest));
        let stale = stale.map(|(key, latest)| {
            let found = compacted.get(key).map_or("no value".to_owned(), |it| format!("that of transaction {it}"));
            format!("transaction {latest} was the last to commit key {key}, which has {found}")
        });
        let found = [
            (Property::TransactionsAreAtomic, torn),
            (Property::CopiedExactlyOnce, unmatched),
            (Property::CompactionKeepsLatest, stale),
        ];
        for (property, detail) in found {
            detail.into_iter().for_each(|detail| self.violated(property, detail));
        }
    }
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "record {} of transaction {}", self.index, self.transaction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Transaction 1 has two records and is acknowledged. 2 has two, and its commit got no answer. 3 is aborted.
    fn judged(original: &[(u32, u8)], copy: &[(u32, u8)], latest: u32) -> Vec<Property> {
        let (mut all, name) = (Transactions::default(), TopicPartition::new("t", 0));
        (1..=2).for_each(|number| all.committing(number, 2, 0));
        all.acknowledged(1);
        copy.iter().for_each(|&(transaction, index)| all.read_copy(&name, Part { transaction, index }));
        original
            .iter()
            .for_each(|&(transaction, index)| all.read_original(&name, Offset(0), Part { transaction, index }));
        all.read_to_the_end(&[(0, latest)].into());
        all.found.into_keys().collect()
    }

    #[test]
    fn a_transaction_is_read_whole_and_once_or_not_at_all() {
        let (first, both) = ([(1, 0), (1, 1)], [(1, 0), (1, 1), (2, 0), (2, 1)]);
        assert_eq!((judged(&first, &first, 1), judged(&both, &both, 2)), (vec![], vec![]));
        for read in [&[][..], &both[..1], &both[..3], &[(1, 0), (1, 0), (1, 1)], &[(1, 0), (1, 1), (3, 0)]] {
            assert_eq!(judged(read, read, 1), [Property::TransactionsAreAtomic], "{read:?}");
        }
        for copy in [&both[..1], &both[..3], &[(1, 1), (1, 0)]] {
            assert_eq!(judged(&first, copy, 1), [Property::CopiedExactlyOnce], "{copy:?}");
        }
        assert_eq!(judged(&first, &first, 3), [Property::CompactionKeepsLatest]);
    }
}
