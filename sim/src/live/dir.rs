//! A cluster's directory: where things are in it, and who is using it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tercet_proto::node::NodeId;

use super::cannot;
use crate::control::Error;

/// Longer than a node outlives its supervisor.
const ORPHANS_LIMIT: Duration = Duration::from_secs(15);

const NAME_ANOTHER: &str = "name another directory with --dir or TERCET_DIR";

#[derive(Clone, Debug)]
pub struct ClusterDir(PathBuf);

/// The sole right to run or remove the cluster in a directory. It lasts until this is dropped.
pub(super) struct Claim {
    _supervisor: File,
    /// Every node inherits this, and so keeps it locked until the last has exited.
    pub nodes: File,
}

impl ClusterDir {
    /// The directory that was `given`, else `TERCET_DIR`, else `./.tercet`.
    pub fn choose(given: Option<PathBuf>) -> Result<Self, Error> {
        let from_environment = || std::env::var_os("TERCET_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let path = given.or_else(from_environment).unwrap_or_else(|| ".tercet".into());
        let path = std::path::absolute(&path).map_err(cannot("locate", &path))?;
        // Paths travel as JSON, to the nodes and to whoever asks for the status.
        if path.to_str().is_none() {
            return Err(Error::invalid(format!("the path {} is not UTF-8; {NAME_ANOTHER}", path.display())));
        }
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn cluster_file(&self) -> PathBuf {
        self.0.join("cluster.json")
    }

    pub(super) fn attach_file(&self) -> PathBuf {
        self.0.join("attached.json")
    }

    pub(super) fn supervisor_lock(&self) -> PathBuf {
        self.0.join("supervisor.lock")
    }

    pub(super) fn nodes_lock(&self) -> PathBuf {
        self.0.join("nodes.lock")
    }

    pub(super) fn data_of(&self, node: NodeId) -> PathBuf {
        self.0.join(node.to_string())
    }

    pub(super) fn notes(&self) -> PathBuf {
        self.0.join("notes")
    }

    pub(super) fn notes_of(&self, node: NodeId) -> PathBuf {
        self.notes().join(node.to_string())
    }

    pub(super) fn token(&self) -> PathBuf {
        self.0.join("token")
    }

    pub(super) fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub(super) fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub(super) fn log_of(&self, process: impl ToString) -> PathBuf {
        self.logs().join(process.to_string() + ".log")
    }

    /// Creates the directory if need be, and returns the ones that it had to make, deepest first.
    pub(super) fn create(&self) -> Result<Vec<PathBuf>, Error> {
        let missing = self.0.ancestors().take_while(|dir| !dir.exists()).map(Path::to_owned).collect();
        fs::create_dir_all(&self.0).map_err(|error| self.unusable(&error))?;
        Ok(missing)
    }

    /// Fails if a supervisor is running here. Waits for the nodes of one that has died.
    pub(super) async fn claim(&self) -> Result<Claim, Error> {
        let open = |path| File::options().write(true).create(true).truncate(false).open(path);
        let mut supervisor = open(self.supervisor_lock()).map_err(|error| self.unusable(&error))?;
        while !taken(supervisor.try_lock()).map_err(|error| self.unusable(&error))? {
            // Otherwise the lock was only being looked at, which is over in a moment.
            if self.is_running()? {
                return Err(self.already_running());
            }
            std::thread::yield_now();
        }
        let note_pid = supervisor.set_len(0).and_then(|()| writeln!(supervisor, "{}", std::process::id()));
        note_pid.map_err(|error| self.unusable(&error))?;

        let nodes = open(self.nodes_lock()).map_err(|error| self.unusable(&error))?;
        let nodes = lock_within(nodes, File::lock, ORPHANS_LIMIT).await.map_err(|error| {
            Error::failed(format!("nodes of an earlier cluster in {self} have not exited ({error}); end them first"))
        })?;
        Ok(Claim { _supervisor: supervisor, nodes })
    }

    /// Whether a supervisor is running here.
    pub(super) fn is_running(&self) -> Result<bool, Error> {
        let path = self.supervisor_lock();
        match File::open(&path) {
            Ok(file) => Ok(!taken(file.try_lock_shared()).map_err(cannot("lock", &path))?),
            Err(error) if is_absent(&error) => Ok(false),
            Err(error) => Err(cannot("open", &path)(error)),
        }
    }

    /// Waits until neither a supervisor nor any node of one is running here.
    pub(super) async fn vacated(&self, limit: Duration) -> io::Result<()> {
        for path in [self.supervisor_lock(), self.nodes_lock()] {
            match File::open(path) {
                Ok(file) => drop(lock_within(file, File::lock_shared, limit).await?),
                Err(error) if is_absent(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The process that last claimed the directory, as `, pid 123`; or nothing.
    pub(super) fn holder(&self) -> String {
        let pid = fs::read_to_string(self.supervisor_lock()).ok().and_then(|text| text.trim().parse::<u32>().ok());
        pid.map(|pid| format!(", pid {pid}")).unwrap_or_default()
    }

    pub(super) fn no_cluster(&self) -> Error {
        Error::unavailable(format!("there is no cluster in {self}; start one with `tercet up`, or {NAME_ANOTHER}"))
    }

    pub(super) fn not_running(&self) -> Error {
        Error::unavailable(format!(
            "the cluster in {self} is not running; start it with `tercet up`, or {NAME_ANOTHER}"
        ))
    }

    fn already_running(&self) -> Error {
        let pid = self.holder();
        Error::unavailable(format!(
            "a cluster is already running in {self}{pid}; end it with `tercet down`, or {NAME_ANOTHER}"
        ))
    }

    pub(super) fn unusable(&self, error: &dyn std::fmt::Display) -> Error {
        Error::failed(format!("cannot use the directory {self}: {error}; {NAME_ANOTHER}"))
    }
}

impl std::fmt::Display for ClusterDir {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Whether an attempt got the lock.
fn taken(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Blocks on a thread of its own, which unlike one of tokio's can be left behind at exit.
async fn lock_within(file: File, lock: fn(&File) -> io::Result<()>, limit: Duration) -> io::Result<File> {
    let (done, locked) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || done.send(lock(&file).map(|()| file)))?;
    tokio::time::timeout(limit, locked).await.map_err(|_| io::ErrorKind::TimedOut)?.map_err(io::Error::other)?
}
