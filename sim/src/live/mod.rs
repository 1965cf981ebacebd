//! A cluster of real processes, and the commands that only such a cluster has.
//!
//! ```text
//! DIR/cluster.json        ids, ports and settings, kept from one `up` to the next
//! DIR/attached.json       in its place, while a supervisor is attached to nodes that others started
//! DIR/supervisor.lock     locked for as long as the supervisor runs
//! DIR/nodes.lock          locked for as long as any of its nodes runs
//! DIR/broker-N/           a log root, as Kafka's
//! DIR/controller-N/       a Raft log and snapshot
//! DIR/notes/NODE/         what it has acknowledged, and what it has not synced
//! DIR/token               for the control API, while that listens beyond loopback
//! DIR/bin/                Kafka's names for the tools, made by `env`
//! DIR/logs/NAME.log       what each process has logged
//! DIR/tercet-created/     which of the files here are Tercet's
//! ```

pub mod alone;
pub mod attach;
mod children;
mod cluster_file;
mod created;
pub mod demo;
mod detach;
mod dir;
pub mod down;
pub mod env;
mod exposure;
mod former_ports;
mod hangup;
mod http;
mod locks;
mod log_root;
mod logging;
pub mod node;
mod options;
pub(crate) mod out_file;
mod plan;
pub mod play;
mod ports;
mod recording_disk;
pub mod shell;
mod shortcut;
mod signals;
mod supervisor;
mod throwaway;
mod token;
mod unrecorded;
pub mod up;
mod voters;
mod wipe;

use std::io;
use std::path::Path;

pub use dir::ClusterDir;
pub use hangup::while_read;
pub use http::connect;
pub(crate) use log_root::RealRoot;
pub use shortcut::host_beside;
pub(crate) use throwaway::throwaway;

use crate::control::Error;

/// Says what could not be done to which path.
fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::failed(format!("cannot {action} {}: {error}", path.display()))
}

/// Removes a file, if it is there.
fn remove(path: &Path) -> Result<(), Error> {
    let absent_is_fine = |error: io::Error| if dir::is_absent(&error) { Ok(()) } else { Err(error) };
    std::fs::remove_file(path).or_else(absent_is_fine).map_err(cannot("remove", path))
}
