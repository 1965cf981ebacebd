//! Where a consumer group lives, and what a supervisor can ask its coordinator.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tercet_ids::TopicPartition;

use crate::json_method;
use crate::metadata::Image;

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// The partition whose leader coordinates a group; `None` until the first group has made the topic.
pub fn partition_of_group(image: &Image, group: &str) -> Option<TopicPartition> {
    let count = image.topics.get(OFFSETS_TOPIC)?.partitions.len() as i32;
    // Java's `String.hashCode`, and Kafka's own `abs`.
    let hash = group.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    Some(TopicPartition::new(OFFSETS_TOPIC, hash.checked_abs().unwrap_or(0).checked_rem(count)?))
}

/// The answer is `None` from a broker that does not coordinate the group, or is still loading it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupRequest {
    pub group: String,
}
json_method!("/tercet.v1.Node/Group", GroupRequest => Option<GroupView>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupView {
    /// Kafka's name for it. A group that does not exist is `Dead`.
    pub state: String,
    pub generation: i32,
    pub members: Vec<String>,
    /// By all members together. `None` if they are not consumers, or their subscriptions cannot be read.
    pub subscribed_topics: Option<BTreeSet<String>>,
    pub offsets: BTreeMap<TopicPartition, i64>,
}

/// Whether a broker leads this partition of `__consumer_offsets`, and has read all of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LoadedRequest {
    pub partition: i32,
}
json_method!("/tercet.v1.Node/Loaded", LoadedRequest => bool);

/// The committed offsets of every group that a broker coordinates.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PositionsRequest {}
json_method!("/tercet.v1.Node/Positions", PositionsRequest => BTreeMap<String, BTreeMap<TopicPartition, i64>>);

/// Expires members now. The answer is their ids, or `None` as for [`GroupRequest`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EvictRequest {
    pub group: String,
    /// A member, instance or client id; `None` for all members.
    pub member: Option<String>,
}
json_method!("/tercet.v1.Node/Evict", EvictRequest => Option<Vec<String>>);
