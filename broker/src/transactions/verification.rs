//! A leader's question to the coordinator, before it takes a transaction's first write to a partition (KIP-890).
//!
//! Without it, a write that was delayed past its transaction's marker would open one that nobody ends.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError::{self, CoordinatorNotAvailable, NetworkException};
use tercet_coordinator::transaction::Identity;
use tercet_ids::TopicPartition;
use tercet_proto::rpc;
use tercet_proto::transactions::{AddPartitionsRequest, partition_of_transaction};
use tercet_records::Verification;

use crate::partition::{Context, Partition};

/// Kafka's `request.timeout.ms`.
const ANSWER_LIMIT: Duration = Duration::from_secs(30);

/// What the version of a request says of its producer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Protocol {
    /// It has added the partition itself.
    AddsPartitions,
    /// Likewise, and it understands TRANSACTION_ABORTABLE.
    KnowsAbortable,
    /// The leader adds the partition, and each transaction has an epoch of its own.
    RaisesEpoch,
}

pub(crate) struct FirstWrite {
    pub partition: Arc<Partition>,
    pub sequence: i32,
}

/// Says for each write what lets it into its log, or why nothing does.
pub(crate) async fn verify(
    context: &Context,
    transactional_id: &str,
    producer: Identity,
    protocol: Protocol,
    writes: &[FirstWrite],
) -> Vec<Result<Verification, ResponseError>> {
    let raises_epoch = protocol == Protocol::RaisesEpoch;
    if !raises_epoch && !context.settings().transaction_partition_verification_enable {
        return vec![Ok(Verification::Off); writes.len()];
    }
    let begin = |write: &FirstWrite| Ok(write.partition.begin_verification(producer, write.sequence, raises_epoch)?);
    let mut verdicts = Vec::from_iter(writes.iter().map(begin));
    let (unverified, partitions): (Vec<_>, Vec<TopicPartition>) = (verdicts.iter_mut().zip(writes))
        .filter(|(verdict, _)| matches!(verdict, Ok(Verification::Guard(_))))
        .map(|(verdict, write)| (verdict, write.partition.name.clone()))
        .unzip();
    if partitions.is_empty() {
        return verdicts;
    }
    let request = AddPartitionsRequest {
        transactional_id: transactional_id.to_owned(),
        producer_id: producer.0,
        producer_epoch: producer.1,
        verify_only: !raises_epoch,
        partitions,
    };
    let answer = ask_coordinator(context, &request).await;
    let counters = &mut *context.counters.lock();
    counters.verifications += 1;
    for (index, verdict) in unverified.into_iter().enumerate() {
        let code = answer.as_ref().map_err(|error| *error).and_then(|codes| codes.get(index).ok_or(NetworkException));
        if let Some(error) = code.map_or_else(Some, |&code| ResponseError::try_from_code(code)) {
            counters.failed_verifications += 1;
            *verdict = Err(for_producer(error, protocol));
        }
    }
    verdicts
}

/// Gives up when another broker has become the coordinator, since a paused one would keep the producer waiting.
async fn ask_coordinator(context: &Context, request: &AddPartitionsRequest) -> Result<Vec<i16>, ResponseError> {
    let image = context.image();
    let name = partition_of_transaction(&image, &request.transactional_id).ok_or(CoordinatorNotAvailable)?;
    let leader = image.partition(&name).and_then(|state| state.leader);
    let coordinator = leader.and_then(|leader| image.brokers.get(&leader)).ok_or(CoordinatorNotAvailable)?;
    let moved = context.metadata.wait_for(|it| it.image.partition(&name).and_then(|state| state.leader) != leader);
    tokio::select! {
        biased;
        answer = rpc::call(&context.host, &coordinator.rpc_address, request, ANSWER_LIMIT) => {
            answer.map_err(|_| NetworkException)
        }
        () = moved => Err(ResponseError::NotCoordinator),
    }
}

fn for_producer(error: ResponseError, protocol: Protocol) -> ResponseError {
    match error {
        ResponseError::ProducerFenced => ResponseError::InvalidProducerEpoch,
        ResponseError::TransactionAbortable if protocol < Protocol::KnowsAbortable => ResponseError::InvalidTxnState,
        other => other,
    }
}
