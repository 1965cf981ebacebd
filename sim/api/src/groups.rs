//! What the control API is asked, and answers, about consumer groups.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, Offset, TopicPartition};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Evict {
    pub group: String,
    /// Only the member with this member, instance or client id
    #[arg(long)]
    pub member: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evicted {
    pub group: String,
    #[schemars(with = "i32")]
    pub coordinator: BrokerId,
    /// Member ids.
    pub evicted: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitGroup {
    pub group: String,
    /// The wait ends when the group is stable with exactly so many.
    pub members: usize,
    #[schemars(range(max = super::WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GroupSettled {
    pub waited_ms: u64,
    pub group: String,
    #[schemars(with = "Option<i32>")]
    pub coordinator: Option<BrokerId>,
    /// Kafka's name for it: `Stable`, or `Empty` with no members.
    pub state: String,
    pub generation: i32,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitLag {
    pub group: String,
    /// The wait ends when the group's whole lag is this or less.
    pub lag: u64,
    #[schemars(range(max = super::WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lag {
    pub waited_ms: u64,
    pub group: String,
    pub lag: u64,
    /// Every partition of each topic that the group subscribes to, or has committed an offset in.
    pub partitions: Vec<PartitionLag>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionLag {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    /// With none, the lag counts from the log start.
    #[schemars(with = "Option<i64>")]
    pub committed: Option<Offset>,
    #[schemars(with = "i64")]
    pub high_watermark: Offset,
    /// Markers and aborted records right behind the committed offset do not count, since no consumer commits them.
    pub lag: u64,
}
