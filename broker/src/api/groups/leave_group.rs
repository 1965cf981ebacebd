//! LeaveGroup (key 13), for one member or, from v3, several.

use std::ops::RangeInclusive;

use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::code;
use crate::api::{Call, Handler, Reply};

impl Handler for LeaveGroupRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<LeaveGroupResponse> {
        let is_batch = call.version >= 3;
        let listed = self.members.iter().map(|member| (&*member.member_id, member.group_instance_id.as_deref()));
        let leaving: Vec<(&str, Option<&str>)> =
            if is_batch { listed.collect() } else { vec![(&self.member_id, None)] };
        // As in Kafka, the answer waits for all that the group has written, such as the record that empties it.
        let results = async {
            let shard = call.broker.groups.shard_of_named(&self.group_id).await?;
            let deadline = call.broker.host.now() + call.broker.settings().offsets_commit_timeout;
            let results = shard.write(&self.group_id, |group, now| Ok(group.leave(&leaving, now))).await?;
            shard.await_writes(&self.group_id, deadline).await.map(|()| results)
        };
        let response = LeaveGroupResponse::default();
        Reply::Send(match results.await {
            Err(error) => response.with_error_code(error.code()),
            Ok(results) if !is_batch => response.with_error_code(results.first().map_or(0, code)),
            Ok(results) => {
                response.with_members(Vec::from_iter(self.members.iter().zip(results).map(|(member, result)| {
                    MemberResponse::default()
                        .with_member_id(member.member_id.clone())
                        .with_group_instance_id(member.group_instance_id.clone())
                        .with_error_code(code(&result))
                })))
            }
        })
    }
}
