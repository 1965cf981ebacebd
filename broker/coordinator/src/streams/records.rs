//! The records that a streams group keeps in `__consumer_offsets`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Role, Streams, Task};
use crate::codec::{DecodeError, Field, Reader, Writer, schema};
use crate::modern::Assignment;
use crate::modern::records::{Format, progress, values};

schema! {
    struct GroupEpoch {
        epoch: i32;
        hash_of_topics: i64;
    }
    tagged {
        0 => validated_topology_epoch: i32;
        1 => assignment_configs: Vec<KeyValue>;
    }
}

schema! {
    struct Member {
        instance_id: Option<String>;
        rack_id: Option<String>;
        client_id: String;
        client_host: String;
        rebalance_timeout_ms: i32;
        topology_epoch: i32;
        process_id: String;
        endpoint: Option<Endpoint>;
        tags: Vec<KeyValue>;
    }
}

schema! {
    /// Where the application answers queries.
    struct Endpoint {
        host: String;
        port: u16;
    }
}

impl Field for Option<Endpoint> {
    fn write(&self, writer: &mut Writer) {
        if self.is_some() { 1_i8 } else { -1 }.write(writer);
        self.iter().for_each(|endpoint| endpoint.write(writer));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        (i8::read(reader)? >= 0).then(|| Endpoint::read(reader)).transpose()
    }
}

schema! {
    struct KeyValue {
        key: String;
        value: String;
    }
}

schema! {
    struct Topology {
        epoch: i32;
        subtopologies: Vec<Subtopology>;
    }
}

schema! {
    struct Subtopology {
        id: String;
        sources: Vec<String>;
        source_regexes: Vec<String>;
        changelogs: Vec<TopicInfo>;
        repartition_sinks: Vec<String>;
        repartition_sources: Vec<TopicInfo>;
        copartition_groups: Vec<CopartitionGroup>;
    }
}

schema! {
    /// A number that is 0 is left to the coordinator.
    struct TopicInfo {
        name: String;
        partitions: i32;
        replication_factor: i16;
        configs: Vec<KeyValue>;
    }
}

schema! {
    /// Topics that must have equally many partitions, by their places in the subtopology's lists.
    struct CopartitionGroup {
        sources: Vec<i16>;
        source_regexes: Vec<i16>;
        repartition_sources: Vec<i16>;
    }
}

schema! {
    struct Tasks {
        active: Vec<TaskIds>;
        standby: Vec<TaskIds>;
        warmup: Vec<TaskIds>;
    }
}

schema! {
    struct AssignmentValue {
        epoch: i32;
        previous_epoch: i32;
        progress: i8;
        active: Vec<TaskIds>;
        standby: Vec<TaskIds>;
        warmup: Vec<TaskIds>;
        revoking_active: Vec<TaskIds>;
        revoking_standby: Vec<TaskIds>;
        revoking_warmup: Vec<TaskIds>;
    }
}

schema! {
    struct TaskIds {
        subtopology: String;
        partitions: Vec<i32>;
    }
    tagged {
        0 => epochs: Vec<i32>;
    }
}

values!(GroupEpoch, Member, Topology, Tasks, AssignmentValue);

impl Format for Streams {
    const EPOCH: i16 = 17;
    const MEMBER: i16 = 19;
    const TARGET_EPOCH: i16 = 20;
    const TARGET: i16 = 21;
    const ASSIGNMENT: i16 = 22;
    const DETAIL: i16 = 23;

    type TargetValue = Tasks;
    type AssignmentValue = AssignmentValue;

    fn write_target(target: &BTreeSet<Task>) -> Tasks {
        Tasks { active: ids(target, Role::Active), standby: ids(target, Role::Standby), warmup: Vec::new() }
    }

    fn read_target(value: Tasks) -> BTreeSet<Task> {
        tasks(value.active, value.standby, 0).into_keys().collect()
    }

    fn write_assignment(assignment: &Assignment<Task>) -> AssignmentValue {
        let active = |tasks: &BTreeMap<Task, i32>| {
            let (mut ids, mut epochs) = (ids(tasks.keys(), Role::Active), tasks.values().copied());
            ids.iter_mut().for_each(|it| it.epochs = Some(epochs.by_ref().take(it.partitions.len()).collect()));
            ids
        };
        AssignmentValue {
            epoch: assignment.epoch,
            previous_epoch: assignment.previous_epoch,
            // Numbered from 1 here.
            progress: assignment.progress as i8 + 1,
            active: active(&assignment.assigned),
            standby: ids(assignment.assigned.keys(), Role::Standby),
            revoking_active: active(&assignment.revoking),
            revoking_standby: ids(assignment.revoking.keys(), Role::Standby),
            ..AssignmentValue::default()
        }
    }

    fn read_assignment(value: AssignmentValue) -> Result<Assignment<Task>, DecodeError> {
        Ok(Assignment {
            epoch: value.epoch,
            previous_epoch: value.previous_epoch,
            progress: progress(value.progress.saturating_sub(1))?,
            assigned: tasks(value.active, value.standby, value.epoch),
            revoking: tasks(value.revoking_active, value.revoking_standby, value.epoch),
        })
    }
}

fn ids<'a>(tasks: impl IntoIterator<Item = &'a Task>, role: Role) -> Vec<TaskIds> {
    let of_subtopology = |(subtopology, partitions)| TaskIds { subtopology, partitions, epochs: None };
    Task::by_subtopology(tasks, role).into_iter().map(of_subtopology).collect()
}

fn tasks(active: Vec<TaskIds>, standby: Vec<TaskIds>, otherwise: i32) -> BTreeMap<Task, i32> {
    let all =
        active.into_iter().map(|ids| (Role::Active, ids)).chain(standby.into_iter().map(|ids| (Role::Standby, ids)));
    let tasks = all.flat_map(|(role, TaskIds { subtopology, partitions, epochs })| {
        let epochs = epochs.into_iter().flatten().chain(std::iter::repeat(otherwise));
        partitions
            .into_iter()
            .map(move |partition| Task { role, subtopology: subtopology.clone(), partition })
            .zip(epochs)
    });
    tasks.collect()
}
