//! Share groups (KIP-932), whose members take records from a partition as from a queue.
//!
//! Three brokers may be involved. The group's coordinator keeps its members ([`Share`]). Each partition's leader hands
//! out its records under locks ([`SharePartition`]). The share coordinator stores which of them are finished
//! ([`StoredState`]), so that the next leader does not hand those out again.

mod group;
mod partition;
mod records;
mod state;
#[cfg(test)]
mod tests;

pub use group::{Heartbeat, Initialization, Share};
pub use partition::{Acknowledgement, Acquired, LogBatch, SharePartition, StateWrite, Wanted};
pub use state::{ShareKey, StateRecord, StoredState};

use crate::modern;

pub(crate) type ShareGroup = modern::ModernGroup<Share>;
pub type Stored = modern::Stored<Share>;
