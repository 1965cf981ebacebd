//! Notes each write before it is acknowledged, so that `check` can tell later whether it was lost.
//!
//! An entry reaches the page cache, which outlasts a SIGKILL. A journal that cannot be written never
//! fails a produce: it is marked as incomplete.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::disk::{File, Open};
use tercet_host::{Disk, Host};
use tercet_proto::audit::{ACK_BYTES, Ack, JOURNAL_FILE_BYTES_MAX, JOURNAL_HEADER, journal_file, journal_files};

pub(crate) struct Journal {
    disk: Arc<dyn Disk>,
    dir: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The newest file, and where its next entry goes.
    open: Option<(Arc<dyn File>, u64)>,
    lost_entries: bool,
}

impl Journal {
    pub fn new(host: &Host, dir: Option<PathBuf>) -> Self {
        Self { disk: host.disk().clone(), dir, state: Mutex::default() }
    }

    pub fn note(&self, acks: &[Ack]) {
        let Some(dir) = self.dir.as_ref().filter(|_| !acks.is_empty()) else { return };
        let mut entries = Vec::with_capacity(acks.len() * ACK_BYTES);
        acks.iter().for_each(|ack| ack.put(&mut entries));
        let state = &mut *self.state.lock();
        if let Err(error) = self.write(dir, state, &entries) {
            if !state.lost_entries {
                tracing::warn!("cannot note acknowledged writes in {}: {error}", dir.display());
            }
            state.lost_entries = true;
        }
    }

    fn write(&self, dir: &Path, state: &mut State, entries: &[u8]) -> io::Result<()> {
        let (file, end) = match state.open.take().filter(|(_, end)| *end < JOURNAL_FILE_BYTES_MAX) {
            Some(open) => open,
            None => self.open(dir, state.lost_entries)?,
        };
        file.write_at(end, entries)?;
        *state = State { open: Some((file, end + entries.len() as u64)), lost_entries: false };
        Ok(())
    }

    /// Goes on with the newest file if it has room. Skipping a number tells readers of a gap.
    fn open(&self, dir: &Path, after_a_gap: bool) -> io::Result<(Arc<dyn File>, u64)> {
        self.disk.create_dir_all(dir)?;
        let (numbers, header) = (journal_files(&*self.disk, dir)?, JOURNAL_HEADER.len() as u64);
        if let Some(&newest) = numbers.last().filter(|_| !after_a_gap) {
            let file = self.disk.open(&journal_file(dir, newest), Open::Write)?;
            let size = file.size()?;
            if (header..JOURNAL_FILE_BYTES_MAX).contains(&size) {
                return Ok((file, size - (size - header) % ACK_BYTES as u64));
            }
        }
        for &old in numbers.iter().rev().skip(1) {
            self.disk.remove_file(&journal_file(dir, old))?;
        }
        let number = numbers.last().map_or(0, |newest| newest + 1) + u64::from(after_a_gap);
        let file = self.disk.open(&journal_file(dir, number), Open::Truncate)?;
        file.write_at(0, JOURNAL_HEADER)?;
        Ok((file, header))
    }
}
