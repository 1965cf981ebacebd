//! Faults, as the control API is asked for them and shows them.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::BrokerId;
use tercet_proto::node::NodeId;
use tercet_text::units;

use super::WAIT_MAX;

pub const FAULTS_MAX: usize = 1024;
pub const RULES_MAX: usize = 256;
pub const CLIENTS: &str = "clients";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TargetRequest {
    /// `3`, `broker-3`, `controller-2`, `controller`, `leader:orders-0`, `follower:orders-0`, `followers:orders-0` or
    /// `coordinator:GROUP`.
    pub target: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeFaultRequest {
    pub target: String,
    /// The fault heals itself after this long.
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub for_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PowercutRequest {
    pub target: String,
    /// Keep a random part of what each file had not synced, perhaps with zeros or garbage after it.
    #[serde(default)]
    pub torn: bool,
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub for_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StallRequest {
    pub target: String,
    /// Only this topic.
    pub topic: Option<String>,
    /// Only this partition of `topic`.
    pub partition: Option<i32>,
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub for_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CutRequest {
    /// A target, or `clients`.
    pub from: String,
    pub to: String,
    /// Only what goes from `from` to `to`.
    #[serde(default)]
    pub one_way: bool,
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub for_ms: Option<u64>,
}

/// Takes at least one of `latency_ms`, `jitter_ms`, `loss_percent` and `rate`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlowRequest {
    /// A target, or `clients`.
    pub from: String,
    pub to: String,
    /// Only what goes from `from` to `to`.
    #[serde(default)]
    pub one_way: bool,
    /// In each direction.
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub latency_ms: Option<u64>,
    /// Each message takes up to this much longer, at random, so that calls between nodes overtake each other.
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub jitter_ms: Option<u64>,
    /// How many messages in a hundred are lost. A loss resets a client's connection.
    #[schemars(range(min = 1, max = 100))]
    pub loss_percent: Option<u64>,
    /// Bytes a second, in each direction.
    #[schemars(range(min = 1))]
    pub rate: Option<u64>,
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub for_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiskRequest {
    pub target: String,
    pub mode: DiskMode,
    /// For `full`: how much the node's directory may hold. With none, no write succeeds.
    pub at_bytes: Option<u64>,
    /// For `slow`: how long a write takes; 500 unless given.
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub latency_ms: Option<u64>,
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub for_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum DiskMode {
    /// Writes hit ENOSPC
    Full,
    /// Every change hits EIO
    Fail,
    /// Writes take longer
    Slow,
}

/// Takes exactly one of `error`, `delay_ms`, `drop_request` and `drop_response`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleRequest {
    /// A target. With none, every broker has the rule.
    pub broker: Option<String>,
    /// As in `Produce`.
    pub api: String,
    pub topic: Option<String>,
    pub group: Option<String>,
    pub client_id: Option<String>,
    /// As in `NOT_ENOUGH_REPLICAS`.
    pub error: Option<String>,
    /// Carry the request out before answering with `error`.
    #[serde(default)]
    pub after_apply: bool,
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub delay_ms: Option<u64>,
    /// Close the connection.
    #[serde(default)]
    pub drop_request: bool,
    /// Carry the request out, and close the connection.
    #[serde(default)]
    pub drop_response: bool,
    /// How many matching requests each broker first lets pass.
    pub skip: Option<u64>,
    /// How often each broker acts.
    #[schemars(range(min = 1))]
    pub times: Option<u64>,
    #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
    pub for_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HealRequest {
    /// The fault to lift. With none, all are lifted and every node that is down is started.
    pub id: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitHits {
    pub id: u64,
    /// The wait ends when the fault has this many or more.
    pub hits: u64,
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HitsReached {
    pub waited_ms: u64,
    pub id: u64,
    pub hits: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub id: u64,
    #[serde(flatten)]
    pub kind: FaultKind,
    /// The node that the target named when the fault began; of a link, the first. Null for a rule on all brokers.
    #[schemars(with = "Option<String>")]
    pub node: Option<NodeId>,
    /// That node's id, if it is a broker.
    #[schemars(with = "Option<i32>")]
    pub broker: Option<BrokerId>,
    /// When it began, in milliseconds since 1970.
    pub since_ms: i64,
    /// When it heals itself, if it does.
    pub until_ms: Option<i64>,
    /// How often it has acted, on all nodes and across their restarts.
    pub hits: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FaultKind {
    Stall {
        topic: Option<String>,
        partition: Option<i32>,
    },
    Kill,
    Stop,
    Pause,
    Powercut {
        #[serde(default)]
        torn: bool,
    },
    Wipe,
    Isolate,
    Cut(Link),
    Slow {
        #[serde(flatten)]
        link: Link,
        latency_ms: u64,
        #[serde(default)]
        jitter_ms: u64,
        #[serde(default)]
        loss_percent: u64,
        rate: Option<u64>,
    },
    Disk {
        mode: DiskMode,
        at_bytes: Option<u64>,
        latency_ms: Option<u64>,
    },
    Rule(RuleSpec),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub from: Side,
    pub to: Side,
    pub one_way: bool,
}

/// One end of a link: `clients`, or a node such as `broker-1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(with = "String")]
pub enum Side {
    Clients,
    #[serde(untagged)]
    Node(NodeId),
}

/// A rule that has been checked, with Kafka's spelling of its names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleSpec {
    pub api: String,
    pub api_key: i16,
    pub topic: Option<String>,
    pub group: Option<String>,
    pub client_id: Option<String>,
    pub error: Option<String>,
    pub after_apply: bool,
    pub delay_ms: Option<u64>,
    pub drop_request: bool,
    pub drop_response: bool,
    pub skip: u64,
    pub times: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FaultList {
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Injected {
    /// One for each node or link that was named. Repeating a fault gives the one already in force.
    pub faults: Vec<Fault>,
    /// Those of them that were in force already, as they were before.
    #[serde(default)]
    pub repeated: Vec<Fault>,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Healed {
    pub healed: Vec<Fault>,
    #[schemars(with = "Vec<String>")]
    pub started: Vec<NodeId>,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clients => f.write_str(CLIENTS),
            Self::Node(node) => node.fmt(f),
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.from, self.to)?;
        switch(f, "one-way", self.one_way)
    }
}

/// As the command that would cause it.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = self.node.map(String::from).unwrap_or_default();
        let span = |ms: u64| units::span(Duration::from_millis(ms));
        match &self.kind {
            FaultKind::Stall { topic, partition } => {
                write!(f, "stall {node}")?;
                flag(f, "topic", topic.as_ref())?;
                flag(f, "partition", *partition)
            }
            FaultKind::Kill => write!(f, "kill {node}"),
            FaultKind::Stop => write!(f, "stop {node}"),
            FaultKind::Pause => write!(f, "pause {node}"),
            FaultKind::Powercut { torn } => {
                write!(f, "powercut {node}")?;
                switch(f, "torn", *torn)
            }
            FaultKind::Wipe => write!(f, "wipe {node}"),
            FaultKind::Isolate => write!(f, "isolate {node}"),
            FaultKind::Cut(link) => write!(f, "cut {link}"),
            FaultKind::Slow { link, latency_ms, jitter_ms, loss_percent, rate } => {
                write!(f, "slow {link}")?;
                flag(f, "latency", (*latency_ms > 0).then(|| span(*latency_ms)))?;
                flag(f, "jitter", (*jitter_ms > 0).then(|| span(*jitter_ms)))?;
                if *loss_percent > 0 {
                    write!(f, " --loss {loss_percent}%")?;
                }
                flag(f, "rate", *rate)
            }
            FaultKind::Disk { mode, at_bytes, latency_ms } => {
                write!(f, "disk {node} {}", format!("{mode:?}").to_lowercase())?;
                flag(f, "at", *at_bytes)?;
                flag(f, "latency", latency_ms.map(span))
            }
            FaultKind::Rule(rule) => {
                write!(f, "rule --api {}", rule.api)?;
                flag(f, "broker", self.broker)?;
                flag(f, "topic", rule.topic.as_ref())?;
                flag(f, "group", rule.group.as_ref())?;
                flag(f, "client-id", rule.client_id.as_ref())?;
                flag(f, "error", rule.error.as_ref())?;
                switch(f, "after-apply", rule.after_apply)?;
                flag(f, "delay", rule.delay_ms.map(span))?;
                switch(f, "drop-request", rule.drop_request)?;
                switch(f, "drop-response", rule.drop_response)?;
                flag(f, "skip", (rule.skip > 0).then_some(rule.skip))?;
                flag(f, "times", rule.times)
            }
        }
    }
}

fn flag(f: &mut fmt::Formatter<'_>, name: &str, value: Option<impl ToString>) -> fmt::Result {
    let Some(value) = value.map(|value| value.to_string()) else { return Ok(()) };
    write!(f, " --{name} {}", shlex::try_quote(&value).unwrap_or_default())
}

fn switch(f: &mut fmt::Formatter<'_>, name: &str, on: bool) -> fmt::Result {
    if on { write!(f, " --{name}") } else { Ok(()) }
}
