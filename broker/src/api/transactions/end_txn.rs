//! EndTxn (key 26), which is answered once the outcome is stored, and before the markers are.

use std::ops::RangeInclusive;

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};
use tercet_records::Outcome;

use super::{code, identity};
use crate::api::{Call, Handler, Reply};

const FIRST_RAISING_EPOCH: i16 = 5;

impl Handler for EndTxnRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<EndTxnResponse> {
        let (producer, outcome) = (identity(self.producer_id, self.producer_epoch), Outcome::of(self.committed));
        let raises_epoch = call.version >= FIRST_RAISING_EPOCH;
        let ended = call.broker.transactions.end(&self.transactional_id, producer, outcome, raises_epoch).await;
        let response = EndTxnResponse::default().with_error_code(code(&ended, call.version >= 2));
        Reply::Send(match ended {
            Ok(Some((id, epoch))) => response.with_producer_id(id.0.into()).with_producer_epoch(epoch.0),
            Ok(None) | Err(_) => response,
        })
    }
}
