//! The control API: HTTP and JSON under `/v1`, and its client.
//!
//! `routes.rs` and `faults.rs` declare the operations. A `GET` takes its parameters from the query, and a `POST`
//! from a JSON body of at most [`BODY_BYTES_MAX`], where an empty body means `{}`. Unknown fields are errors. A
//! failure is `{"error": …}` holding an [`Error`]. All of this JSON is public: add to it, and rename nothing.

mod check;
mod client;
mod error;
mod extract;
mod faults;
mod groups;
mod guard;
mod healing;
mod logs;
mod membership;
mod new_record;
mod openapi;
mod operation;
mod records;
mod requests;
mod router;
mod routes;
mod security;
mod snapshots;
mod stream;
mod summary;
mod target;
mod trace;
mod trace_record;
mod transactions;
mod views;

pub use check::*;
pub use client::{Control, Transport};
pub use error::{Error, ErrorKind};
pub use extract::{BODY_BYTES_MAX, Params};
pub use faults::*;
pub use groups::*;
pub use guard::Guard;
pub use healing::*;
pub use logs::*;
pub use membership::*;
pub use new_record::{NewRecord, When};
pub use operation::{Operation, Serve};
pub use records::*;
pub use requests::*;
pub use router::{Supervisor, router};
pub use security::*;
pub use snapshots::*;
pub use summary::*;
pub use target::{BadTarget, Target};
pub use trace::*;
pub use transactions::*;
pub use views::*;
