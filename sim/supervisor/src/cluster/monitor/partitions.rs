//! Each partition as the controller has it, and each replica as its own broker has it.

use std::collections::BTreeMap;

use serde::Serialize;
use tercet_api::{PartitionReplicas, Segment};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, ProducerId, TopicPartition, Uuid};

use super::records::ShownRecord;
use crate::cluster::Cluster;
use crate::cluster::groups::CommittedOffsets;
use crate::cluster::replicas::Views;
use crate::cluster::survey::Survey;

/// Of each replica.
const SEGMENTS_MAX: usize = 64;
/// Of each partition.
const GROUPS_MAX: usize = 16;

#[derive(PartialEq, Serialize)]
pub(super) struct Partition {
    pub topic: String,
    topic_id: Uuid,
    pub partition: i32,
    leader: Option<BrokerId>,
    leader_epoch: LeaderEpoch,
    isr: Vec<BrokerId>,
    eligible: Vec<BrokerId>,
    adding: Vec<BrokerId>,
    removing: Vec<BrokerId>,
    min_isr: usize,
    pub under_replicated: bool,
    compacted: bool,
    pub replicas: Vec<Replica>,
    pub groups: Vec<Position>,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Replica {
    #[serde(flatten)]
    pub state: tercet_api::Replica,
    /// The epoch in which it believes that it leads.
    leads_in: Option<LeaderEpoch>,
    #[serde(skip)]
    high_watermark_may_trail: bool,
    pub records: Vec<ShownRecord>,
    pub has_earlier_records: bool,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Position {
    pub group: String,
    pub offset: i64,
}

pub(super) fn all(
    cluster: &Cluster,
    survey: &Survey,
    mut views: Views,
    mut offsets: CommittedOffsets,
) -> Vec<Partition> {
    let leading = views.iter().filter(|(_, view)| view.is_leader);
    let leading = leading.map(|(key, view)| (key.clone(), (view.leader_epoch, view.high_watermark_may_trail)));
    let leading = BTreeMap::from_iter(leading);
    let mut partitions = Vec::new();
    for topic in survey.image.topics.values() {
        let compacted = cluster.topic_settings(survey, topic).is_some_and(|it| it.cleanup_policy.compact);
        for (seen, state) in cluster.side_by_side(survey, topic, &mut views).into_iter().zip(&topic.partitions) {
            let PartitionReplicas { partition, leader, leader_epoch, isr, min_isr, replicas } = seen;
            let name = TopicPartition::new(&topic.name, partition);
            let replica = |state: tercet_api::Replica| {
                let (leads_in, may_trail) = leading.get(&(state.broker, name.clone())).copied().unzip();
                let high_watermark_may_trail = may_trail == Some(true);
                Replica { state, leads_in, high_watermark_may_trail, records: Vec::new(), has_earlier_records: false }
            };
            let groups = offsets.remove(&name).into_iter().flatten();
            partitions.push(Partition {
                topic: topic.name.clone(),
                topic_id: topic.id,
                partition,
                leader,
                leader_epoch,
                // As Kafka's leaders count it: a replica that is still being added is not missing.
                under_replicated: leader.is_some() && isr.len() + state.adding.len() < replicas.len(),
                isr,
                eligible: state.elr.clone(),
                adding: state.adding.clone(),
                removing: state.removing.clone(),
                min_isr,
                compacted,
                replicas: replicas.into_iter().map(replica).collect(),
                groups: groups.map(|(group, offset)| Position { group, offset }).collect(),
            });
        }
    }
    partitions
}

impl Partition {
    pub fn name(&self) -> String {
        format!("{}-{}", self.topic, self.partition)
    }

    pub fn bytes(&self) -> u64 {
        self.replicas.iter().flat_map(|replica| &replica.state.segments).map(|segment| segment.bytes).sum()
    }

    /// `None` unless the controller's choice answers, and knows that it leads.
    pub fn leader(&self) -> Option<&Replica> {
        self.replicas.iter().find(|it| Some(it.state.broker) == self.leader && it.leads_in.is_some())
    }

    /// `None` unless a leader is sure of it.
    pub fn high_watermark(&self) -> Option<Offset> {
        self.leader().filter(|it| !it.high_watermark_may_trail)?.state.high_watermark
    }

    pub fn follower_lags(&self) -> impl Iterator<Item = Option<i64>> {
        self.replicas.iter().filter(|it| Some(it.state.broker) != self.leader).map(|it| it.state.lag)
    }

    pub fn producers_with_open_transactions(&self) -> impl Iterator<Item = ProducerId> {
        self.leader().into_iter().flat_map(|it| &it.state.open_transactions).map(|open| ProducerId(open.producer_id))
    }

    /// Leaves out what cannot be drawn.
    pub fn shorten(&mut self) {
        self.groups.truncate(GROUPS_MAX);
        self.replicas.iter_mut().for_each(|it| merge_oldest(&mut it.state.segments));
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
    use super::*;

    #[test]
    fn the_oldest_segments_become_one_that_has_all_their_bytes() {
        let mut segments = Vec::from_iter((0..100).map(|base| Segment { base_offset: Offset(base), bytes: 2 }));
        merge_oldest(&mut segments);
        assert_eq!((segments.len(), segments[0].bytes, segments[1].base_offset), (SEGMENTS_MAX, 74, Offset(37)));
    }
}
