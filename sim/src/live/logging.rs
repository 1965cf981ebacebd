//! Where a process's `tracing` output goes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// A log that reaches this size becomes `NAME.log.1`, replacing the one before.
const FILE_BYTES_MAX: u64 = 8 << 20;

/// Chooses what is logged, as in `debug` or `tercet_broker=trace,openraft=info`.
const FILTER_VARIABLE: &str = "TERCET_LOG";

pub(super) fn to_file(path: &Path) -> io::Result<()> {
    install(Mutex::new(BoundedFile::open(path, FILE_BYTES_MAX)?));
    Ok(())
}

pub(super) fn to_stderr() {
    install(io::stderr);
}

fn install(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    // openraft logs an error for each heartbeat to a voter that is down, which here is routine.
    let usual = || Targets::new().with_target("tercet", Level::INFO);
    let filter = std::env::var(FILTER_VARIABLE).ok().and_then(|text| text.parse().ok()).unwrap_or_else(usual);
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
    // This fails only if the process already logs somewhere, and then it goes on doing so.
    let _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
}

struct BoundedFile {
    path: PathBuf,
    file: File,
    bytes: u64,
    bytes_max: u64,
}

impl BoundedFile {
    fn open(path: &Path, bytes_max: u64) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        Ok(Self { path: path.to_owned(), bytes: file.metadata()?.len(), file, bytes_max })
    }
}

impl Write for BoundedFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.bytes > 0 && self.bytes + line.len() as u64 > self.bytes_max {
            match fs::rename(&self.path, tercet_host::disk::with_suffix(&self.path, ".1")) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => *self = Self::open(&self.path, self.bytes_max)?,
            }
        }
        self.file.write_all(line)?;
        self.bytes += line.len() as u64;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_keeps_its_newest_lines_in_two_files_across_restarts() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("broker-1.log");
        for line in 0..7 {
            BoundedFile::open(&path, 6).unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
        }
        assert_eq!(fs::read_to_string(dir.path().join("broker-1.log.1")).unwrap(), "3\n4\n5\n");
        assert_eq!(fs::read_to_string(path).unwrap(), "6\n");
    }
}
