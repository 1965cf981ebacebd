//! The members of a group under the classic protocol, in which one of them assigns the partitions.

mod group;
mod members;
mod rebalance;
mod records;
#[cfg(test)]
mod tests;

pub(crate) use group::millis;
pub use group::{Caller, ClassicGroup};
pub(crate) use rebalance::at_once;
pub use rebalance::{Answer, Join, Joined, Sync, Synced};
pub use records::{GroupMetadataValue, MemberMetadata};

/// Who waits for the group's record to be committed.
pub enum Continuation {
    /// The members of this generation, for their assignments.
    Assignment { generation: i32 },
    /// A static member, for this answer. Before then, the next coordinator would fence its new id.
    Replacement(Joined),
}
