//! The two rounds of a rebalance: every member joins, and then the leader hands out assignments.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use tercet_proto::events::EventKind;
use tokio::sync::oneshot;

use super::Continuation;
use super::group::{Caller, ClassicGroup, State, millis};
use super::members::Member;
use super::records::MemberMetadata;
use crate::runtime::Now;

pub struct Join {
    /// With an empty id, on a first join.
    pub member: MemberMetadata,
    /// The id that a first join gets.
    pub new_id: String,
    pub protocol_type: String,
    pub protocols: Vec<(String, Bytes)>,
    /// The client can come back with an id that it is handed, so that a lost reply leaves no ghost (KIP-394).
    pub requires_known_member_id: bool,
    /// The client can lead without assigning (KIP-814).
    pub can_skip_assignment: bool,
    pub initial_delay: Duration,
    pub size_max: usize,
}

#[derive(Debug)]
pub struct Joined {
    pub member_id: String,
    pub generation: i32,
    pub protocol_type: String,
    pub protocol: String,
    pub leader: String,
    /// For the leader only.
    pub members: Vec<MemberMetadata>,
    pub skip_assignment: bool,
}

pub struct Sync<'a> {
    pub caller: Caller<'a>,
    pub protocol_type: Option<&'a str>,
    pub protocol: Option<&'a str>,
    pub assignments: BTreeMap<&'a str, Bytes>,
}

#[derive(Debug)]
pub struct Synced {
    pub protocol_type: String,
    pub protocol: Option<String>,
    pub assignment: Bytes,
}

pub type Answer<T> = oneshot::Receiver<Result<T, ResponseError>>;

pub(crate) fn at_once<T>(value: T) -> Answer<T> {
    let (sender, answer) = oneshot::channel();
    let _ = sender.send(Ok(value));
    answer
}

