//! A share group's members. Several may have one partition, so nothing is ever revoked.
//!
//! A partition is assigned only once the share coordinator has a state for it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tercet_ids::{TopicPartition, Uuid};
use tercet_proto::metadata::Image;
use tercet_settings::{GroupSettings, Membership};

use super::records::{GroupEpoch, Member, NamedPartitions, NamedTopic, StatePartitions};
use super::{ShareGroup, Stored};
use crate::modern::assignors::{self, Subscriber};
use crate::modern::{
    Assignment, Change, Heard, Partition, Partitions, Profile, Progress, Protocol, Refusal, State, TOPICS_CHANGED,
    hash_of_topics, sorted,
};
use crate::runtime::Now;

/// Longer than a broker tries to reach the share coordinator.
const STATE_CHANGE_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct Share;

#[derive(Default)]
pub struct Memory {
    /// Set while states are being made or deleted, so that the one does not overtake the other.
    is_busy_until: Option<Instant>,
}

/// `None` means that a field has not changed.
pub struct Heartbeat<'a> {
    pub member_id: &'a str,
    /// 0 joins, and -1 leaves.
    pub epoch: i32,
    pub rack_id: Option<&'a str>,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub topics: Option<Vec<String>>,
}

/// The states that the share coordinator is to be asked for.
pub struct Initialization {
    pub state_epoch: i32,
    pub partitions: Partitions,
}

impl Protocol for Share {
    const NAME: &str = "share";
    type Epoch = GroupEpoch;
    type Member = Member;
    type Unit = Partition;
    type Detail = StatePartitions;
    type Memory = Memory;

    fn number(epoch: &GroupEpoch) -> i32 {
        epoch.epoch
    }

    fn membership(settings: &GroupSettings) -> Membership {
        settings.share
    }

    fn profile(member: &Member) -> Profile<'_> {
        Profile { client_id: &member.client_id, topics: &member.topics, ..Profile::default() }
    }

    fn state(stored: &Stored) -> State {
        if stored.members.is_empty() { State::Empty } else { State::Stable }
    }

    fn subscribed_topics(stored: &Stored) -> BTreeSet<&String> {
        stored.counts.topics.keys().collect()
    }

    fn unit_of(_: &Stored, _: &TopicPartition, _: Option<Uuid>) -> Option<Partition> {
        None
    }

    fn members_left(group: &mut ShareGroup, cause: String) {
        group.raise_epoch(cause, &group.cluster.image());
        group.settle_if_empty();
    }
}

/// [`StatePartitions`], in a form that is easy to change.
#[derive(Default)]
struct States {
    initializing: Partitions,
    initialized: Partitions,
    deleting: BTreeSet<Uuid>,
}

impl Stored {
    /// Those for which the share coordinator has a state.
    pub fn initialized(&self) -> Partitions {
        self.states().initialized
    }

    fn states(&self) -> States {
        let Some(StatePartitions { initializing, initialized, deleting }) = self.detail() else {
            return States::default();
        };
        let flat = |topics: &[NamedPartitions]| {
            topics.iter().flat_map(|it| it.numbers.iter().map(|&number| (it.topic_id, number))).collect()
        };
        let deleting = deleting.iter().map(|it| it.topic_id).collect();
        States { initializing: flat(initializing), initialized: flat(initialized), deleting }
    }
}

impl ShareGroup {
    pub(crate) fn heartbeat(
        &mut self,
        heartbeat: Heartbeat<'_>,
        now: Now,
    ) -> Result<(Heard, Option<Initialization>), Refusal> {
        let (id, epoch) = (heartbeat.member_id, heartbeat.epoch);
        if epoch < 0 {
            self.member(id)?;
            self.remove([(id.to_owned(), "left")].into());
            return Ok((Heard::left(epoch), None));
        }
        let (settings, image) = (self.settings(), self.cluster.image());
        self.check_room(id, &settings)?;
        if epoch > 0 {
            self.member(id)?;
            self.check_epoch(id, epoch, Some(&Partitions::new()))?;
        }
        let is_full = heartbeat.topics.is_some();
        let own_cause = self.put_member(heartbeat);
        let mut states = self.latest.states();
        let sizes = self.assignable(&states, &image);
        if let Some(cause) = own_cause.or_else(|| self.cause_to_assign(&sizes, &image).map(str::to_owned)) {
            self.raise_epoch(cause, &image);
        }
        if self.is_target_due(&settings.share, now) {
            self.put_targets(self.assign(&sizes, &image), now);
        }
        self.renew_session(id, now);
        let is_news = self.reconcile(id, &image) || is_full;
        let assignment = self.latest.assignment(id);
        let assigned = is_news.then(|| assignment.owned().collect());
        let heard = Heard { epoch: assignment.epoch, interval: settings.share.heartbeat_interval, assigned };

        let topics = Share::subscribed_topics(&self.latest).into_iter().filter_map(|name| image.topics.get(name));
        let all = topics.flat_map(|topic| topic.numbered().map(|(number, _)| (topic.id, number)));
        let partitions = Partitions::from_iter(all.filter(|it| !states.initialized.contains(it)));
        if partitions.is_empty() || self.is_busy(now) {
            return Ok((heard, None));
        }
        states.initializing.extend(&partitions);
        Ok((heard, Some(self.begin_initializing(states, partitions, now))))
    }

