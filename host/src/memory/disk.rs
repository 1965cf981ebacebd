//! A disk in memory, which can lose power.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::tree::{Content, Directory, Node};
use crate::Machine;
use crate::disk::{Disk, File, Lock, Open, Stat};

pub struct MemoryDisk {
    root: Arc<Mutex<Directory>>,
    power: Arc<Power>,
}

struct Power {
    machine: Arc<dyn Machine>,
    /// How many more changes succeed; `None` for no limit.
    changes_left: Mutex<Option<u64>>,
}

impl Power {
    fn spend(&self) -> io::Result<()> {
        match &mut *self.changes_left.lock() {
            Some(0) => return Err(io::Error::other("the disk has lost power")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }
}

impl MemoryDisk {
    pub(super) fn new(machine: Arc<dyn Machine>) -> Self {
        Self { root: Arc::default(), power: Arc::new(Power { machine, changes_left: Mutex::new(None) }) }
    }

    /// Lets so many more changes through, and then fails every one until [`MemoryDisk::power_cut`].
    pub fn fail_after(&self, changes: u64) {
        *self.power.changes_left.lock() = Some(changes);
    }

    /// Forgets what was not synced. For each file and directory, `spare` is told how many bytes or
    /// changes that is, and answers how many of the first reached the disk anyway.
    pub fn power_cut(&self, mut spare: impl FnMut(u64) -> u64) {
        Node::Dir(self.root.clone()).power_cut(&mut |unsynced| spare(unsynced).min(unsynced));
        self.restore_power();
    }

    /// Ends [`MemoryDisk::fail_after`] with nothing lost, as when only the process died.
    pub fn restore_power(&self) {
        *self.power.changes_left.lock() = None;
    }

    fn find(&self, path: &Path) -> io::Result<Node> {
        self.follow(names(path))
    }

    fn follow<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> io::Result<Node> {
        names.try_fold(Node::Dir(self.root.clone()), |node, name| {
            node.into_dir()?.lock().entries.get(name).cloned().ok_or(ErrorKind::NotFound.into())
        })
    }

    fn dir(&self, path: &Path) -> io::Result<Arc<Mutex<Directory>>> {
        self.find(path)?.into_dir()
    }

    fn parent<'a>(&self, path: &'a Path) -> io::Result<(Arc<Mutex<Directory>>, &'a str)> {
        let mut names = names(path);
        let name = names.next_back().ok_or(ErrorKind::InvalidInput)?;
        Ok((self.follow(names)?.into_dir()?, name))
    }

    fn content(&self, path: &Path, create: bool) -> io::Result<Arc<Mutex<Content>>> {
        match self.find(path) {
            Ok(Node::File(content)) => Ok(content),
            Ok(Node::Dir(_)) => Err(ErrorKind::IsADirectory.into()),
            Err(error) if create && error.kind() == ErrorKind::NotFound => {
                let (dir, name) = self.parent(path)?;
                self.power.spend()?;
                let content = Arc::new(Mutex::new(Content::default()));
                content.lock().modified_ms = self.power.machine.wall_ms();
                dir.lock().change([(name, Some(Node::File(content.clone())))]);
                Ok(content)
            }
            Err(error) => Err(error),
        }
    }

    fn unlink(&self, path: &Path) -> io::Result<()> {
        let (dir, name) = self.parent(path)?;
        self.power.spend()?;
        dir.lock().change([(name, None)]);
        Ok(())
    }
}

/// A simulation spends much of its time on files, and `Path::components` would be a good part of that.
fn names(path: &Path) -> impl DoubleEndedIterator<Item = &str> {
    // No file has a NUL in its name, so a path that is not UTF-8 finds nothing.
    path.to_str().unwrap_or("\0").split('/').filter(|name| !matches!(*name, "" | "."))
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        let file = MemoryFile { content: self.content(path, mode != Open::Read)?, power: self.power.clone() };
        if mode == Open::Truncate && file.size()? > 0 {
            file.set_size(0)?;
        }
        Ok(Arc::new(file))
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        match self.find(path) {
            Ok(Node::Dir(_)) => Ok(Some(Stat { is_dir: true, size: 0, bytes_in_use: 0, modified_ms: super::EPOCH_MS })),
            Ok(Node::File(content)) => {
                let content = content.lock();
                let (size, bytes_in_use) = (content.size, content.bytes_in_use());
                Ok(Some(Stat { is_dir: false, size, bytes_in_use, modified_ms: content.modified_ms }))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        Ok(self.dir(dir)?.lock().entries.keys().cloned().collect())
    }

    fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        let mut dir = self.root.clone();
        for name in names(path) {
            let found = dir.lock().entries.get(name).cloned();
            dir = match found {
                Some(Node::Dir(child)) => child,
                Some(Node::File(_)) => return Err(ErrorKind::NotADirectory.into()),
                None => {
                    self.power.spend()?;
                    let child = Arc::<Mutex<Directory>>::default();
                    dir.lock().change([(name, Some(Node::Dir(child.clone())))]);
                    child
                }
            };
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let node = self.find(from)?;
        let ((from_dir, from_name), (to_dir, to_name)) = (self.parent(from)?, self.parent(to)?);
        self.power.spend()?;
        if Arc::ptr_eq(&from_dir, &to_dir) {
            from_dir.lock().change([(from_name, None), (to_name, Some(node))]);
        } else {
            from_dir.lock().change([(from_name, None)]);
            to_dir.lock().change([(to_name, Some(node))]);
        }
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.content(path, false)?;
        self.unlink(path)
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        if self.list(dir)?.is_empty() { self.unlink(dir) } else { Err(ErrorKind::DirectoryNotEmpty.into()) }
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let dir = self.dir(dir)?;
        self.power.spend()?;
        dir.lock().sync();
        Ok(())
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let content = self.content(path, true)?;
        if std::mem::replace(&mut content.lock().locked, true) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(Held(content)))
    }
}

struct Held(Arc<Mutex<Content>>);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.lock().locked = false;
    }
}

