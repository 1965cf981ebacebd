//! Every request of a client, in a file that outlasts a SIGKILL. Only the clusters of `chaos` have one.
//!
//! Each process writes a file of its own, of `TracedRequest`s that each follow their length. A request is written when
//! it has been read, and again before it is answered.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use prost::Message;
use tercet_host::Host;
use tercet_host::disk::{File, Open};
use tercet_proto::pb::TracedRequest;

pub(crate) struct TraceFile {
    host: Host,
    dir: PathBuf,
    /// With its size. It is made at the first request.
    opened: Mutex<Option<(Arc<dyn File>, u64)>>,
}

impl TraceFile {
    pub fn new(host: &Host, dir: &Path) -> Self {
        Self { host: host.clone(), dir: dir.to_owned(), opened: Mutex::default() }
    }

    pub fn add(&self, request: &TracedRequest) -> io::Result<()> {
        let opened = &mut *self.opened.lock();
        let (file, size) = match opened {
            Some(opened) => opened,
            None => {
                let name = format!("requests-{:016x}", self.host.random_below(u64::MAX));
                self.host.disk().create_dir_all(&self.dir)?;
                opened.insert((self.host.disk().open(&self.dir.join(name), Open::Truncate)?, 0))
            }
        };
        let bytes = request.encode_length_delimited_to_vec();
        file.write_at(*size, &bytes)?;
        *size += bytes.len() as u64;
        Ok(())
    }
}
