//! Where a transactional id lives, what brokers ask each other about it, and what a supervisor can ask.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicPartition};

use crate::convert::wrapper;
use crate::metadata::Image;
use crate::{enumeration, message, method, pb};

pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";

/// The partition whose leader coordinates a transactional id; `None` until the first has made the topic.
pub fn partition_of_transaction(image: &Image, id: &str) -> Option<TopicPartition> {
    image.partition_for_key(TRANSACTIONS_TOPIC, id)
}

/// Kafka's names, and its numbers in `__transaction_state`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::FromRepr,
    strum::VariantNames,
)]
#[repr(i8)]
pub enum TransactionState {
    Empty = 0,
    Ongoing = 1,
    PrepareCommit = 2,
    PrepareAbort = 3,
    CompleteCommit = 4,
    CompleteAbort = 5,
}

impl TransactionState {
    /// The outcome is decided, and the markers are being written.
    pub fn is_preparing(self) -> bool {
        matches!(self, Self::PrepareCommit | Self::PrepareAbort)
    }

    /// Some partition may lack its marker.
    pub fn is_open(self) -> bool {
        self == Self::Ongoing || self.is_preparing()
    }
}

/// From a partition's leader to the coordinator, before a transaction's first write there. The answer has Kafka's
/// error code for each partition.
#[derive(Clone, Debug)]
pub struct AddPartitionsRequest {
    pub transactional_id: String,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    /// In the older protocol the producer has added them itself.
    pub verify_only: bool,
    pub partitions: Vec<TopicPartition>,
}

/// From the coordinator to a leader. The answer comes when the markers are committed, with an error code for each.
#[derive(Clone, Debug)]
pub struct MarkersRequest {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub is_commit: bool,
    pub coordinator_epoch: i32,
    pub raises_epoch: bool,
    /// Rises with each transaction that this coordinator ends, so that a leader can tell a late copy.
    pub serial: u64,
    pub partitions: Vec<PartitionInEpoch>,
}

/// A partition under one leader.
#[derive(Clone, Debug)]
pub struct PartitionInEpoch {
    pub partition: TopicPartition,
    pub leader_epoch: LeaderEpoch,
}

/// Asks a broker for the transactional id of this name, and those of these producers.
#[derive(Clone, Debug, Default)]
pub struct TransactionsRequest {
    pub transactional_id: Option<String>,
    pub producer_ids: BTreeSet<ProducerId>,
}

#[derive(Clone, Debug, Default)]
pub struct Transactions {
    /// The partitions of `__transaction_state` for which the answer is whole.
    pub served: Vec<PartitionInEpoch>,
    pub found: Vec<TransactionView>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionView {
    pub transactional_id: String,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub state: TransactionState,
    pub timeout_ms: i32,
    pub started_ms: Option<i64>,
    pub partitions: BTreeSet<TopicPartition>,
    /// Those that have no marker yet.
    pub partitions_left: BTreeSet<TopicPartition>,
}

/// A transaction that has records in a replica, and no marker there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenTransaction {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub first_offset: Offset,
    /// That of its latest batch.
    pub last_timestamp: i64,
}

/// Asks where each position lies once the markers and aborted records right behind it are stepped over.
#[derive(Clone, Debug)]
pub struct SkipRequest {
    pub positions: Vec<Position>,
}

#[derive(Clone, Debug)]
pub struct Position {
    pub partition: TopicPartition,
    pub offset: Offset,
}

enumeration!(TransactionState as pb::TransactionState {
    Empty, Ongoing, PrepareCommit, PrepareAbort, CompleteCommit, CompleteAbort,
});
wrapper!(Vec<i16> as pb::ErrorCodes { codes });

method!(AddPartitionsRequest => Vec<i16>, as pb::AddPartitionsRequest);
message!(AddPartitionsRequest as pb::AddPartitionsRequest {
    transactional_id, producer_id, producer_epoch, verify_only, partitions,
});

method!(MarkersRequest => Vec<i16>, as pb::MarkersRequest);
message!(MarkersRequest as pb::MarkersRequest {
    producer_id, producer_epoch, is_commit, coordinator_epoch, raises_epoch, serial, partitions,
});
message!(PartitionInEpoch as pb::PartitionInEpoch { partition, leader_epoch });

method!(TransactionsRequest => Transactions, as pb::TransactionsRequest);
message!(TransactionsRequest as pb::TransactionsRequest { transactional_id, producer_ids });
message!(Transactions as pb::TransactionsResponse { served, found });
message!(TransactionView as pb::TransactionView {
    transactional_id, producer_id, producer_epoch, state, timeout_ms, started_ms, partitions, partitions_left,
});
message!(OpenTransaction as pb::OpenTransaction { producer_id, producer_epoch, first_offset, last_timestamp });

method!(SkipRequest => Vec<Position>, as pb::SkipRequest);
message!(SkipRequest as pb::SkipRequest { positions });
wrapper!(Vec<Position> as pb::SkipResponse { positions });
message!(Position as pb::Position { partition, offset });
