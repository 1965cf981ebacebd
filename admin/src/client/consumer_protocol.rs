//! What consumers tell each other through the coordinator, and Kafka's range assignor.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::consumer_protocol_assignment::TopicPartition as AssignedTopic;
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
use kafka_protocol::protocol::{Decodable, Encodable};
use tercet_ids::TopicPartition;

use crate::client::by_topic;

/// Later versions only add fields at the end, so any of them can be read as this one.
const VERSION: i16 = 0;

pub type Topics = BTreeSet<String>;
pub type Partitions = BTreeSet<TopicPartition>;

pub fn write_subscription(topics: &Topics) -> Bytes {
    write(&ConsumerProtocolSubscription::default().with_topics(topics.iter().map(|name| name.clone().into()).collect()))
}

/// A member whose subscription makes no sense is given nothing, so that it cannot hold up the rest.
pub fn read_subscription(bytes: Bytes) -> Topics {
    read::<ConsumerProtocolSubscription>(bytes).topics.iter().map(ToString::to_string).collect()
}

pub fn write_assignment(partitions: &Partitions) -> Bytes {
    let topics = by_topic(
        &partitions.iter().map(|partition| (partition.clone(), ())).collect(),
        |partition, ()| partition,
        |name, partitions| AssignedTopic::default().with_topic(name).with_partitions(partitions),
    );
    write(&ConsumerProtocolAssignment::default().with_assigned_partitions(topics))
}

pub fn read_assignment(bytes: Bytes) -> Partitions {
    let mut partitions = Partitions::new();
    for topic in read::<ConsumerProtocolAssignment>(bytes).assigned_partitions {
        partitions.extend(topic.partitions.iter().map(|&number| TopicPartition::new(topic.topic.as_str(), number)));
    }
    partitions
}

fn write(message: &impl Encodable) -> Bytes {
    let mut bytes = BytesMut::new();
    bytes.put_i16(VERSION);
    // Only a name far too long to be a topic's fails to encode.
    message.encode(&mut bytes, VERSION).map(|()| bytes.freeze()).unwrap_or_default()
}

fn read<M: Decodable + Default>(mut bytes: Bytes) -> M {
    bytes.try_get_i16().ok().and_then(|_version| tercet_wire::decode(&mut bytes, VERSION).ok()).unwrap_or_default()
}

/// Gives each of a topic's subscribers a run of its partitions, the first ones a partition more.
/// Returns each member's share, in the order of `members`.
pub fn assign_ranges(members: &[Topics], partition_counts: &BTreeMap<String, usize>) -> Vec<Partitions> {
    let mut assignments = vec![Partitions::new(); members.len()];
    for (topic, &count) in partition_counts {
        let readers: Vec<usize> = (0..members.len()).filter(|&member| members[member].contains(topic)).collect();
        let mut partitions = (0..).map(|number| TopicPartition::new(topic, number));
        for (place, &member) in readers.iter().enumerate() {
            let share = count / readers.len() + usize::from(place < count % readers.len());
            assignments[member].extend(partitions.by_ref().take(share));
        }
    }
    assignments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_topic_is_shared_among_its_own_subscribers() {
        let members = ["a b", "a", "a b missing", ""].map(|names| names.split(' ').map(str::to_owned).collect());
        let assignments =
            assign_ranges(&members, &[("a".to_owned(), 4), ("b".to_owned(), 1), ("c".to_owned(), 1)].into());
        let show = |share: &Partitions| share.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
        assert_eq!(Vec::from_iter(assignments.iter().map(show)), ["a-0 a-1 b-0", "a-2", "a-3", ""]);
        assert_eq!(read_assignment(write_assignment(&assignments[0])), assignments[0]);
    }

    #[test]
    fn a_newer_subscription_is_read_and_a_broken_one_is_empty() {
        let topics = Topics::from(["a".to_owned()]);
        let newer = [&[0, 9], &write_subscription(&topics)[2..], b"more fields"].concat();
        assert_eq!(read_subscription(newer.into()), topics);
        for broken in [&b""[..], b"\0", b"\0\0\x7f\xff\xff\xff"] {
            assert!(read_subscription(Bytes::from_static(broken)).is_empty());
        }
    }
}
