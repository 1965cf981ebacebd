//! Replacing the nodes' files so that a crash at any point leaves the cluster as it was.
//!
//! The files that the nodes have are moved to [`Spare::Previous`], and a mark there says when all of them are.
//! Only then do others take their place. As long as that directory exists, the next start undoes the restore.

use std::fs::{self, File};
use std::path::PathBuf;

use tercet_api::Error;

use super::cluster_file::ClusterFile;
use super::dir::{Spare, is_present};
use super::transfer::{self, How};
use super::{ClusterDir, cannot, created, remove, wipe};

/// With no `source`, the nodes are left with nothing.
pub(super) fn begin(dir: &ClusterDir, source: Option<&ClusterDir>) -> Result<(), Error> {
    let previous = dir.spare(Spare::Previous);
    fs::create_dir(previous.path()).map_err(cannot("make", previous.path()))?;
    // The cluster file is replaced and never changed, so a link keeps what it says now.
    let (now, kept) = (dir.cluster_file(), previous.cluster_file());
    fs::hard_link(&now, &kept).or_else(|_| fs::copy(&now, &kept).map(drop)).map_err(cannot("make", &kept))?;
    transfer::nodes(dir, &previous, How::Move)?;
    File::create(mark(dir)).map_err(cannot("make", &mark(dir)))?;
    source.map_or(Ok(()), |source| transfer::nodes(source, dir, How::Copy).and_then(|()| transfer::sync(dir)))
}

/// The caller does not wait for the old files to go, which for a group's 150 replicas takes longer than the rest.
pub(super) fn commit(dir: &ClusterDir) -> Result<(), Error> {
    transfer::replace(dir, Spare::Previous, Spare::Replaced)?;
    let dir = dir.clone();
    // What this leaves is removed by the next restore, or when the supervisor ends.
    drop(std::thread::Builder::new().spawn(move || transfer::clear(&dir, Spare::Replaced)));
    Ok(())
}

pub(super) fn undo(dir: &ClusterDir) -> Result<(), Error> {
    let previous = dir.spare(Spare::Previous);
    if is_present(&mark(dir)) {
        let nodes = created::nodes(dir).map_err(|error| dir.unusable(&error))?;
        nodes.into_iter().try_for_each(|node| wipe::state(dir, node))?;
        ClusterFile::read(&previous)?.map_or(Ok(()), |file| file.write(dir))?;
        remove(&mark(dir))?;
    }
    transfer::nodes(&previous, dir, How::Move)?;
    transfer::discard(dir, Spare::Previous)
}

/// Clears up after a supervisor, however it ended. No node may be running.
pub(super) fn recover(dir: &ClusterDir) -> Result<(), Error> {
    undo(dir)?;
    transfer::clear(dir, Spare::Replaced)?;
    transfer::discard(dir, Spare::Start)
}

fn mark(dir: &ClusterDir) -> PathBuf {
    dir.spare(Spare::Previous).path().join("whole")
}
