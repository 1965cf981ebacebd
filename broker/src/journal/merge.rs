//! Keeps a journal small without forgetting any write.
//!
//! Consecutive batches of one leader epoch become one range. Writes with other `acks` leave holes
//! between ranges, and when there are too many, the older ranges are joined across their holes. A log
//! only ever loses the end of an epoch, so the last offset of a joined range still shows whether any
//! of it was lost. Only the count of such a loss becomes a lower bound.

use tercet_proto::audit::{Ack, Journal};
use tercet_proto::metadata::Image;

/// How many of the newest ranges stay as they are, whatever the holes.
pub(super) const EXACT_RANGES: usize = 16_384;

pub(super) fn shrink(journal: &mut Journal, image: &Image) {
    let is_deleted = |topic| image.deleted_topics.contains(&topic);
    journal.topics.retain(|&topic, _| !is_deleted(topic));
    journal.epochs.retain(|&((topic, _), _), _| !is_deleted(topic));
    journal.removals.retain(|&((topic, _), _), _| !is_deleted(topic));
    journal.markers_by_hand.retain(|&((topic, _), _)| !is_deleted(topic));
    journal.gaps.retain(|&(topic, _), _| !is_deleted(topic));
    journal.cleaned_to.retain(|&(topic, _), _| !is_deleted(topic));
    journal.acks.retain(|ack| !is_deleted(ack.partition.0));

    let acks = &mut journal.acks;
    join(acks, |ack, next| next.start <= ack.end && ack.is_exact() && next.is_exact());
    if acks.len() > EXACT_RANGES {
        acks.sort_by_key(|ack| (ack.last_ms, ack.start));
        let newest = acks.split_off(acks.len() - EXACT_RANGES);
        join(acks, |_, _| true);
        acks.extend(newest);
    }

    for &Ack { partition: (topic, _), .. } in &journal.acks {
        if !journal.topics.contains_key(&topic) {
            journal.topics.extend(super::name_of(image, topic).map(|name| (topic, name)));
        }
    }
}

fn join(acks: &mut Vec<Ack>, may_join: impl Fn(&Ack, &Ack) -> bool) {
    acks.sort_by_key(Ack::sort_key);
    acks.dedup_by(|next, ack| {
        let joins = ack.is_like(next) && may_join(ack, next);
        if joins {
            ack.absorb(next);
        }
        joins
    });
}
