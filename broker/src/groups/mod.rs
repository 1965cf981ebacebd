//! Consumer groups. The leader of a partition of `__consumer_offsets` coordinates the groups that
//! hash to it, and keeps their state in that partition, so a coordinator fails over with it.

mod group;
mod load;
mod manager;
mod offsets;
mod rebalance;
mod records;
mod repair;
mod shard;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use group::{Caller, Group, Listing};
use kafka_protocol::ResponseError;
pub(crate) use offsets::Committed;
use parking_lot::Mutex;
pub(crate) use rebalance::{Answer, Join, Joined, Sync};
pub(crate) use records::StoredMember;
pub(crate) use shard::Shard;
use tercet_host::{Instant, Task};
use tercet_ids::{LeaderEpoch, TopicPartition, Uuid};
use tercet_proto::groups::{
    EvictRequest, GroupRequest, GroupView, LoadedRequest, OFFSETS_TOPIC, PositionsRequest, partition_of_group,
};
use tercet_proto::metadata::Image;
use tercet_proto::pb;
use tercet_settings::{BrokerSettings, Timing};

use crate::broker::Broker;

/// The longest id or name. Kafka's records have room for 32,767 bytes, and a member's id adds 37 to its client's.
pub(crate) const TEXT_BYTES_MAX: usize = 32_000;
/// Most loads take less than a client's back-off, so a request waits this long before it is told of one.
const LOAD_WAIT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Groups(Mutex<BTreeMap<i32, Led>>);

struct Led {
    tenure: (Uuid, LeaderEpoch),
    shard: Arc<Shard>,
    _task: Task,
}

impl Drop for Led {
    fn drop(&mut self) {
        self.shard.close();
    }
}

impl Groups {
    /// Brings the shards in line with the partitions that this broker leads.
    pub fn assign(&self, broker: &Broker) {
        let image = broker.image();
        let partitions = image.topics.get(OFFSETS_TOPIC).into_iter().flat_map(|topic| {
            let led = topic.numbered().filter(|(_, state)| state.leader == Some(broker.id));
            led.map(|(number, state)| (number, (topic.id, state.leader_epoch)))
        });
        let wanted: BTreeMap<i32, (Uuid, LeaderEpoch)> = partitions.collect();
        let mut shards = self.0.lock();
        shards.retain(|number, led| wanted.get(number) == Some(&led.tenure));
        for (number, tenure) in wanted {
            if let Ok(partition) = broker.partition(&TopicPartition::new(OFFSETS_TOPIC, number)) {
                shards.entry(number).or_insert_with(|| {
                    let shard = Shard::new(broker.context.clone(), partition);
                    Led { tenure, _task: broker.host.spawn_owned(shard.clone().run()), shard }
                });
            }
        }
    }

    pub fn stop(&self) {
        self.0.lock().clear();
    }

    pub async fn shards(&self, broker: &Broker) -> Vec<Arc<Shard>> {
        let (shards, deadline) = (self.all(), broker.load_deadline());
        for shard in &shards {
            shard.await_load(deadline).await;
        }
        shards
    }

    fn shard(&self, partition: i32) -> Option<Arc<Shard>> {
        self.0.lock().get(&partition).map(|led| led.shard.clone())
    }

    fn all(&self) -> Vec<Arc<Shard>> {
        self.0.lock().values().map(|led| led.shard.clone()).collect()
    }

    /// Deletes expired offsets now.
    pub fn sweep(&self, and_groups: bool) {
        self.all().iter().for_each(|shard| shard.sweep(and_groups));
    }
}

impl Broker {
    /// The shard that holds a group, if this broker is its coordinator.
    pub async fn coordinator(&self, group: &str) -> Result<Arc<Shard>, ResponseError> {
        self.coordinator_by(group, self.load_deadline()).await
    }

    /// Until when a request that arrives now waits for groups to load, however many it names.
    pub fn load_deadline(&self) -> Instant {
        self.host.now() + LOAD_WAIT
    }

