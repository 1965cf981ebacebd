//! Adding partitions, electing leaders and moving replicas. Each call returns once the brokers serve the change.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use kafka_protocol::messages::create_partitions_request::{CreatePartitionsAssignment, CreatePartitionsTopic};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::{
    self, AlterPartitionReassignmentsRequest, CreatePartitionsRequest, ElectLeadersRequest,
};
use tercet_ids::{BrokerId, TopicPartition};

use super::{Client, Metadata, Outcomes, PartitionMetadata, by_topic, topic_name};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Election {
    /// Hand leadership to the first replica, if it is in the ISR.
    Preferred = 0,
    /// Give a partition without a leader any live replica, though records may be lost.
    Unclean = 1,
}

impl Client {
    /// Raises a topic's partitions to `count`. `assignment` has the replicas of the new ones only.
    pub async fn create_partitions(
        &self,
        topic: &str,
        count: i32,
        assignment: Option<&[Vec<BrokerId>]>,
    ) -> Result<(), Error> {
        let entry = |replicas: &Vec<_>| CreatePartitionsAssignment::default().with_broker_ids(wire_ids(replicas));
        let wanted = CreatePartitionsTopic::default()
            .with_name(topic_name(topic))
            .with_count(count)
            .with_assignments(assignment.map(|partitions| partitions.iter().map(entry).collect()));
        let request =
            CreatePartitionsRequest::default().with_topics(vec![wanted]).with_timeout_ms(self.request_timeout_ms());
        self.retry(|| async {
            let response = self.send_any(&request).await?;
            let result = response.results.first().ok_or_else(|| Error::left_out(topic))?;
            Error::check(result.error_code, result.error_message.as_deref())
        })
        .await?;
        let last = count.saturating_sub(1);
        self.await_propagation(&[topic], |seen| seen.topic(topic).and_then(|found| found.partition(last)).is_ok())
            .await;
        Ok(())
    }

    /// With `None`, wherever one is needed.
    pub async fn elect_leaders(
        &self,
        election: Election,
        partitions: Option<&BTreeSet<TopicPartition>>,
    ) -> Result<Outcomes<()>, Error> {
        let nest = |partitions: &BTreeSet<TopicPartition>| {
            by_topic(
                &partitions.iter().map(|partition| (partition.clone(), ())).collect(),
                |partition, ()| partition,
                |name, partitions| TopicPartitions::default().with_topic(name).with_partitions(partitions),
            )
        };
        let request = ElectLeadersRequest::default()
            .with_election_type(election as i8)
            .with_topic_partitions(partitions.map(nest))
            .with_timeout_ms(self.request_timeout_ms());
        let attempt = || async {
            let response = self.send_any(&request).await?;
            Error::check(response.error_code, None).map(|()| response.replica_election_results)
        };
        let mut outcomes = Outcomes::new();
        for topic in self.retry(attempt).await? {
            for result in topic.partition_result {
                let outcome = Error::check(result.error_code, result.error_message.as_deref());
                outcomes.insert(TopicPartition::new(topic.topic.as_str(), result.partition_id), outcome);
            }
        }
        self.await_partitions(&outcomes, |_, seen| match election {
            Election::Preferred => seen.leader == seen.replicas.first().copied(),
            Election::Unclean => seen.leader.is_some(),
        })
        .await;
        Ok(outcomes)
    }

    /// Starts moving each partition to its replicas, or with `None` calls its move off.
    pub async fn alter_reassignments(
        &self,
        targets: &BTreeMap<TopicPartition, Option<Vec<BrokerId>>>,
        allow_replication_factor_change: bool,
    ) -> Result<Outcomes<()>, Error> {
        let is_cancelling = targets.values().any(Option::is_none);
        let before = if is_cancelling { self.list_reassignments().await? } else { BTreeMap::new() };
        let entry = |partition, replicas: &Option<Vec<BrokerId>>| {
            let replicas = replicas.as_deref().map(wire_ids);
            ReassignablePartition::default().with_partition_index(partition).with_replicas(replicas)
        };
        let topic = |name, partitions| ReassignableTopic::default().with_name(name).with_partitions(partitions);
        let request = AlterPartitionReassignmentsRequest::default()
            .with_topics(by_topic(targets, entry, topic))
            .with_allow_replication_factor_change(allow_replication_factor_change)
            .with_timeout_ms(self.request_timeout_ms());
        let attempt = || async {
            let response = self.send_any(&request).await?;
            Error::check(response.error_code, response.error_message.as_deref()).map(|()| response.responses)
        };
        let mut outcomes: Outcomes<()> = targets.keys().map(|key| (key.clone(), Err(Error::left_out(key)))).collect();
        for topic in self.retry(attempt).await? {
            for result in topic.partitions {
                let outcome = Error::check(result.error_code, result.error_message.as_deref());
                outcomes.insert(TopicPartition::new(topic.name.as_str(), result.partition_index), outcome);
            }
        }
        self.await_partitions(&outcomes, |partition, seen| match (targets.get(partition), before.get(partition)) {
            // Until the move ends, the replicas that are leaving follow the target in the list.
            (Some(Some(target)), _) => seen.replicas.starts_with(target),
            (_, Some(cancelled)) => !cancelled.adding.iter().any(|id| seen.replicas.contains(id)),
            _ => true,
        })
        .await;
        Ok(outcomes)
    }

    async fn await_partitions(
        &self,
        outcomes: &Outcomes<()>,
        served: impl Fn(&TopicPartition, &PartitionMetadata) -> bool,
    ) {
        let changed = Vec::from_iter(outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(key, _)| key));
        let mut topics: Vec<&str> = changed.iter().map(|partition| partition.topic.as_str()).collect();
        topics.dedup();
        let serves_all = |seen: &Metadata| {
            changed.iter().all(|key| seen.partition(key).is_ok_and(|partition| served(key, partition)))
        };
        if !topics.is_empty() {
            self.await_propagation(&topics, serves_all).await;
        }
    }
}

fn wire_ids(ids: &[BrokerId]) -> Vec<messages::BrokerId> {
    ids.iter().map(|id| id.0.into()).collect()
}
