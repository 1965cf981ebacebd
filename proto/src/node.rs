//! What a supervisor can ask of a node.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerEpoch, BrokerId, ControllerId, LeaderEpoch, Offset, TopicPartition, Uuid};

use crate::events::Event;
use crate::json_method;
use crate::metadata::Image;
use crate::rules::Rule;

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

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StatusRequest {
    pub with_image: bool,
}
json_method!("/tercet.v1.Node/Status", StatusRequest => Status);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub node: NodeId,
    /// New at each start of the process.
    pub incarnation: Uuid,
    /// The metadata that the node has applied and, if a broker, acts on.
    pub metadata_offset: u64,
    pub image: Option<Arc<Image>>,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Broker { state: BrokerState, epoch: Option<BrokerEpoch> },
    Controller { active: bool, term: u64, leader: Option<ControllerId>, joining: Option<Joining> },
}

/// A controller that started with an empty directory, and is not a voter yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Joining {
    pub stage: JoinStage,
    /// Completes a sentence that begins with the controller's name.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JoinStage {
    /// It has only just begun to ask the other controllers what they hold.
    Asking,
    /// For a controller to answer, or for the log to be copied.
    Waiting,
    /// Too many directories are empty, and only a person can mend that.
    Stuck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrokerState {
    /// Registering, or catching up with the metadata.
    Starting,
    /// Accepting clients.
    Running,
    ShuttingDown,
}

/// Answers when the node has events numbered above `after`, or when the wait is over.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct EventsRequest {
    /// The stream that `after` counts in. If it is not the node's, `after` is taken as 0.
    pub stream: Uuid,
    pub after: u64,
    pub max_wait_ms: u64,
}
json_method!("/tercet.v1.Node/Events", EventsRequest => EventPage);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventPage {
    /// New at each start of the process.
    pub stream: Uuid,
    /// The `after` of the next request.
    pub last: u64,
    /// How many events were no longer held.
    pub missed: u64,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReplicasRequest {
    /// `None` for all topics.
    pub topic: Option<String>,
    pub with_segments: bool,
}
json_method!("/tercet.v1.Node/Replicas", ReplicasRequest => Vec<ReplicaView>);

/// One replica, as its own broker sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplicaView {
    pub partition: TopicPartition,
    pub is_leader: bool,
    pub leader_epoch: LeaderEpoch,
    pub log_start: Offset,
    pub high_watermark: Offset,
    /// On a new leader, until its high watermark is known to be no lower than its predecessor's (KIP-207).
    #[serde(default)]
    pub high_watermark_may_trail: bool,
    pub log_end: Offset,
    pub segments: Vec<SegmentView>,
    /// Why the replica no longer serves or fetches, if it does not.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentView {
    pub base_offset: Offset,
    /// The size of the `.log` file.
    pub bytes: u64,
}

/// The faults that a broker applies to itself. Sent whole; in force when the call returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Faults {
    pub stalls: Vec<Stall>,
    pub rules: Vec<Rule>,
}
json_method!("/tercet.v1.Node/SetFaults", Faults => ());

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
