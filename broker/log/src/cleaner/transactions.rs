//! Following the transactions in the segments that a pass reads.
//!
//! Aborted records go at once. A marker must outlast its transaction's batches, or a reader could not tell how they
//! ended. So the first pass that meets none of them gives the marker a delete horizon, as it would a tombstone.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::{Offset, ProducerId};
use tercet_records::{AbortFilter, Header};

use crate::txn_index::AbortedTransaction;

#[derive(Clone, Default)]
pub(crate) struct Transactions {
    filter: AbortFilter,
    by_marker: BTreeMap<Offset, AbortedTransaction>,
    /// The producers of which a batch has been met since their last marker.
    met: BTreeSet<ProducerId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// Committed records, or those of no transaction.
    Records,
    AbortedRecords,
    /// With its entry in the `.txnindex`, if it aborts.
    NeededMarker(Option<AbortedTransaction>),
    /// A marker whose transaction has no batch left.
    SpareMarker,
}

impl Transactions {
    pub fn new(aborted: &[AbortedTransaction]) -> Self {
        Self {
            filter: AbortFilter::new(aborted.iter().map(|it| (it.first_offset, it.producer_id))),
            by_marker: aborted.iter().map(|it| (it.last_offset, *it)).collect(),
            met: BTreeSet::new(),
        }
    }

    /// For a reading that starts at `offset`, and so will not meet the earlier markers.
    pub(super) fn starting_at(&self, offset: Offset) -> Self {
        Self::new(&Vec::from_iter(self.by_marker.range(offset..).map(|(_, aborted)| *aborted)))
    }

    /// It must be shown every batch, in order.
    pub(super) fn classify(&mut self, header: &Header) -> Part {
        let is_aborted = self.filter.includes(header);
        let producer = header.transactional_producer();
        if !header.attributes.is_control() {
            self.met.extend(producer);
            return if is_aborted { Part::AbortedRecords } else { Part::Records };
        }
        if producer.is_some_and(|producer| self.met.remove(&producer)) {
            Part::NeededMarker(self.by_marker.get(&header.base_offset).copied())
        } else {
            Part::SpareMarker
        }
    }
}
