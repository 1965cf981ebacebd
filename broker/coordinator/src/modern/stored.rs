//! What a group's records add up to.

use std::collections::{BTreeMap, BTreeSet};

use super::Protocol;
use super::records::TargetEpoch;
use crate::tally::Tally;

const FIRST_EPOCH: i32 = 1;

/// One map for each type of record, since after compaction they may be loaded in any order.
pub struct Stored<P: Protocol> {
    pub(crate) epoch: Option<P::Epoch>,
    pub(crate) target_epoch: Option<TargetEpoch>,
    pub members: BTreeMap<String, P::Member>,
    pub(crate) targets: BTreeMap<String, BTreeSet<P::Unit>>,
    pub(crate) assignments: BTreeMap<String, Assignment<P::Unit>>,
    /// A group that has only one keeps it under the empty name.
    pub(crate) details: BTreeMap<String, P::Detail>,
    /// For a member that has no record of them yet.
    no_target: BTreeSet<P::Unit>,
    no_assignment: Assignment<P::Unit>,
    pub(crate) counts: Counts<P::Unit>,
}

/// Of members, by what their records say.
pub(crate) struct Counts<Unit> {
    pub topics: Tally<String>,
    pub regexes: Tally<String>,
    pub targets: Tally<Unit>,
    /// Each instance id, with its member's id.
    instances: Tally<(String, String)>,
    owned: Tally<Unit>,
    /// The epochs of those that have nothing to give up or to wait for.
    stable_at: Tally<i32>,
}

/// One record. `None` is a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<P: Protocol> {
    Epoch(Option<P::Epoch>),
    TargetEpoch(Option<TargetEpoch>),
    Member(String, Option<P::Member>),
    Target(String, Option<BTreeSet<P::Unit>>),
    Assignment(String, Option<Assignment<P::Unit>>),
    Detail(String, Option<P::Detail>),
}

/// What a member has been told. Each partition or task is given with the epoch in which the member got it.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment<Unit> {
    pub epoch: i32,
    pub previous_epoch: i32,
    pub progress: Progress,
    pub assigned: BTreeMap<Unit, i32>,
    /// Still its own, until it reports that it has given them up.
    pub revoking: BTreeMap<Unit, i32>,
}

/// Numbered as in the records of consumer groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Stable = 0,
    /// It has something to give up.
    Unrevoked = 1,
    /// It waits for others to give something up.
    Unreleased = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Empty,
    NotReady,
    Assigning,
    Reconciling,
    Stable,
}

impl<Unit: Clone> Assignment<Unit> {
    pub fn owned(&self) -> impl Iterator<Item = Unit> {
        self.assigned.keys().chain(self.revoking.keys()).cloned()
    }

    pub(crate) fn has_reached(&self, target_epoch: i32) -> bool {
        self.progress == Progress::Stable && self.epoch == target_epoch
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::NotReady => "NotReady",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
        }
    }
}

impl<P: Protocol> Default for Stored<P> {
    fn default() -> Self {
        let (assigned, revoking) = Default::default();
        Self {
            epoch: None,
            target_epoch: None,
            members: BTreeMap::new(),
            targets: BTreeMap::new(),
            assignments: BTreeMap::new(),
            details: BTreeMap::new(),
            no_target: BTreeSet::new(),
            counts: Counts {
                topics: Tally::default(),
                regexes: Tally::default(),
                targets: Tally::default(),
                instances: Tally::default(),
                owned: Tally::default(),
                stable_at: Tally::default(),
            },
            no_assignment: Assignment { epoch: 0, previous_epoch: -1, progress: Progress::Stable, assigned, revoking },
        }
    }
}

