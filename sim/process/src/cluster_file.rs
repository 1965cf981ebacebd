//! `cluster.json`: what a cluster keeps from one `up` to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tercet_api::Error;
use tercet_host::live::LiveDisk;
use tercet_host::{Address, Disk};
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_proto::launch::{BrokerConfig, ControllerConfig, Endpoint, RACK, is_secured};
use tercet_proto::node::{Faults, NodeId};
use tercet_settings::{Overrides, StaticSettings, Timing, is_secret};
use tercet_supervisor::Layout;
use tercet_supervisor::security::Security;

use super::dir::is_absent;
use super::exposure::Exposure;
use super::listeners::{self, LISTENERS, PROTOCOL_MAP, Shared};
use super::{ClusterDir, cannot, created};

/// Raise this when an older Tercet could no longer use the directory.
/// Version 2 added `home`, `former_ports`, `listeners`, `security`, racks, brokers that come and go, and the
/// record of what Tercet has created.
pub(super) const VERSION: u32 = 2;
const BYTES_MAX: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ClusterFile {
    pub version: u32,
    pub cluster_id: Uuid,
    pub control_port: u16,
    pub brokers: BTreeMap<BrokerId, BrokerPorts>,
    pub controllers: BTreeMap<ControllerId, ControllerPorts>,
    pub timing: Timing,
    pub settings: Overrides,
    #[serde(default)]
    pub lenient: bool,
    /// `listeners` and `listener.security.protocol.map`, if they were given.
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    pub listeners: Overrides,
    #[serde(default, skip_serializing_if = "Security::is_unused")]
    pub security: Security,
    /// Of the latest start, so that commands can find it.
    #[serde(default)]
    pub exposure: Exposure,
    /// The directory of the latest start. If the file is anywhere else, it has been copied or moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<PathBuf>,
    /// Ports that the brokers had for other nodes, and that the metadata may name until a start has succeeded.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_ports: BTreeSet<u16>,
    /// How many there were before any was added or removed.
    #[serde(default)]
    pub made_with_brokers: Option<u16>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub removed_brokers: BTreeSet<BrokerId>,
    /// As they were last given. The brokers keep their racks until others are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub racks: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub broker_racks: BTreeMap<BrokerId, String>,
    /// The settings that came from a file, and so last for one start.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub from_files: BTreeSet<String>,
    /// Those that a start is creating and writing records to. If it is cut short, the next one deletes them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unfinished_topics: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct BrokerPorts {
    pub client_port: u16,
    /// By the listener's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_ports: BTreeMap<String, u16>,
    pub rpc_port: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ControllerPorts {
    pub rpc_port: u16,
}

impl ClusterFile {
    /// `None` if the directory holds no cluster.
    pub(super) fn read(dir: &ClusterDir) -> Result<Option<Self>, Error> {
        let path = dir.cluster_file();
        match LiveDisk.read(&path, BYTES_MAX) {
            Ok(json) => {
                Self::parse(&json).map(Some).map_err(|problem| dir.unusable(&format!("its cluster.json {problem}")))
            }
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(cannot("read", &path)(error)),
        }
    }

    fn parse(json: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |error| format!("is damaged, or is not Tercet's ({error})");
        match serde_json::from_slice::<Versioned>(json).map_err(damaged)?.version {
            1..=VERSION => {}
            other => return Err(format!("has version {other}, and this Tercet reads only versions 1 to {VERSION}")),
        }
        let file: Self = serde_json::from_slice(json).map_err(damaged)?;
        if file.brokers.is_empty() || file.controllers.is_empty() {
            return Err("lacks brokers or controllers".to_owned());
        }
        file.listeners().map(|_| file)
    }

    pub(super) fn write(&self, dir: &ClusterDir) -> Result<(), Error> {
        let json = serde_json::to_string_pretty(self).map_err(|error| dir.unusable(&error))?;
        let is_secret = !self.security.is_unused() || self.settings.keys().any(|name| is_secret(name));
        created::replace(dir, &dir.cluster_file(), (json + "\n").as_bytes(), is_secret)
            .map_err(|error| dir.unusable(&error))
    }

    /// Whether the Tercet that wrote this also recorded the files that it created.
    pub(super) fn has_record(&self) -> bool {
        self.version >= 2
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = NodeId> {
        let controllers = self.controllers.keys().copied().map(NodeId::Controller);
        controllers.chain(self.brokers.keys().copied().map(NodeId::Broker))
    }

    pub(super) fn control_address(&self) -> Address {
        self.exposure.near(self.control_port)
    }

    pub(super) fn static_settings(&self) -> StaticSettings {
        let brokers = u16::try_from(self.brokers.len()).unwrap_or(u16::MAX);
        StaticSettings { timing: self.timing, brokers, overrides: self.settings.clone(), lenient: self.lenient }
    }

    /// The main one is first. There is at least one.
    pub(super) fn listeners(&self) -> Result<Vec<Shared>, String> {
        let protocol = self.security.protocol();
        let Some(given) = self.listeners.get(LISTENERS) else {
            return Ok(vec![Shared { name: protocol.to_string(), protocol, port: 0 }]);
        };
        listeners::shared(given, self.listeners.get(PROTOCOL_MAP).map_or("", String::as_str))
    }

    pub(super) fn is_secured(&self) -> bool {
        is_secured(self.listeners().into_iter().flatten().map(|it| it.protocol), &self.static_settings())
    }

    pub(super) fn rack_by_settings(&self, id: BrokerId) -> Option<String> {
        self.settings.get(RACK).map(|rack| rack.replace("{id}", &id.to_string()))
    }

    fn voters(&self) -> BTreeMap<ControllerId, Address> {
        self.controllers.iter().map(|(&id, ports)| (id, loopback(ports.rpc_port))).collect()
    }

    pub(super) fn broker(&self, dir: &ClusterDir, id: BrokerId, ports: &BrokerPorts) -> BrokerConfig {
        let listeners = self.listeners().unwrap_or_default();
        let endpoint =
            |listener: &Shared, port| Endpoint { protocol: listener.protocol, ..self.exposure.client_endpoint(port) };
        let other = |it: &Shared| Some((it.name.clone(), endpoint(it, *ports.other_ports.get(&it.name)?)));
        let mut broker = BrokerConfig {
            id,
            cluster_id: Some(self.cluster_id),
            journal: Some(dir.notes_of(NodeId::Broker(id))),
            trace_dir: None,
            log_root: dir.data_of(NodeId::Broker(id)),
            client: endpoint(&listeners[0], ports.client_port),
            main_listener: listeners[0].name.clone(),
            other_listeners: listeners[1..].iter().filter_map(other).collect(),
            adapts_address: self.exposure.adapts_address(),
            rpc: rpc_endpoint(ports.rpc_port),
            controllers: self.voters(),
            settings: self.static_settings(),
            faults: Faults::default(),
            users: Vec::new(),
            commands: None,
        };
        broker.set_rack(self.broker_racks.get(&id).cloned());
        broker
    }

    /// It has yet to be [secured](Layout::secure).
    pub(super) fn layout(&self, dir: &ClusterDir) -> Layout {
        let (settings, voters) = (self.static_settings(), self.voters());
        let controller = |id, listen: &Address| ControllerConfig {
            id,
            is_vouched_for: true,
            has_run_before: false,
            first_producer_id: 0,
            cluster_id: Some(self.cluster_id),
            dir: dir.data_of(NodeId::Controller(id)),
            listen: listen.clone(),
            controllers: voters.clone(),
            settings: settings.clone(),
            users: Vec::new(),
            has_token: false,
        };
        Layout {
            dir: dir.path().to_owned(),
            notes: dir.notes(),
            cluster_id: self.cluster_id,
            brokers: self.brokers.iter().map(|(&id, ports)| (id, self.broker(dir, id, ports))).collect(),
            controllers: voters.iter().map(|(&id, listen)| (id, controller(id, listen))).collect(),
            removed: self.removed_brokers.clone(),
            former: BTreeMap::new(),
            control: Some(self.exposure.url(self.control_port)),
            pid: Some(std::process::id()),
            attached: false,
            security: Default::default(),
        }
    }
}

pub fn rpc_endpoint(port: u16) -> Endpoint {
    Endpoint::plain(loopback(port), loopback(port))
}

fn loopback(port: u16) -> Address {
    Address::new("127.0.0.1", port)
}
