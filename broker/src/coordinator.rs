//! What every coordinator needs: the partitions of its internal topic that this broker leads, each loaded as a shard.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError;
use tercet_coordinator::runtime::{Runtime, Shard, StateMachine};
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_proto::pb;
use tercet_settings::Timing;

use crate::partition::{BelowMinIsr, Context, CoordinatorLog};
use crate::replicas::ReplicaManager;

/// Most loads take less than a client's back-off, so a request waits this long before it is told of one.
const LOAD_WAIT: Duration = Duration::from_millis(500);

pub(crate) struct Shards<M: StateMachine> {
    context: Arc<Context>,
    topic: &'static str,
    below_min_isr: BelowMinIsr,
    shared: M::Shared,
    runtime: Runtime<M>,
}

impl<M: StateMachine> Shards<M> {
    pub fn new(context: Arc<Context>, topic: &'static str, below_min_isr: BelowMinIsr, shared: M::Shared) -> Self {
        Self { context, topic, below_min_isr, shared, runtime: Runtime::default() }
    }

    /// Brings the shards in line with the partitions that this broker leads.
    pub fn assign(&self, replicas: &ReplicaManager, on_loaded: impl FnOnce(&Arc<Shard<M>>) + Clone + Send + 'static) {
        let image = replicas.image();
        let led = image.topics.get(self.topic).into_iter().flat_map(|topic| {
            let led = topic.numbered().filter(|(_, state)| state.leader == Some(replicas.id));
            led.map(|(number, state)| (number, (topic.id, state.leader_epoch)))
        });
        let open = |number, leader_epoch| {
            let partition = replicas.partition(&TopicPartition::new(self.topic, number)).ok()?;
            let log = Box::new(CoordinatorLog::new(partition, self.below_min_isr));
            Some(Shard::new(replicas.host.clone(), replicas.events.clone(), log, leader_epoch, self.shared.clone()))
        };
        self.runtime.assign(led.collect(), open, on_loaded);
    }

    pub fn stop(&self) {
        self.runtime.stop();
    }

    pub fn get(&self, partition: &TopicPartition) -> Option<Arc<Shard<M>>> {
        self.runtime.shard(partition.partition).filter(|_| partition.topic == self.topic)
    }

    pub fn has_loaded(&self, partition: &TopicPartition) -> bool {
        self.get(partition).is_some_and(|shard| shard.is_loaded())
    }

    pub fn all(&self) -> Vec<Arc<Shard<M>>> {
        self.runtime.shards()
    }

    /// Every shard, once it has loaded or a short wait is over.
    pub async fn all_loaded(&self) -> Vec<Arc<Shard<M>>> {
        let (shards, deadline) = (self.all(), self.load_deadline());
        for shard in &shards {
            shard.await_load(deadline).await;
        }
        shards
    }

    /// Until when a request that arrives now waits for loads, however many ids it names.
    pub fn load_deadline(&self) -> Instant {
        self.context.host.now() + LOAD_WAIT
    }

    /// The shard that holds `id`, if this broker is its coordinator.
    pub async fn of(&self, id: &str, deadline: Instant) -> Result<Arc<Shard<M>>, ResponseError> {
        let context = &self.context;
        if context.config.settings.timing == Timing::Fast {
            // FindCoordinator names this broker as soon as any broker has heard of the new topic. A client that
            // was refused here would back off, and miss the first rebalance.
            let created = context.metadata.wait_for(|metadata| metadata.image.topics.contains_key(self.topic));
            let _ = context.host.timeout_at(deadline, created).await;
        }
        let shard = self.now_of(id)?;
        shard.await_serving(id, deadline).await;
        Ok(shard)
    }

    /// As [`Self::of`], with no wait for a load.
    pub fn now_of(&self, id: &str) -> Result<Arc<Shard<M>>, ResponseError> {
        let partition = self.context.image().partition_for_key(self.topic, id);
        partition.and_then(|partition| self.get(&partition)).ok_or(ResponseError::NotCoordinator)
    }
}

pub(crate) fn new_topic(
    name: &str,
    partitions: i32,
    replication_factor: i32,
    configs: &[(&str, &str)],
) -> pb::NewTopic {
    let entry = |&(name, value): &(&str, &str)| pb::ConfigEntry { name: name.into(), value: Some(value.into()) };
    let configs = configs.iter().map(entry).collect();
    pb::NewTopic { name: name.to_owned(), partitions, replication_factor, assignments: Vec::new(), configs }
}
