//! What a consumer group's records add up to.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::Uuid;
use tercet_proto::metadata::Image;

use super::records::{Change, GroupEpoch, Member, ResolvedRegex, TargetEpoch};

/// A topic's id, and a partition's number.
pub type Partition = (Uuid, i32);
pub type Partitions = BTreeSet<Partition>;

/// The epoch of a static member that has left, and keeps its partitions for its successor.
pub(super) const AWAY: i32 = -2;
const FIRST_EPOCH: i32 = 1;

/// One map for each type of record, since after compaction they may be loaded in any order.
#[derive(Default)]
pub struct Stored {
    pub(super) epoch: Option<GroupEpoch>,
    pub(super) target_epoch: Option<TargetEpoch>,
    pub members: BTreeMap<String, Member>,
    pub(super) targets: BTreeMap<String, Partitions>,
    pub(super) assignments: BTreeMap<String, Assignment>,
    pub(super) regexes: BTreeMap<String, ResolvedRegex>,
}

/// What a member has been told. Each partition is given with the epoch in which the member got it.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub epoch: i32,
    pub previous_epoch: i32,
    pub progress: Progress,
    pub assigned: BTreeMap<Partition, i32>,
    /// Still its own, until it reports that it has given them up.
    pub revoking: BTreeMap<Partition, i32>,
}

/// Numbered as in the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Stable = 0,
    /// It has partitions to give up.
    Unrevoked = 1,
    /// It waits for others to give partitions up.
    Unreleased = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Empty,
    Assigning,
    Reconciling,
    Stable,
}

static UNASSIGNED: Assignment = Assignment {
    epoch: 0,
    previous_epoch: -1,
    progress: Progress::Stable,
    assigned: BTreeMap::new(),
    revoking: BTreeMap::new(),
};

impl Assignment {
    pub fn owned(&self) -> impl Iterator<Item = Partition> {
        self.assigned.keys().chain(self.revoking.keys()).copied()
    }

    pub(super) fn has_reached(&self, target_epoch: i32) -> bool {
        self.progress == Progress::Stable && self.epoch == target_epoch
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
        }
    }
}

impl Stored {
    /// Returns the change that takes it back.
    pub(super) fn apply(&mut self, change: Change) -> Change {
        fn set<T>(map: &mut BTreeMap<String, T>, key: &str, value: Option<T>) -> Option<T> {
            match value {
                Some(value) => map.insert(key.to_owned(), value),
                None => map.remove(key),
            }
        }
        match change {
            Change::Epoch(value) => Change::Epoch(std::mem::replace(&mut self.epoch, value)),
            Change::TargetEpoch(value) => Change::TargetEpoch(std::mem::replace(&mut self.target_epoch, value)),
            Change::Member(id, value) => Change::Member(id.clone(), set(&mut self.members, &id, value)),
            Change::Target(id, value) => Change::Target(id.clone(), set(&mut self.targets, &id, value)),
            Change::Assignment(id, value) => Change::Assignment(id.clone(), set(&mut self.assignments, &id, value)),
            Change::Regex(regex, value) => Change::Regex(regex.clone(), set(&mut self.regexes, &regex, value)),
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        let has_members = !(self.members.is_empty() && self.targets.is_empty() && self.assignments.is_empty());
        self.epoch.is_none() && self.target_epoch.is_none() && !has_members && self.regexes.is_empty()
    }

    pub fn epoch(&self) -> i32 {
        self.epoch.as_ref().map_or(FIRST_EPOCH, |it| it.epoch)
    }

    pub fn target_epoch(&self) -> i32 {
        self.target_epoch.as_ref().map_or(FIRST_EPOCH, |it| it.epoch)
    }

    pub fn target(&self, member: &str) -> &Partitions {
        static NONE: Partitions = Partitions::new();
        self.targets.get(member).unwrap_or(&NONE)
    }

    pub fn assignment(&self, member: &str) -> &Assignment {
        self.assignments.get(member).unwrap_or(&UNASSIGNED)
    }

    pub fn state(&self) -> State {
        if self.members.is_empty() {
            State::Empty
        } else if self.epoch() > self.target_epoch() {
            State::Assigning
        } else if self.members.keys().all(|id| self.assignment(id).has_reached(self.target_epoch())) {
            State::Stable
        } else {
            State::Reconciling
        }
    }

    /// The one that most members name.
    pub fn preferred_assignor(&self) -> Option<&str> {
        let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
        for name in self.members.values().filter_map(|member| member.assignor.as_deref()) {
            *votes.entry(name).or_default() += 1;
        }
        votes.into_iter().max_by_key(|&(_, count)| count).map(|(name, _)| name)
    }

    pub(super) fn static_member(&self, instance_id: &str) -> Option<&String> {
        self.members.iter().find(|(_, member)| member.instance_id.as_deref() == Some(instance_id)).map(|(id, _)| id)
    }

    fn topics_of<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = &'a String> {
        member.topics.iter().chain(self.regexes.get(&member.regex).into_iter().flat_map(|it| &it.topics))
    }

    /// Of those of its topics that exist.
    pub(super) fn topic_ids_of(&self, member: &Member, image: &Image) -> BTreeSet<Uuid> {
        self.topics_of(member).filter_map(|name| Some(image.topics.get(name)?.id)).collect()
    }

    pub(crate) fn subscribed_topics(&self) -> BTreeSet<&String> {
        self.members.values().flat_map(|member| self.topics_of(member)).collect()
    }

    /// Changes when a subscribed topic appears, grows or goes. Without any, it is 0.
    pub(super) fn hash_of_topics(&self, image: &Image) -> i64 {
        let topics = self.subscribed_topics().into_iter().filter_map(|name| image.topics.get(name));
        let bytes =
            topics.flat_map(|topic| topic.id.0.into_iter().chain((topic.partitions.len() as u32).to_be_bytes()));
        bytes.fold(0, |hash: i64, byte| (hash ^ i64::from(byte)).wrapping_mul(0x100_0000_01b3))
    }

    pub(super) fn owned_by_others(&self, member: &str) -> Partitions {
        self.assignments.iter().filter(|(id, _)| *id != member).flat_map(|(_, it)| it.owned()).collect()
    }
}
