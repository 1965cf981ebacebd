//! Heartbeat (key 12).

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};
use tercet_coordinator::classic::Caller;

use super::code;
use crate::api::{Call, Handler, Reply};

impl Handler for HeartbeatRequest {
    const SERVED: RangeInclusive<i16> = 0..=4;

    async fn answer(self, call: &Call<'_>) -> Reply<HeartbeatResponse> {
        let caller = Caller {
            member_id: &self.member_id,
            instance_id: self.group_instance_id.as_deref(),
            generation: self.generation_id,
        };
        let outcome = call.broker.groups.shard_of_named(&self.group_id).await.and_then(|shard| {
            match shard.change(&self.group_id, |group, now| group.heartbeat(caller, now)) {
                // Its session starts afresh when the load is done.
                Err(ResponseError::CoordinatorLoadInProgress) => Ok(()),
                heard => heard?,
            }
        });
        Reply::Send(HeartbeatResponse::default().with_error_code(code(&outcome)))
    }
}
