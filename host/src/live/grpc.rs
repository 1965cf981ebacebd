//! Calls as unary gRPC. Messages arrive here already encoded, so one codec serves every method.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::error::Error;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::uri::PathAndQuery;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tonic::body::Body;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status};

use super::tcp::Sockets;
use crate::net::{Address, CallError, MESSAGE_BYTES_MAX, Service, Serving};
use crate::{Host, Task};

// HTTP/2's defaults would halve the rate at which followers copy.
const STREAM_WINDOW: u32 = 8 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;
const FRAME_BYTES: u32 = 256 << 10;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// One connection to each peer, made on first use and again after it breaks.
#[derive(Default)]
pub(super) struct Channels(Mutex<BTreeMap<Address, Channel>>);

impl Channels {
    pub(super) async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Bytes, CallError> {
        let mut client = tonic::client::Grpc::new(self.channel(to)?).max_decoding_message_size(MESSAGE_BYTES_MAX);
        client.ready().await.map_err(|error| CallError::Unreachable(root_cause(&error)))?;
        match client.unary(Request::new(request), PathAndQuery::from_static(method), Encoded).await {
            Ok(response) => Ok(response.into_inner()),
            Err(status) if status.code() == Code::InvalidArgument => Err(CallError::Refused(status.message().into())),
            Err(status) => {
                Err(CallError::Unreachable(status.source().map_or_else(|| status.message().into(), root_cause)))
            }
        }
    }

    fn channel(&self, to: &Address) -> Result<Channel, CallError> {
        let mut channels = self.0.lock();
        if let Some(channel) = channels.get(to) {
            return Ok(channel.clone());
        }
        let channel = Endpoint::from_shared(format!("http://{to}"))
            .map_err(|error| CallError::Unreachable(root_cause(&error)))?
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .connect_lazy();
        channels.insert(to.clone(), channel.clone());
        Ok(channel)
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

pub(super) fn serve(sockets: Sockets, service: Arc<dyn Service>) -> Serving {
    let host = Host::current();
    let router = tower::service_fn(move |request| {
        let (service, host) = (service.clone(), host.clone());
        async move {
            // tonic spawns the connection's tasks itself, so they do not inherit the host.
            Ok::<_, Infallible>(match host {
                Some(host) => host.scope(answer(service, request)).await,
                None => answer(service, request).await,
            })
        }
    });
    let incoming = futures_util::stream::unfold(sockets, |sockets| async {
        let stream = accept(&sockets).await;
        Some((Ok::<_, Infallible>(stream), sockets))
    });
    let server = Server::builder()
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .serve_with_incoming(router, incoming);
    Box::new(Task::new(tokio::spawn(async move {
        if let Err(error) = server.await {
            tracing::error!(error = root_cause(&error), "the gRPC server stopped");
        }
    })))
}

async fn accept(sockets: &Sockets) -> TcpStream {
    loop {
        match poll_fn(|context| sockets.poll_accept(context)).await {
            Ok((stream, _)) => return stream,
            // Most likely out of file descriptors, which trying again at once would not cure.
            Err(error) => {
                tracing::warn!(%error, "could not accept a gRPC connection");
                tokio::time::sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

async fn answer(service: Arc<dyn Service>, request: http::Request<Body>) -> http::Response<Body> {
    let uri = request.uri().clone();
    let method = tower::service_fn(move |request: Request<Bytes>| {
        let (service, uri) = (service.clone(), uri.clone());
        async move {
            service.answer(uri.path(), request.into_inner()).await.map(Response::new).map_err(|error| match error {
                CallError::Refused(why) => Status::invalid_argument(why),
                CallError::Unreachable(why) => Status::unavailable(why),
                CallError::TimedOut => Status::deadline_exceeded("timed out"),
            })
        }
    });
    tonic::server::Grpc::new(Encoded).max_decoding_message_size(MESSAGE_BYTES_MAX).unary(method, request).await
}

/// The codec for messages that are already bytes.
struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Encoded;
    type Decoder = Encoded;

    fn encoder(&mut self) -> Encoded {
        Encoded
    }

    fn decoder(&mut self) -> Encoded {
        Encoded
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}
