//! The members of a group under the consumer protocol (KIP-848), in which the coordinator assigns the partitions.
//!
//! ```text
//! a subscription or topic changes ─▶ group epoch ─▶ target assignment ─▶ each member's own assignment and epoch
//!                                        (Assigning)              (Reconciling)
//! ```
//!
//! All of it is stored, so a failover changes nothing. A request is judged by what has been written, and answered
//! when that is committed.

mod assignors;
mod classic_members;
mod commits;
mod embedded;
mod group;
mod heartbeat;
mod migration;
mod reconcile;
mod records;
mod regex;
mod stored;

pub(crate) use group::ConsumerGroup;
pub use heartbeat::{Heard, Heartbeat, Refusal};
pub use records::{Change, Member};
pub use stored::{Assignment, Partition, Partitions, State, Stored};

/// What classic consumers call their protocol.
pub const PROTOCOL_TYPE: &str = "consumer";
