//! Judging what the members of a consumer group held, and what the members of a share group were delivered.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::{Offset, TopicPartition};

use crate::property::Property;

#[derive(Default)]
pub struct Groups {
    members: BTreeMap<usize, Member>,
    /// The records of the queue that no worker has accepted or rejected, and that have not been judged.
    unfinished: BTreeMap<(TopicPartition, Offset), Attempts>,
    /// A worker may finish one before its writer hears that it was stored.
    finished: BTreeSet<(TopicPartition, Offset)>,
    /// How many times a worker may have missed a delivery.
    missed: u64,
    pub(super) deliveries: u64,
    pub(super) found: BTreeMap<Property, String>,
}

#[derive(Default)]
struct Member {
    /// Each with the epoch in which it was taken up, if the member knew that.
    held: BTreeMap<TopicPartition, Option<i32>>,
    /// A partition that another member took up, in this epoch, while this one held it.
    doubled: Option<(i32, TopicPartition)>,
}

#[derive(Clone, Copy)]
struct Attempts {
    /// The highest delivery count that a worker saw, and `missed` at that time.
    count: i16,
    missed_before: u64,
}

impl Groups {
    /// A member that has been fenced and does not know it yet holds partitions that others have, as on Kafka. So two
    /// owners are a violation only once the first proves to have been a member all along.
    pub fn assigned(&mut self, member: usize, partitions: &[TopicPartition], epoch: Option<i32>) {
        for partition in partitions {
            for (_, other) in self.members.iter_mut().filter(|&(&id, _)| id != member) {
                let since = other.held.get(partition).copied().flatten();
                if let Some((_, epoch)) = since.zip(epoch).filter(|(since, epoch)| since <= epoch) {
                    other.doubled.get_or_insert((epoch, partition.clone()));
                }
            }
            self.members.entry(member).or_default().held.insert(partition.clone(), epoch);
        }
    }

    pub fn revoked(&mut self, member: usize, partitions: &[TopicPartition]) {
        self.members.entry(member).or_default().held.retain(|partition, _| !partitions.contains(partition));
    }

    /// It left, crashed or was fenced.
    pub fn gone(&mut self, member: usize) {
        self.members.remove(&member);
    }

    pub fn reached(&mut self, member: usize, epoch: i32) {
        let doubled = self.members.get(&member).and_then(|it| it.doubled.as_ref());
        if let Some((since, partition)) = doubled.filter(|(since, _)| epoch >= *since) {
            let detail = format!("{partition} was given out in epoch {since}, before its owner had given it up");
            self.found.entry(Property::OneOwnerPerPartition).or_insert(detail);
        }
    }

    /// What to tell [`Groups::queued`] of a record that is about to be written.
    pub fn missed(&self) -> u64 {
        self.missed
    }

    pub fn may_have_missed(&mut self, deliveries: u64) {
        self.missed += deliveries;
    }

    pub fn queued(&mut self, partition: &TopicPartition, offset: Offset, missed_before: u64) {
        let key = (partition.clone(), offset);
        if !self.finished.contains(&key) {
            self.unfinished.entry(key).or_insert(Attempts { count: 0, missed_before });
        }
    }

    /// `finishes` means that the worker accepts or rejects it.
    pub fn delivered(&mut self, partition: &TopicPartition, offset: Offset, count: i16, limit: i16, finishes: bool) {
        self.deliveries += 1;
        if count > limit {
            let detail =
                format!("offset {offset} of {partition} was delivered {count} times, and the limit is {limit}");
            self.found.entry(Property::QueuedRecordsAreDelivered).or_insert(detail);
        }
        let key = (partition.clone(), offset);
        if finishes {
            self.unfinished.remove(&key);
            self.finished.insert(key);
        } else if !self.finished.contains(&key) && self.unfinished.get(&key).is_none_or(|it| it.count <= count) {
            self.unfinished.insert(key, Attempts { count, missed_before: self.missed });
        }
    }

    /// The group has finished with all before `start`. `under_way` deliveries may not have reached a worker yet.
    pub fn passed(&mut self, partition: &TopicPartition, start: Offset, limit: i16, under_way: u64) {
        let passed = (partition.clone(), Offset(0))..(partition.clone(), start.max(Offset(0)));
        for (key @ (_, offset), Attempts { count, missed_before }) in self.unfinished.extract_if(passed, |_, _| true) {
            // A deposed leader may deliver it again, with the count that it had then.
            self.finished.insert(key);
            if count as u64 + (self.missed - missed_before) + under_way < limit as u64 {
                let detail =
                    format!("the group went past offset {offset} of {partition} after {count} of {limit} deliveries");
                self.found
                    .entry(Property::QueuedRecordsAreDelivered)
                    .or_insert(detail + ", and no worker had finished it");
            }
        }
    }

    pub fn is_queue_empty(&self) -> bool {
        self.unfinished.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_owners_count_only_if_the_first_was_not_fenced() {
        let (mut groups, it) = (Groups::default(), [TopicPartition::new("t", 0)]);
        groups.assigned(1, &it, Some(2));
        groups.assigned(2, &it, Some(3));
        groups.reached(1, 2);
        groups.gone(1);
        groups.reached(1, 4);
        assert!(groups.found.is_empty());
        groups.assigned(1, &it, Some(5));
        groups.revoked(2, &it);
        groups.reached(2, 5);
        assert!(groups.found.contains_key(&Property::OneOwnerPerPartition));
    }

    #[test]
    fn a_record_that_was_passed_is_not_judged_again() {
        let (mut groups, it) = (Groups::default(), TopicPartition::new("t", 0));
        for count in [5, 2] {
            groups.delivered(&it, Offset(0), count, 5, false);
            groups.passed(&it, Offset(1), 5, 0);
        }
        assert!(groups.found.is_empty());
    }

    #[test]
    fn a_record_may_be_passed_once_it_is_finished_or_may_be_out_of_attempts() {
        let is_violation = |count, finishes, missed| {
            let (mut groups, it) = (Groups::default(), TopicPartition::new("t", 0));
            groups.delivered(&it, Offset(0), count, 5, finishes);
            groups.queued(&it, Offset(0), 0);
            groups.may_have_missed(missed);
            groups.passed(&it, Offset(1), 5, 0);
            assert!(groups.is_queue_empty());
            !groups.found.is_empty()
        };
        assert!(!is_violation(1, true, 0) && !is_violation(5, false, 0) && !is_violation(3, false, 2));
        assert!(is_violation(4, false, 0) && is_violation(3, false, 1) && is_violation(6, true, 0));
    }
}
