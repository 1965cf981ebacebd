//! A group as others are shown it.

use tercet_proto::metadata::Image;
use tercet_proto::pb::MemberActivity;

use super::Group;
use crate::classic::ClassicGroup;
use crate::modern::{AnyGroup, Partition, Progress, Protocol, State, Stored};
use crate::{consumer, share, streams};

/// A group that is not a classic one is shown as far as it is committed.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Classic(&'a ClassicGroup),
    Consumer(&'a consumer::Stored),
    Share(&'a share::Stored),
    Streams(&'a streams::Stored),
}

/// What can be said of a group of any type.
#[derive(Clone)]
pub struct Listing {
    pub id: String,
    pub kind: &'static str,
    pub protocol_type: String,
    pub state: &'static str,
    /// Or the group's epoch.
    pub generation: i32,
}

impl Group {
    /// `None` until its first record is committed.
    pub fn view(&self) -> Option<View<'_>> {
        let consumer = self.consumer.is_committed().then_some(View::Consumer(&self.consumer.committed));
        let share = self.share.is_committed().then_some(View::Share(&self.share.committed));
        let streams = self.streams.is_committed().then_some(View::Streams(&self.streams.committed));
        consumer.or(share).or(streams).or(self.exists.then_some(View::Classic(&self.classic)))
    }

    pub fn listing(&self) -> Option<Listing> {
        fn of<P: Protocol>(id: String, group: &Stored<P>) -> Listing {
            Listing {
                id,
                kind: P::NAME,
                protocol_type: P::NAME.to_owned(),
                state: group.state().name(),
                generation: group.epoch(),
            }
        }
        let id = self.id.clone();
        Some(match self.view()? {
            View::Classic(group) => {
                let (protocol_type, generation) = (group.protocol_type.clone(), group.generation);
                Listing { id, kind: "classic", protocol_type, state: group.state_name(), generation }
            }
            View::Consumer(group) => of(id, group),
            View::Share(group) => of(id, group),
            View::Streams(group) => of(id, group),
        })
    }
}

impl View<'_> {
    /// What keeps the group from being stable, in whole sentences.
    pub fn waits_for(self) -> Vec<String> {
        match self {
            Self::Classic(group) => group.waits_for(),
            Self::Consumer(group) => waits_for(group, "partitions"),
            Self::Share(_) => Vec::new(),
            Self::Streams(group) if group.state() == State::NotReady => {
                vec![
                    "A topic of its topology is missing or has the wrong partitions; its members are told which."
                        .into(),
                ]
            }
            Self::Streams(group) => waits_for(group, "tasks"),
        }
    }

    /// The first `count` members, each with what it has been given.
    pub fn members(self, image: &Image, count: usize) -> Vec<MemberActivity> {
        let name = |(topic, number): Partition| Some(format!("{}-{number}", image.topic_names.get(&topic)?));
        match self {
            Self::Classic(group) => Vec::from_iter(group.members().take(count).map(|member| {
                let is_in_force = group.is_stable() && group.protocol_type == consumer::PROTOCOL_TYPE;
                let assignment = is_in_force.then(|| consumer::read_assignment(&member.assignment, image)).flatten();
                let assigned = assignment.into_iter().flat_map(|(partitions, _)| partitions).filter_map(name).collect();
                MemberActivity { id: member.id.clone(), client_id: member.client_id.clone(), assigned }
            })),
            Self::Consumer(group) => members(group, count, name),
            Self::Share(group) => members(group, count, name),
            Self::Streams(group) => {
                members(group, count, |task| Some(format!("task {}_{}", task.subtopology, task.partition)))
            }
        }
    }

    pub fn member_ids(self) -> Vec<String> {
        match self {
            Self::Classic(group) => group.members().map(|member| member.id.clone()).collect(),
            Self::Consumer(group) => group.members.keys().cloned().collect(),
            Self::Share(group) => group.members.keys().cloned().collect(),
            Self::Streams(group) => group.members.keys().cloned().collect(),
        }
    }
}

fn members<P: Protocol>(
    group: &Stored<P>,
    count: usize,
    name: impl Fn(P::Unit) -> Option<String>,
) -> Vec<MemberActivity> {
    Vec::from_iter(group.members.iter().take(count).map(|(id, member)| MemberActivity {
        id: id.clone(),
        client_id: P::profile(member).client_id.to_owned(),
        assigned: group.assignment(id).owned().filter_map(&name).collect(),
    }))
}

fn waits_for<P: Protocol>(group: &Stored<P>, units: &str) -> Vec<String> {
    if group.state() == State::Assigning {
        return vec![
            "Its new assignment is computed at a member's heartbeat, once the assignment interval is over.".into(),
        ];
    }
    let members = group.members.iter().filter_map(|(id, member)| {
        let (assignment, client) = (group.assignment(id), P::profile(member).client_id);
        let finding = match assignment.progress {
            _ if assignment.epoch == -2 => format!("has left for now, and keeps its {units} until its session ends"),
            Progress::Unrevoked => format!(
                "has not yet given up {} of its {units}, and is removed if it takes longer than its rebalance timeout",
                assignment.revoking.len()
            ),
            Progress::Unreleased => format!("waits for {units} that another member still has"),
            Progress::Stable if assignment.epoch < group.target_epoch() => {
                "has not yet heard of the new assignment".into()
            }
            Progress::Stable => return None,
        };
        Some(format!("Member {} (client {}) {finding}.", id.escape_debug(), client.escape_debug()))
    });
    members.collect()
}
