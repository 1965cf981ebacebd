//! Which leader epochs a compacted log descends from.
//!
//! A replica that copied a compacted log never saw the batches that began some epochs, so its history has
//! those epochs late, or not at all. Two logs that share an epoch share all that came before it, and so
//! other witnesses can fill that in.

use std::collections::BTreeMap;
use std::ops::Range;

use tercet_ids::{LeaderEpoch, Offset};
use tercet_proto::audit::History;

/// For each epoch, the lowest offset that is known to be its own.
pub(super) type Starts = BTreeMap<LeaderEpoch, Offset>;

pub(super) fn lowest(known: impl IntoIterator<Item = (LeaderEpoch, Offset)>) -> Starts {
    let mut starts = Starts::new();
    for (epoch, offset) in known {
        starts.entry(epoch).and_modify(|start| *start = offset.min(*start)).or_insert(offset);
    }
    starts
}

/// The leader's history, with the epochs that the `replicas` saw, each beginning no later than `starts` says.
pub(super) fn restore(leader: &History, replicas: &[&History], starts: &Starts) -> History {
    let shared = |replica: &History| {
        let is_shared = |&(epoch, _): &(LeaderEpoch, Offset)| leader.epochs.iter().any(|&(own, _)| own == epoch);
        replica.epochs[..replica.epochs.iter().rposition(is_shared).map_or(0, |last| last + 1)].to_vec()
    };
    let seen = leader.epochs.iter().copied().chain(replicas.iter().flat_map(|replica| shared(replica)));
    let (mut epochs, mut next) = (Vec::from_iter(lowest(seen)), leader.log_end);
    for (epoch, start) in epochs.iter_mut().rev() {
        next = next.min(*start).min(starts.get(epoch).copied().unwrap_or(next));
        *start = next;
    }
    History { epochs, ..leader.clone() }
}

/// The acknowledged epochs that `log` lacks but compaction may have hidden, and where each would lie.
pub(super) fn doubts(log: &History, acked: &Starts, cleaned_to: Offset) -> Vec<(LeaderEpoch, Range<Offset>)> {
    let doubt = |(&epoch, &first): (&LeaderEpoch, &Offset)| {
        let next = log.epochs.iter().find(|&&(other, _)| other >= epoch);
        let range = first.max(log.log_start)..next.map_or(log.log_end, |&(_, start)| start);
        let absent = next.is_none_or(|&(other, _)| other != epoch);
        (absent && !range.is_empty() && range.end <= cleaned_to).then_some((epoch, range))
    };
    acked.iter().filter_map(doubt).collect()
}
