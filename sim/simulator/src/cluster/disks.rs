//! The nodes' disks, and snapshots of them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tercet_api::{Error, Snapshot, SnapshotList};
use tercet_host::Disk;
use tercet_host::disk::{Open, Stat};
use tercet_host::memory::{MemoryDisk, World};
use tercet_ids::BrokerId;
use tercet_proto::audit::Journal;
use tercet_proto::launch::BrokerConfig;
use tercet_proto::node::NodeId;
use tercet_supervisor::{Members, Store};

use super::{DATA_DIR, NOTES_DIR};

/// Each is a copy in memory.
const SNAPSHOTS_MAX: usize = 8;

type Placing = Box<dyn Fn(BrokerId) -> BrokerConfig + Send + Sync>;
/// A directory comes before what is in it.
type Files = BTreeMap<(NodeId, PathBuf), (Stat, Bytes)>;

pub(super) struct Disks {
    world: World,
    place: Placing,
    disks: Mutex<BTreeMap<NodeId, Arc<MemoryDisk>>>,
    snapshots: Mutex<BTreeMap<String, (Snapshot, Members, Files)>>,
    set_aside: Mutex<Option<Files>>,
}

impl Disks {
    pub(super) fn new(world: &World, place: Placing) -> Self {
        let (disks, snapshots, set_aside) = Default::default();
        Self { world: world.clone(), place, disks, snapshots, set_aside }
    }

    pub(super) fn of(&self, node: NodeId) -> Arc<MemoryDisk> {
        self.disks.lock().entry(node).or_insert_with(|| self.world.disk()).clone()
    }

    fn read(&self) -> io::Result<Files> {
        let mut files = Files::new();
        for (&node, disk) in self.disks.lock().iter() {
            let mut paths = Vec::from([DATA_DIR, NOTES_DIR].map(PathBuf::from));
            while let Some(path) = paths.pop() {
                let Some(stat) = disk.stat(&path)? else { continue };
                let mut content = Bytes::new();
                if stat.is_dir {
                    paths.extend(disk.list(&path)?.iter().map(|name| path.join(name)));
                } else {
                    content = disk.open(&path, Open::Read)?.read_at(0, stat.bytes_in_use as usize)?;
                }
                files.insert((node, path), (stat, content));
            }
        }
        Ok(files)
    }

    /// On the same disks, since a terminal may be looking at one.
    fn replace(&self, files: &Files) -> io::Result<()> {
        self.disks.lock().values().try_for_each(|disk| empty(&**disk))?;
        for ((node, path), (stat, content)) in files {
            let disk = self.of(*node);
            if stat.is_dir {
                disk.create_dir_all(path)?;
            } else {
                let file = disk.open(path, Open::Write)?;
                file.write_at(0, content)?;
                file.set_size(stat.size)?;
                file.set_modified_ms(stat.modified_ms)?;
                file.sync()?;
            }
        }
        let mut dirs = files.iter().filter(|(_, (stat, _))| stat.is_dir);
        dirs.try_for_each(|((node, path), _)| path.ancestors().try_for_each(|dir| self.of(*node).sync_dir(dir)))
    }
}

impl Store for Disks {
    fn place_broker(&self, id: BrokerId) -> Result<BrokerConfig, Error> {
        Ok((self.place)(id))
    }

    /// A virtual cluster has no next start.
    fn keep_members(&self, _: &Members) -> Result<(), Error> {
        Ok(())
    }

    fn replace_journal(&self, broker: BrokerId, journal: &Journal) -> Result<(), Error> {
        let node = NodeId::Broker(broker);
        let (disk, notes) = (self.of(node), Path::new(NOTES_DIR).join(node.to_string()));
        empty(&*disk).and_then(|()| journal.write(&*disk, &notes, 0)).map(drop).map_err(failed)
    }

    fn snapshots(&self) -> Result<SnapshotList, Error> {
        let snapshots = self.snapshots.lock().values().map(|(snapshot, ..)| snapshot.clone()).collect();
        Ok(SnapshotList { snapshots, unreadable: Vec::new() })
    }

    fn take_snapshot(&self, name: &str, members: &Members, taken_at_ms: i64) -> Result<(), Error> {
        let mut snapshots = self.snapshots.lock();
        if snapshots.len() >= SNAPSHOTS_MAX {
            let advice = "first run `snapshot --delete NAME`";
            return Err(Error::unavailable(format!("a virtual cluster keeps {SNAPSHOTS_MAX} snapshots; {advice}")));
        }
        let files = self.read().map_err(failed)?;
        let bytes = files.values().map(|(_, content)| content.len() as u64).sum();
        let snapshot = Snapshot { name: name.to_owned(), taken_at_ms, brokers: members.brokers.len(), bytes };
        snapshots.insert(name.to_owned(), (snapshot, members.clone(), files));
        Ok(())
    }

    fn delete_snapshot(&self, name: &str) -> Result<(), Error> {
        self.snapshots.lock().remove(name).map(drop).ok_or_else(|| gone(name))
    }

    fn members_of(&self, name: &str) -> Result<Members, Error> {
        self.snapshots.lock().get(name).map(|(_, members, _)| members.clone()).ok_or_else(|| gone(name))
    }

    fn begin_restore(&self, name: Option<&str>) -> Result<(), Error> {
        *self.set_aside.lock() = Some(self.read().map_err(failed)?);
        match name {
            Some(name) => self.replace(&self.snapshots.lock().get(name).ok_or_else(|| gone(name))?.2),
            None => self.replace(&Files::new()),
        }
        .map_err(failed)
    }

    fn commit_restore(&self) -> Result<(), Error> {
        *self.set_aside.lock() = None;
        Ok(())
    }

    fn undo_restore(&self) -> Result<(), Error> {
        self.set_aside.lock().take().map_or(Ok(()), |files| self.replace(&files).map_err(failed))
    }
}

fn empty(disk: &dyn Disk) -> io::Result<()> {
    [DATA_DIR, NOTES_DIR].into_iter().try_for_each(|dir| remove_all(disk, Path::new(dir)))
}

pub(super) fn remove_all(disk: &dyn Disk, path: &Path) -> io::Result<()> {
    match disk.stat(path)? {
        None => Ok(()),
        Some(stat) if stat.is_dir => {
            disk.list(path)?.iter().try_for_each(|name| remove_all(disk, &path.join(name)))?;
            disk.remove_dir(path)
        }
        Some(_) => disk.remove_file(path),
    }
}

fn failed(error: io::Error) -> Error {
    Error::failed(format!("a virtual disk has failed: {error}"))
}

fn gone(name: &str) -> Error {
    Error::failed(format!("snapshot {name} has just been deleted"))
}
