//! All that the brokers' journals hold, by partition.

use std::collections::BTreeMap;

use tercet_ids::{BrokerId, LeaderEpoch, Offset, Uuid};
use tercet_proto::audit::{Ack, EpochStart, Journal, PartitionId, TopicName};

use crate::cluster::Cluster;

#[derive(Default)]
pub(super) struct Journals {
    pub partitions: BTreeMap<PartitionId, Noted>,
    pub topics: BTreeMap<Uuid, TopicName>,
    /// The brokers of which some entries are missing, each with the reason.
    pub incomplete: BTreeMap<BrokerId, String>,
    /// Some entries are missing for good.
    pub is_damaged: bool,
}

/// What was noted of one partition.
#[derive(Default)]
pub(super) struct Noted {
    /// Each with the broker that gave it.
    pub acks: Vec<(BrokerId, Ack)>,
    pub epochs: BTreeMap<LeaderEpoch, EpochStart>,
    /// Below this, records may have been removed on purpose.
    pub removed_below: Offset,
}

impl Journals {
    pub fn update_removals(&mut self, later: Self) {
        for (partition, noted) in later.partitions {
            self.partitions.entry(partition).and_modify(|known| known.removed_below = noted.removed_below);
        }
        self.incomplete.extend(later.incomplete);
    }

    fn add(&mut self, broker: BrokerId, journal: Journal) {
        self.topics.extend(journal.topics);
        for ((partition, epoch), start) in journal.epochs {
            self.partitions.entry(partition).or_default().epochs.insert(epoch, start);
        }
        for (partition, below) in journal.removals {
            let noted = self.partitions.entry(partition).or_default();
            noted.removed_below = noted.removed_below.max(below);
        }
        for ack in journal.acks {
            self.partitions.entry(ack.partition).or_default().acks.push((broker, ack));
        }
    }
}

impl Cluster {
    pub(super) fn read_journals(&self) -> Journals {
        let mut journals = Journals::default();
        for (&broker, config) in &self.layout().brokers {
            let Some(dir) = &config.journal else { continue };
            match Journal::read(&*self.disk(broker), dir) {
                Ok(journal) => {
                    if journal.incomplete {
                        journals.incomplete.insert(broker, format!("Entries are missing from {}.", dir.display()));
                        journals.is_damaged = true;
                    }
                    journals.add(broker, journal);
                }
                Err(error) => drop(journals.incomplete.insert(broker, format!("It cannot be read: {error}."))),
            }
        }
        journals
    }
}
