//! The operating system's files.

use std::fs;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;

use super::descriptors::{self, Counted};
use crate::disk::{Descriptors, Disk, File, Lock, Open, Space, Stat, too_large};

pub struct LiveDisk;

struct LiveFile {
    file: fs::File,
    _counted: Counted,
}

fn open(path: &Path, mode: Open) -> io::Result<fs::File> {
    let writable = mode != Open::Read;
    fs::File::options().read(true).write(writable).create(writable).truncate(mode == Open::Truncate).open(path)
}

impl Disk for LiveDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(LiveFile { file: open(path, mode)?, _counted: Counted::new() }))
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        match fs::metadata(path) {
            Ok(found) => {
                let modified_ms = super::epoch_ms(found.modified()?);
                let (size, bytes_in_use) = (found.len(), found.len().min(found.blocks() * 512));
                Ok(Some(Stat { is_dir: found.is_dir(), size, bytes_in_use, modified_ms }))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(dir)? {
            // A name that is not UTF-8 is nobody's segment or partition.
            names.extend(entry?.file_name().into_string());
        }
        names.sort();
        Ok(names)
    }

    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        fs::create_dir_all(dir)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        fs::remove_dir(dir)
    }

    fn space(&self, path: &Path) -> io::Result<Option<Space>> {
        let volume = rustix::fs::statvfs(path)?;
        let bytes = |blocks: u64| blocks.saturating_mul(volume.f_frsize);
        Ok(Some(Space { total_bytes: bytes(volume.f_blocks), usable_bytes: bytes(volume.f_bavail) }))
    }

    fn descriptors(&self) -> Descriptors {
        descriptors::now()
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        fs::File::open(if dir.as_os_str().is_empty() { Path::new(".") } else { dir })?.sync_all()
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let file = open(path, Open::Write)?;
        file.try_lock()?;
        Ok(Box::new(file))
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Bytes> {
        let mut content = Vec::new();
        fs::File::open(path)?.take(limit.saturating_add(1)).read_to_end(&mut content)?;
        if content.len() as u64 > limit { Err(too_large(limit)) } else { Ok(content.into()) }
    }
}

impl File for LiveFile {
    fn read_at(&self, position: u64, length: usize) -> io::Result<Bytes> {
        // Reading into spare capacity saves zeroing every byte that is served.
        let mut buffer = Vec::with_capacity(length);
        while buffer.len() < length {
            let at = position + buffer.len() as u64;
            match rustix::io::pread(&self.file, spare_capacity(&mut buffer), at) {
                Ok(0) => break,
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        buffer.truncate(length);
        Ok(buffer.into())
    }

    fn write_at(&self, position: u64, data: &[u8]) -> io::Result<()> {
        self.file.write_all_at(data, position)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.file.set_len(size)
    }

    fn set_modified_ms(&self, wall_ms: i64) -> io::Result<()> {
        self.file.set_modified(UNIX_EPOCH + Duration::from_millis(wall_ms.max(0) as u64))
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    #[cfg(target_os = "linux")]
    fn begin_sync(&self, bytes: std::ops::Range<u64>) {
        // Linux starts writing the dirty pages, and keeps them, since they are not clean yet.
        let length = std::num::NonZeroU64::new(bytes.end - bytes.start);
        let _ = rustix::fs::fadvise(&self.file, bytes.start, length, rustix::fs::Advice::DontNeed);
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.file.as_fd())
    }
}
