//! A snapshot on disk: the nodes' files and their record, laid out as in a cluster's directory, and `snapshot.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tercet_api::{Error, Snapshot, SnapshotList};
use tercet_host::Disk;
use tercet_host::live::LiveDisk;
use tercet_supervisor::{BROKER_ID_MAX, BROKERS_MAX, Members};

use super::dir::{Spare, create_private, is_absent, is_present};
use super::transfer::{self, How};
use super::{ClusterDir, cannot, wipe};

const VERSION: u32 = 1;
const BYTES_MAX: u64 = 256 << 20;

/// `snapshot.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u32,
    taken_at_ms: i64,
    pub members: Members,
    /// The brokers' ports for other nodes, which its metadata names.
    pub rpc_ports: BTreeSet<u16>,
    bytes: u64,
    files: BTreeMap<PathBuf, Content>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Content {
    length: u64,
    /// An index has none, since it may be megabytes of zeros.
    crc32c: Option<u32>,
}

fn contents(snapshot: &ClusterDir) -> Result<BTreeMap<PathBuf, Content>, Error> {
    let checksum = |path: &Path| {
        let mut summing = crc32c::Crc32cWriter::new(io::sink());
        io::copy(&mut fs::File::open(path)?, &mut summing).map(|_| summing.crc32c())
    };
    let content = |(name, metadata): (PathBuf, fs::Metadata)| {
        let path = snapshot.path().join(&name);
        let is_index = name.extension().is_some_and(|it| it == "index" || it == "timeindex");
        let crc32c = (!is_index).then(|| checksum(&path)).transpose().map_err(cannot("read", &path))?;
        Ok((name, Content { length: metadata.len(), crc32c }))
    };
    transfer::files(snapshot)?.into_iter().map(content).collect()
}

pub(super) fn take(
    dir: &ClusterDir,
    name: &str,
    members: &Members,
    rpc_ports: BTreeSet<u16>,
    taken_at_ms: i64,
) -> Result<(), Error> {
    let (unfinished, target) = (dir.spare(Spare::Unfinished), dir.snapshot(name));
    if is_present(target.path()) {
        return Err(Error::unavailable(format!("{target} is in the way; move it, or choose another name")));
    }
    let make = || {
        transfer::discard(dir, Spare::Unfinished)?;
        create_private(unfinished.path()).map_err(cannot("make", unfinished.path()))?;
        transfer::nodes(dir, &unfinished, How::Copy)?;
        let bytes = transfer::files(&unfinished)?.values().map(transfer::bytes_in_use).sum();
        let files = contents(&unfinished)?;
        let manifest = Manifest { version: VERSION, taken_at_ms, members: members.clone(), rpc_ports, bytes, files };
        let json = serde_json::to_vec_pretty(&manifest).map_err(|error| Error::failed(error.to_string()))?;
        fs::write(manifest_file(&unfinished), json).map_err(cannot("write in", unfinished.path()))?;
        transfer::sync(dir)?;
        let placed = create_private(&dir.snapshots()).and_then(|_| fs::rename(unfinished.path(), target.path()));
        placed.and_then(|()| LiveDisk.sync_dir(&dir.snapshots())).map_err(cannot("make", target.path()))
    };
    make().and(transfer::discard(dir, Spare::Unfinished))
}

pub(super) fn list(dir: &ClusterDir) -> Result<SnapshotList, Error> {
    let names = match LiveDisk.list(&dir.snapshots()) {
        Err(error) if is_absent(&error) => Vec::new(),
        names => names.map_err(cannot("list", &dir.snapshots()))?,
    };
    let mut list = SnapshotList::default();
    for name in names.into_iter().filter(|name| is_present(&manifest_file(&dir.snapshot(name)))) {
        match read(dir, &name) {
            Ok(Manifest { taken_at_ms, members, bytes, .. }) => {
                list.snapshots.push(Snapshot { name, taken_at_ms, brokers: members.brokers.len(), bytes });
            }
            Err(error) => list.unreadable.push(error.message),
        }
    }
    Ok(list)
}

pub(super) fn delete(dir: &ClusterDir, name: &str) -> Result<(), Error> {
    let snapshot = dir.snapshot(name);
    wipe::snapshot(&snapshot, &manifest_file(&snapshot))?;
    wipe::remove_if_empty(&dir.snapshots());
    Ok(())
}

/// Fails unless it has all its files, and no others that a restore would take.
pub(super) fn read_whole(dir: &ClusterDir, name: &str) -> Result<Manifest, Error> {
    let (manifest, snapshot) = (read(dir, name)?, dir.snapshot(name));
    let found = contents(&snapshot)?;
    let differs = |path: &&PathBuf| manifest.files.get(*path) != found.get(*path);
    match manifest.files.keys().chain(found.keys()).find(differs) {
        Some(path) => Err(Error::failed(format!(
            "snapshot {name} is not as it was taken: {} is missing, new or changed; copy the snapshot again, whole",
            snapshot.path().join(path).display()
        ))),
        None => Ok(manifest),
    }
}

pub(super) fn read(dir: &ClusterDir, name: &str) -> Result<Manifest, Error> {
    let path = manifest_file(&dir.snapshot(name));
    let json = LiveDisk.read(&path, BYTES_MAX).map_err(|error| format!("cannot be read ({error})"));
    let manifest = json.and_then(|json| parse(&json));
    manifest.map_err(|problem| Error::failed(format!("snapshot {name} {problem}; see {}", path.display())))
}

fn parse(json: &[u8]) -> Result<Manifest, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let damaged = |error| format!("is damaged ({error})");
    let Versioned { version } = serde_json::from_slice(json).map_err(damaged)?;
    if version != VERSION {
        return Err(format!("has version {version}, and this Tercet reads {VERSION}, so upgrade Tercet"));
    }
    let manifest: Manifest = serde_json::from_slice(json).map_err(damaged)?;
    let brokers = &manifest.members.brokers;
    let fits = (1..=BROKERS_MAX.into()).contains(&brokers.len())
        && brokers.keys().all(|id| (1..=BROKER_ID_MAX).contains(&id.0));
    if fits { Ok(manifest) } else { Err("is damaged (no cluster has such brokers)".to_owned()) }
}

fn manifest_file(snapshot: &ClusterDir) -> PathBuf {
    snapshot.path().join("snapshot.json")
}
