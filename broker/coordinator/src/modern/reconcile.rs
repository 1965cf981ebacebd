//! A member's next step towards its target. It gives up before it gets, and gets only what is free.

use std::collections::{BTreeMap, BTreeSet};

use super::{Assignment, Progress};

pub(crate) struct Reconciliation<'a, Unit> {
    pub current: &'a Assignment<Unit>,
    pub target_epoch: i32,
    pub target: &'a BTreeSet<Unit>,
    /// By its subscription now. The target may be older.
    pub is_wanted: &'a dyn Fn(&Unit) -> bool,
    pub has_resubscribed: bool,
    /// What it says that it owns, if it says so.
    pub owned: Option<&'a BTreeSet<Unit>>,
}

impl<Unit: Clone + Ord> Reconciliation<'_, Unit> {
    /// `taken` gives what the member may not have yet.
    pub fn next(&self, taken: impl FnOnce() -> BTreeSet<Unit>) -> Assignment<Unit> {
        let current = self.current;
        let can_advance = match current.progress {
            Progress::Stable => current.epoch != self.target_epoch,
            Progress::Unrevoked => !self.may_own_any(&current.revoking),
            Progress::Unreleased => true,
        };
        match can_advance {
            true => self.advance(taken),
            false if self.has_resubscribed => self.without_old_topics(),
            false => current.clone(),
        }
    }

    fn may_own_any(&self, units: &BTreeMap<Unit, i32>) -> bool {
        self.owned.is_none_or(|owned| units.keys().any(|it| owned.contains(it)))
    }

    /// What it keeps, and what it does not.
    fn split(&self, keeps: impl Fn(&Unit) -> bool) -> (BTreeMap<Unit, i32>, BTreeMap<Unit, i32>) {
        self.current.assigned.clone().into_iter().partition(|(unit, _)| keeps(unit))
    }

    fn advance(&self, taken: impl FnOnce() -> BTreeSet<Unit>) -> Assignment<Unit> {
        let is_due = |unit: &Unit| self.target.contains(unit) && (self.is_wanted)(unit);
        let (mut assigned, revoking) = self.split(is_due);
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
        let taken = if lacking.is_empty() { BTreeSet::new() } else { taken() };
        let (awaited, free): (Vec<&Unit>, Vec<&Unit>) = lacking.into_iter().partition(|it| taken.contains(it));
        assigned.extend(free.into_iter().map(|unit| (unit.clone(), self.target_epoch)));
        let progress = if awaited.is_empty() { Progress::Stable } else { Progress::Unreleased };
        Assignment { epoch: self.target_epoch, previous_epoch, progress, assigned, revoking: BTreeMap::new() }
    }

    /// A member gives up the topics that it has unsubscribed from, without waiting for a new target.
    fn without_old_topics(&self) -> Assignment<Unit> {
        let current = self.current;
        let (assigned, mut revoking) = self.split(self.is_wanted);
        if revoking.is_empty() {
            return current.clone();
        }
        revoking.extend(current.revoking.clone());
        let kept = Assignment { previous_epoch: current.epoch, assigned, ..current.clone() };
        if self.may_own_any(&revoking) { Assignment { progress: Progress::Unrevoked, revoking, ..kept } } else { kept }
    }
}
