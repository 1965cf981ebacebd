//! Passes each request of a member to the protocol that the group has, and changes the group's type where it must.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;

use super::{Group, Record};
use crate::classic::{Answer, Caller, ClassicGroup, Join, Joined, Sync, Synced, at_once};
use crate::consumer::{ConsumerGroup, Heard, Heartbeat, Refusal};
use crate::runtime::Now;

impl Group {
    pub fn consumer_heartbeat(&mut self, heartbeat: Heartbeat<'_>, now: Now) -> Result<Heard, Refusal> {
        let changes_type = !self.is_consumer();
        if changes_type && heartbeat.epoch != 0 {
            return Err(Refusal::no_consumer_group(&self.id, self.exists, heartbeat.epoch < 0));
        }
        if changes_type && !self.classic.is_empty() {
            self.consumer.take_over(&self.classic, now)?;
        }
        let heard =
            self.as_consumer_group(now, |group| group.heartbeat(heartbeat, now).inspect_err(|_| group.abandon(now)))?;
        if changes_type && self.exists {
            self.records.push(Record::Classic { group: self.id.clone(), value: None });
            self.classic.end_waits();
        }
        Ok(heard)
    }

    /// MEMBER_ID_REQUIRED tells the client to come back as `new_id`.
    pub fn join(&mut self, join: Join, now: Now) -> Result<Answer<Joined>, ResponseError> {
        if self.is_consumer() && !self.is_empty() {
            let joined =
                self.as_consumer_group(now, |group| group.classic_join(join, now).inspect_err(|_| group.abandon(now)));
            return joined.map(at_once);
        }
        if (!self.exists || self.is_consumer()) && !join.member.id.is_empty() {
            return Err(ResponseError::UnknownMemberId);
        }
        if self.is_consumer() {
            self.classic = ClassicGroup::new(&self.id);
        }
        let answer = self.classic.join(join, now);
        if !self.classic.is_unused() {
            self.exists = true;
            self.consumer.clear();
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
        match self.is_consumer() {
            true => self.as_consumer_group(now, |group| group.classic_leave(leaving)),
            false => self.classic.leave(leaving, now),
        }
    }

    /// Expires members now: those with this member, instance or client id, or all. Returns their ids.
    pub fn evict(&mut self, which: Option<&str>, now: Now) -> Vec<String> {
        match self.is_consumer() {
            true => self.as_consumer_group(now, |group| group.evict(which)),
            false => self.classic.evict(which, now),
        }
    }

    /// `None` if that cannot be told, as for a group that is not of consumers.
    pub fn subscribed_topics(&self) -> Option<BTreeSet<String>> {
        match self.is_consumer() {
            true => Some(self.consumer.latest.subscribed_topics().into_iter().cloned().collect()),
            false => self.classic.subscribed_topics(),
        }
    }

    /// Makes a change, after which only classic members may be left. The group then becomes a classic one.
    pub(super) fn as_consumer_group<R>(&mut self, now: Now, change: impl FnOnce(&mut ConsumerGroup) -> R) -> R {
        let result = change(&mut self.consumer);
        if self.consumer.has_changed() && self.consumer.is_due_to_become_classic() {
            self.classic = self.consumer.to_classic(now);
            self.consumer.clear();
            self.exists = true;
            self.classic.store(None);
            self.classic.rebalance_if_leaderless(now);
        }
        result
    }
}
