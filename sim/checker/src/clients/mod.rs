//! Judging what clients saw, and what the supervisor saw meanwhile. It knows nothing of the nodes' insides.

mod groups;
mod ledger;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};

pub use groups::Groups;
pub use ledger::Seen;
use ledger::{Ledger, keep_last};
use tercet_api::Checked;
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};
use tercet_proto::events::{Event, EventKind};
use tercet_proto::metadata::is_internal_topic;
use tercet_proto::node::{NodeId, ReplicaView};
pub use transactions::{Part, Transactions};

use crate::fnv::Fnv;
use crate::property::{Property, Violation, violations_in};

/// How many of a partition's leader epochs and segments are remembered.
const REMEMBERED: usize = 1024;

/// What is known of one partition.
#[derive(Default)]
struct Known {
    records: Ledger,
    leaders: BTreeMap<LeaderEpoch, Option<NodeId>>,
    /// The highest seen in the latest epoch.
    high_watermark: (LeaderEpoch, Offset),
    segment_bases: BTreeMap<Offset, ()>,
    /// Log starts that no roll explains yet. The event of the roll may be on its way.
    odd_starts: BTreeSet<Offset>,
    /// Log starts that retention may not have set yet, each with how early it came. A client's request may explain them.
    early_starts: BTreeMap<Offset, i64>,
    /// The highest log start that a client has asked for.
    asked_start: Offset,
    /// Events were missed, so a start that no roll explains proves nothing.
    rolls_may_be_missing: bool,
}

/// A property, and what violates it, if anything does.
type Finding = (Property, Option<String>);

#[derive(Default)]
pub struct Checker {
    /// Other topics may be deleted and made again, and their epochs and offsets then start afresh under one name.
    permanent_topics: BTreeSet<String>,
    partitions: BTreeMap<TopicPartition, Known>,
    /// The first violation of each property.
    found: BTreeMap<Property, String>,
    acked: u64,
    /// By how much the steps have aged what is stored.
    warped_ms: i64,
    seen: Fnv,
    /// The first thing that a step did to the clients' own topics, and that the checks cannot allow for.
    interference: Option<String>,
    pub transactions: Transactions,
    pub groups: Groups,
}

impl Checker {
    pub fn new(permanent_topics: BTreeSet<String>) -> Self {
        Self { permanent_topics, ..Self::default() }
    }

    pub fn is_written_by_clients(&self, topic: &str) -> bool {
        self.permanent_topics.contains(topic)
    }

    fn is_permanent(&self, partition: &TopicPartition) -> bool {
        is_internal_topic(&partition.topic) || self.permanent_topics.contains(&partition.topic)
    }

    pub fn violated(&mut self, property: Property, detail: String) {
        self.found.entry(property).or_insert(detail);
    }

    pub fn interfered(&mut self, what: String) {
        self.interference.get_or_insert(what);
    }

    pub fn interference(&self) -> Option<&str> {
        self.interference.as_deref()
    }

    fn violated_in(&mut self, partition: &TopicPartition, found: impl IntoIterator<Item = Finding>) {
        for (property, detail) in found {
            detail.into_iter().for_each(|detail| self.violated(property, format!("in {partition}, {detail}")));
        }
    }

    fn known(&mut self, partition: &TopicPartition) -> &mut Known {
        self.partitions.entry(partition.clone()).or_default()
    }

    pub fn acked(&self) -> u64 {
        self.acked
    }

    pub fn fingerprint(&self) -> u64 {
        self.seen.0 ^ self.transactions.seen.0 ^ self.groups.deliveries
    }

    pub fn violations(&self) -> Vec<Violation> {
        let found =
            self.found.clone().into_iter().chain(self.transactions.found.clone()).chain(self.groups.found.clone());
        BTreeMap::from_iter(found).into_iter().map(|(property, detail)| Violation { property, detail }).collect()
    }

    /// Returns the record's number.
    pub fn sending(&mut self, partition: &TopicPartition, at_ms: i64) -> u32 {
        let known = self.known(partition);
        if known.records.is_full() {
            let found = [
                (Property::NoAcknowledgedRecordLost, known.records.lost(Offset(i64::MAX), Vec::new())),
                (Property::NoDuplicateOrReordering, known.records.out_of_order()),
            ];
            known.records.forget_the_oldest();
            keep_last(&mut known.leaders, REMEMBERED);
            keep_last(&mut known.segment_bases, REMEMBERED);
            self.violated_in(partition, found);
        }
        self.known(partition).records.sending(at_ms)
    }

    pub fn sending_tombstone(&mut self, partition: &TopicPartition, key: u8, number: u32, at_ms: i64) {
        self.known(partition).records.sending_tombstone(key, number, at_ms);
    }

    pub fn acknowledged(&mut self, partition: &TopicPartition, number: u32, offset: Offset) {
        self.acked += 1;
        self.seen.add(&offset.0.to_be_bytes());
        self.known(partition).records.acknowledged(number, offset);
    }

    /// Consumers get one record for each offset, ever.
    pub fn consumed(&mut self, partition: &TopicPartition, seen @ Seen { offset, number, .. }: Seen) {
        self.seen.add(&number.to_be_bytes());
        if let Some(before) = self.known(partition).records.consumed(seen).filter(|&before| before != number) {
            let detail =
                format!("consumers got record {before} and then record {number} at offset {offset} of {partition}");
            self.violated(Property::OneRecordPerOffset, detail);
        }
    }

