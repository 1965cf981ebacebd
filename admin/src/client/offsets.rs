//! Looking up offsets.

use std::collections::BTreeMap;

use kafka_protocol::messages::ListOffsetsRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use tercet_ids::{BrokerId, Offset, TopicPartition};

use super::{Client, Outcomes, by_topic};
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
    /// Another of the protocol's negative times, such as those of tiered storage.
    Special(i64),
}

impl OffsetSpec {
    fn to_wire(self) -> i64 {
        match self {
            Self::Latest => -1,
            Self::Earliest => -2,
            Self::MaxTimestamp => -3,
            Self::Timestamp(wall_ms) => wall_ms.max(0),
            Self::Special(code) => code,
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
        let mut offsets = BTreeMap::new();
        for (partition, outcome) in self.offset_outcomes(partitions, spec).await? {
            offsets.extend(outcome?.map(|offset| (partition, offset)));
        }
        Ok(offsets)
    }

    /// Like [`Client::list_offsets`], but one partition's failure does not hide the answers for the rest.
    pub async fn offset_outcomes(
        &self,
        partitions: &[TopicPartition],
        spec: OffsetSpec,
    ) -> Result<Outcomes<Option<Offset>>, Error> {
        let wanted = partitions.iter().map(|partition| (partition.clone(), spec)).collect();
        self.ask_leaders(wanted, |leader, wanted| async move { self.offsets_from(leader, &wanted, false).await }).await
    }

    /// Asks one broker, once.
    pub(crate) async fn offsets_from(
        &self,
        broker: BrokerId,
        wanted: &BTreeMap<TopicPartition, OffsetSpec>,
        read_committed: bool,
    ) -> Result<Outcomes<Option<Offset>>, Error> {
        let entry = |partition, spec: &OffsetSpec| {
            ListOffsetsPartition::default().with_partition_index(partition).with_timestamp(spec.to_wire())
        };
        let topic = |name, partitions| ListOffsetsTopic::default().with_name(name).with_partitions(partitions);
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_isolation_level(read_committed.into())
            .with_timeout_ms(self.request_timeout_ms())
            .with_topics(by_topic(wanted, entry, topic));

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
