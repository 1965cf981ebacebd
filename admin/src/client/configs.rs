//! Reading and changing the settings of topics, groups, brokers and the rest.

use std::collections::BTreeMap;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest, ListConfigResourcesRequest};
use kafka_protocol::protocol::Request;
use tercet_ids::BrokerId;

use super::Client;
use crate::Error;

const RESOURCE_TOPIC: i8 = 2;
const RESOURCE_BROKER: i8 = 4;
const RESOURCE_LOGGERS: i8 = 8;
const RESOURCE_CLIENT_METRICS: i8 = 16;
const RESOURCE_GROUP: i8 = 32;
const SOURCE_TOPIC: i8 = 1;
const SOURCE_BROKER: i8 = 2;
const SOURCE_CLUSTER: i8 = 3;
const SOURCE_DEFAULT: i8 = 5;
const SOURCE_LOGGERS: i8 = 6;
const SOURCE_CLIENT_METRICS: i8 = 7;
const SOURCE_GROUP: i8 = 8;
const OPERATION_SET: i8 = 0;
const OPERATION_DELETE: i8 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfigResource {
    Topic(String),
    Group(String),
    Broker(BrokerId),
    /// The dynamic defaults of all brokers.
    Cluster,
    /// A broker's log levels.
    Loggers(BrokerId),
    /// A subscription to the metrics of clients.
    ClientMetrics(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigEntry {
    pub name: String,
    /// `None` if it is unset or sensitive.
    pub value: Option<String>,
    /// Kafka's `ConfigSource`: 1 topic, 2 broker, 3 cluster, 4 static, 5 default, 8 group.
    pub source: i8,
    pub is_sensitive: bool,
    /// Every source that gives the setting a value, strongest first.
    pub synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: String,
    pub value: Option<String>,
    pub source: i8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigChange {
    pub name: String,
    /// `None` deletes the setting.
    pub value: Option<String>,
}

impl ConfigChange {
    fn to_wire(&self) -> AlterableConfig {
        AlterableConfig::default()
            .with_name(self.name.clone().into())
            .with_config_operation(if self.value.is_some() { OPERATION_SET } else { OPERATION_DELETE })
            .with_value(Some(self.value.clone().unwrap_or_default().into()))
    }

    /// Whether a broker that describes `resource` with these entries has heard of the change.
    fn shows_in(&self, resource: &ConfigResource, entries: &[ConfigEntry]) -> bool {
        let text = self.value.as_deref().unwrap_or_default();
        // A lenient cluster stores a topic's log.retention.hours as retention.ms.
        let (name, text) = match resource.source() {
            SOURCE_TOPIC => tercet_settings::as_topic_setting(&self.name, text),
            _ => (self.name.clone(), text.to_owned()),
        };
        let entry = entries.iter().find(|entry| entry.name == name && entry.source == resource.source());
        match (&self.value, entry) {
            (Some(_), Some(entry)) => entry.value.as_ref().is_none_or(|shown| same_value(&text, shown)),
            (wanted, entry) => wanted.is_none() && entry.is_none(),
        }
    }
}

/// Brokers show a value in parsed form: `.5` as `0.5`, `TRUE` as `true`.
fn same_value(left: &str, right: &str) -> bool {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    left.replace(' ', "").eq_ignore_ascii_case(&right.replace(' ', ""))
        || number(left).is_some_and(|left| number(right) == Some(left))
}

impl ConfigEntry {
    pub fn is_default(&self) -> bool {
        self.source == SOURCE_DEFAULT
    }
}

impl ConfigResource {
    /// The [`ConfigEntry::source`] of what has been set on the resource itself.
    pub fn source(&self) -> i8 {
        match self {
            Self::Topic(_) => SOURCE_TOPIC,
            Self::Group(_) => SOURCE_GROUP,
            Self::Broker(_) => SOURCE_BROKER,
            Self::Cluster => SOURCE_CLUSTER,
            Self::Loggers(_) => SOURCE_LOGGERS,
            Self::ClientMetrics(_) => SOURCE_CLIENT_METRICS,
        }
    }

    fn wanted(&self) -> DescribeConfigsResource {
        let (kind, name) = self.to_wire();
        DescribeConfigsResource::default()
            .with_resource_type(kind)
            .with_resource_name(name.into())
            .with_configuration_keys(None)
    }

    fn to_wire(&self) -> (i8, String) {
        match self {
            Self::Topic(name) => (RESOURCE_TOPIC, name.clone()),
            Self::Group(name) => (RESOURCE_GROUP, name.clone()),
            Self::Broker(id) => (RESOURCE_BROKER, id.to_string()),
            Self::Cluster => (RESOURCE_BROKER, String::new()),
            Self::Loggers(id) => (RESOURCE_LOGGERS, id.to_string()),
            Self::ClientMetrics(name) => (RESOURCE_CLIENT_METRICS, name.clone()),
        }
    }

    /// Only a broker itself knows its static settings.
    fn owner(&self) -> Option<BrokerId> {
        if let Self::Broker(id) | Self::Loggers(id) = self { Some(*id) } else { None }
    }
}

impl Client {
    /// Returns an outcome for each resource, in order. Entries are in the order that the broker gave.
    pub async fn describe_configs(
        &self,
        resources: &[ConfigResource],
    ) -> Result<Vec<Result<Vec<ConfigEntry>, Error>>, Error> {
        let mut requests: BTreeMap<Option<BrokerId>, DescribeConfigsRequest> = BTreeMap::new();
        for resource in resources {
            let request = requests.entry(resource.owner()).or_default();
            request.include_synonyms = true;
            request.resources.push(resource.wanted());
        }
        let mut results = BTreeMap::new();
        for (owner, request) in &requests {
            for result in self.retry(|| self.send_to_owner(*owner, request)).await?.results {
                results.insert((result.resource_type, result.resource_name.to_string()), result);
            }
        }
        let outcome = |resource: &ConfigResource| {
            let key = resource.to_wire();
            entries(results.get(&key).ok_or_else(|| Error::left_out(&key.1))?)
        };
        Ok(resources.iter().map(outcome).collect())
    }

    /// Makes all of the changes or none, and returns once the brokers serve them.
    pub async fn alter_configs(&self, resource: &ConfigResource, changes: &[ConfigChange]) -> Result<(), Error> {
        let (kind, name) = resource.to_wire();
        let altered = AlterConfigsResource::default()
            .with_resource_type(kind)
            .with_resource_name(name.into())
            .with_configs(changes.iter().map(ConfigChange::to_wire).collect());
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![altered]);
        self.retry(|| async {
            let response = self.send_to_owner(resource.owner(), &request).await?;
            let result = response.responses.first().ok_or_else(|| Error::left_out("the change"))?;
            Error::check(result.error_code, result.error_message.as_deref())
        })
        .await?;

        let describe = &DescribeConfigsRequest::default().with_resources(vec![resource.wanted()]);
        self.await_brokers(|broker| async move {
            // Log levels change at once.
            if resource.owner().is_some_and(|owner| owner != broker) || resource.source() == SOURCE_LOGGERS {
                return false;
            }
            let Ok(response) = self.send(broker, describe).await else { return false };
            let seen = response.results.first().and_then(|result| entries(result).ok());
            !seen.is_some_and(|seen| changes.iter().all(|change| change.shows_in(resource, &seen)))
        })
        .await;
        Ok(())
    }

    pub async fn list_client_metrics(&self) -> Result<Vec<String>, Error> {
        self.list_config_resources(RESOURCE_CLIENT_METRICS).await
    }

    /// Those that have settings of their own, whether or not they exist.
    pub async fn list_configured_groups(&self) -> Result<Vec<String>, Error> {
        self.list_config_resources(RESOURCE_GROUP).await
    }

    async fn list_config_resources(&self, kind: i8) -> Result<Vec<String>, Error> {
        let request = ListConfigResourcesRequest::default().with_resource_types(vec![kind]);
        let response = self.retry(|| self.send_any(&request)).await?;
        Error::check(response.error_code, None)?;
        Ok(response.config_resources.iter().map(|it| it.resource_name.to_string()).collect())
    }

    async fn send_to_owner<R: Request>(&self, owner: Option<BrokerId>, request: &R) -> Result<R::Response, Error> {
        match owner {
            Some(broker) => self.send(broker, request).await,
            None => self.send_any(request).await,
        }
    }
}

fn entries(result: &DescribeConfigsResult) -> Result<Vec<ConfigEntry>, Error> {
    Error::check(result.error_code, result.error_message.as_deref())?;
    let entries = result.configs.iter().map(|config| ConfigEntry {
        name: config.name.to_string(),
        value: config.value.as_ref().map(ToString::to_string),
        source: config.config_source,
        is_sensitive: config.is_sensitive,
        synonyms: Vec::from_iter(config.synonyms.iter().map(|synonym| Synonym {
            name: synonym.name.to_string(),
            value: synonym.value.as_ref().map(ToString::to_string),
            source: synonym.source,
        })),
    });
    Ok(entries.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_in_hours_shows_in_the_topics_milliseconds() {
        let change = ConfigChange { name: "log.retention.hours".into(), value: Some("2".into()) };
        let shows = |value: &str| {
            let (name, value) = ("retention.ms".into(), Some(value.into()));
            let entry = ConfigEntry { name, value, source: SOURCE_TOPIC, is_sensitive: false, synonyms: Vec::new() };
            change.shows_in(&ConfigResource::Topic("orders".into()), &[entry])
        };
        assert_eq!(["7200000", "2"].map(shows), [true, false]);
    }
}
