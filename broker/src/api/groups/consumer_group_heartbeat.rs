//! ConsumerGroupHeartbeat (key 68), which is answered when what it says is stored.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use tercet_coordinator::consumer::{Consumer, Heartbeat};
use tercet_coordinator::modern::{Heard, Refusal};
use tercet_ids::Uuid;

use super::{by_topic, check_ids, check_length, require_enabled};
use crate::api::codes::refused;
use crate::api::{Call, Handler, Reply};

impl Handler for ConsumerGroupHeartbeatRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<ConsumerGroupHeartbeatResponse> {
        // From version 1 the client chooses its id.
        let member_id = match self.member_id.is_empty() {
            true => Uuid(call.broker.host.random_bytes()).to_string(),
            false => self.member_id.to_string(),
        };
        let response = ConsumerGroupHeartbeatResponse::default();
        Reply::Send(match hear(call, &self, &member_id).await.map_err(refused) {
            Ok(heard) => answer(heard).with_member_id(Some(member_id.into())),
            Err((code, message)) => response.with_error_code(code).with_error_message(message),
        })
    }
}

async fn hear(call: &Call<'_>, request: &ConsumerGroupHeartbeatRequest, member_id: &str) -> Result<Heard, Refusal> {
    require_enabled::<Consumer>(call)?;
    check(request, call)?;
    if let Some(name) = request.server_assignor.as_deref() {
        let known = call.broker.settings().of_group(None).assignors;
        if !known.iter().any(|it| it == name) {
            let message = format!("ServerAssignor {name} is not supported. Supported assignors: {}.", known.join(", "));
            return Err(Refusal(ResponseError::UnsupportedAssignor, message));
        }
    }
    let owned = request.topic_partitions.as_ref().map(|topics| {
        topics
            .iter()
            .flat_map(|it| it.partitions.iter().map(|&number| (Uuid(*it.topic_id.as_bytes()), number)))
            .collect()
    });
    let client_host = format!("/{}", call.session.peer.host);
    let access = call.access();
    let is_hidden = |topic: &str| !access.sees_topic(topic);
    let heartbeat = Heartbeat {
        member_id,
        epoch: request.member_epoch,
        instance_id: request.instance_id.as_deref(),
        rack_id: request.rack_id.as_deref(),
        client_id: call.client_id,
        client_host: &client_host,
        rebalance_timeout_ms: Some(request.rebalance_timeout_ms).filter(|&ms| ms != -1),
        topics: request.subscribed_topic_names.as_ref().map(|names| names.iter().map(|it| it.to_string()).collect()),
        regex: request.subscribed_topic_regex.as_deref(),
        is_hidden: access.has_acls().then_some(&is_hidden),
        assignor: request.server_assignor.as_deref(),
        owned,
    };
    call.broker.groups.ask(&request.group_id, |group, now| group.consumer_heartbeat(heartbeat, now)).await?
}

/// What is wrong with the request, whatever the state of its group.
fn check(request: &ConsumerGroupHeartbeatRequest, call: &Call<'_>) -> Result<(), Refusal> {
    let epoch = request.member_epoch;
    let needs_member_id = call.version >= 1 || epoch > 0 || epoch == -1;
    check_ids(&[
        ("MemberId", Some(&request.member_id).filter(|id| needs_member_id || !id.is_empty())),
        ("GroupId", Some(&request.group_id)),
        ("InstanceId", request.instance_id.as_ref()),
        ("RackId", request.rack_id.as_ref()),
    ])?;
    check_length("SubscribedTopicRegex", request.subscribed_topic_regex.as_ref())?;
    let message = match epoch {
        0 if request.rebalance_timeout_ms == -1 => "RebalanceTimeoutMs must be provided in first request.",
        0 if request.topic_partitions.as_ref().is_none_or(|it| !it.is_empty()) => {
            "TopicPartitions must be empty when (re-)joining."
        }
        0 if request.subscribed_topic_names.is_none() && request.subscribed_topic_regex.is_none() => {
            "Either SubscribedTopicNames or SubscribedTopicRegex must be non-null when (re-)joining."
        }
        -2 if request.instance_id.is_none() => "InstanceId can't be null.",
        ..-2 => "MemberEpoch is invalid.",
        _ => return Ok(()),
    };
    Err(Refusal::invalid(message))
}

fn answer(heard: Heard) -> ConsumerGroupHeartbeatResponse {
    let assignment = heard.assigned.map(|partitions| {
        let topics = by_topic(partitions).into_iter().map(|(id, numbers)| {
            TopicPartitions::default().with_topic_id(uuid::Uuid::from_bytes(id.0)).with_partitions(numbers)
        });
        Assignment::default().with_topic_partitions(topics.collect())
    });
    ConsumerGroupHeartbeatResponse::default()
        .with_member_epoch(heard.epoch)
        .with_heartbeat_interval_ms(heard.interval.as_millis() as i32)
        .with_assignment(assignment)
}
