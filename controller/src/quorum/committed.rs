//! How many entries this controller knows to be committed, so that it has its metadata back as soon as it restarts.

use std::io;
use std::sync::Arc;

use tercet_host::disk::{File, Open};

use super::directory::Directory;
use super::stored::{self, COMMITTED};
use crate::Error;

/// It is overwritten in place and never synced, which spares each commit a sync. A power cut may leave a lower
/// count or a torn one, and the leader then sends the right one.
pub struct CommittedFile(Arc<dyn File>);

impl CommittedFile {
    /// Returns the stored count too.
    pub fn open(directory: &Directory) -> Result<(Self, u64), Error> {
        let (disk, path) = (directory.host.disk(), directory.path(COMMITTED));
        let lines = directory.lines::<String>(COMMITTED)?;
        if lines.is_none() {
            disk.replace(&path, &content(0)).map_err(directory.failed(COMMITTED))?;
        }
        let count = lines.and_then(|lines| lines.first()?.0.parse().ok()).unwrap_or(0);
        let file = disk.open(&path, Open::Write).map_err(directory.failed(COMMITTED))?;
        Ok((Self(file), count))
    }

    pub fn write(&self, count: u64) -> io::Result<()> {
        self.0.write_at(0, &content(count))
    }
}

/// Always of the same length.
fn content(count: u64) -> Vec<u8> {
    [stored::header(COMMITTED), stored::line(&format!("{count:020}"))].concat()
}
