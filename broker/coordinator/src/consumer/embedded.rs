//! The subscriptions and assignments that classic consumers put in their requests.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::consumer_protocol_assignment::TopicPartition;
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable};
use tercet_proto::metadata::Image;

use crate::modern::{Partition, Partitions, sorted};

/// Later versions only add fields at the end.
const VERSION_MAX: i16 = 3;

pub(super) struct Subscription {
    pub topics: Vec<String>,
    pub rack_id: Option<String>,
    pub owned: Partitions,
}

pub(super) fn read_subscription(bytes: &Bytes, image: &Image) -> Option<Subscription> {
    let read: ConsumerProtocolSubscription = read(bytes)?;
    Some(Subscription {
        topics: sorted(read.topics.iter().map(ToString::to_string).collect()),
        rack_id: read.rack_id.as_deref().filter(|rack| !rack.is_empty()).map(str::to_owned),
        owned: read.owned_partitions.iter().flat_map(|it| with_ids(&it.topic, &it.partitions, image)).collect(),
    })
}

/// With whether an assignor has added data of its own.
pub(crate) fn read_assignment(bytes: &Bytes, image: &Image) -> Option<(Partitions, bool)> {
    let read: ConsumerProtocolAssignment = if bytes.is_empty() { Default::default() } else { read(bytes)? };
    let partitions =
        read.assigned_partitions.iter().flat_map(|it| with_ids(&it.topic, &it.partitions, image)).collect();
    Some((partitions, read.user_data.is_some_and(|data| !data.is_empty())))
}

/// In the version of the member's own subscription.
pub(super) fn write_assignment(
    partitions: impl Iterator<Item = Partition>,
    subscription: &Bytes,
    image: &Image,
) -> Bytes {
    let mut by_topic: BTreeMap<&String, Vec<i32>> = BTreeMap::new();
    for (id, number) in partitions {
        image.topic_names.get(&id).into_iter().for_each(|name| by_topic.entry(name).or_default().push(number));
    }
    let topics = by_topic.into_iter().map(|(name, numbers)| {
        TopicPartition::default().with_topic(TopicName(name.clone().into())).with_partitions(numbers)
    });
    let assignment = ConsumerProtocolAssignment::default().with_assigned_partitions(topics.collect());
    let (version, mut bytes) = (version(&mut subscription.clone()).unwrap_or(0), BytesMut::new());
    bytes.put_i16(version);
    // Only a name far too long to be a topic's fails to encode.
    assignment.encode(&mut bytes, version).map(|()| bytes.freeze()).unwrap_or_default()
}

fn with_ids(topic: &str, numbers: &[i32], image: &Image) -> Vec<Partition> {
    image.topics.get(topic).into_iter().flat_map(|topic| numbers.iter().map(|&number| (topic.id, number))).collect()
}

fn version(bytes: &mut Bytes) -> Option<i16> {
    bytes.try_get_i16().ok().filter(|&version| version >= 0).map(|version| version.min(VERSION_MAX))
}

fn read<M: Decodable>(bytes: &Bytes) -> Option<M> {
    let mut bytes = bytes.clone();
    let version = version(&mut bytes)?;
    tercet_wire::decode(&mut bytes, version).ok()
}
