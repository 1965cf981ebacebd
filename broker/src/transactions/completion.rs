//! Finishing a transaction whose outcome is stored: a marker in each partition, and then the Complete state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError::{self, InvalidProducerEpoch, NotCoordinator, TransactionCoordinatorFenced};
use tercet_coordinator::transaction::{Markers, Transaction};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::events::EventKind;
use tercet_proto::metadata::Image;
use tercet_proto::rpc;
use tercet_proto::transactions::{MarkersRequest, PartitionInEpoch};
use tercet_records::Outcome;

use super::markers::COMMIT_WAIT;
use super::{TransactionCoordinator, TransactionShard};

const RETRY_MIN: Duration = Duration::from_millis(5);
const RETRY_MAX: Duration = Duration::from_millis(250);
/// A little more than the leader waits, so that its verdict arrives.
const ANSWER_LIMIT: Duration = COMMIT_WAIT.saturating_add(Duration::from_secs(1));

/// Where the partitions that lack their markers stand.
#[derive(Default)]
struct Routes {
    by_leader: BTreeMap<BrokerId, Vec<PartitionInEpoch>>,
    deleted: Vec<TopicPartition>,
    without_leader: u64,
}

impl TransactionCoordinator {
    /// Does so once all that has been written for `id` is committed, for as long as this broker coordinates it.
    pub(super) fn complete_if_decided(self: &Arc<Self>, shard: &TransactionShard, id: &str) {
        let (this, shard, id) = (self.clone(), shard.clone(), id.to_owned());
        self.context.host.spawn(async move { _ = this.complete(&shard, &id).await });
    }

    async fn complete(&self, shard: &TransactionShard, id: &str) -> Result<(), ResponseError> {
        shard.await_settled(id, |_| true).await?;
        let Some(markers) = shard.change(id, |it, _| it.take_markers())? else { return Ok(()) };
        self.send_markers(shard, id, markers).await?;
        let mut pause = RETRY_MIN;
        loop {
            let at = self.circumstances();
            match shard.write_alone(id, |it, _| it.complete(&at)).await {
                done @ (Ok(()) | Err(NotCoordinator)) => return done,
                Err(_) => self.context.counters.lock().completions_retried += 1,
            }
            self.context.host.sleep(pause).await;
            self.context.counters.lock().completions_retried -= 1;
            pause = RETRY_MAX.min(pause * 2);
        }
    }

    /// A partition that has no leader is waited for. Were it skipped, its records would share the next marker's fate.
    async fn send_markers(&self, shard: &TransactionShard, id: &str, markers: Markers) -> Result<(), ResponseError> {
        let Markers { producer: (producer_id, producer_epoch), outcome, raises_epoch, partitions: mut left } = markers;
        let request = MarkersRequest {
            producer_id,
            producer_epoch,
            is_commit: outcome == Outcome::Commit,
            coordinator_epoch: shard.leader_epoch.0,
            raises_epoch,
            serial: self.transactions_ended.fetch_add(1, Ordering::Relaxed),
            partitions: Vec::new(),
        };
        let note = |done: &[TopicPartition]| {
            shard.change(id, |it: &mut Transaction, _| done.iter().for_each(|partition| it.marker_written(partition)))
        };
        let mut pause = RETRY_MIN;
        loop {
            let Routes { by_leader, deleted, without_leader } = route(&self.context.image(), &left);
            note(&deleted)?;
            self.context.counters.lock().markers_without_leader += without_leader;
            let send = async |(leader, partitions)| {
                let answers = self.send_to(leader, MarkersRequest { partitions, ..request.clone() }).await;
                let written = answers.iter().filter(|(_, refusal)| refusal.is_none());
                // A deposed coordinator learns it in the next round.
                let _ = note(&Vec::from_iter(written.map(|(partition, _)| partition.clone())));
                answers
            };
            left.retain(|partition| !deleted.contains(partition));
            for (partition, refusal) in join_all(by_leader.into_iter().map(send)).await.into_iter().flatten() {
                left.remove(&partition);
                if let Some(refusal) = refusal {
                    let kind = EventKind::MarkerRefused { transactional_id: id.to_owned(), partition };
                    self.context.events.emit(kind, why_refused(refusal));
                }
            }
            if !left.is_empty() {
                self.context.host.sleep(pause).await;
                pause = RETRY_MAX.min(pause * 2);
            }
            self.context.counters.lock().markers_without_leader -= without_leader;
            if left.is_empty() {
                return Ok(());
            }
        }
    }

    /// Returns the partitions that now have the marker, and those that refuse it for good, with the error.
    async fn send_to(&self, leader: BrokerId, request: MarkersRequest) -> Vec<(TopicPartition, Option<ResponseError>)> {
        let Some(address) = self.context.image().brokers.get(&leader).map(|it| it.rpc_address.clone()) else {
            return Vec::new();
        };
        let has_moved = |image: &Image, target: &PartitionInEpoch| {
            image.partition(&target.partition).is_none_or(|state| state.leader_epoch != target.leader_epoch)
        };
        let all_moved =
            self.context.metadata.wait_for(|it| request.partitions.iter().all(|to| has_moved(&it.image, to)));
        let codes = tokio::select! {
            biased;
            answer = rpc::call(&self.context.host, &address, &request, ANSWER_LIMIT) => answer.unwrap_or_default(),
            () = all_moved => Vec::new(),
        };
        let answers = request.partitions.into_iter().zip(codes);
        let answers = answers.map(|(target, code)| (target.partition, ResponseError::try_from_code(code)));
        answers
            .filter(|(_, it)| matches!(it, None | Some(InvalidProducerEpoch | TransactionCoordinatorFenced)))
            .collect()
    }
}

fn why_refused(refusal: ResponseError) -> String {
    let whose = if refusal == InvalidProducerEpoch { "producer" } else { "coordinator" };
    format!(
        "the partition has seen a later epoch of the {whose}. If that came from a marker written by hand, the \
         transaction cannot complete, and its producer needs another transactional id"
    )
}

fn route(image: &Image, partitions: &BTreeSet<TopicPartition>) -> Routes {
    let mut routes = Routes::default();
    for partition in partitions.iter().cloned() {
        match image.partition(&partition).map(|state| (state.leader, state.leader_epoch)) {
            None => routes.deleted.push(partition),
            Some((None, _)) => routes.without_leader += 1,
            Some((Some(leader), leader_epoch)) => {
                routes.by_leader.entry(leader).or_default().push(PartitionInEpoch { partition, leader_epoch });
            }
        }
    }
    routes
}
