//! Groups. The leader of a partition of `__consumer_offsets` coordinates the groups that
//! hash to it, and keeps their state in that partition, so a coordinator fails over with it.

mod metrics;
mod service;
mod share;

use std::convert::Infallible;
use std::sync::Arc;

use kafka_protocol::ResponseError;
pub(crate) use metrics::metrics;
use tercet_coordinator::TEXT_BYTES_MAX;
use tercet_coordinator::group::{Cluster, Group};
use tercet_coordinator::runtime::{Now, Shard};
use tercet_host::Instant;
use tercet_proto::events::EventKind;
use tercet_proto::groups::OFFSETS_TOPIC;
use tercet_proto::metadata::Image;
use tercet_proto::pb;
use tercet_settings::{BrokerSettings, GroupSettings};

use crate::coordinator::{self, Shards};
use crate::partition::{BelowMinIsr, Context};
use crate::replicas::ReplicaManager;
use crate::share::Persister;

type GroupShard = Arc<Shard<Group>>;

pub(crate) struct GroupCoordinator {
    context: Arc<Context>,
    pub persister: Arc<Persister>,
    pub shards: Shards<Group>,
}

impl GroupCoordinator {
    pub fn new(context: Arc<Context>, persister: Arc<Persister>) -> Self {
        let cluster: Arc<dyn Cluster> = context.clone();
        Self { shards: Shards::new(context.clone(), OFFSETS_TOPIC, BelowMinIsr::Append, cluster), context, persister }
    }

    pub fn assign(&self, replicas: &ReplicaManager) {
        let context = self.context.clone();
        self.shards.assign(replicas, move |shard| {
            let groups = shard.read_each(|_| ()).len();
            if groups > 0 {
                let loaded = EventKind::GroupsLoaded { partition: shard.partition().clone(), groups };
                context.events.emit(loaded, "this broker now leads that partition");
            }
            delete_expired(&context, shard, false);
        });
    }

    /// The shard that holds a group, if this broker is its coordinator.
    pub async fn shard_of(&self, group: &str) -> Result<GroupShard, ResponseError> {
        self.shard_by(group, self.shards.load_deadline()).await
    }

    /// As [`Self::shard_of`], for requests that only a group with a name may make.
    pub async fn shard_of_named(&self, group: &str) -> Result<GroupShard, ResponseError> {
        if group.is_empty() { Err(ResponseError::InvalidGroupId) } else { self.shard_of(group).await }
    }

    /// As [`Self::shard_of`], for one of several groups that a request names.
    pub async fn shard_by(&self, group: &str, deadline: Instant) -> Result<GroupShard, ResponseError> {
        if group.len() > TEXT_BYTES_MAX {
            return Err(ResponseError::InvalidGroupId);
        }
        self.shards.of(group, deadline).await
    }

    /// Carries out a member's request. Unless it is classic, a group answers by all that it has written, so it waits for that too.
    pub async fn ask<R>(&self, id: &str, request: impl FnOnce(&mut Group, Now) -> R) -> Result<R, ResponseError> {
        let shard = self.shard_of_named(id).await?;
        let deadline = self.context.host.now() + self.context.settings().offsets_commit_timeout;
        let (reply, is_classic) = shard.write(id, |group, now| Ok((request(group, now), group.is_classic()))).await?;
        if !is_classic {
            shard.await_writes(id, deadline).await?;
        }
        Ok(reply)
    }

    /// Deletes expired offsets now. With `and_groups`, also the groups that hold nothing any more.
    pub fn delete_expired(&self, and_groups: bool) {
        self.shards.all().iter().for_each(|shard| delete_expired(&self.context, shard, and_groups));
    }

    pub async fn run_expiry(&self) -> Infallible {
        loop {
            self.context.host.sleep(self.context.settings().offsets_retention_check_interval).await;
            self.delete_expired(true);
        }
    }
}

impl Cluster for Context {
    fn image(&self) -> Arc<Image> {
        Context::image(self)
    }

    fn group_settings(&self, group: &str) -> GroupSettings {
        self.settings().of_group(Context::image(self).group_configs.get(group))
    }
}

/// A write that fails is tried again at the next check.
fn delete_expired(context: &Context, shard: &GroupShard, and_groups: bool) {
    let (image, retention) = (context.image(), context.settings().offsets_retention);
    shard.change_each(|group, now| group.delete_expired(retention, &image, and_groups, now));
}

pub(crate) fn new_topic(settings: &BrokerSettings) -> pb::NewTopic {
    let segment_bytes = settings.offsets_topic_segment_bytes.to_string();
    let configs = [("cleanup.policy", "compact"), ("compression.type", "producer"), ("segment.bytes", &segment_bytes)];
    let (partitions, replicas) = (settings.offsets_topic_num_partitions, settings.offsets_topic_replication_factor);
    coordinator::new_topic(OFFSETS_TOPIC, partitions, replicas, &configs)
}
