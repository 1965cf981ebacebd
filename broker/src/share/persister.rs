//! How a partition's leader and a group's coordinator reach the share coordinators, and each other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError::{self, CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator};
use tercet_coordinator::modern::{Partition, Refusal};
use tercet_coordinator::share::ShareKey;
use tercet_host::Instant;
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::convert::Convert;
use tercet_proto::groups::SHARE_STATE_TOPIC;
use tercet_proto::metadata::Image;
use tercet_proto::pb::{self, ShareOperation, ShareState, ShareStateCall, ShareStateResult};
use tercet_proto::rpc;

use crate::controller_client::ControllerClient;
use crate::partition::{Context, Isolation, OffsetSpec};
use crate::replicas::ReplicaManager;

/// Long enough for a failover with Kafka's timing, and shorter than a client waits for its answer.
const PATIENCE: Duration = Duration::from_secs(20);
const BACKOFF_MIN: Duration = Duration::from_millis(2);
const BACKOFF_MAX: Duration = Duration::from_millis(200);
const LOOKUP_LIMIT: Duration = Duration::from_secs(5);

type Outcome = Result<ShareState, Refusal>;

pub(crate) struct Persister {
    pub context: Arc<Context>,
    pub controller: Arc<ControllerClient>,
}

pub(crate) fn call_for(
    group: &str,
    (topic_id, partition): Partition,
    operation: ShareOperation,
    state: ShareState,
) -> ShareStateCall {
    let key = ShareKey { group: group.to_owned(), topic_id, partition }.to_string();
    ShareStateCall { key, operation: operation.into(), state: Some(state) }
}

impl Persister {
    /// An outcome for each call, in order. One that fails with COORDINATOR_NOT_AVAILABLE may yet have taken effect.
    pub async fn call(&self, calls: &[ShareStateCall]) -> Vec<Outcome> {
        self.call_until(calls, self.context.host.now() + PATIENCE).await
    }

    pub async fn call_until(&self, calls: &[ShareStateCall], deadline: Instant) -> Vec<Outcome> {
        let mut outcomes = vec![None; calls.len()];
        let _ = self.context.host.timeout_at(deadline, self.insist(calls, &mut outcomes, deadline)).await;
        outcomes.into_iter().map(|outcome| outcome.unwrap_or(Err(CoordinatorNotAvailable.into()))).collect()
    }

    async fn insist(&self, calls: &[ShareStateCall], outcomes: &mut [Option<Outcome>], deadline: Instant) {
        let mut backoff = BACKOFF_MIN;
        while outcomes.iter().any(Option::is_none) {
            let image = self.context.image();
            if !image.topics.contains_key(SHARE_STATE_TOPIC) {
                let topics = vec![super::new_topic(&self.context.settings())];
                // Whether this or another broker makes it, the metadata will tell.
                let _ = self
                    .controller
                    .ask(pb::CreateTopicsRequest { topics, validate_only: false, requester: None }, deadline)
                    .await;
            }
            let mut by_broker: BTreeMap<BrokerId, Vec<usize>> = BTreeMap::new();
            for place in (0..calls.len()).filter(|&place| outcomes[place].is_none()) {
                coordinator(&image, &calls[place])
                    .into_iter()
                    .for_each(|id| by_broker.entry(id).or_default().push(place));
            }
            let asked = by_broker
                .iter()
                .map(|(&id, places)| self.ask(id, places.iter().map(|&it| calls[it].clone()).collect()));
            for (places, results) in by_broker.values().zip(join_all(asked).await) {
                places
                    .iter()
                    .zip(results.unwrap_or_default())
                    .for_each(|(&place, result)| outcomes[place] = outcome(result));
            }
            if outcomes.iter().any(Option::is_none) {
                self.context.host.sleep(backoff).await;
                backoff = (backoff * 2).min(BACKOFF_MAX);
            }
        }
    }

    /// Gives up when another broker has taken over, since a paused one would never answer.
    async fn ask(&self, broker: BrokerId, calls: Vec<ShareStateCall>) -> Option<Vec<ShareStateResult>> {
        let (context, request) = (&self.context, pb::ShareStateRequest { calls });
        let address = context.image().brokers.get(&broker)?.rpc_address.clone();
        tokio::select! {
            biased;
            answer = rpc::call(&context.host, &address, &request, PATIENCE) => Some(answer.ok()?.results),
            () = context.metadata.wait_for(|it| coordinator(&it.image, &request.calls[0]) != Some(broker)) => None,
        }
    }

    /// The high watermark of each partition whose leader gives it.
    pub async fn end_offsets(&self, names: Vec<TopicPartition>) -> BTreeMap<TopicPartition, i64> {
        let (host, image) = (&self.context.host, self.context.image());
        let mut by_leader: BTreeMap<BrokerId, Vec<TopicPartition>> = BTreeMap::new();
        for name in names {
            if let Some(leader) = image.partition(&name).and_then(|state| state.leader) {
                by_leader.entry(leader).or_default().push(name);
            }
        }
        let ask = async |(leader, names): (BrokerId, Vec<TopicPartition>)| {
            let request = pb::EndOffsetsRequest { partitions: names.to_message() };
            let answer =
                rpc::call(host, &image.brokers.get(&leader)?.rpc_address, &request, LOOKUP_LIMIT).await.ok()?;
            Some(Vec::from_iter(names.into_iter().zip(answer.offsets)))
        };
        let answers = join_all(by_leader.into_iter().map(ask)).await;
        answers.into_iter().flatten().flatten().filter(|&(_, offset)| offset >= 0).collect()
    }
}

/// A leader's side of [`Persister::end_offsets`].
pub(crate) fn end_offsets(replicas: &ReplicaManager, request: pb::EndOffsetsRequest) -> pb::EndOffsetsResponse {
    let names: Vec<TopicPartition> = Convert::from_message(request.partitions).unwrap_or_default();
    let end =
        |name| replicas.partition(name).ok()?.list_offset(OffsetSpec::Latest, Isolation::ReadUncommitted, None).ok()?;
    pb::EndOffsetsResponse { offsets: names.iter().map(|name| end(name).map_or(-1, |it| it.offset.0)).collect() }
}

fn coordinator(image: &Image, call: &ShareStateCall) -> Option<BrokerId> {
    image.partition(&image.partition_for_key(SHARE_STATE_TOPIC, &call.key)?)?.leader
}

/// `None` if it is worth trying again.
fn outcome(result: ShareStateResult) -> Option<Outcome> {
    match ResponseError::try_from_code(result.error_code as i16) {
        None => Some(Ok(result.state.unwrap_or_default())),
        Some(NotCoordinator | CoordinatorNotAvailable | CoordinatorLoadInProgress) => None,
        Some(error) => Some(Err(Refusal(error, result.error_message))),
    }
}
