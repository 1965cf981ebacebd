//! Which nodes a cluster has, and where they are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tercet_host::Address;
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_proto::launch::{BrokerConfig, ControllerConfig, RACK};
use tercet_proto::node::NodeId;
use tercet_security::Protocol;

use crate::security::Secured;

pub const BROKERS_MAX: u16 = 32;
pub const CONTROLLERS_MAX: u16 = 9;
/// An id is not used again, since a removed broker's journal still counts.
pub const BROKER_ID_MAX: i32 = 99;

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
    /// The brokers that were taken out of the cluster. What they acknowledged still counts.
    pub removed: BTreeSet<BrokerId>,
    /// The brokers that have left while this supervisor ran, for the calls that were then under way.
    pub former: BTreeMap<BrokerId, BrokerConfig>,
    /// The control API's URL, where it has one.
    pub control: Option<String>,
    /// The supervisor's process id, where it has one.
    pub pid: Option<u32>,
    /// Others started the nodes, perhaps on other hosts, and the supervisor only calls them.
    pub attached: bool,
    pub security: Arc<Secured>,
}

/// The nodes that a supervisor starts, as a snapshot and a cluster's directory keep them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Members {
    pub cluster_id: Uuid,
    pub controllers: BTreeSet<ControllerId>,
    /// Each with its rack.
    pub brokers: BTreeMap<BrokerId, Option<String>>,
    pub removed: BTreeSet<BrokerId>,
}

impl Members {
    /// All that have files, which the removed brokers do too.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        let brokers = self.brokers.keys().chain(&self.removed).copied().map(NodeId::Broker);
        self.controllers.iter().copied().map(NodeId::Controller).chain(brokers)
    }
}

/// Broker 1 takes the first of the racks, and so on in turn.
pub fn rack_in_turn(racks: &[String], broker: BrokerId) -> Option<String> {
    racks.get(usize::try_from(broker.0 - 1).ok()?.checked_rem(racks.len())?).cloned()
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

    pub(super) fn members(&self, is_own: impl Fn(BrokerId) -> bool) -> Members {
        Members {
            cluster_id: self.cluster_id,
            controllers: self.controllers.keys().copied().collect(),
            brokers: self.brokers.values().filter(|it| is_own(it.id)).map(|it| (it.id, it.rack())).collect(),
            removed: self.removed.clone(),
        }
    }

    /// Makes a placed broker like the others, but for its rack.
    pub(super) fn add_broker(&mut self, placed: BrokerConfig, rack: Option<String>) {
        let model = self.brokers.values().next().unwrap_or(&placed).clone();
        let mut broker = BrokerConfig {
            cluster_id: Some(self.cluster_id),
            trace_dir: model.trace_dir.and(placed.journal.clone()),
            settings: model.settings,
            users: model.users,
            commands: model.commands,
            ..placed
        };
        broker.settings.overrides.remove(RACK);
        broker.set_rack(rack);
        self.brokers.insert(broker.id, broker);
    }

    pub(super) fn take_out(&mut self, id: BrokerId) {
        self.former.extend(self.brokers.remove_entry(&id));
    }

    /// One that the layout has, or has had.
    pub(super) fn broker(&self, id: BrokerId) -> &BrokerConfig {
        self.brokers.get(&id).unwrap_or_else(|| &self.former[&id])
    }

    pub(super) fn notes_of(&self, node: NodeId) -> PathBuf {
        self.notes.join(node.to_string())
    }

    /// Where a node of this layout keeps its data.
    pub(super) fn dir_of(&self, node: NodeId) -> &Path {
        match node {
            NodeId::Broker(id) => &self.broker(id).log_root,
            NodeId::Controller(id) => &self.controllers[&id].dir,
        }
    }

    /// Where `caller` calls `node`. A broker that was started by hand may have its own names for the controllers.
    pub(super) fn address_known_to(&self, caller: NodeId, node: NodeId) -> &Address {
        let own_name = match (caller, node) {
            (NodeId::Broker(broker), NodeId::Controller(id)) => self.broker(broker).controllers.get(&id),
            _ => None,
        };
        own_name.unwrap_or_else(|| self.rpc_address(node))
    }

    /// Where a node of this layout answers calls.
    pub(super) fn rpc_address(&self, node: NodeId) -> &Address {
        match node {
            NodeId::Broker(id) => &self.broker(id).rpc.advertise,
            NodeId::Controller(id) => {
                let config = &self.controllers[&id];
                config.controllers.get(&id).unwrap_or(&config.listen)
            }
        }
    }
}