    /// `held` is all that the partition still has, and `end` its high watermark. If it is compacted,
    /// `tombstones_expired_ms` is the time up to which the cleaner may have removed tombstones.
    pub fn read_to_the_end(
        &mut self,
        partition: &TopicPartition,
        held: &[Seen],
        end: Offset,
        tombstones_expired_ms: Option<i64>,
    ) {
        let compacted = tombstones_expired_ms.is_some();
        let expired_ms = tombstones_expired_ms.map(|at_ms| at_ms.saturating_add(self.warped_ms));
        held.iter().for_each(|&seen| self.consumed(partition, seen));
        // What retention has since deleted is judged by what consumers saw while it was there.
        let next_held = held.iter().skip(1).map(|seen| seen.offset).chain([end]);
        let gaps = held.iter().zip(next_held).map(|(seen, next)| seen.offset.next()..next);
        let missing = gaps.filter(|gap| !compacted && !gap.is_empty()).collect();
        let known = self.known(partition);
        let found = [
            (Property::NoAcknowledgedRecordLost, known.records.lost(end, missing)),
            (Property::NoDuplicateOrReordering, known.records.out_of_order()),
            (Property::CompactionKeepsLatest, expired_ms.and_then(|at_ms| known.records.compacted_away(held, at_ms))),
            (Property::RetentionTakesWholeEligibleSegments, known.deleted_early()),
            (Property::RetentionTakesWholeEligibleSegments, known.cut_inside_a_segment()),
        ];
        self.violated_in(partition, found);
    }

    pub fn event(&mut self, event: &Event) {
        match &event.kind {
            kind if kind.partition().is_some_and(|partition| !self.is_permanent(partition)) => {}
            EventKind::Warped { by_ms } => self.warped_ms = self.warped_ms.saturating_add(*by_ms),
            EventKind::BecameLeader { partition, leader_epoch, .. } => {
                let first = *self.known(partition).leaders.entry(*leader_epoch).or_insert(event.node);
                if let Some((first, second)) = first.zip(event.node).filter(|(first, second)| first != second) {
                    self.violated(
                        Property::OneLeaderPerEpoch,
                        format!("{first} and {second} both led {partition} in epoch {leader_epoch}"),
                    );
                }
            }
            EventKind::SegmentRolled { partition, base_offset: base }
            | EventKind::LogRestarted { partition, at: base } => {
                let known = self.known(partition);
                known.segment_bases.insert(*base, ());
                known.odd_starts.remove(base);
            }
            EventKind::LogStartRaised { partition, log_start } => {
                let known = self.known(partition);
                known.asked_start = known.asked_start.max(*log_start);
            }
            EventKind::EventsMissed { .. } => {
                self.partitions.values_mut().for_each(|it| it.rolls_may_be_missing = true)
            }
            _ => {}
        }
    }

    /// A leader's high watermark never falls within its epoch.
    pub fn high_watermark(&mut self, replica: &ReplicaView) {
        if !self.is_permanent(&replica.partition) {
            return;
        }
        let (now, known) = ((replica.leader_epoch, replica.high_watermark), self.known(&replica.partition));
        let before = known.high_watermark;
        if replica.is_leader {
            known.high_watermark = before.max(now);
        }
        if replica.is_leader && now.0 == before.0 && now.1 < before.1 {
            let detail =
                format!("that of {} fell from {} to {} in epoch {}", replica.partition, before.1, now.1, now.0);
            self.violated(Property::HighWatermarkNeverFalls, detail);
        }
    }

    /// Retention has deleted nothing that was written after `expired_before_ms`.
    pub fn retention(&mut self, replica: &ReplicaView, expired_before_ms: i64) {
        let expired_before_ms = expired_before_ms.saturating_add(self.warped_ms);
        let (known, start) = (self.known(&replica.partition), replica.log_start);
        if start == Offset(0) {
            return;
        }
        let is_forgotten = known.segment_bases.len() >= REMEMBERED && known.segment_bases.range(..start).count() == 0;
        if !known.segment_bases.contains_key(&start) && !is_forgotten {
            known.odd_starts.insert(start);
        }
        let written_at = known.records.written_at_ms(start - 1);
        if let Some(early) = written_at.map(|at| at - expired_before_ms).filter(|&early| early > 0) {
            known.early_starts.entry(start).or_insert(early);
        }
    }

    /// `acknowledged` is the last offset whose commit succeeded.
    pub fn offset_read_back(&mut self, acknowledged: Offset, read: Option<Offset>) {
        let read = read.unwrap_or_default();
        self.seen.add(&read.0.to_be_bytes());
        if read < acknowledged {
            self.violated(
                Property::CommittedOffsetsHold,
                format!("offset {acknowledged} was committed, and {read} read back"),
            );
        }
    }

    /// Takes what `check` found in the partitions of which `counts` holds.
    pub fn checked(&mut self, checked: &Checked, counts: impl Fn(&TopicPartition) -> bool) {
        for Violation { property, detail } in violations_in(checked, counts) {
            self.violated(property, detail);
        }
    }

    pub fn recovery(&mut self, outcome: Result<(), String>) {
        outcome.unwrap_or_else(|detail| self.violated(Property::RecoversOnceHealed, detail));
    }
}

impl Known {
    /// A follower that is behind starts at its own high watermark, on its way to where its leader starts.
    fn is_asked_for(&self, start: Offset) -> bool {
        start <= self.asked_start
    }

    fn deleted_early(&self) -> Option<String> {
        let (start, early) = self.early_starts.iter().find(|&(&start, _)| !self.is_asked_for(start))?;
        Some(format!("offset {} was deleted {early} ms early", *start - 1))
    }

    fn cut_inside_a_segment(&self) -> Option<String> {
        let start =
            self.odd_starts.iter().find(|&&start| !self.is_asked_for(start)).filter(|_| !self.rolls_may_be_missing)?;
        Some(format!("the log started at offset {start}, where no replica began a segment"))
    }
}
