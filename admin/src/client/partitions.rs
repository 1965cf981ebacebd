//! What Metadata leaves out about partitions: eligible leader replicas and reassignments.

use std::collections::BTreeMap;

use kafka_protocol::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use kafka_protocol::messages::describe_topic_partitions_response::DescribeTopicPartitionsResponsePartition;
use kafka_protocol::messages::{DescribeTopicPartitionsRequest, ListPartitionReassignmentsRequest};
use tercet_ids::{BrokerId, LeaderEpoch, TopicPartition};

use super::metadata::broker_ids;
use super::{Client, PartitionMetadata, TopicMetadata, topic_name};
use crate::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reassignment {
    pub replicas: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
}

impl Client {
    /// Describes topics, by name, asking for at most `page` partitions at a time (KIP-966).
    pub async fn describe_topics(&self, names: &[&str], page: i32) -> Result<Vec<TopicMetadata>, Error> {
        // To a broker, no names means every topic.
        if names.is_empty() {
            return Ok(Vec::new());
        }
        match self.retry(|| self.describe_pages(names, page)).await {
            Err(Error::Unsupported { .. }) => {
                let metadata = self.metadata(Some(names)).await?;
                metadata.errors.into_values().next().map_or(Ok(metadata.topics.into_values().collect()), Err)
            }
            described => described,
        }
    }

    async fn describe_pages(&self, names: &[&str], page: i32) -> Result<Vec<TopicMetadata>, Error> {
        let address = self.any_address().await?;
        let mut request = DescribeTopicPartitionsRequest::default()
            .with_topics(names.iter().map(|name| TopicRequest::default().with_name(topic_name(name))).collect())
            .with_response_partition_limit(page);
        let mut topics: BTreeMap<String, TopicMetadata> = BTreeMap::new();
        loop {
            let response = self.send_to(&address, &request, i16::MAX).await?;
            for topic in response.topics {
                Error::check(topic.error_code, None)?;
                let Some(name) = topic.name.map(|name| name.to_string()) else { continue };
                let (id, is_internal) = (topic.topic_id.into(), topic.is_internal);
                let empty = TopicMetadata { name: name.clone(), id, is_internal, partitions: Vec::new() };
                topics.entry(name).or_insert(empty).partitions.extend(topic.partitions.iter().map(partition));
            }
            let Some(next) = response.next_cursor else { break };
            let next = Cursor::default().with_topic_name(next.topic_name).with_partition_index(next.partition_index);
            if request.cursor.as_ref() == Some(&next) {
                return Err(Error::left_out("the next partition"));
            }
            request.cursor = Some(next);
        }
        for topic in topics.values_mut() {
            topic.partitions.sort_by_key(|partition| partition.partition);
        }
        Ok(topics.into_values().collect())
    }

    /// Every reassignment in progress. The active controller answers this.
    pub async fn list_reassignments(&self) -> Result<BTreeMap<TopicPartition, Reassignment>, Error> {
        let request =
            ListPartitionReassignmentsRequest::default().with_topics(None).with_timeout_ms(self.request_timeout_ms());
        let attempt = || async {
            let response = self.send_any(&request).await?;
            Error::check(response.error_code, response.error_message.as_deref())?;
            Ok(response.topics)
        };
        let mut reassignments = BTreeMap::new();
        for topic in self.retry(attempt).await? {
            for ongoing in topic.partitions {
                let reassignment = Reassignment {
                    replicas: broker_ids(&ongoing.replicas),
                    adding: broker_ids(&ongoing.adding_replicas),
                    removing: broker_ids(&ongoing.removing_replicas),
                };
                reassignments.insert(TopicPartition::new(topic.name.as_str(), ongoing.partition_index), reassignment);
            }
        }
        Ok(reassignments)
    }
}

fn partition(partition: &DescribeTopicPartitionsResponsePartition) -> PartitionMetadata {
    PartitionMetadata {
        partition: partition.partition_index,
        leader: BrokerId::from_wire(partition.leader_id.0),
        leader_epoch: LeaderEpoch::from_wire(partition.leader_epoch),
        replicas: broker_ids(&partition.replica_nodes),
        isr: broker_ids(&partition.isr_nodes),
        elr: Some(broker_ids(partition.eligible_leader_replicas.as_deref().unwrap_or_default())),
        last_known_elr: Some(broker_ids(partition.last_known_elr.as_deref().unwrap_or_default())),
    }
}
