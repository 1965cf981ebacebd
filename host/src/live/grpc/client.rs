//! The caller's side.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::header;
use http_body::Frame;
use http_body_util::StreamBody;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tower::ServiceExt;

use super::framing::{Messages, framed};
use super::{CONNECTION_WINDOW, CONTENT_TYPE, FRAME_BYTES, STREAM_WINDOW, root_cause};
use crate::Rope;
use crate::net::{Address, CallError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// For each peer and method.
const IDLE_LINES_MAX: usize = 4;

/// One connection to each peer, made on first use and again after it breaks.
#[derive(Default)]
pub(in crate::live) struct Channels(Mutex<BTreeMap<Address, Peer>>);

struct Peer {
    channel: Channel,
    idle: BTreeMap<&'static str, Vec<Line>>,
}

/// An open stream. A call that is given up drops it, which tells the other side.
struct Line {
    requests: mpsc::UnboundedSender<Bytes>,
    replies: Messages,
}

impl Channels {
    pub async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError> {
        let mut line = match self.idle_line(to, method) {
            Some(line) => {
                send(&line.requests, request);
                line
            }
            None => open(self.channel(to)?, method, request).await?,
        };
        let reply = line.replies.next().await.map_err(failure)?;
        if let Some(peer) = self.0.lock().get_mut(to) {
            let idle = peer.idle.entry(method).or_default();
            idle.extend((idle.len() < IDLE_LINES_MAX).then_some(line));
        }
        Ok(reply)
    }

    fn idle_line(&self, to: &Address, method: &str) -> Option<Line> {
        let mut peers = self.0.lock();
        let idle = peers.get_mut(to)?.idle.get_mut(method)?;
        // Nothing is due on an idle line, so whatever has come is its end.
        std::iter::from_fn(|| idle.pop()).find_map(|mut it| it.replies.next().now_or_never().is_none().then_some(it))
    }

    fn channel(&self, to: &Address) -> Result<Channel, CallError> {
        let mut peers = self.0.lock();
        if let Some(peer) = peers.get(to) {
            return Ok(peer.channel.clone());
        }
        let channel = Endpoint::from_shared(format!("http://{to}"))
            .map_err(|error| unreachable(&error))?
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .connect_lazy();
        peers.insert(to.clone(), Peer { channel: channel.clone(), idle: BTreeMap::new() });
        Ok(channel)
    }
}

async fn open(channel: Channel, method: &'static str, first: Bytes) -> Result<Line, CallError> {
    let (requests, mut queued) = mpsc::unbounded_channel();
    send(&requests, first);
    let frame = |piece| Ok::<_, Status>(Frame::data(piece));
    let body = StreamBody::new(stream::poll_fn(move |context| queued.poll_recv(context).map(|it| it.map(frame))));
    let request = http::Request::post(method).header(header::CONTENT_TYPE, CONTENT_TYPE).header(header::TE, "trailers");
    let request = request.version(http::Version::HTTP_2).body(Body::new(body)).map_err(|error| unreachable(&error))?;
    let response = channel.oneshot(request).await.map_err(|error| unreachable(&error))?;
    match Status::from_header_map(response.headers()) {
        Some(status) => Err(failure(status)),
        None => Ok(Line { requests, replies: Messages::new(response.into_body()) }),
    }
}

/// If the stream has ended, waiting for the reply says why.
fn send(requests: &mpsc::UnboundedSender<Bytes>, message: Bytes) {
    framed(message.into()).for_each(|piece| drop(requests.send(piece)));
}

fn failure(status: Status) -> CallError {
    match status.code() {
        Code::InvalidArgument => CallError::Refused(status.message().into()),
        _ => CallError::Unreachable(status.source().map_or_else(|| status.message().into(), root_cause)),
    }
}

fn unreachable(error: &(dyn Error + 'static)) -> CallError {
    CallError::Unreachable(root_cause(error))
}
