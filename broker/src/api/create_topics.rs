//! CreateTopics (key 19). The controller decides; success means committed, not yet served.

use std::ops::RangeInclusive;

use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse, TopicName};
use tercet_ids::Uuid;
use tercet_proto::pb;
use tercet_settings::Layers;

use super::cluster_view::text;
use super::{Call, Handler, Reply, quotas};

impl Handler for CreateTopicsRequest {
    const SERVED: RangeInclusive<i16> = 2..=7;

    async fn answer(self, call: &Call<'_>) -> Reply<CreateTopicsResponse> {
        let topics = self.topics.iter().map(new_topic).collect();
        let request = pb::CreateTopicsRequest {
            topics,
            validate_only: self.validate_only,
            requester: quotas::requester(call, 6),
        };
        let created = match call.broker.controller.ask(request, call.controller_deadline()).await {
            Ok(response) => {
                quotas::note_mutations(call, response.throttle_ms);
                response.topics
            }
            Err(failure) => {
                let refused = |topic: &CreatableTopic| pb::CreatedTopic {
                    name: topic.name.to_string(),
                    failure: Some(failure.clone()),
                    ..pb::CreatedTopic::default()
                };
                self.topics.iter().map(refused).collect()
            }
        };
        let image = call.broker.image();
        let layers = image.settings(&call.broker.config.settings, None);
        let results = created.into_iter().map(|topic| result(topic, layers));
        Reply::Send(CreateTopicsResponse::default().with_topics(results.collect()))
    }
}

fn new_topic(topic: &CreatableTopic) -> pb::NewTopic {
    let assignments = topic.assignments.iter().map(|assignment| pb::Assignment {
        partition: assignment.partition_index,
        replicas: assignment.broker_ids.iter().map(|broker| broker.0).collect(),
    });
    let configs = topic.configs.iter().map(|config| pb::ConfigEntry {
        name: config.name.to_string(),
        value: config.value.as_ref().map(ToString::to_string),
    });
    pb::NewTopic {
        name: topic.name.to_string(),
        partitions: topic.num_partitions,
        replication_factor: topic.replication_factor.into(),
        assignments: assignments.collect(),
        configs: configs.collect(),
    }
}

fn result(topic: pb::CreatedTopic, layers: Layers<'_>) -> CreatableTopicResult {
    let result = CreatableTopicResult::default().with_name(TopicName(topic.name.into()));
    if let Some(failure) = topic.failure {
        let code = failure.error_code().0;
        let message = failure.message.unwrap_or_else(|| tercet_wire::error_message(code).to_owned());
        return result.with_error_code(code).with_error_message(Some(message.into()));
    }
    let own = topic.configs.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect();
    let configs = layers.describe_topic(&own).into_iter().map(|setting| {
        CreatableTopicConfigs::default()
            .with_name(text(setting.name))
            .with_value(setting.value.map(Into::into))
            .with_read_only(setting.read_only)
            .with_config_source(setting.source.code())
            .with_is_sensitive(setting.sensitive)
    });
    result
        .with_topic_id(Uuid::from_slice(&topic.topic_id).into())
        .with_error_message(None)
        .with_num_partitions(topic.partitions)
        .with_replication_factor(topic.replication_factor.try_into().unwrap_or(i16::MAX))
        .with_configs(Some(configs.collect()))
}
