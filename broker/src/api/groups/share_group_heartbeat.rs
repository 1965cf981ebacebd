//! ShareGroupHeartbeat (key 76).

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::share_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use tercet_coordinator::modern::{Heard, Refusal};
use tercet_coordinator::share::{Heartbeat, Share};

use super::{by_topic, check_ids, require_enabled};
use crate::api::codes::refused;
use crate::api::share::is_share_member_id;
use crate::api::{Call, Handler, Reply};

impl Handler for ShareGroupHeartbeatRequest {
    const SERVED: RangeInclusive<i16> = 1..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<ShareGroupHeartbeatResponse> {
        let response = ShareGroupHeartbeatResponse::default();
        let heard = match hear(call, &self).await.map_err(refused) {
            Ok(heard) => heard,
            Err((code, message)) => return Reply::Send(response.with_error_code(code).with_error_message(message)),
        };
        let assignment = heard.assigned.map(|partitions| {
            let topic = |(id, numbers): (tercet_ids::Uuid, _)| {
                TopicPartitions::default().with_topic_id(id.into()).with_partitions(numbers)
            };
            Assignment::default().with_topic_partitions(by_topic(partitions).into_iter().map(topic).collect())
        });
        Reply::Send(
            response
                .with_member_id(Some(self.member_id))
                .with_member_epoch(heard.epoch)
                .with_heartbeat_interval_ms(heard.interval.as_millis() as i32)
                .with_assignment(assignment),
        )
    }
}

async fn hear(call: &Call<'_>, request: &ShareGroupHeartbeatRequest) -> Result<Heard, Refusal> {
    require_enabled::<Share>(call)?;
    if !is_share_member_id(&request.member_id) {
        return Err(ResponseError::InvalidRequest.into());
    }
    check_ids(&[
        ("MemberId", Some(&request.member_id)),
        ("GroupId", Some(&request.group_id)),
        ("RackId", request.rack_id.as_ref()),
    ])?;
    let topics = request.subscribed_topic_names.as_ref();
    match request.member_epoch {
        0 if topics.is_none_or(Vec::is_empty) => {
            return Err(Refusal::invalid("SubscribedTopicNames must be set in first request."));
        }
        ..=-2 => return Err(Refusal::invalid("MemberEpoch is invalid.")),
        _ => {}
    }
    let heartbeat = Heartbeat {
        member_id: &request.member_id,
        epoch: request.member_epoch,
        rack_id: request.rack_id.as_deref(),
        client_id: call.client_id,
        client_host: &format!("/{}", call.session.peer.host),
        topics: topics.map(|names| names.iter().map(|name| name.to_string()).collect()),
    };
    call.broker.groups.share_heartbeat(&request.group_id, heartbeat).await
}
