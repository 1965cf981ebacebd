//! Whole-cluster tests, as one binary so that they are linked once.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod aimed_rules;
mod bad_frames;
mod bad_input;
mod chaos;
mod compacted_losses;
mod control_api;
mod damage;
mod demo;
mod determinism;
mod disks;
mod emptied_controllers;
mod env;
mod events;
mod exec;
mod existing_topics;
mod failover;
mod faults;
mod groups;
mod healing;
mod joined_brokers;
mod labs;
mod late_requests;
mod links;
mod load;
mod log_roots;
mod logs;
mod metrics;
mod own_files;
mod quorum;
mod request_cost;
mod rules;
mod scenarios;
mod shared_directories;
mod short_waits;
mod simulations;
mod standalone;
mod supervisor;
mod support;
mod terminal;
mod trace;
mod transactions;
mod upgrade;
mod verdicts;
