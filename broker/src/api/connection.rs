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
use tercet_host::net::Stream;
use tercet_host::{Extent, TimedOut};
use tercet_wire::{DecodeError, FrameError, Framed, RequestHead};
use tokio::io::AsyncWriteExt;

use super::handler::Delivery;
use super::listener::Shared;
use super::path::Answer;
use super::refusal::Refusal;
use super::session::{Muted, Session};
use super::{APIS, Api, Call, trace};

/// Enough of a frame to hold its head, unless the client's id is unusually long.
const HEAD_BYTES: usize = 256;
/// After an answer that took this long, it is worth a read to see whether the client is still there.
const PATIENCE_MIN: Duration = Duration::from_millis(5);

pub(super) struct Connection {
    shared: Arc<Shared>,
    stream: Framed<Box<dyn Stream>>,
    session: Session,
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
    pub fn new(shared: Arc<Shared>, stream: Box<dyn Stream>, session: Session) -> Self {
        Self { shared, stream: Framed::new(stream), session }
    }

    pub async fn run(mut self) {
        let shared = self.shared.clone();
        let end = loop {
            if let Err(end) = self.serve_one(&shared).await {
                break end;
            }
        };
        shared.broker.shares.disconnected(&self.session.peer);
        if let End::Refused(refusal) = end {
            shared.refusals.report(self.session.client(), &refusal);
        }
    }

    async fn serve_one(&mut self, shared: &Shared) -> Result<(), End> {
        let (host, settings) = (&shared.broker.host, shared.broker.settings());
        let idle = settings.connections_max_idle;
        let (api, frame) = host.timeout(idle, self.read(settings.socket_request_max_bytes)).await??;
        let (head, rest) = RequestHead::split(frame).map_err(Refusal::MalformedHead)?;
        self.session.note_client_id(&head.client_id);
        let began = host.now();
        let answer = self.answer(shared, api, &head, rest).await;
        let has_gone_unnoticed =
            !api.parks && host.now() - began >= PATIENCE_MIN && self.stream.closed().now_or_never().is_some();
        trace::finish(&answer, &self.session, has_gone_unnoticed || self.session.client_gone.get());
        let Answer { frame, refusal } = answer;
        let held = frame.iter().map(Extent::bytes_in_memory).sum();
        shared.unsent_bytes.fetch_add(held, Ordering::Relaxed);
        let written = host.timeout(idle, self.write(frame)).await;
        shared.unsent_bytes.fetch_sub(held, Ordering::Relaxed);
        match written?.map_err(|error| error.kind()) {
            Ok(()) => {}
            Err(ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => self.session.client_gone.set(true),
            Err(_) => return Err(End::Gone),
        }
        refusal.map_or(Ok(()), Err)?;
        let muted = self.session.muted.lock().take();
        if let Some(Muted { rule, until }) = muted {
            let _ = host.timeout_at(until, shared.broker.healed(rule)).await;
        }
        Ok(())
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
    async fn read(&mut self, limit: usize) -> Result<(&'static Api, Bytes), End> {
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
            Ok(frame) => Ok((api, frame)),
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
