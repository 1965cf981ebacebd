//! The kinds of fault, and the words for each. Their JSON is public.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::BrokerId;
use tercet_proto::node::{NodeId, Stall};
use tercet_proto::rules::Action;
use tercet_text::{printable, units};
use tercet_wire::error_named;

use crate::security::{CertificateFlaw, Denial, QuotaSpec};

pub const CLIENTS: &str = "clients";
const CLIENT_PREFIX: &str = "client:";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub id: u64,
    #[serde(flatten)]
    pub kind: FaultKind,
    /// The node that the target named when the fault began; of a link, the first. Null for a fault on all brokers.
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
    Certificate {
        flaw: CertificateFlaw,
        keep_connections: bool,
    },
    Revoke {
        principal: String,
        keep_connections: bool,
    },
    Deny(Denial),
    Quota(QuotaSpec),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub from: Side,
    pub to: Side,
    pub one_way: bool,
}

/// One end of a link: `clients`, `client:ID`, or a node such as `broker-1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String")]
pub enum Side {
    Clients,
    /// The connections whose first request has this client id.
    Client(String),
    Node(NodeId),
}

/// A rule that has been checked, with Kafka's spelling of its names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleSpec {
    pub api: String,
    pub api_key: i16,
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub group: Option<String>,
    pub transactional_id: Option<String>,
    pub client_id: Option<String>,
    pub principal: Option<String>,
    pub percent: Option<u64>,
    pub error: Option<String>,
    pub after_apply: bool,
    pub delay_ms: Option<u64>,
    pub hold: bool,
    pub throttle_ms: Option<u64>,
    pub drop_request: bool,
    pub drop_response: bool,
    pub skip: u64,
    pub times: Option<u64>,
    pub cluster_wide: bool,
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

impl Fault {
    /// What a command says once it has caused this fault.
    pub fn confirmation(&self) -> String {
        let node = self.node.map(String::from).unwrap_or_default();
        let between = |link: &Link| match link.one_way {
            true => format!("from {} to {}", link.from, link.to),
            false => format!("between {} and {}", link.from, link.to),
        };
        let what = match &self.kind {
            FaultKind::Stall { topic: None, .. } => format!("Stalled {node}"),
            FaultKind::Stall { topic: Some(topic), partition: None } => format!("Stalled {node} on {topic}"),
            FaultKind::Stall { topic: Some(topic), partition: Some(number) } => {
                format!("Stalled {node} on {topic}-{number}")
            }
            FaultKind::Kill => format!("Killed {node}"),
            FaultKind::Stop => format!("Stopped {node}"),
            FaultKind::Pause => format!("Paused {node}"),
            FaultKind::Powercut { .. } => format!("Cut the power of {node}"),
            FaultKind::Wipe => format!("Killed {node} and wiped its disk"),
            FaultKind::Isolate => format!("Isolated {node}"),
            FaultKind::Cut(link) => format!("Cut the link {}", between(link)),
            FaultKind::Slow { link, .. } => format!("Slowed the link {}", between(link)),
            FaultKind::Disk { mode: DiskMode::Full, at_bytes: Some(bytes), .. } => {
                format!("The disk of {node} is full at {}", units::size(*bytes))
            }
            FaultKind::Disk { mode: DiskMode::Full, .. } => format!("The disk of {node} is full"),
            FaultKind::Disk { mode: DiskMode::Fail, .. } => format!("The disk of {node} has failed"),
            FaultKind::Disk { mode: DiskMode::Slow, .. } => format!("The disk of {node} is slow"),
            FaultKind::Rule(_) | FaultKind::Quota(_) => format!("Added {}", self),
            FaultKind::Certificate { flaw, .. } => {
                format!("Gave {} {}", if node.is_empty() { "every broker" } else { &node }, flaw.described())
            }
            FaultKind::Revoke { principal, .. } => format!("Revoked {principal}"),
            FaultKind::Deny(it) => format!("Denied {} {:?} on {}", it.principal, it.operation, it.resource()),
        };
        format!("{} (fault {}).\n", printable(&what), self.id)
    }

    pub fn stall(&self) -> Option<Stall> {
        let FaultKind::Stall { topic, partition } = &self.kind else { return None };
        Some(Stall { id: self.id, topic: topic.clone(), partition: *partition })
    }