impl ClassicGroup {
    /// MEMBER_ID_REQUIRED tells the client to come back as `new_id`.
    pub fn join(&mut self, mut join: Join, now: Now) -> Result<Answer<Joined>, ResponseError> {
        let (id, instance_id) = (join.member.id.clone(), join.member.instance_id.clone());
        let replaced = instance_id
            .as_deref()
            .filter(|_| id.is_empty())
            .and_then(|it| self.members.id_of_instance(it))
            .map(str::to_owned);
        let is_known = replaced.is_some() || self.members.contains_key(&id) || self.pending_members.contains_key(&id);
        if !is_known && self.members.len() + self.pending_members.len() >= join.size_max {
            return Err(ResponseError::GroupMaxSizeReached);
        }
        if !self.supports(&join) {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        if id.is_empty() {
            join.member.id.clone_from(&join.new_id);
        }
        if let Some(old_id) = replaced {
            return Ok(self.replace_static_member(&old_id, join, now));
        }
        if id.is_empty() && instance_id.is_none() && join.requires_known_member_id {
            self.extend_initial_delay(join.initial_delay, now);
            self.pending_members.insert(join.new_id, now.instant + millis(join.member.session_timeout_ms));
            return Err(ResponseError::MemberIdRequired);
        }
        if id.is_empty() || (instance_id.is_none() && self.pending_members.remove(&id).is_some()) {
            self.extend_initial_delay(join.initial_delay, now);
            return Ok(self.await_rebalance(join, "joined", now));
        }

        let unchanged = self.member(&id, instance_id.as_deref())?.protocols == join.protocols;
        self.members.change(&id, |member| member.heard_at = now.instant);
        match self.state {
            // Its last answer was lost.
            State::Completing if unchanged => Ok(at_once(self.joined(&id))),
            // A leader that joins again may have seen new partitions.
            State::Stable if unchanged && self.leader.as_ref() != Some(&id) => Ok(at_once(self.joined(&id))),
            _ => {
                Ok(self.await_rebalance(join, if unchanged { "joined again" } else { "changed its subscription" }, now))
            }
        }
    }

    /// A first rebalance goes on waiting for as long as new members keep coming.
    fn extend_initial_delay(&mut self, delay: Duration, now: Now) {
        if let State::Preparing { deadline, gathering_until: Some(limit) } = &mut self.state {
            *deadline = (now.instant + delay).min(*limit);
        }
    }

    fn supports(&self, join: &Join) -> bool {
        let same_type =
            if self.is_empty() { !join.protocol_type.is_empty() } else { self.protocol_type == join.protocol_type };
        same_type && join.protocols.iter().any(|(name, _)| self.members.all_support(name))
    }

    /// Adds or updates the member, and leaves it waiting for the join round to end.
    fn admit(&mut self, join: Join, now: Now) -> Answer<Joined> {
        let (id, (sender, answer)) = (join.member.id.clone(), oneshot::channel());
        let mut stored = join.member;
        if let Some(mut old) = self.members.remove(&id) {
            old.fail_waits(ResponseError::RebalanceInProgress);
            (stored.instance_id, stored.assignment) = (old.stored.instance_id, old.stored.assignment);
        }
        self.protocol_type = join.protocol_type;
        self.leader.get_or_insert_with(|| id.clone());
        let (protocols, joining) = (join.protocols, Some(sender));
        self.members
            .insert(id, Member { stored, protocols, heard_at: now.instant, sync_by: None, joining, syncing: None });
        answer
    }

    fn await_rebalance(&mut self, join: Join, what: &str, now: Now) -> Answer<Joined> {
        let (cause, delay) = (format!("{} {what}", join.member.id.escape_debug()), join.initial_delay);
        let answer = self.admit(join, now);
        self.begin_rebalance(cause, delay, now);
        self.try_to_complete_join(now);
        answer
    }

    /// A restarted static member takes its old place under a new id, with no rebalance if the group is stable.
    fn replace_static_member(&mut self, old_id: &str, join: Join, now: Now) -> Answer<Joined> {
        let (id, can_skip, delay) = (join.member.id.clone(), join.can_skip_assignment, join.initial_delay);
        if let Some(mut old) = self.members.remove(old_id) {
            old.fail_waits(ResponseError::FencedInstanceId);
            self.members.insert(id.clone(), old);
        }
        let led = self.leader.as_deref() == Some(old_id);
        if led {
            self.leader = Some(id.clone());
        }
        let answer = self.admit(join, now);
        if !self.is_stable() || self.elect_protocol() != self.protocol {
            self.begin_rebalance(format!("{} replaced {}", id.escape_debug(), old_id.escape_debug()), delay, now);
            self.try_to_complete_join(now);
            return answer;
        }
        self.note_subscriptions();
        let mut joined = Joined { skip_assignment: led && can_skip, ..self.joined(&id) };
        if led && !can_skip {
            // It must not think that it leads, or it would assign, and nobody would hear.
            (joined.leader, joined.members) = (old_id.to_owned(), Vec::new());
        }
        self.store(Some(Continuation::Replacement(joined)));
        answer
    }

    pub(crate) fn resume(&mut self, continuation: Continuation, outcome: Result<(), ResponseError>, now: Now) {
        match continuation {
            Continuation::Assignment { generation } => self.assignment_stored(generation, outcome, now),
            Continuation::Replacement(joined) => self.replacement_stored(joined, outcome, now),
        }
    }

    /// If a rebalance has begun meanwhile, the member goes on waiting, for that.
    fn replacement_stored(&mut self, joined: Joined, outcome: Result<(), ResponseError>, now: Now) {
        if self.is_stable() && self.generation == joined.generation {
            self.members.change(&joined.member_id.clone(), |member| member.answer_join(outcome.map(|()| joined), now));
        }
    }

    /// Only a consumer group that turns classic in the middle of a rebalance has members and no leader.
    pub(crate) fn rebalance_if_leaderless(&mut self, now: Now) {
        if self.is_stable() && self.leader.is_none() {
            self.begin_rebalance("its last member of the consumer protocol has gone".to_owned(), Duration::ZERO, now);
        }
    }

    pub(super) fn begin_rebalance(&mut self, cause: String, initial_delay: Duration, now: Now) {
        if matches!(self.state, State::Preparing { .. }) {
            return;
        }
        let limit = now.instant + self.rebalance_timeout();
        let state = match self.is_empty() {
            true => {
                State::Preparing { deadline: (now.instant + initial_delay).min(limit), gathering_until: Some(limit) }
            }
            false => State::Preparing { deadline: limit, gathering_until: None },
        };
        self.fail_syncs(ResponseError::RebalanceInProgress, now);
        self.enter(state, now);
        self.events.push((EventKind::GroupRebalancing { group: self.id.clone() }, cause));
    }

    fn fail_syncs(&mut self, error: ResponseError, now: Now) {
        self.members.change_each(|member| {
            member.sync_by = None;
            member.answer_sync(Err(error), now);
        });
    }

    fn rebalance_timeout(&self) -> Duration {
        millis(self.members().map(|member| member.rebalance_timeout_ms).max().unwrap_or(0))
    }

    pub(super) fn try_to_complete_join(&mut self, now: Now) {
        let State::Preparing { deadline, gathering_until } = self.state else { return };
        let all_here = self.pending_members.is_empty() && self.members.all_are_joining();
        if now.instant < deadline && (!all_here || gathering_until.is_some()) {
            return;
        }
        // A static member keeps its place until its session ends.
        for member in self.members.ids_where(|it| it.joining.is_none() && it.stored.instance_id.is_none()) {
            self.members.remove(&member);
            let cause = "it did not join within the rebalance timeout (max.poll.interval.ms)".to_owned();
            self.events_once_stored.push((EventKind::MemberRemoved { group: self.id.clone(), member }, cause));
        }
        let is_here = |id: &&String| self.members.get(*id).is_some_and(|member| member.joining.is_some());
        self.leader = self.leader.iter().chain(self.members.keys()).find(is_here).cloned();
        if self.leader.is_none() && !self.members.is_empty() {
            let deadline = now.instant + self.rebalance_timeout().max(Duration::from_secs(1));
            self.state = State::Preparing { deadline, gathering_until: None };
            return;
        }
        self.next_generation(now);
    }

    fn next_generation(&mut self, now: Now) {
        self.generation = self.generation.wrapping_add(1);
        self.protocol = self.elect_protocol();
        if self.members.is_empty() {
            self.enter(State::Empty, now);
            self.events_once_stored.push((EventKind::GroupEmpty { group: self.id.clone() }, String::new()));
            return self.store(None);
        }
        self.enter(State::Completing, now);
        self.note_subscriptions();
        let sync_by = now.instant + self.rebalance_timeout();
        for id in Vec::from_iter(self.members.keys().cloned()) {
            let joined = self.joined(&id);
            self.members.change(&id, |member| {
                member.sync_by = Some(sync_by);
                member.answer_join(Ok(joined), now);
            });
        }
    }

    /// Each member votes for the first of its protocols that all support.
    fn elect_protocol(&self) -> Option<String> {
        let mut votes: BTreeMap<&String, usize> = BTreeMap::new();
        for member in self.members.values() {
            let choice = member.protocols.iter().map(|(name, _)| name).find(|name| self.members.all_support(name))?;
            *votes.entry(choice).or_default() += 1;
        }
        votes.into_iter().max_by_key(|&(_, count)| count).map(|(name, _)| name.clone())
    }

    /// Settles on a protocol for members that have not joined in a round.
    pub(crate) fn choose_protocol(&mut self) {
        self.protocol = self.elect_protocol();
        self.note_subscriptions();
    }

    fn note_subscriptions(&mut self) {
        self.members.change_each(|member| {
            let chosen = member.protocols.iter().find(|(name, _)| Some(name) == self.protocol.as_ref());
            member.stored.subscription = chosen.map(|(_, subscription)| subscription.clone()).unwrap_or_default();
        });
    }

    fn joined(&self, id: &str) -> Joined {
        let leader = self.leader.clone().unwrap_or_default();
        Joined {
            member_id: id.to_owned(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone().unwrap_or_default(),
            members: if leader == id { self.members().cloned().collect() } else { Vec::new() },
            skip_assignment: false,
            leader,
        }
    }

    pub fn sync(&mut self, sync: Sync<'_>, now: Now) -> Result<Answer<Synced>, ResponseError> {
        let differs = sync.protocol_type.is_some_and(|given| given != self.protocol_type)
            || sync.protocol.is_some_and(|given| Some(given) != self.protocol.as_deref());
        let (preparing, stable) = (matches!(self.state, State::Preparing { .. }), self.is_stable());
        self.hear_from(sync.caller, now)?;
        if differs {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        if preparing {
            return Err(ResponseError::RebalanceInProgress);
        }
        let (sender, answer) = oneshot::channel();
        self.members.change(sync.caller.member_id, |member| {
            member.fail_waits(ResponseError::RebalanceInProgress);
            (member.syncing, member.sync_by) = (Some(sender), None);
            if stable {
                member.hand_out(&self.protocol_type, self.protocol.as_ref(), now);
            }
        });
        if !stable && self.leader.as_deref() == Some(sync.caller.member_id) {
            self.members.change_each(|Member { stored, .. }| {
                // A copy, so that the group does not keep the request's whole buffer alive.
                stored.assignment =
                    sync.assignments.get(&*stored.id).map(|it| Bytes::copy_from_slice(it)).unwrap_or_default();
            });
            self.store(Some(Continuation::Assignment { generation: self.generation }));
        }
        Ok(answer)
    }

    /// The record with the assignments of `generation` has been committed, or could not be.
    pub(super) fn assignment_stored(&mut self, generation: i32, outcome: Result<(), ResponseError>, now: Now) {
        if generation != self.generation || !matches!(self.state, State::Completing) {
            return;
        }
        if let Err(error) = outcome {
            self.fail_syncs(error, now);
            let reason = tercet_wire::error_name(error.code());
            return self.begin_rebalance(format!("its assignment could not be stored ({reason})"), Duration::ZERO, now);
        }
        self.enter(State::Stable, now);
        let stable = EventKind::GroupStable { group: self.id.clone(), generation, members: self.members.len() };
        self.events.push((stable, String::new()));
        self.members.change_each(|member| member.hand_out(&self.protocol_type, self.protocol.as_ref(), now));
    }
}
