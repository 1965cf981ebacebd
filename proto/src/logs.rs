//! What a supervisor can have done to the logs, and ask about them.

use serde::{Deserialize, Serialize};
use tercet_ids::{Offset, TopicPartition};
use tercet_settings::Overrides;

use crate::convert::{fallible, wrapper};
use crate::node::SegmentView;
use crate::{enumeration, message, method, pb};

/// Asks a broker to work on its replicas now. It answers when that is done, with one item for each.
#[derive(Clone, Debug)]
pub struct MaintainLogsRequest {
    /// `None` for all topics.
    pub topic: Option<String>,
    pub task: MaintenanceTask,
    /// The broker first waits to have applied this much metadata, such as a warp.
    pub metadata_offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaintenanceTask {
    /// Seal the active segment, unless it is empty.
    Roll,
    /// Make one pass of the cleaner, even with nothing dirty.
    Compact,
    /// Check retention.
    Retain,
    /// Run retention and the cleaner, by their ordinary rules, until they have nothing left to do.
    Settle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaintainedLog {
    pub partition: TopicPartition,
    pub before: Vec<SegmentView>,
    pub after: Vec<SegmentView>,
    pub log_start: Offset,
    /// By compaction.
    pub records_removed: u64,
    /// Why the task could not be done, if it could not.
    pub failure: Option<String>,
}

/// Asks the active controller to age all that is stored. The answer is the metadata offset of the
/// warp, or `None` from a controller that is not active.
#[derive(Clone, Copy, Debug)]
pub struct WarpRequest {
    pub by_ms: i64,
    /// The instant up to which stamps are aged. Asking twice with the same one warps once.
    pub at_ms: i64,
}

/// Asks a broker why its replicas of a topic are as they are. The error says what is wrong with `with`.
#[derive(Clone, Debug)]
pub struct WhyRequest {
    pub topic: String,
    pub partition: Option<i32>,
    /// Topic settings to suppose, without making them.
    pub with: Overrides,
}

/// Every text is one or more whole sentences.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reasons {
    pub partition: TopicPartition,
    pub is_leader: bool,
    pub segments: Vec<SegmentReason>,
    /// About the log as a whole, the likeliest culprit first.
    pub notes: Vec<String>,
    /// From the leader only: why each replica is in or out of the ISR.
    pub isr: Vec<String>,
    /// Why the high watermark stands where it does.
    pub high_watermark: String,
    /// From the leader only: what each share group has in flight.
    pub share_groups: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentReason {
    pub base_offset: Offset,
    pub bytes: u64,
    /// Retention would delete it at its next check.
    pub goes_now: bool,
    /// Why it is still there, and when that will change.
    pub text: String,
}

method!(MaintainLogsRequest => Vec<MaintainedLog>, as pb::MaintainLogsRequest);
message!(MaintainLogsRequest as pb::MaintainLogsRequest { topic, task, metadata_offset });
enumeration!(MaintenanceTask as pb::MaintenanceTask { Roll, Compact, Retain, Settle });
wrapper!(Vec<MaintainedLog> as pb::MaintainLogsResponse { logs });
message!(MaintainedLog as pb::MaintainedLog { partition, before, after, log_start, records_removed, failure });

method!(WarpRequest => Option<u64>, as pb::WarpRequest);
message!(WarpRequest as pb::WarpRequest { by_ms, at_ms });
wrapper!(Option<u64> as pb::WarpResponse { metadata_offset });

method!(WhyRequest => Result<Vec<Reasons>, String>, as pb::WhyRequest);
message!(WhyRequest as pb::WhyRequest { topic, partition, with });
fallible!(Vec<Reasons> as pb::WhyResponse { replicas });
message!(Reasons as pb::Reasons { partition, is_leader, segments, notes, isr, high_watermark, share_groups });
message!(SegmentReason as pb::SegmentReason { base_offset, bytes, goes_now, text });
