//! Which acknowledged records a leader lacks, and since when.

use std::ops::Range;

use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition};
use tercet_proto::audit::{Ack, History};
use tercet_proto::events::EventKind;

use crate::control::{Loss, NumberedEvent};

/// With the broker that gave it.
pub(super) type Acked = (BrokerId, Ack);

/// How many records were looked for, and the runs of them that `log` lacks.
pub(super) fn find(mut acks: Vec<Acked>, log: &History) -> (u64, Vec<Loss>) {
    acks.sort_by_key(|(_, ack)| (ack.leader_epoch, ack.base_offset));
    // An idempotent producer's retry is acknowledged again.
    acks.dedup_by_key(|(_, ack)| (ack.leader_epoch, ack.base_offset));
    let (mut sought, mut losses) = (0, Vec::<Loss>::new());
    for (broker, ack) in acks {
        let (start, end) =
            (ack.base_offset.0.max(log.log_start.0), ack.base_offset.0.saturating_add(ack.records.into()));
        let held = held_in(ack.leader_epoch, log);
        let acks = if ack.acks == 1 { "1" } else { "all" };
        sought += end.saturating_sub(start).max(0) as u64;
        for gone in [start..end.min(held.start), start.max(held.end)..end].into_iter().filter(|gone| !gone.is_empty()) {
            let (records, last_offset) = (gone.end.abs_diff(gone.start), Offset(gone.end - 1));
            match losses.last_mut() {
                Some(run)
                    if (run.leader_epoch, &*run.acks, run.last_offset.0 + 1)
                        == (ack.leader_epoch, acks, gone.start) =>
                {
                    (run.records, run.last_offset) = (run.records + records, last_offset);
                }
                _ => losses.push(Loss {
                    partition: log.partition.clone(),
                    first_offset: Offset(gone.start),
                    last_offset,
                    records,
                    acks: acks.to_owned(),
                    broker,
                    leader_epoch: ack.leader_epoch,
                    acknowledged_ms: ack.at_ms,
                    event: None,
                    fault: None,
                }),
            }
        }
    }
    (sought, losses)
}

/// The offsets at which the log may hold what was written in `epoch`. Its start is never above its end.
fn held_in(epoch: LeaderEpoch, log: &History) -> Range<i64> {
    let later = log.epochs.partition_point(|&(other, _)| other <= epoch);
    let end = log.epochs.get(later).map_or(log.log_end, |&(_, start)| start).min(log.log_end).0;
    let own = log.epochs[..later].last().filter(|&&(other, _)| other == epoch);
    let start = own.map_or(end, |&(_, start)| start.0.min(end));
    start..end
}

/// What came before is about another topic of this name.
fn since_created<'a>(name: &TopicPartition, events: &'a [NumberedEvent]) -> &'a [NumberedEvent] {
    let created = events.iter().rposition(
        |numbered| matches!(&numbered.event.kind, EventKind::TopicCreated { topic, .. } if *topic == name.topic),
    );
    &events[created.unwrap_or(0)..]
}

/// Where each leader of a partition began to write.
pub(super) fn beginnings(name: &TopicPartition, events: &[NumberedEvent]) -> Vec<(LeaderEpoch, Offset)> {
    let began = |numbered: &NumberedEvent| match &numbered.event.kind {
        EventKind::BecameLeader { partition, leader_epoch, log_end } if partition == name => {
            Some((*leader_epoch, *log_end))
        }
        _ => None,
    };
    since_created(name, events).iter().filter_map(began).collect()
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
    use tercet_ids::Uuid;

    use super::*;

    /// The log runs from 2 to 12: epoch 0 up to 6, and then epoch 3. Each ack is an epoch, a base offset and a count.
    fn lost(acks: &[(i32, i64, i32)]) -> Vec<(i64, i64)> {
        let log = History {
            partition: TopicPartition::new("orders", 0),
            topic_id: Uuid::ZERO,
            log_start: Offset(2),
            high_watermark: Offset(12),
            log_end: Offset(12),
            epochs: vec![(LeaderEpoch(0), Offset(2)), (LeaderEpoch(3), Offset(6))],
            cleaned_to: None,
        };
        let ack = |&(epoch, base, records): &(i32, i64, i32)| {
            let (base_offset, leader_epoch) = (Offset(base), LeaderEpoch(epoch));
            (
                BrokerId(1),
                Ack { topic_id: Uuid::ZERO, partition: 0, base_offset, records, leader_epoch, acks: 1, at_ms: 0 },
            )
        };
        let (_, losses) = find(acks.iter().map(ack).collect(), &log);
        losses.iter().map(|loss| (loss.first_offset.0, loss.last_offset.0)).collect()
    }

    #[test]
    fn a_record_is_lost_if_its_offset_is_missing_or_has_another_epoch() {
        assert_eq!(lost(&[(0, 0, 6), (3, 6, 6)]), []);
        assert_eq!(lost(&[(0, 4, 3), (0, 7, 2), (0, 7, 2)]), [(6, 8)]);
        assert_eq!(lost(&[(1, 4, 4)]), [(4, 7)]);
        assert_eq!(lost(&[(3, 10, 4)]), [(12, 13)]);
        assert_eq!(lost(&[(1, 0, 2)]), []);
    }
}
