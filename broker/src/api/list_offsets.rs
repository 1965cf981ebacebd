//! ListOffsets (key 2).

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_request::ListOffsetsPartition;
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};
use tercet_ids::{LeaderEpoch, TopicPartition};

use super::{Call, Handler, Reply};
use crate::partition::{Isolation, ListedOffset, OffsetSpec, PartitionError};

impl Handler for ListOffsetsRequest {
    const SERVED: RangeInclusive<i16> = 1..=11;

    async fn answer(self, call: &Call<'_>) -> Reply<ListOffsetsResponse> {
        let isolation = Isolation::from_wire(self.isolation_level);
        let mut times_asked: BTreeMap<(&str, i32), usize> = BTreeMap::new();
        for topic in &self.topics {
            for asked in &topic.partitions {
                *times_asked.entry((&topic.name, asked.partition_index)).or_default() += 1;
            }
        }
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|asked| {
                let repeated = times_asked.get(&(&topic.name, asked.partition_index)) > Some(&1);
                let found = if repeated {
                    Err(ResponseError::InvalidRequest)
                } else {
                    find(call, &topic.name, asked, isolation)
                };
                result(call.version, found).with_partition_index(asked.partition_index)
            });
            ListOffsetsTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        Reply::Send(ListOffsetsResponse::default().with_topics(topics.collect()))
    }
}

fn find(
    call: &Call<'_>,
    topic: &str,
    asked: &ListOffsetsPartition,
    isolation: Isolation,
) -> Result<Option<ListedOffset>, ResponseError> {
    let (spec, tiered) = match (asked.timestamp, call.version) {
        (timestamp @ 0.., _) => (OffsetSpec::At(timestamp), false),
        (-1, _) => (OffsetSpec::Latest, false),
        // With no tiered storage, the earliest local offset is the earliest.
        (-2, _) | (-4, 8..) => (OffsetSpec::Earliest, false),
        (-3, 7..) => (OffsetSpec::MaxTimestamp, false),
        (-5, 9..) | (-6, 11..) => (OffsetSpec::Earliest, true),
        _ => return Err(ResponseError::UnsupportedVersion),
    };
    let partition = call.broker.partition(&TopicPartition::new(topic, asked.partition_index))?;
    match partition.list_offset(spec, isolation, LeaderEpoch::from_wire(asked.current_leader_epoch)) {
        Err(PartitionError::OffsetNotAvailable) if call.version < 5 => Err(ResponseError::LeaderNotAvailable),
        found => Ok(found?.filter(|_| !tiered)),
    }
}

fn result(version: i16, found: Result<Option<ListedOffset>, ResponseError>) -> ListOffsetsPartitionResponse {
    let nothing = ListOffsetsPartitionResponse::default();
    match found {
        Ok(Some(found)) => nothing
            .with_offset(found.offset.0)
            .with_timestamp(found.timestamp.unwrap_or(-1))
            .with_leader_epoch(LeaderEpoch::to_wire(found.leader_epoch.filter(|_| version >= 4))),
        Ok(None) => nothing,
        Err(error) => nothing.with_error_code(error.code()),
    }
}
