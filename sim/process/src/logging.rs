//! Where a process's `tracing` output goes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::created::Record;

/// A log that reaches this size becomes `NAME.log.1`, replacing the one before.
const FILE_BYTES_MAX: u64 = 8 << 20;

/// Chooses what is logged, as in `debug` or `tercet_broker=trace,openraft=info`.
const FILTER_VARIABLE: &str = "TERCET_LOG";

pub(super) fn to_file(path: &Path, record: Arc<Record>) -> io::Result<()> {
    install(Mutex::new(BoundedFile::open(path, FILE_BYTES_MAX, record)?));
    Ok(())
}

/// For a process with several clusters, whose lines would all go to the first one's file.
pub fn nowhere() {
    install(io::sink);
}

pub fn to_stderr() {
    install(io::stderr);
}

fn install(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    // openraft logs an error for each heartbeat to a voter that is down, which here is routine.
    let usual = || Targets::new().with_target("tercet", Level::INFO);
    let filter = std::env::var(FILTER_VARIABLE).ok().and_then(|text| text.parse().ok()).unwrap_or_else(usual);
    let (layer, handle) = tracing_subscriber::reload::Layer::new(Targets::clone(&filter));
    let _ = tercet_host::live::LOG_FILTER.set(Box::new(move |directives| {
        let changed = directives.iter().filter_map(|it| it.parse::<Targets>().ok()).flatten();
        let _ = handle.reload(filter.clone().with_targets(changed));
    }));
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
    // This fails only if the process already logs somewhere, and then it goes on doing so.
    let _ = tracing_subscriber::registry().with(lines).with(layer).try_init();
}

struct BoundedFile {
    path: PathBuf,
    file: File,
    bytes: u64,
    bytes_max: u64,
    record: Arc<Record>,
}

impl BoundedFile {
    fn open(path: &Path, bytes_max: u64, record: Arc<Record>) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        Ok(Self { path: path.to_owned(), bytes: file.metadata()?.len(), file, bytes_max, record })
    }
}

impl Write for BoundedFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.bytes > 0 && self.bytes + line.len() as u64 > self.bytes_max {
            let older = self.record.add_file_like(&tercet_host::disk::with_suffix(&self.path, ".1"))?;
            match fs::rename(&self.path, older) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => *self = Self::open(&self.path, self.bytes_max, self.record.clone())?,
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
    use crate::ClusterDir;
    use crate::created::Writer;

    /// Writes seven lines, each from a new process, and returns what the files of these names then hold.
    fn after_seven_lines<const N: usize>(dir: &Path, names: [&str; N]) -> [String; N] {
        let cluster_dir = ClusterDir::choose(Some(dir.to_owned())).unwrap();
        for line in 0..7 {
            let record = Arc::new(Record::open(&cluster_dir, Writer::Supervisor).unwrap());
            let mut log = BoundedFile::open(&dir.join("a.log"), 6, record).unwrap();
            log.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
        names.map(|name| fs::read_to_string(dir.join(name)).unwrap())
    }

    #[test]
    fn a_log_keeps_its_newest_lines_in_two_files_across_restarts() {
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(after_seven_lines(dir.path(), ["a.log.1", "a.log"]), ["3\n4\n5\n", "6\n"]);
    }

    #[test]
    fn older_lines_do_not_replace_somebody_elses_file() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("a.log.1"), "mine").unwrap();
        assert_eq!(after_seven_lines(dir.path(), ["a.log.1", "tercet-1-a.log.1"]), ["mine", "3\n4\n5\n"]);
    }
}
