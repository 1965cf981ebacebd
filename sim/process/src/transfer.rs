//! Copying or moving the nodes' files from one directory to another. Only what is [recorded](super::created) goes.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{SeekFrom, seek};
use tercet_api::Error;
use tercet_host::Disk;
use tercet_host::live::LiveDisk;
use tercet_log::files::is_ours;
use tercet_proto::audit::is_journal_file;

use super::created::{self, Kind, Record, Writer};
use super::dir::{Spare, is_absent, is_present};
use super::{ClusterDir, cannot, wipe};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum How {
    Copy,
    /// One that was cut short can be repeated, or made the other way.
    Move,
}

pub(super) fn nodes(from: &ClusterDir, to: &ClusterDir, how: How) -> Result<(), Error> {
    for node in created::nodes(from).map_err(|error| from.unusable(&error))? {
        let record = Record::open(to, Writer::Node(node)).map_err(|error| to.unusable(&error))?;
        for (path, kind) in wipe::state_of(from, node)? {
            let target = to.path().join(relative(&path, from));
            entry(&path, &target, kind, &record, how).map_err(cannot("make", &target))?;
        }
        if how == How::Move {
            wipe::state(from, node)?;
        }
    }
    Ok(())
}

/// Each file that [`nodes`] would take, by its path below `dir`.
pub(super) fn files(dir: &ClusterDir) -> Result<BTreeMap<PathBuf, Metadata>, Error> {
    let mut paths = Vec::new();
    for node in created::nodes(dir).map_err(|error| dir.unusable(&error))? {
        for (path, kind) in wipe::state_of(dir, node)? {
            let inside = if kind == Kind::Replica { LiveDisk.list(&path).unwrap_or_default() } else { Vec::new() };
            paths.extend(inside.iter().filter(|name| is_ours(name)).map(|name| path.join(name)));
            paths.push(path);
        }
    }
    let found = |path: PathBuf| Some((relative(&path, dir).to_owned(), fs::symlink_metadata(&path).ok()?));
    Ok(paths.into_iter().filter_map(found).filter(|(_, it)| it.is_file()).collect())
}

/// Less than its length for an index that has room to grow.
pub(super) fn bytes_in_use(file: &Metadata) -> u64 {
    file.len().min(file.blocks() * 512)
}

/// Removes a spare directory so that it is either whole or gone.
pub(super) fn discard(dir: &ClusterDir, spare: Spare) -> Result<(), Error> {
    replace(dir, spare, Spare::Unfinished).and_then(|()| clear(dir, Spare::Unfinished))
}

/// Gives a spare directory the name of another, which is removed first.
pub(super) fn replace(dir: &ClusterDir, from: Spare, to: Spare) -> Result<(), Error> {
    clear(dir, to)?;
    let from = dir.spare(from);
    unless_absent(fs::rename(from.path(), dir.spare(to).path())).map_err(cannot("remove", from.path()))
}

/// Two threads may do this at once.
pub(super) fn clear(dir: &ClusterDir, spare: Spare) -> Result<(), Error> {
    let spare = dir.spare(spare);
    unless_absent(fs::remove_dir_all(spare.path())).map_err(cannot("remove", spare.path()))
}

fn unless_absent(done: io::Result<()>) -> io::Result<()> {
    done.or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error) })
}

/// One call, where a sync of each small file would take seconds.
pub(super) fn sync(dir: &ClusterDir) -> Result<(), Error> {
    let opened = File::open(dir.path());
    #[cfg(target_os = "linux")]
    let synced = opened.and_then(|dir| Ok(rustix::fs::syncfs(dir)?));
    #[cfg(not(target_os = "linux"))]
    let synced = opened.map(|_| rustix::fs::sync());
    synced.map_err(cannot("sync", dir.path()))
}

fn relative<'a>(path: &'a Path, dir: &ClusterDir) -> &'a Path {
    path.strip_prefix(dir.path()).unwrap_or(path)
}

fn entry(path: &Path, target: &Path, kind: Kind, record: &Record, how: How) -> io::Result<()> {
    let found = match fs::symlink_metadata(path) {
        // A journal that has been removed is missed there too.
        Err(error) if is_absent(&error) && is_journal_file(path) => return record.add(target, kind),
        Err(error) if is_absent(&error) => return Ok(()),
        found => found?,
    };
    let claim = || {
        target.parent().map_or(Ok(()), |parent| record.create_dir_all(parent))?;
        record.require_available(target).and_then(|()| record.add(target, kind))
    };
    match kind {
        Kind::Directory if found.is_dir() => record.create_dir_all(target),
        Kind::File if found.is_file() => claim().and_then(|()| file(path, target, how)),
        Kind::Replica if found.is_dir() => claim().and_then(|()| replica(path, target, how)),
        // Leaving these out would lose a replica that a person has put on another disk.
        Kind::File | Kind::Replica if found.is_symlink() => {
            Err(io::Error::other(format!("{} is a link; put what it leads to in its place", path.display())))
        }
        _ => Ok(()),
    }
}

fn replica(from: &Path, to: &Path, how: How) -> io::Result<()> {
    let names = LiveDisk.list(from)?;
    if how == How::Move && names.iter().all(|name| is_ours(name)) && !is_present(to) {
        return fs::rename(from, to);
    }
    fs::create_dir_all(to)?;
    names.iter().filter(|name| is_ours(name)).try_for_each(|name| file(&from.join(name), &to.join(name), how))
}

/// A copy keeps the holes and the mode, and the time by which retention may judge a segment.
fn file(from: &Path, to: &Path, how: How) -> io::Result<()> {
    if how == How::Move {
        return fs::rename(from, to);
    }
    let mut source = File::open(from)?;
    let found = source.metadata()?;
    let mut copy = File::options().write(true).create_new(true).mode(found.mode()).open(to)?;
    let mut end = 0;
    while end < found.len() {
        let start = match seek(&source, SeekFrom::Data(end)) {
            Err(rustix::io::Errno::NXIO) => break,
            start => start?,
        };
        end = seek(&source, SeekFrom::Hole(start))?;
        source.seek(io::SeekFrom::Start(start))?;
        copy.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut (&mut source).take(end - start), &mut copy)?;
    }
    copy.set_len(found.len())?;
    copy.set_modified(found.modified()?)
}
