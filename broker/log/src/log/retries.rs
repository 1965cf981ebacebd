//! Recognising a retry of a batch that a snapshot has no room for.
//!
//! A producer may retry any of its last five batches, and Kafka's snapshot holds only the last. So when a
//! producer that is known from a snapshot sends an earlier sequence, the log is searched for the rest.

use tercet_records::Header;

use super::Log;
use crate::error::LogError;

/// The search goes back in steps that double, from this many offsets.
const FIRST_STEP_OFFSETS: i64 = 64;
/// Batches that were in flight together lie close together. This bounds what a false sequence can cost.
const SEARCHED_OFFSETS_MAX: i64 = 1 << 20;

impl Log {
    /// Completes the producer's last five batches from the log, as far back as `sent` could be one of them.
    pub(super) fn look_for_original(&mut self, sent: &Header) -> Result<(), LogError> {
        let Some(mut below) = self.producers.original_may_lie_below(sent) else { return Ok(()) };
        let lowest = self.segments[0].base.max(below - SEARCHED_OFFSETS_MAX);
        let mut step = FIRST_STEP_OFFSETS;
        while self.producers.original_may_lie_below(sent).is_some() {
            if below <= lowest {
                self.producers.note_no_earlier_batches(sent);
                break;
            }
            let from = lowest.max(below - step);
            let mut earlier = Vec::new();
            for index in self.segment_of(from)..=self.segment_of(below - 1) {
                self.each_header(index, from..below, |header| {
                    let is_theirs =
                        (header.producer_id, header.producer_epoch) == (sent.producer_id, sent.producer_epoch);
                    earlier.extend(is_theirs.then_some(*header));
                })?;
            }
            earlier.iter().rev().for_each(|header| self.producers.record_earlier(header));
            (below, step) = (from, step * 2);
        }
        Ok(())
    }
}
