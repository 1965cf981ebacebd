//! A classic group's members, with the counts that spare a request from looking at each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tokio::sync::oneshot;

use super::group::millis;
use super::rebalance::{Joined, Synced};
use super::records::MemberMetadata;
use crate::runtime::Now;
use crate::tally::Tally;

pub(super) struct Member {
    /// Its subscription is that for the group's protocol.
    pub stored: MemberMetadata,
    /// In order of preference.
    pub protocols: Vec<(String, Bytes)>,
    pub heard_at: Instant,
    /// Until it has fetched its assignment, when it must have.
    pub sync_by: Option<Instant>,
    pub joining: Option<oneshot::Sender<Result<Joined, ResponseError>>>,
    pub syncing: Option<oneshot::Sender<Result<Synced, ResponseError>>>,
}

impl Member {
    /// A member cannot heartbeat while the group keeps it waiting.
    pub fn session_ends(&self) -> Option<Instant> {
        (self.joining.is_none() && self.syncing.is_none())
            .then(|| self.heard_at + millis(self.stored.session_timeout_ms))
    }

    /// If it waits for that. Its session then begins anew.
    pub fn answer_join(&mut self, answer: Result<Joined, ResponseError>, now: Now) {
        if let Some(waiter) = self.joining.take() {
            self.heard_at = now.instant;
            let _ = waiter.send(answer);
        }
    }

    /// Likewise.
    pub fn answer_sync(&mut self, answer: Result<Synced, ResponseError>, now: Now) {
        if let Some(waiter) = self.syncing.take() {
            self.heard_at = now.instant;
            let _ = waiter.send(answer);
        }
    }

    pub fn hand_out(&mut self, protocol_type: &str, protocol: Option<&String>, now: Now) {
        let (protocol_type, protocol) = (protocol_type.to_owned(), protocol.cloned());
        self.answer_sync(Ok(Synced { protocol_type, protocol, assignment: self.stored.assignment.clone() }), now);
    }

    pub fn fail_waits(&mut self, error: ResponseError) {
        if let Some(waiter) = self.joining.take() {
            let _ = waiter.send(Err(error));
        }
        if let Some(waiter) = self.syncing.take() {
            let _ = waiter.send(Err(error));
        }
    }
}

/// It reads as a map by member id. Changes go through its methods, which keep the counts.
#[derive(Default)]
pub(super) struct Members {
    by_id: BTreeMap<String, Member>,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    deadlines: Tally<Instant>,
    /// Each instance id with its member's id.
    instances: Tally<(String, String)>,
    protocols: Tally<String>,
    joining: usize,
}

impl Counts {
    fn add(&mut self, id: &str, member: &Member, by: isize) {
        member.stored.instance_id.iter().for_each(|it| self.instances.change(&(it.clone(), id.to_owned()), by));
        let protocols = BTreeSet::from_iter(member.protocols.iter().map(|(name, _)| name));
        protocols.into_iter().for_each(|name| self.protocols.change(name, by));
        [member.session_ends(), member.sync_by].iter().flatten().for_each(|at| self.deadlines.change(at, by));
        self.joining = self.joining.wrapping_add_signed(by * isize::from(member.joining.is_some()));
    }

    fn around<T>(&mut self, id: &str, member: &mut Member, change: impl FnOnce(&mut Member) -> T) -> T {
        self.add(id, member, -1);
        let outcome = change(member);
        self.add(id, member, 1);
        outcome
    }
}

impl Deref for Members {
    type Target = BTreeMap<String, Member>;

    fn deref(&self) -> &Self::Target {
        &self.by_id
    }
}

impl Members {
    pub fn insert(&mut self, id: String, member: Member) {
        self.remove(&id);
        self.counts.add(&id, &member, 1);
        self.by_id.insert(id, member);
    }

    pub fn remove(&mut self, id: &str) -> Option<Member> {
        self.by_id.remove(id).inspect(|member| self.counts.add(id, member, -1))
    }

    /// `None` if there is no such member.
    pub fn change<T>(&mut self, id: &str, change: impl FnOnce(&mut Member) -> T) -> Option<T> {
        self.by_id.get_mut(id).map(|member| self.counts.around(id, member, change))
    }

    pub fn change_each(&mut self, mut change: impl FnMut(&mut Member)) {
        self.by_id.iter_mut().for_each(|(id, member)| self.counts.around(id, member, &mut change));
    }

    pub fn ids_where(&self, holds: impl Fn(&Member) -> bool) -> Vec<String> {
        self.by_id.iter().filter(|(_, member)| holds(member)).map(|(id, _)| id.clone()).collect()
    }

    pub fn earliest_deadline(&self) -> Option<Instant> {
        self.counts.deadlines.keys().next().copied()
    }

    pub fn id_of_instance(&self, instance_id: &str) -> Option<&str> {
        let first = self.counts.instances.first_from((instance_id.to_owned(), String::new()));
        first.filter(|(found, _)| found == instance_id).map(|(_, id)| id.as_str())
    }

    pub fn all_support(&self, protocol: &String) -> bool {
        self.counts.protocols.count(protocol) == self.by_id.len()
    }

    pub fn all_are_joining(&self) -> bool {
        self.counts.joining == self.by_id.len()
    }
}
