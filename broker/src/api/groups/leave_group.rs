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
        // When the last member leaves, the empty group is stored. As in Kafka, the answer waits for that.
        let results = call.broker.groups.ask(&self.group_id, |group, now| group.leave(&leaving, now));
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
