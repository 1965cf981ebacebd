//! The gRPC contracts, metadata and events that nodes share.

pub mod attach;
pub mod audit;
pub mod convert;
pub mod events;
mod failure;
mod fetch;
pub mod groups;
pub mod launch;
pub mod logs;
pub mod metadata;
pub mod metrics;
pub mod node;
pub mod rpc;
pub mod rules;
pub mod security;
pub mod trace;
pub mod transactions;

pub use failure::{CanFail, ErrorCode};

/// The messages generated from `tercet/v1/*.proto`.
#[expect(clippy::large_enum_variant, reason = "it is generated")]
pub mod pb {
    include!(concat!(env!("OUT_DIR"), "/tercet.v1.rs"));
}
