//! Listing, describing and deleting groups.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_group_describe_response as new_protocol;
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DeleteGroupsRequest, DeleteGroupsResponse,
    DescribeGroupsRequest, DescribeGroupsResponse, GroupId, ListGroupsRequest,
};
use tercet_ids::TopicPartition;

use super::{Broker, Client, Coordinator, GroupOutcomes};
use crate::Error;
use crate::client::consumer_protocol;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupListing {
    pub name: String,
    /// `consumer`, or empty for a group that has only ever had offsets.
    pub protocol_type: String,
    pub state: String,
    /// `classic`, `consumer`, `share` or `streams`.
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupDescription {
    pub name: String,
    pub coordinator: Broker,
    /// `Empty`, `PreparingRebalance`, `CompletingRebalance`, `Assigning`, `Reconciling`, `Stable` or `Dead`.
    pub state: String,
    pub assignor: String,
    /// Of the group and of its target. A classic group has neither.
    pub epochs: Option<(i32, i32)>,
    pub members: Vec<MemberDescription>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberDescription {
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    pub partitions: BTreeSet<TopicPartition>,
    /// These three are known only in a consumer group.
    pub epoch: Option<i32>,
    pub target: Option<BTreeSet<TopicPartition>>,
    pub is_upgraded: Option<bool>,
}

impl Client {
    /// The groups of every live broker, by name.
    pub async fn list_groups(&self) -> Result<Vec<GroupListing>, Error> {
        let ask = |broker: Broker| async move {
            let response = self.send(broker.id, &ListGroupsRequest::default()).await?;
            Error::check(response.error_code, None).map(|()| response.groups)
        };
        let ask_all = || async { try_join_all(self.metadata(Some(&[])).await?.brokers.into_iter().map(&ask)).await };
        // While a coordinator moves, two brokers may list a group.
        let mut groups = BTreeMap::new();
        for group in self.retry(ask_all).await?.into_iter().flatten() {
            let listing = GroupListing {
                name: group.group_id.to_string(),
                protocol_type: group.protocol_type.to_string(),
                state: group.group_state.to_string(),
                kind: group.group_type.to_string(),
            };
            groups.insert(listing.name.clone(), listing);
        }
        Ok(groups.into_values().collect())
    }

    /// For a group that does not exist, the error is `GROUP_ID_NOT_FOUND`; before Kafka 4.0 the state was `Dead`.
    pub async fn describe_groups(&self, groups: &[String]) -> GroupOutcomes<GroupDescription> {
        let mut outcomes = self.describe_classic_groups(groups).await;
        let not_classic = outcomes.iter().filter(|(_, outcome)| match outcome {
            Ok(group) => group.state == "Dead",
            Err(error) => error.is(ResponseError::GroupIdNotFound),
        });
        let not_classic = Vec::from_iter(not_classic.map(|(name, _)| name.clone()));
        let read = |response: ConsumerGroupDescribeResponse, broker: &Broker| {
            Ok(response
                .groups
                .iter()
                .map(|group| (group.group_id.to_string(), consumer_group(group, broker)))
                .collect())
        };
        let ask = |coordinator: Coordinator, part| async move {
            let request = ConsumerGroupDescribeRequest::default().with_group_ids(group_ids(part));
            coordinator.ask_once(&request, i16::MAX, read).await
        };
        // A broker before 4.0 calls a missing group dead, and that stands.
        let is_news = |(name, outcome): &(String, Result<_, Error>)| match outcome {
            Err(error) if error.is(ResponseError::GroupIdNotFound) => outcomes[name].is_err(),
            other => !other.as_ref().is_err_and(|it| it.is(ResponseError::UnsupportedVersion)),
        };
        let news = Vec::from_iter(self.ask_coordinators(&not_classic, ask).await.into_iter().filter(is_news));
        outcomes.extend(news);
        outcomes
    }

    async fn describe_classic_groups(&self, groups: &[String]) -> GroupOutcomes<GroupDescription> {
        let read = |response: DescribeGroupsResponse, broker: &Broker| {
            Ok(response.groups.iter().map(|group| (group.group_id.to_string(), description(group, broker))).collect())
        };
        let ask = |coordinator: Coordinator, part| async move {
            coordinator.ask_once(&DescribeGroupsRequest::default().with_groups(group_ids(part)), i16::MAX, read).await
        };
        self.ask_coordinators(groups, ask).await
    }

    pub async fn delete_groups(&self, groups: &[String]) -> GroupOutcomes<()> {
        let read = |response: DeleteGroupsResponse, _: &Broker| {
            Ok(response.results.iter().map(|it| (it.group_id.to_string(), Error::check(it.error_code, None))).collect())
        };
        let ask = |coordinator: Coordinator, part| async move {
            let request = DeleteGroupsRequest::default().with_groups_names(group_ids(part));
            coordinator.ask_once(&request, i16::MAX, read).await
        };
        self.ask_coordinators(groups, ask).await
    }
}

pub(super) fn group_ids(groups: Vec<String>) -> Vec<GroupId> {
    groups.into_iter().map(|group| GroupId(group.into())).collect()
}

fn description(group: &DescribedGroup, coordinator: &Broker) -> Result<GroupDescription, Error> {
    Error::check(group.error_code, group.error_message.as_deref())?;
    Ok(GroupDescription {
        name: group.group_id.to_string(),
        coordinator: coordinator.clone(),
        state: group.group_state.to_string(),
        assignor: group.protocol_data.to_string(),
        epochs: None,
        members: group.members.iter().map(member).collect(),
    })
}

fn member(member: &DescribedGroupMember) -> MemberDescription {
    MemberDescription {
        id: member.member_id.to_string(),
        instance_id: member.group_instance_id.as_ref().map(ToString::to_string),
        client_id: member.client_id.to_string(),
        host: member.client_host.to_string(),
        partitions: consumer_protocol::read_assignment(member.member_assignment.clone()),
        epoch: None,
        target: None,
        is_upgraded: None,
    }
}

fn consumer_group(group: &new_protocol::DescribedGroup, coordinator: &Broker) -> Result<GroupDescription, Error> {
    Error::check(group.error_code, group.error_message.as_deref())?;
    let partitions = |assignment: &new_protocol::Assignment| {
        let topics = assignment.topic_partitions.iter();
        topics
            .flat_map(|it| it.partitions.iter().map(|&number| TopicPartition::new(it.topic_name.as_str(), number)))
            .collect()
    };
    let members = group.members.iter().map(|member| MemberDescription {
        id: member.member_id.to_string(),
        instance_id: member.instance_id.as_ref().map(ToString::to_string),
        client_id: member.client_id.to_string(),
        host: member.client_host.to_string(),
        partitions: partitions(&member.assignment),
        epoch: Some(member.member_epoch),
        target: Some(partitions(&member.target_assignment)),
        is_upgraded: (member.member_type >= 0).then_some(member.member_type == 1),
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
