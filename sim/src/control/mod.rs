//! The control API: HTTP and JSON under `/v1`, and its client.
//!
//! `router.rs` lists the routes, and `/openapi.json` is generated from that list and these types.
//! A `GET` takes its parameters from the query, and a `POST` from a JSON body of at most
//! [`BODY_BYTES_MAX`], where an empty body means `{}`. Unknown fields are errors. A failure is
//! `{"error": …}` holding an [`Error`]. All of this JSON is public: add to it, and rename nothing.

mod check;
mod client;
mod error;
mod extract;
mod faults;
mod groups;
mod guard;
mod logs;
mod requests;
mod router;
mod routes;
mod stream;
mod summary;
mod views;

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
pub use check::*;
pub use client::Control;
pub use error::{Error, ErrorKind};
pub use extract::BODY_BYTES_MAX;
pub(crate) use extract::Params;
pub use faults::*;
pub use groups::*;
pub use guard::Guard;
pub use logs::*;
pub use requests::*;
pub use router::router;
pub use summary::*;
pub use views::*;

/// Carries one request to the control API, and its whole answer back.
#[async_trait]
pub trait Transport: Send + Sync {
    /// The request's URI is only a path and a query. [`Control`] sets the time limit.
    async fn send(&self, request: http::Request<Bytes>) -> io::Result<http::Response<Bytes>>;
}
