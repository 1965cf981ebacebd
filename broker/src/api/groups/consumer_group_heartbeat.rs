//! ConsumerGroupHeartbeat (key 68), which is refused as a Kafka with the KIP-848 protocol switched
//! off refuses it. Were it not listed, librdkafka would look for another coordinator for ever.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};

use crate::api::cluster_view::text;
use crate::api::refusal::Refusal;
use crate::api::{Call, Handler, Reply};

impl Handler for ConsumerGroupHeartbeatRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, _: &Call<'_>) -> Reply<ConsumerGroupHeartbeatResponse> {
        let response = ConsumerGroupHeartbeatResponse::default()
            .with_error_code(ResponseError::UnsupportedVersion.code())
            .with_error_message(Some(text("Tercet has only the classic group protocol; set group.protocol=classic.")));
        Reply::SendAndClose(response, Refusal::NewGroupProtocol)
    }
}
