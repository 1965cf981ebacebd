//! Share groups: the share coordinator, how other brokers reach it, and a leader's sessions and records in flight.

mod coordinator;
mod led;
mod manager;
mod persister;
mod sessions;

pub(crate) use coordinator::{ShareCoordinator, new_topic};
pub(crate) use led::Delivered;
pub(crate) use manager::{FetchLimits, SharePartitionManager};
pub(crate) use persister::{Persister, call_for, end_offsets};
pub(crate) use sessions::SessionKey;
