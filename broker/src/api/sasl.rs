//! SaslHandshake (key 17) and SaslAuthenticate (key 36), refused as on a PLAINTEXT listener of
//! Kafka's. Were they not listed, clients would take the broker for an ancient one, and retry in silence.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError::IllegalSaslState;
use kafka_protocol::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use super::cluster_view::text;
use super::refusal::Refusal;
use super::{Call, Handler, Reply};

impl Handler for SaslHandshakeRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, _: &Call<'_>) -> Reply<SaslHandshakeResponse> {
        Reply::SendAndClose(SaslHandshakeResponse::default().with_error_code(IllegalSaslState.code()), Refusal::Sasl)
    }
}

impl Handler for SaslAuthenticateRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, _: &Call<'_>) -> Reply<SaslAuthenticateResponse> {
        let message = text("Tercet has no SASL; set security.protocol=PLAINTEXT.");
        let response = SaslAuthenticateResponse::default().with_error_code(IllegalSaslState.code());
        Reply::SendAndClose(response.with_error_message(Some(message)), Refusal::Sasl)
    }
}
