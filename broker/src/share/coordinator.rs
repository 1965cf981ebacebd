//! The share coordinator. The leader of a partition of `__share_group_state` keeps the states that hash to it.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use tercet_coordinator::modern::Refusal;
use tercet_coordinator::runtime::Shard;
use tercet_coordinator::share::{ShareKey, StoredState};
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_proto::groups::SHARE_STATE_TOPIC;
use tercet_proto::pb::{self, ShareOperation, ShareState, ShareStateCall, ShareStateResult};
use tercet_settings::BrokerSettings;

use crate::coordinator::{self, Shards};
use crate::partition::{BelowMinIsr, Context};
use crate::replicas::ReplicaManager;

pub(crate) struct ShareCoordinator {
    context: Arc<Context>,
    pub shards: Shards<StoredState>,
}

impl ShareCoordinator {
    pub fn new(context: Arc<Context>) -> Self {
        let timeout = context.settings().share_write_timeout;
        Self { shards: Shards::new(context.clone(), SHARE_STATE_TOPIC, BelowMinIsr::Append, timeout), context }
    }

    pub fn assign(&self, replicas: &ReplicaManager) {
        let context = self.context.clone();
        self.shards.assign(replicas, move |shard| forget_deleted_topics(&context, shard));
    }

    pub fn forget_deleted_topics(&self) {
        self.shards.all().iter().for_each(|shard| forget_deleted_topics(&self.context, shard));
    }

    /// A result for each call, in order.
    pub async fn serve(&self, calls: &[ShareStateCall]) -> Vec<ShareStateResult> {
        let deadline = self.shards.load_deadline();
        let result = |outcome| match outcome {
            Ok(state) => ShareStateResult { state: Some(state), ..ShareStateResult::default() },
            Err(Refusal(error, error_message)) => {
                ShareStateResult { error_code: error.code().into(), error_message, state: None }
            }
        };
        join_all(calls.iter().map(|call| self.serve_one(call, deadline))).await.into_iter().map(result).collect()
    }

    async fn serve_one(&self, call: &ShareStateCall, load_deadline: Instant) -> Result<ShareState, Refusal> {
        let (key, operation): (ShareKey, _) = (call.key.parse()?, call.operation());
        let (shard, settings) = (self.shards.of(&call.key, load_deadline).await?, self.context.settings());
        if key.partition < 0 {
            return Err(Refusal::invalid("The partition id cannot be a negative number."));
        }
        let is_known =
            self.context.image().topic_by_id(key.topic_id).is_some_and(|it| it.partition(key.partition).is_some());
        // These two are refused for want of a state.
        if !is_known && !matches!(operation, ShareOperation::Read | ShareOperation::Write) {
            return Err(ResponseError::UnknownTopicOrPartition.into());
        }
        let (given, deadline) =
            (call.state.clone().unwrap_or_default(), self.context.host.now() + settings.share_write_timeout);
        let serve =
            |state: &mut StoredState, now| Ok(state.serve(operation, &given, settings.share_updates_per_snapshot, now));
        let answer = shard.write(&call.key, serve).await?;
        shard.await_writes(&call.key, deadline).await?;
        answer
    }

    /// Each group's position in each partition whose state is here.
    pub fn positions(&self) -> Vec<(String, TopicPartition, i64)> {
        let image = self.context.image();
        let position = |state: &StoredState| {
            let key: ShareKey = state.id().parse().ok()?;
            let name = TopicPartition::new(image.topic_names.get(&key.topic_id)?, key.partition);
            Some((key.group, name, state.summary().position()?))
        };
        self.shards.all().iter().flat_map(|shard| shard.read_each(position)).flatten().collect()
    }

    pub async fn run_pruning(&self, replicas: &ReplicaManager) -> Infallible {
        loop {
            self.context.host.sleep(self.context.settings().share_state_prune_interval).await;
            join_all(self.shards.all().iter().map(|shard| prune(shard, replicas))).await;
        }
    }
}

/// Writes a snapshot of each state, and then deletes all that came before. `None` if that must wait until next time.
async fn prune(shard: &Arc<Shard<StoredState>>, replicas: &ReplicaManager) -> Option<()> {
    let partition = replicas.partition(shard.partition()).ok().filter(|_| shard.serves_all())?;
    let (start, committed) = partition.read_log(|log| (log.log_start(), log.high_watermark()));
    let ids = shard.list(|state| state.id().to_owned()).ok()?;
    if committed - start <= ids.len() as i64 {
        return None;
    }
    let snapshot = |state: &mut StoredState, now| {
        state.write_snapshot(now);
        Ok(())
    };
    join_all(ids.iter().map(|id| shard.write(id, snapshot))).await.into_iter().collect::<Result<(), _>>().ok()?;
    shard.is_loaded().then(|| partition.delete_records(Some(committed)))?.ok().map(drop)
}

fn forget_deleted_topics(context: &Context, shard: &Arc<Shard<StoredState>>) {
    let image = context.image();
    shard.change_each(|state, _| {
        if state.id().parse().is_ok_and(|key: ShareKey| image.deleted_topics.contains(&key.topic_id)) {
            state.delete();
        }
    });
}

pub(crate) fn new_topic(settings: &BrokerSettings) -> pb::NewTopic {
    let (segment_bytes, min_isr) =
        (settings.share_state_segment_bytes.to_string(), settings.share_state_min_isr.to_string());
    let configs = [
        ("cleanup.policy", "delete"),
        ("compression.type", "producer"),
        ("min.insync.replicas", &min_isr),
        ("retention.ms", "-1"),
        ("segment.bytes", &segment_bytes),
    ];
    let (partitions, replicas) = (settings.share_state_num_partitions, settings.share_state_replication_factor);
    coordinator::new_topic(SHARE_STATE_TOPIC, partitions, replicas, &configs)
}
