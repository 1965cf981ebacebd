//! All that the brokers' journals hold, by partition.

use std::collections::BTreeMap;

use tercet_ids::{BrokerId, LeaderEpoch, Uuid};
use tercet_proto::audit::{Ack, EpochStart, Journal, PartitionId, TopicName};

use crate::cluster::Cluster;

#[derive(Default)]
pub(super) struct Journals {
    pub partitions: BTreeMap<PartitionId, Noted>,
    pub topics: BTreeMap<Uuid, TopicName>,
    /// The brokers of which some entries are missing, each with the reason and the next step.
    pub incomplete: BTreeMap<BrokerId, String>,
}

/// What was noted of one partition.
#[derive(Default)]
pub(super) struct Noted {
    /// Each with the broker that gave it.
    pub acks: Vec<(BrokerId, Ack)>,
    pub epochs: BTreeMap<LeaderEpoch, EpochStart>,
}

impl Journals {
    fn add(&mut self, broker: BrokerId, journal: Journal) {
        self.topics.extend(journal.topics);
        for ((partition, epoch), start) in journal.epochs {
            self.partitions.entry(partition).or_default().epochs.insert(epoch, start);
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
                        let advice = "To judge only later writes, stop the broker and remove the acks files in";
                        journals.incomplete.insert(broker, format!("Entries are missing. {advice} {}.", dir.display()));
                    }
                    journals.add(broker, journal);
                }
                Err(error) => drop(journals.incomplete.insert(broker, format!("It cannot be read: {error}."))),
            }
        }
        journals
    }
}
