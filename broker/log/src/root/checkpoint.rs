//! The four files that each keep one offset for every replica.

use std::collections::BTreeMap;
use std::path::Path;

use tercet_host::Disk;
use tercet_host::disk::Open;
use tercet_ids::{Offset, TopicPartition};

use crate::error::{IoContext, LogError};
use crate::{files, text};

pub type Offsets = BTreeMap<TopicPartition, Offset>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checkpoint {
    HighWatermark,
    /// The first offset not known to be synced.
    RecoveryPoint,
    /// Lists only the logs that start above their first segment's base.
    LogStart,
    /// The first offset not yet compacted.
    Cleaner,
}

impl Checkpoint {
    pub const ALL: [Checkpoint; 4] = [Self::HighWatermark, Self::RecoveryPoint, Self::LogStart, Self::Cleaner];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::HighWatermark => "replication-offset-checkpoint",
            Self::RecoveryPoint => "recovery-point-offset-checkpoint",
            Self::LogStart => "log-start-offset-checkpoint",
            Self::Cleaner => "cleaner-offset-checkpoint",
        }
    }

    /// Creates those that are missing as empty files, without syncing.
    pub fn create_all(disk: &dyn Disk, root: &Path) -> Result<(), LogError> {
        Self::ALL.iter().try_for_each(|checkpoint| {
            let path = root.join(checkpoint.file_name());
            disk.open(&path, Open::Write).during("create", &path).map(drop)
        })
    }

    /// A missing or empty file lists nothing.
    pub fn read(self, disk: &dyn Disk, root: &Path) -> Result<Offsets, LogError> {
        let path = root.join(self.file_name());
        let content = files::read_whole(disk, &path)?.unwrap_or_default();
        let entries = text::parse_checkpoint(&content, |[topic, partition, offset]| {
            Some((TopicPartition::new(topic, partition.parse().ok()?), Offset::from_wire(offset.parse().ok()?)?))
        });
        entries.map(Offsets::from_iter).map_err(|fault| LogError::Malformed { path, fault })
    }

    pub fn write(self, disk: &dyn Disk, root: &Path, offsets: &Offsets) -> Result<(), LogError> {
        let path = root.join(self.file_name());
        let lines = offsets.iter().map(|(name, offset)| format!("{} {} {offset}", name.topic, name.partition));
        disk.replace(&path, text::format_checkpoint(lines).as_bytes()).during("write", &path)
    }
}
