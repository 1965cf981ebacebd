//! DeleteTopics (key 20), by name or, from v6, by id. The controller decides.

use std::ops::RangeInclusive;

use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use tercet_ids::Uuid;
use tercet_proto::{ErrorCode, pb};
use tercet_wire::error_message;

use super::{Call, Handler, Reply};

impl Handler for DeleteTopicsRequest {
    const SERVED: RangeInclusive<i16> = 1..=6;

    async fn answer(self, call: &Call<'_>) -> Reply<DeleteTopicsResponse> {
        let by_name = self.topic_names.iter().map(|name| (Some(name), Uuid::ZERO));
        let by_either = self.topics.iter().map(|topic| (topic.name.as_ref(), topic.topic_id.into()));
        let topics: Vec<pb::TopicRef> = by_name
            .chain(by_either)
            .map(|(name, id)| pb::TopicRef { name: name.map(|name| name.to_string()), topic_id: id.to_bytes() })
            .collect();
        let request = pb::DeleteTopicsRequest { topics: topics.clone() };
        let deleted = match call.broker.controller.ask(request, call.controller_deadline()).await {
            Ok(response) => response.topics,
            Err(failure) => topics
                .into_iter()
                .map(|pb::TopicRef { name, topic_id }| pb::DeletedTopic {
                    name,
                    topic_id,
                    failure: Some(failure.clone()),
                })
                .collect(),
        };
        let results = deleted.into_iter().map(|topic| result(topic, call.version));
        Reply::Send(DeleteTopicsResponse::default().with_responses(results.collect()))
    }
}

fn result(topic: pb::DeletedTopic, version: i16) -> DeletableTopicResult {
    let failure = topic.failure.unwrap_or_default();
    let code = match failure.error_code() {
        ErrorCode::TOPIC_DELETION_DISABLED if version < 3 => ErrorCode::INVALID_REQUEST,
        code => code,
    };
    let message = failure.message.or_else(|| (code != ErrorCode::NONE).then(|| error_message(code.0).to_owned()));
    DeletableTopicResult::default()
        .with_name(topic.name.map(|name| TopicName(name.into())))
        .with_topic_id(Uuid::from_slice(&topic.topic_id).into())
        .with_error_code(code.0)
        .with_error_message(message.map(Into::into))
}
