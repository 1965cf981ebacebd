//! The text of `topics --describe`.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::{BrokerId, TopicPartition, Uuid};

use super::flags::{AT_MIN_ISR, UNAVAILABLE, UNDER_MIN_ISR, UNDER_REPLICATED, WITH_OVERRIDES};
use crate::tools::options::Options;
use crate::tools::{java, table};
use crate::{ConfigEntry, PartitionMetadata, Reassignment, TopicMetadata};

pub struct Report<'a> {
    pub options: &'a Options,
    pub live_brokers: BTreeSet<BrokerId>,
    pub reassignments: BTreeMap<TopicPartition, Reassignment>,
}

impl Report<'_> {
    /// A line for the topic and one for each partition, less what the options leave out.
    pub fn topic(&self, topic: &TopicMetadata, mut configs: Vec<ConfigEntry>) -> String {
        let min_isr = configs.iter().find(|entry| entry.name == "min.insync.replicas");
        let min_isr = min_isr.and_then(|entry| entry.value.as_ref()?.parse().ok()).unwrap_or(1);
        java::sort_as_hash_map(&mut configs, java::DEFAULT_CAPACITY, |entry| &entry.name);
        configs.retain(|entry| !entry.is_default());

        let is_filtered =
            [UNDER_REPLICATED, UNDER_MIN_ISR, AT_MIN_ISR, UNAVAILABLE].iter().any(|&f| self.options.has(f));
        let only_overrides = self.options.has(WITH_OVERRIDES);
        let mut text = String::new();
        if !(is_filtered || (only_overrides && configs.is_empty())) {
            text += &self.topic_line(topic, &configs);
        }
        for partition in topic.partitions.iter().filter(|_| !only_overrides) {
            if !is_filtered || self.passes_a_filter(topic, partition, min_isr) {
                text += &self.partition_line(topic, partition);
            }
        }
        text
    }

    fn passes_a_filter(&self, topic: &TopicMetadata, partition: &PartitionMetadata, min_isr: usize) -> bool {
        let (in_sync, is_leaderless) = (partition.isr.len(), self.leader(partition).is_none());
        let filters = [
            (UNDER_REPLICATED, in_sync < self.replication_factor(topic, partition)),
            (UNDER_MIN_ISR, is_leaderless || in_sync < min_isr),
            (AT_MIN_ISR, in_sync == min_isr),
            (UNAVAILABLE, is_leaderless),
        ];
        filters.iter().any(|&(filter, holds)| holds && self.options.has(filter))
    }

    fn topic_line(&self, topic: &TopicMetadata, configs: &[ConfigEntry]) -> String {
        let id = if topic.id == Uuid::ZERO { String::new() } else { format!("\tTopicId: {}", topic.id) };
        let factor = topic.partitions.first().map_or(0, |first| self.replication_factor(topic, first));
        let setting = |entry: &ConfigEntry| format!("{}={}", entry.name, entry.value.as_deref().unwrap_or("null"));
        let configs = configs.iter().map(setting).collect::<Vec<_>>().join(",");
        let (name, count) = (&topic.name, topic.partitions.len());
        format!("Topic: {name}{id}\tPartitionCount: {count}\tReplicationFactor: {factor}\tConfigs: {configs}\n")
    }

    fn partition_line(&self, topic: &TopicMetadata, partition: &PartitionMetadata) -> String {
        let leader = self.leader(partition).map_or("none".to_owned(), |leader| leader.to_string());
        let (name, number, replicas, isr) =
            (&topic.name, partition.partition, ids(&partition.replicas), ids(&partition.isr));
        let mut line =
            format!("\tTopic: {name}\tPartition: {number}\tLeader: {leader}\tReplicas: {replicas}\tIsr: {isr}");
        if let Some(moving) = self.reassignment(topic, partition) {
            line +=
                &format!("\tAdding Replicas: {}\tRemoving Replicas: {}", ids(&moving.adding), ids(&moving.removing));
        }
        let if_known = |list: &Option<Vec<BrokerId>>| list.as_deref().map_or("N/A".to_owned(), ids);
        line + &format!("\tElr: {}\tLastKnownElr: {}\n", if_known(&partition.elr), if_known(&partition.last_known_elr))
    }

    fn leader(&self, partition: &PartitionMetadata) -> Option<BrokerId> {
        partition.leader.filter(|leader| self.live_brokers.contains(leader))
    }

    fn reassignment(&self, topic: &TopicMetadata, partition: &PartitionMetadata) -> Option<&Reassignment> {
        self.reassignments.get(&TopicPartition::new(&topic.name, partition.partition))
    }

    /// Replicas that are still being added do not count.
    fn replication_factor(&self, topic: &TopicMetadata, partition: &PartitionMetadata) -> usize {
        // The reassignment was read at another moment than the partition, and may be over.
        let is_under_way = |moving: &&Reassignment| {
            moving.adding.iter().chain(&moving.removing).any(|replica| partition.replicas.contains(replica))
        };
        match self.reassignment(topic, partition).filter(is_under_way) {
            Some(moving) => moving.replicas.len().saturating_sub(moving.adding.len()),
            None => partition.replicas.len(),
        }
    }
}

