//! `attached.json`: how commands find an attached supervisor. It lasts as long as that runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tercet_api::Error;
use tercet_host::live::LiveDisk;
use tercet_host::{Address, Disk};
use tercet_ids::{BrokerId, ControllerId};
use tercet_supervisor::Layout;

use crate::{ClusterDir, created};

const VERSION: u32 = 1;
const BYTES_MAX: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct AttachFile {
    version: u32,
    pub control: Address,
    pub has_token: bool,
    #[serde(default)]
    pub has_tls: bool,
    pub brokers: BTreeMap<BrokerId, Broker>,
    pub controllers: Vec<ControllerId>,
}

#[derive(Serialize, Deserialize)]
pub struct Broker {
    pub client: Address,
    pub rpc: Address,
}

impl AttachFile {
    pub(super) fn new(control: Address, layout: &Layout, has_token: bool, has_tls: bool) -> Self {
        let brokers = layout.brokers.iter();
        let brokers = brokers
            .map(|(&id, it)| (id, Broker { client: it.client.advertise.clone(), rpc: it.rpc.advertise.clone() }));
        let controllers = layout.controllers.keys().copied().collect();
        Self { version: VERSION, control, has_token, has_tls, brokers: brokers.collect(), controllers }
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
        created::replace(dir, &dir.attach_file(), &json, false).map_err(|error| dir.unusable(&error))
    }
}
