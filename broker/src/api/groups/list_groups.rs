//! ListGroups (key 16): those that this broker coordinates.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;

use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};
use crate::groups::Group;

const CLASSIC: &str = "classic";

impl Handler for ListGroupsRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<ListGroupsResponse> {
        let allows = |filter: &[StrBytes], name| {
            filter.is_empty() || filter.iter().any(|it| it.trim().eq_ignore_ascii_case(name))
        };
        let wanted =
            |group: &&Group| allows(&self.states_filter, group.state_name()) && allows(&self.types_filter, CLASSIC);
        let listed = |group: &Group| {
            ListedGroup::default()
                .with_group_id(text(&group.id).into())
                .with_protocol_type(text(&group.protocol_type))
                .with_group_state(text(group.state_name()))
                .with_group_type(text(CLASSIC))
        };
        let mut response = ListGroupsResponse::default();
        for shard in call.broker.groups.shards(call.broker).await {
            match shard.read(|groups| response.groups.extend(groups.values().filter(wanted).map(listed))) {
                Ok(()) | Err(ResponseError::NotCoordinator) => {}
                Err(error) => return Reply::Send(ListGroupsResponse::default().with_error_code(error.code())),
            }
        }
        Reply::Send(response)
    }
}
