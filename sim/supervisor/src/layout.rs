//! Which nodes a cluster has, and where they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tercet_host::Address;
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_proto::launch::{BrokerConfig, ControllerConfig};
use tercet_proto::node::NodeId;
use tercet_security::Protocol;

use crate::security::Secured;

/// What a cluster is made of. Brokers that others start are added to it as they register.
#[derive(Clone, Debug)]
pub struct Layout {
    pub dir: PathBuf,
    /// Holds a directory for each node, which no fault touches.
    pub notes: PathBuf,
    pub cluster_id: Uuid,
    /// Each one's `faults` are filled in when it starts.
    pub brokers: BTreeMap<BrokerId, BrokerConfig>,
    pub controllers: BTreeMap<ControllerId, ControllerConfig>,
    /// The control API's URL, where it has one.
    pub control: Option<String>,
    /// The supervisor's process id, where it has one.
    pub pid: Option<u32>,
    /// Others started the nodes, perhaps on other hosts, and the supervisor only calls them.
    pub attached: bool,
    pub security: Arc<Secured>,
}

impl Layout {
    /// Controllers first, since brokers need them.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        let controllers = self.controllers.keys().copied().map(NodeId::Controller);
        Vec::from_iter(controllers.chain(self.brokers.keys().copied().map(NodeId::Broker))).into_iter()
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.nodes().any(|known| known == node)
    }

    /// The brokers' addresses, as a client's `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        let addresses: Vec<String> = self.brokers.values().map(|broker| broker.client.advertise.to_string()).collect();
        addresses.join(",")
    }

    /// Of the main listener.
    pub fn protocol(&self) -> Protocol {
        self.brokers.values().next().map(|broker| broker.client.protocol).unwrap_or_default()
    }

    pub(super) fn notes_of(&self, node: NodeId) -> PathBuf {
        self.notes.join(node.to_string())
    }

    /// Where a node of this layout keeps its data.
    pub(super) fn dir_of(&self, node: NodeId) -> &Path {
        match node {
            NodeId::Broker(id) => &self.brokers[&id].log_root,
            NodeId::Controller(id) => &self.controllers[&id].dir,
        }
    }

    /// Where `caller` calls `node`. A broker that was started by hand may have its own names for the controllers.
    pub(super) fn address_known_to(&self, caller: NodeId, node: NodeId) -> &Address {
        let own_name = match (caller, node) {
            (NodeId::Broker(broker), NodeId::Controller(id)) => self.brokers[&broker].controllers.get(&id),
            _ => None,
        };
        own_name.unwrap_or_else(|| self.rpc_address(node))
    }

    /// Where a node of this layout answers calls.
    pub(super) fn rpc_address(&self, node: NodeId) -> &Address {
        match node {
            NodeId::Broker(id) => &self.brokers[&id].rpc.advertise,
            NodeId::Controller(id) => {
                let config = &self.controllers[&id];
                config.controllers.get(&id).unwrap_or(&config.listen)
            }
        }
    }
}
