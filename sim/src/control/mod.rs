//! The control API: HTTP and JSON under `/v1`, and its client.
//!
//! | Request | Parameters | Answer |
//! |---|---|---|
//! | `GET /v1/status` | | [`Status`] |
//! | `GET /v1/replicas` | [`ReplicasQuery`] | [`TopicReplicas`] |
//! | `GET /v1/events` | [`EventsQuery`] | [`EventPage`] |
//! | `POST /v1/stall` | [`StallRequest`] | [`Injected`] |
//! | `POST /v1/kill`, `/v1/stop` | [`TargetRequest`] | [`Injected`] |
//! | `POST /v1/start` | [`TargetRequest`] | [`Healed`] |
//! | `POST /v1/heal` | [`HealRequest`] | [`Healed`] |
//! | `POST /v1/roll`, `/v1/compact`, `/v1/retain` | [`TopicRequest`] | [`Changes`] |
//! | `POST /v1/warp` | [`WarpBy`] | [`Changes`] |
//! | `POST /v1/why` | [`Question`] | [`Explanation`] |
//! | `POST /v1/wait/healthy` | [`WaitHealthy`] | [`Waited`] |
//! | `POST /v1/wait/isr` | [`WaitIsr`] | [`Waited`] |
//! | `POST /v1/wait/leader` | [`WaitLeader`] | [`Waited`] |
//! | `POST /v1/wait/high-watermark`, `/v1/wait/log-start` | [`WaitOffset`] | [`Reached`] |
//! | `POST /v1/keep` | | [`Kept`] |
//! | `POST /v1/shutdown` | | [`ShuttingDown`] |
//! | `GET /metrics` | | Prometheus's text format |
//!
//! A `GET` takes its parameters from the query, and a `POST` from a JSON body of at most
//! [`BODY_BYTES_MAX`], where an empty body means `{}`. Unknown fields are errors. A failure is
//! `{"error": …}` holding an [`Error`]. All of this JSON is public: add to it, and rename nothing.

mod client;
mod error;
mod extract;
mod groups;
mod guard;
mod logs;
mod requests;
mod router;
mod views;

use std::io;

use async_trait::async_trait;
use bytes::Bytes;

pub use client::Control;
pub use error::{Error, ErrorKind};
pub use extract::BODY_BYTES_MAX;
pub use groups::*;
pub use guard::loopback_only;
pub use logs::*;
pub use requests::*;
pub use router::router;
pub use views::*;

/// Carries one request to the control API, and its whole answer back.
#[async_trait]
pub trait Transport: Send + Sync {
    /// The request's URI is only a path and a query. [`Control`] sets the time limit.
    async fn send(&self, request: http::Request<Bytes>) -> io::Result<http::Response<Bytes>>;
}
