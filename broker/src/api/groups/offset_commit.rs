//! OffsetCommit (key 8), which is answered when the offsets are replicated.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use tercet_coordinator::classic::{Caller, Committed, TEXT_BYTES_MAX};
use tercet_ids::TopicPartition;

use super::code;
use crate::api::{Call, Handler, Reply};

impl Handler for OffsetCommitRequest {
    const SERVED: RangeInclusive<i16> = 2..=9;

    async fn answer(self, call: &Call<'_>) -> Reply<OffsetCommitResponse> {
        let (image, at_ms) = (call.broker.image(), call.broker.host.wall_ms());
        let metadata_max = call.broker.settings().offset_metadata_max_bytes;
        let expires_ms = (self.retention_time_ms != -1).then(|| at_ms.saturating_add(self.retention_time_ms).max(0));
        let (mut offsets, mut checks) = (Vec::new(), Vec::new());
        for (topic, asked) in self.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it))) {
            let (name, metadata) = (
                TopicPartition::new(topic.name.as_str(), asked.partition_index),
                asked.committed_metadata.as_deref().unwrap_or(""),
            );
            checks.push(if image.partition(&name).is_none() {
                Err(ResponseError::UnknownTopicOrPartition)
            } else if metadata.len() > TEXT_BYTES_MAX || metadata.encode_utf16().count() > metadata_max {
                Err(ResponseError::OffsetMetadataTooLarge)
            } else {
                let (offset, leader_epoch) = (asked.committed_offset, asked.committed_leader_epoch);
                let topic_id = image.topics.get(&name.topic).map(|topic| topic.id);
                offsets.push((
                    name,
                    Committed { offset, leader_epoch, metadata: metadata.to_owned(), at_ms, expires_ms, topic_id },
                ));
                Ok(())
            });
        }
        let outcome = commit(call, &self, offsets).await;
        let mut checks = checks.into_iter();
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(checks.by_ref()).map(|(asked, check)| {
                let result =
                    if check == Err(ResponseError::UnknownTopicOrPartition) { check } else { outcome.and(check) };
                OffsetCommitResponsePartition::default()
                    .with_partition_index(asked.partition_index)
                    .with_error_code(code(&result))
            });
            OffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        Reply::Send(OffsetCommitResponse::default().with_topics(topics.collect()))
    }
}

async fn commit(
    call: &Call<'_>,
    request: &OffsetCommitRequest,
    offsets: Vec<(TopicPartition, Committed)>,
) -> Result<(), ResponseError> {
    let caller = Caller {
        member_id: &request.member_id,
        instance_id: request.group_instance_id.as_deref(),
        generation: request.generation_id_or_member_epoch,
    };
    let shard = call.broker.groups.shard_of(&request.group_id).await?;
    match shard.write(&request.group_id, |group, now| group.commit(caller, offsets, now)).await {
        Err(ResponseError::GroupIdNotFound) if call.version < 9 => Err(ResponseError::IllegalGeneration),
        outcome => outcome,
    }
}
