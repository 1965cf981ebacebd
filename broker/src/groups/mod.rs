//! Consumer groups. The leader of a partition of `__consumer_offsets` coordinates the groups that
//! hash to it, and keeps their state in that partition, so a coordinator fails over with it.

mod group;
mod offsets;
mod rebalance;
mod records;
mod shard;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use group::{Caller, Group};
use kafka_protocol::ResponseError;
pub(crate) use offsets::Committed;
use parking_lot::Mutex;
pub(crate) use rebalance::{Answer, Join, Joined, Sync};
pub(crate) use records::StoredMember;
pub(crate) use shard::Shard;
use tercet_host::Task;
use tercet_ids::{LeaderEpoch, TopicPartition, Uuid};
use tercet_proto::groups::{
    EvictRequest, GroupRequest, GroupView, OFFSETS_TOPIC, PositionsRequest, partition_of_group,
};
use tercet_proto::pb;
use tercet_settings::BrokerSettings;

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
        let (shards, deadline) = (self.all(), broker.host.now() + LOAD_WAIT);
        for shard in &shards {
            let _ = broker.host.timeout_at(deadline, shard.loading.wait_for(|loading| !loading)).await;
        }
        shards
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
        if group.len() > TEXT_BYTES_MAX {
            return Err(ResponseError::InvalidGroupId);
        }
        let name = partition_of_group(&self.image(), group).ok_or(ResponseError::NotCoordinator)?;
        let shard = self.groups.0.lock().get(&name.partition).map(|led| led.shard.clone());
        let shard = shard.ok_or(ResponseError::NotCoordinator)?;
        let _ = self.host.timeout(LOAD_WAIT, shard.loading.wait_for(|loading| !loading)).await;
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

pub(crate) async fn expire_offsets(broker: &Broker) -> Infallible {
    loop {
        broker.host.sleep(broker.settings().offsets_retention_check_interval).await;
        broker.groups.sweep(true);
    }
}

pub(crate) async fn view(broker: Arc<Broker>, request: GroupRequest) -> Option<GroupView> {
    let shard = broker.coordinator(&request.group).await.ok()?;
    let view = |group: &Group| GroupView {
        state: group.state_name().to_owned(),
        generation: group.generation,
        members: group.members().map(|member| member.id.clone()).collect(),
        offsets: committed(group),
    };
    let absent = || GroupView { state: "Dead".to_owned(), ..GroupView::default() };
    shard.read(|groups| groups.get(&request.group).map_or_else(absent, view)).ok()
}

pub(crate) async fn positions(broker: Arc<Broker>, _: PositionsRequest) -> BTreeMap<String, Positions> {
    let of_shard = |shard: &Arc<Shard>| {
        shard.read(|groups| Vec::from_iter(groups.iter().map(|(id, group)| (id.clone(), committed(group)))))
    };
    broker.groups.all().iter().flat_map(of_shard).flatten().collect()
}

type Positions = BTreeMap<TopicPartition, i64>;

fn committed(group: &Group) -> Positions {
    group.offsets.iter().map(|(name, committed)| (name.clone(), committed.offset)).collect()
}

pub(crate) async fn evict(broker: Arc<Broker>, request: EvictRequest) -> Option<Vec<String>> {
    let shard = broker.coordinator(&request.group).await.ok()?;
    let evicted = shard.change(&request.group, false, |group, now| group.evict(request.member.as_deref(), now));
    evicted.ok().map(Option::unwrap_or_default)
}
