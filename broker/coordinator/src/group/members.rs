//! Passes each request of a member to the protocol that the group has, and changes the group's type where it must.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;

use super::{Group, Record};
use crate::classic::{Answer, Caller, ClassicGroup, Join, Joined, Sync, Synced, at_once};
use crate::consumer::{self, Consumer};
use crate::modern::{AnyGroup, Heard, Refusal};
use crate::runtime::Now;
use crate::streams::{self, Outcome, Streams};

impl Group {
    pub fn consumer_heartbeat(&mut self, heartbeat: consumer::Heartbeat<'_>, now: Now) -> Result<Heard, Refusal> {
        let changes_type = !self.is_consumer();
        if changes_type && (heartbeat.epoch != 0 || !self.is_classic()) {
            return Err(Refusal::no_group::<Consumer>(&self.id, self.is_known(), heartbeat.epoch < 0));
        }
        if changes_type && !self.classic.is_empty() {
            self.consumer.take_over(&self.classic, now)?;
        }
        let heard = self.consumer.attempt(now, |group| group.heartbeat(heartbeat, now))?;
        self.become_classic_if_due(now);
        if changes_type {
            self.end_classic();
        }
        Ok(heard)
    }

    pub fn streams_heartbeat(&mut self, heartbeat: streams::Heartbeat<'_>, now: Now) -> Result<Outcome, Refusal> {
        let changes_type = !self.streams.is_written();
        if changes_type && (heartbeat.epoch != 0 || !self.is_classic() || !self.is_empty()) {
            return Err(Refusal::no_group::<Streams>(&self.id, self.is_known(), heartbeat.epoch < 0));
        }
        let outcome = self.streams.attempt(now, |group| group.heartbeat(heartbeat, now))?;
        if changes_type {
            self.end_classic();
        }
        Ok(outcome)
    }

    fn end_classic(&mut self) {
        if self.exists {
            self.records.push(Record::Classic { group: self.id.clone(), value: None });
            self.classic.end_waits();
        }
    }

    /// MEMBER_ID_REQUIRED tells the client to come back as `new_id`.
    pub fn join(&mut self, join: Join, now: Now) -> Result<Answer<Joined>, ResponseError> {
        if self.is_consumer() && !self.is_empty() {
            let joined = self.consumer.attempt(now, |group| group.classic_join(join, now));
            self.become_classic_if_due(now);
            return joined.map(at_once);
        }
        if self.is_share() || self.streams.has_members() {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        if (!self.exists || !self.is_classic()) && !join.member.id.is_empty() {
            return Err(ResponseError::UnknownMemberId);
        }
        if !self.is_classic() {
            self.classic = ClassicGroup::new(&self.id);
        }
        let answer = self.classic.join(join, now);
        if !self.classic.is_unused() {
            self.exists = true;
            self.modern_mut().into_iter().for_each(AnyGroup::clear);
        }
        answer
    }

    pub fn sync(&mut self, sync: Sync<'_>, now: Now) -> Result<Answer<Synced>, ResponseError> {
        if self.is_consumer() {
            self.consumer.classic_sync(&sync, now).map(at_once)
        } else {
            self.classic.sync(sync, now)
        }
    }

    pub fn heartbeat(&mut self, caller: Caller<'_>, now: Now) -> Result<(), ResponseError> {
        if self.is_consumer() {
            self.consumer.classic_heartbeat(caller, now)
        } else {
            self.classic.heartbeat(caller, now)
        }
    }

    /// A result for each. An operator may name a static member by its instance id alone.
    pub fn leave(&mut self, leaving: &[(&str, Option<&str>)], now: Now) -> Vec<Result<(), ResponseError>> {
        let results =
            if self.is_consumer() { self.consumer.classic_leave(leaving) } else { self.classic.leave(leaving, now) };
        self.become_classic_if_due(now);
        results
    }

    /// Expires members now: those with this member, instance or client id, or all. Returns their ids.
    pub fn evict(&mut self, which: Option<&str>, now: Now) -> Vec<String> {
        let evicted = match self.modern_mut() {
            Some(group) => group.evict(which),
            None => self.classic.evict(which, now),
        };
        self.become_classic_if_due(now);
        evicted
    }

    /// `None` if that cannot be told, as for a classic group that is not of consumers.
    pub fn subscribed_topics(&self) -> Option<BTreeSet<String>> {
        self.modern().map(AnyGroup::subscribed_topics).or_else(|| self.classic.subscribed_topics())
    }

    /// Call after a change that may have left a consumer group with only classic members.
    pub(super) fn become_classic_if_due(&mut self, now: Now) {
        if self.consumer.has_changed() && self.consumer.is_due_to_become_classic() {
            self.classic = self.consumer.to_classic(now);
            self.consumer.clear();
            self.exists = true;
            self.classic.store(None);
            self.classic.rebalance_if_leaderless(now);
        }
    }
}
