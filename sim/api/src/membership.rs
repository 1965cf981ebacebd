//! What the control API is asked, and answers, about adding, removing and restarting nodes.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::BrokerId;
use tercet_proto::node::NodeId;
use tercet_text::units::parse_ms;

use crate::requests::WAIT_MAX;
use crate::views::BrokerStatus;

/// How long a removal or a rolling restart may take when it names no `timeout_ms`.
pub const MEMBERSHIP_WAIT_DEFAULT: Duration = Duration::from_secs(120);
const RACK_BYTES_MAX: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct AddBroker {
    /// Its rack [default: the one with the fewest brokers, if there are racks]
    #[arg(long, value_name = "NAME")]
    pub rack: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BrokerAdded {
    #[serde(flatten)]
    pub broker: BrokerStatus,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct RemoveBroker {
    /// A broker, as in 4, or several, as in 4,5 or rack:c
    pub target: String,
    /// First move its replicas to other brokers, keeping each partition spread over the racks
    #[arg(long)]
    #[serde(default)]
    pub drain: bool,
    /// Give up after this long [default: 2m]
    #[arg(long = "timeout", value_name = "DURATION", value_parser = parse_ms)]
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BrokersRemoved {
    #[schemars(with = "Vec<i32>")]
    pub removed: Vec<BrokerId>,
    /// How many replicas they had.
    pub moved: usize,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Restart {
    /// Nodes, as for `kill`; or `all`
    pub target: String,
    /// One node at a time, and each only once the cluster is healthy
    #[arg(long)]
    #[serde(default)]
    pub rolling: bool,
    /// With --rolling, how long to wait for health each time [default: 2m]
    #[arg(long = "timeout", requires = "rolling", value_name = "DURATION", value_parser = parse_ms)]
    #[schemars(range(max = WAIT_MAX.as_secs() * 1000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Restarted {
    /// In the order in which they were started.
    #[schemars(with = "Vec<String>")]
    pub restarted: Vec<NodeId>,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodesQuery {
    /// Nodes, as for `kill`; or `all`.
    pub target: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeList {
    #[schemars(with = "Vec<String>")]
    pub nodes: Vec<NodeId>,
}

/// A rack's name must fit in a list of targets.
pub fn parse_rack(text: &str) -> Result<String, String> {
    let (name, is_barred) = (text.trim(), |it: char| it.is_control() || ",{}".contains(it));
    match tercet_text::typing_hint(name) {
        Some(hint) => Err(format!("check the rack's name: {hint}")),
        None if (1..=RACK_BYTES_MAX).contains(&name.len()) && !name.contains(is_barred) => Ok(name.to_owned()),
        None => Err(format!("a rack's name has 1 to {RACK_BYTES_MAX} bytes and no comma or brace, as in eu-west-1a")),
    }
}
