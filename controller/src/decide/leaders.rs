//! Elections across all partitions, when a broker comes or goes or a timer fires.

use tercet_ids::BrokerId;
use tercet_proto::metadata::Partition;

use super::Draft;
use super::partition::{Change, Choice, Policy};

/// Takes a broker out of every ISR, and so out of every leadership.
pub(super) fn withdraw(draft: &mut Draft<'_>, broker: BrokerId, cause: &str) {
    draft.change_partitions(|state| state.isr.contains(&broker), |state, policy| without(state, broker, policy), cause);
}

/// As [`withdraw`], and out of the eligible replicas too: its log may be shorter than it was.
pub(super) fn distrust(draft: &mut Draft<'_>, broker: BrokerId, cause: &str) {
    draft.change_partitions(
        |state| state.isr.contains(&broker) || state.elr.contains(&broker),
        |state, policy| Change { lost_data: Some(broker), ..without(state, broker, policy) },
        cause,
    );
}

fn without(state: &Partition, broker: BrokerId, policy: Policy) -> Change {
    let isr = state.isr.iter().copied().filter(|&member| member != broker).collect();
    Change { isr: Some(isr), choice: policy.choice(), ..Change::default() }
}

pub fn elect_for_leaderless(draft: &mut Draft<'_>, cause: &str) {
    let change = |_: &Partition, policy: Policy| Change { choice: policy.choice(), ..Change::default() };
    draft.change_partitions(|state| state.leader.is_none(), change, cause);
}

/// Gives each partition back to its first replica, where that one is in sync.
pub fn rebalance(draft: &mut Draft<'_>) {
    draft.change_partitions(
        |state| state.leader != state.replicas.first().copied(),
        |_, _| Change { choice: Choice::Preferred, ..Change::default() },
        "it is the preferred replica, and auto.leader.rebalance.enable is on",
    );
}
