//! A member's next step towards its target. It gives partitions up before it gets any, and gets only free ones.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::Uuid;

use super::stored::{Assignment, Partition, Partitions, Progress};

pub(super) struct Reconciliation<'a> {
    pub current: &'a Assignment,
    pub target_epoch: i32,
    pub target: &'a Partitions,
    /// Those that it subscribes to now. The target may be older.
    pub topics: BTreeSet<Uuid>,
    pub has_resubscribed: bool,
    /// What it says that it owns, if it says so.
    pub owned: Option<&'a Partitions>,
}

impl Reconciliation<'_> {
    pub fn next(&self, owned_by_others: impl FnOnce() -> Partitions) -> Assignment {
        let current = self.current;
        let can_advance = match current.progress {
            Progress::Stable => current.epoch != self.target_epoch,
            Progress::Unrevoked => !self.may_own_any(&current.revoking),
            Progress::Unreleased => true,
        };
        match can_advance {
            true => self.advance(owned_by_others),
            false if self.has_resubscribed => self.without_old_topics(),
            false => current.clone(),
        }
    }

    fn may_own_any(&self, partitions: &BTreeMap<Partition, i32>) -> bool {
        self.owned.is_none_or(|owned| partitions.keys().any(|it| owned.contains(it)))
    }

    fn advance(&self, owned_by_others: impl FnOnce() -> Partitions) -> Assignment {
        let is_due = |partition: &Partition| self.target.contains(partition) && self.topics.contains(&partition.0);
        let (mut assigned, revoking): (BTreeMap<_, _>, BTreeMap<_, _>) =
            self.current.assigned.iter().partition(|(partition, _)| is_due(partition));
        let previous_epoch = self.current.epoch;
        if !revoking.is_empty() && self.may_own_any(&revoking) {
            return Assignment {
                epoch: previous_epoch,
                previous_epoch,
                progress: Progress::Unrevoked,
                assigned,
                revoking,
            };
        }
        let lacking = Vec::from_iter(self.target.iter().filter(|it| is_due(it) && !assigned.contains_key(it)));
        let taken = if lacking.is_empty() { Partitions::new() } else { owned_by_others() };
        let (awaited, free): (Vec<&Partition>, Vec<&Partition>) =
            lacking.into_iter().partition(|it| taken.contains(it));
        assigned.extend(free.into_iter().map(|&partition| (partition, self.target_epoch)));
        let progress = if awaited.is_empty() { Progress::Stable } else { Progress::Unreleased };
        Assignment { epoch: self.target_epoch, previous_epoch, progress, assigned, revoking: BTreeMap::new() }
    }

    /// A member gives up the topics that it has unsubscribed from, without waiting for a new target.
    fn without_old_topics(&self) -> Assignment {
        let current = self.current;
        let (assigned, mut revoking): (BTreeMap<Partition, i32>, BTreeMap<Partition, i32>) =
            current.assigned.iter().partition(|((topic, _), _)| self.topics.contains(topic));
        if revoking.is_empty() {
            return current.clone();
        }
        revoking.extend(&current.revoking);
        let kept = Assignment { previous_epoch: current.epoch, assigned, ..current.clone() };
        if self.may_own_any(&revoking) { Assignment { progress: Progress::Unrevoked, revoking, ..kept } } else { kept }
    }
}
