//! The ids, epochs and offsets that nodes share.
//!
//! Each kind of number has its own type, so that a leader epoch cannot stand in for a producer
//! epoch. The wire's `-1` becomes `None` on arrival, through `from_wire`.

mod numbers;
mod partition;
mod uuid;
mod warps;

pub use numbers::{
    BrokerEpoch, BrokerId, ControllerId, LeaderEpoch, Offset, PartitionEpoch, ProducerEpoch, ProducerId,
};
pub use partition::{BadPartitionName, TopicPartition};
pub use uuid::{BadUuid, Uuid};
pub use warps::{Warp, Warps};
