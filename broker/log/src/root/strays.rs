//! Bounding the `-stray` directories, which Kafka keeps for ever.
//!
//! A broker that sets aside a replica of its own marks it with a round: one number for all that it sets aside
//! together, higher than any before. Only marked directories are ever removed, and a round goes as a whole.
//! The mark is laid out as a checkpoint: version 0, a count of 1, and a line of topic, partition and round.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tercet_host::Disk;
use tercet_ids::TopicPartition;

use super::replicas::{list, segment_bytes};
use crate::error::{IoContext, LogError};
use crate::files::{self, STRAY_MARK};
use crate::text;

pub const STRAY_ROUNDS_KEPT: usize = 3;

/// A `-stray` directory that a broker has marked as its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stray {
    pub dir: PathBuf,
    pub partition: TopicPartition,
    pub round: u64,
}

impl Stray {
    /// A mark that is torn, or of a later version, counts as none, so its directory stays.
    pub fn list(disk: &dyn Disk, root: &Path) -> Result<Vec<Self>, LogError> {
        let mut strays = Vec::new();
        for dir in list(disk, root)?.stray {
            let content = files::read_whole(disk, &dir.join(STRAY_MARK))?.filter(|content| content.ends_with(b"\n"));
            let parse_line = |[topic, partition, round]: [&str; 3]| {
                let partition = TopicPartition::new(topic, partition.parse().ok()?);
                Some(Self { dir: dir.clone(), partition, round: round.parse().ok()? })
            };
            strays.extend(content.and_then(|content| text::parse_checkpoint(&content, parse_line).ok()?.pop()));
        }
        Ok(strays)
    }

    /// Those of `strays` that are not of the latest rounds.
    pub fn surplus(strays: &[Self]) -> impl Iterator<Item = &Self> {
        let rounds = BTreeSet::from_iter(strays.iter().map(|stray| stray.round));
        let oldest_kept = rounds.into_iter().nth_back(STRAY_ROUNDS_KEPT - 1).unwrap_or(0);
        strays.iter().filter(move |stray| stray.round < oldest_kept)
    }

    pub fn mark(&self, disk: &dyn Disk) -> Result<(), LogError> {
        let line = format!("{} {} {}", self.partition.topic, self.partition.partition, self.round);
        let path = self.dir.join(STRAY_MARK);
        disk.replace(&path, text::format_checkpoint([line].iter()).as_bytes()).during("write", &path)
    }

    /// Takes the mark off a directory that someone has renamed or copied back into the log root.
    pub fn unmark(disk: &dyn Disk, dir: &Path) -> Result<(), LogError> {
        let path = dir.join(STRAY_MARK);
        disk.remove_file(&path).if_present().during("remove", &path).map(drop)
    }

    pub fn bytes(&self, disk: &dyn Disk) -> Result<u64, LogError> {
        segment_bytes(disk, &self.dir)
    }
}
