//! What a supervisor can ask of a node that it did not start.

use std::path::PathBuf;

use bytes::Bytes;
use tercet_host::disk::Stat;

use crate::convert::wrapper;
use crate::launch::NodeConfig;
use crate::{message, method, oneof, pb};

/// The most that one [`FileRequest`] returns.
pub const READ_BYTES_MAX: usize = 1 << 20;

/// Asks a node for its configuration.
pub struct ConfigRequest {}

method!(ConfigRequest => NodeConfig, as pb::ConfigRequest);
message!(ConfigRequest as pb::ConfigRequest {});
wrapper!(NodeConfig as pb::ConfigResponse { config });

pub struct FileRequest {
    pub in_journal: bool,
    /// From the log root, or from the journal's directory.
    pub path: PathBuf,
    pub wanted: Wanted,
}

pub enum Wanted {
    Stat,
    Names,
    Content { position: u64, length: usize },
}

pub enum Found {
    Stat(Stat),
    Names(Vec<String>),
    Content(Bytes),
    Nothing,
    Failure(String),
}

method!(FileRequest => Found, as pb::FileRequest);
message!(FileRequest as pb::FileRequest { in_journal, path, wanted });
oneof!(Wanted as pb::file_request::Wanted { Stat, Names, Content { position, length } in pb::FileRange });
wrapper!(Found as pb::FileResponse { found });
oneof!(Found as pb::file_response::Found { Stat(stat), Names(names), Content(bytes), Nothing, Failure(why) });
message!(Stat as pb::FileStat { is_dir, size, bytes_in_use, modified_ms });
