//! What a log tells of transactions: how far they are decided, and which were aborted.

use tercet_ids::{Offset, ProducerEpoch, ProducerId};
use tercet_records::{AbortFilter, Verification};

use super::Log;
use crate::error::{AppendError, LogError};
use crate::txn_index::AbortedTransaction;

impl Log {
    /// Every transaction that starts below this has a marker below the high watermark.
    pub fn last_stable_offset(&self) -> Offset {
        let unstable = self.producers.first_unstable_offset();
        unstable.map_or(self.high_watermark, |start| start.max(self.log_start).min(self.high_watermark))
    }

    /// The aborted transactions that may have records from `from` up to, but not including, `below`.
    pub fn aborted_transactions(&self, from: Offset, below: Offset) -> Result<Vec<AbortedTransaction>, LogError> {
        let mut found = Vec::new();
        for segment in &self.segments[self.segment_of(from)..] {
            if segment.aborted.collect(from, below, &mut found)? {
                break;
            }
        }
        Ok(found)
    }

    /// For a reading of the batches from `from` up to `below`.
    pub fn abort_filter(&self, from: Offset, below: Offset) -> Result<AbortFilter, LogError> {
        Ok(AbortFilter::new(self.aborted_transactions(from, below)?.iter().map(|it| (it.first_offset, it.producer_id))))
    }

    /// Call this before a transactional batch is appended. A [`Verification::Guard`] means that the coordinator
    /// must be asked first. `raises_epoch` says that the producer speaks the protocol of KIP-890.
    pub fn begin_verification(
        &mut self,
        (id, epoch): (ProducerId, ProducerEpoch),
        sequence: i32,
        raises_epoch: bool,
    ) -> Result<Verification, AppendError> {
        self.producers.check_epoch(id, epoch)?;
        if self.producers.has_open_transaction(id, epoch) {
            return Ok(Verification::AlreadyOpen);
        }
        Ok(Verification::Guard(self.verifications.begin(id, epoch, sequence, raises_epoch, self.host.wall_ms())))
    }
}
