use std::io;
use std::path::PathBuf;

use tercet_host::Address;
use tercet_ids::{ControllerId, Uuid};

/// Why a controller could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("controller {0} is not among the controllers it was given; add it to the list")]
    NotAVoter(ControllerId),

    #[error("cannot listen on {address}: {source}; free the port or choose another")]
    Listen { address: Address, source: io::Error },

    #[error("another process is using {}; stop it, or give this controller a directory of its own", dir.display())]
    InUse { dir: PathBuf },

    #[error("{} belongs to {owner}; give this controller a directory of its own", dir.display())]
    NotOurs { dir: PathBuf, owner: String },

    #[error(
        "the controller in {} is of cluster {ours}, but most controllers belong to {theirs}; correct the cluster id or \
         the list of controllers, or use a new directory",
        dir.display()
    )]
    OtherCluster { dir: PathBuf, ours: Uuid, theirs: Uuid },

    #[error(
        "most controllers began a new metadata log while the one in {} was away, so their directories must have been \
         lost; to go on with this one's metadata, stop the cluster and put its files vote, log and snapshot into new \
         directories for the others; to give that metadata up, move this directory away",
        dir.display()
    )]
    OtherLog { dir: PathBuf },

    #[error("a later Tercet wrote {} in version {version}; run that one, or use a new directory", path.display())]
    LaterVersion { path: PathBuf, version: u32 },

    #[error("{} holds a quorum of controllers {stored}; start with those, or in a new directory", dir.display())]
    OtherVoters { dir: PathBuf, stored: String },

    #[error("cannot use {}: {source}; check its permissions and the space on its disk", path.display())]
    Disk { path: PathBuf, source: io::Error },

    #[error(
        "cannot read {}: {fault}; if the other controllers are whole, move this one's directory away and they \
         will fill a new one",
        path.display()
    )]
    Unreadable { path: PathBuf, fault: String },

    #[error("the controller.quorum timeouts do not fit together ({0}); raise them")]
    Timing(String),

    #[error("this controller's part in the quorum failed: {0}")]
    Quorum(String),
}
