//! A group under the classic protocol: who belongs to it, and for how long.
//!
//! ```text
//! Empty ──join──▶ PreparingRebalance ──all have joined──▶ CompletingRebalance ──leader's sync──▶ Stable
//!   ▲                 │       ▲                                   │                                │
//!   └──none is left───┘       └─────────a member comes, changes or goes────────────────────────────┘
//! ```
//!
//! A request that has to wait leaves a channel to answer on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tercet_proto::events::EventKind;

use super::Continuation;
use super::members::{Member, Members};
use super::records::{GroupMetadataValue, MemberMetadata, subscribed_topics};
use crate::group::{Group, Record};
use crate::runtime::{Now, PendingEvent, Write};

#[derive(Default)]
pub struct ClassicGroup {
    pub(super) id: String,
    pub(super) state: State,
    pub(crate) state_since_ms: Option<i64>,
    pub generation: i32,
    /// That of the group's last record below the high watermark.
    pub(crate) committed_generation: i32,
    /// Empty for a group that only stores offsets.
    pub protocol_type: String,
    pub protocol: Option<String>,
    pub(super) leader: Option<String>,
    pub(super) members: Members,
    /// Ids that were handed out and have not yet joined, each with when it lapses.
    pub(super) pending_members: BTreeMap<String, Instant>,
    pub(crate) write: Option<Write<Group>>,
    /// Events to report at once.
    pub(crate) events: Vec<PendingEvent>,
    /// Events to report when the group's next record is committed. A failover before that brings the members back.
    pub(super) events_once_stored: Vec<PendingEvent>,
}

#[derive(Default)]
pub(super) enum State {
    #[default]
    Empty,
    Preparing {
        deadline: Instant,
        /// A first rebalance waits for more members, but not beyond this.
        gathering_until: Option<Instant>,
    },
    Completing,
    Stable,
}

/// Who a request says that it comes from.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub member_id: &'a str,
    pub instance_id: Option<&'a str>,
    pub generation: i32,
}

impl Caller<'_> {
    pub(crate) fn names_a_member(&self) -> bool {
        self.generation >= 0 || !self.member_id.is_empty() || self.instance_id.is_some()
    }
}

pub(crate) fn millis(ms: i32) -> Duration {
    Duration::from_millis(ms.try_into().unwrap_or(0))
}

impl ClassicGroup {
    pub(crate) fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// Takes over from another coordinator: the same members and generation, with fresh sessions.
    pub(crate) fn restore(&mut self, stored: GroupMetadataValue, now: Instant) {
        self.members = Members::default();
        for member in stored.members {
            let protocols = vec![(stored.protocol.clone().unwrap_or_default(), member.subscription.clone())];
            let rebalance_timeout_ms = Some(member.rebalance_timeout_ms).filter(|&ms| ms >= 0);
            let stored = MemberMetadata {
                rebalance_timeout_ms: rebalance_timeout_ms.unwrap_or(member.session_timeout_ms),
                ..member
            };
            let member = Member { stored, protocols, heard_at: now, sync_by: None, joining: None, syncing: None };
            self.members.insert(member.stored.id.clone(), member);
        }
        self.state = if self.members.is_empty() { State::Empty } else { State::Stable };
        self.state_since_ms = Some(stored.state_since_ms).filter(|&since| since >= 0);
        (self.generation, self.protocol_type) = (stored.generation, stored.protocol_type);
        (self.protocol, self.leader) = (stored.protocol, stored.leader);
    }

    /// Gives a member the protocols that its record has no room for.
    pub(crate) fn restore_protocols(&mut self, id: &str, protocols: Vec<(String, Bytes)>) {
        self.members.change(id, |member| member.protocols = protocols);
    }

    pub(crate) fn renew_sessions(&mut self, now: Now) {
        self.members.change_each(|member| member.heard_at = now.instant);
    }

    /// Tells each member that waits to join again.
    pub(crate) fn end_waits(&mut self) {
        self.members.change_each(|member| member.fail_waits(ResponseError::RebalanceInProgress));
    }

