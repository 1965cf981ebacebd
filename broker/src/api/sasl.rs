//! SaslHandshake (key 17) and SaslAuthenticate (key 36). `login.rs` keeps the state.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError::{IllegalSaslState, SaslAuthenticationFailed, UnsupportedSaslMechanism};
use kafka_protocol::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};
use tercet_security::sasl::Mechanism;
use tercet_security::sasl::server::Rejection;

use super::refusal::Refusal;
use super::trace::{bounded, note_refusal};
use super::{Call, Handler, Reply, login};

impl Handler for SaslHandshakeRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<SaslHandshakeResponse> {
        let (response, login) = (SaslHandshakeResponse::default(), &mut *call.session.login.lock());
        let server = match &call.session.listener.security.sasl {
            Some(server) if !login.is_done() => server,
            Some(_) => return Reply::Send(response.with_error_code(IllegalSaslState.code())),
            None => {
                let protocol = if call.session.listener.security.tls.is_some() { "SSL" } else { "PLAINTEXT" };
                let reason =
                    format!("this listener has no SASL; set security.protocol={protocol}, or start with --sasl");
                let refusal = Refusal::Login(Rejection::new(reason));
                call.session.trace.note(|traced| note_refusal(traced, &refusal));
                call.refusals.report(call.session, &refusal);
                return Reply::Send(response.with_error_code(IllegalSaslState.code()));
            }
        };
        let enabled = Vec::from_iter(server.mechanisms.iter().map(|(it, _)| it.name()));
        let response = response.with_mechanisms(enabled.iter().map(|&name| name.into()).collect());
        match Mechanism::named(&self.mechanism).filter(|it| enabled.contains(&it.name())) {
            Some(mechanism) => match login.begin(mechanism, call.version == 0) {
                Ok(()) => Reply::Send(response),
                Err(rejection) => Reply::SendAndClose(response, Refusal::Login(rejection)),
            },
            None => {
                let reason = format!(
                    "it asked for {:?}; set sasl.mechanism to one of {}",
                    bounded(&self.mechanism),
                    enabled.join(", ")
                );
                Reply::SendAndClose(
                    response.with_error_code(UnsupportedSaslMechanism.code()),
                    Refusal::Login(Rejection::new(reason)),
                )
            }
        }
    }
}

impl Handler for SaslAuthenticateRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<SaslAuthenticateResponse> {
        let response = SaslAuthenticateResponse::default();
        if call.session.login.lock().is_done() {
            let message = "SaslAuthenticate request received after successful authentication";
            return Reply::Send(
                response.with_error_code(IllegalSaslState.code()).with_error_message(Some(message.into())),
            );
        }
        match login::step(call.broker, call.session, &self.auth_bytes) {
            Ok(progress) => Reply::Send(
                response
                    .with_auth_bytes(progress.challenge.into())
                    .with_session_lifetime_ms(progress.lifetime.as_millis() as i64),
            ),
            Err(rejection) => {
                let response = response.with_error_code(SaslAuthenticationFailed.code());
                Reply::SendAndClose(
                    response.with_error_message(rejection.told.clone().map(Into::into)),
                    Refusal::Login(rejection),
                )
            }
        }
    }
}
