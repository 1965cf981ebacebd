//! DescribeGroups (key 15), for classic groups.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use tercet_coordinator::classic::ClassicGroup;
use tercet_coordinator::group::{Group, View};

use super::GROUP_OPERATIONS;
use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

impl Handler for DescribeGroupsRequest {
    const SERVED: RangeInclusive<i16> = 0..=6;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeGroupsResponse> {
        let mut response = DescribeGroupsResponse::default();
        let deadline = call.broker.groups.shards.load_deadline();
        for id in self.groups {
            let shard = call.broker.groups.shard_by(&id, deadline).await;
            let dead = DescribedGroup::default().with_group_state(text("Dead"));
            let look = |group: Option<&Group>| match group.and_then(Group::view) {
                Some(View::Classic(group)) => Ok(describe(group)),
                Some(_) => Err("is not a classic group"),
                None => Err("not found"),
            };
            let mut described = match shard.and_then(|shard| shard.read(&id, look)) {
                Ok(Ok(described)) => described,
                Ok(Err(_)) if call.version < 6 => dead,
                Ok(Err(reason)) => dead
                    .with_error_code(ResponseError::GroupIdNotFound.code())
                    .with_error_message(Some(format!("Group {} {reason}.", id.as_str()).into())),
                Err(error) => DescribedGroup::default().with_error_code(error.code()),
            };
            if self.include_authorized_operations && described.error_code == 0 {
                described.authorized_operations = GROUP_OPERATIONS;
            }
            response.groups.push(described.with_group_id(id));
        }
        Reply::Send(response)
    }
}

/// Subscriptions and assignments are shown only while they are in force.
fn describe(group: &ClassicGroup) -> DescribedGroup {
    let members = group.members().cloned().map(|member| {
        let described = DescribedGroupMember::default()
            .with_member_id(member.id.into())
            .with_group_instance_id(member.instance_id.map(Into::into))
            .with_client_id(member.client_id.into())
            .with_client_host(member.client_host.into());
        match group.is_stable() {
            true => described.with_member_metadata(member.subscription).with_member_assignment(member.assignment),
            false => described,
        }
    });
    DescribedGroup::default()
        .with_group_state(text(group.state_name()))
        .with_protocol_type(text(&group.protocol_type))
        .with_protocol_data(text(group.protocol.as_deref().filter(|_| group.is_stable()).unwrap_or("")))
        .with_members(members.collect())
}
