//! The properties that a trial must keep. Each is judged only from what clients and the supervisor see.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};
use tercet_proto::events::{Event, EventKind};
use tercet_proto::node::{NodeId, ReplicaView};

use super::watch::Fnv;
use crate::simulated::VirtualCluster;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub property: &'static str,
    pub detail: String,
}

/// A record that a producer tried to write. Its number is its place among those of its partition.
#[derive(Clone, Copy)]
pub struct Sent {
    pub key: u8,
    pub at_ms: i64,
    pub acked_at: Option<Offset>,
}

/// A record at an offset.
#[derive(Clone, Copy)]
pub struct Seen {
    pub offset: Offset,
    pub number: u32,
}

#[derive(Default)]
struct Ledger {
    sent: Vec<Sent>,
    /// By offset, the number of the record that consumers got there.
    consumed: Vec<Option<u32>>,
    leaders: BTreeMap<LeaderEpoch, Option<NodeId>>,
    /// The highest seen in the latest epoch.
    high_watermark: (LeaderEpoch, Offset),
    segment_bases: BTreeSet<Offset>,
    /// Log starts that no roll explains yet. The event of the roll may be on its way.
    odd_starts: BTreeSet<Offset>,
    /// Some broker died with events that it had not yet passed on.
    rolls_may_be_missing: bool,
}

#[derive(Default)]
pub struct Judge {
    ledgers: BTreeMap<TopicPartition, Ledger>,
    /// The first violation of each property.
    found: BTreeMap<&'static str, String>,
    acked: u64,
    seen: Fnv,
}

impl Judge {
    fn violated(&mut self, property: &'static str, detail: String) {
        self.found.entry(property).or_insert(detail);
    }

    fn ledger(&mut self, partition: &TopicPartition) -> &mut Ledger {
        self.ledgers.entry(partition.clone()).or_default()
    }

    pub fn acked(&self) -> u64 {
        self.acked
    }

    pub fn fingerprint(&self) -> u64 {
        self.seen.0
    }

    pub fn violations(&self) -> Vec<Violation> {
        self.found.iter().map(|(property, detail)| Violation { property, detail: detail.clone() }).collect()
    }

    /// Returns the record's number.
    pub fn sending(&mut self, partition: &TopicPartition, sent: Sent) -> u32 {
        let ledger = self.ledger(partition);
        ledger.sent.push(sent);
        ledger.sent.len() as u32 - 1
    }

    pub fn acknowledged(&mut self, partition: &TopicPartition, Seen { offset, number }: Seen) {
        self.acked += 1;
        self.seen.add(&offset.0.to_be_bytes());
        self.ledger(partition).sent[number as usize].acked_at = Some(offset);
    }

    /// Consumers get one record for each offset, ever.
    pub fn consumed(&mut self, partition: &TopicPartition, Seen { offset, number }: Seen) {
        self.seen.add(&number.to_be_bytes());
        let (consumed, at) = (&mut self.ledger(partition).consumed, offset.0 as usize);
        consumed.resize(consumed.len().max(at + 1), None);
        if let Some(before) = consumed[at].replace(number).filter(|&before| before != number) {
            let detail =
                format!("consumers got record {before} and then record {number} at offset {offset} of {partition}");
            self.violated("one-record-per-offset", detail);
        }
    }

    /// `held` is all that the partition still has, and `end` its high watermark.
    pub fn read_to_the_end(&mut self, partition: &TopicPartition, held: &[Seen], end: Offset, compacted: bool) {
        held.iter().for_each(|&seen| self.consumed(partition, seen));
        let ledger = &self.ledgers[partition];
        let found = [
            ("no-acknowledged-record-lost", ledger.lost(held, end, compacted)),
            ("no-duplicate-or-reordering", ledger.out_of_order()),
            ("compaction-keeps-latest", ledger.compacted_away(held).filter(|_| compacted)),
            ("retention-takes-whole-eligible-segments", ledger.cut_inside_a_segment()),
        ];
        for (property, detail) in found {
            detail.into_iter().for_each(|detail| self.violated(property, format!("in {partition}, {detail}")));
        }
    }

    pub fn event(&mut self, event: &Event) {
        match &event.kind {
            EventKind::BecameLeader { partition, leader_epoch, .. } => {
                let first = *self.ledger(partition).leaders.entry(*leader_epoch).or_insert(event.node);
                if let Some((first, second)) = first.zip(event.node).filter(|(first, second)| first != second) {
                    self.violated(
                        "one-leader-per-epoch",
                        format!("{first} and {second} both led {partition} in epoch {leader_epoch}"),
                    );
                }
            }
            EventKind::SegmentRolled { partition, base_offset: base }
            | EventKind::LogRestarted { partition, at: base } => {
                self.ledger(partition).segment_bases.insert(*base);
            }
            EventKind::EventsMissed { .. } => self.ledgers.values_mut().for_each(|it| it.rolls_may_be_missing = true),
            _ => {}
        }
    }

