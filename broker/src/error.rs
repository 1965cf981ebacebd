use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tercet_host::Address;
use tercet_ids::BrokerId;
use tercet_log::LogError;
use tercet_proto::convert::BadMessage;

/// Why a broker could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {source}; free the port or choose another")]
    Listen { address: Address, source: io::Error },

    #[error("{0}")]
    Listener(String),

    #[error(transparent)]
    Log(#[from] LogError),

    #[error("{} belongs to {owner}; give this broker a directory of its own", root.display())]
    NotOurs { root: PathBuf, owner: String },

    #[error("the controllers belong to another cluster ({0}); name the right ones, or use a new directory")]
    OtherCluster(String),

    #[error(
        "the controllers do not have the metadata of the logs in {}, which are left as they are; their directories \
         must have been lost, so restore those, or give this broker a new directory",
        root.display()
    )]
    MetadataLost { root: PathBuf },

    #[error("another broker {id} is running at {address}; stop it, or give this one another id")]
    IdTaken { id: BrokerId, address: Address },

    #[error("could not register within {waited:?}: {reason}")]
    NotRegistered { waited: Duration, reason: String },

    #[error("the controllers sent metadata that this broker cannot read: {0}")]
    Metadata(#[from] BadMessage),

    #[error("the log root failed, so the broker stops, as Kafka's would: {0}")]
    DiskFailed(String),
}
