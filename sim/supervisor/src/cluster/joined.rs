//! Brokers that register while the supervisor runs, such as a fourth one that is started by hand.
//!
//! The metadata says where they are. From then on they are supervised as [`attached`](super::attached) nodes.

use std::sync::Arc;

use futures_util::future::join_all;
use tercet_host::{Address, Host};
use tercet_ids::{BrokerId, ControllerId};
use tercet_proto::attach::ConfigRequest;
use tercet_proto::events::{Event, EventKind};
use tercet_proto::launch::{BrokerConfig, ControllerConfig, Endpoint, NodeConfig};
use tercet_proto::metadata::{Image, Registration};
use tercet_proto::node::NodeId;
use tercet_proto::rpc;

use super::Cluster;
use super::survey::ANSWER_LIMIT;

impl Cluster {
    /// Adds the brokers of `image` that are new, and follows those that have moved to other ports. Returns both.
    pub(super) async fn adopt_brokers(&self, image: &Image) -> Vec<NodeId> {
        let layout = self.layout();
        let is_news = |registration: &&Registration| {
            let has_moved = |known: &BrokerConfig| known.rpc.advertise != registration.rpc_address;
            self.is_attached(NodeId::Broker(registration.id))
                && layout.brokers.get(&registration.id).is_none_or(has_moved)
        };
        let Some(controller) = layout.controllers.values().next() else { return Vec::new() };
        let adopt = |registration| async move {
            let config = describe_broker(self.host(), registration, controller).await;
            let node = NodeId::Broker(config.id);
            if self.set_attached_broker(config) {
                self.begin_following(node).await;
            }
            self.host().spawn(self.clone().reapply_faults());
            node
        };
        join_all(image.brokers.values().filter(is_news).map(adopt)).await
    }

    /// Returns whether the broker is new to the layout.
    pub(super) fn set_attached_broker(&self, config: BrokerConfig) -> bool {
        let (id, disk) = (config.id, self.0.processes.attached_disk(&config));
        let has_joined = self.has_joined(id);
        self.0.state.update(|state| {
            state.attached_disks.insert(id, disk);
            state.joined.extend(has_joined.then_some(id));
        });
        Arc::make_mut(&mut self.0.layout.lock()).brokers.insert(id, config).is_none()
    }

    /// Makes sure that the broker that answers uses this cluster's controllers. The metadata of a copied cluster
    /// directory names the original's broker, which has the same ids.
    pub(super) async fn confirm_broker(&self, id: BrokerId) -> Result<(), String> {
        let introduced = self.ask(NodeId::Broker(id), &ConfigRequest {}).await.map_err(|error| error.to_string())?;
        let layout = self.layout();
        // A host may go by several names, so only the ports are compared.
        let is_ours = |(&controller, address): (&ControllerId, &Address)| {
            let node = NodeId::Controller(controller);
            layout.has(node) && layout.rpc_address(node).port == address.port
        };
        match introduced {
            NodeConfig::Broker(config) if config.controllers.iter().any(is_ours) => Ok(()),
            _ => Err("that broker has other controllers".to_owned()),
        }
    }

    /// A node knows the other end of a faulty link by its address, so each has to be told of a new address.
    pub(super) async fn reapply_faults(self) {
        let (_changing, table) = self.begin_change().await;
        if table.all().next().is_some() {
            let applied = join_all(self.layout().nodes().map(|node| self.apply(node, &table))).await;
            applied.into_iter().filter_map(Result::err).for_each(|error| tracing::warn!("{error}"));
        }
    }

    pub(super) fn is_attached_registration(&self, event: &Event) -> bool {
        matches!(event.kind, EventKind::BrokerRegistered { broker, .. } if self.is_attached(NodeId::Broker(broker)))
    }

    /// Surveys at each such registration, so that the faults in force apply before anyone has asked for a view.
    pub(super) async fn notice_brokers(self) {
        let mut seen = 0;
        loop {
            seen =
                self.0.state.wait_map(|state| Some(state.attached_registrations).filter(|&count| count > seen)).await;
            self.survey().await;
        }
    }

    /// Whether someone else has started the broker since this supervisor began, or may yet.
    pub(super) fn has_joined(&self, broker: BrokerId) -> bool {
        self.0.state.read(|state| state.joined.contains(&broker)) || !self.layout().brokers.contains_key(&broker)
    }
}

/// The broker's own configuration if it answers, and otherwise what the controllers know of it.
pub async fn describe_broker(host: &Host, registration: &Registration, model: &ControllerConfig) -> BrokerConfig {
    let Registration { id, client_address, rpc_address, .. } = registration.clone();
    if let Ok(NodeConfig::Broker(config)) = rpc::call(host, &rpc_address, &ConfigRequest {}, ANSWER_LIMIT).await
        && config.id == id
    {
        return config;
    }
    BrokerConfig {
        id,
        cluster_id: model.cluster_id,
        // Only names, by which its files can be asked for once it is back.
        log_root: NodeId::Broker(id).to_string().into(),
        journal: Some("notes".into()),
        trace_dir: None,
        client: Endpoint::plain(client_address.clone(), client_address),
        main_listener: "PLAINTEXT".to_owned(),
        other_listeners: Default::default(),
        adapts_address: false,
        rpc: Endpoint::plain(rpc_address.clone(), rpc_address),
        controllers: model.controllers.clone(),
        settings: model.settings.clone(),
        faults: Default::default(),
        users: Vec::new(),
        commands: None,
    }
}
