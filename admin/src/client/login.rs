//! Logging in with SASL, and doing so again before the login runs out (KIP-368).

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use tercet_host::Host;
use tercet_security::sasl::client::SaslClient;

use super::Connection;
use crate::Error;

pub(super) async fn log_in(
    connection: &mut Connection,
    sasl: &SaslClient,
    host: &Host,
    limit: Duration,
) -> Result<(), Error> {
    let mechanism = sasl.mechanism.name();
    let pending = connection.write(&SaslHandshakeRequest::default().with_mechanism(mechanism.into()), 1, limit).await?;
    let offer = connection.read::<SaslHandshakeRequest>(pending, limit).await?;
    let enabled = Vec::from_iter(offer.mechanisms.iter().map(|it| it.as_str())).join(", ");
    let refusal = match enabled.is_empty() {
        true => "The listener has no SASL; take SASL_ out of security.protocol.".to_owned(),
        false => {
            format!("Client SASL mechanism '{mechanism}' not enabled in the server, enabled mechanisms are [{enabled}]")
        }
    };
    Error::check(offer.error_code, Some(&refusal))?;
    let mut next = Some(sasl.first(host));
    while let Some((message, expected)) = next {
        let began = host.now();
        let pending = connection
            .write(&SaslAuthenticateRequest::default().with_auth_bytes(message.into()), i16::MAX, limit)
            .await?;
        let response = connection.read::<SaslAuthenticateRequest>(pending, limit).await?;
        Error::check(response.error_code, response.error_message.as_deref())?;
        let failed = |problem| Error::kafka(ResponseError::SaslAuthenticationFailed.code(), Some(problem));
        next = sasl.next(expected, &response.auth_bytes).map_err(failed)?;
        let lifetime = u64::try_from(response.session_lifetime_ms).ok().filter(|&ms| ms > 0).map(Duration::from_millis);
        connection.renew_at = lifetime.and_then(|it| began.checked_add(it / 2));
    }
    Ok(())
}
