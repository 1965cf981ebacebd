//! A consumer group's subscriptions, its epoch and its target.

use std::collections::{BTreeMap, BTreeSet};

use tercet_host::Instant;
use tercet_ids::{TopicPartition, Uuid};
use tercet_proto::metadata::Image;
use tercet_settings::{GroupSettings, Membership};

use super::records::{GroupEpoch, Member, ResolvedRegex};
use super::{ConsumerGroup, Stored};
use crate::modern::assignors::{self, Subscriber};
use crate::modern::{Change, Partition, Profile, Protocol, TOPICS_CHANGED, hash_of_topics};
use crate::runtime::Now;

#[derive(Clone, Debug, PartialEq)]
pub struct Consumer;

#[derive(Default)]
pub struct Memory {
    /// The offset of the metadata against which the group's topics were last checked.
    topics_checked_at: Option<u64>,
    /// How far the metadata had come when its regexes were last matched, and when that was.
    pub(super) regexes_matched: Option<(u64, Instant)>,
}

impl Protocol for Consumer {
    const NAME: &str = "consumer";
    type Epoch = GroupEpoch;
    type Member = Member;
    type Unit = Partition;
    /// By the regex.
    type Detail = ResolvedRegex;
    type Memory = Memory;

    fn number(epoch: &GroupEpoch) -> i32 {
        epoch.epoch
    }

    fn membership(settings: &GroupSettings) -> Membership {
        settings.consumer
    }

    fn profile(member: &Member) -> Profile<'_> {
        Profile {
            client_id: &member.client_id,
            instance_id: member.instance_id.as_deref(),
            topics: &member.topics,
            regex: Some(&member.regex),
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            session_timeout_ms: member.classic.as_ref().map(|it| it.session_timeout_ms),
        }
    }

    fn subscribed_topics(stored: &Stored) -> BTreeSet<&String> {
        let matched = stored.counts.regexes.keys().filter_map(|it| stored.details.get(it)).flat_map(|it| &it.topics);
        stored.counts.topics.keys().chain(matched).collect()
    }

    fn unit_of(_: &Stored, name: &TopicPartition, topic_id: Option<Uuid>) -> Option<Partition> {
        Some((topic_id?, name.partition))
    }

    fn members_left(group: &mut ConsumerGroup, cause: String) {
        group.drop_unused_regexes();
        if group.is_due_to_become_classic() {
            group.is_rebalancing = true;
            return;
        }
        group.raise_epoch(cause, &group.cluster.image());
        group.settle_if_empty();
    }
}

impl Stored {
    /// The one that most members name.
    pub fn preferred_assignor(&self) -> Option<&str> {
        let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
        for name in self.members.values().filter_map(|member| member.assignor.as_deref()) {
            *votes.entry(name).or_default() += 1;
        }
        votes.into_iter().max_by_key(|&(_, count)| count).map(|(name, _)| name)
    }

    fn topics_of<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = &'a String> {
        member.topics.iter().chain(self.details.get(&member.regex).into_iter().flat_map(|it| &it.topics))
    }

    /// Of those of its topics that exist.
    pub(super) fn topic_ids_of(&self, member: &Member, image: &Image) -> BTreeSet<Uuid> {
        self.topics_of(member).filter_map(|name| Some(image.topics.get(name)?.id)).collect()
    }
}

impl ConsumerGroup {
    /// Every partition is with the member that is to have it.
    pub(super) fn is_settled(&self) -> bool {
        !self.is_rebalancing && self.is_stable()
    }

    pub(super) fn raise_epoch(&mut self, cause: String, image: &Image) {
        self.put_epoch(self.next_epoch(), image);
        self.report_rebalance(cause);
    }

    pub(super) fn put_epoch(&mut self, epoch: i32, image: &Image) {
        let hash = hash_of_topics(Consumer::subscribed_topics(&self.latest), image);
        self.put(Change::Epoch(Some(GroupEpoch { epoch, hash_of_topics: Some(hash).filter(|&hash| hash != 0) })));
        self.memory.topics_checked_at = Some(image.offset);
    }

    pub(super) fn raise_epoch_if_topics_changed(&mut self, image: &Image) {
        let stored = self.latest.epoch.as_ref().and_then(|it| it.hash_of_topics).unwrap_or(0);
        if self.memory.topics_checked_at.replace(image.offset) != Some(image.offset)
            && hash_of_topics(Consumer::subscribed_topics(&self.latest), image) != stored
        {
            self.raise_epoch(TOPICS_CHANGED.to_owned(), image);
        }
    }

    pub(super) fn update_target(&mut self, settings: &GroupSettings, image: &Image, now: Now) {
        if !self.is_target_due(&settings.consumer, now) {
            return;
        }
        let stored = &self.latest;
        let subscribers = Vec::from_iter(stored.members.iter().map(|(id, member)| Subscriber {
            instance_id: member.instance_id.as_deref(),
            topics: stored.topic_ids_of(member, image),
            target: stored.target(id),
        }));
        let topics = BTreeSet::from_iter(subscribers.iter().flat_map(|it| &it.topics));
        let sizes =
            topics.into_iter().filter_map(|&id| Some((id, image.topic_by_id(id)?.partitions.len() as i32))).collect();
        let assignor = stored.preferred_assignor().unwrap_or(settings.default_assignor());
        self.put_targets(assignors::assign(assignor, &subscribers, &sizes), now);
    }
}
