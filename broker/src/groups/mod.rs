//! Consumer groups. The leader of a partition of `__consumer_offsets` coordinates the groups that
//! hash to it, and keeps their state in that partition, so a coordinator fails over with it.

mod repair;
mod service;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError;
pub(crate) use repair::copy_damaged_logs_again;
use tercet_coordinator::classic::{Group, TEXT_BYTES_MAX};
use tercet_coordinator::runtime::{Runtime, Shard};
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_proto::events::EventKind;
use tercet_proto::groups::{OFFSETS_TOPIC, partition_of_group};
use tercet_proto::pb;
use tercet_settings::{BrokerSettings, Timing};

use crate::partition::{Context, CoordinatorLog};
use crate::replicas::ReplicaManager;

/// Most loads take less than a client's back-off, so a request waits this long before it is told of one.
const LOAD_WAIT: Duration = Duration::from_millis(500);

type GroupShard = Arc<Shard<Group>>;

pub(crate) struct GroupCoordinator {
    context: Arc<Context>,
    runtime: Runtime<Group>,
}

impl GroupCoordinator {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, runtime: Runtime::default() }
    }

    /// Brings the shards in line with the partitions that this broker leads.
    pub fn assign(&self, replicas: &ReplicaManager) {
        let (context, image) = (self.context.clone(), replicas.image());
        let led = image.topics.get(OFFSETS_TOPIC).into_iter().flat_map(|topic| {
            let led = topic.numbered().filter(|(_, state)| state.leader == Some(replicas.id));
            led.map(|(number, state)| (number, (topic.id, state.leader_epoch)))
        });
        let open = |number| {
            let partition = replicas.partition(&TopicPartition::new(OFFSETS_TOPIC, number)).ok()?;
            Some(Shard::new(replicas.host.clone(), replicas.events.clone(), Box::new(CoordinatorLog::new(partition))))
        };
        self.runtime.assign(led.collect(), open, move |shard| {
            let groups = shard.read_each(|_| ()).len();
            if groups > 0 {
                let loaded = EventKind::GroupsLoaded { partition: shard.partition().clone(), groups };
                context.events.emit(loaded, "this broker now leads that partition");
            }
            delete_expired(&context, shard, false);
        });
    }

    pub fn stop(&self) {
        self.runtime.stop();
    }

    /// Every shard, once it has loaded or a short wait is over.
    pub async fn shards(&self) -> Vec<GroupShard> {
        let (shards, deadline) = (self.runtime.shards(), self.load_deadline());
        for shard in &shards {
            shard.await_load(deadline).await;
        }
        shards
    }

    /// The shard that holds a group, if this broker is its coordinator.
    pub async fn shard_of(&self, group: &str) -> Result<GroupShard, ResponseError> {
        self.shard_by(group, self.load_deadline()).await
    }

    /// As [`Self::shard_of`], for requests that only a group with a name may make.
    pub async fn shard_of_named(&self, group: &str) -> Result<GroupShard, ResponseError> {
        if group.is_empty() { Err(ResponseError::InvalidGroupId) } else { self.shard_of(group).await }
    }

    /// Until when a request that arrives now waits for groups to load, however many it names.
    pub fn load_deadline(&self) -> Instant {
        self.context.host.now() + LOAD_WAIT
    }

    /// As [`Self::shard_of`], for one of several groups that a request names.
    pub async fn shard_by(&self, group: &str, deadline: Instant) -> Result<GroupShard, ResponseError> {
        let context = &self.context;
        if group.len() > TEXT_BYTES_MAX {
            return Err(ResponseError::InvalidGroupId);
        }
        if context.config.settings.timing == Timing::Fast {
            // FindCoordinator names this broker as soon as any broker has heard of the new topic. A client that
            // was refused here would back off, and miss the first rebalance.
            let created = context.metadata.wait_for(|metadata| metadata.image.topics.contains_key(OFFSETS_TOPIC));
            let _ = context.host.timeout_at(deadline, created).await;
        }
        let name = partition_of_group(&context.image(), group).ok_or(ResponseError::NotCoordinator)?;
        let shard = self.runtime.shard(name.partition).ok_or(ResponseError::NotCoordinator)?;
        shard.await_serving(group, deadline).await;
        Ok(shard)
    }

    /// Deletes expired offsets now. With `and_groups`, also the groups that hold nothing any more.
    pub fn delete_expired(&self, and_groups: bool) {
        self.runtime.shards().iter().for_each(|shard| delete_expired(&self.context, shard, and_groups));
    }

    pub async fn run_expiry(&self) -> Infallible {
        loop {
            self.context.host.sleep(self.context.settings().offsets_retention_check_interval).await;
            self.delete_expired(true);
        }
    }
}

/// A write that fails is tried again at the next check.
fn delete_expired(context: &Context, shard: &GroupShard, and_groups: bool) {
    let (image, retention) = (context.image(), context.settings().offsets_retention);
    shard.change_each(|group, now| group.delete_expired(retention, &image, and_groups, now));
}

pub(crate) fn offsets_topic(settings: &BrokerSettings) -> pb::NewTopic {
    let segment_bytes = settings.offsets_topic_segment_bytes.to_string();
    let configs = [("cleanup.policy", "compact"), ("compression.type", "producer"), ("segment.bytes", &segment_bytes)];
    pb::NewTopic {
        name: OFFSETS_TOPIC.to_owned(),
        partitions: settings.offsets_topic_num_partitions,
        replication_factor: settings.offsets_topic_replication_factor,
        assignments: Vec::new(),
        configs: configs.map(|(name, value)| pb::ConfigEntry { name: name.into(), value: Some(value.into()) }).into(),
    }
}