    /// A leader's high watermark never falls within its epoch.
    pub fn high_watermark(&mut self, replica: &ReplicaView) {
        let (now, ledger) = ((replica.leader_epoch, replica.high_watermark), self.ledger(&replica.partition));
        let before = ledger.high_watermark;
        if replica.is_leader {
            ledger.high_watermark = before.max(now);
        }
        if replica.is_leader && now.0 == before.0 && now.1 < before.1 {
            let detail =
                format!("that of {} fell from {} to {} in epoch {}", replica.partition, before.1, now.1, now.0);
            self.violated("high-watermark-never-falls", detail);
        }
    }

    /// Retention has deleted nothing that was written after `expired_before_ms`.
    pub fn retention(&mut self, replica: &ReplicaView, expired_before_ms: i64) {
        let (ledger, start) = (self.ledger(&replica.partition), replica.log_start);
        if start == Offset(0) {
            return;
        }
        ledger.odd_starts.insert(start);
        ledger.odd_starts.retain(|start| !ledger.segment_bases.contains(start));
        let last_gone = ledger.consumed.get(start.0 as usize - 1).copied().flatten();
        let written_at = last_gone.and_then(|number| ledger.sent.get(number as usize)).map(|sent| sent.at_ms);
        if let Some(early) = written_at.map(|at| at - expired_before_ms).filter(|&early| early > 0) {
            let detail = format!("offset {} of {} was deleted {early} ms early", start - 1, replica.partition);
            self.violated("retention-takes-whole-eligible-segments", detail);
        }
    }

    /// `acknowledged` is the last offset whose commit succeeded.
    pub fn offset_read_back(&mut self, acknowledged: Offset, read: Option<Offset>) {
        let read = read.unwrap_or_default();
        self.seen.add(&read.0.to_be_bytes());
        if read < acknowledged {
            self.violated(
                "committed-offsets-hold",
                format!("offset {acknowledged} was committed, and {read} read back"),
            );
        }
    }

    pub fn recovery(&mut self, outcome: Result<(), String>) {
        outcome.unwrap_or_else(|detail| self.violated("recovers-once-healed", detail));
    }
}

impl Ledger {
    fn acked(&self) -> impl Iterator<Item = (u32, Offset)> {
        (0..).zip(&self.sent).filter_map(|(number, sent)| Some((number, sent.acked_at?)))
    }

    /// What retention has since deleted is judged by what consumers saw while it was there.
    fn lost(&self, held: &[Seen], end: Offset, compacted: bool) -> Option<String> {
        let start = held.first().map_or(end, |first| first.offset);
        let is_held = |offset| held.binary_search_by_key(&offset, |seen| seen.offset).is_ok();
        let is_lost = |&(number, offset): &(u32, Offset)| {
            let replaced = self.consumed.get(offset.0 as usize).copied().flatten().is_some_and(|other| other != number);
            replaced || offset >= end || (!compacted && offset >= start && !is_held(offset))
        };
        let lost = Vec::from_iter(self.acked().filter(is_lost));
        let (number, offset) = lost.first()?;
        Some(format!("{} are gone, the first being record {number} at offset {offset}", lost.len()))
    }

    /// A record whose producer gave up on it may land late, but still only once.
    fn out_of_order(&self) -> Option<String> {
        let (mut seen, mut last_acked) = (BTreeSet::new(), None);
        for (offset, number) in
            self.consumed.iter().enumerate().filter_map(|(offset, number)| Some((offset, (*number)?)))
        {
            if !seen.insert(number) {
                return Some(format!("record {number} is stored again at offset {offset}"));
            }
            let is_acked = self.sent.get(number as usize).is_some_and(|sent| sent.acked_at.is_some());
            if is_acked && last_acked.replace(number) > Some(number) {
                return Some(format!("record {number}, at offset {offset}, follows a later one"));
            }
        }
        None
    }

    /// No run is long enough for a tombstone to expire, so each key's latest record must be there.
    fn compacted_away(&self, held: &[Seen]) -> Option<String> {
        let key = |number: u32| self.sent.get(number as usize).map(|sent| sent.key);
        let latest: BTreeMap<Option<u8>, Offset> = held.iter().map(|seen| (key(seen.number), seen.offset)).collect();
        let mut once_there =
            (0..).zip(&self.consumed).filter_map(|(offset, number)| Some((Offset(offset), (*number)?)));
        let (offset, number) =
            once_there.find(|&(offset, number)| latest.get(&key(number)).is_none_or(|&kept| kept < offset))?;
        Some(format!("record {number} at offset {offset} is gone, and nothing later has its key"))
    }

    fn cut_inside_a_segment(&self) -> Option<String> {
        let start = self.odd_starts.difference(&self.segment_bases).next().filter(|_| !self.rolls_may_be_missing)?;
        Some(format!("the log started at offset {start}, where no replica began a segment"))
    }
}

/// Replicas agree below the high watermark.
pub async fn compare_replicas(cluster: &VirtualCluster, judge: &RefCell<Judge>) {
    let report: Value = serde_json::from_str(&cluster.run("check --json").await.stdout).unwrap_or_default();
    if let Some(first) = report["diverged"].get(0) {
        judge.borrow_mut().violated("replicas-agree", first.to_string());
    }
}
