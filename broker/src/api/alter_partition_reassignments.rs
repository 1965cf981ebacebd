//! AlterPartitionReassignments (key 45), which starts or cancels moves. The controller decides.

use std::ops::RangeInclusive;

use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse};
use tercet_proto::pb;

use super::cluster_view::{text, verdict};
use super::{Call, Handler, Reply};

impl Handler for AlterPartitionReassignmentsRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<AlterPartitionReassignmentsResponse> {
        let moves = self.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|asked| pb::Move {
                topic: topic.name.to_string(),
                partition: asked.partition_index,
                target: asked
                    .replicas
                    .as_ref()
                    .map(|ids| pb::Replicas { brokers: ids.iter().map(|id| id.0).collect() }),
            })
        });
        let allow_replication_factor_change = self.allow_replication_factor_change;
        let request = pb::ReassignRequest { moves: moves.collect(), allow_replication_factor_change };
        let answer = call.broker.controller.ask(request, call.controller_deadline()).await;
        let (code, message) = verdict(answer.as_ref().err().cloned());
        let results = answer.map(|answer| answer.results).unwrap_or_default();
        let topics = results.chunk_by(|left, right| left.topic == right.topic).map(|of_topic| {
            let partitions = of_topic.iter().map(|outcome| {
                let (code, message) = verdict(outcome.failure.clone());
                ReassignablePartitionResponse::default()
                    .with_partition_index(outcome.partition)
                    .with_error_code(code)
                    .with_error_message(message)
            });
            ReassignableTopicResponse::default()
                .with_name(text(&of_topic[0].topic).into())
                .with_partitions(partitions.collect())
        });
        let response = AlterPartitionReassignmentsResponse::default().with_error_code(code).with_error_message(message);
        Reply::Send(
            response
                .with_allow_replication_factor_change(allow_replication_factor_change)
                .with_responses(topics.collect()),
        )
    }
}