impl<P: Protocol> Stored<P> {
    /// Returns the change that takes it back.
    pub(super) fn apply(&mut self, change: Change<P>) -> Change<P> {
        fn set<T>(map: &mut BTreeMap<String, T>, key: &str, value: Option<T>) -> Option<T> {
            match value {
                Some(value) => map.insert(key.to_owned(), value),
                None => map.remove(key),
            }
        }
        self.count(&change, -1);
        let undo = match change {
            Change::Epoch(value) => Change::Epoch(std::mem::replace(&mut self.epoch, value)),
            Change::TargetEpoch(value) => Change::TargetEpoch(std::mem::replace(&mut self.target_epoch, value)),
            Change::Member(id, value) => Change::Member(id.clone(), set(&mut self.members, &id, value)),
            Change::Target(id, value) => Change::Target(id.clone(), set(&mut self.targets, &id, value)),
            Change::Assignment(id, value) => Change::Assignment(id.clone(), set(&mut self.assignments, &id, value)),
            Change::Detail(name, value) => Change::Detail(name.clone(), set(&mut self.details, &name, value)),
        };
        self.count(&undo, 1);
        undo
    }

    /// Counts what is now stored under the key of `change`.
    fn count(&mut self, change: &Change<P>, by: isize) {
        let counts = &mut self.counts;
        match change {
            Change::Member(id, _) => self.members.get(id).map(P::profile).into_iter().for_each(|member| {
                member.topics.iter().for_each(|topic| counts.topics.change(topic, by));
                member.regex.filter(|it| !it.is_empty()).into_iter().for_each(|it| counts.regexes.change(it, by));
                member.instance_id.into_iter().for_each(|it| counts.instances.change(&(it.to_owned(), id.clone()), by));
            }),
            Change::Target(id, _) => {
                self.targets.get(id).into_iter().flatten().for_each(|it| counts.targets.change(it, by))
            }
            Change::Assignment(id, _) => {
                self.assignments
                    .get(id)
                    .into_iter()
                    .flat_map(Assignment::owned)
                    .for_each(|it| counts.owned.change(&it, by));
            }
            Change::Epoch(_) | Change::TargetEpoch(_) | Change::Detail(..) => {}
        }
        if let Change::Member(id, _) | Change::Assignment(id, _) = change
            && self.members.contains_key(id)
            && let &Assignment { progress: Progress::Stable, epoch, .. } = self.assignment(id)
        {
            self.counts.stable_at.change(&epoch, by);
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        let has_members = !(self.members.is_empty() && self.targets.is_empty() && self.assignments.is_empty());
        self.epoch.is_none() && self.target_epoch.is_none() && !has_members && self.details.is_empty()
    }

    pub fn epoch(&self) -> i32 {
        self.epoch.as_ref().map_or(FIRST_EPOCH, P::number)
    }

    pub fn target_epoch(&self) -> i32 {
        self.target_epoch.as_ref().map_or(FIRST_EPOCH, |it| it.epoch)
    }

    pub fn target(&self, member: &str) -> &BTreeSet<P::Unit> {
        self.targets.get(member).unwrap_or(&self.no_target)
    }

    pub fn assignment(&self, member: &str) -> &Assignment<P::Unit> {
        self.assignments.get(member).unwrap_or(&self.no_assignment)
    }

    pub fn detail(&self) -> Option<&P::Detail> {
        self.details.get("")
    }

    /// As Kafka shows it for this type of group.
    pub fn state(&self) -> State {
        P::state(self)
    }

    pub(crate) fn progress(&self) -> State {
        if self.members.is_empty() {
            State::Empty
        } else if self.epoch() > self.target_epoch() {
            State::Assigning
        } else if self.counts.stable_at.count(&self.target_epoch()) == self.members.len() {
            State::Stable
        } else {
            State::Reconciling
        }
    }

    /// The part of a member's target that others still own.
    pub(crate) fn withheld_from(&self, member: &str) -> BTreeSet<P::Unit> {
        let Assignment { assigned, revoking, .. } = self.assignment(member);
        let own = |unit| usize::from(assigned.contains_key(unit)) + usize::from(revoking.contains_key(unit));
        self.target(member).iter().filter(|&unit| self.counts.owned.count(unit) > own(unit)).cloned().collect()
    }

    pub(crate) fn static_member(&self, instance_id: &str) -> Option<&String> {
        let first = self.counts.instances.first_from((instance_id.to_owned(), String::new()));
        first.filter(|(found, _)| found == instance_id).map(|(_, member)| member)
    }
}
