//! A cluster's directory, and where things are in it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tercet_api::Error;
use tercet_proto::node::NodeId;

use super::cannot;

/// The mode of a directory that only its owner may enter.
pub(super) const PRIVATE: u32 = 0o700;

const NAME_ANOTHER: &str = "name another directory with --dir or TERCET_DIR";

#[derive(Clone, Debug)]
pub struct ClusterDir(PathBuf);

#[derive(Clone, Copy)]
pub(super) enum Spare {
    /// What the cluster had when `up` began, for `reset`.
    Start,
    /// What it had before the restore that is under way.
    Previous,
    /// A copy that is being made or removed.
    Unfinished,
    /// What a restore has replaced, while it is being removed.
    Replaced,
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

    pub fn data_of(&self, node: NodeId) -> PathBuf {
        self.0.join(node.to_string())
    }

    pub(super) fn notes(&self) -> PathBuf {
        self.0.join("notes")
    }

    pub fn notes_of(&self, node: NodeId) -> PathBuf {
        self.notes().join(node.to_string())
    }

    pub(super) fn token(&self) -> PathBuf {
        self.0.join("token")
    }

    pub(super) fn keys(&self) -> PathBuf {
        self.0.join("security")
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

    pub(super) fn created(&self) -> PathBuf {
        self.0.join("tercet-created")
    }

    pub(super) fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots")
    }

    pub(super) fn snapshot(&self, name: &str) -> Self {
        Self(self.snapshots().join(name))
    }

    /// A place for nodes' files that nobody else uses.
    pub(super) fn spare(&self, spare: Spare) -> Self {
        Self(self.created().join(match spare {
            Spare::Start => "start",
            Spare::Previous => "previous",
            Spare::Unfinished => "unfinished",
            Spare::Replaced => "replaced",
        }))
    }

    pub(super) fn no_cluster(&self) -> Error {
        Error::unavailable(format!("there is no cluster in {self}; start one with `tercet up`, or {NAME_ANOTHER}"))
    }

    pub(super) fn not_running(&self) -> Error {
        Error::unavailable(format!(
            "the cluster in {self} is not running; start it with `tercet up`, or {NAME_ANOTHER}"
        ))
    }

    pub(super) fn still_starting(&self) -> Error {
        Error::unavailable(format!(
            "the cluster in {self} is still starting; try again when `tercet up` says that it is ready"
        ))
    }

    pub(super) fn already_running(&self) -> Error {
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

/// Unlike [`Path::exists`], this counts a link that leads nowhere.
pub(super) fn is_present(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// Creates a directory that only this user may enter. One that exists keeps the mode that its owner gave it.
/// Returns the directories that had to be made, deepest first.
pub fn create_private(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let missing = dir.ancestors().take_while(|level| !level.exists()).map(Path::to_owned).collect();
    dir.parent().map_or(Ok(()), fs::create_dir_all)?;
    match DirBuilder::new().mode(PRIVATE).create(dir) {
        Ok(()) => Ok(missing),
        Err(_) if dir.is_dir() => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
