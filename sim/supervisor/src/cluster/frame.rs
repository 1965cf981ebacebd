//! The whole cluster at one moment, for drawing.

use std::collections::BTreeMap;

use serde::Serialize;
use tercet_api::{NodeState, PartitionReplicas, Segment};
use tercet_faults::Fault;
use tercet_ids::{BrokerId, ControllerId, TopicPartition};
use tercet_proto::metadata::is_internal_topic;
use tercet_proto::node::NodeId;

use super::Cluster;

const PARTITIONS_MAX: usize = 1000;
/// Of each replica.
const SEGMENTS_MAX: usize = 64;
/// Of each partition.
const GROUPS_MAX: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Frame {
    pub at_ms: i64,
    brokers: Vec<Broker>,
    controllers: Vec<Controller>,
    faults: Vec<Named>,
    partitions: Vec<Partition>,
    more_partitions: usize,
    #[serde(skip)]
    pub log_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Broker {
    id: BrokerId,
    state: NodeState,
    fenced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Controller {
    id: ControllerId,
    state: NodeState,
    active: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Named {
    #[serde(flatten)]
    fault: Fault,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Partition {
    topic: String,
    #[serde(flatten)]
    state: PartitionReplicas,
    compacted: bool,
    groups: Vec<Position>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Position {
    group: String,
    offset: i64,
}

impl Cluster {
    pub async fn frame(&self) -> Frame {
        let survey = self.survey().await;
        let answering = self.answering_brokers(&survey);
        let (mut views, mut positions) =
            tokio::join!(biased; self.replica_views(&answering, None), self.positions(&answering));
        let mut partitions = Vec::new();
        for topic in survey.image.topics.values() {
            let compacted = self.topic_settings(&survey, topic).is_some_and(|it| it.cleanup_policy.compact);
            partitions.extend(self.side_by_side(&survey, topic, &mut views).into_iter().map(|state| {
                let groups = positions.remove(&TopicPartition::new(&topic.name, state.partition)).unwrap_or_default();
                Partition { topic: topic.name.clone(), state, compacted, groups }
            }));
        }
        let log_bytes = partitions.iter().map(Partition::bytes).sum();
        partitions.retain(|it| !is_internal_topic(&it.topic) || it.bytes() > 0);
        partitions.sort_by_key(|it| is_internal_topic(&it.topic));
        let more_partitions = partitions.len().saturating_sub(PARTITIONS_MAX);
        partitions.truncate(PARTITIONS_MAX);
        partitions.iter_mut().flat_map(|it| &mut it.state.replicas).for_each(|it| merge_oldest(&mut it.segments));

        let (layout, active) = (self.layout(), survey.active_controller());
        let broker =
            |&id| Broker { id, state: survey.state(NodeId::Broker(id)), fenced: !survey.image.is_unfenced(id) };
        let controller =
            |&id| Controller { id, state: survey.state(NodeId::Controller(id)), active: active == Some(id) };
        let faults = self.0.state.read(|state| Vec::from_iter(state.faults.all().cloned()));
        Frame {
            at_ms: self.host().wall_ms(),
            brokers: layout.brokers.keys().map(broker).collect(),
            controllers: layout.controllers.keys().map(controller).collect(),
            faults: faults.into_iter().map(|fault| Named { text: fault.to_string(), fault }).collect(),
            partitions,
            more_partitions,
            log_bytes,
        }
    }

    async fn positions(&self, brokers: &[BrokerId]) -> BTreeMap<TopicPartition, Vec<Position>> {
        let groups = self.committed_offsets(brokers).await;
        let listed = |groups: BTreeMap<_, _>| {
            groups.into_iter().take(GROUPS_MAX).map(|(group, offset)| Position { group, offset }).collect()
        };
        groups.into_iter().map(|(partition, groups)| (partition, listed(groups))).collect()
    }
}

impl Frame {
    pub fn looks_like(&self, other: &Self) -> bool {
        (&self.brokers, &self.controllers, &self.faults, &self.partitions)
            == (&other.brokers, &other.controllers, &other.faults, &other.partitions)
    }

    /// Roughly how much memory it takes, in replicas and segments.
    pub fn weight(&self) -> usize {
        1 + self.partitions.iter().flat_map(|it| &it.state.replicas).map(|it| 1 + it.segments.len()).sum::<usize>()
    }
}

impl Partition {
    fn bytes(&self) -> u64 {
        self.state.replicas.iter().flat_map(|replica| &replica.segments).map(|segment| segment.bytes).sum()
    }
}

fn merge_oldest(segments: &mut Vec<Segment>) {
    if segments.len() > SEGMENTS_MAX {
        let merged: u64 = segments.drain(1..=segments.len() - SEGMENTS_MAX).map(|segment| segment.bytes).sum();
        segments[0].bytes += merged;
    }
}

#[cfg(test)]
mod tests {
    use tercet_ids::Offset;

    use super::*;

    #[test]
    fn the_oldest_segments_become_one_that_has_all_their_bytes() {
        let mut segments = Vec::from_iter((0..100).map(|base| Segment { base_offset: Offset(base), bytes: 2 }));
        merge_oldest(&mut segments);
        assert_eq!((segments.len(), segments[0].bytes, segments[1].base_offset), (SEGMENTS_MAX, 74, Offset(37)));
    }
}
