//! Where a consumer group lives, and what a supervisor can ask its coordinator.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::TopicPartition;

use crate::convert::wrapper;
use crate::metadata::Image;
use crate::{convert, message, method, pb};

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
pub const SHARE_STATE_TOPIC: &str = "__share_group_state";

/// The partition whose leader coordinates a group; `None` until the first group has made the topic.
pub fn partition_of_group(image: &Image, group: &str) -> Option<TopicPartition> {
    image.partition_for_key(OFFSETS_TOPIC, group)
}

/// The answer is `None` from a broker that does not coordinate the group, or is still loading it.
#[derive(Clone, Debug)]
pub struct GroupRequest {
    pub group: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupView {
    /// `classic`, `consumer`, `share` or `streams`.
    pub kind: String,
    /// Kafka's name for it. A group that does not exist is `Dead`.
    pub state: String,
    pub generation: i32,
    pub members: Vec<String>,
    /// What keeps it from being stable, in whole sentences.
    pub waits_for: Vec<String>,
    /// By all members together. `None` if they are not consumers, or their subscriptions cannot be read.
    pub subscribed_topics: Option<BTreeSet<String>>,
    /// For a share group, each [`pb::ShareState::position`].
    pub offsets: BTreeMap<TopicPartition, i64>,
}

/// The committed offsets of every group that a broker coordinates.
#[derive(Clone, Copy, Debug)]
pub struct PositionsRequest {}

/// Expires members now. The answer is their ids, or `None` as for [`GroupRequest`].
#[derive(Clone, Debug)]
pub struct EvictRequest {
    pub group: String,
    /// A member, instance or client id; `None` for all members.
    pub member: Option<String>,
}

method!(GroupRequest => Option<GroupView>, as pb::GroupRequest);
message!(GroupRequest as pb::GroupRequest { group });
wrapper!(Option<GroupView> as pb::GroupResponse { group });
message!(GroupView as pb::GroupView { kind, state, generation, members, waits_for, subscribed_topics, offsets });
convert!(
    BTreeMap<TopicPartition, i64> as pb::GroupOffsets,
    |offsets| {
        let offsets = offsets.iter().map(|(name, &offset)| pb::GroupOffset { partition: name.to_message(), offset });
        pb::GroupOffsets { offsets: offsets.collect() }
    },
    |group| group.offsets.into_iter().map(|it| Ok((Convert::from_message(it.partition)?, it.offset))).collect()
);

method!(PositionsRequest => BTreeMap<String, BTreeMap<TopicPartition, i64>>, as pb::PositionsRequest);
message!(PositionsRequest as pb::PositionsRequest {});
wrapper!(BTreeMap<String, BTreeMap<TopicPartition, i64>> as pb::PositionsResponse { by_group });

method!(EvictRequest => Option<Vec<String>>, as pb::EvictRequest);
message!(EvictRequest as pb::EvictRequest { group, member });
wrapper!(Option<Vec<String>> as pb::EvictResponse { members });

impl pb::ShareState {
    /// Where the group would be if all that it has finished came first. `None` before its first fetch.
    pub fn position(&self) -> Option<i64> {
        (self.start_offset >= 0).then(|| self.start_offset.saturating_add(self.complete_count.max(0).into()))
    }
}
