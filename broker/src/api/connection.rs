//! One client's connection.
//!
//! As in Kafka, the next request is not taken until the last is answered. Responses are therefore in
//! order, and a parked fetch or `acks=all` write holds back everything behind it.
//!
//! A client that closes its connection takes nothing back: each request that arrived whole is still carried
//! out in its turn, with no answer. That is how a write that timed out can still land.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use kafka_protocol::messages::ApiKey;
use tercet_host::net::Stream;
use tercet_host::{Extent, Instant, TimedOut};
use tercet_proto::security::{Effect, SecurityFault};
use tercet_proto::trace::TLS_HANDSHAKE;
use tercet_security::sasl::server::Rejection;
use tercet_wire::{DecodeError, FrameError, Framed, RequestHead};
use tokio::io::AsyncWriteExt;

use super::handler::Delivery;
use super::listener::Shared;
use super::path::Answer;
use super::refusal::Refusal;
use super::session::{Muted, Session};
use super::{APIS, Api, Call, login, tls, trace};

/// Enough of a frame to hold its head, unless the client's id is unusually long.
const HEAD_BYTES: usize = 256;
/// After an answer that took this long, it is worth a read to see whether the client is still there.
const PATIENCE_MIN: Duration = Duration::from_millis(5);
/// For TLS and SASL together.
const LOGIN_LIMIT: Duration = Duration::from_secs(10);
/// Only a few connections at a time may send a larger frame while they log in.
const SMALL_LOGIN_BYTES: usize = 16 << 10;

pub(super) struct Connection {
    stream: Framed<Box<dyn Stream>>,
    session: Session,
    login_deadline: Instant,
}

enum End {
    /// The client left, or was silent for too long.
    Gone,
    Refused(Refusal),
}

impl From<Refusal> for End {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<TimedOut> for End {
    fn from(_: TimedOut) -> Self {
        Self::Gone
    }
}

impl Connection {
    /// Serves a client until it leaves or is refused.
    pub async fn run(shared: Arc<Shared>, stream: Box<dyn Stream>, mut session: Session) {
        let (broker, login_deadline) = (&shared.broker, shared.broker.host.now() + LOGIN_LIMIT);
        let accepted = broker.host.timeout_at(login_deadline, tls::accept(broker, &mut session, stream)).await;
        let stream = match accepted.unwrap_or_else(|_| Err(Some(too_slow()))) {
            Ok(stream) => Framed::new(stream),
            Err(None) => return,
            Err(Some(rejection)) => {
                let refusal = Refusal::Login(rejection);
                trace::note_failed_login(TLS_HANDSHAKE, broker, &session, &refusal);
                return shared.refusals.report(&session, &refusal);
            }
        };
        let mut this = Self { stream, session, login_deadline };
        let end = loop {
            if let Err(end) = this.serve_one(&shared).await {
                break end;
            }
        };
        broker.shares.disconnected(&this.session.peer);
        if let End::Refused(refusal) = end {
            shared.refusals.report(&this.session, &refusal);
        }
        if this.session.listener.security.tls.is_some() {
            // Without its close_notify, some clients report an attack.
            this.stream.stream_mut().shutdown().now_or_never();
        }
    }

