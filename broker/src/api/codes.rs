//! Kafka's error for each way in which a partition says no.

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
use tercet_coordinator::modern::Refusal;
use tercet_ids::{LeaderEpoch, TopicPartition};
use tercet_log::AppendError;
use tercet_proto::metadata::{Image, Registration};
use tercet_records::Rejection;

use crate::partition::PartitionError;

impl From<&PartitionError> for ResponseError {
    fn from(error: &PartitionError) -> Self {
        match error {
            PartitionError::UnknownPartition => Self::UnknownTopicOrPartition,
            PartitionError::NotLeader => Self::NotLeaderOrFollower,
            PartitionError::FencedEpoch => Self::FencedLeaderEpoch,
            PartitionError::UnknownEpoch => Self::UnknownLeaderEpoch,
            PartitionError::OffsetOutOfRange => Self::OffsetOutOfRange,
            PartitionError::OffsetNotAvailable => Self::OffsetNotAvailable,
            PartitionError::NotEnoughReplicas { .. } => Self::NotEnoughReplicas,
            PartitionError::NotEnoughReplicasAfterAppend => Self::NotEnoughReplicasAfterAppend,
            PartitionError::CompactOnly => Self::PolicyViolation,
            PartitionError::TimedOut => Self::RequestTimedOut,
            PartitionError::Storage | PartitionError::Rejected(AppendError::Storage(_)) => Self::KafkaStorageError,
            PartitionError::Rejected(AppendError::LargerThanSegment { .. }) => Self::RecordListTooLarge,
            PartitionError::Rejected(AppendError::StaleProducerEpoch { .. }) => Self::InvalidProducerEpoch,
            PartitionError::Rejected(AppendError::OutOfOrderSequence { .. }) => Self::OutOfOrderSequenceNumber,
            PartitionError::LateMarker | PartitionError::Rejected(AppendError::StaleCoordinatorEpoch { .. }) => {
                Self::TransactionCoordinatorFenced
            }
            PartitionError::Rejected(AppendError::OutsideTransaction | AppendError::InsideTransaction { .. }) => {
                Self::InvalidTxnState
            }
            PartitionError::Rejected(AppendError::Invalid(rejection)) => rejected(rejection),
        }
    }
}

impl From<PartitionError> for ResponseError {
    fn from(error: PartitionError) -> Self {
        Self::from(&error)
    }
}

/// 0 for success.
pub(super) fn code<T>(result: &Result<T, ResponseError>) -> i16 {
    result.as_ref().err().map_or(0, ResponseError::code)
}

/// The code and message of an error.
pub(super) fn refused(Refusal(error, message): Refusal) -> (i16, Option<StrBytes>) {
    (error.code(), Some(message).filter(|it| !it.is_empty()).map(Into::into))
}

/// As [`refused`], where Kafka also sends an error's usual message.
pub(super) fn explained(refusal: Refusal) -> (i16, Option<StrBytes>) {
    let (code, message) = refused(refusal);
    (code, message.or_else(|| Some(tercet_wire::error_message(code).into())))
}

pub(super) fn rejected(rejection: &Rejection) -> ResponseError {
    match rejection {
        Rejection::Invalid(_) | Rejection::ExpandsTooFar { .. } | Rejection::MissingKeys(_) => {
            ResponseError::InvalidRecord
        }
        Rejection::Corrupt(_) => ResponseError::CorruptMessage,
        Rejection::TooLarge { .. } => ResponseError::MessageTooLarge,
        Rejection::ZstdTooEarly => ResponseError::UnsupportedCompressionType,
        Rejection::Undecodable(_) => ResponseError::UnknownServerError,
        Rejection::InvalidTimestamps(_) => ResponseError::InvalidTimestamp,
    }
}

/// Whom a client that asked the wrong broker should ask (KIP-951).
pub(super) fn current_leader<'a>(image: &'a Image, name: &TopicPartition) -> (i32, i32, Option<&'a Registration>) {
    let state = image.partition(name);
    let leader = state.and_then(|state| state.leader);
    let endpoint = leader.and_then(|leader| image.brokers.get(&leader)).filter(|broker| !broker.fenced);
    (leader.map_or(-1, |leader| leader.0), LeaderEpoch::to_wire(state.map(|state| state.leader_epoch)), endpoint)
}
