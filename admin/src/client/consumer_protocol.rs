//! What classic consumers tell each other through the coordinator.

use std::collections::BTreeSet;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::consumer_protocol_assignment::TopicPartition as AssignedTopic;
use kafka_protocol::messages::consumer_protocol_subscription::TopicPartition as OwnedTopic;
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable};
use tercet_ids::TopicPartition;

use crate::client::by_topic;

/// Later versions only add fields at the end, so any of them can be read as this one.
const VERSION: i16 = 2;

pub type Topics = BTreeSet<String>;
pub type Partitions = BTreeSet<TopicPartition>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscription {
    pub topics: Topics,
    /// What a cooperative member goes on reading while it joins.
    pub owned: Partitions,
    /// The one in which it was given them.
    pub generation: i32,
    pub user_data: Option<Bytes>,
}

pub fn write_subscription(subscription: &Subscription) -> Bytes {
    let owned = |name, numbers| OwnedTopic::default().with_topic(name).with_partitions(numbers);
    write(
        &ConsumerProtocolSubscription::default()
            .with_topics(subscription.topics.iter().map(|name| name.clone().into()).collect())
            .with_user_data(subscription.user_data.clone())
            .with_owned_partitions(nest(&subscription.owned, owned))
            .with_generation_id(subscription.generation),
    )
}

/// A member whose subscription makes no sense is given nothing, so that it cannot hold up the rest.
pub fn read_subscription(bytes: Bytes) -> Subscription {
    let read: ConsumerProtocolSubscription = read(bytes);
    Subscription {
        topics: read.topics.iter().map(ToString::to_string).collect(),
        owned: read.owned_partitions.iter().flat_map(|it| flat(&it.topic, &it.partitions)).collect(),
        generation: read.generation_id,
        user_data: read.user_data,
    }
}

pub fn write_assignment(partitions: &Partitions) -> Bytes {
    let topics = nest(partitions, |name, numbers| AssignedTopic::default().with_topic(name).with_partitions(numbers));
    write(&ConsumerProtocolAssignment::default().with_assigned_partitions(topics))
}

pub fn read_assignment(bytes: Bytes) -> Partitions {
    let read: ConsumerProtocolAssignment = read(bytes);
    read.assigned_partitions.iter().flat_map(|it| flat(&it.topic, &it.partitions)).collect()
}

/// The user data of Java's StickyAssignor: an assignment's list of partitions, and then its generation.
pub fn write_previous(partitions: &Partitions, generation: i32) -> Bytes {
    let assignment = write_assignment(partitions);
    let list = assignment.get(2..assignment.len().saturating_sub(4)).unwrap_or_default();
    [list, &generation.to_be_bytes()].concat().into()
}

pub fn read_previous(user_data: &[u8]) -> Option<(Partitions, i32)> {
    let (list, generation) = user_data.split_last_chunk()?;
    Some((read_assignment([&[0; 2], list, &[0; 4]].concat().into()), i32::from_be_bytes(*generation)))
}

pub fn nest<T>(partitions: &Partitions, topic: impl Fn(TopicName, Vec<i32>) -> T) -> Vec<T> {
    by_topic(&partitions.iter().map(|partition| (partition.clone(), ())).collect(), |number, ()| number, topic)
}

pub fn flat<'a>(topic: &'a str, numbers: &'a [i32]) -> impl Iterator<Item = TopicPartition> + 'a {
    numbers.iter().map(move |&number| TopicPartition::new(topic, number))
}

fn write(message: &impl Encodable) -> Bytes {
    let mut bytes = BytesMut::new();
    bytes.put_i16(VERSION);
    // Only a name far too long to be a topic's fails to encode.
    message.encode(&mut bytes, VERSION).map(|()| bytes.freeze()).unwrap_or_default()
}

fn read<M: Decodable + Default>(mut bytes: Bytes) -> M {
    let version = bytes.try_get_i16().ok();
    version.and_then(|version| tercet_wire::decode(&mut bytes, version.clamp(0, VERSION)).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_subscription_is_read_and_a_broken_one_is_empty() {
        let owned = Partitions::from_iter(flat("a", &[0, 2]));
        let subscription = Subscription { topics: ["a".to_owned()].into(), owned, generation: 7, user_data: None };
        let newer = [&[0, 9], &write_subscription(&subscription)[2..], b"more fields"].concat();
        assert_eq!(read_subscription(newer.into()), subscription);
        assert_eq!(read_previous(&write_previous(&subscription.owned, 7)), Some((subscription.owned, 7)));
        for broken in [&b""[..], b"\0", b"\0\0\x7f\xff\xff\xff"] {
            assert!(read_subscription(Bytes::from_static(broken)).topics.is_empty());
        }
    }
}
