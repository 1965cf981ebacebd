//! CreatePartitions (key 37). The controller decides.

use std::ops::RangeInclusive;

use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse, TopicName};
use tercet_proto::pb;

use super::cluster_view::verdict;
use super::{Call, Handler, Reply, quotas};

impl Handler for CreatePartitionsRequest {
    const SERVED: RangeInclusive<i16> = 0..=3;

    async fn answer(self, call: &Call<'_>) -> Reply<CreatePartitionsResponse> {
        let topics = self.topics.iter().map(|topic| pb::MorePartitions {
            name: topic.name.to_string(),
            total: topic.count,
            manual: topic.assignments.is_some(),
            assignments: Vec::from_iter(topic.assignments.iter().flatten().map(|assignment| pb::Replicas {
                brokers: assignment.broker_ids.iter().map(|broker| broker.0).collect(),
            })),
        });
        let request = pb::CreatePartitionsRequest {
            topics: topics.collect(),
            validate_only: self.validate_only,
            requester: quotas::requester(call, 3),
        };
        let results: Vec<(String, Option<pb::Failure>)> =
            match call.broker.controller.ask(request, call.controller_deadline()).await {
                Ok(response) => {
                    quotas::note_mutations(call, response.throttle_ms);
                    response.results.into_iter().map(|it| (it.topic, it.failure)).collect()
                }
                Err(failure) => {
                    self.topics.iter().map(|topic| (topic.name.to_string(), Some(failure.clone()))).collect()
                }
            };
        let results = results.into_iter().map(|(name, failure)| {
            let (code, message) = verdict(failure);
            CreatePartitionsTopicResult::default()
                .with_name(TopicName(name.into()))
                .with_error_code(code)
                .with_error_message(message)
        });
        Reply::Send(CreatePartitionsResponse::default().with_results(results.collect()))
    }
}
