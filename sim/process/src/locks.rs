//! Who is using a cluster's directory.
//!
//! | Lock | Held |
//! |---|---|
//! | The directory itself | By a command while it starts, stops or removes the cluster, so that such commands take turns |
//! | `supervisor.lock` | For as long as the supervisor runs |
//! | `nodes.lock` | For as long as any of its nodes runs |

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tercet_api::Error;

use super::created::{Kind, Record, Writer};
use super::dir::{create_private, is_absent};
use super::{ClusterDir, cannot, restore, unrecorded};

/// Longer than a node outlives its supervisor.
const ORPHANS_LIMIT: Duration = Duration::from_secs(15);
/// Longer than another command takes to stop and remove a large cluster.
const TURN_LIMIT: Duration = Duration::from_secs(120);

/// The lock on the directory itself. It lasts until this is dropped.
pub(super) struct DirLock {
    _dir: File,
}

/// The sole right to run a cluster in a directory. It lasts until this is dropped.
pub(super) struct Claim {
    dir: ClusterDir,
    /// Held until the control API is served.
    dir_lock: Option<DirLock>,
    supervisor: File,
    /// Every node inherits this, and so keeps it locked until the last has exited.
    pub nodes: File,
    /// The supervisor's.
    pub record: Arc<Record>,
    /// The directories that had to be made, deepest first.
    pub created: Vec<PathBuf>,
}

/// What `supervisor.lock` tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Supervision {
    None,
    /// The directory's files may still name the ports of an earlier start, or of the cluster that they were copied from.
    Starting,
    Serving,
    /// The file is a link to the lock of a cluster that runs in another directory, as after `cp -al`.
    Elsewhere,
}

impl ClusterDir {
    /// Waits for the commands that are starting, stopping or removing a cluster here. `None` if there is no directory.
    pub(super) async fn lock(&self) -> Result<Option<DirLock>, Error> {
        loop {
            // With the dot, anything but a directory is refused at once; opening a FIFO would block.
            let dir = match File::open(self.path().join(".")) {
                Err(error) if is_absent(&error) => return Ok(None),
                opened => opened.map_err(|error| self.unusable(&error))?,
            };
            let dir = lock_within(dir, File::lock, TURN_LIMIT).await.map_err(|error| {
                Error::failed(format!(
                    "another `tercet up` or `down` in {self} has not finished ({error}); end it first"
                ))
            })?;
            // The command before this one may have removed the directory.
            if dir.metadata().is_ok_and(|locked| Some(locked.ino()) == self.inode()) {
                return Ok(Some(DirLock { _dir: dir }));
            }
        }
    }

    /// Creates the directory if need be. Fails if a supervisor is running here, and waits for the nodes of one that
    /// has died.
    pub(super) async fn claim(&self) -> Result<Claim, Error> {
        let unusable = |error| self.unusable(&error);
        let (dir_lock, created) = loop {
            let created = create_private(self.path()).map_err(unusable)?;
            if let Some(dir_lock) = self.lock().await? {
                break (dir_lock, created);
            }
        };
        if !created.is_empty() {
            Record::open(self, Writer::Directory)
                .and_then(|it| it.add(self.path(), Kind::Directory))
                .map_err(unusable)?;
        }
        match self.supervision()? {
            Supervision::None => {}
            Supervision::Starting | Supervision::Serving => return Err(self.already_running()),
            Supervision::Elsewhere => {
                return Err(
                    self.unusable(&"its files are links to those of a running cluster, so copy them with `cp -a`")
                );
            }
        }
        self.vacated(ORPHANS_LIMIT).await.map_err(|error| {
            Error::failed(format!("nodes of an earlier cluster in {self} have not exited ({error}); end them first"))
        })?;
        unrecorded::record(self)?;
        restore::recover(self)?;

        let record = Record::open(self, Writer::Supervisor).map_err(unusable)?;
        let paths = [self.supervisor_lock(), self.nodes_lock()];
        paths.iter().try_for_each(|path| record.require_available(path)).map_err(unusable)?;
        let [supervisor, nodes] = paths.map(|path| {
            record.add(&path, Kind::File)?;
            // Emptied before it is locked, so that what an earlier supervisor wrote is never taken for this one's.
            let file = File::create(path)?;
            // Others hold it only to look at it, which is over in a moment.
            file.lock().map(|()| file)
        });
        Ok(Claim {
            dir: self.clone(),
            dir_lock: Some(dir_lock),
            supervisor: supervisor.map_err(unusable)?,
            nodes: nodes.map_err(unusable)?,
            record: Arc::new(record),
            created,
        })
    }

    pub(super) fn supervision(&self) -> Result<Supervision, Error> {
        let path = self.supervisor_lock();
        let file = match File::open(&path) {
            Err(error) if is_absent(&error) => return Ok(Supervision::None),
            opened => opened.map_err(cannot("open", &path))?,
        };
        match file.try_lock_shared() {
            Ok(()) => return Ok(Supervision::None),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(cannot("lock", &path)(error)),
        }
        let text = io::read_to_string(file).map_err(cannot("read", &path))?;
        // Version 1 of the directory has only the pid there.
        Ok(match Vec::from_iter(text.lines())[..] {
            [] => Supervision::Starting,
            [_pid, inode] if inode.parse().ok() != self.inode() => Supervision::Elsewhere,
            _ => Supervision::Serving,
        })
    }

    /// Whether a supervisor is running here, at the addresses that the directory's files name.
    pub(super) fn is_running(&self) -> Result<bool, Error> {
        Ok(self.supervision()? == Supervision::Serving)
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

    /// The supervisor that last ran here, as `, pid 123`; or nothing.
    pub(super) fn holder(&self) -> String {
        let text = fs::read_to_string(self.supervisor_lock()).unwrap_or_default();
        let pid = text.lines().next().and_then(|line| line.parse::<u32>().ok());
        pid.map(|pid| format!(", pid {pid}")).unwrap_or_default()
    }

    fn inode(&self) -> Option<u64> {
        fs::metadata(self.path()).ok().map(|found| found.ino())
    }
}

impl Claim {
    /// Lets commands find the supervisor. Call it once the directory's files name the control API's address.
    pub(super) fn publish(&mut self) -> Result<(), Error> {
        let inode = fs::metadata(self.dir.path()).map_err(|error| self.dir.unusable(&error))?.ino();
        let text = format!("{}\n{inode}\n", std::process::id());
        self.supervisor.write_all(text.as_bytes()).map_err(|error| self.dir.unusable(&error))?;
        self.dir_lock = None;
        Ok(())
    }
}

/// Blocks on a thread of its own, which unlike one of tokio's can be left behind at exit.
async fn lock_within(file: File, lock: fn(&File) -> io::Result<()>, limit: Duration) -> io::Result<File> {
    let (done, locked) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || done.send(lock(&file).map(|()| file)))?;
    tokio::time::timeout(limit, locked).await.map_err(|_| io::ErrorKind::TimedOut)?.map_err(io::Error::other)?
}