    async fn serve_one(&mut self, shared: &Shared) -> Result<(), End> {
        let (host, settings) = (&shared.broker.host, shared.broker.settings());
        let Answer { frame, refusal } = match self.next_frame(shared).await? {
            (Some(api), frame) => self.serve_request(shared, api, frame).await?,
            (None, message) => self.serve_bare_frame(shared, &message),
        };
        if let Some(Refusal::Login(_)) = refusal {
            host.sleep(settings.security.failed_authentication_delay).await;
        }
        let held = frame.iter().map(Extent::bytes_in_memory).sum();
        let patience =
            if self.session.login.lock().is_stranger() { LOGIN_LIMIT } else { settings.connections_max_idle };
        shared.unsent_bytes.fetch_add(held, Ordering::Relaxed);
        let written = host.timeout(patience, self.write(frame)).await;
        shared.unsent_bytes.fetch_sub(held, Ordering::Relaxed);
        match written?.map_err(|error| error.kind()) {
            Ok(()) => {}
            Err(ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => self.session.client_gone.set(true),
            Err(_) => return Err(End::Gone),
        }
        refusal.map_or(Ok(()), Err)?;
        let muted = self.session.muted.lock().take();
        match muted {
            Some(Muted { fault: Some(id), time }) => _ = host.timeout(time, shared.broker.healed(id)).await,
            // A quota can ask for days, and the client may be long gone.
            Some(Muted { fault: None, time }) => host.timeout(settings.connections_max_idle, host.sleep(time)).await?,
            None => {}
        }
        Ok(())
    }

    /// With no API if it is a bare message of SASL's.
    async fn next_frame(&mut self, shared: &Shared) -> Result<(Option<&'static Api>, Bytes), End> {
        let (broker, security) = (&shared.broker, self.session.listener.security.clone());
        let (host, settings) = (&broker.host, broker.settings());
        if let Some(server) = security.sasl.as_ref().filter(|_| !self.session.login.lock().is_done()) {
            let deadline =
                if self.session.login.lock().is_stranger() { self.login_deadline } else { host.now() + LOGIN_LIMIT };
            let read = host.timeout_at(deadline, self.read_for_login(shared, server.frame_bytes_max)).await;
            return read.unwrap_or_else(|_| Err(Refusal::Login(too_slow()).into()));
        }
        let (principal, is_secured) = (self.session.principal(), security.tls.is_some() || security.sasl.is_some());
        let closes = |fault: &SecurityFault| match &fault.effect {
            _ if !fault.closes_connections => false,
            Effect::Certificate(_) => security.tls.is_some() && security.fault < Some(fault.id),
            Effect::Revoke(revoked) => **revoked == *principal,
            Effect::Deny(_) | Effect::Quota(_) => false,
        };
        let is_ended = |(): &()| broker.faults.lock().security(|it| closes(it).then_some(())).is_some();
        tokio::select! {
            biased;
            () = broker.faults_replaced.wait_for(is_ended), if is_secured => Err(End::Gone),
            read = host.timeout(settings.connections_max_idle, self.read(settings.socket_request_max_bytes)) => read?,
        }
    }

    async fn read_for_login(&mut self, shared: &Shared, limit: usize) -> Result<(Option<&'static Api>, Bytes), End> {
        let is_large = matches!(self.stream.peek_frame(0, SMALL_LOGIN_BYTES).await, Err(FrameError::TooLarge { claimed, .. }) if claimed <= limit);
        let _turn = if is_large { shared.large_logins.acquire().await.ok() } else { None };
        if !self.session.login.lock().expects_bare_frame() {
            return self.read(limit).await;
        }
        match self.stream.read_frame(limit).await {
            Ok(message) => Ok((None, message)),
            Err(error) => Err(self.unreadable(None, error)),
        }
    }

    async fn serve_request(&mut self, shared: &Shared, api: &Api, frame: Bytes) -> Result<Answer, End> {
        let host = &shared.broker.host;
        let (head, rest) = RequestHead::split(frame).map_err(Refusal::MalformedHead)?;
        let is_first = self.session.client_id().is_empty();
        self.session.note_client_id(&head.client_id);
        if is_first && self.session.listener.security.tls.is_some() {
            self.stream.stream_mut().note_client_id(self.session.client_id());
        }
        let began = host.now();
        let answer = self.answer(shared, api, &head, rest).await;
        let has_gone_unnoticed =
            !api.parks && host.now() - began >= PATIENCE_MIN && self.stream.closed().now_or_never().is_some();
        trace::finish(&answer, &self.session, has_gone_unnoticed || self.session.client_gone.get());
        Ok(answer)
    }

    fn serve_bare_frame(&self, shared: &Shared, message: &[u8]) -> Answer {
        match login::step(&shared.broker, &self.session, message) {
            Ok(login::Progress { challenge, .. }) => {
                let frame = [&(challenge.len() as i32).to_be_bytes(), &challenge[..]].concat();
                Answer { frame: vec![Extent::InMemory(frame.into())], refusal: None }
            }
            Err(rejection) => {
                let refusal = Refusal::Login(rejection);
                trace::note_failed_login(ApiKey::SaslAuthenticate as i32, &shared.broker, &self.session, &refusal);
                refusal.into()
            }
        }
    }

    async fn write(&mut self, frame: Vec<Extent>) -> io::Result<()> {
        if self.session.client_gone.get() {
            return Ok(());
        }
        let stream = &mut **self.stream.stream_mut();
        for extent in frame {
            extent.send(stream).await?;
        }
        stream.flush().await
    }

    /// Reads the key first, so that a request that is unknown or too large for its kind is never buffered.
    async fn read(&mut self, limit: usize) -> Result<(Option<&'static Api>, Bytes), End> {
        let key = match self.stream.peek_frame(size_of::<i16>(), limit).await {
            Ok(&[high, low]) => i16::from_be_bytes([high, low]),
            Ok(_) => return Err(Refusal::MalformedHead(DecodeError::Truncated).into()),
            Err(error) => return Err(self.unreadable(None, error)),
        };
        let Some(api) = APIS.iter().find(|api| api.key == key) else {
            self.note_client_id_of_unread_frame();
            return Err(Refusal::other_protocol(self.stream.buffered()).unwrap_or(Refusal::UnknownApi { key }).into());
        };
        match self.stream.read_frame(limit.min(api.frame_bytes_max)).await {
            Ok(frame) => Ok((Some(api), frame)),
            Err(error) => Err(self.unreadable(Some(key), error)),
        }
    }

    fn unreadable(&mut self, key: Option<i16>, error: FrameError) -> End {
        if matches!(error, FrameError::Closed | FrameError::Io(_)) {
            return End::Gone;
        }
        if key.is_some() {
            self.note_client_id_of_unread_frame();
        }
        Refusal::other_protocol(self.stream.buffered()).unwrap_or(Refusal::BadFrame { key, error }).into()
    }

    async fn answer(&mut self, shared: &Shared, api: &Api, head: &RequestHead, rest: Bytes) -> Answer {
        let call = Call {
            broker: &shared.broker,
            auto_creation: &shared.auto_creation,
            unsent_bytes: &shared.unsent_bytes,
            refusals: &shared.refusals,
            session: &self.session,
            client_id: &head.client_id,
            version: head.version,
            correlation_id: head.correlation_id,
            delivery: Delivery::AtOnce,
        };
        let watch_for_close = async {
            // This reads the next request, which can wait until the followers have been sent this one.
            tokio::task::yield_now().await;
            self.stream.closed().await;
            self.session.client_gone.set(true);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            reply = (api.answer)(&call, rest) => reply,
            never = watch_for_close, if api.parks => never,
        }
    }

    fn note_client_id_of_unread_frame(&mut self) {
        let start = self.stream.buffered().iter().skip(size_of::<i32>()).take(HEAD_BYTES);
        if let Ok((head, _)) = RequestHead::split(start.copied().collect()) {
            self.session.note_client_id(&head.client_id);
        }
    }
}

fn too_slow() -> Rejection {
    Rejection::new(format!("it did not finish within {} s", LOGIN_LIMIT.as_secs()))
}
