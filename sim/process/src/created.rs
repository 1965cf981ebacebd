//! The record of what Tercet has created in a cluster's directory. Only what is recorded is ever removed.
//!
//! Each [`Writer`] has a file of its own in `DIR/tercet-created`. After a line with the version, each line adds a
//! path or takes one back:
//!
//! ```text
//! tercet created 1
//! directory logs
//! file logs/supervisor.log
//! file token
//! gone token
//! ```
//!
//! A path is recorded before it is created, so a kill leaves nothing unrecorded. Paths are relative, so the
//! record also holds for a copy of the directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use parking_lot::Mutex;
use tercet_host::Disk;
use tercet_host::disk::with_suffix;
use tercet_host::live::LiveDisk;
use tercet_proto::audit::is_journal_file;
use tercet_proto::node::NodeId;

use super::ClusterDir;
use super::dir::{is_absent, is_present};

const HEADER: &str = "tercet created 1\n";
const GONE: &str = "gone";
/// How many outdated lines a file may gather, beyond one for each path, before it is rewritten.
const STALE_LINES_MAX: usize = 4096;

/// Who keeps a file of the record. Only one process at a time acts as each.
#[derive(Clone, Copy, Debug)]
pub(super) enum Writer {
    /// The command that made the directory itself, which may then lose the race to run a cluster in it.
    Directory,
    Supervisor,
    Env,
    Node(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Link,
    Directory,
    /// A directory that a broker keeps a log in. It stands for the log's segments, indexes and checkpoints too.
    Replica,
}

/// By absolute path.
pub(super) type Entries = BTreeMap<PathBuf, Kind>;

/// One writer's part of the record.
pub(super) struct Record {
    dir: ClusterDir,
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    entries: Entries,
    /// `None` until there is something to record.
    file: Option<File>,
    lines: usize,
}

impl Writer {
    /// Those that are not nodes.
    pub(super) const COMMANDS: [Self; 3] = [Self::Directory, Self::Supervisor, Self::Env];

    pub(super) fn file(self, dir: &ClusterDir) -> PathBuf {
        dir.created().join(match self {
            Self::Directory => "directory".to_owned(),
            Self::Supervisor => "supervisor".to_owned(),
            Self::Env => "env".to_owned(),
            Self::Node(node) => node.to_string(),
        })
    }
}

impl Kind {
    const ALL: [Self; 4] = [Self::File, Self::Link, Self::Directory, Self::Replica];

    fn word(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Link => "link",
            Self::Directory => "directory",
            Self::Replica => "replica",
        }
    }
}

impl Record {
    /// Forgets the paths that no longer exist, since anyone may use those names next. A journal stays recorded,
    /// so that it is missed.
    pub(super) fn open(dir: &ClusterDir, writer: Writer) -> io::Result<Self> {
        let mut entries = read(dir, writer)?;
        entries.retain(|path, _| is_present(path) || is_journal_file(path));
        let state = Mutex::new(State { entries, file: None, lines: 0 });
        let record = Self { dir: dir.clone(), path: writer.file(dir), state };
        if record.path.exists() {
            record.rewrite(&mut record.state.lock())?;
        }
        Ok(record)
    }

    pub(super) fn kind_of(&self, path: &Path) -> Option<Kind> {
        self.state.lock().entries.get(path).copied()
    }

    pub(super) fn has_journal(&self) -> bool {
        self.state.lock().entries.keys().any(|path| is_journal_file(path))
    }

    /// Call this before creating `path`.
    pub(super) fn add(&self, path: &Path, kind: Kind) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.entries.insert(path.to_owned(), kind) == Some(kind) {
            return Ok(());
        }
        self.append(&mut state, kind.word(), path)
    }

    /// Call this after removing `path`.
    pub(super) fn forget(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.entries.remove(path).is_none() {
            return Ok(());
        }
        self.append(&mut state, GONE, path)
    }

    /// Fails if something that is not recorded has this name.
    pub(super) fn require_available(&self, path: &Path) -> io::Result<()> {
        if is_present(path) && self.kind_of(path).is_none() {
            return Err(io::Error::other(format!("{} is not Tercet's, so move it away first", path.display())));
        }
        Ok(())
    }

    /// Records a name for a file that is about to be written: `usual`, or another if that is somebody else's.
    pub(super) fn add_file_like(&self, usual: &Path) -> io::Result<PathBuf> {
        let path = self.file_like(usual).or_else(|| names_like(usual).find(|path| !is_present(path)));
        let path = path.ok_or_else(|| io::Error::other(format!("every name like {} is taken", usual.display())))?;
        self.add(&path, Kind::File)?;
        Ok(path)
    }

    /// The name that [`Self::add_file_like`] chose, if it has chosen one.
    pub(super) fn file_like(&self, usual: &Path) -> Option<PathBuf> {
        names_like(usual).find(|path| self.kind_of(path).is_some())
    }

    /// Creates a directory below the cluster's, and records each level that was missing.
    pub(super) fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        let missing = path.ancestors().take_while(|level| *level != self.dir.path() && !is_present(level));
        for level in missing {
            self.add(level, Kind::Directory)?;
        }
        fs::create_dir_all(path)
    }

    fn append(&self, state: &mut State, word: &str, path: &Path) -> io::Result<()> {
        let is_bloated = state.lines > state.entries.len() + STALE_LINES_MAX;
        // After a failed write the file may end inside a line, so it is put back only on success.
        let Some(mut file) = state.file.take().filter(|_| !is_bloated) else { return self.rewrite(state) };
        file.write_all(self.line(word, path).as_bytes())?;
        state.file = Some(file);
        state.lines += 1;
        Ok(())
    }

    fn rewrite(&self, state: &mut State) -> io::Result<()> {
        let lines: String = state.entries.iter().map(|(path, kind)| self.line(kind.word(), path)).collect();
        let staged = staged(&self.path);
        fs::create_dir_all(self.dir.created())?;
        let mut file = File::create(&staged)?;
        file.write_all((HEADER.to_owned() + &lines).as_bytes())?;
        fs::rename(&staged, &self.path)?;
        state.file = Some(file);
        state.lines = state.entries.len();
        Ok(())
    }

    fn line(&self, word: &str, path: &Path) -> String {
        format!("{word} {}\n", path.strip_prefix(self.dir.path()).unwrap_or(path).display())
    }
}