    pub(crate) fn members_with_protocols(&self) -> impl Iterator<Item = (&MemberMetadata, &[(String, Bytes)])> {
        self.members.values().map(|member| (&member.stored, &member.protocols[..]))
    }

    pub(super) fn stored(&self) -> GroupMetadataValue {
        GroupMetadataValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            state_since_ms: self.state_since_ms.unwrap_or(-1),
            members: self.members().cloned().collect(),
        }
    }

    /// Writes the group's record, with the members as they now are.
    pub(crate) fn store(&mut self, continuation: Option<Continuation>) {
        let records = vec![Record::Classic { group: self.id.clone(), value: Some(self.stored()) }];
        self.write =
            Some(Write { events: std::mem::take(&mut self.events_once_stored), continuation, ..Write::of(records) });
    }

    pub fn members(&self) -> impl Iterator<Item = &MemberMetadata> {
        self.members.values().map(|member| &member.stored)
    }

    pub fn state_name(&self) -> &'static str {
        match self.state {
            State::Empty if self.generation == self.committed_generation => "Empty",
            // Like any other rebalance, the one that empties the group ends when its record is committed.
            State::Empty | State::Preparing { .. } => "PreparingRebalance",
            State::Completing => "CompletingRebalance",
            State::Stable => "Stable",
        }
    }

    /// What holds up a rebalance, in whole sentences.
    pub(crate) fn waits_for(&self) -> Vec<String> {
        let members = self.members.iter().filter_map(|(id, member)| {
            let finding = match self.state {
                State::Preparing { .. } if member.joining.is_none() => {
                    "has not joined again, and is removed if it takes longer than the rebalance timeout"
                }
                State::Completing if self.leader.as_ref() == Some(id) => "leads, and has not yet sent the assignment",
                _ => return None,
            };
            Some(format!("Member {} (client {}) {finding}.", id.escape_debug(), member.stored.client_id.escape_debug()))
        });
        members.collect()
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.state, State::Empty)
    }

    /// It has no members, a failover would bring none back, and nobody is about to join.
    pub(crate) fn is_unused(&self) -> bool {
        self.is_empty() && self.generation == self.committed_generation && self.pending_members.is_empty()
    }

    pub fn is_stable(&self) -> bool {
        matches!(self.state, State::Stable)
    }

    pub(super) fn enter(&mut self, state: State, now: Now) {
        (self.state, self.state_since_ms) = (state, Some(now.wall_ms));
    }

    pub(super) fn member(&self, id: &str, instance_id: Option<&str>) -> Result<&Member, ResponseError> {
        match instance_id.map(|instance_id| self.members.id_of_instance(instance_id)) {
            Some(None) => Err(ResponseError::UnknownMemberId),
            Some(Some(current)) if current != id => Err(ResponseError::FencedInstanceId),
            _ => self.members.get(id).ok_or(ResponseError::UnknownMemberId),
        }
    }

    /// Checks that a request comes from a member of this generation, and renews its session.
    pub(super) fn hear_from(&mut self, caller: Caller<'_>, now: Now) -> Result<(), ResponseError> {
        self.member(caller.member_id, caller.instance_id)?;
        if caller.generation != self.generation {
            return Err(ResponseError::IllegalGeneration);
        }
        self.members.change(caller.member_id, |member| member.heard_at = now.instant);
        Ok(())
    }

    pub fn heartbeat(&mut self, caller: Caller<'_>, now: Now) -> Result<(), ResponseError> {
        self.hear_from(caller, now)?;
        if matches!(self.state, State::Preparing { .. }) { Err(ResponseError::RebalanceInProgress) } else { Ok(()) }
    }

    pub(crate) fn may_commit(&mut self, caller: Caller<'_>, now: Now) -> Result<(), ResponseError> {
        // Tools, and consumers that assign their own partitions, have no generation.
        if caller.generation < 0 && self.is_empty() {
            return Ok(());
        }
        self.hear_from(caller, now)?;
        if matches!(self.state, State::Completing) { Err(ResponseError::RebalanceInProgress) } else { Ok(()) }
    }

    /// `None` if that cannot be told, as for a group that is not of consumers.
    pub fn subscribed_topics(&self) -> Option<BTreeSet<String>> {
        if self.is_empty() {
            return Some(BTreeSet::new());
        }
        let topics = self.members.values().flat_map(|member| &member.protocols).map(|(_, it)| subscribed_topics(it));
        let topics: Vec<Vec<String>> =
            topics.collect::<Option<Vec<_>>>().filter(|_| self.protocol_type == "consumer")?;
        Some(topics.into_iter().flatten().collect())
    }

    /// A producer that names no member is let in even while the group has some, and so is one during a rebalance.
    pub(crate) fn may_commit_in_transaction(&mut self, caller: Caller<'_>) -> Result<(), ResponseError> {
        if !caller.names_a_member() || caller.generation < 0 && self.is_empty() {
            return Ok(());
        }
        self.member(caller.member_id, caller.instance_id)?;
        if caller.generation == self.generation { Ok(()) } else { Err(ResponseError::IllegalGeneration) }
    }

    /// A result for each. An operator may name a static member by its instance id alone.
    pub fn leave(&mut self, leaving: &[(&str, Option<&str>)], now: Now) -> Vec<Result<(), ResponseError>> {
        let mut gone = BTreeSet::new();
        let check = |&(id, instance_id): &(&str, Option<&str>)| {
            if self.pending_members.remove(id).is_some() {
                return Ok(());
            }
            let named =
                instance_id.filter(|_| id.is_empty()).and_then(|instance_id| self.members.id_of_instance(instance_id));
            let id = named.unwrap_or(id).to_owned();
            self.member(&id, instance_id)?;
            if gone.insert(id) { Ok(()) } else { Err(ResponseError::UnknownMemberId) }
        };
        let results = leaving.iter().map(check).collect();
        self.remove(gone, "left", now);
        results
    }

    /// Expires members now: those with this member, instance or client id, or all. Returns their ids.
    pub fn evict(&mut self, which: Option<&str>, now: Now) -> Vec<String> {
        let named = |it: &&MemberMetadata| {
            which.is_none_or(|name| {
                [Some(&*it.id), it.instance_id.as_deref(), Some(&it.client_id)].contains(&Some(name))
            })
        };
        let ids = Vec::from_iter(self.members().filter(named).map(|member| member.id.clone()));
        self.remove(ids.clone(), "was evicted", now);
        ids
    }

    pub(crate) fn earliest_deadline(&self) -> Option<Instant> {
        let rebalance = if let State::Preparing { deadline, .. } = self.state { Some(deadline) } else { None };
        self.pending_members.values().copied().chain(self.members.earliest_deadline()).chain(rebalance).min()
    }

    /// Acts on every deadline that has passed.
    pub(crate) fn act_on_deadlines(&mut self, now: Now) {
        self.pending_members.retain(|_, lapses| *lapses > now.instant);
        let overdue = |group: &Self, deadline: fn(&Member) -> Option<Instant>| {
            group.members.ids_where(|member| deadline(member).is_some_and(|at| at <= now.instant))
        };
        self.remove(overdue(self, Member::session_ends), "sent no heartbeat within its session.timeout.ms", now);
        self.remove(overdue(self, |member| member.sync_by), "did not fetch its assignment in time", now);
    }

    fn remove(&mut self, ids: impl IntoIterator<Item = String>, what: &str, now: Now) {
        let mut cause = None;
        for id in ids {
            if let Some(mut member) = self.members.remove(&id) {
                member.fail_waits(ResponseError::UnknownMemberId);
                cause = Some(format!("{} {what}", id.escape_debug()));
                let removed = EventKind::MemberRemoved { group: self.id.clone(), member: id };
                self.events_once_stored.push((removed, format!("it {what}")));
            }
        }
        if let Some(cause) = cause {
            self.begin_rebalance(cause, Duration::ZERO, now);
        }
        self.try_to_complete_join(now);
    }
}
