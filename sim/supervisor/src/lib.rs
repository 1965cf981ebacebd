//! A running cluster: its nodes, the faults in force, waits, events and metrics.
//!
//! It is not on the data path, and knows of a node only what the node's gRPC port tells it and what its files
//! show. Every call to a node has a time limit, so one that hangs delays a view but never blocks it. It runs on
//! any host: [`Processes`] is the only part that differs between them.

mod backoff;
mod cluster;
mod contents;
mod layout;
mod log_root;
mod processes;
pub mod security;
mod store;

pub use cluster::{Cluster, Frame, Monitor, News, describe_broker};
pub use contents::{Contents, Misfit, Origin, SeededTopic};
pub use layout::{BROKER_ID_MAX, BROKERS_MAX, CONTROLLERS_MAX, Layout, Members, rack_in_turn};
pub use log_root::{LogRoot, VirtualRoot};
pub use processes::{Exit, Process, Processes};
pub use store::Store;
