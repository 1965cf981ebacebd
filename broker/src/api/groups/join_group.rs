//! JoinGroup (key 11), which is answered when the whole group has joined.

use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use tercet_coordinator::TEXT_BYTES_MAX;
use tercet_coordinator::classic::{Join, Joined, MemberMetadata};
use tercet_coordinator::group::Group;
use tercet_proto::events::EventKind;

use super::awaited;
use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

/// Choosing among them takes time in proportion to the square of this.
const PROTOCOLS_MAX: usize = 100;

impl Handler for JoinGroupRequest {
    const SERVED: RangeInclusive<i16> = 0..=9;
    const PARKS: bool = true;

    async fn answer(self, call: &Call<'_>) -> Reply<JoinGroupResponse> {
        let unique = uuid::Builder::from_random_bytes(call.broker.host.random_bytes()).into_uuid();
        let new_id = format!("{}-{unique}", self.group_instance_id.as_deref().unwrap_or(call.client_id));
        let mut is_consumer_group = false;
        Reply::Send(match join(call, &self, &new_id, &mut is_consumer_group).await {
            Ok(joined) => response(joined),
            Err(error) => JoinGroupResponse::default()
                .with_error_code(error.code())
                .with_protocol_name((call.version < 7).then(|| text("")))
                .with_member_id(match error {
                    ResponseError::MemberIdRequired => text(&new_id),
                    _ if is_consumer_group => text(""),
                    _ => self.member_id,
                }),
        })
    }
}

async fn join(
    call: &Call<'_>,
    request: &JoinGroupRequest,
    new_id: &str,
    is_consumer_group: &mut bool,
) -> Result<Joined, ResponseError> {
    let settings = call.broker.settings();
    if request.group_id.is_empty() {
        return Err(ResponseError::InvalidGroupId);
    }
    if !(settings.group_min_session_timeout_ms..=settings.group_max_session_timeout_ms)
        .contains(&request.session_timeout_ms)
    {
        return Err(ResponseError::InvalidSessionTimeout);
    }
    let mut texts = request.protocols.iter().map(|it| &*it.name).chain([
        new_id,
        &request.member_id,
        call.client_id,
        &request.protocol_type,
    ]);
    let excess = match request.protocols.len() > PROTOCOLS_MAX {
        true => Some(format!("more than {PROTOCOLS_MAX} protocols")),
        false => texts.any(|it| it.len() > TEXT_BYTES_MAX).then(|| format!("a name of over {TEXT_BYTES_MAX} bytes")),
    };
    if let Some(excess) = excess {
        let cause = format!("its JoinGroup request has {excess}");
        call.refusals.report_once(cause.clone(), EventKind::RequestRefused { client: call.session.client() }, cause);
        return Err(ResponseError::InvalidRequest);
    }
    let member = MemberMetadata {
        id: request.member_id.to_string(),
        instance_id: request.group_instance_id.as_ref().map(ToString::to_string),
        client_id: call.client_id.to_owned(),
        client_host: format!("/{}", call.session.peer.host),
        rebalance_timeout_ms: if call.version == 0 { request.session_timeout_ms } else { request.rebalance_timeout_ms },
        session_timeout_ms: request.session_timeout_ms,
        ..MemberMetadata::default()
    };
    let join = Join {
        member,
        new_id: new_id.to_owned(),
        protocol_type: request.protocol_type.to_string(),
        // Copies, so that the group does not keep the connection's buffer alive.
        protocols: request
            .protocols
            .iter()
            .map(|it| (it.name.to_string(), Bytes::copy_from_slice(&it.metadata)))
            .collect(),
        requires_known_member_id: call.version >= 4,
        can_skip_assignment: call.version >= 9,
        initial_delay: settings.group_initial_rebalance_delay,
        size_max: settings.group_max_size,
    };
    let ask = |group: &mut Group, now| {
        *is_consumer_group = group.is_consumer();
        group.join(join, now)
    };
    let answer = call.broker.groups.ask(&request.group_id, ask).await?;
    awaited(answer?).await
}

fn response(joined: Joined) -> JoinGroupResponse {
    let members = joined.members.into_iter().map(|member| {
        JoinGroupResponseMember::default()
            .with_member_id(member.id.into())
            .with_group_instance_id(member.instance_id.map(Into::into))
            .with_metadata(member.subscription)
    });
    JoinGroupResponse::default()
        .with_generation_id(joined.generation)
        .with_protocol_type(Some(joined.protocol_type.into()))
        .with_protocol_name(Some(joined.protocol.into()))
        .with_leader(joined.leader.into())
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(joined.member_id.into())
        .with_members(members.collect())
}
