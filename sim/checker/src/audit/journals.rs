//! All that the brokers' journals hold, by partition.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use tercet_ids::{BrokerId, LeaderEpoch, Offset, Uuid};
use tercet_proto::audit::{Ack, EpochStart, Journal, PartitionId, TopicName};

#[derive(Default)]
pub struct Journals {
    pub(super) partitions: BTreeMap<PartitionId, Noted>,
    pub(super) topics: BTreeMap<Uuid, TopicName>,
    pub(super) markers_by_hand: BTreeSet<(PartitionId, Offset)>,
    pub(super) cleaned_to: BTreeMap<PartitionId, Offset>,
    /// The brokers of which some entries are missing, each with the reason.
    pub(super) incomplete: BTreeMap<BrokerId, String>,
    /// Some entries are missing for good.
    pub(super) is_damaged: bool,
}

/// What was noted of one partition.
#[derive(Default)]
pub(super) struct Noted {
    /// Each with the broker that gave it.
    pub acks: Vec<(BrokerId, Ack)>,
    pub epochs: BTreeMap<LeaderEpoch, EpochStart>,
    /// Below each offset, records up to that epoch may have been removed on purpose.
    pub removals: BTreeMap<LeaderEpoch, Offset>,
}

impl Journals {
    /// Takes in what was read from a broker's `dir`.
    pub fn add(&mut self, broker: BrokerId, dir: &Path, read: io::Result<Journal>) {
        let journal = match read {
            Ok(journal) => journal,
            Err(error) => return drop(self.incomplete.insert(broker, format!("It cannot be read: {error}."))),
        };
        if journal.incomplete || journal.is_absent {
            let problem = format!("A file acks.* in {} was removed, cut short or damaged.", dir.display());
            self.incomplete.insert(broker, problem);
            self.is_damaged = true;
        }
        self.add_entries(broker, journal);
    }

    pub fn add_unwritten(&mut self, broker: BrokerId) {
        self.incomplete.entry(broker).or_insert_with(|| "The broker cannot write it; its log says why.".into());
    }

    /// Takes the removals from a `later` reading, and no acknowledgements.
    pub fn update_removals(&mut self, later: Self) {
        for (partition, noted) in later.partitions {
            self.partitions.entry(partition).and_modify(|known| known.removals = noted.removals);
        }
        self.incomplete.extend(later.incomplete);
    }

    fn add_entries(&mut self, broker: BrokerId, journal: Journal) {
        self.topics.extend(journal.topics);
        self.markers_by_hand.extend(journal.markers_by_hand);
        for ((partition, epoch), start) in journal.epochs {
            self.partitions.entry(partition).or_default().epochs.insert(epoch, start);
        }
        for ((partition, epoch), below) in journal.removals {
            let known = self.partitions.entry(partition).or_default().removals.entry(epoch).or_default();
            *known = below.max(*known);
        }
        for (partition, below) in journal.cleaned_to {
            let known = self.cleaned_to.entry(partition).or_default();
            *known = below.max(*known);
        }
        for ack in journal.acks {
            self.partitions.entry(ack.partition).or_default().acks.push((broker, ack));
        }
    }
}
