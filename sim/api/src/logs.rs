//! What the control API is asked, and answers, about retention and compaction.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_proto::logs::Reasons;
use tercet_settings::Overrides;

use super::{PartitionStatus, Segment};

/// Ten years, as `10y` is read. Beyond any retention, and far from overflowing a timestamp.
pub const WARP_MAX: Duration = Duration::from_secs(10 * 31_557_600);
/// How long a broker that keeps answering may work on its logs.
pub const MAINTENANCE_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicRequest {
    pub topic: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Roll(pub TopicRequest);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Compact(pub TopicRequest);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Retain(pub TopicRequest);

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WarpBy {
    /// From 1 to [`WARP_MAX`].
    pub by_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// A topic, or else a partition such as `orders-0`, or a group such as `group:billing`.
    pub target: String,
    /// Topic settings to suppose, without making them.
    #[serde(default)]
    pub set: Overrides,
}

/// What `roll`, `compact`, `retain` or `warp` did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// Every replica that was worked on, changed or not, by partition and then by broker.
    pub replicas: Vec<ReplicaChange>,
    pub skipped: Vec<Skipped>,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaChange {
    #[schemars(with = "String")]
    pub partition: TopicPartition,
    #[schemars(with = "i32")]
    pub broker: BrokerId,
    pub before: Vec<Segment>,
    pub after: Vec<Segment>,
    #[schemars(with = "i64")]
    pub log_start: Offset,
    /// By compaction.
    pub records_removed: u64,
    /// Why the work could not be done, if it could not.
    pub failure: Option<String>,
}

/// A broker that was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    #[schemars(with = "i32")]
    pub broker: BrokerId,
    /// As in `broker-3 is down`.
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// Empty if the question was about a group.
    pub topic: String,
    /// About that group, in whole sentences: its state, what it waits for, and where it is behind.
    pub group: Vec<String>,
    /// The settings that were supposed.
    pub set: Overrides,
    pub partitions: Vec<PartitionExplanation>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionExplanation {
    #[serde(flatten)]
    pub status: PartitionStatus,
    /// What no broker can know, such as that another is stalled or dead. Whole sentences.
    pub faults: Vec<String>,
    /// What holds the last stable offset back, since when, and what will free it. A paragraph for each transaction.
    pub transactions: Vec<String>,
    /// From each broker that answered, the leader first.
    pub reasons: Vec<ReplicaReasons>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaReasons {
    #[schemars(with = "i32")]
    pub broker: BrokerId,
    #[serde(flatten)]
    #[schemars(with = "ReasonFields")]
    pub reasons: Reasons,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct ReasonFields {
    partition: String,
    is_leader: bool,
    segments: Vec<SegmentReasonFields>,
    notes: Vec<String>,
    isr: Vec<String>,
    high_watermark: String,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct SegmentReasonFields {
    base_offset: i64,
    bytes: u64,
    goes_now: bool,
    text: String,
}
