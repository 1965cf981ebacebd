//! DeleteTopics (key 20), by name or, from v6, by id. The controller decides.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use tercet_ids::Uuid;
use tercet_proto::{ErrorCode, pb};
use tercet_security::acl::Operation;
use tercet_wire::error_message;

use super::{Call, Handler, Reply, quotas};

impl Handler for DeleteTopicsRequest {
    const SERVED: RangeInclusive<i16> = 1..=6;

    async fn answer(self, call: &Call<'_>) -> Reply<DeleteTopicsResponse> {
        let by_name = self.topic_names.iter().map(|name| (Some(name), Uuid::ZERO));
        let by_either = self.topics.iter().map(|topic| (topic.name.as_ref(), topic.topic_id.into()));
        let mut topics: Vec<pb::TopicRef> = by_name
            .chain(by_either)
            .map(|(name, id)| pb::TopicRef { name: name.map(|name| name.to_string()), topic_id: id.to_bytes() })
            .collect();
        let mut denied = Vec::new();
        topics.retain(|topic| denial(topic, call).map(|it| denied.push(it)).is_none());
        let request = pb::DeleteTopicsRequest { topics: topics.clone(), requester: quotas::requester(call, 5) };
        let deleted = match call.broker.controller.ask(request, call.controller_deadline()).await {
            Ok(response) => {
                quotas::note_mutations(call, response.throttle_ms);
                response.topics
            }
            Err(failure) => topics
                .into_iter()
                .map(|pb::TopicRef { name, topic_id }| pb::DeletedTopic {
                    name,
                    topic_id,
                    failure: Some(failure.clone()),
                })
                .collect(),
        };
        let results = deleted.into_iter().chain(denied).map(|topic| result(topic, call.version));
        Reply::Send(DeleteTopicsResponse::default().with_responses(results.collect()))
    }
}

/// A topic that is asked for by id is named only to a principal that may describe it.
fn denial(asked: &pb::TopicRef, call: &Call<'_>) -> Option<pb::DeletedTopic> {
    let (image, access) = (call.broker.image(), call.access());
    let by_id = image.topic_names.get(&Uuid::from_slice(&asked.topic_id));
    let (name, error) = match asked.name.as_ref().or(by_id) {
        Some(name) => match access.require_of_topic_or_cluster(Operation::Delete, name).err()? {
            _ if access.sees_topic(name) && !image.topics.contains_key(name) => {
                (Some(name), ResponseError::UnknownTopicOrPartition)
            }
            error => (Some(name).filter(|_| asked.name.is_some() || access.sees_topic(name)), error),
        },
        // The controller may know an id that this broker does not yet, and nobody would have checked it.
        None if access.has_acls() && Uuid::from_slice(&asked.topic_id) != Uuid::ZERO => {
            (None, ResponseError::UnknownTopicId)
        }
        None => return None,
    };
    let failure = Some(ErrorCode(error.code()).into());
    Some(pb::DeletedTopic { name: name.cloned(), topic_id: asked.topic_id.clone(), failure })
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
