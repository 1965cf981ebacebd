//! TxnOffsetCommit (key 28). The offsets are pending until their transaction's marker.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError::{self, CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator};
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use tercet_coordinator::classic::Caller;
use tercet_coordinator::runtime::InTransaction;
use tercet_ids::{ProducerEpoch, ProducerId, TopicPartition};

use super::offset_commit::{Asked, Offsets, check, codes};
use crate::api::{Call, Handler, Reply};
use crate::transactions::{self, FirstWrite, Protocol};

impl Handler for TxnOffsetCommitRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<TxnOffsetCommitResponse> {
        let asked = self.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|it| Asked {
                partition: TopicPartition::new(topic.name.as_str(), it.partition_index),
                offset: it.committed_offset,
                leader_epoch: it.committed_leader_epoch,
                metadata: it.committed_metadata.as_deref(),
            })
        });
        let (offsets, checks) = check(call, asked, None);
        let names_a_partition = checks.iter().any(|check| *check != Err(ResponseError::UnknownTopicOrPartition));
        let outcome = if names_a_partition { commit(call, &self, offsets).await } else { Ok(()) };
        let outcome = outcome.map_err(|error| match error {
            CoordinatorLoadInProgress if call.version < 2 => CoordinatorNotAvailable,
            other => other,
        });
        let mut codes = codes(checks, outcome);
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(codes.by_ref()).map(|(asked, code)| {
                TxnOffsetCommitResponsePartition::default()
                    .with_partition_index(asked.partition_index)
                    .with_error_code(code)
            });
            TxnOffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        Reply::Send(TxnOffsetCommitResponse::default().with_topics(topics.collect()))
    }
}

async fn commit(call: &Call<'_>, request: &TxnOffsetCommitRequest, offsets: Offsets) -> Result<(), ResponseError> {
    let shard = call.broker.groups.shard_of(&request.group_id).await?;
    let producer_id = ProducerId::from_wire(request.producer_id.0).ok_or(ResponseError::InvalidProducerIdMapping)?;
    let producer_epoch = ProducerEpoch(request.producer_epoch);
    let protocol = match call.version {
        ..4 => Protocol::AddsPartitions,
        4 => Protocol::KnowsAbortable,
        5.. => Protocol::RaisesEpoch,
    };
    let writes =
        [FirstWrite { partition: call.broker.partition(shard.partition()).map_err(|_| NotCoordinator)?, sequence: -1 }];
    let producer = (producer_id, producer_epoch);
    let verdicts = transactions::verify(call.broker, &request.transactional_id, producer, protocol, &writes).await;
    let verification = verdicts[0].map_err(|error| match error {
        // Clients answer this one by trying again, without looking for another coordinator.
        ResponseError::NetworkException => CoordinatorLoadInProgress,
        ResponseError::UnknownTopicOrPartition => CoordinatorNotAvailable,
        ResponseError::NotLeaderOrFollower => NotCoordinator,
        other => other,
    })?;
    let caller = Caller {
        member_id: &request.member_id,
        instance_id: request.group_instance_id.as_deref(),
        generation: request.generation_id_or_member_epoch,
    };
    let producer = InTransaction { producer_id, producer_epoch, verification };
    shard
        .write_in_transaction(&request.group_id, producer, |group, _| group.commit_in_transaction(caller, offsets))
        .await
}
