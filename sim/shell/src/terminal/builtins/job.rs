//! A builtin's streams and files.

use std::sync::Arc;

use bytes::Bytes;
use tercet_admin::{Console, Input, OutputError};
use tercet_host::disk::File;

use crate::commands::Look;
use crate::terminal::files::Files;

pub(super) const CHUNK_BYTES: usize = 64 << 10;
/// The most that a builtin holds at once: a line, or all that `sort` or `tail` keeps.
const HELD_BYTES_MAX: usize = 32 << 20;

pub(in crate::terminal) struct Job<'a> {
    name: &'a str,
    pub(super) console: &'a Console,
    pub(super) look: Look,
    pub(super) files: Files,
    /// The exit code so far.
    pub(super) code: u8,
}

pub(super) enum Fail {
    Output(OutputError),
    Problem(String),
}

impl From<String> for Fail {
    fn from(problem: String) -> Self {
        Self::Problem(problem)
    }
}

impl<'a> Job<'a> {
    pub(in crate::terminal) fn new(name: &'a str, console: &'a Console, look: Look, files: Files) -> Self {
        Self { name, console, look, files, code: 0 }
    }

    pub(super) async fn print(&self, bytes: impl AsRef<[u8]>) -> Result<(), Fail> {
        self.console.print(bytes).await.map_err(Fail::Output)
    }

    /// Reports a problem that does not keep the other arguments from being handled.
    pub(super) async fn complain(&mut self, problem: String) {
        self.console.eprintln(format!("{}: {problem}", self.name)).await;
        self.code = 1;
    }

    pub(super) async fn finish(mut self, outcome: Result<(), Fail>) -> u8 {
        match outcome {
            Ok(()) | Err(Fail::Output(OutputError::Closed)) => {}
            Err(Fail::Output(error)) => self.complain(error.to_string()).await,
            Err(Fail::Problem(problem)) => self.complain(problem).await,
        }
        self.code
    }

    /// `None` after a complaint.
    pub(super) async fn open(&mut self, path: &str) -> Option<Source> {
        let origin = match path {
            "-" | "/dev/stdin" => Ok(Origin::Stream(self.console.stdin.clone())),
            "/dev/null" => Ok(Origin::Stream(Input::empty())),
            _ => self.files.file(path).and_then(|file| Ok(Origin::File { end: file.size()?, file, position: 0 })),
        };
        match origin {
            Ok(origin) => return Some(Source { path: path.to_owned(), origin, partial: Vec::new() }),
            Err(error) => self.complain(format!("{path}: {error}")).await,
        }
        None
    }
}

/// The paths, or `default` if there are none.
pub(super) fn or<'a>(paths: &'a [String], default: &'a str) -> Vec<&'a str> {
    if paths.is_empty() { vec![default] } else { paths.iter().map(String::as_str).collect() }
}

pub(super) fn may_hold(bytes: usize) -> Result<(), String> {
    let limit = HELD_BYTES_MAX >> 20;
    if bytes > HELD_BYTES_MAX {
        Err(format!("it would have to hold over {limit} MiB; narrow the input"))
    } else {
        Ok(())
    }
}

pub(super) struct Source {
    path: String,
    origin: Origin,
    /// The start of a line.
    partial: Vec<u8>,
}

enum Origin {
    Stream(Input),
    /// It ends where it did when it was opened, or a busy log would never end.
    File {
        file: Arc<dyn File>,
        position: u64,
        end: u64,
    },
}

impl Source {
    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>, String> {
        let read = match &mut self.origin {
            Origin::Stream(input) => input.read().await,
            Origin::File { file, position, end } => {
                // Reading a file never waits, so this is the only chance for an interrupt.
                tokio::task::yield_now().await;
                let read = file.read_at(*position, (*end - *position).min(CHUNK_BYTES as u64) as usize);
                *position += read.as_ref().map_or(0, |bytes| bytes.len() as u64);
                read.map(|bytes| Some(bytes).filter(|bytes| !bytes.is_empty()))
            }
        };
        read.map_err(|error| format!("{}: {error}", self.path))
    }

    /// The lines that have arrived, at least one, without their LF or CRLF.
    pub(super) async fn lines(&mut self) -> Result<Option<Vec<Bytes>>, String> {
        let whole = loop {
            let Some(chunk) = self.chunk().await? else { break std::mem::take(&mut self.partial) };
            let end = chunk.iter().rposition(|&byte| byte == b'\n').map(|last| self.partial.len() + last + 1);
            self.partial.extend_from_slice(&chunk);
            may_hold(self.partial.len())?;
            if let Some(end) = end {
                break self.partial.drain(..end).collect();
            }
        };
        let whole = Bytes::from(whole);
        let lines = whole.split_inclusive(|&byte| byte == b'\n');
        let bare = lines.map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line));
        Ok((!whole.is_empty()).then(|| bare.map(|line| whole.slice_ref(line)).collect()))
    }
}
