//! A throw-away Tercet cluster for each test, with faults as guards.
//!
//! A method that fails panics with the cluster's own message, as an assertion does. [`Cluster::try_start`],
//! [`Cluster::get`] and [`Cluster::post`] return an [`Error`] instead.
//!
//! A target is `3`, `"broker-3"`, `"controller-2"`, `"controller"`, `"leader:orders-0"`, `"follower:orders-0"`,
//! `"followers:orders-0"`, `"coordinator:GROUP"` or `"transaction-coordinator:ID"`. A partition is `"orders-0"`.

mod cluster;
mod error;
mod faults;
mod security;
mod trace;
mod waits;

pub use cluster::{Cluster, Topic};
pub use error::Error;
pub use faults::{Fault, Rule};
pub use serde_json::{Value, json};
pub use waits::CheckReport;

/// A broker's `node.id`.
pub type BrokerId = i32;
