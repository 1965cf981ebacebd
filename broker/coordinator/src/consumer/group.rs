//! A consumer group as its coordinator holds it: the changes that it writes, and each member's deadlines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tercet_host::Instant;
use tercet_proto::events::EventKind;
use tercet_proto::metadata::Image;
use tercet_settings::GroupSettings;

use super::assignors::{self, Subscriber};
use super::records::{Change, GroupEpoch, TargetEpoch};
use super::stored::{State, Stored};
use crate::classic::millis;
use crate::group::Cluster;
use crate::runtime::{Now, Origin, PendingEvent};

pub(crate) struct ConsumerGroup {
    pub(super) id: String,
    pub(super) cluster: Arc<dyn Cluster>,
    /// With all that has been written.
    pub latest: Stored,
    pub committed: Stored,
    deadlines: BTreeMap<String, Deadlines>,
    /// The offset of the metadata against which the group's topics were last checked.
    topics_checked_at: Option<u64>,
    /// How many topics had been created when its regexes were last matched, and when that was.
    pub(super) regexes_matched: Option<(u64, Instant)>,
    /// It has been reported to rebalance, and not yet to be stable.
    is_rebalancing: bool,
    /// Those of the present request, each with the change that takes it back.
    changes: Vec<(Change, Change)>,
    events: Vec<PendingEvent>,
    /// What takes the last write back.
    undo: Vec<Change>,
}

struct Deadlines {
    session_ends: Instant,
    /// By when it must do what it has been told, and what is said if it does not.
    duty: Option<(Instant, &'static str)>,
}

/// After a removal that could not be written.
const RETRY: Duration = Duration::from_secs(1);
pub(super) const DID_NOT_REVOKE: &str =
    "did not give up its partitions within the rebalance timeout (max.poll.interval.ms)";

impl ConsumerGroup {
    pub fn new(id: &str, cluster: Arc<dyn Cluster>) -> Self {
        Self {
            id: id.to_owned(),
            cluster,
            latest: Stored::default(),
            committed: Stored::default(),
            deadlines: BTreeMap::new(),
            topics_checked_at: None,
            regexes_matched: None,
            is_rebalancing: false,
            changes: Vec::new(),
            events: Vec::new(),
            undo: Vec::new(),
        }
    }

    pub(super) fn settings(&self) -> GroupSettings {
        self.cluster.group_settings(&self.id)
    }

    /// Writes a record, unless it changes nothing.
    pub(super) fn put(&mut self, change: Change) {
        let undo = self.latest.apply(change.clone());
        if undo != change {
            self.changes.push((change, undo));
        }
    }

