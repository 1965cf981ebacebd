//! Removing a cluster's files by name, so that whatever else is among them stays.

use std::fs;
use std::path::Path;

use tercet_host::disk::with_suffix;
use tercet_host::live::LiveDisk;
use tercet_log::files::PARTITION_METADATA;
use tercet_log::root::{self, Checkpoint};
use tercet_proto::audit;
use tercet_proto::node::NodeId;

use super::cluster_file::ClusterFile;
use super::{ClusterDir, cannot, env, remove};
use crate::control::Error;
use crate::seam;

const META: &str = "meta.properties";
pub(super) const CLEAN_SHUTDOWN: &str = ".kafka_cleanshutdown";
const BROKER_FILES: [&str; 3] = [CLEAN_SHUTDOWN, META, ".lock"];
const CONTROLLER_FILES: [&str; 5] = ["vote", "log", "snapshot", META, ".lock"];

/// Removes all but the directory itself. The cluster file goes late, so that a failed wipe can be repeated.
pub(super) fn cluster(dir: &ClusterDir, file: &ClusterFile) -> Result<(), Error> {
    for node in file.nodes() {
        data(dir, node)?;
        remove_if_empty(&dir.data_of(node));
        notes(&dir.notes_of(node))?;
        remove_with(&dir.log_of(node), ".1")?;
    }
    remove_with(&dir.log_of("supervisor"), ".1")?;
    remove_if_empty(&dir.logs());
    remove_if_empty(&dir.notes());
    token(dir, file)?;
    env::uninstall(&dir.bin())?;
    remove_with(&dir.cluster_file(), ".tmp")?;
    locks(dir)
}

/// Removes what an attached supervisor made.
pub(super) fn attachment(dir: &ClusterDir) -> Result<(), Error> {
    remove_with(&dir.attach_file(), ".tmp")?;
    remove(&dir.token())?;
    locks(dir)
}

/// Empties a node's directory of all that is ours.
pub(super) fn data(dir: &ClusterDir, node: NodeId) -> Result<(), Error> {
    let data = dir.data_of(node);
    if let NodeId::Broker(_) = node {
        replicas(&data).map_err(|error| Error::failed(error.to_string()))?;
    }
    own_files(node).into_iter().try_for_each(|name| remove_with(&data.join(name), ".tmp"))
}

/// Removes the token that the start described by `file` made, if it made one.
pub(super) fn token(dir: &ClusterDir, file: &ClusterFile) -> Result<(), Error> {
    if file.exposure.needs_token() { remove(&dir.token()) } else { Ok(()) }
}

fn notes(notes: &Path) -> Result<(), Error> {
    if !notes.is_dir() {
        return Ok(());
    }
    let journal = audit::journal_files(&LiveDisk, notes).map_err(cannot("list", notes))?;
    journal.into_iter().try_for_each(|number| remove(&audit::journal_file(notes, number)))?;
    remove_with(&seam::unsynced::file(notes), ".tmp")?;
    remove(&seam::last_hits_file(notes))?;
    remove(&seam::broker_hits_file(notes))?;
    remove_if_empty(notes);
    Ok(())
}

pub(super) fn locks(dir: &ClusterDir) -> Result<(), Error> {
    remove(&dir.nodes_lock())?;
    remove(&dir.supervisor_lock())
}

/// Whether a node's directory has anything that a wipe would take.
pub(super) fn holds_data(dir: &ClusterDir, node: NodeId) -> bool {
    let data = dir.data_of(node);
    let replicas = root::list(&LiveDisk, &data).map(|listing| listing.replicas).unwrap_or_default();
    own_files(node).iter().any(|name| data.join(name).exists())
        || replicas.iter().any(|replica| data.join(replica.to_string()).join(PARTITION_METADATA).exists())
}

/// Returns whether the directory is gone.
pub(super) fn remove_if_empty(dir: &Path) -> bool {
    fs::remove_dir(dir).is_ok() || !dir.exists()
}

fn own_files(node: NodeId) -> Vec<&'static str> {
    match node {
        NodeId::Broker(_) => Checkpoint::ALL.map(Checkpoint::file_name).into_iter().chain(BROKER_FILES).collect(),
        NodeId::Controller(_) => CONTROLLER_FILES.to_vec(),
    }
}

fn replicas(log_root: &Path) -> Result<(), tercet_log::LogError> {
    if !log_root.is_dir() {
        return Ok(());
    }
    let listing = root::list(&LiveDisk, log_root)?;
    let replicas = listing.replicas.iter().map(|replica| log_root.join(replica.to_string()));
    // Anyone may name a directory `backup-1`, and a broker that starts sets that aside as a stray.
    let (marked, unmarked): (Vec<_>, Vec<_>) =
        replicas.chain(listing.stray).partition(|dir| dir.join(PARTITION_METADATA).exists());
    // A broker may have died before it could put anything in one.
    unmarked.iter().for_each(|dir| _ = remove_if_empty(dir));
    // A link may lead to files that are somebody's copy.
    let mut dirs = marked.into_iter().chain(listing.deleted).filter(|dir| !dir.is_symlink());
    dirs.try_for_each(|dir| root::remove_replica(&LiveDisk, &dir))
}

/// Removes a file, and its companion that has `suffix`.
fn remove_with(path: &Path, suffix: &str) -> Result<(), Error> {
    remove(&with_suffix(path, suffix))?;
    remove(path)
}
