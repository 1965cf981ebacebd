//! Lifting faults, and counting how often they have acted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_faults::Fault;
use tercet_proto::node::NodeId;

use crate::requests::WAIT_MAX;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct StartRequest {
    /// A node, as in 3 or controller-2, or a role, as in leader:orders-0
    pub target: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct ResumeRequest {
    /// A node, as in 3 or controller-2, or a role, as in leader:orders-0
    pub target: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct HealRequest {
    /// The id of the fault to lift. With none, all are lifted, and every node that is down is started
    #[arg(value_parser = fault_id)]
    pub id: Option<u64>,
}

fn fault_id(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| match text.to_lowercase().as_str() {
        "all" | "everything" => "`heal` with nothing after it lifts every fault",
        _ => "give a fault's number, as `faults` lists it; `start` or `resume` brings back one node",
    })
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Healed {
    pub healed: Vec<Fault>,
    #[schemars(with = "Vec<String>")]
    pub started: Vec<NodeId>,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FaultList {
    pub faults: Vec<Fault>,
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
