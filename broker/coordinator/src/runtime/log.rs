//! What the runtime needs of a partition.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError;
use tercet_ids::{Offset, TopicPartition};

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

    /// Takes the batch even below the min ISR, where it may be committed after its caller has given up.
    fn append(&self, batch: Bytes) -> Result<Appended, ResponseError>;

    /// Asks that another in-sync replica lead, and returns whether there is one.
    fn resign_for_damage(&self, damage: &str) -> bool;

    /// The log has been read whole after all.
    fn forget_damage(&self);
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
