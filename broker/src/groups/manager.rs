//! The groups of one partition of `__consumer_offsets`, and the changes to them that are not yet committed.
//!
//! Clients and events see a stored change only once the high watermark has passed its record, because until
//! then a failover can take it back.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tercet_ids::{Offset, TopicPartition};

use super::group::{Group, Listing, News};
use super::records::Record;

#[derive(Default)]
pub(super) struct GroupMetadataManager {
    groups: BTreeMap<String, Group>,
    /// In the order of the log.
    uncommitted: VecDeque<Write>,
    /// For each group that has a write in `uncommitted`, the end of its last.
    written_to: BTreeMap<String, Offset>,
    /// Groups that had records above the high watermark when they were loaded, each with its listing before those.
    ///
    /// The last coordinator may have acknowledged such a record, or the next may never have it. Neither the old
    /// state nor the new is safe to serve, so these groups wait until the high watermark reaches `loaded_to`.
    in_doubt: BTreeMap<String, Option<Listing>>,
    loaded_to: Offset,
}

/// One batch that this coordinator has appended.
pub(super) struct Write {
    pub group: String,
    /// Exclusive.
    pub end: Offset,
    pub effect: Effect,
    pub news: Vec<News>,
}

pub(super) enum Effect {
    /// Offsets that change, or the group's deletion.
    Apply(Vec<Record>),
    /// The members of this generation are stored.
    Generation(i32),
}

impl GroupMetadataManager {
    /// Takes in a record that was in the log when this broker became its leader.
    pub fn replay(&mut self, record: Record, offset: Offset, high_watermark: Offset, now: Instant) {
        if offset >= high_watermark {
            let listing = self.groups.get(record.group()).map(Group::listing);
            self.in_doubt.entry(record.group().to_owned()).or_insert(listing);
        }
        self.loaded_to = offset.next();
        self.apply(record, now);
    }

    /// Members could not heartbeat during the load, so their sessions start now.
    pub fn finish_load(&mut self, now: Instant) {
        self.groups.values_mut().for_each(|group| group.renew_sessions(now));
    }

    /// Lets all that lies below the high watermark take effect, and returns its events.
    pub fn commit_up_to(&mut self, high_watermark: Offset, now: Instant) -> Vec<News> {
        if high_watermark >= self.loaded_to {
            for id in std::mem::take(&mut self.in_doubt).into_keys() {
                self.groups.entry(id).and_modify(|group| group.renew_sessions(now));
            }
        }
        let mut news = Vec::new();
        while let Some(write) = self.uncommitted.pop_front_if(|write| write.end <= high_watermark) {
            if self.written_to.get(&write.group) == Some(&write.end) {
                self.written_to.remove(&write.group);
            }
            // A deletion that was asked for twice is reported once.
            if self.groups.contains_key(&write.group) {
                news.extend(write.news);
            }
            match write.effect {
                Effect::Apply(records) => records.into_iter().for_each(|record| self.apply(record, now)),
                Effect::Generation(generation) => {
                    self.groups.entry(write.group).and_modify(|group| group.committed_generation = generation);
                }
            }
        }
        news
    }

    fn apply(&mut self, record: Record, now: Instant) {
        match record {
            Record::Offset { group, partition, value: Some(committed) } => {
                self.get_or_create(&group).offsets.insert(partition, committed);
            }
            Record::Offset { group, partition, value: None } => {
                self.groups.entry(group).and_modify(|group| _ = group.offsets.remove(&partition));
            }
            Record::Group { group, value: Some(stored) } => self.get_or_create(&group).restore(stored, now),
            // Somebody may have joined while the deletion was being committed.
            Record::Group { group, value: None } => {
                if self.groups.get(&group).is_some_and(Group::is_unused) {
                    self.groups.remove(&group);
                }
            }
        }
    }

    pub fn note_write(&mut self, write: Write) {
        self.written_to.insert(write.group.clone(), write.end);
        self.uncommitted.push_back(write);
    }

    pub fn uncommitted_writes(&self) -> usize {
        self.uncommitted.len()
    }

    /// The high watermark at which all that has been written for the group is committed. `None` if it is already.
    pub fn written_to(&self, id: &str) -> Option<Offset> {
        self.written_to.get(id).copied()
    }

    /// The high watermark at which the group can be served. `None` if it can be already.
    pub fn in_doubt_until(&self, id: &str) -> Option<Offset> {
        self.in_doubt.contains_key(id).then_some(self.loaded_to)
    }

    pub fn has_groups_in_doubt(&self) -> bool {
        !self.in_doubt.is_empty()
    }

    pub fn get(&mut self, id: &str) -> Result<Option<&mut Group>, ResponseError> {
        if self.in_doubt.contains_key(id) {
            return Err(ResponseError::CoordinatorLoadInProgress);
        }
        Ok(self.groups.get_mut(id))
    }

    pub fn get_or_create(&mut self, id: &str) -> &mut Group {
        self.groups.entry(id.to_owned()).or_insert_with(|| Group::new(id))
    }

    /// For a group of which nothing was ever stored.
    pub fn discard(&mut self, id: &str) {
        self.groups.remove(id);
    }

    /// Every group that is not in doubt.
    pub fn served(&self) -> impl Iterator<Item = &Group> {
        self.groups.values().filter(|group| !self.in_doubt.contains_key(&group.id))
    }

    /// As in Kafka, a group in doubt is listed as it was at the high watermark, so that it hides no other group.
    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.served().map(Group::listing).chain(self.in_doubt.values().flatten().cloned())
    }

    /// The partitions in which the group has an offset, committed or not.
    pub fn partitions_of(&self, id: &str) -> BTreeSet<TopicPartition> {
        let mut partitions = BTreeSet::from_iter(self.groups.get(id).into_iter().flat_map(|it| it.offsets.keys()));
        if self.written_to.contains_key(id) {
            for write in self.uncommitted.iter().filter(|write| write.group == id) {
                let Effect::Apply(records) = &write.effect else { continue };
                partitions.extend(records.iter().filter_map(|record| match record {
                    Record::Offset { partition, .. } => Some(partition),
                    Record::Group { .. } => None,
                }));
            }
        }
        partitions.into_iter().cloned().collect()
    }
}