fn ids(brokers: &[BrokerId]) -> String {
    table::join(brokers, ",")
}

#[cfg(test)]
mod tests {
    use super::super::flags::parse;
    use super::*;

    /// Describes a topic with min ISR 2 whose partitions have 3, 2, 1 and 0 replicas in sync.
    fn describe(flags: &str, reassignments: BTreeMap<TopicPartition, Reassignment>) -> String {
        let brokers = [1, 2, 3].map(BrokerId);
        let partition = |partition: i32| {
            let isr = brokers[..3 - partition as usize].to_vec();
            let elr = Some(brokers[isr.len().min(2)..2].to_vec());
            let (leader, replicas) = (isr.first().copied(), brokers.to_vec());
            PartitionMetadata {
                partition,
                leader,
                leader_epoch: None,
                replicas,
                isr,
                elr,
                last_known_elr: Some(vec![]),
            }
        };
        let (name, id) = ("t".to_owned(), "v2s95BCfSbydguSq0PwXKg".parse().unwrap());
        let topic = TopicMetadata { name, id, is_internal: false, partitions: (0..4).map(partition).collect() };
        let entry = |(name, value, source): (&str, &str, i8)| ConfigEntry {
            synonyms: Vec::new(),
            name: name.to_owned(),
            value: Some(value.to_owned()),
            source,
            is_sensitive: false,
        };
        let configs = [("min.insync.replicas", "2", 1), ("retention.ms", "604800000", 5)].map(entry);
        Report { options: &parse(flags), live_brokers: brokers.into(), reassignments }.topic(&topic, configs.into())
    }

    #[test]
    fn lines_are_laid_out_as_kafkas() {
        let topic = "Topic: t\tTopicId: v2s95BCfSbydguSq0PwXKg\tPartitionCount: 4\tReplicationFactor: 3\t\
            Configs: min.insync.replicas=2\n";
        let partitions = "\tTopic: t\tPartition: 0\tLeader: 1\tReplicas: 1,2,3\tIsr: 1,2,3\tElr: \tLastKnownElr: \n\
            \tTopic: t\tPartition: 1\tLeader: 1\tReplicas: 1,2,3\tIsr: 1,2\tElr: \tLastKnownElr: \n\
            \tTopic: t\tPartition: 2\tLeader: 1\tReplicas: 1,2,3\tIsr: 1\tElr: 2\tLastKnownElr: \n\
            \tTopic: t\tPartition: 3\tLeader: none\tReplicas: 1,2,3\tIsr: \tElr: 1,2\tLastKnownElr: \n";
        assert_eq!(describe("--describe", BTreeMap::new()), format!("{topic}{partitions}"));
        assert_eq!(describe("--topics-with-overrides", BTreeMap::new()), topic);
    }

    #[test]
    fn a_partition_shows_if_it_passes_any_filter() {
        for (flags, expected) in [
            ("--under-replicated-partitions", "123"),
            ("--at-min-isr-partitions", "1"),
            ("--under-min-isr-partitions", "23"),
            ("--unavailable-partitions", "3"),
            ("--unavailable-partitions --at-min-isr-partitions", "13"),
        ] {
            let shown: String =
                describe(flags, BTreeMap::new()).split("Partition: ").skip(1).map(|rest| &rest[..1]).collect();
            assert_eq!(shown, expected, "{flags}");
        }
    }

    #[test]
    fn a_replica_that_is_being_added_is_not_missing() {
        let moving =
            Reassignment { replicas: [1, 2, 3].map(BrokerId).into(), adding: vec![BrokerId(3)], removing: vec![] };
        let reassignments = BTreeMap::from([(TopicPartition::new("t", 1), moving)]);
        assert!(
            describe("--describe", reassignments.clone())
                .contains("Isr: 1,2\tAdding Replicas: 3\tRemoving Replicas: \tElr")
        );
        assert!(!describe("--under-replicated-partitions", reassignments).contains("Partition: 1"));
    }
}
