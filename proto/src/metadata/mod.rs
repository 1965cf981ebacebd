//! The cluster's metadata: the [`Image`] that every node holds, and the [`Record`]s that change it.
//!
//! Controllers decide which records to commit; applying one decides nothing, and reads neither
//! clock nor randomness, so controllers and brokers reach the same image from the same commits.
//!
//! The JSON form of these types is what controllers store. Keep old files readable: add fields with
//! `#[serde(default)]`, and rename nothing.

mod message;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use record::{Commit, ConfigResource, Record};
use serde::{Deserialize, Serialize};
use tercet_host::Address;
use tercet_ids::{BrokerEpoch, BrokerId, LeaderEpoch, PartitionEpoch, ProducerId, TopicPartition, Uuid, Warps};
use tercet_security::SharedMap;
use tercet_settings::{Layers, Overrides, StaticSettings};

use crate::security::SecurityImage;

/// All metadata as of one commit. Clones share their topics.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// The Raft index of the last commit that held records; 0 before the first.
    pub offset: u64,
    pub cluster_id: Option<Uuid>,
    /// See [`Image::metadata_log_id`].
    #[serde(default)]
    pub log_id: Uuid,
    pub brokers: BTreeMap<BrokerId, Registration>,
    pub topics: BTreeMap<String, Arc<Topic>>,
    pub topic_names: BTreeMap<Uuid, String>,
    /// Dynamic settings for all brokers.
    pub cluster_configs: Overrides,
    pub broker_configs: BTreeMap<BrokerId, Overrides>,
    /// By group id. The group need not exist.
    #[serde(default)]
    pub group_configs: SharedMap<String, Overrides>,
    /// By the name of the subscription.
    #[serde(default)]
    pub client_metrics_configs: SharedMap<String, Overrides>,
    pub next_producer_id: ProducerId,
    /// How many topics were ever created, which moves each one's first replica along.
    pub topics_created: u64,
    /// By these `check` tells a topic that was deleted from one that has vanished.
    #[serde(default)]
    pub deleted_topics: Arc<BTreeSet<Uuid>>,
    #[serde(default)]
    pub warps: Arc<Warps>,
    #[serde(default)]
    pub security: Arc<SecurityImage>,
    /// By these a broker that returns with replicas tells being unregistered from controllers that began afresh.
    #[serde(default)]
    pub unregistered_brokers: BTreeSet<BrokerId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    pub id: BrokerId,
    pub epoch: BrokerEpoch,
    pub incarnation: Uuid,
    pub client_address: Address,
    /// By the listener's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_addresses: BTreeMap<String, Address>,
    pub rpc_address: Address,
    pub rack: Option<String>,
    pub fenced: bool,
    pub in_controlled_shutdown: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub id: Uuid,
    pub name: String,
    /// By partition number.
    pub partitions: Vec<Partition>,
    pub configs: Overrides,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// In order of preference.
    pub replicas: Vec<BrokerId>,
    pub isr: Vec<BrokerId>,
    /// Eligible leader replicas: out of the ISR, yet known to hold all that is committed (KIP-966).
    pub elr: Vec<BrokerId>,
    /// Kafka keeps the last known leader here while there is no leader.
    pub last_known_elr: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
    pub leader: Option<BrokerId>,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// Set by an unclean election, until the new leader reports in.
    pub recovering: bool,
}

impl Image {
    /// Made up at the first commit, so it tells apart two metadata logs that were given the same cluster id.
    /// It is zero for a log that began in version 1 of the controller's files.
    pub fn metadata_log_id(&self) -> Option<Uuid> {
        self.cluster_id.map(|_| self.log_id)
    }

    pub fn topic_by_id(&self, id: Uuid) -> Option<&Arc<Topic>> {
        self.topics.get(self.topic_names.get(&id)?)
    }

    /// The partition of an internal topic that holds a group or a transactional id.
    pub fn partition_for_key(&self, topic: &str, key: &str) -> Option<TopicPartition> {
        let count = self.topics.get(topic)?.partitions.len() as i32;
        Some(TopicPartition::new(topic, partition_for_key(key, count)?))
    }

    pub fn partition(&self, name: &TopicPartition) -> Option<&Partition> {
        self.topics.get(&name.topic)?.partition(name.partition)
    }

    /// Every partition, with its topic and number.
    pub fn partitions(&self) -> impl Iterator<Item = (&Arc<Topic>, i32, &Partition)> {
        self.topics.values().flat_map(|topic| topic.numbered().map(move |(number, state)| (topic, number, state)))
    }

    /// False if the first snapshots, which had no `deleted_topics`, left out some deletions.
    pub fn knows_all_deleted_topics(&self) -> bool {
        (self.topics.len() + self.deleted_topics.len()) as u64 >= self.topics_created
    }

    pub fn is_unfenced(&self, broker: BrokerId) -> bool {
        self.brokers.get(&broker).is_some_and(|broker| !broker.fenced)
    }

    /// Whether a broker may lead or join an ISR.
    pub fn is_active(&self, broker: BrokerId) -> bool {
        self.brokers.get(&broker).is_some_and(|broker| !broker.fenced && !broker.in_controlled_shutdown)
    }

    /// The settings in force on a broker, or on a controller if `broker` is `None`.
    pub fn settings<'a>(&'a self, fixed: &'a StaticSettings, broker: Option<BrokerId>) -> Layers<'a> {
        static NONE: Overrides = Overrides::new();
        let broker = broker.and_then(|id| self.broker_configs.get(&id)).unwrap_or(&NONE);
        Layers { fixed, cluster: &self.cluster_configs, broker }
    }
}

impl Topic {
    pub fn partition(&self, number: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(number).ok()?)
    }

    pub fn numbered(&self) -> impl Iterator<Item = (i32, &Partition)> {
        (0..).zip(&self.partitions)
    }
}

/// Whether a topic is one of those that brokers write themselves.
pub fn is_internal_topic(name: &str) -> bool {
    matches!(name, "__consumer_offsets" | "__transaction_state" | "__share_group_state")
}

/// Which of an internal topic's `count` partitions holds a group or a transactional id.
pub fn partition_for_key(key: &str, count: i32) -> Option<i32> {
    // Java's `String.hashCode`, and Kafka's own `abs`.
    let hash = key.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0).checked_rem(count)
}
