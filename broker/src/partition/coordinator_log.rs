//! A partition of an internal topic, as the coordinator runtime uses it.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError;
use tercet_coordinator::runtime::{Appended, ReplicatedLog, Unread};
use tercet_ids::{Offset, TopicPartition};
use tercet_log::Log;

use super::{Partition, PartitionError, Waiter};

pub(crate) struct CoordinatorLog {
    partition: Arc<Partition>,
    waiter: Arc<Waiter>,
}

impl CoordinatorLog {
    pub fn new(partition: Arc<Partition>) -> Self {
        let waiter = Waiter::new();
        partition.watch(&waiter);
        Self { partition, waiter }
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

    fn append(&self, batch: Bytes) -> Result<Appended, ResponseError> {
        let partition = self.partition.clone();
        let appended = partition.append(batch, false).map_err(coordinator_error)?;
        let end = appended.last_offset.next();
        let committed = Box::pin(async move {
            let deadline = partition.context.host.now() + partition.context.settings().offsets_commit_timeout;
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
        _ => ResponseError::CoordinatorNotAvailable,
    }
}
