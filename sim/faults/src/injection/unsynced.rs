//! Each file's synced length, noted where the supervisor can read it after a SIGKILL.
//!
//! A power cut takes what was appended to a file since its last sync. Overwrites, renames and
//! removals stay, as they might on a real disk. Wherever a note could be wrong, it errs towards
//! keeping bytes: cutting synced ones would be a fault that no disk has.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tercet_host::disk::{File, Open, with_suffix};
use tercet_host::{Disk, Host};

const NOTES_BYTES_MAX: u64 = 256 << 20;
/// How many stale lines the notes may gather, beyond one for each file, before they are written afresh.
const STALE_LINES_MAX: usize = 4096;
/// The most zeros or garbage that a torn write leaves: one page.
const DEBRIS_BYTES_MAX: usize = 4096;

/// Stays with a file through renames.
pub(super) type FileId = u64;

/// One line of the notes, in JSON: a path and its synced length, or null once all of it is synced or gone.
type Line = (PathBuf, Option<u64>);

pub(super) struct Unsynced {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// `None` once they could not be written, after which a power cut loses nothing.
    notes: Option<Notes>,
    /// By [`key`].
    ids: BTreeMap<String, FileId>,
    files: BTreeMap<FileId, Line>,
    last_id: FileId,
}

struct Notes {
    file: Arc<dyn File>,
    bytes: u64,
    lines: usize,
}

impl Unsynced {
    pub(super) fn unnoted(disk: Arc<dyn Disk>, notes: &Path) -> Self {
        Self { disk, path: file(notes), notes: None, ids: BTreeMap::new(), files: BTreeMap::new(), last_id: 0 }
    }

    /// Goes on from the notes of earlier processes, since a kill syncs nothing.
    pub(super) fn open(disk: Arc<dyn Disk>, notes: &Path) -> Self {
        let earlier = read(&*disk, notes).unwrap_or_default();
        let mut unsynced = Self::unnoted(disk, notes);
        for (path, length) in earlier {
            let id = unsynced.identify(&path);
            unsynced.files.insert(id, (path, Some(length)));
        }
        let written = unsynced.disk.create_dir_all(notes).and_then(|()| unsynced.rewrite());
        unsynced.give_up_unless(written);
        unsynced
    }

    pub(super) fn identify(&mut self, path: &Path) -> FileId {
        let key = key(path);
        self.ids.get(&*key).copied().unwrap_or_else(|| {
            self.last_id += 1;
            self.ids.insert(key.into_owned(), self.last_id);
            self.files.insert(self.last_id, (path.to_owned(), None));
            self.last_id
        })
    }

    pub(super) fn changing(&mut self, id: FileId, file: &dyn File) -> io::Result<()> {
        if self.length(id).is_none() {
            self.set(id, Some(file.size()?));
        }
        Ok(())
    }

    pub(super) fn resized(&mut self, id: FileId, size: u64) {
        self.set(id, self.length(id).map(|length| length.min(size)));
    }

    /// `size` is from before the sync, during which another thread may have appended.
    pub(super) fn synced(&mut self, id: FileId, size: u64, file: &dyn File) -> io::Result<()> {
        if let Some(length) = self.length(id) {
            self.set(id, (file.size()? > size).then_some(length.max(size)));
        }
        Ok(())
    }

    pub(super) fn forget(&mut self, path: &Path) {
        if let Some(id) = self.ids.remove(&*key(path)) {
            self.set(id, None);
            self.files.remove(&id);
        }
    }

    /// Renames a file or a directory. Notes are withdrawn first, lest a kill leave one on the wrong file.
    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (old, new) = (key(from), key(to));
        let alike = self.ids.range::<str, _>((Bound::Included(&*old), Bound::Unbounded));
        let below = alike.map_while(|(path, &id)| Some((path.strip_prefix(&*old)?, id)));
        let below = below.filter(|(rest, _)| rest.is_empty() || rest.starts_with('/'));
        let moving: Vec<_> = below.map(|(rest, id)| (rest.to_owned(), id, self.length(id))).collect();
        moving.iter().for_each(|(rest, ..)| self.forget(Path::new(&[&*old, rest].concat())));
        self.forget(to);
        let renamed = self.disk.rename(from, to);
        for (rest, id, length) in moving {
            let path = [if renamed.is_ok() { &*new } else { &*old }, &rest].concat();
            self.files.insert(id, (PathBuf::from(&path), None));
            self.ids.insert(path, id);
            self.set(id, length);
        }
        renamed
    }

    fn length(&self, id: FileId) -> Option<u64> {
        self.files.get(&id)?.1
    }

    fn set(&mut self, id: FileId, length: Option<u64>) {
        let Some(line) = self.files.get_mut(&id).filter(|line| line.1 != length) else { return };
        line.1 = length;
        let Some(notes) = &mut self.notes else { return };
        let written = if notes.lines > self.ids.len() + STALE_LINES_MAX {
            // The sync lets a disk in memory forget the stale ones.
            self.rewrite().and_then(|()| self.path.parent().map_or(Ok(()), |notes| self.disk.sync_dir(notes)))
        } else {
            notes.append(line)
        };
        self.give_up_unless(written);
    }

    fn rewrite(&mut self) -> io::Result<()> {
        let staged = with_suffix(&self.path, ".tmp");
        let mut notes = Notes { file: self.disk.open(&staged, Open::Truncate)?, bytes: 0, lines: 0 };
        self.files.values().filter(|line| line.1.is_some()).try_for_each(|line| notes.append(line))?;
        self.notes = Some(notes);
        self.disk.rename(&staged, &self.path)
    }

    fn give_up_unless(&mut self, written: io::Result<()>) {
        if let Err(error) = written {
            tracing::warn!(%error, "cannot write {}, so powercut will lose nothing", self.path.display());
            self.notes = None;
            let _ = self.disk.remove_file(&self.path);
        }
    }
}

