//! What `check` is asked, and what it answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition};

use super::{BrokenTransaction, NumberedEvent};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct CheckRequest {
    /// Pass without comparing the replicas on these brokers, if they are down, as in 3 or 2,3
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    pub expect_down: Vec<String>,
    /// First forget all writes so far, and any loss among them. Every broker must be running
    #[arg(long)]
    pub forget: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// Nothing is lost, diverged or broken, and all was judged but the replicas on brokers that were expected to be down.
    pub ok: bool,
    /// Everything could be judged, from whole journals.
    pub complete: bool,
    pub partitions: u64,
    /// How many acknowledged records of producers were looked for.
    pub acknowledged: u64,
    /// Likewise those of internal topics, such as the offsets that groups committed.
    pub acknowledged_internal: u64,
    pub lost_records: u64,
    /// The first thousand runs of them.
    pub lost: Vec<Loss>,
    pub diverged: Vec<Divergence>,
    pub broken_transactions: Vec<BrokenTransaction>,
    pub unjudged: Vec<Unjudged>,
    /// The brokers whose journals lack some of what they acknowledged.
    #[schemars(with = "Vec<i32>")]
    pub incomplete_journals: Vec<BrokerId>,
    /// All this for a person to read.
    pub text: String,
}

/// Consecutive records that were acknowledged, and that the leader no longer has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    #[schemars(with = "i64")]
    pub first_offset: Offset,
    /// Inclusive.
    #[schemars(with = "i64")]
    pub last_offset: Offset,
    pub records: u64,
    /// If not, the journal had joined writes that were not consecutive, and `records` is a lower bound.
    pub exact: bool,
    /// `1` or `all`.
    pub acks: String,
    /// Who acknowledged them.
    #[schemars(with = "i32")]
    pub broker: BrokerId,
    #[schemars(with = "i32")]
    pub leader_epoch: LeaderEpoch,
    /// When the first was acknowledged, in milliseconds since 1970.
    pub acknowledged_ms: i64,
    /// The whole topic is gone from the metadata, though it was never deleted.
    pub topic_vanished: bool,
    /// The leader wrote or copied them, and their segment file has since been removed or cut short.
    pub segment_missing: bool,
    /// The election of a leader that lacked them, unless it is no longer among the events held.
    pub event: Option<NumberedEvent>,
    /// The `powercut` or `wipe` that struck that leader in between, if one did.
    pub fault: Option<NumberedEvent>,
}

/// A replica that differs from the leader somewhere in a range which both take for committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Divergence {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    #[schemars(with = "i32")]
    pub broker: BrokerId,
    #[schemars(with = "i32")]
    pub leader: BrokerId,
    #[schemars(with = "i64")]
    pub from: Offset,
    /// Exclusive.
    #[schemars(with = "i64")]
    pub to: Offset,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unjudged {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    /// The replica that could not be compared; null if the whole partition could not be judged.
    #[schemars(with = "Option<i32>")]
    pub broker: Option<BrokerId>,
    pub reason: String,
    /// Its broker is away, as `expect_down` said that it would be.
    pub expected: bool,
}
