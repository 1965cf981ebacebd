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
//! DIR/token               for the control API, while that listens beyond loopback or the cluster is secured
//! DIR/security/           the CA, users' certificates and keys, and the login of Tercet's commands
//! DIR/bin/                Kafka's names for the tools, made by `env`
//! DIR/logs/NAME.log       what each process has logged
//! DIR/snapshots/NAME/     a copy of the nodes' files, laid out as here
//! DIR/tercet-created/     which of the files here are Tercet's, and what a restore or reset needs
//! ```

pub mod attach;
mod attach_file;
mod children;
pub mod cluster_file;
mod control_tls;
mod created;
mod described;
pub mod detach;
pub mod dir;
pub mod down;
pub mod env;
pub mod exec;
pub mod exposure;
mod former_ports;
mod http;
mod keys;
pub mod listeners;
mod locks;
mod log_root;
pub mod logging;
pub mod logs;
mod new_topic;
pub mod node;
pub mod options;
mod parts;
pub mod plan;
pub mod ports;
pub mod program;
mod recording_disk;
mod remote;
mod restore;
mod shortcut;
pub mod signals;
mod snapshot;
mod store;
mod supervisor;
mod throwaway;
pub mod token;
mod tool_links;
mod transfer;
mod unrecorded;
pub mod up;
pub mod voters;
pub mod wipe;

use std::io;
use std::path::Path;

pub use dir::ClusterDir;
pub use http::connect;
pub use log_root::RealRoot;
pub use new_topic::TopicSpec;
pub use parts::Parts;
pub use shortcut::host_beside;
use tercet_api::Error;
pub use throwaway::{Shape, Throwaway, throwaway};

/// Says what could not be done to which path.
fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::failed(format!("cannot {action} {}: {error}", path.display()))
}

/// Removes a file, if it is there.
fn remove(path: &Path) -> Result<(), Error> {
    let absent_is_fine = |error: io::Error| if dir::is_absent(&error) { Ok(()) } else { Err(error) };
    std::fs::remove_file(path).or_else(absent_is_fine).map_err(cannot("remove", path))
}
