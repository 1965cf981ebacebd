//! The caller's side.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::header;
use http_body::Frame;
use http_body_util::StreamBody;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tower::ServiceExt;

use super::framing::{Messages, framed};
use super::{
    Authorization, CONNECTION_WINDOW, CONTENT_TYPE, FRAME_BYTES, PING_INTERVAL, PING_TIMEOUT, STREAM_WINDOW,
    WRONG_TOKEN, root_cause,
};
use crate::net::{Address, CallError};
use crate::{Instant, Rope};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// For each peer and method.
const IDLE_LINES_MAX: usize = 4;
/// Brokers come and go at ever new addresses. Each new peer makes room by closing those not called for so long.
const UNUSED_LIMIT: Duration = Duration::from_secs(60);

/// One connection to each peer, made on first use and again after it breaks.
pub(in crate::live) struct Channels {
    peers: Mutex<BTreeMap<Address, Peer>>,
    pass: Option<Authorization>,
}

struct Peer {
    channel: Channel,
    idle: BTreeMap<&'static str, Vec<OpenStream>>,
    has_refused_token: bool,
    called_at: Instant,
}

/// An open stream. A call that is given up drops it, which tells the other side.
struct OpenStream {
    requests: mpsc::UnboundedSender<Bytes>,
    replies: Messages,
}

impl Channels {
    pub fn new(pass: Option<Authorization>) -> Self {
        Self { peers: Mutex::default(), pass }
    }

    pub async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError> {
        let mut line = match self.idle_line(to, method) {
            Some(line) => {
                send(&line.requests, request);
                line
            }
            None => {
                let opened = open(self.channel(to)?, method, self.pass.as_ref(), request).await;
                opened.inspect_err(|error| self.warn_of_token(to, error))?
            }
        };
        let reply = line.replies.next().await.map_err(failure)?;
        if let Some(peer) = self.peers.lock().get_mut(to) {
            let idle = peer.idle.entry(method).or_default();
            idle.extend((idle.len() < IDLE_LINES_MAX).then_some(line));
        }
        Ok(reply)
    }

    /// Callers retry in silence, and this would never mend itself.
    fn warn_of_token(&self, to: &Address, error: &CallError) {
        if matches!(error, CallError::Refused(why) if why == WRONG_TOKEN)
            && self.peers.lock().get_mut(to).is_some_and(|peer| !std::mem::replace(&mut peer.has_refused_token, true))
        {
            tracing::warn!("{to} {error}");
        }
    }

    fn idle_line(&self, to: &Address, method: &str) -> Option<OpenStream> {
        let mut peers = self.peers.lock();
        let peer = peers.get_mut(to)?;
        peer.called_at = Instant::now();
        let idle = peer.idle.get_mut(method)?;
        // Nothing is due on an idle line, so whatever has come is its end.
        std::iter::from_fn(|| idle.pop()).find_map(|mut it| it.replies.next().now_or_never().is_none().then_some(it))
    }

    fn channel(&self, to: &Address) -> Result<Channel, CallError> {
        let mut peers = self.peers.lock();
        if let Some(peer) = peers.get(to) {
            return Ok(peer.channel.clone());
        }
        let mut endpoint = Endpoint::from_shared(format!("http://{to}"))
            .map_err(|error| unreachable(&error))?
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES);
        if !to.is_loopback() {
            endpoint = endpoint.http2_keep_alive_interval(PING_INTERVAL).keep_alive_timeout(PING_TIMEOUT);
        }
        let channel = match self.pass.clone().filter(|_| !to.is_loopback()) {
            None => endpoint.connect_lazy(),
            Some(pass) => {
                let to = to.clone();
                endpoint.connect_with_connector_lazy(tower::service_fn(move |_| {
                    let (pass, to) = (pass.clone(), to.clone());
                    async move { pass.tls().connect(&to).await.map(TokioIo::new) }
                }))
            }
        };
        peers.retain(|_, peer| peer.called_at.elapsed() < UNUSED_LIMIT);
        let peer = Peer {
            channel: channel.clone(),
            idle: BTreeMap::new(),
            has_refused_token: false,
            called_at: Instant::now(),
        };
        peers.insert(to.clone(), peer);
        Ok(channel)
    }
}

async fn open(
    channel: Channel,
    method: &'static str,
    pass: Option<&Authorization>,
    first: Bytes,
) -> Result<OpenStream, CallError> {
    let (requests, mut queued) = mpsc::unbounded_channel();
    send(&requests, first);
    let frame = |piece| Ok::<_, Status>(Frame::data(piece));
    let body = StreamBody::new(stream::poll_fn(move |context| queued.poll_recv(context).map(|it| it.map(frame))));
    let request = http::Request::post(method).header(header::CONTENT_TYPE, CONTENT_TYPE).header(header::TE, "trailers");
    let request = pass.into_iter().fold(request, |request, pass| request.header(header::AUTHORIZATION, &*pass.header));
    let request = request.version(http::Version::HTTP_2).body(Body::new(body)).map_err(|error| unreachable(&error))?;
    let response = channel.oneshot(request).await.map_err(|error| unreachable(&error))?;
    match Status::from_header_map(response.headers()) {
        Some(status) => Err(failure(status)),
        None => Ok(OpenStream { requests, replies: Messages::new(response.into_body()) }),
    }
}

/// If the stream has ended, waiting for the reply says why.
fn send(requests: &mpsc::UnboundedSender<Bytes>, message: Bytes) {
    framed(message.into()).for_each(|piece| drop(requests.send(piece)));
}

fn failure(status: Status) -> CallError {
    match status.code() {
        Code::InvalidArgument | Code::Unauthenticated => CallError::Refused(status.message().into()),
        _ => CallError::Unreachable(status.source().map_or_else(|| status.message().into(), root_cause)),
    }
}

fn unreachable(error: &(dyn Error + 'static)) -> CallError {
    let cause = root_cause(error);
    if cause == WRONG_TOKEN { CallError::Refused(cause) } else { CallError::Unreachable(cause) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn peers_that_are_no_longer_called_are_forgotten() {
        let (channels, stays) = (Channels::new(None), Address::new("127.0.0.1", 1));
        channels.channel(&stays).unwrap();
        for port in 2..100 {
            tokio::time::advance(UNUSED_LIMIT / 2).await;
            channels.idle_line(&stays, "/t.T/Echo");
            channels.channel(&Address::new("127.0.0.1", port)).unwrap();
        }
        assert_eq!(Vec::from_iter(channels.peers.lock().keys().map(|it| it.port)), [1, 98, 99]);
    }
}
