//! What a running broker's tasks and request handlers share.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::TopicPartition;
use tercet_proto::events::Events;
use tercet_proto::groups::{OFFSETS_TOPIC, SHARE_STATE_TOPIC};
use tercet_proto::launch::BrokerConfig;
use tercet_proto::node::BrokerState;
use tercet_proto::pb::NewTopic;
use tercet_proto::transactions::TRANSACTIONS_TOPIC;
use tercet_settings::Overrides;

use crate::api::FetchSessions;
use crate::claims::Claims;
use crate::cleaning::Cleaner;
use crate::controller_client::ControllerClient;
use crate::groups::{self, GroupCoordinator};
use crate::partition::Context;
use crate::producer_ids::ProducerIds;
use crate::replicas::ReplicaManager;
use crate::replication::{Fetchers, Sessions};
use crate::security::{Listeners, Usage};
use crate::share::{self, Persister, ShareCoordinator, SharePartitionManager};
use crate::tracer::Tracer;
use crate::transactions::{self, TransactionCoordinator};

pub(crate) struct Broker {
    replicas: ReplicaManager,
    pub controller: Arc<ControllerClient>,
    pub producer_ids: Arc<ProducerIds>,
    pub state: Watch<BrokerState>,
    /// Set after the faults are replaced.
    pub faults_replaced: Watch<()>,
    pub claims: Claims,
    pub tracer: Arc<Tracer>,
    pub fetchers: Fetchers,
    pub sessions: Sessions,
    pub cleaner: Cleaner,
    pub groups: GroupCoordinator,
    pub transactions: Arc<TransactionCoordinator>,
    pub share_states: ShareCoordinator,
    pub shares: SharePartitionManager,
    pub fetch_sessions: Mutex<FetchSessions>,
    /// By logger. As in Kafka, they last until the broker stops.
    pub log_levels: Mutex<Overrides>,
    pub listeners: Listeners,
    pub usage: Mutex<Usage>,
}

impl Broker {
    pub fn new(host: Host, config: BrokerConfig, events: Events) -> Arc<Self> {
        let context = Context::new(host, config, events);
        let controller = Arc::new(ControllerClient::new(&context.host, &context.config.controllers));
        let producer_ids = Arc::new(ProducerIds::new(context.clone(), controller.clone()));
        let persister = Arc::new(Persister { context: context.clone(), controller: controller.clone() });
        Arc::new(Self {
            transactions: TransactionCoordinator::new(context.clone(), producer_ids.clone()),
            producer_ids,
            controller,
            state: Watch::new(BrokerState::Starting),
            faults_replaced: Watch::new(()),
            claims: Claims::default(),
            tracer: Tracer::new(&context),
            fetchers: Fetchers::default(),
            sessions: Sessions::default(),
            cleaner: Cleaner::default(),
            groups: GroupCoordinator::new(context.clone(), persister.clone()),
            share_states: ShareCoordinator::new(context.clone()),
            shares: SharePartitionManager::new(persister),
            fetch_sessions: Mutex::default(),
            log_levels: Mutex::default(),
            listeners: Listeners::default(),
            usage: Mutex::default(),
            replicas: ReplicaManager::new(context),
        })
    }

    pub async fn healed(&self, rule: u64) {
        self.faults_replaced.wait_for(|()| !self.faults.lock().has_rule(rule)).await;
    }
}

/// The one list of coordinators.
impl Broker {
    /// Hands each the partitions of its topic that this broker leads.
    pub fn assign_coordinators(&self) {
        self.groups.assign(self);
        self.transactions.assign(self);
        self.share_states.assign(self);
        self.shares.follow_leadership();
    }

    pub fn stop_coordinators(&self) {
        self.groups.shards.stop();
        self.transactions.shards.stop();
        self.share_states.shards.stop();
        self.shares.stop();
    }

    pub fn coordinator_has_loaded(&self, partition: &TopicPartition) -> bool {
        self.groups.shards.has_loaded(partition)
            || self.transactions.shards.has_loaded(partition)
            || self.share_states.shards.has_loaded(partition)
    }

    /// How to create a topic, if it is a coordinator's.
    pub fn coordinator_topic(&self, name: &str) -> Option<NewTopic> {
        match name {
            OFFSETS_TOPIC => Some(groups::new_topic(&self.settings())),
            TRANSACTIONS_TOPIC => Some(transactions::new_topic(&self.settings())),
            SHARE_STATE_TOPIC => Some(share::new_topic(&self.settings())),
            _ => None,
        }
    }
}

impl Deref for Broker {
    type Target = ReplicaManager;

    fn deref(&self) -> &ReplicaManager {
        &self.replicas
    }
}
