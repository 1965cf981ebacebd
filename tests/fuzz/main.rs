//! Seeded mutation fuzzing of everything that parses bytes from a client, a disk or a person.
//!
//! A target must not panic, nor ask for memory out of proportion to its input. `cargo test` gives each
//! a fixed, short run, and `tests/fuzz/run` a long one that coverage guides.

// Every file here is a test, but clippy knows that only of the functions marked so.
#![allow(clippy::unwrap_used)]

mod allocator;
mod batch;
mod coordinators;
mod coverage;
mod engine;
mod files;
mod request;
mod security;
mod typed;
