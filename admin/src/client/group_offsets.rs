//! The offsets that a group has committed.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic};
use kafka_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopic};
use kafka_protocol::messages::offset_fetch_response::OffsetFetchResponseGroup;
use kafka_protocol::messages::{
    GroupId, OffsetCommitRequest, OffsetCommitResponse, OffsetDeleteRequest, OffsetFetchRequest, OffsetFetchResponse,
};
use kafka_protocol::protocol::StrBytes;
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};

use super::{Broker, Client, Coordinator, GroupOutcomes, Outcomes, by_topic};
use crate::Error;

/// The last version of OffsetFetch that asks about one group.
const FETCH_VERSION_MAX: i16 = 7;
/// Later versions of OffsetFetch name topics by id.
const FETCH_MANY_VERSION_MAX: i16 = 9;
/// So do those of OffsetCommit.
const COMMIT_VERSION_MAX: i16 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Committed {
    /// Of the next record to read.
    pub offset: Offset,
    /// Of the last record that was read.
    pub leader_epoch: Option<LeaderEpoch>,
}

impl Committed {
    fn from_wire(offset: i64, leader_epoch: i32) -> Option<Self> {
        Some(Self { offset: Offset::from_wire(offset)?, leader_epoch: LeaderEpoch::from_wire(leader_epoch) })
    }
}

pub type GroupOffsets = BTreeMap<TopicPartition, Committed>;

/// Who a commit comes from.
#[derive(Clone, Debug)]
pub(crate) struct Generation {
    pub id: i32,
    pub member: StrBytes,
    pub instance: Option<StrBytes>,
}

impl Client {
    pub async fn committed_offsets(&self, group: &str) -> Result<GroupOffsets, Error> {
        Coordinator::new(self, group).committed().await
    }

    /// As [`Client::committed_offsets`], in a few requests however many groups there are.
    pub async fn committed_offsets_of(&self, groups: &[String]) -> GroupOutcomes<GroupOffsets> {
        let read = |response: OffsetFetchResponse, _: &Broker| {
            Ok(response.groups.iter().map(|group| (group.group_id.to_string(), offsets_of(group))).collect())
        };
        let ask = |coordinator: Coordinator, part: Vec<String>| async move {
            let whole =
                |id: String| OffsetFetchRequestGroup::default().with_group_id(GroupId(id.into())).with_topics(None);
            let request = OffsetFetchRequest::default().with_groups(part.into_iter().map(whole).collect());
            coordinator.ask_once(&request, FETCH_MANY_VERSION_MAX, read).await
        };
        self.ask_coordinators(groups, ask).await
    }

    /// Commits from outside the group, which must have no members.
    pub async fn alter_group_offsets(&self, group: &str, offsets: &GroupOffsets) -> Result<(), Error> {
        Coordinator::new(self, group)
            .commit(&Generation { id: -1, member: StrBytes::default(), instance: None }, offsets)
            .await
    }

    pub async fn delete_group_offsets(&self, group: &str, wanted: &[TopicPartition]) -> Result<Outcomes<()>, Error> {
        let coordinator = Coordinator::new(self, group);
        let topics = by_topic(
            &wanted.iter().map(|partition| (partition.clone(), ())).collect(),
            |partition, ()| OffsetDeleteRequestPartition::default().with_partition_index(partition),
            |name, partitions| OffsetDeleteRequestTopic::default().with_name(name).with_partitions(partitions),
        );
        let request = OffsetDeleteRequest::default().with_group_id(coordinator.group()).with_topics(topics);
        let asked = coordinator.ask(&request, i16::MAX, |response, _| {
            Error::check(response.error_code, None)?;
            let mut outcomes = Outcomes::new();
            for topic in response.topics {
                for answer in topic.partitions {
                    let partition = TopicPartition::new(topic.name.as_str(), answer.partition_index);
                    outcomes.insert(partition, Error::check(answer.error_code, None));
                }
            }
            Ok(outcomes)
        });
        asked.await
    }
}

impl Coordinator {
    pub async fn committed(&self) -> Result<GroupOffsets, Error> {
        self.client.retry(|| self.committed_once(None)).await
    }

    /// All offsets, or those of the `stable` partitions. It then fails while a transaction has one of them pending.
    /// They must be named, since a broker leaves out a partition whose first commit is pending.
    pub async fn committed_once(&self, stable: Option<&BTreeSet<TopicPartition>>) -> Result<GroupOffsets, Error> {
        let topic = |name, numbers| OffsetFetchRequestTopic::default().with_name(name).with_partition_indexes(numbers);
        let topics = stable.map(|all| by_topic(&all.iter().map(|it| (it.clone(), ())).collect(), |it, ()| it, topic));
        let request = OffsetFetchRequest::default().with_group_id(self.group()).with_topics(topics);
        self.ask_once(&request.with_require_stable(stable.is_some()), FETCH_VERSION_MAX, |response, _| {
            Error::check(response.error_code, None)?;
            let mut offsets = GroupOffsets::new();
            for topic in response.topics {
                for answer in topic.partitions {
                    Error::check(answer.error_code, None)?;
                    let committed = Committed::from_wire(answer.committed_offset, answer.committed_leader_epoch);
                    let partition = TopicPartition::new(topic.name.as_str(), answer.partition_index);
                    offsets.extend(committed.map(|committed| (partition, committed)));
                }
            }
            Ok(offsets)
        })
        .await
    }

    pub async fn commit(&self, generation: &Generation, offsets: &GroupOffsets) -> Result<(), Error> {
        if offsets.is_empty() {
            return Ok(());
        }
        let entry = |partition, committed: &Committed| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(partition)
                .with_committed_offset(committed.offset.0)
                .with_committed_leader_epoch(LeaderEpoch::to_wire(committed.leader_epoch))
        };
        let topic = |name, partitions| OffsetCommitRequestTopic::default().with_name(name).with_partitions(partitions);
        let request = OffsetCommitRequest::default()
            .with_group_id(self.group())
            .with_generation_id_or_member_epoch(generation.id)
            .with_member_id(generation.member.clone())
            .with_group_instance_id(generation.instance.clone())
            .with_topics(by_topic(offsets, entry, topic));
        self.ask(&request, COMMIT_VERSION_MAX, first_refusal).await
    }
}

fn offsets_of(group: &OffsetFetchResponseGroup) -> Result<GroupOffsets, Error> {
    Error::check(group.error_code, None)?;
    let mut offsets = GroupOffsets::new();
    for topic in &group.topics {
        for answer in &topic.partitions {
            Error::check(answer.error_code, None)?;
            let committed = Committed::from_wire(answer.committed_offset, answer.committed_leader_epoch);
            let partition = TopicPartition::new(topic.name.as_str(), answer.partition_index);
            offsets.extend(committed.map(|committed| (partition, committed)));
        }
    }
    Ok(offsets)
}

fn first_refusal(response: OffsetCommitResponse, _: &Broker) -> Result<(), Error> {
    let mut answers = response.topics.iter().flat_map(|topic| &topic.partitions);
    answers.try_for_each(|answer| Error::check(answer.error_code, None))
}
