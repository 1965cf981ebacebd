//! The records that a consumer group keeps in `__consumer_offsets`.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Assignment, Consumer};
use crate::codec::{DecodeError, Field, Reader, Writer, schema};
use crate::modern::records::{Format, TargetPartitions, TopicPartitions, by_topic, progress, values, with_epochs};
use crate::modern::{Partition, Partitions};

schema! {
    struct GroupEpoch {
        epoch: i32;
    }
    tagged {
        0 => hash_of_topics: i64;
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
    struct AssignmentValue {
        epoch: i32;
        previous_epoch: i32;
        progress: i8;
        assigned: Vec<TopicPartitions>;
        revoking: Vec<TopicPartitions>;
    }
}

values!(GroupEpoch, Member, ResolvedRegex, AssignmentValue);

impl ClassicMember {
    pub(super) fn new(session_timeout_ms: i32, protocols: &[(String, Bytes)]) -> Self {
        let protocols = protocols.iter().cloned().map(|(name, subscription)| ClassicProtocol { name, subscription });
        Self { session_timeout_ms, protocols: protocols.collect() }
    }
}

impl Format for Consumer {
    const EPOCH: i16 = 3;
    const MEMBER: i16 = 5;
    const TARGET_EPOCH: i16 = 6;
    const TARGET: i16 = 7;
    const ASSIGNMENT: i16 = 8;
    const DETAIL: i16 = 16;
    const NAMES_DETAILS: bool = true;

    type TargetValue = TargetPartitions;
    type AssignmentValue = AssignmentValue;

    fn write_member(member: Member) -> Member {
        Member { classic: Some(member.classic.unwrap_or_default()), ..member }
    }

    fn read_member(member: Member) -> Member {
        Member { classic: member.classic.filter(|it| !it.protocols.is_empty()), ..member }
    }

    fn write_target(target: &Partitions) -> TargetPartitions {
        TargetPartitions::of(target)
    }

    fn read_target(value: TargetPartitions) -> Partitions {
        value.partitions()
    }

    fn write_assignment(assignment: &Assignment) -> AssignmentValue {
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

    fn read_assignment(value: AssignmentValue) -> Result<Assignment, DecodeError> {
        Ok(Assignment {
            epoch: value.epoch,
            previous_epoch: value.previous_epoch,
            progress: progress(value.progress)?,
            assigned: with_epochs(value.assigned, value.epoch.max(0)),
            revoking: with_epochs(value.revoking, value.epoch.max(0)),
        })
    }
}
