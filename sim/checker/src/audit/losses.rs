//! Which acknowledged records a leader lacks, and since when.

use tercet_api::{Loss, NumberedEvent};
use tercet_ids::{BrokerId, LeaderEpoch, TopicPartition};
use tercet_proto::audit::Ack;
use tercet_proto::events::EventKind;

use crate::kept::{Cause, Kept};

/// How many records were looked for, and the runs of them that are lost.
pub(super) fn find(
    partition: &TopicPartition,
    mut acks: Vec<(BrokerId, Ack)>,
    kept: &Kept<LeaderEpoch>,
) -> (u64, Vec<Loss>) {
    acks.sort_by_key(|(_, ack)| ack.sort_key());
    // An idempotent producer's retry is acknowledged again.
    acks.dedup_by(|(_, next), (_, ack)| {
        let joins = ack.is_like(next) && next.start < ack.end;
        if joins {
            ack.absorb(next);
        }
        joins
    });

    let mut losses = Vec::<Loss>::new();
    let parts = acks.iter().flat_map(|(broker, ack)| {
        kept.lost(&ack.leader_epoch, ack.start..ack.end).map(move |(lost, cause)| (broker, ack, lost, cause))
    });
    for (broker, ack, lost, cause) in parts {
        let is_whole = lost.start == ack.start;
        let not_acknowledged = (ack.end - ack.start) - ack.records;
        let loss = Loss {
            partition: partition.clone(),
            first_offset: lost.start,
            last_offset: lost.end - 1,
            records: (lost.end - lost.start - not_acknowledged).max(1) as u64,
            exact: ack.is_exact(),
            acks: if ack.acks == 1 { "1" } else { "all" }.to_owned(),
            broker: *broker,
            leader_epoch: ack.leader_epoch,
            acknowledged_ms: if is_whole { ack.first_ms } else { ack.last_ms },
            topic_vanished: false,
            segment_missing: cause == Cause::Missing,
            event: None,
            fault: None,
        };
        match losses.last_mut() {
            Some(run) if is_continued_by(run, &loss) => {
                run.records += loss.records;
                run.last_offset = loss.last_offset;
                run.exact &= loss.exact;
            }
            _ => losses.push(loss),
        }
    }
    losses.sort_by_key(|loss| (loss.leader_epoch, loss.first_offset));
    (acks.iter().map(|(_, ack)| ack.records.unsigned_abs()).sum(), losses)
}

fn is_continued_by(run: &Loss, next: &Loss) -> bool {
    (run.leader_epoch, &run.acks, run.segment_missing) == (next.leader_epoch, &next.acks, next.segment_missing)
        && run.last_offset.next() == next.first_offset
}

/// What came before is about another topic of this name.
fn since_created<'a>(name: &TopicPartition, events: &'a [NumberedEvent]) -> &'a [NumberedEvent] {
    let created = events.iter().rposition(
        |numbered| matches!(&numbered.event.kind, EventKind::TopicCreated { topic, .. } if *topic == name.topic),
    );
    &events[created.unwrap_or(0)..]
}

/// Finds the first later leader that began without the last of the records.
pub(super) fn explain(loss: &mut Loss, events: &[NumberedEvent]) {
    let events = since_created(&loss.partition, events);
    let elections = events.iter().filter_map(|numbered| match &numbered.event.kind {
        EventKind::LeaderElected { partition, leader, leader_epoch, .. } if *partition == loss.partition => {
            (*leader_epoch > loss.leader_epoch).then_some((numbered, *leader, *leader_epoch))
        }
        _ => None,
    });
    let began_short = |epoch: LeaderEpoch| {
        events.iter().any(|numbered| {
            matches!(&numbered.event.kind, EventKind::BecameLeader { partition, leader_epoch, log_end }
                if *partition == loss.partition && *leader_epoch == epoch && *log_end <= loss.last_offset)
        })
    };
    let culprit = elections.clone().find(|&(.., epoch)| began_short(epoch)).or_else(|| elections.clone().next());
    let Some((election, leader, _)) = culprit else { return };
    let damage = [
        format!("powercut broker-{leader}"),
        format!("powercut broker-{leader} --torn"),
        format!("wipe broker-{leader}"),
    ];
    let fault = events.iter().rfind(|numbered| {
        (loss.acknowledged_ms..=election.event.at_ms).contains(&numbered.event.at_ms)
            && matches!(&numbered.event.kind, EventKind::FaultInjected { fault, .. } if damage.contains(fault))
    });
    (loss.event, loss.fault) = (Some(election.clone()), fault.cloned());
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use tercet_ids::{Offset, Uuid};

    use super::*;

    /// Epoch 0 is kept up to offset 6, and then epoch 3 up to 12. Each ack is an epoch, offsets and a count.
    fn lost(acks: &[(i32, Range<i64>, i64)]) -> Vec<(i64, i64, u64)> {
        let kept = [(LeaderEpoch(0), Offset(0)..Offset(6)), (LeaderEpoch(3), Offset(6)..Offset(12))].into();
        let ack = |&(epoch, Range { start, end }, records): &(i32, Range<i64>, i64)| {
            let (partition, leader_epoch, start, end) =
                ((Uuid::ZERO, 0), LeaderEpoch(epoch), Offset(start), Offset(end));
            (BrokerId(1), Ack { partition, leader_epoch, acks: 1, start, end, records, first_ms: 0, last_ms: 0 })
        };
        let (_, losses) = find(
            &TopicPartition::new("orders", 0),
            acks.iter().map(ack).collect(),
            &Kept { by_writer: kept, missing: Vec::new() },
        );
        losses.iter().map(|loss| (loss.first_offset.0, loss.last_offset.0, loss.records)).collect()
    }

    #[test]
    fn a_record_is_lost_if_its_offset_is_missing_or_has_another_epoch() {
        assert_eq!(lost(&[(0, 0..6, 6), (3, 6..12, 6)]), []);
        assert_eq!(lost(&[(0, 4..7, 3), (0, 7..9, 2), (0, 7..9, 2)]), [(6, 8, 3)]);
        assert_eq!(lost(&[(1, 4..8, 4)]), [(4, 7, 4)]);
        assert_eq!(lost(&[(3, 10..14, 4)]), [(12, 13, 2)]);
    }

    #[test]
    fn a_range_with_holes_counts_only_what_must_have_been_lost() {
        assert_eq!(lost(&[(0, 0..6, 2)]), []);
        assert_eq!(lost(&[(0, 0..100, 2)]), [(6, 99, 1)]);
        assert_eq!(lost(&[(0, 0..100, 50)]), [(6, 99, 44)]);
    }
}
