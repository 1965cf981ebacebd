//! What can be asked of the control API.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, Offset, TopicPartition};

/// How long a wait lasts when it names no `timeout_ms`.
pub const WAIT_DEFAULT: Duration = Duration::from_secs(30);
pub const WAIT_MAX: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplicasQuery {
    pub topic: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EventsQuery {
    /// Only events numbered above this. To resume, pass the last page's `last`.
    pub after: u64,
    /// How long to wait if there are none yet; a minute at most.
    pub wait_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TargetRequest {
    /// `3`, `broker-3`, `controller-2`, `controller`, `leader:orders-0`, `follower:orders-0` or `followers:orders-0`.
    pub target: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StallRequest {
    pub target: String,
    /// Only this topic.
    pub topic: Option<String>,
    /// Only this partition of `topic`.
    pub partition: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HealRequest {
    /// The fault to lift. With none, all are lifted and every node that is down is started.
    pub id: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitHealthy {
    pub timeout_ms: Option<u64>,
}

/// Takes exactly one of `members`, `size` and `without`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitIsr {
    pub partition: TopicPartition,
    /// The whole ISR, in any order.
    pub members: Option<Vec<BrokerId>>,
    pub size: Option<usize>,
    pub without: Option<BrokerId>,
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitLeader {
    pub partition: TopicPartition,
    /// A broker that does not count.
    pub not: Option<BrokerId>,
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitOffset {
    pub partition: TopicPartition,
    /// The wait ends when the leader has reached this or passed it.
    pub offset: Offset,
    pub timeout_ms: Option<u64>,
}

/// The parameters of a request that takes none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}
