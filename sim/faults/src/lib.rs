//! What each fault is, which are in force, and the wrappers that apply link and disk faults to a host.
//!
//! Stalls, rules and the faults of security are applied by the broker, from the tables in `tercet_proto`.

mod in_force;
pub mod injection;
mod kind;
mod security;

pub use in_force::{FAULTS_MAX, FaultTable, RULES_MAX, TooManyFaults, Wanted};
pub use kind::{CLIENTS, DiskMode, Fault, FaultKind, Link, RuleSpec, Side};
pub use security::{CertificateFlaw, Denial, QuotaSpec};
