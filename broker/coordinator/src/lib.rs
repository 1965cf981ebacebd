//! Coordinators: state machines whose state is kept in a replicated partition.
//!
//! The [`runtime`] loads the partition, appends to it, waits for the high watermark and keeps timers. A
//! [`runtime::StateMachine`] holds only rules. [`classic`] groups are one, and [`codec`] reads and writes Kafka's records.

pub mod classic;
pub mod codec;
pub mod runtime;
