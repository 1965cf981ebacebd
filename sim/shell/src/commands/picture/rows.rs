//! Which segments get a row, and how each replica compares on it.

use std::collections::BTreeMap;

use tercet_api::{PartitionReplicas, Replica};
use tercet_ids::Offset;

/// How many rows stay at each end of a long stretch in which nothing changes.
const KEPT_AT_EDGE: usize = 3;
/// Up to this many segments are always shown in full.
const SHORT_LOG: usize = 12;

pub(super) struct Rows {
    pub rows: Vec<Row>,
    /// The size of the largest segment, whose bar is full.
    pub scale_bytes: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Row {
    Segment(Slot),
    /// This many, on which the replicas compare as on the rows around them.
    Skipped(usize),
}

/// A base offset that some replica has a segment for.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub base_offset: Offset,
    /// The size of the leader's segment; with no leader, of the largest.
    pub expected_bytes: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holding {
    Whole,
    /// Smaller than expected.
    Short,
    /// Its log ends before this segment.
    Missing,
    /// It has deleted the segment, or rolled elsewhere, or the leader has none either.
    Nothing,
}

impl Rows {
    pub(super) fn new(partition: &PartitionReplicas, all: bool) -> Self {
        let mut expected: BTreeMap<Offset, Option<u64>> = BTreeMap::new();
        let mut scale_bytes = 1;
        for replica in &partition.replicas {
            let counts = partition.leader.is_none_or(|leader| leader == replica.broker);
            for segment in &replica.segments {
                let bytes = expected.entry(segment.base_offset).or_default();
                *bytes = (*bytes).max(counts.then_some(segment.bytes));
                scale_bytes = scale_bytes.max(segment.bytes);
            }
        }
        let slots = expected.into_iter().map(|(base_offset, expected_bytes)| Slot { base_offset, expected_bytes });
        let slots: Vec<Slot> = slots.collect();

        let alike =
            |a: &Slot, b: &Slot| partition.replicas.iter().all(|replica| a.holding(replica) == b.holding(replica));
        let mut rows = Vec::new();
        for stretch in slots.chunk_by(alike) {
            let skipped = stretch.len().saturating_sub(2 * KEPT_AT_EDGE);
            let start = rows.len() + KEPT_AT_EDGE;
            rows.extend(stretch.iter().copied().map(Row::Segment));
            if !all && slots.len() > SHORT_LOG && skipped > 1 {
                rows.splice(start..start + skipped, [Row::Skipped(skipped)]);
            }
        }
        Self { rows, scale_bytes }
    }
}

impl Slot {
    pub(super) fn bytes(&self, replica: &Replica) -> Option<u64> {
        let index = replica.segments.binary_search_by_key(&self.base_offset, |segment| segment.base_offset).ok()?;
        Some(replica.segments[index].bytes)
    }

    pub(super) fn holding(&self, replica: &Replica) -> Holding {
        let ends_before = replica.segments.last().is_none_or(|last| last.base_offset < self.base_offset)
            && replica.log_end.is_none_or(|end| end <= self.base_offset);
        match (self.bytes(replica), self.expected_bytes) {
            (Some(own), Some(expected)) if own < expected => Holding::Short,
            (Some(_), _) => Holding::Whole,
            (None, Some(_)) if ends_before => Holding::Missing,
            (None, _) => Holding::Nothing,
        }
    }
}
