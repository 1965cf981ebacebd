//! What a cluster must keep to. `docs/simulation.md` says when each holds.

use serde::Serialize;
use tercet_api::{Checked, Divergence};
use tercet_ids::TopicPartition;

/// The names are public. Violations are listed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Property {
    CommittedOffsetsHold,
    CompactionKeepsLatest,
    HighWatermarkNeverFalls,
    NoAcknowledgedRecordLost,
    NoDuplicateOrReordering,
    OneLeaderPerEpoch,
    OneRecordPerOffset,
    RecoversOnceHealed,
    ReplicasAgree,
    RetentionTakesWholeEligibleSegments,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub property: Property,
    pub detail: String,
}

/// The first loss and the first divergence that `check` found in the partitions of which `counts` holds.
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
    lost.into_iter().chain(diverged).collect()
}
