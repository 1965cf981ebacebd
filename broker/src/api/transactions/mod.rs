//! The requests of transactional producers, and of the tools that look after them.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod describe_transactions;
mod end_txn;
mod init_producer_id;
mod list_transactions;
mod write_txn_markers;

use kafka_protocol::{ResponseError, messages};
use tercet_coordinator::transaction::Identity;
use tercet_ids::{ProducerEpoch, ProducerId};

fn identity(id: messages::ProducerId, epoch: i16) -> Identity {
    (ProducerId(id.0), ProducerEpoch(epoch))
}

/// 0 for success. Older versions know PRODUCER_FENCED as INVALID_PRODUCER_EPOCH.
fn code<T>(result: &Result<T, ResponseError>, knows_fenced: bool) -> i16 {
    match result {
        Err(ResponseError::ProducerFenced) if !knows_fenced => ResponseError::InvalidProducerEpoch.code(),
        _ => super::codes::code(result),
    }
}
