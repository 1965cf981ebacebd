//! A throw-away Tercet cluster for each test, with faults as guards.
//!
//! A method that fails panics with the cluster's own message, as an assertion does. [`Cluster::try_start`],
//! [`Cluster::get`] and [`Cluster::post`] return an [`Error`] instead.
//!
//! A target is `3`, `"broker-3"`, `"controller-2"`, `"controller"`, `"leader:orders-0"`, `"follower:orders-0"`,
//! `"followers:orders-0"`, `"rack:NAME"`, `"coordinator:GROUP"` or `"transaction-coordinator:ID"`; or a list of them,
//! as in `"1,2"`. A partition is `"orders-0"`.

mod brokers;
mod cluster;
mod error;
mod faults;
mod options;
mod records;
mod rule;
mod security;
mod snapshots;
mod trace;
mod waits;

pub use cluster::{Cluster, Topic};
pub use error::Error;
pub use faults::Fault;
pub use options::Opt;
pub use records::Record;
pub use rule::Rule;
pub use serde_json::{Value, json};
pub use snapshots::Shared;
pub use waits::CheckReport;

/// A broker's `node.id`.
pub type BrokerId = i32;
