//! What a node is told when it starts, and how it is asked to stop.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tercet_host::Address;
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_security::{Protocol, Secret, User};
use tercet_settings::{Layers, StaticSettings, Timing};

use crate::node::{Faults, NodeId};
use crate::{enumeration, message, oneof, pb};

/// The file in a controller's directory that says how much of its log is committed.
pub const COMMITTED_FILE: &str = "committed";
/// The files there that hold metadata records: the log and the snapshot.
pub const METADATA_FILES: [&str; 2] = ["log", "snapshot"];

pub const RACK: &str = "broker.rack";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "a process has one")]
pub enum NodeConfig {
    Broker(BrokerConfig),
    Controller(ControllerConfig),
}

impl NodeConfig {
    pub fn node(&self) -> NodeId {
        match self {
            Self::Broker(config) => NodeId::Broker(config.id),
            Self::Controller(config) => NodeId::Controller(config.id),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokerConfig {
    pub id: BrokerId,
    /// If `None`, the log root's, or else the one that the controllers have.
    pub cluster_id: Option<Uuid>,
    pub log_root: PathBuf,
    /// Where to note each acknowledged write, for `check`. It must lie outside the log root.
    pub journal: Option<PathBuf>,
    /// Where to write every request of a client, for `chaos`.
    pub trace_dir: Option<PathBuf>,
    /// For Kafka clients.
    pub client: Endpoint,
    /// The name of that listener, by which settings refer to it.
    pub main_listener: String,
    /// More ports for clients, by name. A client is told each broker's address of the name that it came by.
    pub other_listeners: BTreeMap<String, Endpoint>,
    /// All brokers are on this machine, so a client on one of its networks can be told its address there.
    pub adapts_address: bool,
    /// For other nodes and the supervisor.
    pub rpc: Endpoint,
    pub controllers: BTreeMap<ControllerId, Address>,
    pub settings: StaticSettings,
    /// In force from the first moment, so that a restart does not lift them.
    pub faults: Faults,
    /// They may log in with PLAIN.
    pub users: Vec<User>,
    /// The settings by which Tercet's commands get in, which no change to the main listener may shut out.
    pub commands: Option<Secret>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoint {
    pub listen: Address,
    /// What others are told to connect to.
    pub advertise: Address,
    pub protocol: Protocol,
}

impl Endpoint {
    pub fn plain(listen: Address, advertise: Address) -> Self {
        Self { listen, advertise, protocol: Protocol::Plaintext }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ControllerConfig {
    pub id: ControllerId,
    /// If `None`, the directory's, or else one that the first active controller makes up.
    pub cluster_id: Option<Uuid>,
    /// A supervisor gave every controller that id, so they need not ask each other.
    pub is_vouched_for: bool,
    /// A supervisor knows that the cluster is not new, so controllers with empty directories must not begin it afresh.
    #[serde(default)]
    pub has_run_before: bool,
    pub dir: PathBuf,
    pub listen: Address,
    /// Every voter, this one included.
    pub controllers: BTreeMap<ControllerId, Address>,
    pub settings: StaticSettings,
    /// Each is given both SCRAM credentials.
    pub users: Vec<User>,
    /// Whether its host demands a token of callers.
    pub has_token: bool,
    /// No lower one is given out. Producers may outlive a reset, and new ones must not get their ids.
    pub first_producer_id: i64,
}

/// A request to a running node. Either way its files are flushed and closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// A broker first hands over its leaderships.
    Controlled,
    /// The whole cluster is going, so there is nobody to hand over to. Cuts `Controlled` short.
    Now,
}

oneof!(NodeConfig as pb::config_response::Config { Broker(config), Controller(config) });
message!(BrokerConfig as pb::BrokerConfig {
    id, cluster_id, log_root, journal, trace_dir, client, main_listener, other_listeners, adapts_address, rpc, controllers,
    settings, faults, users, commands,
});
message!(Endpoint as pb::Endpoint { listen, advertise, protocol });
message!(ControllerConfig as pb::ControllerConfig {
    id, cluster_id, is_vouched_for, has_run_before, dir, listen, controllers, settings, users, has_token,
    first_producer_id,
});
message!(StaticSettings as pb::StaticSettings { timing, brokers, overrides, lenient });
enumeration!(Timing as pb::Timing { Fast, Kafka });

/// Whether brokers with these listeners and settings keep anyone out.
pub fn is_secured(listeners: impl IntoIterator<Item = Protocol>, settings: &StaticSettings) -> bool {
    listeners.into_iter().any(|it| it != Protocol::Plaintext)
        || Layers::from(settings).broker().security.authorizer.is_some()
}

impl BrokerConfig {
    /// Each for clients, with its name. The main one is first.
    pub fn listeners(&self) -> impl Iterator<Item = (&String, &Endpoint)> {
        [(&self.main_listener, &self.client)].into_iter().chain(&self.other_listeners)
    }

    pub fn is_secured(&self) -> bool {
        is_secured(self.listeners().map(|(_, it)| it.protocol), &self.settings)
    }

    /// One `--set` serves all brokers, and racks are no use unless they differ, so `{id}` stands for the broker's id.
    pub fn rack(&self) -> Option<String> {
        self.settings.overrides.get(RACK).map(|rack| rack.replace("{id}", &self.id.to_string()))
    }

    /// `None` leaves it as its settings have it.
    pub fn set_rack(&mut self, rack: Option<String>) {
        self.settings.overrides.extend(rack.map(|rack| (RACK.to_owned(), rack)));
    }

    /// Its settings, with those that would place a Kafka broker as this one is placed.
    pub fn as_kafkas_settings(&self) -> StaticSettings {
        let listeners = |show: &dyn Fn(&str, &Endpoint) -> String| {
            Vec::from_iter(self.listeners().map(|(name, endpoint)| show(name, endpoint))).join(",")
        };
        let voters = Vec::from_iter(self.controllers.iter().map(|(id, address)| format!("{id}@{address}")));
        let placing = [
            ("node.id", self.id.to_string()),
            ("broker.id", self.id.to_string()),
            ("process.roles", "broker".to_owned()),
            ("listeners", listeners(&|name, it| format!("{name}://{}", it.listen))),
            ("advertised.listeners", listeners(&|name, it| format!("{name}://{}", it.advertise))),
            ("listener.security.protocol.map", listeners(&|name, it| format!("{name}:{}", it.protocol))),
            ("controller.listener.names", "CONTROLLER".to_owned()),
            ("controller.quorum.voters", voters.join(",")),
            ("log.dirs", self.log_root.display().to_string()),
        ];
        let mut settings = self.settings.clone();
        settings.overrides.extend(placing.map(|(name, value)| (name.to_owned(), value)));
        settings
    }
}
