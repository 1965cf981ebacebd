//! A controller's directory: its lock, its identity and its whole-file reads and writes.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tercet_host::Host;
use tercet_host::disk::{Lock, Open};
use tercet_ids::{ControllerId, Uuid};
use tercet_proto::launch::ControllerConfig;
use tercet_settings::properties;

use super::{cluster_id_check, stored};
use crate::Error;

const META: &str = "meta.properties";
/// Enough for the line that gives a file's version.
const HEAD_BYTES: usize = 64;
const FILE_BYTES_MAX: u64 = 1 << 30;

pub struct Directory {
    pub host: Host,
    /// Unset only until a controller that was given no id has learnt its cluster's.
    pub cluster_id: Arc<OnceLock<Uuid>>,
    id: ControllerId,
    path: PathBuf,
    lock: Option<Lock>,
}

impl Directory {
    /// Formats the directory if it is new. One that is not this node's is refused before anything is written.
    pub async fn open(host: &Host, config: &ControllerConfig) -> Result<Self, Error> {
        let (path, disk) = (config.dir.clone(), host.disk());
        let mut directory =
            Self { host: host.clone(), cluster_id: Arc::default(), id: config.id, path: path.clone(), lock: None };
        let meta = directory.read(META)?;
        let stored = meta.as_ref().map(|meta| directory.owner(meta, config)).transpose()?.flatten();
        for name in [stored::VOTE, stored::LOG, stored::SNAPSHOT, stored::COMMITTED] {
            let head = disk.open(&directory.path(name), Open::Read).and_then(|file| file.read_at(0, HEAD_BYTES));
            if let Some(version) = head.ok().and_then(|head| stored::later_version(name, &head)) {
                return Err(Error::LaterVersion { path: directory.path(name), version });
            }
        }
        if let Some(ours) = stored.or(config.cluster_id).filter(|_| !config.is_vouched_for) {
            cluster_id_check::poll(host, config, ours).await?;
        }
        let lock = disk.create_dir_synced(&path).and_then(|()| disk.lock(&path.join(".lock")));
        directory.lock = Some(lock.map_err(|source| match source.kind() {
            io::ErrorKind::WouldBlock => Error::InUse { dir: path.clone() },
            _ => Error::Disk { path: path.clone(), source },
        })?);
        directory.sync_entries(meta.is_none())?;
        match stored.or(config.cluster_id) {
            Some(id) if meta.is_some() => _ = directory.cluster_id.set(id),
            None if meta.is_some() => {}
            id => directory.claim_for(id)?,
        }
        Ok(directory)
    }

    /// A process that was killed may have renamed a file into place, or made the directory, and not synced that.
    fn sync_entries(&self, is_new: bool) -> Result<(), Error> {
        let disk = self.host.disk();
        if is_new {
            // A directory that this process cannot open is not one that a controller made.
            self.path.ancestors().skip(1).for_each(|ancestor| drop(disk.sync_dir(ancestor)));
        }
        disk.sync_dir(&self.path).map_err(|source| Error::Disk { path: self.path.clone(), source })
    }

    pub fn claim_for(&self, cluster_id: Option<Uuid>) -> Result<(), Error> {
        let cluster = cluster_id.map(|id| format!("cluster.id={id}\n")).unwrap_or_default();
        let text = format!("#Written by Tercet\nversion=1\nnode.id={}\n{cluster}", self.id);
        self.host.disk().replace(&self.path(META), text.as_bytes()).map_err(self.failed(META))?;
        cluster_id.into_iter().for_each(|id| _ = self.cluster_id.set(id));
        Ok(())
    }

    /// The cluster that `meta` names, if it is this node's.
    fn owner(&self, meta: &[u8], config: &ControllerConfig) -> Result<Option<Uuid>, Error> {
        let meta = properties::parse(meta).map_err(|error| self.damaged(META, error.to_string()))?;
        let field = |name: &str| meta.get(name).map(|value| value.trim());
        let node = match (field("version").and_then(|version| version.parse().ok()), field("node.id")) {
            (Some(1), Some(node)) => node,
            (Some(version @ 2..), _) => return Err(Error::LaterVersion { path: self.path(META), version }),
            _ => return Err(self.damaged(META, "it needs version=1 and a node.id".to_owned())),
        };
        let cluster_id = field("cluster.id").map(str::parse::<Uuid>).transpose();
        let cluster_id = cluster_id.map_err(|error| self.damaged(META, error.to_string()))?;
        let owner = match cluster_id.zip(config.cluster_id) {
            _ if field("directory.id").is_some() => format!("broker {node}"),
            Some((stored, given)) if stored != given => format!("cluster {stored}"),
            _ if node != config.id.to_string() => format!("controller {node}"),
            _ => return Ok(cluster_id),
        };
        Err(Error::NotOurs { dir: self.path.clone(), owner })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The lines of a file, each with where it ends; `None` if there is no such file.
    pub fn lines<T: DeserializeOwned>(&self, name: &str) -> Result<Option<Vec<(T, u64)>>, Error> {
        let parse = |content: bytes::Bytes| stored::parse(name, &content).map_err(|fault| self.damaged(name, fault));
        self.read(name)?.map(parse).transpose()
    }

    /// Reads what [`Directory::store`] wrote.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let Some(mut lines) = self.lines(name)? else { return Ok(None) };
        let (value, _) = lines.pop().ok_or_else(|| self.damaged(name, "it fails its checksum".to_owned()))?;
        Ok(Some(value))
    }

    pub async fn store(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        self.replace(name, [stored::header(name), stored::line(value)].concat()).await
    }

    pub async fn replace(&self, name: &str, content: Vec<u8>) -> io::Result<()> {
        let (disk, path) = (self.host.disk().clone(), self.path(name));
        self.host.unblock(move || disk.replace(&path, &content)).await.map_err(|error| self.naming(name, error))
    }

    fn read(&self, name: &str) -> Result<Option<bytes::Bytes>, Error> {
        match self.host.disk().read(&self.path(name), FILE_BYTES_MAX) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(self.failed(name)),
        }
    }

    /// openraft passes on only an error's text.
    pub fn naming(&self, name: &str, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), self.failed(name)(error).to_string())
    }

    pub fn failed(&self, name: &str) -> impl FnOnce(io::Error) -> Error + use<> {
        let path = self.path(name);
        |source| Error::Disk { path, source }
    }

    pub fn damaged(&self, name: &str, fault: String) -> Error {
        Error::Unreadable { path: self.path(name), fault }
    }
}
