//! A group as its coordinator holds it: the changes that it writes, and each member's deadlines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_proto::events::EventKind;
use tercet_settings::{GroupSettings, Membership};

use super::deadlines::{Deadlines, Due};
use super::records::TargetEpoch;
use super::{Change, Progress, Protocol, Refusal, State, Stored};
use crate::classic::{Caller, millis};
use crate::group::{Cluster, Committed};
use crate::runtime::{Now, Origin, PendingEvent};

pub struct ModernGroup<P: Protocol> {
    pub(crate) id: String,
    pub(crate) cluster: Arc<dyn Cluster>,
    /// With all that has been written.
    pub(crate) latest: Stored<P>,
    pub(crate) committed: Stored<P>,
    pub(crate) memory: P::Memory,
    deadlines: Deadlines,
    /// It has been reported to rebalance, and not yet to be stable.
    pub(crate) is_rebalancing: bool,
    /// Those of the present request, each with the change that takes it back.
    changes: Vec<(Change<P>, Change<P>)>,
    events: Vec<PendingEvent>,
    /// What takes the last write back.
    undo: Vec<Change<P>>,
}

/// After a removal that could not be written.
const RETRY: Duration = Duration::from_secs(1);
const DID_NOT_REVOKE: &str = "did not give up its partitions within the rebalance timeout (max.poll.interval.ms)";

impl<P: Protocol> ModernGroup<P> {
    pub(crate) fn new(id: &str, cluster: Arc<dyn Cluster>) -> Self {
        Self {
            id: id.to_owned(),
            cluster,
            latest: Stored::default(),
            committed: Stored::default(),
            memory: P::Memory::default(),
            deadlines: Deadlines::default(),
            is_rebalancing: false,
            changes: Vec::new(),
            events: Vec::new(),
            undo: Vec::new(),
        }
    }

    pub(crate) fn settings(&self) -> GroupSettings {
        self.cluster.group_settings(&self.id)
    }

    /// Writes a record, unless it changes nothing.
    pub(crate) fn put(&mut self, change: Change<P>) {
        let undo = self.latest.apply(change.clone());
        if undo != change {
            self.changes.push((change, undo));
        }
    }

