//! `env`: Kafka's tools under Kafka's names.
//!
//! Each name in `DIR/bin` is a link to one hidden link, which leads to this program; and the program
//! acts as the tool that it is called by.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde::Serialize;
use tercet_admin::Console;
use tercet_admin::tools::TOOLS;
use tercet_api::Error;
use tercet_shell::commands::{Failure, Format};

use super::cluster_file::ClusterFile;
use super::created::{Kind, Record, Writer};
use super::dir::is_present;
use super::{ClusterDir, cannot, remove};
use crate::attach_file::AttachFile;
use crate::tool_links::{PROGRAM, leads_to};

#[derive(Serialize)]
struct Report {
    dir: String,
    /// The directory to put on `PATH`.
    bin: String,
    tools: Vec<String>,
}

pub async fn run(format: Format, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let dir_lock = dir.lock().await?;
    // With no cluster, there would be no `down --wipe` to remove the links.
    if AttachFile::read(dir)?.is_none() {
        ClusterFile::read(dir)?.ok_or_else(|| dir.no_cluster())?;
    }
    let names = TOOLS.iter().map(|tool| tool.name).chain(["server-stop"]);
    let names = names.flat_map(|name| [format!("kafka-{name}"), format!("kafka-{name}.sh")]);
    let report = Report { dir: dir.to_string(), bin: dir.bin().display().to_string(), tools: names.collect() };
    install(dir, &report.tools)?;
    drop(dir_lock);
    format.print(console, &report, || script(&report)).await?;
    if !format.json && report.bin.contains(':') {
        console.eprintln("hint: PATH cannot hold a directory with a colon, so the tools are shell functions").await;
    }
    if !format.json && console.stdout.width().is_some() {
        console.eprintln("hint: these lines are for the shell; run eval \"$(tercet env)\"").await;
    }
    Ok(())
}

fn script(Report { dir, bin, tools }: &Report) -> String {
    let mut script = format!("export TERCET_DIR={}\n", quoted(dir));
    if bin.contains(':') {
        script.extend(tools.iter().map(|tool| format!("{tool}() {{ {}/{tool} \"$@\"; }}\n", quoted(bin))));
    } else {
        script += &format!("export PATH={}:\"$PATH\"\n", quoted(bin));
    }
    script
}

/// Within single quotes a shell takes everything as it stands, except the quote itself.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn install(dir: &ClusterDir, tools: &[String]) -> Result<(), Error> {
    let record = Record::open(dir, Writer::Env).map_err(|error| dir.unusable(&error))?;
    let bin = dir.bin();
    record.create_dir_all(&bin).map_err(cannot("make", &bin))?;
    let program = std::env::current_exe().and_then(fs::canonicalize);
    let program = program.map_err(|error| Error::failed(format!("cannot find this program's own file: {error}")))?;
    let hidden = bin.join(PROGRAM);
    // Tercet may have moved since the last time.
    if fs::read_link(&hidden).is_ok_and(|target| target != program) {
        remove(&hidden)?;
    }
    link(&record, &program, &hidden)?;
    tools.iter().try_for_each(|tool| link(&record, Path::new(PROGRAM), &bin.join(tool)))
}

fn link(record: &Record, target: &Path, path: &Path) -> Result<(), Error> {
    if leads_to(path, target) {
        return Ok(());
    }
    if is_present(path) {
        return Err(Error::failed(format!("{} is not Tercet's; move it away and try again", path.display())));
    }
    record.add(path, Kind::Link).and_then(|()| symlink(target, path)).map_err(cannot("make", path))
}
