//! The start of a connection to a listener that speaks TLS.

use bytes::Bytes;
use tercet_host::net::Stream;
use tercet_host::net::tls::HANDSHAKE;
use tercet_security::principal;
use tercet_security::sasl::server::Rejection;
use tercet_security::tls::{buffered, explain};
use tercet_wire::RequestHead;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::login::check_not_revoked;
use super::session::Session;
use crate::broker::Broker;

/// What Kafka answers plaintext with: a fatal internal_error. A client takes it for the size of a frame of 336 MiB.
const ALERT: [u8; 7] = [0x15, 3, 3, 0, 2, 2, 0x50];

/// The error is `None` if the client merely left.
pub(super) async fn accept(
    broker: &Broker,
    session: &mut Session,
    stream: Box<dyn Stream>,
) -> Result<Box<dyn Stream>, Option<Rejection>> {
    let security = session.listener.security.clone();
    let Some(server) = &security.tls else { return Ok(stream) };
    let mut stream = buffered(stream);
    let start = stream.fill_buf().await.ok().filter(|it| !it.is_empty()).ok_or(None)?;
    if start[0] != HANDSHAKE {
        if let Ok((head, _)) =
            RequestHead::split(Bytes::copy_from_slice(start.get(size_of::<i32>()..).unwrap_or_default()))
        {
            session.note_client_id(&head.client_id);
        }
        let _ = stream.write_all(&ALERT).await;
        let protocol = if security.sasl.is_some() { "SASL_SSL" } else { "SSL" };
        return Err(Some(Rejection::new(format!(
            "it sent plaintext to a port that speaks TLS; set security.protocol={protocol}"
        ))));
    }
    security.fault.into_iter().for_each(|id| broker.faults.lock().count_hit(id));
    let failed = |error| explain(&error).map(|why| Rejection::new(format!("TLS failed, because {why}")));
    let (stream, name) = server.accept(stream).await.map_err(failed)?;
    // With SASL, it is the login that names the user.
    if let Some(name) = name.filter(|_| security.sasl.is_none()) {
        let name = name.map_err(Rejection::new)?;
        check_not_revoked(broker, &name)?;
        session.login.lock().principal = principal(&name).into();
    }
    Ok(stream)
}
