//! Telling Tercet's files from others where there is no [record](super::created), as in version 1 of a cluster's
//! directory. Whatever is in doubt is left out of the record, and so is never removed.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tercet_api::Error;
use tercet_faults::injection;
use tercet_host::disk::with_suffix;
use tercet_host::live::LiveDisk;
use tercet_log::files::LOG;
use tercet_log::root::{self, Checkpoint};
use tercet_proto::node::NodeId;
use tercet_proto::{audit, rules};

use super::cluster_file::ClusterFile;
use super::created::{Kind, Record, Writer};
use super::dir::is_present;
use super::{ClusterDir, tool_links};
use crate::attach_file::AttachFile;

const META: &str = "meta.properties";
pub(super) const CLEAN_SHUTDOWN: &str = ".kafka_cleanshutdown";
const BROKER_FILES: [&str; 3] = [CLEAN_SHUTDOWN, META, ".lock"];
const CONTROLLER_FILES: [&str; 6] = ["vote", "log", "snapshot", "committed", META, ".lock"];
const TIMESTAMP_BYTES: u64 = "2026-01-01T00:00:00.000000Z".len() as u64;

/// Writes the record of a cluster, or of a killed `attach`, that has none. Nothing may be running in `dir`.
pub(super) fn record(dir: &ClusterDir) -> Result<(), Error> {
    let has_record = Writer::Supervisor.file(dir).exists();
    let recorded = match (ClusterFile::read(dir)?, AttachFile::left_behind(dir)) {
        (Some(file), _) if !has_record || !file.has_record() => record_cluster(dir, &file),
        (None, Some(file)) if !has_record => {
            let token = file.has_token.then(|| dir.token());
            record_commands(dir, token.into_iter().chain([dir.attach_file()]).collect())
        }
        _ => Ok(()),
    };
    recorded.map_err(|error| dir.unusable(&error))
}

/// The files in `dir` that a node would load or overwrite as its own state.
pub(super) fn state_files(dir: &ClusterDir, node: NodeId) -> Vec<PathBuf> {
    let (data, notes) = (dir.data_of(node), dir.notes_of(node));
    let names = match node {
        NodeId::Broker(_) => Checkpoint::ALL.map(Checkpoint::file_name).into_iter().chain(BROKER_FILES).collect(),
        NodeId::Controller(_) => CONTROLLER_FILES.to_vec(),
    };
    let mut files = Vec::from_iter(names.into_iter().map(|name| data.join(name)));
    files.extend([injection::unsynced::file(&notes), injection::last_hits_file(&notes), rules::last_hits_file(&notes)]);
    let journal = audit::journal_files(&LiveDisk, &notes).unwrap_or_default();
    files.extend(journal.into_iter().map(|number| audit::journal_file(&notes, number)));
    files.into_iter().flat_map(|file| [with_suffix(&file, ".tmp"), file]).filter(|file| is_present(file)).collect()
}

fn record_cluster(dir: &ClusterDir, file: &ClusterFile) -> io::Result<()> {
    let replica_names = replica_names(dir, file);
    for node in file.nodes() {
        let record = Record::open(dir, Writer::Node(node))?;
        add_present(&record, Kind::Directory, [dir.data_of(node), dir.notes(), dir.notes_of(node)])?;
        add_present(&record, Kind::File, state_files(dir, node))?;
        add_present(&record, Kind::File, only_logs([with_suffix(&dir.log_of(node), ".1")]))?;
        if let NodeId::Broker(_) = node {
            add_present(&record, Kind::Replica, replicas(&dir.data_of(node), &replica_names))?;
        }
    }
    Record::open(dir, Writer::Directory)?.add(dir.path(), Kind::Directory)?;
    let own_log = dir.log_of("supervisor");
    let logs = file.nodes().map(|node| dir.log_of(node)).chain([with_suffix(&own_log, ".1"), own_log]);
    let token = file.exposure.is_beyond_loopback().then(|| dir.token());
    record_commands(dir, only_logs(logs).chain(token).collect())?;
    add_present(&Record::open(dir, Writer::Supervisor)?, Kind::Directory, [dir.logs()])
}

/// Records the tools' links, the locks, and the supervisor's other `files`.
fn record_commands(dir: &ClusterDir, files: Vec<PathBuf>) -> io::Result<()> {
    let links = Vec::from_iter(children(&dir.bin()).filter(|path| tool_links::is_tool_link(path)));
    if !links.is_empty() {
        let record = Record::open(dir, Writer::Env)?;
        record.add(&dir.bin(), Kind::Directory)?;
        add_present(&record, Kind::Link, links)?;
    }
    let locks = [dir.supervisor_lock(), dir.nodes_lock()];
    add_present(&Record::open(dir, Writer::Supervisor)?, Kind::File, locks.into_iter().chain(files))
}

fn add_present(record: &Record, kind: Kind, paths: impl IntoIterator<Item = PathBuf>) -> io::Result<()> {
    paths.into_iter().filter(|path| is_present(path)).try_for_each(|path| record.add(&path, kind))
}

/// The replicas that any broker has listed in a checkpoint, or had written to and not yet synced.
fn replica_names(dir: &ClusterDir, file: &ClusterFile) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for broker in file.brokers.keys().copied().map(NodeId::Broker) {
        for checkpoint in Checkpoint::ALL {
            let listed = checkpoint.read(&LiveDisk, &dir.data_of(broker)).unwrap_or_default();
            names.extend(listed.keys().map(ToString::to_string));
        }
        let unsynced = injection::unsynced::read(&LiveDisk, &dir.notes_of(broker)).unwrap_or_default();
        names.extend(unsynced.keys().filter_map(|path| Some(path.parent()?.file_name()?.to_str()?.to_owned())));
    }
    names
}

/// A directory that no broker has listed may be somebody's copy, and so may a stray: a broker that starts sets
/// such a copy aside. One whose segments are all empty is a replica that had only just been created.
fn replicas(log_root: &Path, names: &BTreeSet<String>) -> Vec<PathBuf> {
    let listing = root::list(&LiveDisk, log_root).unwrap_or_default();
    let is_listed = |replica: &Path| replica.file_name().is_some_and(|name| names.contains(&*name.to_string_lossy()));
    let has_only_empty_segments = |replica: &Path| {
        let segments = Vec::from_iter(children(replica).filter(|path| path.to_string_lossy().ends_with(LOG)));
        !segments.is_empty() && segments.iter().all(|path| path.metadata().is_ok_and(|found| found.len() == 0))
    };
    let found = listing.replicas.iter().map(|replica| log_root.join(replica.to_string())).chain(listing.stray);
    found.filter(|replica| is_listed(replica) || has_only_empty_segments(replica)).chain(listing.deleted).collect()
}

/// Version 1 appended to any file that had a log's name. One that Tercet began starts with a timestamp.
fn only_logs(paths: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = PathBuf> {
    paths.into_iter().filter(|path| {
        let start = fs::File::open(path).and_then(|file| io::read_to_string(file.take(TIMESTAMP_BYTES)));
        start.is_ok_and(|start| start.is_empty() || humantime::parse_rfc3339(&start).is_ok())
    })
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
