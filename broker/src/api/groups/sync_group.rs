//! SyncGroup (key 14), which is answered when the leader's assignment has been stored.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};
use tercet_coordinator::classic::{Caller, Sync};

use super::awaited;
use crate::api::{Call, Handler, Reply};

impl Handler for SyncGroupRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;
    const PARKS: bool = true;

    async fn answer(self, call: &Call<'_>) -> Reply<SyncGroupResponse> {
        let sync = Sync {
            caller: Caller {
                member_id: &self.member_id,
                instance_id: self.group_instance_id.as_deref(),
                generation: self.generation_id,
            },
            protocol_type: self.protocol_type.as_deref(),
            protocol: self.protocol_name.as_deref(),
            assignments: self.assignments.iter().map(|it| (&*it.member_id, it.assignment.clone())).collect(),
        };
        let synced = async {
            if call.version >= 5 && sync.protocol_type.zip(sync.protocol).is_none() {
                return Err(ResponseError::InconsistentGroupProtocol);
            }
            let answer = call.broker.groups.ask(&self.group_id, |group, now| group.sync(sync, now)).await?;
            awaited(answer?).await
        };
        let response = SyncGroupResponse::default();
        Reply::Send(match synced.await {
            Ok(synced) => response
                .with_protocol_type(Some(synced.protocol_type.into()))
                .with_protocol_name(synced.protocol.map(Into::into))
                .with_assignment(synced.assignment),
            // The rebalance began under another coordinator, and has to begin again.
            Err(ResponseError::CoordinatorLoadInProgress) => {
                response.with_error_code(ResponseError::RebalanceInProgress.code())
            }
            Err(error) => response.with_error_code(error.code()),
        })
    }
}
