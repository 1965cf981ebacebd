//! ListPartitionReassignments (key 46). As in Kafka the controller answers, so this fails without a quorum.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};
use tercet_proto::pb;

use super::cluster_view::text;
use super::{Call, Handler, Reply};

impl Handler for ListPartitionReassignmentsRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<ListPartitionReassignmentsResponse> {
        let response = ListPartitionReassignmentsResponse::default();
        let listed = call.broker.controller.ask(pb::ListReassignmentsRequest {}, call.controller_deadline()).await;
        let mut moves = match listed {
            Ok(listed) => listed.reassignments,
            Err(failure) => {
                let response = response.with_error_code(failure.error_code().0);
                return Reply::Send(response.with_error_message(failure.message.map(Into::into)));
            }
        };
        if let Some(topics) = &self.topics {
            let asked: BTreeSet<(&str, i32)> = topics
                .iter()
                .flat_map(|topic| topic.partition_indexes.iter().map(|&number| (topic.name.as_str(), number)))
                .collect();
            moves.retain(|moving| asked.contains(&(moving.topic.as_str(), moving.partition)));
        }
        let topics = moves.chunk_by(|a, b| a.topic == b.topic).map(|moves| {
            OngoingTopicReassignment::default()
                .with_name(text(&moves[0].topic).into())
                .with_partitions(moves.iter().map(describe).collect())
        });
        Reply::Send(response.with_error_message(None).with_topics(topics.collect()))
    }
}

fn describe(moving: &pb::Reassignment) -> OngoingPartitionReassignment {
    let ids = |brokers: &[i32]| brokers.iter().map(|&id| id.into()).collect();
    OngoingPartitionReassignment::default()
        .with_partition_index(moving.partition)
        .with_replicas(ids(&moving.replicas))
        .with_adding_replicas(ids(&moving.adding))
        .with_removing_replicas(ids(&moving.removing))
}
