//! What a running broker's tasks and request handlers share.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::{BrokerEpoch, BrokerId, TopicPartition, Uuid};
use tercet_proto::events::Events;
use tercet_proto::launch::BrokerConfig;
use tercet_proto::metadata::Image;
use tercet_proto::node::BrokerState;
use tercet_settings::BrokerSettings;
use tokio::sync::Notify;

use crate::cleaning::Cleaner;
use crate::controller_client::ControllerClient;
use crate::faults::FaultTable;
use crate::groups::Groups;
use crate::journal::Journal;
use crate::metrics::Counters;
use crate::partition::{Partition, PartitionError};
use crate::producer_ids::ProducerIds;
use crate::replication::{Fetchers, Proposals, Sessions, Throttle};

pub(crate) struct Broker {
    pub context: Arc<Context>,
    pub controller: Arc<ControllerClient>,
    pub producer_ids: ProducerIds,
    pub state: Watch<BrokerState>,
    pub faults: Mutex<FaultTable>,
    /// Set after `faults` is replaced.
    pub faults_replaced: Watch<()>,
    /// The replicas that this broker hosts.
    pub replicas: Mutex<BTreeMap<TopicPartition, Arc<Partition>>>,
    pub fetchers: Fetchers,
    pub sessions: Sessions,
    pub cleaner: Cleaner,
    pub groups: Groups,
}

/// The part of a broker that its partitions need too.
pub(crate) struct Context {
    pub host: Host,
    pub id: BrokerId,
    pub incarnation: Uuid,
    pub config: BrokerConfig,
    pub events: Events,
    /// `None` until the broker has registered.
    pub epoch: Watch<Option<BrokerEpoch>>,
    /// The metadata that the replicas have been brought in line with. Empty until they first have.
    pub metadata: Watch<Metadata>,
    pub journal: Journal,
    pub proposals: Proposals,
    pub counters: Mutex<Counters>,
    pub leader_throttle: Throttle,
    pub follower_throttle: Throttle,
    /// Asks for the checkpoints to be rewritten now.
    pub checkpoints_stale: Notify,
    /// Notified when a leader finds that it cannot read its own log.
    pub damage_found: Notify,
    /// Set when the disk fails, which stops the broker.
    pub disk_failure: Watch<Option<String>>,
}

#[derive(Clone)]
pub(crate) struct Metadata {
    pub image: Arc<Image>,
    pub settings: Arc<BrokerSettings>,
}

impl Metadata {
    pub fn new(image: Arc<Image>, config: &BrokerConfig) -> Self {
        Self { settings: Arc::new(image.settings(&config.settings, Some(config.id)).broker()), image }
    }
}

impl Broker {
    pub fn new(host: Host, mut config: BrokerConfig, events: Events) -> Arc<Self> {
        // One `--set` serves all brokers, and racks are no use unless they differ.
        if let Some(rack) = config.settings.overrides.get_mut("broker.rack") {
            *rack = rack.replace("{id}", &config.id.to_string());
        }
        let context = Arc::new(Context {
            id: config.id,
            incarnation: Uuid::from_random(host.random_bytes()),
            epoch: Watch::new(None),
            metadata: Watch::new(Metadata::new(Arc::default(), &config)),
            journal: Journal::new(host.disk().clone(), config.journal.clone()),
            proposals: Proposals::default(),
            counters: Mutex::default(),
            leader_throttle: Throttle::default(),
            follower_throttle: Throttle::default(),
            checkpoints_stale: Notify::new(),
            damage_found: Notify::new(),
            disk_failure: Watch::new(None),
            host,
            config,
            events,
        });
        let controller = Arc::new(ControllerClient::new(&context.host, &context.config.controllers));
        Arc::new(Self {
            producer_ids: ProducerIds::new(context.clone(), controller.clone()),
            controller,
            state: Watch::new(BrokerState::Starting),
            faults: Mutex::new(FaultTable::new(context.config.faults.clone())),
            faults_replaced: Watch::new(()),
            replicas: Mutex::default(),
            fetchers: Fetchers::default(),
            sessions: Sessions::default(),
            cleaner: Cleaner::default(),
            groups: Groups::default(),
            context,
        })
    }

    /// The local replica of a partition, whether it leads or follows.
    pub fn partition(&self, name: &TopicPartition) -> Result<Arc<Partition>, PartitionError> {
        let hosted = self.replicas.lock().get(name).cloned();
        hosted.ok_or_else(|| match self.image().partition(name) {
            Some(_) => PartitionError::NotLeader,
            None => PartitionError::UnknownPartition,
        })
    }

    pub fn partitions(&self) -> Vec<Arc<Partition>> {
        self.replicas.lock().values().cloned().collect()
    }
}

impl Deref for Broker {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Context {
    pub fn image(&self) -> Arc<Image> {
        self.metadata.read(|metadata| metadata.image.clone())
    }

    pub fn settings(&self) -> Arc<BrokerSettings> {
        self.metadata.read(|metadata| metadata.settings.clone())
    }

    /// Reports a disk error. Like a Kafka broker whose only log directory fails, this one then stops.
    pub fn fail_disk(&self, error: &dyn std::fmt::Display) {
        tracing::error!("the log root failed: {error}");
        self.disk_failure.update(|failure| {
            failure.get_or_insert_with(|| error.to_string());
        });
    }
}
