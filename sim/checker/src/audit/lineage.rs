//! Which leader epoch wrote each offset of a leader's log, back to offset 0.
//!
//! The log alone does not say. Retention forgets the epochs below the log start, and a replica that
//! copied a compacted log never saw the batches that began some epochs. So the walk goes back from the
//! log's end, and each epoch's predecessor is taken from the journals, where its leader noted it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tercet_ids::{LeaderEpoch, Offset};
use tercet_proto::audit::History;

use super::journals::Noted;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Lineage {
    /// The offsets that each epoch wrote and the log kept, until retention or compaction took them.
    pub kept: BTreeMap<LeaderEpoch, Range<Offset>>,
    /// The epochs that nothing proves to be kept or lost.
    pub unknown: BTreeSet<LeaderEpoch>,
}

/// `may_be_compacted` says that the histories may lack epochs, or start them late.
pub(super) fn trace(leader: &History, replicas: &[&History], noted: &Noted, may_be_compacted: bool) -> Lineage {
    let seen = seen_by_replicas(leader, replicas);
    let first_acks = lowest(noted.acks.iter().map(|(_, ack)| (ack.leader_epoch, ack.start)));
    // An epoch's first acknowledgement stands in for a start that its leader did not note.
    let mut noted_starts = first_acks.clone();
    noted_starts.extend(noted.epochs.iter().map(|(&epoch, start)| (epoch, start.offset)));
    let starts = lowest(noted_starts.into_iter().chain(seen.clone()));

    let mut lineage = Lineage::default();
    // Where the epoch that is sought ends, and which it is, if the one after it says.
    let (mut end, mut expected) = (leader.log_end, None);
    for (&epoch, &start) in starts.iter().rev().filter(|&(_, &start)| start < leader.log_end) {
        // An epoch of which nothing else is known cannot say what it followed.
        expected = expected.filter(|&expected| expected <= epoch);
        if !seen.contains_key(&epoch) && expected != Some(epoch) {
            let is_shown_by_the_log = end > leader.log_start && (!may_be_compacted || end == leader.log_end);
            if start >= end || expected.is_some() || is_shown_by_the_log {
                continue;
            }
            if end > leader.log_start {
                lineage.unknown.extend(first_acks.contains_key(&epoch).then_some(epoch));
                continue;
            }
            // Retention had emptied the log, so it went on from the last epoch to write below `end`.
        }
        lineage.kept.insert(epoch, start.min(end)..end);
        end = start.min(end);
        expected = noted.epochs.get(&epoch).and_then(|start| start.follows);
    }
    lineage
}

/// The offsets that no segment of the leader holds, although nothing removed them on purpose.
pub(super) fn missing(leader: &History, noted: &Noted, lineage: &Lineage) -> Vec<Range<Offset>> {
    // Version 1 of the journals noted neither epochs nor removals.
    let Some(noted_since) = noted.epochs.values().map(|start| start.offset).min() else { return Vec::new() };
    let absent = std::iter::once(Offset(0)..leader.log_start).chain(leader.missing.iter().cloned());
    // After a loss, a later epoch may have used the same offsets again. An earlier removal does not cover those.
    let removed_below = noted.removals.iter().map(|(&epoch, &below)| {
        let next = lineage.kept.range(epoch.next()..).find(|(_, offsets)| !offsets.is_empty());
        next.map_or(below, |(_, offsets)| below.min(offsets.start))
    });
    let from = removed_below.fold(noted_since, Offset::max);
    absent.map(|gap| gap.start.max(from)..gap.end).filter(|gap| !gap.is_empty()).collect()
}

/// Two logs that share an epoch share all that came before it, so followers can fill in what the leader lacks.
fn seen_by_replicas(leader: &History, replicas: &[&History]) -> BTreeMap<LeaderEpoch, Offset> {
    let shared = |replica: &History| {
        let is_shared = |&(epoch, _): &(LeaderEpoch, Offset)| leader.epochs.iter().any(|&(own, _)| own == epoch);
        let count = replica.epochs.iter().rposition(is_shared).map_or(0, |last| last + 1);
        replica.epochs[..count].to_vec()
    };
    lowest(leader.epochs.iter().copied().chain(replicas.iter().flat_map(|replica| shared(replica))))
}

