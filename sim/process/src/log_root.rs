//! A real log root, as the terminal reads it.
//!
//! Each step of a path is opened from the one before and may not be a link, so that nothing put
//! there, even during the walk, leads elsewhere.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};
use tercet_host::disk::{File, Stat};
use tercet_supervisor::LogRoot;

/// Without `NONBLOCK`, opening a FIFO would wait for a writer.
const READING: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

pub struct RealRoot(pub PathBuf);

impl RealRoot {
    fn walk(&self, path: &Path) -> io::Result<fs::File> {
        let root = rustix::fs::open(&self.0, READING | OFlags::DIRECTORY, Mode::empty())?;
        let step = |dir: OwnedFd, name: &OsStr| {
            if !is_plain(&dir, name)? {
                return Err(io::Error::other("it is a link or a special file, which the terminal does not open"));
            }
            Ok(rustix::fs::openat(&dir, name, READING | OFlags::NOFOLLOW, Mode::empty())?)
        };
        path.iter().try_fold(root, step).map(fs::File::from)
    }
}

fn is_plain(dir: &OwnedFd, name: &OsStr) -> io::Result<bool> {
    let kind = FileType::from_raw_mode(rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode);
    Ok(matches!(kind, FileType::RegularFile | FileType::Directory))
}

impl LogRoot for RealRoot {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        let found = match self.walk(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            walked => walked?.metadata()?,
        };
        let modified_ms = found.mtime().saturating_mul(1000).saturating_add(found.mtime_nsec() / 1_000_000);
        let (size, bytes_in_use) = (found.len(), found.len().min(found.blocks() * 512));
        Ok(Some(Stat { is_dir: found.is_dir(), size, bytes_in_use, modified_ms }))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let (dir, mut names) = (OwnedFd::from(self.walk(dir)?), Vec::new());
        for entry in Dir::read_from(&dir)? {
            if let Ok(name) = entry?.file_name().to_str()
                && !matches!(name, "." | "..")
                && is_plain(&dir, name.as_ref()).unwrap_or(false)
            {
                names.push(name.to_owned());
            }
        }
        names.sort();
        Ok(names)
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(ReadOnly(self.walk(path)?)))
    }
}

struct ReadOnly(fs::File);

impl File for ReadOnly {
    fn read_at(&self, position: u64, length: usize) -> io::Result<Bytes> {
        let (mut buffer, mut filled) = (vec![0; length], 0);
        while filled < length {
            match self.0.read_at(&mut buffer[filled..], position + filled as u64)? {
                0 => break,
                read => filled += read,
            }
        }
        buffer.truncate(filled);
        Ok(buffer.into())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }
}
