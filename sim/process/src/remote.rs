//! Another host's files, for reading.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tercet_faults::injection::InjectionConfig;
use tercet_host::disk::{File, Lock, Open, Stat, read_only};
use tercet_host::live::{self, LiveDisk, Ports};
use tercet_host::{Address, Disk, Host};
use tercet_proto::attach::{FileRequest, Found, READ_BYTES_MAX, Wanted};
use tercet_proto::launch::{BrokerConfig, NodeConfig};
use tercet_proto::node::NodeId;
use tercet_proto::rpc;
use tercet_supervisor::{Process, Processes};
use tokio::runtime::Handle;

const ANSWER_LIMIT: Duration = Duration::from_secs(2);

/// A disk's calls block, so the network is served on another thread meanwhile.
static NETWORK_RUNTIME: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
    let runtime = live::runtime()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
});

/// Nodes whose files can be read, and no more.
pub(super) struct RemoteNodes {
    pub token: Option<String>,
}

pub fn disk_of(broker: &BrokerConfig, token: Option<&str>) -> Arc<dyn Disk> {
    RemoteDisk::at(&broker.rpc.advertise, token, &broker.log_root, broker.journal.clone())
}

#[async_trait]
impl Processes for RemoteNodes {
    async fn start(&self, _: NodeConfig, _: InjectionConfig) -> io::Result<Arc<dyn Process>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Only the supervisor's own notes are looked for there, and it has none.
    fn disk(&self, _: NodeId) -> Arc<dyn Disk> {
        Arc::new(LiveDisk)
    }

    fn attached_disk(&self, broker: &BrokerConfig) -> Arc<dyn Disk> {
        disk_of(broker, self.token.as_deref())
    }

    fn wipe(&self, _: NodeId) -> io::Result<()> {
        read_only()
    }
}

#[derive(Clone)]
pub(super) struct RemoteDisk {
    host: Host,
    address: Address,
    log_root: PathBuf,
    journal: Option<PathBuf>,
    /// So that a line which reads many files waits only once for a silent host.
    silent_at: Arc<Mutex<Option<Instant>>>,
}

struct RemoteFile(RemoteDisk, PathBuf);

impl RemoteDisk {
    pub fn at(address: &Address, token: Option<&str>, log_root: &Path, journal: Option<PathBuf>) -> Arc<dyn Disk> {
        let (host, address) = (live::host_with_token(Ports::Exclusive, token), address.clone());
        Arc::new(Self { host, address, log_root: log_root.to_owned(), journal, silent_at: Arc::default() })
    }

    fn ask(&self, path: &Path, wanted: Wanted) -> io::Result<Found> {
        let (host, address) = (self.host.clone(), self.address.clone());
        let silent = || io::Error::other(format!("the broker does not answer at {}", self.address));
        if self.silent_at.lock().is_some_and(|at| at.elapsed() < ANSWER_LIMIT) {
            return Err(silent());
        }
        let in_journal = self.journal.as_ref().and_then(|journal| path.strip_prefix(journal).ok());
        let inside = in_journal.or(path.strip_prefix(&self.log_root).ok()).ok_or(io::ErrorKind::NotFound)?;
        let request = FileRequest { in_journal: in_journal.is_some(), path: inside.to_owned(), wanted };
        let (answered, answer) = mpsc::channel();
        let runtime = NETWORK_RUNTIME.as_ref().map_err(io::Error::other)?;
        runtime.spawn(async move { answered.send(rpc::call(&host, &address, &request, ANSWER_LIMIT).await).is_ok() });
        let found = answer.recv().map_err(io::Error::other)?;
        *self.silent_at.lock() = matches!(found, Err(rpc::CallError::TimedOut)).then(Instant::now);
        found.map_err(|_| silent())
    }
}

fn unwanted<T>(found: Found) -> io::Result<T> {
    Err(if let Found::Failure(why) = found { io::Error::other(why) } else { io::ErrorKind::NotFound.into() })
}

impl Disk for RemoteDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        if mode != Open::Read {
            return read_only();
        }
        let file = RemoteFile(self.clone(), path.to_owned());
        file.size()?;
        Ok(Arc::new(file))
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        match self.ask(path, Wanted::Stat)? {
            Found::Stat(stat) => Ok(Some(stat)),
            Found::Nothing => Ok(None),
            other => unwanted(other),
        }
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        match self.ask(dir, Wanted::Names)? {
            Found::Names(names) => Ok(names),
            other => unwanted(other),
        }
    }

    fn create_dir_all(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn remove_file(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn remove_dir(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn lock(&self, _: &Path) -> io::Result<Lock> {
        read_only()
    }
}

impl File for RemoteFile {
    fn read_at(&self, position: u64, length: usize) -> io::Result<Bytes> {
        let mut content = Vec::new();
        while content.len() < length {
            let (before, asked) = (content.len(), (length - content.len()).min(READ_BYTES_MAX));
            match self.0.ask(&self.1, Wanted::Content { position: position + before as u64, length: asked })? {
                Found::Content(bytes) => content.extend_from_slice(&bytes),
                other => return unwanted(other),
            }
            if content.len() - before < asked {
                break;
            }
        }
        Ok(content.into())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.0.stat(&self.1)?.ok_or(io::ErrorKind::NotFound)?.size)
    }
}
