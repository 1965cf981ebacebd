//! What a supervisor can ask about groups.

use std::collections::BTreeMap;

use crate::share::call_for;
use tercet_coordinator::group::{Group, Listing, View};
use tercet_coordinator::modern::Partitions;
use tercet_ids::TopicPartition;
use tercet_proto::groups::{EvictRequest, GroupRequest, GroupView};
use tercet_proto::metadata::Image;
use tercet_proto::pb::{Activity, GroupActivity, ShareOperation};

use super::{GroupCoordinator, GroupShard};

/// Of each group, in an [`Activity`].
const MEMBERS_SHOWN: usize = 12;

type Positions = BTreeMap<TopicPartition, i64>;

impl GroupCoordinator {
    pub async fn view(&self, request: GroupRequest) -> Option<GroupView> {
        let shard = self.shard_of(&request.group).await.ok()?;
        let image = self.context.image();
        let view = |group: &Group| {
            let (view, Listing { kind, state, generation, .. }) = group.view().zip(group.listing())?;
            let shared = if let View::Share(group) = view { group.initialized() } else { Partitions::new() };
            let (subscribed_topics, offsets) = (group.subscribed_topics(), committed(group, &image));
            let (kind, state, members) = (kind.to_owned(), state.to_owned(), view.member_ids());
            let waits_for = view.waits_for();
            Some((
                GroupView { kind, state, generation, members, waits_for, subscribed_topics, offsets },
                Vec::from_iter(shared),
            ))
        };
        let Some((mut view, shared)) = shard.read(&request.group, |group| group.and_then(view)).ok()? else {
            return Some(GroupView { state: "Dead".to_owned(), ..GroupView::default() });
        };
        let calls =
            shared.iter().map(|&it| call_for(&request.group, it, ShareOperation::Summarize, Default::default()));
        let states = self.persister.call_until(&Vec::from_iter(calls), self.shards.load_deadline()).await;
        for ((topic_id, number), state) in shared.into_iter().zip(states) {
            if let Some(topic) = image.topic_names.get(&topic_id) {
                view.offsets
                    .extend(state.ok()?.position().map(|position| (TopicPartition::new(topic, number), position)));
            }
        }
        Some(view)
    }

    pub fn positions(&self) -> BTreeMap<String, Positions> {
        let image = self.context.image();
        let of_shard = |shard: &GroupShard| shard.read_each(|group| (group.id.clone(), committed(group, &image)));
        self.shards.all().iter().flat_map(of_shard).collect()
    }

    pub fn activity(&self) -> Activity {
        let (image, mut activity) = (self.context.image(), Activity::default());
        let look = |group: &Group| {
            let (view, Listing { id, kind, state, .. }) = group.view().zip(group.listing())?;
            let (member_count, members) = (view.member_ids().len() as u64, view.members(&image, MEMBERS_SHOWN));
            Some(GroupActivity { id, kind: kind.to_owned(), state: state.to_owned(), member_count, members })
        };
        for shard in self.shards.all().into_iter().filter(|shard| shard.serves_all()) {
            activity.served.push(shard.partition().partition);
            activity.groups.extend(shard.read_each(look).into_iter().flatten());
        }
        activity
    }

    pub async fn evict(&self, request: EvictRequest) -> Option<Vec<String>> {
        let shard = self.shard_of(&request.group).await.ok()?;
        let evicted = shard.change(&request.group, |group, now| group.evict(request.member.as_deref(), now)).ok()?;
        // So that the next command finds the group empty. The members are expired even if this cannot be committed.
        let _ = shard.await_writes(&request.group, self.shards.load_deadline()).await;
        Some(evicted)
    }
}

/// The tombstones of a deleted topic may not be committed yet, and its offsets say nothing of a new one of that name.
fn committed(group: &Group, image: &Image) -> Positions {
    let current = group.offsets.iter().filter(|(name, committed)| !committed.has_lost_its_topic(name, image));
    current.map(|(name, committed)| (name.clone(), committed.offset)).collect()
}
