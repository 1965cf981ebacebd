//! InitProducerId (key 22), for idempotent and transactional producers.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use tercet_ids::{ProducerEpoch, ProducerId};

use super::{code, identity};
use crate::api::{Call, Handler, Reply};

impl Handler for InitProducerIdRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<InitProducerIdResponse> {
        let claims = (self.producer_id.0 != -1).then(|| identity(self.producer_id, self.producer_epoch));
        let given = match &self.transactional_id {
            _ if claims.is_some() != (self.producer_epoch != -1) => Err(ResponseError::InvalidRequest),
            Some(id) => call.broker.transactions.init(id, claims, self.transaction_timeout_ms).await,
            None => {
                let id = call.broker.producer_ids.next().await;
                id.map(|id| (id, ProducerEpoch(0))).ok_or(ResponseError::CoordinatorLoadInProgress)
            }
        };
        let response = InitProducerIdResponse::default().with_error_code(code(&given, call.version >= 4));
        let (id, epoch) = given.unwrap_or((ProducerId(-1), ProducerEpoch(-1)));
        Reply::Send(response.with_producer_id(id.0.into()).with_producer_epoch(epoch.0))
    }
}
