//! `attached.json`: how commands find an attached supervisor. It lasts as long as that runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tercet_host::live::LiveDisk;
use tercet_host::{Address, Disk, Host};
use tercet_ids::{BrokerId, ControllerId};

use super::remote::RemoteDisk;
use crate::cluster::Layout;
use crate::commands::Attached;
use crate::control::Error;
use crate::live::{ClusterDir, created, http, token};
use crate::terminal::{LogRoot, VirtualRoot};

const VERSION: u32 = 1;
const BYTES_MAX: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(in crate::live) struct AttachFile {
    version: u32,
    control: Address,
    pub has_token: bool,
    brokers: BTreeMap<BrokerId, Broker>,
    controllers: Vec<ControllerId>,
}

#[derive(Serialize, Deserialize)]
struct Broker {
    client: Address,
    rpc: Address,
}

impl AttachFile {
    pub(super) fn new(control: Address, layout: &Layout, has_token: bool) -> Self {
        let brokers = layout.brokers.iter();
        let brokers = brokers
            .map(|(&id, it)| (id, Broker { client: it.client.advertise.clone(), rpc: it.rpc.advertise.clone() }));
        let controllers = layout.controllers.keys().copied().collect();
        Self { version: VERSION, control, has_token, brokers: brokers.collect(), controllers }
    }

    /// `None` unless a supervisor is attached here just now.
    pub fn read(dir: &ClusterDir) -> Result<Option<Self>, Error> {
        if dir.cluster_file().exists() || !dir.attach_file().exists() || !dir.is_running()? {
            return Ok(None);
        }
        let json = LiveDisk.read(&dir.attach_file(), BYTES_MAX).map_err(|error| dir.unusable(&error))?;
        let file = serde_json::from_slice(&json).ok().filter(|file: &Self| file.version == VERSION);
        file.map(Some).ok_or_else(|| dir.unusable(&"another version of Tercet is attached there"))
    }

    /// The file of a supervisor that was killed.
    pub fn left_behind(dir: &ClusterDir) -> Option<Self> {
        serde_json::from_slice(&LiveDisk.read(&dir.attach_file(), BYTES_MAX).ok()?).ok()
    }

    pub(super) fn write(&self, dir: &ClusterDir) -> Result<(), Error> {
        let json = serde_json::to_vec(self).map_err(|error| dir.unusable(&error))?;
        created::replace(dir, &dir.attach_file(), &json).map_err(|error| dir.unusable(&error))
    }

    pub fn connect(self, host: &Host, dir: &ClusterDir) -> Result<Attached, Error> {
        let token = self.has_token.then(|| token::read(dir)).transpose()?;
        let root = |broker: &Broker| -> Arc<dyn LogRoot> {
            let path = PathBuf::from("/");
            Arc::new(VirtualRoot { disk: RemoteDisk::at(&broker.rpc, token.as_deref(), &path, None), path })
        };
        let brokers = BTreeMap::from_iter(self.brokers.iter().map(|(&id, broker)| (id, broker.client.clone())));
        Ok(Attached {
            log_roots: self.brokers.iter().map(|(&id, broker)| (id, root(broker))).collect(),
            control: http::control(host, self.control, token),
            advertised: brokers.clone(),
            brokers,
            controllers: self.controllers.into_iter().collect(),
        })
    }
}
