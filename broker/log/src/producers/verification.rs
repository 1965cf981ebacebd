//! The first write of a transaction, while the leader asks the coordinator about it (KIP-890).
//!
//! A marker may land between the question and the append. The write would then open a transaction that nobody will
//! end. So each question gets a guard, which a marker voids, and the append must show it.

use std::collections::BTreeMap;

use tercet_ids::{ProducerEpoch, ProducerId};
use tercet_records::{Header, Verification};

use super::Producers;
use crate::error::AppendError;

#[derive(Default)]
pub(crate) struct Verifications {
    by_producer: BTreeMap<ProducerId, Question>,
    guards_issued: u64,
}

struct Question {
    guard: u64,
    epoch: ProducerEpoch,
    /// While the first batch is retried, a later one must not get in ahead of it.
    lowest_sequence: i32,
    /// Each of this producer's transactions has an epoch of its own.
    raises_epoch: bool,
    asked_ms: i64,
}

impl Verifications {
    pub fn begin(
        &mut self,
        id: ProducerId,
        epoch: ProducerEpoch,
        sequence: i32,
        raises_epoch: bool,
        now_ms: i64,
    ) -> u64 {
        self.guards_issued += 1;
        let first =
            Question { guard: self.guards_issued, epoch, lowest_sequence: sequence, raises_epoch, asked_ms: now_ms };
        let question = self.by_producer.entry(id).or_insert(first);
        if epoch > question.epoch || (epoch == question.epoch && sequence < question.lowest_sequence) {
            (question.epoch, question.lowest_sequence) = (epoch, sequence);
        }
        question.guard
    }

    pub fn admits(&self, id: ProducerId, verification: Verification) -> bool {
        match verification {
            Verification::Off => true,
            Verification::AlreadyOpen => false,
            Verification::Guard(guard) => self.by_producer.get(&id).is_some_and(|question| question.guard == guard),
        }
    }

    pub fn check_sequence(&self, header: &Header, producers: &Producers) -> Result<(), AppendError> {
        let Some((&producer, question)) = header.producer_id.and_then(|id| self.by_producer.get_key_value(&id)) else {
            return Ok(());
        };
        let has_written = producers.get(producer).is_some_and(|known| known.last_batch().is_some());
        let highest = if question.raises_epoch && !has_written { 0 } else { question.lowest_sequence };
        if header.base_sequence > highest {
            return Err(AppendError::OutOfOrderSequence { producer, sent: header.base_sequence, expected: highest });
        }
        Ok(())
    }

    /// Takes in a stored batch.
    pub fn record(&mut self, header: &Header) {
        let Some(id) = header.transactional_producer() else { return };
        // A marker that raises the epoch to the question's ends the transaction before, and not the one asked about.
        let is_of_the_next = |question: &Question| {
            question.raises_epoch && header.attributes.is_control() && question.epoch == header.producer_epoch
        };
        if !self.by_producer.get(&id).is_some_and(is_of_the_next) {
            self.by_producer.remove(&id);
        }
    }

    /// Forgets the questions from before `wall_ms`.
    pub fn expire(&mut self, wall_ms: i64) {
        self.by_producer.retain(|_, question| question.asked_ms >= wall_ms);
    }
}
