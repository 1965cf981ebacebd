//! A broker's files, as the terminal reads them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tercet_host::Disk;
use tercet_host::disk::{File, Open, Stat};

/// A broker's files, for reading. Paths are relative and have no `..`, and no link may be followed.
pub trait LogRoot: Send + Sync {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>>;
    /// Sorted.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;
}

/// A log root on a disk that shows no links: a virtual one, or another host's.
pub struct VirtualRoot {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
}

impl LogRoot for VirtualRoot {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        self.disk.stat(&self.path.join(path))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.disk.list(&self.path.join(dir))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.disk.open(&self.path.join(path), Open::Read)
    }
}
