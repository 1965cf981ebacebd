//! The names of a replica's files, and access to them with errors that say which one failed.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use tercet_host::disk::{File, Open, with_suffix};
use tercet_host::{Disk, Region};
use tercet_ids::Offset;

use crate::error::{IoContext, LogError};

pub const LOG: &str = ".log";
pub const INDEX: &str = ".index";
pub const TIME_INDEX: &str = ".timeindex";
pub const TXN_INDEX: &str = ".txnindex";
pub const SNAPSHOT: &str = ".snapshot";
/// Follows the whole name of a file that awaits unlinking.
pub const DELETED: &str = ".deleted";
/// Follows the whole name of a file that a cleaner is still writing.
pub const CLEANED: &str = ".cleaned";
/// Follows the whole name of a cleaned file that is about to replace its originals.
pub const SWAP: &str = ".swap";
pub const LEADER_EPOCHS: &str = "leader-epoch-checkpoint";
pub const PARTITION_METADATA: &str = "partition.metadata";
/// Not Kafka's, which ignores it.
pub const CLEANER_MEMORY: &str = "tercet-cleaner-memory";
/// Not Kafka's. It is there while a cut may not have reached the disk, and holds what finishes the cut.
pub const CUTTING: &str = "tercet-cutting";
/// Not Kafka's. It says that a broker made this `-stray` directory of a replica of its own.
pub const STRAY_MARK: &str = "tercet-stray";

const STAGED: &str = ".tmp";
const OFFSET_DIGITS: usize = 20;
/// Bounds the files that are read whole. It is room for five million producers.
const WHOLE_FILE_BYTES_MAX: u64 = 256 << 20;

/// `00000000000000000004.log` for 4 and [`LOG`].
pub fn name(offset: Offset, suffix: &str) -> String {
    format!("{:0OFFSET_DIGITS$}{suffix}", offset.0)
}

/// The reverse of [`name`]. The suffix is all that follows the digits, such as `.log.deleted`.
pub fn parse_name(name: &str) -> Option<(Offset, &str)> {
    let (digits, suffix) = name.split_at_checked(OFFSET_DIGITS)?;
    let offset = digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())??;
    Some((offset, suffix))
}

/// Whether a log could have created a file of this name.
pub fn is_ours(name: &str) -> bool {
    let name = [DELETED, CLEANED, SWAP, STAGED].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    match parse_name(name) {
        Some((_, suffix)) => [LOG, INDEX, TIME_INDEX, TXN_INDEX, SNAPSHOT].contains(&suffix),
        None => [LEADER_EPOCHS, PARTITION_METADATA, CLEANER_MEMORY, CUTTING, STRAY_MARK].contains(&name),
    }
}

/// A file that may or may not exist. It takes a descriptor only between [`Self::hold`] and
/// [`Self::release`], so sealed segments and idle partitions cost none.
#[derive(Clone)]
pub(crate) struct LazyFile {
    disk: Arc<dyn Disk>,
    path: Arc<Path>,
    held: Option<Arc<dyn File>>,
}

