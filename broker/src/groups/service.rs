//! What a supervisor can ask about groups.

use std::collections::BTreeMap;

use tercet_coordinator::group::Group;
use tercet_ids::TopicPartition;
use tercet_proto::groups::{EvictRequest, GroupRequest, GroupView};
use tercet_proto::metadata::Image;

use super::{GroupCoordinator, GroupShard};

type Positions = BTreeMap<TopicPartition, i64>;

impl GroupCoordinator {
    pub async fn view(&self, request: GroupRequest) -> Option<GroupView> {
        let shard = self.shard_of(&request.group).await.ok()?;
        let image = self.context.image();
        let view = |group: &Group| {
            group.view().map(|view| GroupView {
                state: view.state().to_owned(),
                generation: view.generation(),
                members: view.member_ids(),
                subscribed_topics: group.subscribed_topics(),
                offsets: committed(group, &image),
            })
        };
        let absent = || GroupView { state: "Dead".to_owned(), ..GroupView::default() };
        shard.read(&request.group, |group| group.and_then(view).unwrap_or_else(absent)).ok()
    }

    pub fn positions(&self) -> BTreeMap<String, Positions> {
        let image = self.context.image();
        let of_shard = |shard: &GroupShard| shard.read_each(|group| (group.id.clone(), committed(group, &image)));
        self.shards.all().iter().flat_map(of_shard).collect()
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
