//! InitProducerId (key 22), for idempotent producers.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::refusal::Refusal;
use super::{Call, Handler, Reply};

impl Handler for InitProducerIdRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<InitProducerIdResponse> {
        let failed = |error: ResponseError| {
            InitProducerIdResponse::default().with_error_code(error.code()).with_producer_epoch(-1)
        };
        let half_given = (self.producer_id.0 == -1) != (self.producer_epoch == -1);
        match self.transactional_id {
            _ if half_given => Reply::Send(failed(ResponseError::InvalidRequest)),
            Some(id) if id.is_empty() => Reply::Send(failed(ResponseError::InvalidRequest)),
            Some(_) => Reply::SendAndClose(failed(ResponseError::UnsupportedVersion), Refusal::Transactional),
            None => Reply::Send(match call.broker.producer_ids.next().await {
                Some(id) => InitProducerIdResponse::default().with_producer_id(id.0.into()),
                None => failed(ResponseError::CoordinatorLoadInProgress),
            }),
        }
    }
}
