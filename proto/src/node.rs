//! What a supervisor can ask of a node.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerEpoch, BrokerId, ControllerId, LeaderEpoch, Offset, TopicPartition, Uuid};

use crate::convert::{BadMessage, Convert, scalar, wrapper};
use crate::metadata::Image;
use crate::rules::Rule;
use crate::security::SecurityFault;
use crate::transactions::OpenTransaction;
use crate::{enumeration, message, method, oneof, pb};

/// A node's name, which prints, parses and serialises as `broker-1` or `controller-2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum NodeId {
    Broker(BrokerId),
    Controller(ControllerId),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a node; write broker-N or controller-N")]
pub struct BadNodeName(pub String);

#[derive(Clone, Copy, Debug, Default)]
pub struct StatusRequest {
    pub with_image: bool,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub node: NodeId,
    /// New at each start of the process.
    pub incarnation: Uuid,
    /// The metadata that the node has applied and, if a broker, acts on.
    pub metadata_offset: u64,
    pub image: Option<Arc<Image>>,
    pub role: Role,
}

#[derive(Clone, Debug)]
pub enum Role {
    Broker { state: BrokerState, epoch: Option<BrokerEpoch> },
    Controller { active: bool, term: u64, leader: Option<ControllerId>, joining: Option<Joining> },
}

/// A controller that started with an empty directory, and is not a voter yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Joining {
    pub stage: JoinStage,
    /// Completes a sentence that begins with the controller's name.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinStage {
    /// It has only just begun to ask the other controllers what they hold.
    Asking,
    /// For a controller to answer, or for the log to be copied.
    Waiting,
    /// Too many directories are empty, and only a person can mend that.
    Stuck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerState {
    /// Registering, or catching up with the metadata.
    Starting,
    /// Accepting clients.
    Running,
    ShuttingDown,
}

#[derive(Clone, Debug, Default)]
pub struct ReplicasRequest {
    /// `None` for all topics.
    pub topic: Option<String>,
    pub with_segments: bool,
}

/// One replica, as its own broker sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaView {
    pub partition: TopicPartition,
    pub is_leader: bool,
    pub leader_epoch: LeaderEpoch,
    pub log_start: Offset,
    pub high_watermark: Offset,
    /// On a new leader, until its high watermark is known to be no lower than its predecessor's (KIP-207).
    pub high_watermark_may_trail: bool,
    pub last_stable_offset: Offset,
    /// The oldest hundred.
    pub open_transactions: Vec<OpenTransaction>,
    pub log_end: Offset,
    pub segments: Vec<SegmentView>,
    /// Why the replica no longer serves or fetches, if it does not.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentView {
    pub base_offset: Offset,
    /// The size of the `.log` file.
    pub bytes: u64,
}

/// The faults that a broker applies to itself. Sent whole; in force when the call returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Faults {
    pub stalls: Vec<Stall>,
    pub rules: Vec<Rule>,
    pub security: Vec<SecurityFault>,
}

/// The broker does not fetch these partitions as a follower.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stall {
    pub id: u64,
    /// `None` for all topics.
    pub topic: Option<String>,
    /// `None` for all partitions.
    pub partition: Option<i32>,
}

impl Stall {
    pub fn covers(&self, name: &TopicPartition) -> bool {
        self.topic.as_ref().is_none_or(|topic| *topic == name.topic)
            && self.partition.is_none_or(|partition| partition == name.partition)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Broker(id) => format!("broker-{id}"),
            Self::Controller(id) => format!("controller-{id}"),
        })
    }
}

impl FromStr for NodeId {
    type Err = BadNodeName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let node = match text.split_once('-') {
            Some(("broker", id)) => id.parse().ok().and_then(BrokerId::from_wire).map(Self::Broker),
            Some(("controller", id)) => id.parse().ok().and_then(ControllerId::from_wire).map(Self::Controller),
            _ => None,
        };
        node.ok_or_else(|| BadNodeName(text.to_owned()))
    }
}

impl From<NodeId> for String {
    fn from(node: NodeId) -> String {
        node.to_string()
    }
}

impl TryFrom<String> for NodeId {
    type Error = BadNodeName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

scalar!(NodeId as String, |it| it.to_string(), |it| it.parse().ok(););

method!(StatusRequest => Status, as pb::StatusRequest);
message!(StatusRequest as pb::StatusRequest { with_image });
message!(Status as pb::StatusResponse { node, incarnation, metadata_offset, image, role });
oneof!(Role as pb::status_response::Role {
    Broker { state, epoch } in pb::BrokerRole,
    Controller { active, term, leader, joining } in pb::ControllerRole,
});
message!(Joining as pb::Joining { stage, reason });
enumeration!(JoinStage as pb::JoinStage { Asking, Waiting, Stuck });
enumeration!(BrokerState as pb::BrokerState { Starting, Running, ShuttingDown });

method!(ReplicasRequest => Vec<ReplicaView>, as pb::ReplicasRequest);
message!(ReplicasRequest as pb::ReplicasRequest { topic, with_segments });
wrapper!(Vec<ReplicaView> as pb::ReplicasResponse { replicas });
message!(ReplicaView as pb::ReplicaView {
    partition, is_leader, leader_epoch, log_start, high_watermark, high_watermark_may_trail, log_end, segments, failure,
    last_stable_offset, open_transactions,
});
message!(SegmentView as pb::SegmentView { base_offset, bytes });

method!(Faults => (), as pb::Faults);
message!(Faults as pb::Faults { stalls, rules, security });
message!(Stall as pb::Stall { id, topic, partition });
