//! What the records of several types of group have in common.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::Uuid;

use super::{Assignment, Change, Partition, Partitions, Progress, Protocol};
use crate::codec::{DecodeError, Field, Reader, Value, Writer, schema};

/// How a type of group stores its records.
pub(crate) trait Format: Protocol {
    /// The types of the keys.
    const EPOCH: i16;
    const TARGET_EPOCH: i16;
    const MEMBER: i16;
    const TARGET: i16;
    const ASSIGNMENT: i16;
    const DETAIL: i16;
    /// Whether a detail's key has a name.
    const NAMES_DETAILS: bool = false;

    type TargetValue: Value;
    type AssignmentValue: Value;

    fn write_member(member: Self::Member) -> Self::Member {
        member
    }

    fn read_member(member: Self::Member) -> Self::Member {
        member
    }

    fn write_target(target: &BTreeSet<Self::Unit>) -> Self::TargetValue;
    fn read_target(value: Self::TargetValue) -> BTreeSet<Self::Unit>;
    fn write_assignment(assignment: &Assignment<Self::Unit>) -> Self::AssignmentValue;
    fn read_assignment(value: Self::AssignmentValue) -> Result<Assignment<Self::Unit>, DecodeError>;
}

pub(crate) fn encode<P: Format<Epoch: Value, Member: Value, Detail: Value>>(
    change: &Change<P>,
    group: &str,
) -> (Vec<u8>, Option<Vec<u8>>) {
    fn bytes(value: Option<&impl Value>) -> Option<Vec<u8>> {
        value.map(|value| value.encode(0))
    }
    let (kind, name, value) = match change {
        Change::Epoch(value) => (P::EPOCH, None, bytes(value.as_ref())),
        Change::TargetEpoch(value) => (P::TARGET_EPOCH, None, bytes(value.as_ref())),
        Change::Member(id, it) => (P::MEMBER, Some(id), bytes(it.clone().map(P::write_member).as_ref())),
        Change::Target(id, it) => (P::TARGET, Some(id), bytes(it.as_ref().map(P::write_target).as_ref())),
        Change::Assignment(id, it) => (P::ASSIGNMENT, Some(id), bytes(it.as_ref().map(P::write_assignment).as_ref())),
        Change::Detail(name, value) => (P::DETAIL, P::NAMES_DETAILS.then_some(name), bytes(value.as_ref())),
    };
    let mut key = Writer::key(kind);
    [group.to_owned()].iter().chain(name).for_each(|text| text.write(&mut key));
    (key.into_bytes(), value)
}

/// With its group. `None` for another type of key.
pub(crate) fn decode<P: Format<Epoch: Value, Member: Value, Detail: Value>>(
    key: &[u8],
    value: Option<&[u8]>,
) -> Result<Option<(String, Change<P>)>, DecodeError> {
    fn read<V: Value>(value: Option<&[u8]>) -> Result<Option<V>, DecodeError> {
        value.map(V::decode).transpose()
    }
    let mut key = Reader::plain(key);
    let kind = i16::read(&mut key)?;
    if ![P::EPOCH, P::TARGET_EPOCH, P::MEMBER, P::TARGET, P::ASSIGNMENT, P::DETAIL].contains(&kind) {
        return Ok(None);
    }
    let group = String::read(&mut key)?;
    let mut name = || String::read(&mut key);
    let change = match kind {
        _ if kind == P::EPOCH => Change::Epoch(read(value)?),
        _ if kind == P::TARGET_EPOCH => Change::TargetEpoch(read(value)?),
        _ if kind == P::MEMBER => Change::Member(name()?, read(value)?.map(P::read_member)),
        _ if kind == P::TARGET => Change::Target(name()?, read(value)?.map(P::read_target)),
        _ if kind == P::ASSIGNMENT => Change::Assignment(name()?, read(value)?.map(P::read_assignment).transpose()?),
        _ => Change::Detail(if P::NAMES_DETAILS { name()? } else { String::new() }, read(value)?),
    };
    Ok(Some((group, change)))
}

/// Each of these values has one version, which is flexible.
macro_rules! values {
    ($($name:ty),*) => {
        $(impl $crate::codec::Value for $name {
            const VERSIONS: &[i16] = &[0];
            const FIRST_FLEXIBLE: i16 = 0;
        })*
    };
}
pub(crate) use values;

schema! {
    struct TargetEpoch {
        epoch: i32;
    }
    tagged {
        0 => computed_at_ms: i64;
    }
}

schema! {
    struct TargetPartitions {
        topics: Vec<TopicPartitions>;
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

values!(TargetEpoch, TargetPartitions);

impl TargetPartitions {
    pub(crate) fn of(target: &Partitions) -> Self {
        Self { topics: by_topic(target.iter().map(|&it| (it, None))) }
    }

    pub(crate) fn partitions(self) -> Partitions {
        with_epochs(self.topics, 0).into_keys().collect()
    }
}

pub(crate) fn by_topic(partitions: impl Iterator<Item = (Partition, Option<i32>)>) -> Vec<TopicPartitions> {
    let partitions = Vec::from_iter(partitions);
    let topic = |run: &[(Partition, Option<i32>)]| TopicPartitions {
        topic_id: run[0].0.0,
        numbers: run.iter().map(|&((_, number), _)| number).collect(),
        epochs: run.iter().map(|&(_, epoch)| epoch).collect(),
    };
    partitions.chunk_by(|left, right| left.0.0 == right.0.0).map(topic).collect()
}

pub(crate) fn with_epochs(topics: Vec<TopicPartitions>, otherwise: i32) -> BTreeMap<Partition, i32> {
    let partitions = topics.into_iter().flat_map(|TopicPartitions { topic_id, numbers, epochs }| {
        let epochs = epochs.into_iter().flatten().chain(std::iter::repeat(otherwise));
        numbers.into_iter().map(move |number| (topic_id, number)).zip(epochs)
    });
    partitions.collect()
}

pub(crate) fn progress(number: i8) -> Result<Progress, DecodeError> {
    let known = [Progress::Stable, Progress::Unrevoked, Progress::Unreleased];
    known.into_iter().find(|&it| it as i8 == number).ok_or(DecodeError::Malformed)
}
