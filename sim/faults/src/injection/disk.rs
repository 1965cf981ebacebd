//! A disk that can be full, failed or slow under the node's own directory, and notes what is not synced there.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tercet_host::disk::{Descriptors, File, Lock, Open, Space, Stat};
use tercet_host::{Disk, Instant};

use super::unsynced::FileId;
use super::{DiskEffect, DiskFault, Injector};

/// In Linux's words wherever it runs, so that a seed gives one transcript.
pub const DISK_FAILED: &str = "Input/output error (os error 5)";
pub const DISK_FULL: &str = "No space left on device (os error 28)";

pub(super) struct Faulty(pub Arc<Injector>);

struct FaultyFile {
    inner: Arc<dyn File>,
    id: FileId,
    /// Whether a node waits for its writes, and so for a slow disk.
    is_awaited: bool,
    injector: Arc<Injector>,
}

impl Injector {
    fn owns(&self, path: &Path) -> bool {
        path.starts_with(&self.dir)
    }

    /// Whether a change that writes so many bytes may go ahead.
    fn admit(&self, bytes: u64) -> io::Result<()> {
        let (disks, is_frozen) = self.table.read(|table| (table.disks.clone(), table.frozen));
        for DiskFault { id, effect } in disks {
            let refusal = match effect {
                // The node has just woken, and the fault may have been lifted during its pause.
                DiskEffect::Fail | DiskEffect::Full { .. } if is_frozen => continue,
                DiskEffect::Fail => io::Error::other(DISK_FAILED),
                DiskEffect::Full { at_bytes } if bytes > 0 && !self.has_room(bytes, at_bytes) => {
                    io::Error::new(io::ErrorKind::StorageFull, DISK_FULL)
                }
                DiskEffect::Slow { latency_ms } if bytes > 0 => {
                    self.written_at.lock().insert(id, Instant::now() + Duration::from_millis(latency_ms));
                    self.hit(id);
                    continue;
                }
                DiskEffect::Full { .. } | DiskEffect::Slow { .. } => continue,
            };
            self.fatal_hit(id);
            return Err(refusal);
        }
        Ok(())
    }

    fn admit_at(&self, path: &Path) -> io::Result<()> {
        if self.owns(path) { self.admit(0) } else { Ok(()) }
    }

    /// Counts every write as growth, and measures only when that count says no.
    fn has_room(&self, bytes: u64, limit: u64) -> bool {
        let mut used = self.used_bytes.lock();
        let before = used.filter(|used| used + bytes <= limit).unwrap_or_else(|| bytes_under(&*self.disk, &self.dir));
        *used = Some(before + bytes);
        before + bytes <= limit
    }
}

/// What vanishes while it is being measured counts for nothing.
fn bytes_under(disk: &dyn Disk, path: &Path) -> u64 {
    match disk.stat(path) {
        Ok(Some(Stat { is_dir: true, .. })) => {
            disk.list(path).unwrap_or_default().iter().map(|name| bytes_under(disk, &path.join(name))).sum()
        }
        Ok(Some(file)) => file.bytes_in_use,
        Ok(None) | Err(_) => 0,
    }
}

impl Disk for Faulty {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        let injector = &self.0;
        if !injector.owns(path) {
            return injector.disk.open(path, mode);
        }
        if mode != Open::Read {
            injector.admit(0)?;
        }
        let inner = injector.disk.open(path, mode)?;
        let mut unsynced = injector.unsynced.lock();
        let id = unsynced.identify(path);
        if mode == Open::Truncate {
            unsynced.resized(id, 0);
        }
        // A controller notes each commit there, which would otherwise double the time that a commit takes.
        let is_awaited = !path.ends_with(tercet_proto::launch::COMMITTED_FILE);
        Ok(Arc::new(FaultyFile { inner, id, is_awaited, injector: injector.clone() }))
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        self.0.disk.stat(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.0.disk.list(dir)
    }

    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        self.0.admit_at(dir)?;
        self.0.disk.create_dir_all(dir)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.admit_at(to)?;
        self.0.unsynced.lock().rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.0.admit_at(path)?;
        self.0.unsynced.lock().forget(path);
        self.0.disk.remove_file(path)
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        self.0.admit_at(dir)?;
        self.0.disk.remove_dir(dir)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.0.admit_at(dir)?;
        self.0.disk.sync_dir(dir)
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        self.0.disk.lock(path)
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Bytes> {
        self.0.disk.read(path, limit)
    }

    fn descriptors(&self) -> Descriptors {
        self.0.disk.descriptors()
    }

    fn space(&self, path: &Path) -> io::Result<Option<Space>> {
        let injector = &self.0;
        let size = |fault: &DiskFault| match fault.effect {
            DiskEffect::Full { at_bytes } => Some(at_bytes),
            DiskEffect::Fail | DiskEffect::Slow { .. } => None,
        };
        let limit = injector.table.read(|table| table.disks.iter().filter_map(size).min());
        let Some(limit) = limit.filter(|_| injector.owns(path)) else { return injector.disk.space(path) };
        let used = bytes_under(&*injector.disk, &injector.dir);
        Ok(Some(Space { total_bytes: limit.max(used), usable_bytes: limit.saturating_sub(used) }))
    }
}

impl FaultyFile {
    fn resize(&self, size: u64, resize: impl FnOnce(&dyn File) -> io::Result<()>) -> io::Result<()> {
        self.injector.admit(0)?;
        let mut unsynced = self.injector.unsynced.lock();
        unsynced.changing(self.id, &*self.inner)?;
        resize(&*self.inner)?;
        unsynced.resized(self.id, size);
        Ok(())
    }
}

impl File for FaultyFile {
    fn read_at(&self, position: u64, length: usize) -> io::Result<Bytes> {
        self.inner.read_at(position, length)
    }

    fn write_at(&self, position: u64, data: &[u8]) -> io::Result<()> {
        self.injector.admit(if self.is_awaited { data.len() as u64 } else { 0 })?;
        self.injector.unsynced.lock().changing(self.id, &*self.inner)?;
        self.inner.write_at(position, data)
    }

    fn size(&self) -> io::Result<u64> {
        self.inner.size()
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.resize(size, |file| file.set_size(size))
    }

    fn cut_sparing_sent(&self, size: u64) -> io::Result<()> {
        self.resize(size, |file| file.cut_sparing_sent(size))
    }

    fn set_modified_ms(&self, wall_ms: i64) -> io::Result<()> {
        self.injector.admit(0)?;
        self.inner.set_modified_ms(wall_ms)
    }

    fn sync(&self) -> io::Result<()> {
        self.injector.admit(0)?;
        let size = self.inner.size()?;
        self.inner.sync()?;
        self.injector.unsynced.lock().synced(self.id, size, &*self.inner)
    }

    fn begin_sync(&self, bytes: Range<u64>) {
        self.inner.begin_sync(bytes);
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.inner.descriptor()
    }
}
