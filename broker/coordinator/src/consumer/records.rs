//! The records that a consumer group keeps in `__consumer_offsets`.

use std::collections::BTreeMap;

use bytes::Bytes;
use tercet_ids::Uuid;

use super::stored::{Assignment, Partition, Partitions, Progress};
use crate::codec::{DecodeError, Field, Key, Reader, Value, Writer, schema};

/// One record. `None` is a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Epoch(Option<GroupEpoch>),
    TargetEpoch(Option<TargetEpoch>),
    Member(String, Option<Member>),
    Target(String, Option<Partitions>),
    Assignment(String, Option<Assignment>),
    Regex(String, Option<ResolvedRegex>),
}

macro_rules! keys {
    ($($name:ident = $type:literal { $($field:ident),* })*) => {
        $(
            schema! { struct $name { $($field: String;)* } }

            impl Key for $name {
                const TYPE: i16 = $type;
            }
        )*
    };
}

keys! {
    EpochKey = 3 { group }
    MemberKey = 5 { group, member }
    TargetEpochKey = 6 { group }
    TargetKey = 7 { group, member }
    AssignmentKey = 8 { group, member }
    RegexKey = 16 { group, regex }
}

schema! {
    struct GroupEpoch {
        epoch: i32;
    }
    tagged {
        0 => hash_of_topics: i64;
    }
}

schema! {
    struct TargetEpoch {
        epoch: i32;
    }
    tagged {
        0 => computed_at_ms: i64;
    }
}

schema! {
    /// Its topics are sorted. An empty regex is none.
    struct Member {
        instance_id: Option<String>;
        rack_id: Option<String>;
        client_id: String;
        client_host: String;
        topics: Vec<String>;
        regex: String;
        rebalance_timeout_ms: i32;
        assignor: Option<String>;
    }
    tagged {
        0 => classic: ClassicMember;
    }
}

/// With no protocols it stands for null, which Kafka writes for a member of the consumer protocol.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClassicMember {
    pub session_timeout_ms: i32,
    pub protocols: Vec<ClassicProtocol>,
}

impl Field for ClassicMember {
    fn write(&self, writer: &mut Writer) {
        i8::from(!self.protocols.is_empty()).write(writer);
        if !self.protocols.is_empty() {
            self.session_timeout_ms.write(writer);
            self.protocols.write(writer);
            writer.put_tagged_fields(&[]);
        }
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if i8::read(reader)? <= 0 {
            return Ok(Self::default());
        }
        Ok(Self { session_timeout_ms: i32::read(reader)?, protocols: Vec::read(reader)? })
    }
}

schema! {
    struct ClassicProtocol {
        name: String;
        subscription: Bytes;
    }
}

schema! {
    /// The version is the offset of the metadata that it was matched against.
    struct ResolvedRegex {
        topics: Vec<String>;
        version: i64;
        resolved_at_ms: i64;
    }
}

schema! {
    struct TargetValue {
        topics: Vec<TopicPartitions>;
    }
}

schema! {
    struct AssignmentValue {
        epoch: i32;
        previous_epoch: i32;
        progress: i8;
        assigned: Vec<TopicPartitions>;
        revoking: Vec<TopicPartitions>;
    }
}

schema! {
    struct TopicPartitions {
        topic_id: Uuid;
        numbers: Vec<i32>;
    }
    tagged {
        0 => epochs: Vec<i32>;
    }
}

macro_rules! values {
    ($($name:ty),*) => {
        $(impl Value for $name {
            const VERSIONS: &[i16] = &[0];
            const FIRST_FLEXIBLE: i16 = 0;
        })*
    };
}

values!(GroupEpoch, TargetEpoch, Member, ResolvedRegex, TargetValue, AssignmentValue);

impl ClassicMember {
    pub(super) fn new(session_timeout_ms: i32, protocols: &[(String, Bytes)]) -> Self {
        let protocols = protocols.iter().cloned().map(|(name, subscription)| ClassicProtocol { name, subscription });
        Self { session_timeout_ms, protocols: protocols.collect() }
    }
}

