//! A controller's directory: its lock, its identity and its whole-file reads and writes.

use std::io;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tercet_host::Host;
use tercet_host::disk::Lock;
use tercet_ids::Uuid;
use tercet_proto::launch::ControllerConfig;
use tercet_settings::properties;

use super::stored;
use crate::Error;

const META: &str = "meta.properties";
const FILE_BYTES_MAX: u64 = 1 << 30;

pub struct Directory {
    pub host: Host,
    pub cluster_id: Option<Uuid>,
    path: PathBuf,
    _lock: Lock,
}

impl Directory {
    /// Formats the directory if it is new, and refuses one that belongs to another node.
    pub fn open(host: &Host, config: &ControllerConfig) -> Result<Self, Error> {
        let path = config.dir.clone();
        let lock = host.disk().create_dir_synced(&path).and_then(|()| host.disk().lock(&path.join(".lock")));
        let lock = lock.map_err(|source| match source.kind() {
            io::ErrorKind::WouldBlock => Error::InUse { dir: path.clone() },
            _ => Error::Disk { path: path.clone(), source },
        })?;
        let mut directory = Self { host: host.clone(), cluster_id: config.cluster_id, path, _lock: lock };
        match directory.read(META)? {
            Some(content) => directory.adopt(&content, config)?,
            None => {
                let cluster = config.cluster_id.map(|id| format!("cluster.id={id}\n")).unwrap_or_default();
                let text = format!("#Written by Tercet\nversion=1\nnode.id={}\n{cluster}", config.id);
                host.disk().replace(&directory.path(META), text.as_bytes()).map_err(directory.failed(META))?;
            }
        }
        Ok(directory)
    }

    fn adopt(&mut self, meta: &[u8], config: &ControllerConfig) -> Result<(), Error> {
        let meta = properties::parse(meta).map_err(|error| self.damaged(META, error.to_string()))?;
        let field = |name: &str| meta.get(name).map(|value| value.trim());
        let (Some("1"), Some(node)) = (field("version"), field("node.id")) else {
            return Err(self.damaged(META, "it needs version=1 and a node.id".to_owned()));
        };
        let cluster_id = field("cluster.id").map(str::parse::<Uuid>).transpose();
        let cluster_id = cluster_id.map_err(|error| self.damaged(META, error.to_string()))?;
        let owner = match cluster_id.zip(config.cluster_id) {
            Some((stored, given)) if stored != given => format!("cluster {stored}"),
            _ if node != config.id.to_string() => format!("controller {node}"),
            _ => {
                self.cluster_id = cluster_id.or(config.cluster_id);
                return Ok(());
            }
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
