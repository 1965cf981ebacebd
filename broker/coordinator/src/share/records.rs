//! The records that a share group keeps in `__consumer_offsets`.

use std::collections::BTreeMap;

use tercet_ids::Uuid;

use super::Share;
use crate::codec::{DecodeError, schema};
use crate::modern::records::{Format, TargetPartitions, TopicPartitions, by_topic, progress, values, with_epochs};
use crate::modern::{Assignment, Partition, Partitions};

schema! {
    struct GroupEpoch {
        epoch: i32;
        hash_of_topics: i64;
    }
}

schema! {
    /// Its topics are sorted.
    struct Member {
        rack_id: Option<String>;
        client_id: String;
        client_host: String;
        topics: Vec<String>;
    }
}

schema! {
    struct AssignmentValue {
        epoch: i32;
        previous_epoch: i32;
        progress: i8;
        assigned: Vec<TopicPartitions>;
    }
}

schema! {
    /// The partitions for which the share coordinator has a state, is getting one, or is losing one.
    struct StatePartitions {
        initializing: Vec<NamedPartitions>;
        initialized: Vec<NamedPartitions>;
        deleting: Vec<NamedTopic>;
    }
}

schema! {
    struct NamedPartitions {
        topic_id: Uuid;
        name: String;
        numbers: Vec<i32>;
    }
}

schema! {
    struct NamedTopic {
        topic_id: Uuid;
        name: String;
    }
}

values!(GroupEpoch, Member, AssignmentValue, StatePartitions);

impl Format for Share {
    const MEMBER: i16 = 10;
    const EPOCH: i16 = 11;
    const TARGET_EPOCH: i16 = 12;
    const TARGET: i16 = 13;
    const ASSIGNMENT: i16 = 14;
    const DETAIL: i16 = 15;

    type TargetValue = TargetPartitions;
    type AssignmentValue = AssignmentValue;

    fn write_target(target: &Partitions) -> TargetPartitions {
        TargetPartitions::of(target)
    }

    fn read_target(value: TargetPartitions) -> Partitions {
        value.partitions()
    }

    fn write_assignment(assignment: &Assignment<Partition>) -> AssignmentValue {
        let Assignment { epoch, previous_epoch, progress, .. } = *assignment;
        let assigned = by_topic(assignment.owned().map(|partition| (partition, None)));
        AssignmentValue { epoch, previous_epoch, progress: progress as i8, assigned }
    }

    fn read_assignment(value: AssignmentValue) -> Result<Assignment<Partition>, DecodeError> {
        let AssignmentValue { epoch, previous_epoch, .. } = value;
        let (progress, assigned) = (progress(value.progress)?, with_epochs(value.assigned, 0));
        Ok(Assignment { epoch, previous_epoch, progress, assigned, revoking: BTreeMap::new() })
    }
}
