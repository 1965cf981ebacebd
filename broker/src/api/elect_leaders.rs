//! ElectLeaders (key 43), preferred or unclean. The controller decides.

use std::ops::RangeInclusive;

use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};
use tercet_proto::{ErrorCode, pb};

use super::cluster_view::{text, verdict};
use super::{Call, Handler, Reply};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

impl Handler for ElectLeadersRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<ElectLeadersResponse> {
        let partitions = Vec::from_iter(self.topic_partitions.iter().flatten().flat_map(|topic| {
            topic.partitions.iter().map(|&partition| pb::PartitionName { topic: topic.topic.to_string(), partition })
        }));
        let (unclean, all) = (self.election_type == UNCLEAN, self.topic_partitions.is_none());
        let request = pb::ElectLeadersRequest { unclean, all, partitions: partitions.clone() };
        let answer = match self.election_type {
            PREFERRED | UNCLEAN => call.broker.controller.ask(request, call.controller_deadline()).await,
            other => Err(pb::Failure::new(ErrorCode::INVALID_REQUEST, format!("Unknown election type {other}"))),
        };
        let mut response = ElectLeadersResponse::default();
        let results = answer.map(|answer| answer.results).unwrap_or_else(|failure| {
            response.error_code = if call.version > 0 { failure.error_code().0 } else { 0 };
            let failed = |it: pb::PartitionName| pb::Outcome {
                topic: it.topic,
                partition: it.partition,
                failure: Some(failure.clone()),
            };
            partitions.into_iter().map(failed).collect()
        });
        let topics = results.chunk_by(|left, right| left.topic == right.topic).map(|of_topic| {
            let partitions = of_topic.iter().map(|outcome| {
                let (code, message) = verdict(outcome.failure.clone());
                let message = message.or_else(|| (code != 0).then(|| text(tercet_wire::error_message(code))));
                PartitionResult::default()
                    .with_partition_id(outcome.partition)
                    .with_error_code(code)
                    .with_error_message(message)
            });
            ReplicaElectionResult::default()
                .with_topic(text(&of_topic[0].topic).into())
                .with_partition_result(partitions.collect())
        });
        Reply::Send(response.with_replica_election_results(topics.collect()))
    }
}