impl Notes {
    fn append(&mut self, line: &Line) -> io::Result<()> {
        let text = serde_json::to_string(line)? + "\n";
        self.file.write_at(self.bytes, text.as_bytes())?;
        (self.bytes, self.lines) = (self.bytes + text.len() as u64, self.lines + 1);
        Ok(())
    }
}

/// Equal for equal paths, and much quicker to compare. Nearly every path is its own.
fn key(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    if text.split('/').skip(1).all(|name| !matches!(name, "" | ".")) {
        return text;
    }
    PathBuf::from_iter(path.components()).to_string_lossy().into_owned().into()
}

pub fn file(notes: &Path) -> PathBuf {
    notes.join("unsynced")
}

pub fn read(disk: &dyn Disk, notes: &Path) -> io::Result<BTreeMap<PathBuf, u64>> {
    let text = if disk.exists(&file(notes))? { disk.read(&file(notes), NOTES_BYTES_MAX)? } else { Default::default() };
    let lines = text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
    let latest: BTreeMap<_, _> = lines.collect();
    Ok(latest.into_iter().filter_map(|(path, length)| Some((path, length?))).collect())
}

/// Cuts the files under `dir` back to their synced lengths. No process may be using them. Returns the bytes lost.
/// With `rng`, the writes are torn: each file is cut anywhere beyond its synced length.
pub fn cut_back(disk: &dyn Disk, dir: &Path, notes: &Path, rng: Option<&Host>) -> io::Result<u64> {
    let mut lost = 0;
    for (path, length) in read(disk, notes)?.into_iter().filter(|(path, _)| path.starts_with(dir)) {
        if let Some(stat) = disk.stat(&path)?.filter(|stat| !stat.is_dir && stat.size > length) {
            // An index is mostly a hole, where nothing was being written.
            let unsynced = stat.bytes_in_use.min(stat.size).saturating_sub(length);
            let (spared, debris) = rng.map(|rng| tear(rng, unsynced)).unwrap_or_default();
            let file = disk.open(&path, Open::Write)?;
            let is_sendable = path.extension().is_some_and(|it| it == "log");
            if is_sendable { file.cut_sparing_sent(length + spared) } else { file.set_size(length + spared) }?;
            file.write_at(length + spared, &debris)?;
            lost += stat.bytes_in_use.saturating_sub(length + spared);
        }
    }
    discard(disk, notes).map(|()| lost)
}

/// How many of the `unsynced` bytes reached the disk, and what follows them where the file's length
/// got there and its data did not.
fn tear(rng: &Host, unsynced: u64) -> (u64, Vec<u8>) {
    let spared = rng.random_below(unsynced);
    let length = (rng.random_below(unsynced - spared + 1) as usize).min(DEBRIS_BYTES_MAX);
    let debris = match rng.random_below(3) {
        0 => Vec::new(),
        1 => vec![0; length],
        _ => rng.random_bytes::<DEBRIS_BYTES_MAX>()[..length].to_vec(),
    };
    (spared, debris)
}

/// From now on, all that is in the node's directory counts as synced.
pub fn discard(disk: &dyn Disk, notes: &Path) -> io::Result<()> {
    if disk.exists(&file(notes))? { disk.remove_file(&file(notes)) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use tercet_host::memory::World;

    use super::super::{InjectionConfig, Table};
    use super::*;

    #[test]
    fn only_what_was_appended_since_the_last_sync_is_cut() {
        let (world, dir, notes) = (World::new(1), Path::new("/data"), Path::new("/notes"));
        let bare = world.host("node", world.disk());
        let process = || {
            let injection_config = InjectionConfig {
                table: Table::default(),
                dir: dir.into(),
                notes: notes.into(),
                heartbeats_to: vec![],
            };
            injection_config.host(world.machine(), &bare).disk().clone()
        };
        let disk = process();
        disk.create_dir_all(Path::new("/data/a")).unwrap();
        let log = disk.open(Path::new("/data/a/log"), Open::Write).unwrap();
        for _ in 0..STALE_LINES_MAX {
            log.write_at(0, b"kept").unwrap();
            disk.open(Path::new("/data/a/log"), Open::Read).unwrap().sync().unwrap();
        }
        disk.open(Path::new("/data/a.log"), Open::Write).unwrap().write_at(0, b"12").unwrap();
        disk.rename(Path::new("/data//a/"), Path::new("/data/b")).unwrap();
        log.write_at(4, b" lost").unwrap();
        disk.rename(Path::new("/data/b/log"), Path::new("/data/log")).unwrap();
        disk.open(Path::new("/data/replaced"), Open::Write).unwrap().write_at(0, b"old").unwrap();
        disk.replace(Path::new("/data/replaced"), b"whole").unwrap();
        disk.open(Path::new("/outside"), Open::Write).unwrap().write_at(0, b"safe").unwrap();
        process().open(Path::new("/data/log"), Open::Write).unwrap().write_at(9, b" too").unwrap();

        assert_eq!(cut_back(&*disk, dir, notes, None).unwrap(), 11);
        let content = ["/data/log", "/data/replaced", "/outside"].map(|path| disk.read(Path::new(path), 99).unwrap());
        assert_eq!(content, ["kept", "whole", "safe"]);
    }
}
