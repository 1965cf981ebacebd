//! Looking up offsets.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use kafka_protocol::messages::ListOffsetsRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use tercet_ids::{BrokerId, Offset, TopicPartition};

use super::{Client, topic_name};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetSpec {
    /// The log start offset.
    Earliest,
    /// The high watermark.
    Latest,
    /// The record with the largest timestamp.
    MaxTimestamp,
    /// The first record at or after this time, in milliseconds since 1970.
    Timestamp(i64),
}

impl OffsetSpec {
    fn to_wire(self) -> i64 {
        match self {
            Self::Latest => -1,
            Self::Earliest => -2,
            Self::MaxTimestamp => -3,
            Self::Timestamp(wall_ms) => wall_ms.max(0),
        }
    }
}

impl Client {
    /// Asks each partition's leader. A partition that has no such record is left out.
    pub async fn list_offsets(
        &self,
        partitions: &[TopicPartition],
        spec: OffsetSpec,
    ) -> Result<BTreeMap<TopicPartition, Offset>, Error> {
        let mut topics: Vec<&str> = partitions.iter().map(|partition| partition.topic.as_str()).collect();
        topics.sort_unstable();
        topics.dedup();
        self.retry(|| async {
            let metadata = self.metadata(Some(&topics)).await?;
            let mut by_leader: BTreeMap<BrokerId, BTreeMap<TopicPartition, OffsetSpec>> = BTreeMap::new();
            for partition in partitions {
                let leader = metadata.topic(&partition.topic)?.leader(partition.partition)?;
                by_leader.entry(leader).or_default().insert(partition.clone(), spec);
            }
            let asked: Vec<_> = by_leader.iter().map(|(leader, wanted)| self.offsets_from(*leader, wanted)).collect();
            let mut offsets = BTreeMap::new();
            for (partition, outcome) in try_join_all(asked).await?.into_iter().flatten() {
                offsets.extend(outcome?.map(|offset| (partition, offset)));
            }
            Ok(offsets)
        })
        .await
    }

    /// Asks one broker, once.
    pub(crate) async fn offsets_from(
        &self,
        broker: BrokerId,
        wanted: &BTreeMap<TopicPartition, OffsetSpec>,
    ) -> Result<BTreeMap<TopicPartition, Result<Option<Offset>, Error>>, Error> {
        let mut topics: BTreeMap<&str, Vec<ListOffsetsPartition>> = BTreeMap::new();
        for (partition, spec) in wanted {
            let entry = ListOffsetsPartition::default().with_partition_index(partition.partition);
            topics.entry(&partition.topic).or_default().push(entry.with_timestamp(spec.to_wire()));
        }
        let topics = topics
            .into_iter()
            .map(|(name, partitions)| {
                ListOffsetsTopic::default().with_name(topic_name(name)).with_partitions(partitions)
            })
            .collect();
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_timeout_ms(self.request_timeout_ms())
            .with_topics(topics);

        let response = self.send(broker, &request).await?;
        let mut outcomes: BTreeMap<_, _> = wanted.keys().map(|key| (key.clone(), Err(Error::left_out(key)))).collect();
        for topic in response.topics {
            for answer in topic.partitions {
                if let Some(outcome) =
                    outcomes.get_mut(&TopicPartition::new(topic.name.as_str(), answer.partition_index))
                {
                    *outcome = Error::check(answer.error_code, None).map(|()| Offset::from_wire(answer.offset));
                }
            }
        }
        Ok(outcomes)
    }
}
