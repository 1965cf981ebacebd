//! OffsetCommit (key 8), which is answered when the offsets are replicated.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use tercet_coordinator::TEXT_BYTES_MAX;
use tercet_coordinator::classic::Caller;
use tercet_coordinator::group::Committed;
use tercet_ids::TopicPartition;

use super::code;
use crate::api::cluster_view::topic_named;
use crate::api::{Call, Handler, Reply};

pub(super) type Offsets = Vec<(TopicPartition, Committed)>;

impl Handler for OffsetCommitRequest {
    const SERVED: RangeInclusive<i16> = 2..=10;

    async fn answer(self, call: &Call<'_>) -> Reply<OffsetCommitResponse> {
        let now_ms = call.broker.host.wall_ms();
        let expires_ms = (self.retention_time_ms != -1).then(|| now_ms.saturating_add(self.retention_time_ms).max(0));
        let image = call.broker.image();
        let names =
            Vec::from_iter(self.topics.iter().map(|it| topic_named(&image, &it.name, it.topic_id, call.version >= 10)));
        let asked = self.topics.iter().zip(&names).flat_map(|(topic, name)| {
            topic.partitions.iter().map(|it| Asked {
                partition: TopicPartition::new(name.unwrap_or_default(), it.partition_index),
                offset: it.committed_offset,
                leader_epoch: it.committed_leader_epoch,
                metadata: it.committed_metadata.as_deref(),
            })
        });
        let (offsets, checks) = check(call, asked, expires_ms);
        let mut codes = codes(checks, commit(call, &self, offsets).await);
        let topics = self.topics.iter().zip(&names).map(|(topic, name)| {
            let partitions = topic.partitions.iter().zip(codes.by_ref()).map(|(asked, code)| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(asked.partition_index)
                    .with_error_code(name.err().map_or(code, |error| error.code()))
            });
            OffsetCommitResponseTopic::default()
                .with_name(topic.name.clone())
                .with_topic_id(topic.topic_id)
                .with_partitions(partitions.collect())
        });
        Reply::Send(OffsetCommitResponse::default().with_topics(topics.collect()))
    }
}

/// One partition's entry in a request.
pub(super) struct Asked<'a> {
    pub partition: TopicPartition,
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: Option<&'a str>,
}

/// The offsets that can be stored, and a verdict on each entry.
pub(super) fn check<'a>(
    call: &Call<'_>,
    asked: impl Iterator<Item = Asked<'a>>,
    expires_ms: Option<i64>,
) -> (Offsets, Vec<Result<(), ResponseError>>) {
    let (image, at_ms) = (call.broker.image(), call.broker.host.wall_ms());
    let metadata_max = call.broker.settings().offset_metadata_max_bytes;
    let (mut offsets, mut checks) = (Vec::new(), Vec::new());
    for Asked { partition, offset, leader_epoch, metadata } in asked {
        let metadata = metadata.unwrap_or_default().to_owned();
        checks.push(if image.partition(&partition).is_none() {
            Err(ResponseError::UnknownTopicOrPartition)
        } else if metadata.len() > TEXT_BYTES_MAX || metadata.encode_utf16().count() > metadata_max {
            Err(ResponseError::OffsetMetadataTooLarge)
        } else {
            let topic_id = image.topics.get(&partition.topic).map(|topic| topic.id);
            offsets.push((partition, Committed { offset, leader_epoch, metadata, at_ms, expires_ms, topic_id }));
            Ok(())
        });
    }
    (offsets, checks)
}

/// Each entry's error code. An unknown partition keeps its own, whatever became of the commit.
pub(super) fn codes(
    checks: Vec<Result<(), ResponseError>>,
    outcome: Result<(), ResponseError>,
) -> impl Iterator<Item = i16> {
    checks.into_iter().map(move |check| match check {
        Err(ResponseError::UnknownTopicOrPartition) => code(&check),
        _ => code(&outcome.and(check)),
    })
}

async fn commit(call: &Call<'_>, request: &OffsetCommitRequest, offsets: Offsets) -> Result<(), ResponseError> {
    let caller = Caller {
        member_id: &request.member_id,
        instance_id: request.group_instance_id.as_deref(),
        generation: request.generation_id_or_member_epoch,
    };
    let shard = call.broker.groups.shard_of(&request.group_id).await?;
    match shard.write(&request.group_id, |group, now| group.commit(caller, call.version >= 9, offsets, now)).await {
        Err(ResponseError::GroupIdNotFound) if call.version < 9 => Err(ResponseError::IllegalGeneration),
        outcome => outcome,
    }
}
