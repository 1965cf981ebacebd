//! What the binary hands to this crate, which knows neither the nodes' code nor the page.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_proto::launch::{NodeConfig, Stop};
use tercet_proto::rules::RuleTarget;
use tercet_supervisor::Cluster;

/// Runs a node until it stops or fails.
type RunNode = fn(NodeConfig, Host, Arc<Watch<Option<Stop>>>) -> BoxFuture<'static, Result<(), String>>;

#[derive(Clone, Copy)]
pub struct Parts {
    pub run_node: RunNode,
    /// The requests that a rule can match.
    pub rule_targets: fn() -> Vec<RuleTarget>,
    /// The routes of the page that shows a cluster, which are served beside the control API.
    pub page: fn(&Cluster) -> axum::Router,
}