    /// Returns why that raises the group's epoch, if it does.
    fn put_member(&mut self, heartbeat: Heartbeat<'_>) -> Option<String> {
        let old = self.latest.members.get(heartbeat.member_id).cloned();
        let what = if old.is_some() { "changed its subscription" } else { "joined" };
        let old = old.unwrap_or_default();
        let member = Member {
            rack_id: heartbeat.rack_id.map(str::to_owned).or(old.rack_id),
            client_id: heartbeat.client_id.to_owned(),
            client_host: heartbeat.client_host.to_owned(),
            topics: heartbeat.topics.map_or_else(|| old.topics.clone(), sorted),
        };
        let cause = (member.topics != old.topics).then(|| format!("{} {what}", heartbeat.member_id.escape_debug()));
        self.put(Change::Member(heartbeat.member_id.to_owned(), Some(member)));
        cause
    }

    /// For each subscribed topic, how many of its first partitions have a state.
    fn assignable(&self, states: &States, image: &Image) -> BTreeMap<Uuid, i32> {
        let topics = Share::subscribed_topics(&self.latest).into_iter().filter_map(|name| image.topics.get(name));
        let size = |id| (0..).take_while(|&number| states.initialized.contains(&(id, number))).count() as i32;
        topics.map(|topic| (topic.id, size(topic.id))).collect()
    }

    fn cause_to_assign(&self, sizes: &BTreeMap<Uuid, i32>, image: &Image) -> Option<&'static str> {
        let stored = &self.latest;
        if stored.epoch.as_ref().map(|it| it.hash_of_topics)
            != Some(hash_of_topics(Share::subscribed_topics(stored), image))
        {
            return Some(TOPICS_CHANGED);
        }
        let assigned = stored.counts.targets.keys().count();
        let is_behind = stored.target_epoch() >= stored.epoch() && assigned != sizes.values().sum::<i32>() as usize;
        is_behind.then_some("the share coordinator has a state for more of its partitions")
    }

    fn raise_epoch(&mut self, cause: String, image: &Image) {
        let hash_of_topics = hash_of_topics(Share::subscribed_topics(&self.latest), image);
        self.put(Change::Epoch(Some(GroupEpoch { epoch: self.next_epoch(), hash_of_topics })));
        self.report_rebalance(cause);
    }

    /// Each partition goes to one member, and those that are left with none share the least shared. Then, as in Kafka,
    /// every partition gets as many members as there are members to a partition, rounded up.
    fn assign(&self, sizes: &BTreeMap<Uuid, i32>, image: &Image) -> Vec<Partitions> {
        let subscribers = Vec::from_iter(self.latest.members.iter().map(|(id, member)| Subscriber {
            instance_id: None,
            topics: topic_ids(member, image),
            target: self.latest.target(id),
        }));
        let mut targets = assignors::assign("uniform", &subscribers, sizes);
        let mut sharers: BTreeMap<Partition, usize> = targets.iter().flatten().map(|&it| (it, 0)).collect();
        for (target, member) in targets.iter_mut().zip(&subscribers).filter(|(target, _)| target.is_empty()) {
            let readable = sharers.iter_mut().filter(|((topic, _), _)| member.topics.contains(topic));
            if let Some((&partition, count)) = readable.min_by_key(|(it, count)| (**count, !member.target.contains(it)))
            {
                *count += 1;
                target.insert(partition);
            }
        }
        let others = subscribers.len().div_ceil(sharers.len().max(1)).saturating_sub(1);
        for (partition, count) in sharers {
            for _ in count..others {
                let free = targets.iter_mut().zip(&subscribers);
                let free = free.filter(|(target, it)| it.topics.contains(&partition.0) && !target.contains(&partition));
                let Some((target, _)) = free.min_by_key(|(target, it)| (target.len(), !it.target.contains(&partition)))
                else {
                    break;
                };
                target.insert(partition);
            }
        }
        targets
    }

    /// Gives a member its target at once. Returns whether its partitions have changed.
    fn reconcile(&mut self, id: &str, image: &Image) -> bool {
        let (stored, current) = (&self.latest, self.latest.assignment(id));
        let topics = topic_ids(&stored.members[id], image);
        let assigned =
            stored.target(id).iter().filter(|(topic, _)| topics.contains(topic)).map(|&it| (it, 0)).collect();
        let has_changed = assigned != current.assigned;
        if has_changed || current.epoch != stored.target_epoch() {
            let (epoch, previous_epoch) = (stored.target_epoch(), current.epoch);
            let next =
                Assignment { epoch, previous_epoch, progress: Progress::Stable, assigned, revoking: BTreeMap::new() };
            self.put(Change::Assignment(id.to_owned(), Some(next)));
        }
        has_changed
    }
}

