//! OffsetForLeaderEpoch (key 23), by which a consumer finds out that the log was truncated under it.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_for_leader_epoch_request::OffsetForLeaderPartition;
use kafka_protocol::messages::offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
use tercet_ids::{LeaderEpoch, TopicPartition};

use super::{Call, Handler, Reply};

impl Handler for OffsetForLeaderEpochRequest {
    const SERVED: RangeInclusive<i16> = 2..=4;

    async fn answer(self, call: &Call<'_>) -> Reply<OffsetForLeaderEpochResponse> {
        let topics = self.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|asked| end_of_epoch(call, &topic.topic, asked)).collect();
            OffsetForLeaderTopicResult::default().with_topic(topic.topic).with_partitions(partitions)
        });
        Reply::Send(OffsetForLeaderEpochResponse::default().with_topics(topics.collect()))
    }
}

fn end_of_epoch(call: &Call<'_>, topic: &str, asked: &OffsetForLeaderPartition) -> EpochEndOffset {
    let current = LeaderEpoch::from_wire(asked.current_leader_epoch);
    let partition = call.broker.partition(&TopicPartition::new(topic, asked.partition));
    let unknown = EpochEndOffset::default().with_partition(asked.partition);
    match partition.and_then(|partition| partition.end_of_epoch(LeaderEpoch(asked.leader_epoch), current)) {
        Ok(Some(end)) if asked.leader_epoch != -1 => {
            unknown.with_leader_epoch(end.epoch.0).with_end_offset(end.end_offset.0)
        }
        Ok(_) => unknown,
        Err(error) => unknown.with_error_code(ResponseError::from(error).code()),
    }
}