/// What `writer` has recorded, whether or not it is running.
pub(super) fn read(dir: &ClusterDir, writer: Writer) -> io::Result<Entries> {
    let path = writer.file(dir);
    let content = match fs::read(&path) {
        Err(error) if is_absent(&error) => return Ok(Entries::new()),
        content => content?,
    };
    parse(&String::from_utf8_lossy(&content), dir.path())
        .ok_or_else(|| io::Error::other(format!("{} is of a later Tercet, or is not Tercet's", path.display())))
}

/// The nodes that have a record, whether or not they are still members.
pub(super) fn nodes(dir: &ClusterDir) -> io::Result<Vec<NodeId>> {
    let names = match LiveDisk.list(&dir.created()) {
        Err(error) if is_absent(&error) => Vec::new(),
        names => names?,
    };
    Ok(names.iter().filter_map(|name| name.parse().ok().filter(|node: &NodeId| node.to_string() == *name)).collect())
}

/// Where the supervisor has put the file that is usually at `usual`.
pub(super) fn locate(dir: &ClusterDir, usual: PathBuf) -> PathBuf {
    let entries = read(dir, Writer::Supervisor).unwrap_or_default();
    let recorded = names_like(&usual).find(|path| entries.contains_key(path));
    recorded.unwrap_or(usual)
}

/// Replaces a small file of the supervisor's so that a power cut leaves the old content or the new. The
/// temporary file is beside the record, where its name cannot be somebody else's.
pub(super) fn replace(dir: &ClusterDir, path: &Path, content: &[u8], is_secret: bool) -> io::Result<()> {
    let staged = staged(&Writer::Supervisor.file(dir));
    // One that was left behind would keep its permissions.
    let _ = fs::remove_file(&staged);
    let mut file =
        File::options().write(true).create_new(true).mode(if is_secret { 0o600 } else { 0o666 }).open(&staged)?;
    file.write_all(content)?;
    file.sync_data()?;
    fs::rename(&staged, path)?;
    File::open(dir.path())?.sync_all()
}

pub(super) fn staged(record_file: &Path) -> PathBuf {
    with_suffix(record_file, ".new")
}

/// `token`, then `tercet-1-token` to `tercet-9-token`.
fn names_like(usual: &Path) -> impl Iterator<Item = PathBuf> {
    let name = usual.file_name().unwrap_or_default().display();
    let others = (1..=9).map(move |number| usual.with_file_name(format!("tercet-{number}-{name}")));
    std::iter::once(usual.to_owned()).chain(others)
}

/// A damaged line is skipped, so damage can only leave files behind.
fn parse(text: &str, dir: &Path) -> Option<Entries> {
    // The file is not synced, so a power cut may leave none of it.
    let is_blank = text.bytes().all(|byte| byte == 0);
    let lines = if is_blank { "" } else { text.strip_prefix(HEADER)? };
    let mut entries = Entries::new();
    for (word, path) in lines.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(' ')) {
        if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
            continue;
        }
        if let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.word() == word) {
            entries.insert(dir.join(path), kind);
        } else if word == GONE {
            entries.remove(&dir.join(path));
        }
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_names_nothing_and_a_later_version_is_refused() {
        let text = format!("{HEADER}file a\nfile ../b\nfile /c\nfile d\ngone d\nnonsense\nreplica e/f-0\nfile torn");
        let expected = Entries::from([("/dir/a".into(), Kind::File), ("/dir/e/f-0".into(), Kind::Replica)]);
        assert_eq!(parse(&text, Path::new("/dir")), Some(expected));
        assert_eq!(parse("\0\0", Path::new("/dir")), Some(Entries::new()));
        assert_eq!(parse("tercet created 2\nfile a\n", Path::new("/dir")), None);
    }

    #[test]
    fn the_file_stays_small_and_a_name_that_is_gone_is_forgotten() {
        let temporary = tempfile::tempdir().unwrap();
        let dir = ClusterDir::choose(Some(temporary.path().into())).unwrap();
        let record = Record::open(&dir, Writer::Supervisor).unwrap();
        record.create_dir_all(&dir.logs()).unwrap();
        for _ in 0..2 * STALE_LINES_MAX {
            record.add(&dir.token(), Kind::File).unwrap();
            record.forget(&dir.token()).unwrap();
        }
        record.add(&dir.token(), Kind::File).unwrap();
        assert!(fs::read_to_string(&record.path).unwrap().lines().count() < STALE_LINES_MAX + 9);
        assert_eq!(Vec::from_iter(read(&dir, Writer::Supervisor).unwrap().into_keys()), [dir.logs(), dir.token()]);

        let record = Record::open(&dir, Writer::Supervisor).unwrap();
        fs::write(dir.token(), "mine").unwrap();
        assert_eq!(record.add_file_like(&dir.token()).unwrap(), dir.path().join("tercet-1-token"));
    }
}
