//! Files and directories.
//!
//! Calls return when the page cache has the data, as Kafka's do. Only [`File::sync`] and
//! [`Disk::sync_dir`] make anything outlast a power cut, and only they are slow enough to be worth
//! [`Host::unblock`](crate::Host::unblock).

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>>;

    /// `None` if nothing is there.
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>>;

    /// The names in a directory, sorted.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    fn create_dir_all(&self, dir: &Path) -> io::Result<()>;

    /// Moves a file or directory, replacing a file at `to`. Open files stay usable.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Unlinks a file. If it is open, it stays usable.
    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// Removes a directory, which must be empty.
    fn remove_dir(&self, dir: &Path) -> io::Result<()>;

    /// Makes the creations, renames and removals in `dir` outlast a power cut.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// Creates `path` if need be and holds it against other processes until the result is dropped.
    /// Fails with [`io::ErrorKind::WouldBlock`] if another holds it.
    fn lock(&self, path: &Path) -> io::Result<Lock>;

    /// The whole of a small file. It may be a pipe, such as `/dev/stdin`.
    /// Fails with [`io::ErrorKind::FileTooLarge`] beyond `limit` bytes.
    fn read(&self, path: &Path, limit: u64) -> io::Result<Bytes> {
        let file = self.open(path, Open::Read)?;
        let size = file.size()?;
        if size > limit {
            return Err(too_large(limit));
        }
        file.read_at(0, size as usize)
    }

    /// Replaces a small file so that a power cut leaves either the old content or the new.
    fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let staged = with_suffix(path, ".tmp");
        let file = self.open(&staged, Open::Truncate)?;
        file.write_at(0, content)?;
        file.sync()?;
        self.rename(&staged, path)?;
        path.parent().map_or(Ok(()), |dir| self.sync_dir(dir))
    }

    /// As [`Disk::create_dir_all`], and what it creates outlasts a power cut.
    fn create_dir_synced(&self, dir: &Path) -> io::Result<()> {
        let named = |path: &&Path| !path.as_os_str().is_empty();
        let missing = dir.ancestors().filter(named).take_while(|path| !self.exists(path).unwrap_or(true)).count();
        self.create_dir_all(dir)?;
        let mut parents = dir.ancestors().skip(1).take(missing);
        parents.try_for_each(|parent| self.sync_dir(if named(&parent) { parent } else { Path::new(".") }))
    }

    /// The size of the volume that holds `path` and the room left on it, if it has a size.
    fn space(&self, _path: &Path) -> io::Result<Option<Space>> {
        Ok(None)
    }

    fn descriptors(&self) -> Descriptors {
        Descriptors { limit: u64::MAX, files: 0 }
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(self.stat(path)?.is_some())
    }
}

/// One that can only be read needs just `read_at` and `size`.
pub trait File: Send + Sync {
    /// Up to `length` bytes from `position`; fewer only at the end of the file.
    /// It may allocate `length` bytes, so check a length that came from outside first.
    fn read_at(&self, position: u64, length: usize) -> io::Result<Bytes>;

    /// Writes all of `data`. After an error, any part of it may have been written.
    fn write_at(&self, _position: u64, _data: &[u8]) -> io::Result<()> {
        read_only()
    }

    fn size(&self) -> io::Result<u64>;

    /// Cuts the file, or grows it with a hole that reads as zeros and takes no space.
    fn set_size(&self, _size: u64) -> io::Result<()> {
        read_only()
    }

    /// Shortens the file without changing what [`Stream::poll_send_file`](crate::net::Stream::poll_send_file) has
    /// sent from it. A crash meanwhile may lose the bytes that [`rewritten_by_cut`] names, so save them first.
    ///
    /// What a peer has yet to take from its socket is still the file's pages, and a cut through one would zero
    /// it there too. Whole pages are only let go of, so the last is dropped and written anew.
    fn cut_sparing_sent(&self, size: u64) -> io::Result<()> {
        let start = rewritten_by_cut(size).start;
        let kept = self.read_at(start, (size - start) as usize)?;
        self.set_size(start)?;
        self.write_at(start, &kept)
    }

    fn set_modified_ms(&self, _wall_ms: i64) -> io::Result<()> {
        read_only()
    }

    /// Makes what has been written outlast a power cut.
    fn sync(&self) -> io::Result<()> {
        read_only()
    }

    /// Starts writing these bytes to the disk, so that a later [`File::sync`] has less to wait for. It promises nothing.
    fn begin_sync(&self, _bytes: Range<u64>) {}

    /// The operating system's name for it, if it has one.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// For reading. The file must exist.
    Read,
    /// For reading and writing, created if missing.
    Write,
    /// As `Write`, and emptied.
    Truncate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub is_dir: bool,
    pub size: u64,
    /// Less than `size` for a sparse file.
    pub bytes_in_use: u64,
    pub modified_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total_bytes: u64,
    pub usable_bytes: u64,
}

/// A process's file descriptors. Half are for files and half for clients, so that neither starves the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptors {
    pub limit: u64,
    /// How many [`File`]s are open.
    pub files: u64,
}

impl Descriptors {
    /// For other nodes, and for files that are open only for a moment.
    const RESERVED: u64 = 64;
    /// The least with which a cluster of any shape starts and serves.
    pub const NEEDED: u64 = 256;

    /// If not, a file must be opened for each use, which is only slower.
    pub fn can_hold_a_file(self) -> bool {
        self.files < self.limit / 2
    }

    pub fn clients_max(self) -> usize {
        usize::try_from((self.limit / 2).saturating_sub(Self::RESERVED)).unwrap_or(usize::MAX)
    }

    pub fn advice(self) -> String {
        format!(
            "the hard limit on open files is {}; raise it to 65536 and start again: `ulimit -Hn 65536` as root, nofile \
             in /etc/security/limits.conf, LimitNOFILE= for systemd, or --ulimit nofile=65536 for Docker",
            self.limit
        )
    }
}

/// Held for as long as the lock is wanted.
pub type Lock = Box<dyn Send + Sync>;

/// The bytes that [`File::cut_sparing_sent`] removes and writes again when it shortens a file to `size`.
pub fn rewritten_by_cut(size: u64) -> Range<u64> {
    /// The largest unit of the page cache.
    const FOLIO_BYTES: u64 = 2 << 20;
    size - size % FOLIO_BYTES..size
}

/// `path` with `suffix` after its whole name: `a.log` and `.deleted` give `a.log.deleted`.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// What a disk or file that can only be read answers to a change.
pub fn read_only<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::ReadOnlyFilesystem, "the terminal writes no files"))
}

pub(crate) fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("the file is larger than the limit of {limit} bytes"))
}
