//! Removing what Tercet has [recorded](super::created) as its own, so that whatever else is among it stays.

use std::fs;
use std::path::Path;

use tercet_api::Error;
use tercet_host::live::LiveDisk;
use tercet_log::root;
use tercet_proto::node::NodeId;

use super::created::{Entries, Kind, Record, Writer};
use super::dir::is_present;
use super::{ClusterDir, created, remove, restore, tool_links};

/// Removes a cluster but for its snapshots, and its directory too if Tercet made that and it is now empty.
pub(super) fn cluster(dir: &ClusterDir) -> Result<(), Error> {
    restore::recover(dir)?;
    let nodes = created::nodes(dir).map_err(|error| dir.unusable(&error))?;
    let writers = Vec::from_iter(nodes.into_iter().map(Writer::Node).chain(Writer::COMMANDS));
    everything(dir, &writers, || remove(&dir.cluster_file()))
}

/// Removes what a supervisor has made where it has no cluster of its own.
pub(super) fn supervisor(dir: &ClusterDir) -> Result<(), Error> {
    everything(dir, &Writer::COMMANDS, || Ok(()))
}

/// Empties the directory of a node that is down.
pub(super) fn data(dir: &ClusterDir, node: NodeId) -> Result<(), Error> {
    let data = dir.data_of(node);
    let mut entries = read(dir, &[Writer::Node(node)])?;
    entries.retain(|path, _| path.starts_with(&data) && *path != data);
    remove_entries(&entries)?;
    // Opening the record takes what is gone out of it.
    Record::open(dir, Writer::Node(node)).map(drop).map_err(|error| dir.unusable(&error))
}

/// Removes the data and the notes of a node that is down, so that not even its journal is missed.
pub(super) fn state(dir: &ClusterDir, node: NodeId) -> Result<(), Error> {
    let entries = state_of(dir, node)?;
    remove_entries(&entries)?;
    let record = Record::open(dir, Writer::Node(node)).map_err(|error| dir.unusable(&error))?;
    let mut gone = entries.keys().filter(|path| !is_present(path));
    gone.try_for_each(|path| record.forget(path)).map_err(|error| dir.unusable(&error))
}

/// What a node has recorded, but for its logs.
pub(super) fn state_of(dir: &ClusterDir, node: NodeId) -> Result<Entries, Error> {
    let mut entries = read(dir, &[Writer::Node(node)])?;
    entries.retain(|path, _| !path.starts_with(dir.logs()));
    Ok(entries)
}

/// Removes the nodes' files in a snapshot, and then `last`.
pub(super) fn snapshot(dir: &ClusterDir, last: &Path) -> Result<(), Error> {
    let nodes = created::nodes(dir).map_err(|error| dir.unusable(&error))?;
    everything(dir, &Vec::from_iter(nodes.into_iter().map(Writer::Node)), || Ok(()))?;
    remove(last)?;
    remove_if_empty(dir.path());
    Ok(())
}

/// The cluster file and the record go late, so that a failed wipe can be repeated. The locks go last, so that no
/// other cluster starts here meanwhile.
fn everything(
    dir: &ClusterDir,
    writers: &[Writer],
    remove_cluster_file: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    let is_last = |path: &Path| [dir.path(), &dir.supervisor_lock(), &dir.nodes_lock()].contains(&path);
    let (last, first): (Entries, Entries) = read(dir, writers)?.into_iter().partition(|(path, _)| is_last(path));
    remove_entries(&first)?;
    remove_cluster_file()?;
    for file in writers.iter().map(|writer| writer.file(dir)) {
        remove(&created::staged(&file))?;
        remove(&file)?;
    }
    remove_if_empty(&dir.created());
    if last.contains_key(&dir.nodes_lock()) {
        remove(&dir.nodes_lock())?;
    }
    remove_entries(&last)
}

fn read(dir: &ClusterDir, writers: &[Writer]) -> Result<Entries, Error> {
    let mut entries = Entries::new();
    for &writer in writers {
        entries.extend(created::read(dir, writer).map_err(|error| dir.unusable(&error))?);
    }
    Ok(entries)
}

/// Goes from the deepest up. A name that now stands for another kind of thing is no longer ours.
fn remove_entries(entries: &Entries) -> Result<(), Error> {
    for (path, kind) in entries.iter().rev() {
        let Ok(found) = fs::symlink_metadata(path) else { continue };
        match kind {
            Kind::File if found.is_file() => remove(path)?,
            Kind::Link if tool_links::is_tool_link(path) => remove(path)?,
            Kind::Directory => remove_if_empty(path),
            Kind::Replica if found.is_dir() => {
                root::remove_replica(&LiveDisk, path).map_err(|error| Error::failed(error.to_string()))?;
            }
            Kind::File | Kind::Link | Kind::Replica => {}
        }
    }
    Ok(())
}

pub fn remove_if_empty(dir: &Path) {
    let _ = fs::remove_dir(dir);
}
