//! Metadata: the brokers, and who leads and holds each partition.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponsePartition;
use kafka_protocol::messages::{self, MetadataRequest, MetadataResponse};
use tercet_host::Address;
use tercet_ids::{BrokerId, LeaderEpoch, TopicPartition, Uuid};

use super::{Client, topic_name};
use crate::Error;

const PROPAGATION_WAIT: Duration = Duration::from_secs(1);
const PROPAGATION_POLL_MIN: Duration = Duration::from_millis(2);
const PROPAGATION_POLL_MAX: Duration = Duration::from_millis(50);

/// The cluster as one broker sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The unfenced brokers, by id.
    pub brokers: Vec<Broker>,
    pub topics: BTreeMap<String, TopicMetadata>,
    /// Topics that were asked for and could not be described.
    pub errors: BTreeMap<String, Error>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    pub id: BrokerId,
    pub address: Address,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopicMetadata {
    pub name: String,
    pub id: Uuid,
    pub is_internal: bool,
    /// In the order of their numbers.
    pub partitions: Vec<PartitionMetadata>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionMetadata {
    pub partition: i32,
    pub leader: Option<BrokerId>,
    pub leader_epoch: Option<LeaderEpoch>,
    pub replicas: Vec<BrokerId>,
    pub isr: Vec<BrokerId>,
    /// The eligible leader replicas. Only [`Client::describe_topics`] learns this and the next.
    pub elr: Option<Vec<BrokerId>>,
    pub last_known_elr: Option<Vec<BrokerId>>,
}

impl Client {
    /// The brokers and the named topics, or with `None` every topic. Creates none.
    pub async fn metadata(&self, topics: Option<&[&str]>) -> Result<Metadata, Error> {
        self.lookup(topics, false).await
    }

    /// What one broker believes, which may trail the others.
    pub async fn metadata_from(&self, broker: BrokerId, topics: Option<&[&str]>) -> Result<Metadata, Error> {
        Ok(Metadata::from_response(self.send(broker, &request(topics, false)).await?))
    }

    pub(crate) async fn lookup(&self, topics: Option<&[&str]>, auto_create: bool) -> Result<Metadata, Error> {
        Ok(self.first_metadata(&request(topics, auto_create)).await?.1)
    }

    /// Waits until `served` holds for every unfenced broker that can be reached, or a second has passed.
    ///
    /// A change is acknowledged once it is committed, which is before brokers have heard of it.
    pub async fn await_propagation(&self, topics: &[&str], served: impl Fn(&Metadata) -> bool) {
        let served = &served;
        let lags =
            |broker| async move { self.metadata_from(broker, Some(topics)).await.is_ok_and(|seen| !served(&seen)) };
        self.await_brokers(lags).await;
    }

    /// Asks after each unfenced broker until it no longer `lags`, for a second at most.
    pub(super) async fn await_brokers<F: Future<Output = bool>>(&self, lags: impl Fn(BrokerId) -> F) {
        let lags = &lags;
        let await_broker = |broker: Broker| async move {
            let mut pause = PROPAGATION_POLL_MIN;
            while lags(broker.id).await {
                self.host().sleep(pause).await;
                pause = (pause * 2).min(PROPAGATION_POLL_MAX);
            }
        };
        let await_all = async {
            let brokers = self.metadata(Some(&[])).await.map(|metadata| metadata.brokers).unwrap_or_default();
            join_all(brokers.into_iter().map(await_broker)).await;
        };
        let _ = self.host().timeout(PROPAGATION_WAIT, await_all).await;
    }

    /// The name of every topic, in the order that the broker gave.
    pub async fn list_topics(&self) -> Result<Vec<String>, Error> {
        let topics = self.send_any(&request(None, false)).await?.topics;
        Ok(topics.into_iter().filter_map(|topic| Some(topic.name?.to_string())).collect())
    }
}

pub(super) fn request(topics: Option<&[&str]>, auto_create: bool) -> MetadataRequest {
    let topic = |name: &&str| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
    MetadataRequest::default()
        .with_topics(topics.map(|names| names.iter().map(topic).collect()))
        .with_allow_auto_topic_creation(auto_create)
}

impl Metadata {
    pub fn topic(&self, name: &str) -> Result<&TopicMetadata, Error> {
        let missing = || self.errors.get(name).cloned().unwrap_or(ResponseError::UnknownTopicOrPartition.into());
        self.topics.get(name).ok_or_else(missing)
    }

    pub fn partition(&self, partition: &TopicPartition) -> Result<&PartitionMetadata, Error> {
        self.topic(&partition.topic)?.partition(partition.partition)
    }

    pub(super) fn from_response(response: MetadataResponse) -> Self {
        let mut metadata = Self::default();
        for broker in response.brokers {
            if let Ok(port) = broker.port.try_into() {
                let address = Address::new(broker.host.as_str(), port);
                metadata.brokers.push(Broker { id: BrokerId(broker.node_id.0), address });
            }
        }
        metadata.brokers.sort_by_key(|broker| broker.id);
        for topic in response.topics {
            let Some(name) = topic.name.map(|name| name.to_string()) else { continue };
            if let Err(error) = Error::check(topic.error_code, None) {
                metadata.errors.insert(name, error);
                continue;
            }
            let mut partitions: Vec<_> = topic.partitions.iter().map(PartitionMetadata::from_response).collect();
            partitions.sort_by_key(|partition| partition.partition);
            let (id, is_internal) = (topic.topic_id.into(), topic.is_internal);
            metadata.topics.insert(name.clone(), TopicMetadata { name, id, is_internal, partitions });
        }
        metadata
    }
}

impl TopicMetadata {
    pub fn partition(&self, partition: i32) -> Result<&PartitionMetadata, Error> {
        match self.partitions.binary_search_by_key(&partition, |found| found.partition) {
            Ok(index) => Ok(&self.partitions[index]),
            Err(_) => Err(Error::Kafka {
                code: ResponseError::UnknownTopicOrPartition.code(),
                message: format!("Topic {} has no partition {partition}; it has {}.", self.name, self.partitions.len()),
            }),
        }
    }

    pub fn leader(&self, partition: i32) -> Result<BrokerId, Error> {
        self.partition(partition)?.leader.ok_or_else(|| ResponseError::LeaderNotAvailable.into())
    }
}

impl PartitionMetadata {
    fn from_response(partition: &MetadataResponsePartition) -> Self {
        Self {
            partition: partition.partition_index,
            leader: BrokerId::from_wire(partition.leader_id.0),
            leader_epoch: LeaderEpoch::from_wire(partition.leader_epoch),
            replicas: broker_ids(&partition.replica_nodes),
            isr: broker_ids(&partition.isr_nodes),
            elr: None,
            last_known_elr: None,
        }
    }
}

pub(super) fn broker_ids(ids: &[messages::BrokerId]) -> Vec<BrokerId> {
    ids.iter().map(|id| BrokerId(id.0)).collect()
}
