//! What all of a broker's partitions share.

use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::{BrokerEpoch, BrokerId, Uuid};
use tercet_proto::events::Events;
use tercet_proto::launch::BrokerConfig;
use tercet_proto::metadata::Image;
use tercet_settings::BrokerSettings;
use tokio::sync::Notify;

use super::proposals::Proposals;
use super::throttle::Throttle;
use crate::journal::Journal;
use crate::traffic::Traffic;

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
    pub traffic: Mutex<Traffic>,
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

#[derive(Clone, Copy, Default)]
pub(crate) struct Counters {
    pub isr_shrinks: u64,
    pub isr_expands: u64,
    pub failed_isr_updates: u64,
    pub bytes_compacted: u64,
    pub bytes_deleted: u64,
    pub segments_cleaned: u64,
    pub cleaner_io_bytes: u64,
    pub verifications: u64,
    pub failed_verifications: u64,
    /// Partitions whose markers wait for a leader.
    pub markers_without_leader: u64,
    /// Transactions whose Complete state could not be stored yet.
    pub completions_retried: u64,
}

impl Context {
    pub fn new(host: Host, mut config: BrokerConfig, events: Events) -> Arc<Self> {
        config.set_rack(config.rack());
        Arc::new(Self {
            id: config.id,
            incarnation: Uuid::from_random(host.random_bytes()),
            epoch: Watch::new(None),
            metadata: Watch::new(Metadata::new(Arc::default(), &config)),
            journal: Journal::new(host.disk().clone(), config.journal.clone()),
            proposals: Proposals::default(),
            counters: Mutex::default(),
            traffic: Mutex::default(),
            leader_throttle: Throttle::default(),
            follower_throttle: Throttle::default(),
            checkpoints_stale: Notify::new(),
            damage_found: Notify::new(),
            disk_failure: Watch::new(None),
            host,
            config,
            events,
        })
    }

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
