//! The files that the terminal sees: one broker's log root at `/var/lib/kafka/data`, read-only, and nothing else.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use tercet_host::Disk;
use tercet_host::disk::{File, Lock, Open, Stat, read_only};
use tercet_host::memory::EPOCH_MS;
use tercet_supervisor::LogRoot;

use super::syntax::Word;
use super::{GLOB_MATCHES_MAX, HOME};

const DIRECTORY: Stat = Stat { is_dir: true, size: 0, bytes_in_use: 0, modified_ms: EPOCH_MS };

#[derive(Clone)]
pub(super) struct Files {
    pub root: Arc<dyn LogRoot>,
    pub cwd: PathBuf,
}

enum Spot {
    /// One of the made-up directories that lead to the log root, with its one entry.
    Above(String),
    Inside(PathBuf),
}

impl Files {
    /// `..` is resolved here, by name alone, so no real directory is ever asked for its parent.
    pub(super) fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        let mut absolute = PathBuf::from("/");
        for part in &self.cwd.join(path) {
            if part == ".." {
                absolute.pop();
            } else {
                absolute.push(part);
            }
        }
        absolute
    }

    fn locate(&self, path: impl AsRef<Path>) -> io::Result<Spot> {
        if path.as_ref().as_os_str().is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        let path = self.absolute(path);
        if let Ok(inside) = path.strip_prefix(HOME) {
            return Ok(Spot::Inside(inside.to_owned()));
        }
        let next = Path::new(HOME).strip_prefix(&path).ok().and_then(|rest| rest.iter().next());
        let outside = || io::Error::other(format!("No such file or directory (the terminal sees only {HOME})"));
        next.map(|name| Spot::Above(name.to_string_lossy().into_owned())).ok_or_else(outside)
    }

    pub(super) fn about(&self, path: impl AsRef<Path>) -> io::Result<Stat> {
        let found = self.locate(path).and_then(|spot| match spot {
            Spot::Above(_) => Ok(DIRECTORY),
            // A wiped broker has no log root until it starts again.
            Spot::Inside(path) if path.as_os_str().is_empty() => Ok(self.root.stat(&path)?.unwrap_or(DIRECTORY)),
            Spot::Inside(path) => self.root.stat(&path)?.ok_or(ErrorKind::NotFound.into()),
        });
        found.map_err(plainly)
    }

    pub(super) fn names(&self, dir: impl AsRef<Path>) -> io::Result<Vec<String>> {
        match self.locate(dir).map_err(plainly)? {
            Spot::Above(name) => Ok(vec![name]),
            Spot::Inside(dir) => match self.root.list(&dir) {
                Err(error) if error.kind() == ErrorKind::NotFound && dir.as_os_str().is_empty() => Ok(Vec::new()),
                listed => listed.map_err(plainly),
            },
        }
    }

    /// What a directory holds. A broker may remove a file at any moment, and it is then left out.
    pub(super) fn entries(&self, dir: &str, with_hidden: bool) -> io::Result<Vec<(String, Stat)>> {
        let names = self.names(dir)?.into_iter().filter(|name| with_hidden || !name.starts_with('.'));
        Ok(names.filter_map(|name| self.about(join(dir, &name)).ok().map(|stat| (name, stat))).collect())
    }

    pub(super) fn file(&self, path: impl AsRef<Path>) -> io::Result<Arc<dyn File>> {
        match (self.about(&path)?.is_dir, self.locate(path)?) {
            (false, Spot::Inside(path)) => self.root.open(&path).map_err(plainly),
            _ => Err(plainly(ErrorKind::IsADirectory.into())),
        }
    }

    /// The paths that a word matches, or as in `sh` the word itself if there are none.
    pub(super) fn expand(&self, word: &Word) -> Result<Vec<String>, String> {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let mut paths = Vec::from_iter(word.has_wildcard.then(String::new));
        for part in word.pattern.split_inclusive('/') {
            let (name, slash) = part.strip_suffix('/').map_or((part, ""), |name| (name, "/"));
            let mut longer = Vec::new();
            for path in &paths {
                let names = match (name.contains(['*', '?', '[']), Pattern::new(&name.replace("**", "*"))) {
                    (true, Ok(pattern)) => {
                        let names = self.names(format!("{path}.")).unwrap_or_default().into_iter();
                        names.filter(|name| pattern.matches_with(name, options)).collect()
                    }
                    _ => vec![name.to_owned()],
                };
                let fits = |path: &String| self.about(path).is_ok_and(|stat| stat.is_dir || slash.is_empty());
                longer.extend(names.iter().map(|name| format!("{path}{name}{slash}")).filter(fits));
                if longer.len() > GLOB_MATCHES_MAX {
                    return Err(format!("{} matches more than {GLOB_MATCHES_MAX} paths; narrow it", word.text));
                }
            }
            paths = longer;
        }
        Ok(if paths.is_empty() { vec![word.text.clone()] } else { paths })
    }
}

pub(super) fn join(dir: &str, name: &str) -> String {
    format!("{}/{name}", dir.trim_end_matches('/'))
}

/// In the same words on either host.
fn plainly(error: io::Error) -> io::Error {
    let words = match error.kind() {
        ErrorKind::NotFound => "No such file or directory",
        ErrorKind::NotADirectory => "Not a directory",
        ErrorKind::IsADirectory => "Is a directory",
        _ => return error,
    };
    io::Error::new(error.kind(), words)
}

impl Disk for Files {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        if mode == Open::Read { self.file(path) } else { read_only() }
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        match self.about(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.names(dir)
    }

    fn create_dir_all(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn remove_file(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn remove_dir(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn lock(&self, _: &Path) -> io::Result<Lock> {
        read_only()
    }
}