    pub fn has_changed(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn take_changes(&mut self) -> (Vec<Change>, Vec<PendingEvent>) {
        if self.is_rebalancing && self.has_changed() && self.latest.state() == State::Stable {
            let (generation, members) = (self.latest.epoch(), self.latest.members.len());
            self.events.push((EventKind::GroupStable { group: self.id.clone(), generation, members }, String::new()));
            self.is_rebalancing = false;
        }
        let changes;
        (changes, self.undo) = std::mem::take(&mut self.changes).into_iter().unzip();
        (changes, std::mem::take(&mut self.events))
    }

    /// Takes back what the present request has changed.
    pub fn abandon(&mut self, now: Now) {
        self.take_changes();
        self.take_back_last_write(now);
    }

    pub fn take_back_last_write(&mut self, now: Now) {
        if !self.undo.is_empty() {
            std::mem::take(&mut self.undo).into_iter().rev().for_each(|change| _ = self.latest.apply(change));
            self.resume_from_records(now);
            for (due, _) in
                self.deadlines.values_mut().filter_map(|it| it.duty.as_mut()).filter(|it| it.0 <= now.instant)
            {
                *due = now.instant + RETRY;
            }
        }
    }

    pub fn replay(&mut self, change: Change, origin: Origin) {
        if origin == Origin::Loaded {
            self.latest.apply(change.clone());
        }
        self.committed.apply(change);
    }

    pub fn start_serving(&mut self, now: Now) {
        self.deadlines.clear();
        self.resume_from_records(now);
    }

    /// Brings what is not stored in line with what is.
    pub(super) fn resume_from_records(&mut self, now: Now) {
        (self.topics_checked_at, self.regexes_matched) = (None, None);
        self.is_rebalancing = matches!(self.latest.state(), State::Assigning | State::Reconciling);
        self.deadlines.retain(|id, _| self.latest.members.contains_key(id));
        for id in Vec::from_iter(self.latest.members.keys().cloned()) {
            if !self.deadlines.contains_key(&id) {
                self.renew_session(&id, now);
            }
            let is_revoking = !self.latest.assignment(&id).revoking.is_empty();
            if self.latest.members[&id].classic.is_none() && is_revoking != self.has_duty(&id) {
                self.set_duty(&id, is_revoking.then_some(DID_NOT_REVOKE), now);
            }
        }
    }

    pub(super) fn renew_session(&mut self, id: &str, now: Now) {
        let classic = self.latest.members.get(id).and_then(|member| member.classic.as_ref());
        let timeout = classic.map_or_else(|| self.settings().session_timeout, |it| millis(it.session_timeout_ms));
        let session_ends = now.instant + timeout;
        self.deadlines.entry(id.to_owned()).or_insert(Deadlines { session_ends, duty: None }).session_ends =
            session_ends;
    }

    /// Gives a member its rebalance timeout to do something, or lets it off.
    pub(super) fn set_duty(&mut self, id: &str, failure: Option<&'static str>, now: Now) {
        if let Some((deadlines, member)) = self.deadlines.get_mut(id).zip(self.latest.members.get(id)) {
            deadlines.duty = failure.map(|failure| (now.instant + millis(member.rebalance_timeout_ms), failure));
        }
    }

    pub(super) fn has_duty(&self, id: &str) -> bool {
        self.deadlines.get(id).is_some_and(|it| it.duty.is_some())
    }

    pub fn earliest_deadline(&self) -> Option<Instant> {
        self.deadlines.values().map(|it| it.duty.map_or(it.session_ends, |(at, _)| at.min(it.session_ends))).min()
    }

    pub fn act_on_deadlines(&mut self, now: Now) {
        let overdue = self.deadlines.iter().filter_map(|(id, it)| {
            let silence = (it.session_ends, "sent no heartbeat within its session timeout");
            let (_, failure) = [Some(silence), it.duty].into_iter().flatten().find(|&(at, _)| at <= now.instant)?;
            Some((id.clone(), failure))
        });
        self.remove(overdue.collect());
    }

    pub fn evict(&mut self, which: Option<&str>) -> Vec<String> {
        let named = self.latest.members.iter().filter(|(id, member)| {
            which.is_none_or(|name| {
                *id == name || member.instance_id.as_deref() == Some(name) || member.client_id == name
            })
        });
        let ids = Vec::from_iter(named.map(|(id, _)| id.clone()));
        self.remove(ids.iter().map(|id| (id.clone(), "was evicted")).collect());
        ids
    }

    /// Each with what it did.
    pub(super) fn remove(&mut self, members: BTreeMap<String, &str>) {
        let mut cause = None;
        for (id, what) in members {
            self.delete_member(&id);
            cause = Some(format!("{} {what}", id.escape_debug()));
            self.events.push((EventKind::MemberRemoved { group: self.id.clone(), member: id }, format!("it {what}")));
        }
        let Some(cause) = cause else { return };
        self.drop_unused_regexes();
        if self.is_due_to_become_classic() {
            self.is_rebalancing = true;
            return;
        }
        self.raise_epoch(cause, &self.cluster.image());
        if self.latest.members.is_empty() {
            self.put(Change::TargetEpoch(Some(TargetEpoch { epoch: self.latest.epoch(), computed_at_ms: None })));
            self.events.push((EventKind::GroupEmpty { group: self.id.clone() }, String::new()));
            self.is_rebalancing = false;
        }
    }

    pub(super) fn delete_member(&mut self, id: &str) {
        self.put(Change::Assignment(id.to_owned(), None));
        self.put(Change::Target(id.to_owned(), None));
        self.put(Change::Member(id.to_owned(), None));
        self.deadlines.remove(id);
    }

    /// Deletes all of its records, its epoch last.
    pub fn clear(&mut self) {
        Vec::from_iter(self.latest.members.keys().cloned()).iter().for_each(|id| self.delete_member(id));
        self.drop_unused_regexes();
        self.put(Change::TargetEpoch(None));
        self.put(Change::Epoch(None));
        (self.is_rebalancing, self.topics_checked_at) = (false, None);
    }

    /// Every partition is with the member that is to have it.
    pub(super) fn is_settled(&self) -> bool {
        !self.is_rebalancing && self.latest.state() == State::Stable
    }

    pub(super) fn raise_epoch(&mut self, cause: String, image: &Image) {
        self.put_epoch(self.latest.epoch().saturating_add(1), image);
        if !std::mem::replace(&mut self.is_rebalancing, true) {
            self.events.push((EventKind::GroupRebalancing { group: self.id.clone() }, cause));
        }
    }

    pub(super) fn put_epoch(&mut self, epoch: i32, image: &Image) {
        let hash_of_topics = Some(self.latest.hash_of_topics(image)).filter(|&hash| hash != 0);
        self.put(Change::Epoch(Some(GroupEpoch { epoch, hash_of_topics })));
        self.topics_checked_at = Some(image.offset);
    }

    pub(super) fn raise_epoch_if_topics_changed(&mut self, image: &Image) {
        let stored = self.latest.epoch.as_ref().and_then(|it| it.hash_of_topics).unwrap_or(0);
        if self.topics_checked_at.replace(image.offset) != Some(image.offset)
            && self.latest.hash_of_topics(image) != stored
        {
            self.raise_epoch("a topic that it reads was created, deleted or given more partitions".to_owned(), image);
        }
    }

    /// Computes the target for the group's epoch, unless the last one is too recent.
    pub(super) fn update_target(&mut self, settings: &GroupSettings, image: &Image, now: Now) {
        let stored = &self.latest;
        let age_ms =
            stored.target_epoch.as_ref().and_then(|it| it.computed_at_ms).map(|at| now.wall_ms.saturating_sub(at));
        let is_recent = age_ms.is_some_and(|age| (0..settings.assignment_interval.as_millis() as i64).contains(&age));
        if stored.target_epoch() >= stored.epoch() || is_recent {
            return;
        }
        let subscribers = Vec::from_iter(stored.members.iter().map(|(id, member)| Subscriber {
            instance_id: member.instance_id.as_deref(),
            topics: stored.topic_ids_of(member, image),
            target: stored.target(id),
        }));
        let topics = BTreeSet::from_iter(subscribers.iter().flat_map(|it| &it.topics));
        let sizes =
            topics.into_iter().filter_map(|&id| Some((id, image.topic_by_id(id)?.partitions.len() as i32))).collect();
        let assignor = stored.preferred_assignor().unwrap_or(settings.default_assignor());
        let targets =
            Vec::from_iter(stored.members.keys().cloned().zip(assignors::assign(assignor, &subscribers, &sizes)));
        targets.into_iter().for_each(|(id, target)| self.put(Change::Target(id, Some(target))));
        self.put(Change::TargetEpoch(Some(TargetEpoch {
            epoch: self.latest.epoch(),
            computed_at_ms: Some(now.wall_ms),
        })));
    }
}
