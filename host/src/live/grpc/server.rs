//! The side that answers.

use std::convert::Infallible;
use std::future::{poll_fn, ready};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, HeaderValue, Uri, header};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::Server;
use tonic::transport::server::Connected;

use super::framing::{Messages, framed};
use super::{
    Authorization, CONNECTION_WINDOW, CONTENT_TYPE, FRAME_BYTES, PING_INTERVAL, PING_TIMEOUT, STREAM_WINDOW,
    WRONG_TOKEN, root_cause,
};
use crate::live::tcp::Sockets;
use crate::net::tls::HANDSHAKE;
use crate::net::{CallError, Service, Serving, is_same_token};
use crate::{Host, Rope, Task};

const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

pub(in crate::live) fn serve(sockets: Sockets, service: Arc<dyn Service>, pass: Option<Authorization>) -> Serving {
    let ((plain, from_plain), (secured, from_secured)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let answering =
        join(answer(from_plain, service.clone(), pass.clone()), answer(from_secured, service, pass.clone()));
    let sort = move |stream: TcpStream| {
        let (pass, plain, secured) = (pass.clone(), plain.clone(), secured.clone());
        let sorted = async move {
            let mut first = [0];
            match pass {
                Some(pass) if stream.peek(&mut first).await? == 1 && first == [HANDSHAKE] => {
                    drop(secured.send(pass.tls().acceptor.accept(stream).await?));
                }
                _ => drop(plain.send(stream)),
            }
            io::Result::Ok(())
        };
        timeout(HANDSHAKE_LIMIT, sorted).map(drop)
    };
    let incoming = stream::unfold(sockets, |sockets| async { Some((accept(&sockets).await, sockets)) });
    Box::new(Task::new(tokio::spawn(join(incoming.for_each_concurrent(None, sort), answering).map(drop))))
}

fn answer<S: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static>(
    mut streams: mpsc::UnboundedReceiver<S>,
    service: Arc<dyn Service>,
    pass: Option<Authorization>,
) -> impl Future<Output = ()> {
    let (host, pings) = (Host::current(), pass.is_some().then_some(PING_INTERVAL));
    let router = tower::service_fn(move |request: http::Request<Body>| {
        let shown = request.headers().get(header::AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        if pass.as_ref().is_some_and(|pass| !is_same_token(shown, pass.header.as_bytes())) {
            return ready(Ok(Status::unauthenticated(WRONG_TOKEN).into_http()));
        }
        let (uri, requests) = (request.uri().clone(), Messages::new(request.into_body()));
        ready(Ok::<_, Infallible>(OpenStream { service: service.clone(), host: host.clone(), uri, requests }.respond()))
    });
    let incoming = stream::poll_fn(move |context| streams.poll_recv(context)).map(Ok::<_, Infallible>);
    let server = Server::builder()
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .http2_keepalive_interval(pings)
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .serve_with_incoming(router, incoming);
    async move {
        if let Err(error) = server.await {
            tracing::error!(error = root_cause(&error), "the gRPC server stopped");
        }
    }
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

struct OpenStream {
    service: Arc<dyn Service>,
    host: Option<Host>,
    uri: Uri,
    requests: Messages,
}

impl OpenStream {
    /// The work is done as the body is sent, so it ends when the caller resets the stream.
    fn respond(self) -> http::Response<Body> {
        let answers = stream::unfold(Some(self), |line| async {
            let mut line = line?;
            Some(match line.answer_next().await {
                Ok(reply) => (Vec::from_iter(framed(reply).map(Frame::data)), Some(line)),
                Err(status) => (vec![Frame::trailers(trailers(&status))], None),
            })
        });
        let mut response =
            http::Response::new(Body::new(StreamBody::new(answers.flat_map(stream::iter).map(Ok::<_, Status>))));
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
        response
    }

    async fn answer_next(&mut self) -> Result<Rope, Status> {
        let request = self.requests.next().await?.into_bytes();
        let answer = self.service.answer(self.uri.path(), request);
        // tonic spawns the connection's tasks itself, so they do not inherit the host.
        let answer = match &self.host {
            Some(host) => host.scope(answer).await,
            None => answer.await,
        };
        answer.map_err(|error| match error {
            CallError::Refused(why) => Status::invalid_argument(why),
            CallError::Unreachable(why) => Status::unavailable(why),
            CallError::TimedOut => Status::deadline_exceeded("timed out"),
        })
    }
}

fn trailers(status: &Status) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    // The message is percent-encoded, so any text makes a valid header.
    let _ = status.add_header(&mut trailers);
    trailers
}
