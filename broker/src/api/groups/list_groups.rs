//! ListGroups (key 16): those that this broker coordinates.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{GroupId, ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;
use tercet_coordinator::group::{Group, Listing};

use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

impl Handler for ListGroupsRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<ListGroupsResponse> {
        let allows = |filter: &[StrBytes], name| {
            filter.is_empty() || filter.iter().any(|it| it.trim().eq_ignore_ascii_case(name))
        };
        // A filter may be long, so it is searched once for each type and state, and not once for each group.
        let mut verdicts = BTreeMap::new();
        let mut is_wanted = |&Listing { kind, state, .. }: &Listing| {
            *verdicts
                .entry((kind, state))
                .or_insert_with(|| allows(&self.states_filter, state) && allows(&self.types_filter, kind))
        };
        let mut response = ListGroupsResponse::default();
        for shard in call.broker.groups.shards.all_loaded().await {
            match shard.list(Group::listing) {
                Ok(listings) => {
                    response.groups.extend(listings.into_iter().flatten().filter(&mut is_wanted).map(listed))
                }
                Err(ResponseError::NotCoordinator) => {}
                Err(error) => return Reply::Send(ListGroupsResponse::default().with_error_code(error.code())),
            }
        }
        Reply::Send(response)
    }
}

fn listed(listing: Listing) -> ListedGroup {
    ListedGroup::default()
        .with_group_id(GroupId(listing.id.into()))
        .with_protocol_type(listing.protocol_type.into())
        .with_group_state(text(listing.state))
        .with_group_type(text(listing.kind))
}
