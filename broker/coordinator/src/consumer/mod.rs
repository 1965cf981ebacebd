//! The members of a group under the consumer protocol (KIP-848).

mod classic_members;
mod embedded;
mod group;
mod heartbeat;
mod migration;
mod records;
mod regex;

pub(crate) use embedded::read_assignment;
pub use group::Consumer;
pub use heartbeat::Heartbeat;
pub use records::Member;

use crate::modern::{self, Partition};

pub(crate) type ConsumerGroup = modern::ModernGroup<Consumer>;
pub type Stored = modern::Stored<Consumer>;
type Assignment = modern::Assignment<Partition>;

/// What classic consumers call their protocol.
pub const PROTOCOL_TYPE: &str = "consumer";
/// The epoch of a static member that has left, and keeps its partitions for its successor.
const AWAY: i32 = -2;
