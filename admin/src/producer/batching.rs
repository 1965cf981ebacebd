//! Choosing partitions for records, and gathering them into batches.

use std::collections::BTreeMap;

use tercet_records::{Builder, NewRecord, RecordHeader};

use super::{ProducerConfig, Record};
use crate::TopicMetadata;

/// The partition that Java's producer gives a key.
fn partition_for_key(key: &[u8], partition_count: usize) -> i32 {
    ((murmur2(key) & 0x7fff_ffff) as usize % partition_count.max(1)) as i32
}

fn murmur2(data: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const MIX: u32 = 0x5bd1_e995;
    let (words, tail) = data.as_chunks::<4>();
    let mut hash = words.iter().fold(SEED ^ data.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash.wrapping_mul(MIX) ^ (word ^ (word >> 24)).wrapping_mul(MIX)
    });
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(MIX);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MIX);
    hash ^ (hash >> 15)
}

/// Records for one batch, by their place in the caller's list.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Group {
    pub partition: i32,
    pub members: Vec<usize>,
}

/// Deals out partitions to records that name none.
pub(super) struct Partitioner {
    pub turn: usize,
}

impl Partitioner {
    /// The partition for `record`. Without a key that is the one whose turn it is, if it has a leader.
    pub fn choose(&self, topic: &TopicMetadata, record: &Record) -> i32 {
        if let Some(partition) = record.partition {
            return partition;
        }
        let count = topic.partitions.len().max(1);
        if let Some(key) = &record.key {
            return partition_for_key(key, count);
        }
        let mut from_turn = (0..count).filter_map(|step| topic.partitions.get((self.turn % count + step) % count));
        from_turn.find(|partition| partition.leader.is_some()).map_or(0, |partition| partition.partition)
    }

    pub fn advance(&mut self) {
        self.turn = self.turn.wrapping_add(1);
    }

    /// Records without a key fill a batch for one partition before moving to the next (KIP-480).
    pub fn group(&mut self, topic: &TopicMetadata, records: &[Record], config: &ProducerConfig) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        // For each partition, its open group and the bytes in it.
        let mut open: BTreeMap<i32, (usize, usize)> = BTreeMap::new();
        for (index, record) in records.iter().enumerate() {
            let mut partition = self.choose(topic, record);
            let fits = |&(group, bytes): &(usize, usize)| {
                groups[group].members.len() < config.batch_records && bytes + record.size() <= config.batch_bytes
            };
            while open.get(&partition).is_some_and(|group| !fits(group)) {
                open.remove(&partition);
                if record.partition.is_none() && record.key.is_none() {
                    self.advance();
                    partition = self.choose(topic, record);
                }
            }
            let (group, bytes) = open.entry(partition).or_insert_with(|| {
                groups.push(Group { partition, members: Vec::new() });
                (groups.len() - 1, 0)
            });
            groups[*group].members.push(index);
            *bytes += record.size();
        }
        self.advance();
        groups
    }
}

pub(super) fn push(builder: &mut Builder, record: &Record, wall_ms: i64) {
    let headers: Vec<_> =
        record.headers.iter().map(|(key, value)| RecordHeader { key, value: value.as_deref() }).collect();
    builder.push(NewRecord {
        timestamp: record.timestamp.unwrap_or(wall_ms),
        key: record.key.as_deref(),
        value: record.value.as_deref(),
        headers: &headers,
    });
}

#[cfg(test)]
mod tests {
    use tercet_ids::BrokerId;

    use super::*;
    use crate::PartitionMetadata;

    #[test]
    fn keys_hash_as_in_java() {
        let hashes =
            [("21", -973932308), ("foobar", -790332482), ("a-little-bit-long-string", -985981536), ("abc", 479470107)];
        for (key, hash) in hashes {
            assert_eq!(murmur2(key.as_bytes()) as i32, hash, "{key}");
        }
    }

    #[test]
    fn keyless_records_fill_a_batch_and_move_to_the_next_partition_with_a_leader() {
        let partition = |partition| PartitionMetadata {
            partition,
            leader: (partition != 1).then_some(BrokerId(1)),
            ..Default::default()
        };
        let topic = TopicMetadata { partitions: (0..3).map(partition).collect(), ..Default::default() };
        let config = ProducerConfig { batch_records: 2, ..Default::default() };
        let groups = Partitioner { turn: 0 }.group(&topic, &vec![Record::new("v"); 3], &config);
        assert_eq!(groups, [Group { partition: 0, members: vec![0, 1] }, Group { partition: 2, members: vec![2] }]);
    }
}
