//! Creating and deleting topics. Each call returns once the brokers serve the change.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use kafka_protocol::messages::{CreateTopicsRequest, DeleteTopicsRequest};
use tercet_ids::{BrokerId, Uuid};
use tercet_settings::Overrides;

use super::{Client, topic_name};
use crate::Error;

/// The last version of DeleteTopics with a plain list of names.
const DELETE_VERSION_MAX: i16 = 5;

/// What is left as `None` takes the cluster's default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewTopic {
    pub name: String,
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    /// Each partition's replicas, in place of the two counts.
    pub assignment: Vec<Vec<BrokerId>>,
    pub configs: Overrides,
}

impl NewTopic {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    fn to_wire(&self) -> CreatableTopic {
        let assignments = self.assignment.iter().zip(0..).map(|(replicas, partition)| {
            CreatableReplicaAssignment::default()
                .with_partition_index(partition)
                .with_broker_ids(replicas.iter().map(|id| id.0.into()).collect())
        });
        let configs = self.configs.iter().map(|(name, value)| {
            CreatableTopicConfig::default().with_name(name.clone().into()).with_value(Some(value.clone().into()))
        });
        CreatableTopic::default()
            .with_name(topic_name(&self.name))
            .with_num_partitions(self.partitions.unwrap_or(-1))
            .with_replication_factor(self.replication_factor.unwrap_or(-1))
            .with_assignments(assignments.collect())
            .with_configs(configs.collect())
    }
}

impl Client {
    /// Returns the new topic's id.
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<Uuid, Error> {
        let mut outcomes = self.create_topics(std::slice::from_ref(topic)).await?;
        outcomes.pop().unwrap_or_else(|| Err(Error::left_out(&topic.name)))
    }

    /// Whether the cluster would give a new topic these settings. Creates nothing.
    pub async fn validate_topic_configs(&self, configs: &Overrides) -> Result<(), Error> {
        let name = format!("validation-{}", self.host().random_below(u64::MAX));
        let topic = NewTopic { replication_factor: Some(1), configs: configs.clone(), ..NewTopic::new(name) };
        let request = CreateTopicsRequest::default()
            .with_topics(vec![topic.to_wire()])
            .with_timeout_ms(self.request_timeout_ms())
            .with_validate_only(true);
        self.retry(|| async {
            let response = self.send_any(&request).await?;
            let result = response.topics.first().ok_or_else(|| Error::left_out("the topic"))?;
            Error::check(result.error_code, result.error_message.as_deref())
        })
        .await
    }

    /// Returns an outcome for each topic, in order.
    pub async fn create_topics(&self, topics: &[NewTopic]) -> Result<Vec<Result<Uuid, Error>>, Error> {
        let request = CreateTopicsRequest::default()
            .with_topics(topics.iter().map(NewTopic::to_wire).collect())
            .with_timeout_ms(self.request_timeout_ms());
        let attempt = || async {
            let response = self.send_any(&request).await?;
            let results = BTreeMap::from_iter(response.topics.iter().map(|result| (result.name.as_str(), result)));
            let outcome = |topic: &NewTopic| {
                let result = results.get(topic.name.as_str()).ok_or_else(|| Error::left_out(&topic.name))?;
                Error::check(result.error_code, result.error_message.as_deref())?;
                Ok(Uuid::from(result.topic_id))
            };
            unless_controller_moved(topics.iter().map(outcome).collect())
        };
        let outcomes = self.retry(attempt).await?;

        let created: Vec<(&str, Uuid)> = (topics.iter().zip(&outcomes))
            .filter_map(|(topic, outcome)| Some((topic.name.as_str(), *outcome.as_ref().ok()?)))
            .collect();
        let names: Vec<&str> = created.iter().map(|(name, _)| *name).collect();
        if !names.is_empty() {
            // By id, since a broker that lags may still have a deleted topic of the same name.
            self.await_propagation(&names, |metadata| {
                let serves = |name, id| metadata.topic(name).is_ok_and(|topic| id == Uuid::ZERO || topic.id == id);
                created.iter().all(|&(name, id)| serves(name, id))
            })
            .await;
        }
        Ok(outcomes)
    }

    /// Returns an outcome for each topic, in order.
    pub async fn delete_topics(&self, names: &[&str]) -> Result<Vec<Result<(), Error>>, Error> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let request = DeleteTopicsRequest::default()
            .with_topic_names(names.iter().map(|name| topic_name(name)).collect())
            .with_timeout_ms(self.request_timeout_ms());
        let attempt = || async {
            let response = self.send_to(&self.any_address().await?, &request, DELETE_VERSION_MAX).await?;
            let named = response.responses.iter().filter_map(|result| Some((result.name.as_ref()?.as_str(), result)));
            let results = BTreeMap::from_iter(named);
            let outcome = |name: &&str| {
                let result = results.get(name).ok_or_else(|| Error::left_out("a topic"))?;
                Error::check(result.error_code, result.error_message.as_deref())
            };
            unless_controller_moved(names.iter().map(outcome).collect())
        };
        let outcomes = self.retry(attempt).await?;

        let deleted: Vec<&str> =
            names.iter().zip(&outcomes).filter_map(|(name, outcome)| outcome.is_ok().then_some(*name)).collect();
        if !deleted.is_empty() {
            self.await_propagation(&deleted, |metadata| metadata.topics.is_empty()).await;
        }
        Ok(outcomes)
    }
}

/// Fails the whole request, so that it is retried, if no controller took any of it.
fn unless_controller_moved<T>(outcomes: Vec<Result<T, Error>>) -> Result<Vec<Result<T, Error>>, Error> {
    let moved =
        |outcome: &Result<T, Error>| outcome.as_ref().is_err_and(|error| error.is(ResponseError::NotController));
    if !outcomes.is_empty() && outcomes.iter().all(moved) {
        return Err(ResponseError::NotController.into());
    }
    Ok(outcomes)
}
