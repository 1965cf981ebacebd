//! A partition of an internal topic, as the coordinator runtime uses it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError;
use tercet_coordinator::runtime::{Appended, InTransaction, ReplicatedLog, Unread};
use tercet_ids::{Offset, TopicPartition};
use tercet_log::{Log, Writer};

use super::{Partition, PartitionError, Waiter};

pub(crate) struct CoordinatorLog {
    partition: Arc<Partition>,
    below_min_isr: BelowMinIsr,
    waiter: Arc<Waiter>,
}

/// What becomes of a write while the ISR is too small. Each coordinator does as Kafka's does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BelowMinIsr {
    Append,
    Refuse,
}

impl CoordinatorLog {
    pub fn new(partition: Arc<Partition>, below_min_isr: BelowMinIsr) -> Self {
        let waiter = Waiter::new();
        partition.watch(&waiter);
        Self { partition, below_min_isr, waiter }
    }
}

impl ReplicatedLog for CoordinatorLog {
    fn name(&self) -> &TopicPartition {
        &self.partition.name
    }

    fn high_watermark(&self) -> Offset {
        self.partition.read_log(Log::high_watermark)
    }

    fn changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.waiter.woken())
    }

    fn read(&self, from: Offset, max_bytes: usize) -> Result<Bytes, Unread> {
        self.partition.read_or_find_damage(from, max_bytes)
    }

    fn locate(&self, offset: Offset) -> Option<(String, u64)> {
        self.partition.place_of(offset)
    }

    fn append(
        &self,
        batch: Bytes,
        producer: Option<InTransaction>,
        timeout: Option<Duration>,
    ) -> Result<Appended, ResponseError> {
        let partition = self.partition.clone();
        let writer =
            Writer { is_coordinator: true, verification: producer.map(|it| it.verification).unwrap_or_default() };
        let appended = partition.append(writer, batch, self.below_min_isr == BelowMinIsr::Refuse);
        let appended = appended.map_err(coordinator_error)?;
        let end = appended.last_offset.next();
        let committed = Box::pin(async move {
            let timeout = timeout.unwrap_or(partition.context.settings().offsets_commit_timeout);
            let deadline = partition.context.host.now() + timeout;
            partition.committed(&appended, deadline).await.map_err(coordinator_error)?;
            partition.acknowledgement(&appended, -1).into_iter().for_each(|ack| partition.note(ack));
            Ok(())
        });
        Ok(Appended { end, committed })
    }

    fn resign_for_damage(&self, damage: &str) -> bool {
        self.partition.resign_for_damage(damage)
    }

    fn forget_damage(&self) {
        self.partition.forget_damage();
    }
}

/// What a coordinator's client should make of a write that failed.
fn coordinator_error(error: PartitionError) -> ResponseError {
    match ResponseError::from(error) {
        ResponseError::NotLeaderOrFollower | ResponseError::KafkaStorageError => ResponseError::NotCoordinator,
        ResponseError::MessageTooLarge | ResponseError::RecordListTooLarge => ResponseError::UnknownServerError,
        fenced @ (ResponseError::InvalidProducerEpoch | ResponseError::InvalidTxnState) => fenced,
        _ => ResponseError::CoordinatorNotAvailable,
    }
}
