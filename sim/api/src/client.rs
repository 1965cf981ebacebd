//! The control API's client.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use tercet_host::Host;
use tower::ServiceExt;

use crate::error::{Error, ErrorKind, Failure};
use crate::operation::{Kind, Operation};

#[derive(Clone)]
pub struct Control {
    host: Host,
    transport: Arc<dyn Transport>,
}

/// Carries one request to the control API, and its whole answer back.
#[async_trait]
pub trait Transport: Send + Sync {
    /// The request's URI is only a path and a query. [`Control`] sets the time limit.
    async fn send(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>>;
}

impl Control {
    pub fn new(host: Host, transport: Arc<dyn Transport>) -> Self {
        Self { host, transport }
    }

    pub async fn call<O: Operation>(&self, operation: &O) -> Result<O::Reply, Error> {
        let path = O::ROUTE.path;
        let request = if O::ROUTE.kind == Kind::Get {
            let query = serde_urlencoded::to_string(operation).map_err(unsendable)?;
            Request::get(format!("{path}?{query}")).body(Bytes::new())
        } else {
            Request::post(path).body(serde_json::to_vec(operation).map_err(unsendable)?.into())
        };
        let response = self.send(request.map_err(unsendable)?, operation.time_limit()).await?;
        serde_json::from_slice(response.body()).map_err(unreadable(response.status()))
    }

    async fn send(&self, request: Request<Bytes>, limit: Duration) -> Result<Response<Bytes>, Error> {
        let answer = self.host.timeout(limit, self.transport.send(request)).await;
        let response = answer.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).map_err(|error| {
            let message = format!("the supervisor did not answer ({error}); `tercet status` says if it still runs");
            Error::new(ErrorKind::Unreachable, message)
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(serde_json::from_slice::<Failure>(response.body()).map_err(unreadable(response.status()))?.error)
    }
}

fn unsendable(error: impl std::error::Error) -> Error {
    Error::invalid(format!("cannot make the request: {error}"))
}

fn unreadable(status: StatusCode) -> impl FnOnce(serde_json::Error) -> Error {
    move |error| Error::failed(format!("cannot read the supervisor's answer ({status}): {error}"))
}

/// Hands requests to the routes without a socket.
#[async_trait]
impl Transport for axum::Router {
    async fn send(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>> {
        let Ok(response) = self.clone().oneshot(request.map(Body::from)).await;
        let (head, body) = response.into_parts();
        Ok(Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await.map_err(io::Error::other)?))
    }
}
