//! The commands that act on a running cluster, and the built-in terminal. Both run alike on any host.

pub mod commands;
pub mod out_file;
pub mod terminal;
