//! Describing share groups, and reading and changing their offsets.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::alter_share_group_offsets_request::{
    AlterShareGroupOffsetsRequestPartition as AlteredPartition, AlterShareGroupOffsetsRequestTopic as AlteredTopic,
};
use kafka_protocol::messages::delete_share_group_offsets_request::DeleteShareGroupOffsetsRequestTopic as DeletedTopic;
use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup as AskedGroup;
use kafka_protocol::messages::share_group_describe_response::DescribedGroup;
use kafka_protocol::messages::{
    AlterShareGroupOffsetsRequest, DeleteShareGroupOffsetsRequest, DescribeShareGroupOffsetsRequest,
    ShareGroupDescribeRequest, ShareGroupDescribeResponse,
};
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};

use super::consumer_protocol::flat;
use super::groups::group_ids;
use super::{Broker, Client, Coordinator, GroupDescription, GroupOutcomes, MemberDescription, by_topic, topic_name};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShareOffset {
    /// All records before it are done with.
    pub start: Offset,
    pub leader_epoch: Option<LeaderEpoch>,
    /// How many records are not done with.
    pub lag: Option<i64>,
}

impl Client {
    pub async fn describe_share_groups(&self, groups: &[String]) -> GroupOutcomes<GroupDescription> {
        let read = |response: ShareGroupDescribeResponse, broker: &Broker| {
            Ok(response.groups.iter().map(|group| (group.group_id.to_string(), description(group, broker))).collect())
        };
        let ask = |coordinator: Coordinator, part| async move {
            coordinator
                .ask_once(&ShareGroupDescribeRequest::default().with_group_ids(group_ids(part)), i16::MAX, read)
                .await
        };
        self.ask_coordinators(groups, ask).await
    }

    /// A partition has `None` until a member first fetches from it.
    pub async fn share_offsets(&self, group: &str) -> Result<BTreeMap<TopicPartition, Option<ShareOffset>>, Error> {
        let coordinator = Coordinator::new(self, group);
        let asked = AskedGroup::default().with_group_id(coordinator.group()).with_topics(None);
        let request = DescribeShareGroupOffsetsRequest::default().with_groups(vec![asked]);
        let asked = coordinator.ask(&request, i16::MAX, |response, _| {
            let answer = response.groups.first().ok_or_else(|| Error::left_out(group))?;
            Error::check(answer.error_code, answer.error_message.as_deref())?;
            let mut offsets = BTreeMap::new();
            for topic in &answer.topics {
                // As in Java, a partition that cannot be described is left out.
                for it in topic.partitions.iter().filter(|it| it.error_code == 0) {
                    let (leader_epoch, lag) =
                        (LeaderEpoch::from_wire(it.leader_epoch), (it.lag >= 0).then_some(it.lag));
                    let offset =
                        Offset::from_wire(it.start_offset).map(|start| ShareOffset { start, leader_epoch, lag });
                    offsets.insert(TopicPartition::new(topic.topic_name.as_str(), it.partition_index), offset);
                }
            }
            Ok(offsets)
        });
        asked.await
    }

    /// The group must have no members. It is made if it does not exist.
    pub async fn alter_share_offsets(
        &self,
        group: &str,
        offsets: &BTreeMap<TopicPartition, Offset>,
    ) -> Result<(), Error> {
        let coordinator = Coordinator::new(self, group);
        let topics = by_topic(
            offsets,
            |number, offset| AlteredPartition::default().with_partition_index(number).with_start_offset(offset.0),
            |name, partitions| AlteredTopic::default().with_topic_name(name).with_partitions(partitions),
        );
        let request = AlterShareGroupOffsetsRequest::default().with_group_id(coordinator.group()).with_topics(topics);
        let asked = coordinator.ask(&request, i16::MAX, |response, _| {
            Error::check(response.error_code, response.error_message.as_deref())?;
            let mut answers = response.responses.iter().flat_map(|topic| &topic.partitions);
            answers.try_for_each(|it| Error::check(it.error_code, it.error_message.as_deref()))
        });
        asked.await
    }

    /// Returns an outcome for each topic.
    pub async fn delete_share_offsets(
        &self,
        group: &str,
        topics: &BTreeSet<&str>,
    ) -> Result<BTreeMap<String, Result<(), Error>>, Error> {
        let coordinator = Coordinator::new(self, group);
        let topics = topics.iter().map(|name| DeletedTopic::default().with_topic_name(topic_name(name))).collect();
        let request = DeleteShareGroupOffsetsRequest::default().with_group_id(coordinator.group()).with_topics(topics);
        let asked = coordinator.ask(&request, i16::MAX, |response, _| {
            Error::check(response.error_code, response.error_message.as_deref())?;
            let answers = response.responses.iter();
            Ok(answers
                .map(|it| (it.topic_name.to_string(), Error::check(it.error_code, it.error_message.as_deref())))
                .collect())
        });
        asked.await
    }
}

fn description(group: &DescribedGroup, coordinator: &Broker) -> Result<GroupDescription, Error> {
    Error::check(group.error_code, group.error_message.as_deref())?;
    let members = group.members.iter().map(|member| MemberDescription {
        id: member.member_id.to_string(),
        instance_id: None,
        client_id: member.client_id.to_string(),
        host: member.client_host.to_string(),
        partitions: member
            .assignment
            .topic_partitions
            .iter()
            .flat_map(|it| flat(&it.topic_name, &it.partitions))
            .collect(),
        epoch: Some(member.member_epoch),
        target: None,
        is_upgraded: None,
    });
    Ok(GroupDescription {
        name: group.group_id.to_string(),
        coordinator: coordinator.clone(),
        state: group.group_state.to_string(),
        assignor: group.assignor_name.to_string(),
        epochs: Some((group.group_epoch, group.assignment_epoch)),
        members: members.collect(),
    })
}
