//! What can be asked of the control API.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_settings::Overrides;

/// How long a wait lasts when it names no `timeout_ms`.
pub const WAIT_DEFAULT: Duration = Duration::from_secs(30);
pub const WAIT_MAX: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplicasQuery {
    pub topic: String,
}

impl ReplicasQuery {
    pub fn of(topic: &str) -> Self {
        Self { topic: topic.to_owned() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsQuery {
    /// Only events numbered above this. To resume, pass the last page's `last`.
    pub after: u64,
    /// How long to wait if there are none yet; a minute at most.
    pub wait_ms: u64,
    /// Begin no further back than so many of the events asked for.
    pub tail: Option<u64>,
    /// Only events about this topic and its partitions.
    pub topic: Option<String>,
    /// Only events about this group, and the partition that holds its offsets.
    pub group: Option<String>,
    /// A target. Only events that its node saw, or that are about it.
    pub node: Option<String>,
    /// Only events of these types, with commas between them.
    pub r#type: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateTopic {
    pub name: String,
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    /// Each partition's replicas, in place of the two counts.
    #[serde(default)]
    #[schemars(with = "Vec<Vec<i32>>")]
    pub assignment: Vec<Vec<BrokerId>>,
    /// Topic settings, by Kafka's names.
    #[serde(default)]
    pub configs: Overrides,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitHealthy {
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

/// Takes exactly one of `members`, `size` and `without`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitIsr {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    /// The whole ISR, in any order.
    #[schemars(with = "Option<Vec<i32>>")]
    pub members: Option<Vec<BrokerId>>,
    pub size: Option<usize>,
    #[schemars(with = "Option<i32>")]
    pub without: Option<BrokerId>,
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitLeader {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    /// A broker that does not count.
    #[schemars(with = "Option<i32>")]
    pub not: Option<BrokerId>,
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitOffset {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    /// The wait ends when the leader has reached this or passed it.
    #[schemars(with = "i64")]
    pub offset: Offset,
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WaitHighWatermark(pub WaitOffset);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WaitLogStart(pub WaitOffset);

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusQuery {}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FaultsQuery {}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keep {}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shutdown {}