    /// As [`Broker::coordinator`], for one of several groups that a request names.
    pub async fn coordinator_by(&self, group: &str, deadline: Instant) -> Result<Arc<Shard>, ResponseError> {
        if group.len() > TEXT_BYTES_MAX {
            return Err(ResponseError::InvalidGroupId);
        }
        if self.config.settings.timing == Timing::Fast {
            // FindCoordinator names this broker as soon as any broker has heard of the new topic. A client that
            // was refused here would back off, and miss the first rebalance.
            let created = self.metadata.wait_for(|metadata| metadata.image.topics.contains_key(OFFSETS_TOPIC));
            let _ = self.host.timeout_at(deadline, created).await;
        }
        let name = partition_of_group(&self.image(), group).ok_or(ResponseError::NotCoordinator)?;
        let shard = self.groups.shard(name.partition).ok_or(ResponseError::NotCoordinator)?;
        shard.await_group(group, deadline).await;
        Ok(shard)
    }

    /// As [`Broker::coordinator`], for requests that only a group with a name may make.
    pub async fn coordinator_of_named(&self, group: &str) -> Result<Arc<Shard>, ResponseError> {
        if group.is_empty() { Err(ResponseError::InvalidGroupId) } else { self.coordinator(group).await }
    }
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

/// The groups' background work.
pub(crate) async fn run(broker: &Broker) -> Infallible {
    tokio::select! {
        biased;
        never = expire_offsets(broker) => never,
        never = repair::copy_damaged_logs_again(broker) => never,
    }
}

async fn expire_offsets(broker: &Broker) -> Infallible {
    loop {
        broker.host.sleep(broker.settings().offsets_retention_check_interval).await;
        broker.groups.sweep(true);
    }
}

pub(crate) async fn view(broker: Arc<Broker>, request: GroupRequest) -> Option<GroupView> {
    let shard = broker.coordinator(&request.group).await.ok()?;
    let image = broker.image();
    let view = |group: &Group| GroupView {
        state: group.state_name().to_owned(),
        generation: group.generation,
        members: group.members().map(|member| member.id.clone()).collect(),
        subscribed_topics: group.subscribed_topics(),
        offsets: committed(group, &image),
    };
    let absent = || GroupView { state: "Dead".to_owned(), ..GroupView::default() };
    shard.read(&request.group, |group| group.map_or_else(absent, view)).ok()
}

pub(crate) async fn is_loaded(broker: Arc<Broker>, request: LoadedRequest) -> bool {
    broker.groups.shard(request.partition).is_some_and(|shard| shard.is_loaded())
}

pub(crate) async fn positions(broker: Arc<Broker>, _: PositionsRequest) -> BTreeMap<String, Positions> {
    let image = broker.image();
    let of_shard = |shard: &Arc<Shard>| shard.read_each(|group| (group.id.clone(), committed(group, &image)));
    broker.groups.all().iter().flat_map(of_shard).collect()
}

type Positions = BTreeMap<TopicPartition, i64>;

/// The tombstones of a deleted topic may not be committed yet, and its offsets say nothing of a new one of that name.
fn committed(group: &Group, image: &Image) -> Positions {
    let current = group.offsets.iter().filter(|(name, committed)| !committed.has_lost_its_topic(name, image));
    current.map(|(name, committed)| (name.clone(), committed.offset)).collect()
}

pub(crate) async fn evict(broker: Arc<Broker>, request: EvictRequest) -> Option<Vec<String>> {
    let shard = broker.coordinator(&request.group).await.ok()?;
    let evicted = shard.change(&request.group, false, |group, now| group.evict(request.member.as_deref(), now)).ok()?;
    // So that the next command finds the group empty. The members are expired even if this cannot be committed.
    let _ = shard.await_writes(&request.group, broker.load_deadline()).await;
    Some(evicted.unwrap_or_default())
}
