//! DescribeConfigs (key 32), from this broker's own metadata.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use tercet_settings::{Described, Source, check_topic_name, client_metrics, loggers};

use super::cluster_view::text;
use super::{Call, Handler, Reply};
use crate::broker::Broker;

pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;
pub(super) const BROKER_LOGGER: i8 = 8;
pub(super) const CLIENT_METRICS: i8 = 16;
pub(super) const GROUP: i8 = 32;
/// Each answer is a few kilobytes, for a few bytes asked.
const RESOURCES_MAX: usize = 20_000;

impl Handler for DescribeConfigsRequest {
    const SERVED: RangeInclusive<i16> = 1..=4;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeConfigsResponse> {
        let results = self.resources.iter().map(|resource| {
            let result = DescribeConfigsResult::default()
                .with_resource_type(resource.resource_type)
                .with_resource_name(resource.resource_name.clone());
            let described = if self.resources.len() > RESOURCES_MAX {
                Err((ResponseError::InvalidRequest, format!("Describe at most {RESOURCES_MAX} resources at a time.")))
            } else {
                describe(call.broker, resource)
            };
            match described {
                Ok(settings) => {
                    let own = settings.into_iter().map(|it| (text(it.name), it));
                    let all =
                        own.chain(of_listeners(call.broker, resource).into_iter().map(|(name, it)| (name.into(), it)));
                    let keys = resource.configuration_keys.as_deref().unwrap_or_default();
                    let wanted = all.filter(|(name, _)| keys.is_empty() || keys.contains(name));
                    result.with_configs(wanted.map(|(name, setting)| entry(setting, &self).with_name(name)).collect())
                }
                Err((error, message)) => result.with_error_code(error.code()).with_error_message(Some(message.into())),
            }
        });
        Reply::Send(DescribeConfigsResponse::default().with_results(results.collect()))
    }
}

fn describe(broker: &Broker, resource: &DescribeConfigsResource) -> Result<Vec<Described>, (ResponseError, String)> {
    let (image, name) = (broker.image(), resource.resource_name.as_str());
    let layers = |id| image.settings(&broker.config.settings, id);
    let invalid = |message| Err((ResponseError::InvalidRequest, message));
    match (resource.resource_type, name.parse::<i32>()) {
        (TOPIC, _) => {
            check_topic_name(name).map_err(|message| (ResponseError::InvalidTopicException, message))?;
            let topic = image.topics.get(name).ok_or((ResponseError::UnknownTopicOrPartition, String::new()))?;
            Ok(layers(Some(broker.id)).describe_topic(&topic.configs))
        }
        (GROUP, _) if name.is_empty() => invalid("Group name must not be empty".to_owned()),
        (GROUP, _) => {
            Ok(layers(Some(broker.id)).describe_group(&image.group_configs.get(name).cloned().unwrap_or_default()))
        }
        (BROKER, _) if name.is_empty() => {
            let mut defaults = layers(None).describe_node();
            defaults.retain(|setting| setting.source == Source::DynamicDefaultBroker);
            defaults.iter_mut().for_each(|setting| setting.synonyms.truncate(1));
            Ok(defaults)
        }
        (CLIENT_METRICS, _) if name.is_empty() => {
            invalid("Client metrics subscription name must not be empty".to_owned())
        }
        (CLIENT_METRICS, _) => {
            Ok(client_metrics::describe(&image.client_metrics_configs.get(name).cloned().unwrap_or_default()))
        }
        (BROKER_LOGGER, _) if name.is_empty() => invalid("Broker id must not be empty".to_owned()),
        (BROKER_LOGGER, Ok(id)) if id == broker.id.0 => Ok(loggers::describe(&broker.log_levels.lock())),
        (BROKER_LOGGER, Ok(_)) => invalid(format!("Unexpected broker id, expected {} but received {name}", broker.id)),
        (BROKER, Ok(id)) if id == broker.id.0 => {
            Ok(image.settings(&broker.config.as_kafkas_settings(), Some(broker.id)).describe_node())
        }
        (BROKER, Ok(_)) => {
            invalid(format!("Unexpected broker id, expected {} or empty string, but received {name}", broker.id))
        }
        (BROKER | BROKER_LOGGER, Err(_)) => invalid(format!("Broker id must be an integer, but it is: {name}")),
        (other, _) => invalid(format!("Unsupported resource type: {other}")),
    }
}

fn of_listeners(broker: &Broker, resource: &DescribeConfigsResource) -> Vec<(String, Described)> {
    let id = Some(broker.id).filter(|_| !resource.resource_name.is_empty());
    match resource.resource_type {
        BROKER => broker.image().settings(&broker.config.settings, id).describe_listeners(),
        _ => Vec::new(),
    }
}

fn entry(setting: Described, request: &DescribeConfigsRequest) -> DescribeConfigsResourceResult {
    let synonyms = setting.synonyms.into_iter().filter(|_| request.include_synonyms).map(|synonym| {
        DescribeConfigsSynonym::default()
            .with_name(text(synonym.name))
            .with_value((!setting.sensitive).then(|| synonym.value.into()))
            .with_source(synonym.source.code())
    });
    let is_logger = setting.source == Source::Logger;
    DescribeConfigsResourceResult::default()
        .with_value(setting.value.map(Into::into))
        .with_read_only(setting.read_only)
        .with_config_source(setting.source.code())
        .with_is_sensitive(setting.sensitive)
        .with_synonyms(synonyms.collect())
        .with_config_type(if is_logger { 0 } else { setting.kind.code() })
        .with_documentation((request.include_documentation || is_logger).then(|| text(setting.documentation)))
}
