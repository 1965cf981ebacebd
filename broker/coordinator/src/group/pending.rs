//! Offsets that were committed in transactions which have not ended.
//!
//! Of two commits of one partition the later record wins, whichever takes effect first. Compaction keeps that one too,
//! so a coordinator that loads the log comes to the same answer.

use std::collections::BTreeMap;

use tercet_ids::{ProducerId, TopicPartition};

use super::offsets::Committed;

#[derive(Default)]
pub(super) struct PendingOffsets {
    /// In the order of the log.
    by_partition: BTreeMap<TopicPartition, Vec<Pending>>,
}

struct Pending {
    producer: ProducerId,
    /// `None` once a later record has taken effect.
    committed: Option<Committed>,
}

impl PendingOffsets {
    pub fn contains(&self, partition: &TopicPartition) -> bool {
        self.by_partition.contains_key(partition)
    }

    pub fn partitions(&self) -> impl Iterator<Item = &TopicPartition> {
        self.by_partition.keys()
    }

    pub fn add(&mut self, producer: ProducerId, partition: TopicPartition, committed: Committed) {
        let pending = self.by_partition.entry(partition).or_default();
        pending.retain(|it| it.producer != producer);
        pending.push(Pending { producer, committed: Some(committed) });
    }

    /// A plain commit has come after them. They are unstable until their markers all the same, as in Kafka.
    pub fn supersede(&mut self, partition: &TopicPartition) {
        self.by_partition.get_mut(partition).into_iter().flatten().for_each(|pending| pending.committed = None);
    }

    pub fn remove(&mut self, partition: &TopicPartition) {
        self.by_partition.remove(partition);
    }

    /// Ends a producer's transaction, and returns the offsets that now take effect.
    pub fn end(&mut self, producer: ProducerId, commits: bool) -> Vec<(TopicPartition, Committed)> {
        let mut effective = Vec::new();
        self.by_partition.retain(|partition, pending| {
            if let Some(place) = pending.iter().position(|it| it.producer == producer)
                && let Some(committed) = pending.remove(place).committed.filter(|_| commits)
            {
                pending[..place].iter_mut().for_each(|earlier| earlier.committed = None);
                effective.push((partition.clone(), committed));
            }
            !pending.is_empty()
        });
        effective
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_record_wins_unless_it_is_aborted() {
        let partition = TopicPartition::new("t", 0);
        let at = |offset| Committed {
            offset,
            leader_epoch: -1,
            metadata: String::new(),
            at_ms: 0,
            expires_ms: None,
            topic_id: None,
        };
        for (second_commits, first_counts) in [(true, false), (false, true)] {
            let mut pending = PendingOffsets::default();
            (1..=2).for_each(|id| pending.add(ProducerId(id), partition.clone(), at(id)));
            assert_eq!(pending.end(ProducerId(2), second_commits).len(), usize::from(second_commits));
            assert!(pending.contains(&partition));
            assert_eq!(pending.end(ProducerId(1), true).len(), usize::from(first_counts));
            assert!(!pending.contains(&partition));
        }
    }
}
