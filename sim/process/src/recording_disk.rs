//! A supervised node's disk, which [records](super::created) the node's files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tercet_host::Disk;
use tercet_host::disk::{Descriptors, File, Lock, Open, Space, Stat};
use tercet_host::live::LiveDisk;
use tercet_log::root::Retired;
use tercet_proto::node::NodeId;

use super::ClusterDir;
use super::created::{Kind, Record};

pub(super) struct RecordingDisk {
    record: Arc<Record>,
    data: PathBuf,
    notes: PathBuf,
    is_broker: bool,
}

impl RecordingDisk {
    pub(super) fn new(dir: &ClusterDir, node: NodeId, record: Arc<Record>) -> Self {
        let is_broker = matches!(node, NodeId::Broker(_));
        Self { record, data: dir.data_of(node), notes: dir.notes_of(node), is_broker }
    }

    /// The files inside a replica's directory are not listed one by one.
    fn is_listed(&self, path: &Path) -> bool {
        match path.strip_prefix(&self.data) {
            Ok(inside) => !self.is_broker || inside.components().count() <= 1,
            Err(_) => path.starts_with(&self.notes),
        }
    }

    fn add_file(&self, path: &Path) -> io::Result<()> {
        if self.is_listed(path) { self.record.add(path, Kind::File) } else { Ok(()) }
    }

    fn forget(&self, path: &Path) -> io::Result<()> {
        if self.is_listed(path) { self.record.forget(path) } else { Ok(()) }
    }
}

/// A node takes over the state that it loads, such as files restored from a backup. Otherwise that state would
/// outlast a `wipe`. So a file that it reads is recorded too, and so is any replica that it opens.
impl Disk for RecordingDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        if mode != Open::Read {
            self.add_file(path)?;
            return LiveDisk.open(path, mode);
        }
        let file = LiveDisk.open(path, mode)?;
        self.add_file(path)?;
        Ok(file)
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Bytes> {
        let content = LiveDisk.read(path, limit)?;
        self.add_file(path)?;
        Ok(content)
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        self.add_file(path)?;
        LiveDisk.lock(path)
    }

    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        if self.is_broker && dir.parent() == Some(&self.data) {
            self.record.add(dir, Kind::Replica)?;
            return LiveDisk.create_dir_all(dir);
        }
        if self.is_listed(dir) { self.record.create_dir_all(dir) } else { LiveDisk.create_dir_all(dir) }
    }

    /// What was not the node's stays so under its new name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if let Some(kind) = self.record.kind_of(from) {
            self.record.add(to, kind)?;
        }
        LiveDisk.rename(from, to)?;
        self.forget(from)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        LiveDisk.remove_file(path)?;
        self.forget(path)
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        LiveDisk.remove_dir(dir)?;
        self.forget(dir)
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        LiveDisk.stat(path)
    }

    /// A broker removes each `-delete` directory that it finds, so it is shown only its own.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names = LiveDisk.list(dir)?;
        names.retain(|name| {
            dir != self.data || !Retired::Deleted.names(name) || self.record.kind_of(&dir.join(name)).is_some()
        });
        Ok(names)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        LiveDisk.sync_dir(dir)
    }

    fn space(&self, path: &Path) -> io::Result<Option<Space>> {
        LiveDisk.space(path)
    }

    fn descriptors(&self) -> Descriptors {
        LiveDisk.descriptors()
    }
}