    /// Whether this is a fault of the link that carries messages in this direction.
    pub fn affects(&self, from: &Side, to: &Side) -> bool {
        match (&self.kind, from, to) {
            (FaultKind::Cut(link) | FaultKind::Slow { link, .. }, ..) => {
                (&link.from, &link.to) == (from, to) || !link.one_way && (&link.to, &link.from) == (from, to)
            }
            (FaultKind::Isolate, &Side::Node(from), &Side::Node(to)) => {
                self.node == Some(from) || self.node == Some(to)
            }
            _ => false,
        }
    }
}

impl FaultKind {
    pub fn ends_the_process(&self) -> bool {
        matches!(self, Self::Kill | Self::Stop | Self::Powercut { .. } | Self::Wipe)
    }

    /// Whether a node exits when it meets this fault.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Disk { mode: DiskMode::Full | DiskMode::Fail, .. })
    }
}

impl RuleSpec {
    pub fn action(&self) -> Action {
        match (self.error.as_deref().and_then(error_named), self.delay_ms) {
            (Some(error), _) => Action::Error { code: error.code(), after_apply: self.after_apply },
            (None, Some(ms)) => Action::Delay { ms },
            (None, None) if self.hold => Action::Hold { after_apply: self.after_apply },
            (None, None) if let Some(ms) = self.throttle_ms => Action::Throttle { ms },
            (None, None) if self.drop_request => Action::DropRequest,
            (None, None) => Action::DropResponse,
        }
    }
}

impl Side {
    /// `clients`, or `client:ID`.
    pub fn of_clients(text: &str) -> Option<Self> {
        let one = text.strip_prefix(CLIENT_PREFIX).map(|id| Self::Client(id.to_owned()));
        one.or((text == CLIENTS).then_some(Self::Clients))
    }
}

impl From<Side> for String {
    fn from(side: Side) -> Self {
        side.to_string()
    }
}

impl TryFrom<String> for Side {
    type Error = <NodeId as std::str::FromStr>::Err;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::of_clients(&text).map_or_else(|| text.parse().map(Self::Node), Ok)
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clients => f.write_str(CLIENTS),
            Self::Client(id) => write!(f, "{CLIENT_PREFIX}{id}"),
            Self::Node(node) => node.fmt(f),
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(Side::to_string);
        f.write_str(&shlex::try_join([&*from, &*to]).unwrap_or_default())?;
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
            FaultKind::Certificate { flaw, keep_connections } => {
                write!(f, "certificate {} {flaw}", if node.is_empty() { "all" } else { &node })?;
                switch(f, "keep-connections", *keep_connections)
            }
            FaultKind::Revoke { principal, keep_connections } => {
                write!(f, "revoke {}", shlex::try_quote(principal).unwrap_or_default())?;
                switch(f, "keep-connections", *keep_connections)
            }
            FaultKind::Deny(denial) => denial.fmt(f),
            FaultKind::Quota(quota) => quota.fmt(f),
            FaultKind::Rule(rule) => {
                write!(f, "rule --api {}", rule.api)?;
                flag(f, "broker", self.broker)?;
                flag(f, "topic", rule.topic.as_ref())?;
                flag(f, "partition", rule.partition)?;
                flag(f, "group", rule.group.as_ref())?;
                flag(f, "transactional-id", rule.transactional_id.as_ref())?;
                flag(f, "client-id", rule.client_id.as_ref())?;
                flag(f, "user", rule.principal.as_ref())?;
                flag(f, "percent", rule.percent)?;
                flag(f, "error", rule.error.as_ref())?;
                switch(f, "hold", rule.hold)?;
                flag(f, "throttle", rule.throttle_ms.map(span))?;
                switch(f, "after-apply", rule.after_apply)?;
                flag(f, "delay", rule.delay_ms.map(span))?;
                switch(f, "drop-request", rule.drop_request)?;
                switch(f, "drop-response", rule.drop_response)?;
                flag(f, "skip", (rule.skip > 0).then_some(rule.skip))?;
                flag(f, "times", rule.times)?;
                switch(f, "cluster-wide", rule.cluster_wide)
            }
        }
    }
}

pub(crate) fn flag(f: &mut fmt::Formatter<'_>, name: &str, value: Option<impl ToString>) -> fmt::Result {
    let Some(value) = value.map(|value| value.to_string()) else { return Ok(()) };
    write!(f, " --{name} {}", shlex::try_quote(&value).unwrap_or_default())
}

fn switch(f: &mut fmt::Formatter<'_>, name: &str, on: bool) -> fmt::Result {
    if on { write!(f, " --{name}") } else { Ok(()) }
}
