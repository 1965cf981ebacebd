//! Coordinators: state machines whose state is kept in a replicated partition.
//!
//! The [`runtime`] loads the partition, appends to it, waits for the high watermark and keeps timers. A
//! [`runtime::StateMachine`] holds only rules. A [`group`] is one, with members of the [`classic`] protocol or of a
//! [`modern`] one: [`consumer`], [`share`] or [`streams`]. A [`transaction`]al id is another, and so is a share group's
//! state in one partition. [`codec`] reads and writes Kafka's records.

pub mod classic;
pub mod codec;
pub mod consumer;
pub mod group;
pub mod modern;
pub mod runtime;
pub mod share;
pub mod streams;
mod tally;
pub mod transaction;

/// The longest id or name. Kafka's records have room for 32,767 bytes, and a member's id adds 37 to its client's.
pub const TEXT_BYTES_MAX: usize = 32_000;
