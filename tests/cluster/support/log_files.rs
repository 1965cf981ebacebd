//! The files in a virtual broker's log root.

use std::path::PathBuf;

use tercet_host::disk::Open;
use tercet_ids::BrokerId;

use super::VirtualCluster;

/// Paths are relative to the log root, as in `t-0/partition.metadata`.
pub struct LogFiles<'a> {
    cluster: &'a VirtualCluster,
    broker: BrokerId,
}

impl<'a> LogFiles<'a> {
    pub fn of(cluster: &'a VirtualCluster, broker: i32) -> Self {
        Self { cluster, broker: BrokerId(broker) }
    }

    pub fn list(&self, dir: &str) -> Vec<String> {
        self.cluster.supervisor().disk(self.broker).list(&self.path(dir)).unwrap()
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        self.cluster.supervisor().disk(self.broker).read(&self.path(file), 1 << 30).unwrap().to_vec()
    }

    pub fn write(&self, file: &str, content: &[u8]) {
        let (disk, path) = (self.cluster.supervisor().disk(self.broker), self.path(file));
        disk.create_dir_all(path.parent().unwrap()).unwrap();
        disk.open(&path, Open::Truncate).unwrap().write_at(0, content).unwrap();
    }

    pub fn remove(&self, file: &str) {
        self.cluster.supervisor().disk(self.broker).remove_file(&self.path(file)).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.cluster.supervisor().layout().brokers[&self.broker].log_root.join(name)
    }
}
