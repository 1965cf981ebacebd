//! What a cluster must keep to. `docs/simulation.md` says when each holds.

use serde::Serialize;
use tercet_api::{Checked, Divergence, TransactionProblem};
use tercet_ids::TopicPartition;

use crate::audit::report;

/// The names are public. Violations are listed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Property {
    CommittedOffsetsHold,
    CompactionKeepsLatest,
    CopiedExactlyOnce,
    HighWatermarkNeverFalls,
    LastStableOffsetCatchesUp,
    NoAcknowledgedRecordLost,
    NoDuplicateOrReordering,
    NodesKeepRunning,
    OneLeaderPerEpoch,
    OneOwnerPerPartition,
    OneRecordPerOffset,
    QueuedRecordsAreDelivered,
    RecoversOnceHealed,
    ReplicasAgree,
    RetentionTakesWholeEligibleSegments,
    TransactionsAreAtomic,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub property: Property,
    pub detail: String,
}

/// The first of each kind of fault that `check` found in the partitions of which `counts` holds.
pub(crate) fn violations_in(checked: &Checked, counts: impl Fn(&TopicPartition) -> bool) -> Vec<Violation> {
    let lost = checked.lost.iter().find(|it| counts(&it.partition)).map(|loss| Violation {
        property: Property::NoAcknowledgedRecordLost,
        detail: format!("in {}, `check` misses offsets {} to {}", loss.partition, loss.first_offset, loss.last_offset),
    });
    let diverged = checked.diverged.iter().find(|it| counts(&it.partition));
    let diverged = diverged.map(|Divergence { partition, broker, leader, from, to }| Violation {
        property: Property::ReplicasAgree,
        detail: format!(
            "in {partition}, broker-{broker} differs from its leader, broker-{leader}, between {from} and {to}"
        ),
    });
    let broken = checked.broken_transactions.iter().filter(|it| counts(&it.partition)).map(|it| Violation {
        property: match it.problem {
            TransactionProblem::Hanging => Property::LastStableOffsetCatchesUp,
            TransactionProblem::Torn | TransactionProblem::Misindexed => Property::TransactionsAreAtomic,
        },
        detail: report::broken(it).trim_end().to_owned(),
    });
    lost.into_iter().chain(diverged).chain(broken).collect()
}
