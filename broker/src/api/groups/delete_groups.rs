//! DeleteGroups (key 42).

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use futures_util::future::join_all;
use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse, GroupId};

use super::code;
use crate::api::{Call, Handler, Reply};

impl Handler for DeleteGroupsRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<DeleteGroupsResponse> {
        let delete = |id: GroupId| async move {
            let outcome = call.broker.groups.delete_group(&id).await;
            DeletableGroupResult::default().with_error_code(code(&outcome)).with_group_id(id)
        };
        let results = join_all(Vec::from_iter(BTreeSet::from_iter(self.groups_names).into_iter().map(delete))).await;
        Reply::Send(DeleteGroupsResponse::default().with_results(results))
    }
}
