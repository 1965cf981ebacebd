//! Seeded mutation fuzzing of everything that parses bytes from a client or a disk.
//!
//! A target must not panic, nor ask for memory out of proportion to its input. `cargo test` gives each
//! a fixed, short run. For a long one:
//!
//! ```text
//! FUZZ_SECONDS=600 FUZZ_SEED=$RANDOM cargo test -p tercet-log --test fuzz -- --nocapture
//! ```

// Every file here is a test, but clippy knows that only of the functions marked so.
#![allow(clippy::unwrap_used)]

mod allocator;
mod batch;
mod engine;
mod files;
mod request;