struct MemoryFile {
    content: Arc<Mutex<Content>>,
    power: Arc<Power>,
}

impl MemoryFile {
    fn change(&self, change: impl FnOnce(&mut Content)) -> io::Result<()> {
        self.power.spend()?;
        change(&mut self.content.lock());
        Ok(())
    }

    fn modify(&self, change: impl FnOnce(&mut Content)) -> io::Result<()> {
        self.change(|content| {
            content.modified_ms = self.power.machine.wall_ms();
            change(content);
        })
    }
}

impl File for MemoryFile {
    fn read_at(&self, position: u64, length: usize) -> io::Result<Bytes> {
        Ok(self.content.lock().read(position, length).into())
    }

    fn write_at(&self, position: u64, data: &[u8]) -> io::Result<()> {
        self.modify(|content| content.write(position, data))
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.content.lock().size)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.modify(|content| content.resize(size))
    }

    fn set_modified_ms(&self, wall_ms: i64) -> io::Result<()> {
        self.change(|content| content.modified_ms = wall_ms)
    }

    fn sync(&self) -> io::Result<()> {
        self.change(Content::sync)
    }
}

#[cfg(test)]
mod tests {
    use super::super::World;
    use super::*;

    #[test]
    fn a_power_cut_keeps_only_what_was_synced() {
        let disk = World::new(1).disk();
        let (kept, lost) = (Path::new("/kept"), Path::new("/lost"));
        disk.replace(kept, b"old").unwrap();
        disk.open(kept, Open::Write).unwrap().write_at(1, b"ther").unwrap();
        disk.open(lost, Open::Write).unwrap().sync().unwrap();
        assert_eq!(disk.read(kept, 9).unwrap(), "other");
        disk.power_cut(|_| 0);
        assert_eq!(disk.read(kept, 9).unwrap(), "old");
        assert_eq!(disk.list(Path::new("/")).unwrap(), ["kept"]);
    }

    #[test]
    fn a_replaced_file_is_old_or_new_wherever_the_power_goes() {
        for changes in 0..6 {
            for spared in 0..4 {
                let (disk, path) = (World::new(1).disk(), Path::new("/file"));
                disk.replace(path, b"old").unwrap();
                disk.fail_after(changes);
                let replaced = disk.replace(path, b"new").is_ok();
                disk.power_cut(|_| spared);
                let content = disk.read(path, 9).unwrap();
                assert!(content == "new" || (content == "old" && !replaced), "{changes} {spared}: {content:?}");
            }
        }
    }
}
