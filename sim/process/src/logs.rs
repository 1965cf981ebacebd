//! `logs`: what nodes, or the supervisor, have logged.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use tercet_admin::Console;
use tercet_api::{Error, NodesQuery, Target};
use tercet_host::Host;
use tercet_host::disk::with_suffix;
use tercet_proto::node::NodeId;
use tercet_shell::commands::{Failure, Format};
use tercet_text::printable;

use super::cluster_file::ClusterFile;
use super::created::{self, Writer};
use super::dir::is_absent;
use super::{ClusterDir, cannot, connect};

const SUPERVISOR: &str = "supervisor";
const FOLLOW_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Nodes, as for `kill`; `all`; or `supervisor`
    target: String,
    /// Go on printing lines as they come
    #[arg(long, short)]
    follow: bool,
    /// Begin with only the last N lines
    #[arg(long, short = 'n', value_name = "N")]
    tail: Option<usize>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Line {
    process: String,
    text: String,
}

/// One process's log, as far as it has been read.
struct Log {
    process: String,
    path: PathBuf,
    file: Option<File>,
    /// A line that has no end yet.
    rest: Vec<u8>,
}

pub async fn run(args: Args, host: &Host, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let mut logs: Vec<Log> = match args.target.trim() {
        SUPERVISOR => vec![Log::new(dir, Writer::Supervisor, SUPERVISOR.to_owned())],
        target => {
            let nodes = nodes(target, host, dir).await?.into_iter();
            nodes.map(|node| Log::new(dir, Writer::Node(node), node.to_string())).collect()
        }
    };
    if logs.iter().all(|log| !log.path.exists()) {
        let problem = format!("{dir} has no log of {}", printable(&args.target));
        return Err(
            Error::unavailable(format!("{problem}; a node that was started by hand logs to its own terminal")).into()
        );
    }
    let (has_several, mut tail) = (logs.len() > 1, args.tail);
    loop {
        let mut lines = Vec::new();
        for log in &mut logs {
            lines.extend(log.new_lines().map_err(cannot("read", &log.path))?);
        }
        lines.sort_by(|(one, _), (other, _)| one.cmp(other));
        let skipped = tail.take().map_or(0, |tail| lines.len().saturating_sub(tail));
        for (_, line) in &lines[skipped..] {
            let name = if has_several { format!("{:13}", line.process) } else { String::new() };
            args.format.print(console, line, || format!("{name}{}\n", printable(&line.text))).await?;
        }
        if !args.follow {
            return Ok(());
        }
        host.sleep(FOLLOW_EVERY).await;
    }
}

/// A cluster that is down has logs too, though no roles.
async fn nodes(target: &str, host: &Host, dir: &ClusterDir) -> Result<Vec<NodeId>, Error> {
    match (target.parse(), ClusterFile::read(dir)?) {
        (_, Some(file)) if target == "all" => Ok(file.nodes().collect()),
        (Ok(Target::Node(node)), Some(file))
            if file.nodes().any(|it| it == node) || Log::new(dir, Writer::Node(node), String::new()).path.exists() =>
        {
            Ok(vec![node])
        }
        _ => Ok(connect(host, dir)?.control.call(&NodesQuery { target: target.to_owned() }).await?.nodes),
    }
}

impl Log {
    /// It begins with the older file, if the log has been rotated.
    fn new(dir: &ClusterDir, writer: Writer, process: String) -> Self {
        let path = created::locate(dir, dir.log_of(&process));
        let older = with_suffix(&path, ".1");
        let is_own = created::read(dir, writer).is_ok_and(|entries| entries.contains_key(&older));
        Self { process, path, file: File::open(older).ok().filter(|_| is_own), rest: Vec::new() }
    }

    /// Each with its time. A line that has none goes with the one before.
    fn new_lines(&mut self) -> io::Result<Vec<(String, Line)>> {
        let inode = match fs::metadata(&self.path) {
            Err(error) if is_absent(&error) => None,
            found => Some(found?.ino()),
        };
        let mut is_current = false;
        if let Some(file) = &mut self.file {
            file.read_to_end(&mut self.rest)?;
            is_current = inode == Some(file.metadata()?.ino());
        }
        if inode.is_some() && !is_current {
            self.file.insert(File::open(&self.path)?).read_to_end(&mut self.rest)?;
        }
        let end = self.rest.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let (whole, mut time) = (Vec::from_iter(self.rest.drain(..end)), String::new());
        let line = |text: &str| {
            if let Some(first) = text.split(' ').next().filter(|it| humantime::parse_rfc3339(it).is_ok()) {
                first.clone_into(&mut time);
            }
            (time.clone(), Line { process: self.process.clone(), text: text.to_owned() })
        };
        Ok(String::from_utf8_lossy(&whole).lines().map(line).collect())
    }
}
