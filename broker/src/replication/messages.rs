//! Translates between a partition's own types and the fetch messages.

use tercet_ids::{LeaderEpoch, Offset, Uuid};
use tercet_log::EpochEnd;
use tercet_proto::{ErrorCode, pb};

use super::Key;
use crate::partition::{Fetched, LeaderReply, PartitionError, Position};

pub(super) fn key(topic_id: &[u8], partition: i32) -> Key {
    (Uuid::from_slice(topic_id), partition)
}

pub(super) fn encode_position(key: Key, position: Position, log_start: Offset) -> pb::FetchPartition {
    pb::FetchPartition {
        topic_id: key.0.to_bytes(),
        partition: key.1,
        current_leader_epoch: LeaderEpoch::to_wire(position.current_leader_epoch),
        fetch_offset: position.offset.0,
        last_fetched_epoch: LeaderEpoch::to_wire(position.last_fetched_epoch),
        log_start_offset: log_start.0,
    }
}

pub(super) fn decode_position(message: &pb::FetchPartition) -> Position {
    Position {
        offset: Offset(message.fetch_offset),
        // A follower always names an epoch, so a negative one is old, not absent.
        current_leader_epoch: Some(LeaderEpoch(message.current_leader_epoch)),
        last_fetched_epoch: LeaderEpoch::from_wire(message.last_fetched_epoch),
    }
}

pub(super) fn encode_reply(key: Key, reply: Result<LeaderReply, PartitionError>) -> pb::FetchedPartition {
    let blank = pb::FetchedPartition { topic_id: key.0.to_bytes(), partition: key.1, ..Default::default() };
    match reply {
        Ok(LeaderReply::Fetched(fetched)) => pb::FetchedPartition {
            high_watermark: fetched.high_watermark.0,
            log_start_offset: fetched.log_start.0,
            diverging_epoch: fetched
                .diverging
                .map(|it| pb::EpochEnd { epoch: it.epoch.0, end_offset: it.end_offset.0 }),
            records: fetched.records,
            more_records: fetched.more_records,
            missing: fetched.missing.iter().map(|it| pb::OffsetRange { start: it.start.0, end: it.end.0 }).collect(),
            ..blank
        },
        Ok(LeaderReply::OutOfRange { log_start, log_end }) => pb::FetchedPartition {
            error_code: ErrorCode::OFFSET_OUT_OF_RANGE.into(),
            log_start_offset: log_start.0,
            log_end_offset: log_end.0,
            ..blank
        },
        Err(error) => {
            let code = match error {
                PartitionError::UnknownPartition => ErrorCode::UNKNOWN_TOPIC_ID,
                PartitionError::NotLeader => ErrorCode::NOT_LEADER_OR_FOLLOWER,
                PartitionError::FencedEpoch => ErrorCode::FENCED_LEADER_EPOCH,
                PartitionError::UnknownEpoch => ErrorCode::UNKNOWN_LEADER_EPOCH,
                PartitionError::Storage => ErrorCode::KAFKA_STORAGE_ERROR,
                _ => ErrorCode::UNKNOWN_SERVER_ERROR,
            };
            pb::FetchedPartition { error_code: code.into(), ..blank }
        }
    }
}

pub(super) fn decode_reply(message: pb::FetchedPartition) -> Result<LeaderReply, ErrorCode> {
    let log_start = Offset(message.log_start_offset);
    let epoch_end = |it: pb::EpochEnd| EpochEnd { epoch: LeaderEpoch(it.epoch), end_offset: Offset(it.end_offset) };
    match message.error_code.into() {
        ErrorCode::NONE => Ok(LeaderReply::Fetched(Fetched {
            records: message.records,
            more_records: message.more_records,
            log_start,
            high_watermark: Offset(message.high_watermark),
            diverging: message.diverging_epoch.map(epoch_end),
            missing: message.missing.iter().map(|it| Offset(it.start)..Offset(it.end)).collect(),
        })),
        ErrorCode::OFFSET_OUT_OF_RANGE => {
            Ok(LeaderReply::OutOfRange { log_start, log_end: Offset(message.log_end_offset) })
        }
        code => Err(code),
    }
}