impl LazyFile {
    pub fn new(disk: &Arc<dyn Disk>, path: PathBuf) -> Self {
        Self { disk: disk.clone(), path: path.into(), held: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self::new(&self.disk, with_suffix(&self.path, suffix))
    }

    /// Keeps the file open for writing, if a descriptor can be spared.
    pub fn hold(&mut self) -> Result<(), LogError> {
        if self.held.is_none() && self.disk.descriptors().can_hold_a_file() {
            self.held = Some(self.open(Open::Write)?);
        }
        Ok(())
    }

    pub fn release(&mut self) {
        self.held = None;
    }

    /// A copy that stays open for a series of reads.
    pub fn reader(&self) -> Result<Self, LogError> {
        Ok(Self { held: Some(self.open(Open::Read)?), ..self.clone() })
    }

    fn open(&self, mode: Open) -> Result<Arc<dyn File>, LogError> {
        match &self.held {
            Some(file) => Ok(file.clone()),
            None => self.disk.open(&self.path, mode).during("open", &self.path),
        }
    }

    /// `None` if the file is missing.
    pub fn size(&self) -> Result<Option<u64>, LogError> {
        Ok(self.disk.stat(&self.path).during("inspect", &self.path)?.map(|stat| stat.size))
    }

    /// Less than the size, for a sparse file.
    pub fn bytes_in_use(&self) -> Result<u64, LogError> {
        Ok(self.disk.stat(&self.path).during("inspect", &self.path)?.map_or(0, |stat| stat.bytes_in_use))
    }

    /// The size of the file that is held open, which may have lost its name.
    pub fn open_size(&self) -> Result<u64, LogError> {
        self.open(Open::Read)?.size().during("inspect", &self.path)
    }

    pub fn region(&self, position: u64, length: usize, is_recalled: Arc<AtomicBool>) -> Result<Region, LogError> {
        Ok(Region { file: self.open(Open::Read)?, position, length, is_recalled })
    }

    /// `None` if the file is missing.
    pub fn modified_ms(&self) -> Result<Option<i64>, LogError> {
        Ok(self.disk.stat(&self.path).during("inspect", &self.path)?.map(|stat| stat.modified_ms))
    }

    pub fn set_modified_ms(&self, wall_ms: i64) -> Result<(), LogError> {
        self.open(Open::Write)?.set_modified_ms(wall_ms).during("date", &self.path)
    }

    pub fn read_at(&self, position: u64, length: usize) -> Result<Bytes, LogError> {
        self.open(Open::Read)?.read_at(position, length).during("read", &self.path)
    }

    /// `None` if the file is missing.
    pub fn read_whole(&self) -> Result<Option<Bytes>, LogError> {
        read_whole(&*self.disk, &self.path)
    }

    pub fn write_at(&self, position: u64, data: &[u8]) -> Result<(), LogError> {
        self.open(Open::Write)?.write_at(position, data).during("write", &self.path)
    }

    pub fn set_size(&self, size: u64) -> Result<(), LogError> {
        self.open(Open::Write)?.set_size(size).during("resize", &self.path)
    }

    pub fn cut_sparing_sent(&self, size: u64) -> Result<(), LogError> {
        self.open(Open::Write)?.cut_sparing_sent(size).during("resize", &self.path)
    }

    /// Makes `content` the whole file, in place and without syncing.
    pub fn overwrite(&self, content: &[u8]) -> Result<(), LogError> {
        let file = self.disk.open(&self.path, Open::Truncate).during("create", &self.path)?;
        if content.is_empty() { Ok(()) } else { file.write_at(0, content).during("write", &self.path) }
    }

    /// As [`Self::overwrite`], but a kill leaves the old content or the new. A power cut may leave neither.
    pub fn replace(&self, content: &[u8]) -> Result<(), LogError> {
        let staged = self.with_suffix(STAGED);
        staged.overwrite(content)?;
        self.disk.rename(&staged.path, &self.path).during("replace", &self.path)
    }

    /// Syncs the file, if it exists.
    pub fn sync(&self) -> Result<(), LogError> {
        let file = self.disk.open(&self.path, Open::Read).if_present().during("open", &self.path)?;
        file.map_or(Ok(()), |file| file.sync().during("sync", &self.path))
    }

    pub fn begin_sync(&self, bytes: Range<u64>) -> Result<(), LogError> {
        self.open(Open::Read).map(|file| file.begin_sync(bytes))
    }

    /// Unlinks the file, if it exists.
    pub fn remove(&self) -> Result<(), LogError> {
        self.disk.remove_file(&self.path).if_present().during("remove", &self.path).map(drop)
    }

    /// Gives the file another's name, if it exists.
    pub fn rename(&self, to: &LazyFile) -> Result<(), LogError> {
        self.disk.rename(&self.path, &to.path).if_present().during("rename", &self.path).map(drop)
    }

    pub fn damaged(&self, position: u64, fault: impl ToString) -> LogError {
        LogError::Damaged { path: self.path.to_path_buf(), position, fault: fault.to_string() }
    }
}

/// A small file, or `None` if it is missing.
pub(crate) fn read_whole(disk: &dyn Disk, path: &Path) -> Result<Option<Bytes>, LogError> {
    disk.read(path, WHOLE_FILE_BYTES_MAX).if_present().during("read", path)
}

/// A replica's directory.
#[derive(Clone)]
pub(crate) struct Dir {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
}

impl Dir {
    pub fn file(&self, name: &str) -> LazyFile {
        LazyFile::new(&self.disk, self.path.join(name))
    }

    pub fn file_at(&self, offset: Offset, suffix: &str) -> LazyFile {
        self.file(&name(offset, suffix))
    }

    pub fn list(&self) -> Result<Vec<String>, LogError> {
        self.disk.list(&self.path).during("list", &self.path)
    }

    /// Syncs the directory, unless it has been deleted meanwhile.
    pub fn sync(&self) -> Result<(), LogError> {
        self.disk.sync_dir(&self.path).if_present().during("sync", &self.path).map(drop)
    }
}