    pub(crate) fn has_changed(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(crate) fn take_changes(&mut self) -> (Vec<Change<P>>, Vec<PendingEvent>) {
        if self.is_rebalancing && self.has_changed() && self.is_stable() {
            let (generation, members) = (self.latest.epoch(), self.latest.members.len());
            self.events.push((EventKind::GroupStable { group: self.id.clone(), generation, members }, String::new()));
            self.is_rebalancing = false;
        }
        let changes;
        (changes, self.undo) = std::mem::take(&mut self.changes).into_iter().unzip();
        (changes, std::mem::take(&mut self.events))
    }

    pub(crate) fn is_stable(&self) -> bool {
        self.latest.progress() == State::Stable && self.latest.state() == State::Stable
    }

    /// Carries out a request. One that fails changes nothing.
    pub(crate) fn attempt<T, E>(&mut self, now: Now, request: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        request(self).inspect_err(|_| {
            self.take_changes();
            self.take_back_last_write(now);
        })
    }

    /// Returns whether it is the tombstone that ends this type of group.
    pub(crate) fn replay(&mut self, change: Change<P>, origin: Origin) -> bool {
        if origin == Origin::Loaded {
            self.latest.apply(change.clone());
        }
        let is_last = matches!(change, Change::Epoch(None));
        self.committed.apply(change);
        is_last
    }

    /// Brings what is not stored in line with what is.
    pub(crate) fn resume_from_records(&mut self, now: Now) {
        self.memory = P::Memory::default();
        self.is_rebalancing = !self.latest.members.is_empty() && !self.is_stable();
        let gone = self.deadlines.all().into_iter().filter(|(id, _)| !self.latest.members.contains_key(id));
        gone.for_each(|(id, _)| self.deadlines.remove(&id));
        for id in Vec::from_iter(self.latest.members.keys().cloned()) {
            if self.deadlines.get(&id).is_none() {
                self.renew_session(&id, now);
            }
            let is_classic = P::profile(&self.latest.members[&id]).session_timeout_ms.is_some();
            let is_revoking = !self.latest.assignment(&id).revoking.is_empty();
            if !is_classic && is_revoking != self.has_duty(&id) {
                self.set_duty(&id, is_revoking.then_some(DID_NOT_REVOKE), now);
            }
        }
    }

    pub(crate) fn renew_session(&mut self, id: &str, now: Now) {
        let own = self.latest.members.get(id).and_then(|member| P::profile(member).session_timeout_ms);
        let session_ends = now.instant + own.map_or_else(|| P::membership(&self.settings()).session_timeout, millis);
        self.deadlines.set(id, Due { session_ends, duty: self.deadlines.get(id).and_then(|it| it.duty) });
    }

    /// Gives a member its rebalance timeout to do something, or lets it off.
    pub(crate) fn set_duty(&mut self, id: &str, failure: Option<&'static str>, now: Now) {
        if let Some((deadlines, member)) = self.deadlines.get(id).zip(self.latest.members.get(id)) {
            let due = now.instant + millis(P::profile(member).rebalance_timeout_ms);
            self.deadlines.set(id, Due { duty: failure.map(|failure| (due, failure)), ..deadlines });
        }
    }

    /// Call when a member's assignment has changed.
    pub(crate) fn time_revocation(&mut self, id: &str, now: Now) {
        let is_revoking = self.latest.assignment(id).progress == Progress::Unrevoked;
        self.set_duty(id, is_revoking.then_some(DID_NOT_REVOKE), now);
    }

    pub(crate) fn has_duty(&self, id: &str) -> bool {
        self.deadlines.get(id).is_some_and(|it| it.duty.is_some())
    }

    pub(crate) fn member(&self, id: &str) -> Result<&P::Member, Refusal> {
        let unknown =
            || Refusal(ResponseError::UnknownMemberId, format!("Member {id} is not a member of group {}.", self.id));
        self.latest.members.get(id).ok_or_else(unknown)
    }

    pub(crate) fn check_room(&self, id: &str, settings: &GroupSettings) -> Result<(), Refusal> {
        let size_max = P::membership(settings).size_max;
        if self.latest.members.len() < size_max || self.latest.members.contains_key(id) {
            return Ok(());
        }
        let message = format!("The {} group has reached its maximum capacity of {size_max} members.", P::NAME);
        Err(Refusal(ResponseError::GroupMaxSizeReached, message))
    }

    /// A member that missed one answer is a step behind, which is harmless if it owns nothing that it should not.
    pub(crate) fn check_epoch(&self, id: &str, given: i32, owned: Option<&BTreeSet<P::Unit>>) -> Result<(), Refusal> {
        let assignment = self.latest.assignment(id);
        let (known, previous) = (assignment.epoch, assignment.previous_epoch);
        let is_assigned = |owned: &BTreeSet<_>| owned.iter().all(|it| assignment.assigned.contains_key(it));
        if given == known || given < known && given == previous && owned.is_some_and(is_assigned) {
            return Ok(());
        }
        let aside = match P::NAME {
            "share" if given < known => format!(", and it does not match the previous member epoch ({previous})"),
            _ => String::new(),
        };
        let message = format!(
            "The {} group member has a {} member epoch ({given}) than the one known by the group coordinator \
             ({known}){aside}. The member must abandon all its partitions and rejoin.",
            P::NAME,
            if given > known { "greater" } else { "smaller" }
        );
        Err(Refusal(ResponseError::FencedMemberEpoch, message))
    }

    /// Each with what it did.
    pub(crate) fn remove(&mut self, members: BTreeMap<String, &str>) {
        let mut cause = None;
        for (id, what) in members {
            self.delete_member(&id);
            cause = Some(format!("{} {what}", id.escape_debug()));
            self.events.push((EventKind::MemberRemoved { group: self.id.clone(), member: id }, format!("it {what}")));
        }
        let Some(cause) = cause else { return };
        P::members_left(self, cause);
        if self.latest.members.is_empty() {
            self.events.push((EventKind::GroupEmpty { group: self.id.clone() }, String::new()));
            self.is_rebalancing = false;
        }
    }

    /// With no member there is nothing to assign, and the next one need not wait for the assignment interval.
    pub(crate) fn settle_if_empty(&mut self) {
        if self.latest.members.is_empty() {
            self.put(Change::TargetEpoch(Some(TargetEpoch { epoch: self.latest.epoch(), computed_at_ms: None })));
        }
    }

    pub(crate) fn delete_member(&mut self, id: &str) {
        self.put(Change::Assignment(id.to_owned(), None));
        self.put(Change::Target(id.to_owned(), None));
        self.put(Change::Member(id.to_owned(), None));
        self.deadlines.remove(id);
    }

    pub(crate) fn next_epoch(&self) -> i32 {
        self.latest.epoch().saturating_add(1)
    }

    pub(crate) fn report_rebalance(&mut self, cause: String) {
        if !std::mem::replace(&mut self.is_rebalancing, true) {
            self.events.push((EventKind::GroupRebalancing { group: self.id.clone() }, cause));
        }
    }

    /// The target is behind the group's epoch, and the last one is not too recent.
    pub(crate) fn is_target_due(&self, membership: &Membership, now: Now) -> bool {
        let computed_at_ms = self.latest.target_epoch.as_ref().and_then(|it| it.computed_at_ms);
        let recent = 0..membership.assignment_interval.as_millis() as i64;
        let is_recent = computed_at_ms.is_some_and(|at| recent.contains(&now.wall_ms.saturating_sub(at)));
        self.latest.target_epoch() < self.latest.epoch() && !is_recent
    }

    /// One for each member, in order.
    pub(crate) fn put_targets(&mut self, targets: Vec<BTreeSet<P::Unit>>, now: Now) {
        for (id, target) in Vec::from_iter(self.latest.members.keys().cloned()).into_iter().zip(targets) {
            self.put(Change::Target(id, Some(target)));
        }
        let epoch = TargetEpoch { epoch: self.latest.epoch(), computed_at_ms: Some(now.wall_ms) };
        self.put(Change::TargetEpoch(Some(epoch)));
    }
}

/// What can be asked of a group without knowing its type.
pub(crate) trait AnyGroup {
    /// Whether it has any record: of all that is written, or of what is committed.
    fn is_written(&self) -> bool;
    fn is_committed(&self) -> bool;
    fn has_members(&self) -> bool;
    fn has_committed_members(&self) -> bool;
    fn subscribed_topics(&self) -> BTreeSet<String>;
    fn may_commit(
        &self,
        caller: Caller<'_>,
        knows_epochs: bool,
        offsets: &[(TopicPartition, Committed)],
    ) -> Result<(), ResponseError>;
    fn may_fetch(&self, member_id: &str, epoch: i32) -> Result<(), ResponseError>;
    fn start_serving(&mut self, now: Now);
    fn earliest_deadline(&self) -> Option<Instant>;
    fn act_on_deadlines(&mut self, now: Now);
    fn evict(&mut self, which: Option<&str>) -> Vec<String>;
    fn take_back_last_write(&mut self, now: Now);
    /// Deletes all of its records, its epoch last.
    fn clear(&mut self);
}

impl<P: Protocol> AnyGroup for ModernGroup<P> {
    fn is_written(&self) -> bool {
        !self.latest.is_blank()
    }