impl Change {
    pub(crate) fn encode(&self, group: String) -> (Vec<u8>, Option<Vec<u8>>) {
        fn bytes(value: Option<&impl Value>) -> Option<Vec<u8>> {
            value.map(|value| value.encode(0))
        }
        match self {
            Self::Epoch(value) => (EpochKey { group }.encode(), bytes(value.as_ref())),
            Self::TargetEpoch(value) => (TargetEpochKey { group }.encode(), bytes(value.as_ref())),
            Self::Member(id, member) => {
                let value = member.clone().map(|it| Member { classic: Some(it.classic.unwrap_or_default()), ..it });
                (MemberKey { group, member: id.clone() }.encode(), bytes(value.as_ref()))
            }
            Self::Regex(regex, value) => (RegexKey { group, regex: regex.clone() }.encode(), bytes(value.as_ref())),
            Self::Target(id, target) => {
                let value = |it: &Partitions| TargetValue { topics: by_topic(it.iter().map(|&it| (it, None))) };
                (TargetKey { group, member: id.clone() }.encode(), bytes(target.as_ref().map(value).as_ref()))
            }
            Self::Assignment(id, assignment) => {
                let value = assignment.as_ref().map(assignment_value);
                (AssignmentKey { group, member: id.clone() }.encode(), bytes(value.as_ref()))
            }
        }
    }

    /// With its group. `None` for another type of key.
    pub(crate) fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<(String, Self)>, DecodeError> {
        fn read<V: Value>(value: Option<&[u8]>) -> Result<Option<V>, DecodeError> {
            value.map(V::decode).transpose()
        }
        Ok(if let Some(EpochKey { group }) = EpochKey::decode(key)? {
            Some((group, Self::Epoch(read(value)?)))
        } else if let Some(TargetEpochKey { group }) = TargetEpochKey::decode(key)? {
            Some((group, Self::TargetEpoch(read(value)?)))
        } else if let Some(MemberKey { group, member }) = MemberKey::decode(key)? {
            let without_null = |it: Member| Member { classic: it.classic.filter(|it| !it.protocols.is_empty()), ..it };
            Some((group, Self::Member(member, read(value)?.map(without_null))))
        } else if let Some(RegexKey { group, regex }) = RegexKey::decode(key)? {
            Some((group, Self::Regex(regex, read(value)?)))
        } else if let Some(TargetKey { group, member }) = TargetKey::decode(key)? {
            let target = read::<TargetValue>(value)?.map(|it| with_epochs(it.topics, 0).into_keys().collect());
            Some((group, Self::Target(member, target)))
        } else if let Some(AssignmentKey { group, member }) = AssignmentKey::decode(key)? {
            Some((group, Self::Assignment(member, read(value)?.map(assignment).transpose()?)))
        } else {
            None
        })
    }
}

fn by_topic(partitions: impl Iterator<Item = (Partition, Option<i32>)>) -> Vec<TopicPartitions> {
    let partitions = Vec::from_iter(partitions);
    let topic = |run: &[(Partition, Option<i32>)]| TopicPartitions {
        topic_id: run[0].0.0,
        numbers: run.iter().map(|&((_, number), _)| number).collect(),
        epochs: run.iter().map(|&(_, epoch)| epoch).collect(),
    };
    partitions.chunk_by(|left, right| left.0.0 == right.0.0).map(topic).collect()
}

fn with_epochs(topics: Vec<TopicPartitions>, otherwise: i32) -> BTreeMap<Partition, i32> {
    let partitions = topics.into_iter().flat_map(|TopicPartitions { topic_id, numbers, epochs }| {
        let epochs = epochs.into_iter().flatten().chain(std::iter::repeat(otherwise));
        numbers.into_iter().map(move |number| (topic_id, number)).zip(epochs)
    });
    partitions.collect()
}

fn assignment_value(assignment: &Assignment) -> AssignmentValue {
    let topics =
        |partitions: &BTreeMap<Partition, i32>| by_topic(partitions.iter().map(|(&it, &epoch)| (it, Some(epoch))));
    AssignmentValue {
        epoch: assignment.epoch,
        previous_epoch: assignment.previous_epoch,
        progress: assignment.progress as i8,
        assigned: topics(&assignment.assigned),
        revoking: topics(&assignment.revoking),
    }
}

fn assignment(value: AssignmentValue) -> Result<Assignment, DecodeError> {
    let known = [Progress::Stable, Progress::Unrevoked, Progress::Unreleased];
    Ok(Assignment {
        epoch: value.epoch,
        previous_epoch: value.previous_epoch,
        progress: known.into_iter().find(|&it| it as i8 == value.progress).ok_or(DecodeError::Malformed)?,
        assigned: with_epochs(value.assigned, value.epoch.max(0)),
        revoking: with_epochs(value.revoking, value.epoch.max(0)),
    })
}
