//! LeaveGroup (key 13), for one member or, from v3, several.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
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
        let results = async {
            let shard = call.broker.groups.shard_of_named(&self.group_id).await?;
            let results = shard.change(&self.group_id, |group, now| group.leave(&leaving, now))?;
            // When the last member leaves, the empty group is stored. As in Kafka, the answer waits for that.
            let deadline = call.broker.host.now() + call.broker.settings().offsets_commit_timeout;
            shard.await_writes(&self.group_id, deadline).await?;
            Ok::<_, ResponseError>(results)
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
