//! Reading the settings of topics and brokers.

use std::collections::BTreeMap;

use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use tercet_ids::BrokerId;

use super::Client;
use crate::Error;

const RESOURCE_TOPIC: i8 = 2;
const RESOURCE_BROKER: i8 = 4;
const SOURCE_DEFAULT: i8 = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfigResource {
    Topic(String),
    Broker(BrokerId),
    /// The dynamic defaults of all brokers.
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigEntry {
    pub name: String,
    /// `None` if it is unset or sensitive.
    pub value: Option<String>,
    /// Kafka's `ConfigSource`: 1 topic, 2 broker, 3 cluster, 4 static, 5 default.
    pub source: i8,
    pub read_only: bool,
    pub is_sensitive: bool,
}

impl ConfigEntry {
    pub fn is_default(&self) -> bool {
        self.source == SOURCE_DEFAULT
    }
}

impl ConfigResource {
    fn to_wire(&self) -> (i8, String) {
        match self {
            Self::Topic(name) => (RESOURCE_TOPIC, name.clone()),
            Self::Broker(id) => (RESOURCE_BROKER, id.to_string()),
            Self::Cluster => (RESOURCE_BROKER, String::new()),
        }
    }

    /// Only a broker itself knows its static settings.
    fn owner(&self) -> Option<BrokerId> {
        if let Self::Broker(id) = self { Some(*id) } else { None }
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
            let (kind, name) = resource.to_wire();
            let wanted = DescribeConfigsResource::default().with_resource_type(kind).with_resource_name(name.into());
            requests.entry(resource.owner()).or_default().resources.push(wanted.with_configuration_keys(None));
        }
        let mut results = BTreeMap::new();
        for (owner, request) in &requests {
            let attempt = || async {
                match owner {
                    Some(broker) => self.send(*broker, request).await,
                    None => self.send_any(request).await,
                }
            };
            for result in self.retry(attempt).await?.results {
                results.insert((result.resource_type, result.resource_name.to_string()), result);
            }
        }
        let outcome = |resource: &ConfigResource| {
            let key = resource.to_wire();
            entries(results.get(&key).ok_or_else(|| Error::left_out(&key.1))?)
        };
        Ok(resources.iter().map(outcome).collect())
    }
}

fn entries(result: &DescribeConfigsResult) -> Result<Vec<ConfigEntry>, Error> {
    Error::check(result.error_code, result.error_message.as_deref())?;
    let entries = result.configs.iter().map(|config| ConfigEntry {
        name: config.name.to_string(),
        value: config.value.as_ref().map(ToString::to_string),
        source: config.config_source,
        read_only: config.read_only,
        is_sensitive: config.is_sensitive,
    });
    Ok(entries.collect())
}
