//! A whole cluster on virtual time, the scenarios that are played on one, and seeded runs of random faults.

pub mod cluster;
pub mod scenario;
pub mod simulation;
