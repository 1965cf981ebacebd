//! What the runtime needs of a partition.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError;
use tercet_ids::{Offset, ProducerEpoch, ProducerId, TopicPartition};
use tercet_records::Verification;

/// A partition that this broker leads. Errors are those that a coordinator's client should get.
pub trait ReplicatedLog: Send + Sync {
    fn name(&self) -> &TopicPartition;

    fn high_watermark(&self) -> Offset;

    /// Returns once the high watermark may have moved since the last call.
    fn changed(&self) -> BoxFuture<'_, ()>;

    /// Whole batches, committed or not. Empty at the log's end.
    fn read(&self, from: Offset, max_bytes: usize) -> Result<Bytes, Unread>;

    /// The file and the byte at which a batch is stored.
    fn locate(&self, offset: Offset) -> Option<(String, u64)>;

    /// The batch may be committed after its caller has given up. `producer` is given if it is part of a transaction.
    fn append(
        &self,
        batch: Bytes,
        producer: Option<InTransaction>,
        timeout: Option<Duration>,
    ) -> Result<Appended, ResponseError>;

    /// Asks that another in-sync replica lead, and returns whether there is one.
    fn resign_for_damage(&self, damage: &str) -> bool;

    /// The log has been read whole after all.
    fn forget_damage(&self);
}

/// The producer in whose transaction a coordinator writes.
#[derive(Clone, Copy)]
pub struct InTransaction {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub verification: Verification,
}

pub struct Appended {
    /// Exclusive.
    pub end: Offset,
    /// Await this only to answer a client, since the batch then counts as acknowledged. It has a time limit.
    pub committed: BoxFuture<'static, Result<(), ResponseError>>,
}

pub enum Unread {
    /// What is damaged, and where.
    Damaged(String),
    /// A sound record that another version wrote, and where. Every replica has the same.
    OtherVersion(String),
    /// The replica is gone, or the disk has failed and the broker is stopping.
    Closed,
}
