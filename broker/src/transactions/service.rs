//! What a supervisor, or a partition's leader, can ask about transactions.

use kafka_protocol::ResponseError::{self, OperationNotAttempted, UnknownTopicOrPartition};
use tercet_coordinator::transaction::{Identity, Transaction};
use tercet_ids::TopicPartition;
use tercet_proto::transactions::{
    AddPartitionsRequest, PartitionInEpoch, Position, SkipRequest, TransactionView, Transactions, TransactionsRequest,
};

use super::TransactionCoordinator;
use crate::replicas::ReplicaManager;

/// What a request that names partitions wants of the coordinator.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    Verify,
    Add { raises_epoch: bool },
}

impl TransactionCoordinator {
    /// AddPartitionsToTxn, with an outcome for each partition. If one is unknown, none is added.
    pub async fn add_or_verify(
        &self,
        id: &str,
        producer: Identity,
        partitions: &[TopicPartition],
        wanted: Wanted,
    ) -> Vec<Result<(), ResponseError>> {
        let image = self.context.image();
        let is_known = |partition: &TopicPartition| image.partition(partition).is_some();
        if !partitions.iter().all(is_known) {
            let refusal = |it| Err(if is_known(it) { OperationNotAttempted } else { UnknownTopicOrPartition });
            return partitions.iter().map(refusal).collect();
        }
        match wanted {
            Wanted::Verify => self.verify(id, producer, partitions).await,
            Wanted::Add { raises_epoch } => {
                vec![self.add_partitions(id, producer, partitions, raises_epoch).await; partitions.len()]
            }
        }
    }

    pub async fn serve_leader(&self, request: AddPartitionsRequest) -> Vec<i16> {
        let wanted = if request.verify_only { Wanted::Verify } else { Wanted::Add { raises_epoch: true } };
        let producer = (request.producer_id, request.producer_epoch);
        let outcomes = self.add_or_verify(&request.transactional_id, producer, &request.partitions, wanted).await;
        // The leader knows the partitions, so this broker's metadata is behind, and the producer should try again.
        let code = |error| match error {
            OperationNotAttempted => UnknownTopicOrPartition.code(),
            other => other.code(),
        };
        outcomes.into_iter().map(|outcome| outcome.err().map_or(0, code)).collect()
    }

    pub fn view(&self, request: TransactionsRequest) -> Transactions {
        let view = |transaction: &Transaction| {
            let stored = transaction.stored()?;
            let is_named = request.transactional_id.as_ref() == Some(&transaction.id);
            (is_named || request.producer_ids.contains(&stored.producer_id)).then(|| TransactionView {
                transactional_id: transaction.id.clone(),
                producer_id: stored.producer_id,
                producer_epoch: stored.producer_epoch,
                state: stored.state,
                timeout_ms: stored.timeout_ms,
                started_ms: stored.started_ms,
                partitions: stored.partitions.clone(),
                partitions_left: transaction.partitions_left().cloned().collect(),
            })
        };
        let mut answer = Transactions::default();
        for shard in self.shards.all().into_iter().filter(|shard| shard.serves_all()) {
            answer
                .served
                .push(PartitionInEpoch { partition: shard.partition().clone(), leader_epoch: shard.leader_epoch });
            answer.found.extend(shard.read_each(view).into_iter().flatten());
        }
        answer
    }
}

pub(crate) fn skip(replicas: &ReplicaManager, request: SkipRequest) -> Vec<Position> {
    let skip = |Position { partition, offset }| {
        let offset = replicas.partition(&partition).map_or(offset, |replica| replica.skip_unreadable(offset));
        Position { partition, offset }
    };
    request.positions.into_iter().map(skip).collect()
}