    fn is_committed(&self) -> bool {
        !self.committed.is_blank()
    }

    fn has_members(&self) -> bool {
        !self.latest.members.is_empty()
    }

    fn has_committed_members(&self) -> bool {
        !self.committed.members.is_empty()
    }

    fn subscribed_topics(&self) -> BTreeSet<String> {
        P::subscribed_topics(&self.latest).into_iter().cloned().collect()
    }

    fn may_commit(
        &self,
        caller: Caller<'_>,
        knows_epochs: bool,
        offsets: &[(TopicPartition, Committed)],
    ) -> Result<(), ResponseError> {
        self.latest.may_commit(caller, knows_epochs, offsets)
    }

    fn may_fetch(&self, member_id: &str, epoch: i32) -> Result<(), ResponseError> {
        self.latest.check_exact_epoch(member_id, epoch)
    }

    fn start_serving(&mut self, now: Now) {
        self.deadlines = Deadlines::default();
        self.resume_from_records(now);
    }

    fn earliest_deadline(&self) -> Option<Instant> {
        self.deadlines.earliest()
    }

    fn act_on_deadlines(&mut self, now: Now) {
        self.remove(self.deadlines.overdue(now.instant));
    }

    fn evict(&mut self, which: Option<&str>) -> Vec<String> {
        let named = self.latest.members.iter().filter(|(id, member)| {
            let profile = P::profile(member);
            which.is_none_or(|name| *id == name || profile.instance_id == Some(name) || profile.client_id == name)
        });
        let ids = Vec::from_iter(named.map(|(id, _)| id.clone()));
        self.remove(ids.iter().map(|id| (id.clone(), "was evicted")).collect());
        ids
    }

    fn take_back_last_write(&mut self, now: Now) {
        if !self.undo.is_empty() {
            std::mem::take(&mut self.undo).into_iter().rev().for_each(|change| _ = self.latest.apply(change));
            self.resume_from_records(now);
            for (id, due) in self.deadlines.all() {
                if let Some((_, failure)) = due.duty.filter(|&(at, _)| at <= now.instant) {
                    self.deadlines.set(&id, Due { duty: Some((now.instant + RETRY, failure)), ..due });
                }
            }
        }
    }

    fn clear(&mut self) {
        Vec::from_iter(self.latest.members.keys().cloned()).iter().for_each(|id| self.delete_member(id));
        Vec::from_iter(self.latest.details.keys().cloned())
            .into_iter()
            .for_each(|name| self.put(Change::Detail(name, None)));
        self.put(Change::TargetEpoch(None));
        self.put(Change::Epoch(None));
        (self.is_rebalancing, self.memory) = Default::default();
    }
}