fn lowest(known: impl IntoIterator<Item = (LeaderEpoch, Offset)>) -> BTreeMap<LeaderEpoch, Offset> {
    let mut starts = BTreeMap::new();
    for (epoch, offset) in known {
        starts.entry(epoch).and_modify(|start: &mut Offset| *start = offset.min(*start)).or_insert(offset);
    }
    starts
}

#[cfg(test)]
mod tests {
    use tercet_ids::{BrokerId, TopicPartition, Uuid};
    use tercet_proto::audit::{Ack, EpochStart};

    use super::*;

    /// The log ends at 12, and may be compacted. Each of `began` is an epoch, its start and the epoch that it
    /// follows. With `acks_only`, as in a journal of version 1, only the first acknowledgement of each is known.
    fn traced(log_start: i64, history: &[(i32, i64)], began: &[(i32, i64, i32)], acks_only: bool) -> String {
        let log = History {
            partition: TopicPartition::new("orders", 0),
            topic_id: Uuid::ZERO,
            log_start: Offset(log_start),
            high_watermark: Offset(12),
            log_end: Offset(12),
            epochs: history.iter().map(|&(epoch, start)| (LeaderEpoch(epoch), Offset(start))).collect(),
            cleaned_to: None,
            missing: Vec::new(),
            last_stable_offset: Offset(12),
            open_transactions: Vec::new(),
        };
        let mut noted = Noted::default();
        for &(epoch, start, follows) in began {
            let (leader_epoch, start, partition) = (LeaderEpoch(epoch), Offset(start), (Uuid::ZERO, 0));
            let ack =
                Ack { partition, leader_epoch, acks: 1, start, end: start + 1, records: 1, first_ms: 0, last_ms: 0 };
            noted.acks.push((BrokerId(1), ack));
            let began = EpochStart { offset: start, follows: LeaderEpoch::from_wire(follows) };
            noted.epochs.extend((!acks_only).then_some((leader_epoch, began)));
        }
        let Lineage { kept, unknown } = trace(&log, &[], &noted, true);
        let kept = kept.iter().map(|(epoch, range)| format!("{epoch}:{}..{}", range.start, range.end));
        Vec::from_iter(kept.chain(unknown.iter().map(|epoch| format!("{epoch}?")))).join(" ")
    }

    #[test]
    fn the_journals_restore_what_retention_and_compaction_hid() {
        let straight = [(0, 0, -1), (1, 4, 0), (2, 8, 1)];
        assert_eq!(traced(0, &[(2, 11)], &straight, false), "0:0..4 1:4..8 2:8..12");
        assert_eq!(traced(10, &[(2, 10)], &straight, false), "0:0..4 1:4..8 2:8..12");
        assert_eq!(traced(12, &[(3, 12)], &straight, false), "0:0..4 1:4..8 2:8..12");
        assert_eq!(traced(10, &[(2, 10)], &straight, true), "0:0..4 1:4..8 2:8..12");
        assert_eq!(traced(0, &[(0, 1), (2, 11)], &straight, true), "0:0..8 2:8..12 1?");
    }

    #[test]
    fn an_epoch_that_the_next_leader_did_not_follow_is_not_kept() {
        let bypassed = [(0, 0, -1), (1, 4, 0), (2, 8, 0)];
        assert_eq!(traced(0, &[(2, 11)], &bypassed, false), "0:0..8 2:8..12");
        assert_eq!(traced(10, &[(2, 10)], &bypassed, false), "0:0..8 2:8..12");
        assert_eq!(traced(0, &[(0, 0), (2, 12)], &bypassed[..2], false), "0:0..12");
    }
}
