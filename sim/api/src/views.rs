//! What the control API answers.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_faults::Fault;
use tercet_host::Address;
use tercet_ids::{BrokerId, ControllerId, LeaderEpoch, Offset, Uuid};
use tercet_proto::events::Event;

use super::OpenTransaction;

/// Where a cluster is and what it is made of, as `up --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub dir: String,
    #[schemars(with = "String")]
    pub cluster_id: Uuid,
    /// A client's `bootstrap.servers`.
    pub bootstrap: String,
    /// A client's `security.protocol`.
    pub security_protocol: String,
    /// The control API's URL. A virtual cluster has none, and no process ids.
    pub control: Option<String>,
    pub pid: Option<u32>,
    pub brokers: Vec<BrokerStatus>,
    pub controllers: Vec<ControllerStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    #[serde(flatten)]
    pub summary: Summary,
    /// Whether `wait healthy` would return now.
    pub healthy: bool,
    /// Why not, in plain words.
    pub problems: Vec<String>,
    pub partitions: Vec<PartitionStatus>,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BrokerStatus {
    #[schemars(with = "i32")]
    pub id: BrokerId,
    #[schemars(with = "String")]
    pub address: Address,
    pub rack: Option<String>,
    /// `None` while it is down.
    pub pid: Option<u32>,
    pub log_dir: String,
    pub state: NodeState,
    /// Whether the controllers keep it from leading and from every ISR.
    pub fenced: bool,
    /// Why it is down, if it is.
    pub exit_reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ControllerStatus {
    #[schemars(with = "i32")]
    pub id: ControllerId,
    pub pid: Option<u32>,
    pub active: bool,
    pub state: NodeState,
    pub exit_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Starting,
    Running,
    Stopping,
    Paused,
    /// Its process is there, but did not answer in time.
    Unresponsive,
    Down,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    #[schemars(with = "Option<i32>")]
    pub leader: Option<BrokerId>,
    #[schemars(with = "i32")]
    pub leader_epoch: LeaderEpoch,
    #[schemars(with = "Vec<i32>")]
    pub replicas: Vec<BrokerId>,
    #[schemars(with = "Vec<i32>")]
    pub isr: Vec<BrokerId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TopicReplicas {
    pub topic: String,
    pub partitions: Vec<PartitionReplicas>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionReplicas {
    pub partition: i32,
    #[schemars(with = "Option<i32>")]
    pub leader: Option<BrokerId>,
    #[schemars(with = "i32")]
    pub leader_epoch: LeaderEpoch,
    #[schemars(with = "Vec<i32>")]
    pub isr: Vec<BrokerId>,
    /// An acks=all write is refused while the ISR is smaller than this.
    pub min_isr: usize,
    /// In the order of the partition's replica list.
    pub replicas: Vec<Replica>,
}

/// One broker's copy of a partition. If the broker cannot tell, the segments are read from its
/// files, and what they do not show is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Replica {
    #[schemars(with = "i32")]
    pub broker: BrokerId,
    pub broker_state: NodeState,
    pub stalled: bool,
    #[schemars(with = "Option<i64>")]
    pub log_start: Option<Offset>,
    #[schemars(with = "Option<i64>")]
    pub high_watermark: Option<Offset>,
    /// Where a `read_committed` consumer has to stop.
    #[schemars(with = "Option<i64>")]
    pub last_stable_offset: Option<Offset>,
    /// The oldest hundred.
    pub open_transactions: Vec<OpenTransaction>,
    /// Exclusive.
    #[schemars(with = "Option<i64>")]
    pub log_end: Option<Offset>,
    /// How many offsets its log end is behind the leader's.
    pub lag: Option<i64>,
    pub segments: Vec<Segment>,
    /// Why it no longer serves or fetches, or why its files could not be read.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Segment {
    #[schemars(with = "i64")]
    pub base_offset: Offset,
    /// The size of the `.log` file.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EventPage {
    pub events: Vec<NumberedEvent>,
    /// The `after` of the next request.
    pub last: u64,
    /// The number of the newest event there is. While it is above `last`, there are more pages.
    pub newest: u64,
    /// How many of the events asked for are no longer held.
    pub missed: u64,
    /// Whether the cluster is shutting down, so that there is no point in waiting for more.
    pub closing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NumberedEvent {
    /// Counts from 1, in the order in which the supervisor learned of events.
    pub number: u64,
    #[serde(flatten)]
    #[schemars(with = "EventFields")]
    pub event: Event,
    /// The line that `tercet events` prints.
    #[serde(default)]
    pub text: String,
}

/// What every event has. Each type adds fields of its own, such as `partition`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct EventFields {
    /// Milliseconds since 1970.
    at_ms: i64,
    /// Who saw it; null for the supervisor.
    node: Option<String>,
    /// As in `isr_changed`.
    r#type: String,
    /// Completes "this happened because"; it may be empty.
    cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TopicCreated {
    pub topic: String,
    /// False if it was there already, in which case it is left as it was.
    pub created: bool,
    pub partitions: Vec<PartitionStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Waited {
    pub waited_ms: u64,
    /// The partition as it then stood, if the wait was about one.
    #[serde(flatten)]
    pub partition: Option<PartitionStatus>,
}

/// The end of a wait for an offset, with the leader's offsets as they then stood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reached {
    pub waited_ms: u64,
    #[serde(flatten)]
    pub partition: PartitionStatus,
    #[schemars(with = "i64")]
    pub log_start: Offset,
    #[schemars(with = "i64")]
    pub high_watermark: Offset,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Kept {
    /// It stays when the cluster ends.
    pub dir: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShuttingDown {
    /// The supervisor, which exits once its nodes have.
    pub pid: Option<u32>,
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Paused => "paused",
            Self::Unresponsive => "not answering",
            Self::Down => "down",
        })
    }
}

/// One line: the time of day in UTC, who saw it, and what happened.
impl fmt::Display for NumberedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seen_by = self.event.node.map_or_else(|| "supervisor".to_owned(), |node| node.to_string());
        write!(f, "{}  {seen_by:<12}  {}", time_of_day(self.event.at_ms), self.event)
    }
}

pub(crate) fn time_of_day(at_ms: i64) -> String {
    let ms = at_ms.rem_euclid(86_400_000);
    let (hour, minute, second) = (ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60);
    format!("{hour:02}:{minute:02}:{second:02}.{:03}Z", ms % 1000)
}
