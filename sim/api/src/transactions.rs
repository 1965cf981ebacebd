//! What the control API is asked, and answers, about transactions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, Offset, TopicPartition};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitTransaction {
    pub transactional_id: String,
    /// Kafka's name for it: `Empty`, `Ongoing`, `PrepareCommit`, `PrepareAbort`, `CompleteCommit` or `CompleteAbort`.
    pub state: String,
    #[schemars(range(max = super::WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TransactionReached {
    pub waited_ms: u64,
    pub transactional_id: String,
    #[schemars(with = "i32")]
    pub coordinator: BrokerId,
    pub state: String,
    pub producer_id: i64,
    pub producer_epoch: i16,
    /// Those of the open transaction.
    #[schemars(with = "Vec<String>")]
    pub partitions: Vec<TopicPartition>,
}

/// A transaction that has records in a replica, and no marker there yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpenTransaction {
    pub producer_id: i64,
    pub producer_epoch: i16,
    #[schemars(with = "i64")]
    pub first_offset: Offset,
}

/// A transaction that a `read_committed` consumer does not get as its coordinator decided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BrokenTransaction {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    pub producer_id: i64,
    #[schemars(with = "i64")]
    pub first_offset: Offset,
    pub problem: TransactionProblem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TransactionProblem {
    /// It is open in the partition, and no coordinator is going to end it.
    Hanging,
    /// A marker that a client wrote says one thing, and the coordinator's the other.
    Torn,
    /// Its marker and the `.txnindex` disagree.
    Misindexed,
}