/// Keeping track of the states at the share coordinator.
impl ShareGroup {
    fn is_busy(&self, now: Now) -> bool {
        self.memory.is_busy_until.is_some_and(|until| now.instant < until)
    }

    /// For an operator's change, which must not meet a member or another change.
    fn check_idle(&self, now: Now) -> Result<(), Refusal> {
        if !self.latest.members.is_empty() {
            return Err(ResponseError::NonEmptyGroup.into());
        }
        if self.is_busy(now) { Err(ResponseError::CoordinatorLoadInProgress.into()) } else { Ok(()) }
    }

    fn begin_initializing(&mut self, mut states: States, partitions: Partitions, now: Now) -> Initialization {
        states.deleting.retain(|&id| partitions.iter().all(|it| it.0 != id));
        self.put_states(&states);
        self.memory.is_busy_until = Some(now.instant + STATE_CHANGE_LIMIT);
        Initialization { state_epoch: self.latest.epoch(), partitions }
    }

    pub(crate) fn begin_reset(&mut self, partitions: Partitions, now: Now) -> Result<Initialization, Refusal> {
        self.check_idle(now)?;
        if self.latest.epoch.is_none() {
            self.put(Change::Epoch(Some(GroupEpoch { epoch: self.latest.epoch(), hash_of_topics: 0 })));
        }
        let mut states = self.latest.states();
        states.initializing.extend(&partitions);
        Ok(self.begin_initializing(states, partitions, now))
    }

    /// Returns the partitions whose state is to be deleted: those of `topics`, or all.
    pub(crate) fn begin_deleting(&mut self, topics: Option<&BTreeSet<Uuid>>, now: Now) -> Result<Partitions, Refusal> {
        self.check_idle(now)?;
        let (mut states, image) = (self.latest.states(), self.cluster.image());
        let is_meant = |id: &Uuid| topics.is_none_or(|topics| topics.contains(id));
        let half_deleted = states.deleting.iter().filter(|id| is_meant(id)).filter_map(|&id| image.topic_by_id(id));
        let mut doomed =
            Partitions::from_iter(half_deleted.flat_map(|it| it.numbered().map(|(number, _)| (it.id, number))));
        for partitions in [&mut states.initializing, &mut states.initialized] {
            doomed.extend(partitions.extract_if(.., |(id, _)| is_meant(id)));
        }
        states.deleting.extend(doomed.iter().map(|&(id, _)| id));
        self.put_states(&states);
        self.memory.is_busy_until = Some(now.instant + STATE_CHANGE_LIMIT);
        Ok(doomed)
    }

    /// Takes in what the share coordinator has done.
    pub(crate) fn finish_state_change(&mut self, initialized: &Partitions, deleted: &BTreeSet<Uuid>) {
        let mut states = self.latest.states();
        states.initialized.extend(states.initializing.extract_if(.., |it| initialized.contains(it)));
        states.deleting.retain(|id| !deleted.contains(id));
        self.put_states(&states);
        self.memory.is_busy_until = None;
    }

    pub(crate) fn forget_deleted_topics(&mut self) {
        self.put_states(&self.latest.states());
    }

    /// Leaves out the topics that are gone.
    fn put_states(&mut self, states: &States) {
        let image = self.cluster.image();
        let name = |id| image.topic_names.get(&id).cloned();
        let named = |partitions: &Partitions| {
            let topic = |run: &[&Partition]| {
                let numbers = run.iter().map(|it| it.1).collect();
                Some(NamedPartitions { topic_id: run[0].0, name: name(run[0].0)?, numbers })
            };
            Vec::from_iter(partitions).chunk_by(|left, right| left.0 == right.0).filter_map(topic).collect()
        };
        let deleting =
            states.deleting.iter().filter_map(|&topic_id| Some(NamedTopic { topic_id, name: name(topic_id)? }));
        let value = StatePartitions {
            initializing: named(&states.initializing),
            initialized: named(&states.initialized),
            deleting: deleting.collect(),
        };
        if self.latest.detail().is_some() || value != StatePartitions::default() {
            self.put(Change::Detail(String::new(), Some(value)));
        }
    }
}

fn topic_ids(member: &Member, image: &Image) -> BTreeSet<Uuid> {
    member.topics.iter().filter_map(|name| Some(image.topics.get(name)?.id)).collect()
}
