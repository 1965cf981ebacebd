//! Running the `tercet` binary where it can touch nothing else.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Ran, eventually};

/// A temporary directory that is the binary's working directory, and holds its `TERCET_DIR` and
/// `TMPDIR`. Dropping it stops the cluster there, if there is one.
pub struct Sandbox {
    root: TempDir,
    /// The `TERCET_DIR`, which does not exist at first.
    pub dir: PathBuf,
}

/// A `tercet` in the background, killed when this is dropped.
pub struct Process(pub Child);

impl Sandbox {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("tmp")).unwrap();
        Self { dir: root.path().join("cluster"), root }
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tercet"));
        command.args(shlex::split(line).unwrap()).current_dir(self.root()).env_remove("TERCET_TIMING");
        command.env("TERCET_DIR", &self.dir).env("TMPDIR", self.root().join("tmp"));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        finish(&mut self.command(line))
    }

    /// Runs a script with `tercet` on its `PATH`, and with no `TERCET_DIR`.
    pub fn bash(&self, script: &str) -> Ran {
        let ours = Path::new(env!("CARGO_BIN_EXE_tercet")).parent().unwrap().to_owned();
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&path))).unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-c", script]).current_dir(self.root()).env("PATH", path).env("TMPDIR", self.root().join("tmp"));
        finish(bash.env_remove("TERCET_DIR").env_remove("TERCET_TIMING"))
    }

    /// Starts a command that goes on running, and returns the first line of its `--json`.
    pub fn spawn(&self, line: &str) -> (Process, Value) {
        let mut command = self.command(line);
        command.arg("--json").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Process(command.spawn().unwrap());
        // The test harness holds back what `eprintln!` writes, and shows it only if the test fails.
        let log = BufReader::new(process.0.stderr.take().unwrap());
        let relay = std::thread::spawn(|| log.lines().map_while(Result::ok).for_each(|line| eprintln!("{line}")));
        let mut first = String::new();
        if BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut first).unwrap() == 0 {
            relay.join().unwrap();
        }
        (process, serde_json::from_str(&first).unwrap_or_else(|_| panic!("`{line}` printed {first:?}")))
    }

    /// Whether there is no more in it than when it was new.
    pub fn is_untouched(&self) -> bool {
        fs::read_dir(self.root()).unwrap().count() == 1 && fs::read_dir(self.root().join("tmp")).unwrap().count() == 0
    }
}

fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let code = output.status.code().unwrap_or_else(|| panic!("{command:?} ended with {}", output.status));
    Ran { code: code as u8, stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.command("down").output();
    }
}

impl Process {
    pub fn pid(&self) -> u64 {
        self.0.id().into()
    }

    /// Waits for it to exit, and returns its exit code.
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the process exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The content of every file below `dir`, by its path from there.
pub fn files_under(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(files_under(&entry.path()).into_iter().map(|(path, content)| (name.join(path), content)));
        } else {
            match fs::read(entry.path()) {
                // A running broker has unlinked it since the listing.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                content => drop(files.insert(name, content.unwrap())),
            }
        }
    }
    files
}

/// Copies what is in `from` into `to`, as `cp -a` does.
pub fn copy_dir(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success());
}
