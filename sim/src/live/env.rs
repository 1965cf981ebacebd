//! `env`: Kafka's tools under Kafka's names.
//!
//! Each name in `DIR/bin` is a link to one hidden link, which leads to this program; and the program
//! acts as the tool that it is called by. Leading to the hidden link is also what marks a name as ours.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde::Serialize;
use tercet_admin::Console;
use tercet_admin::tools::TOOLS;

use super::attach::AttachFile;
use super::cluster_file::ClusterFile;
use super::{ClusterDir, cannot, remove};
use crate::commands::{Failure, Format};
use crate::control::Error;

const PROGRAM: &str = ".tercet-program";

#[derive(Serialize)]
struct Report {
    dir: String,
    /// The directory to put on `PATH`.
    bin: String,
    tools: Vec<String>,
}

pub async fn run(format: Format, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    // With no cluster, there would be no `down --wipe` to remove the links.
    if AttachFile::read(dir)?.is_none() {
        ClusterFile::read(dir)?.ok_or_else(|| dir.no_cluster())?;
    }
    let names = TOOLS.iter().map(|tool| tool.name).chain(["server-stop"]);
    let names = names.flat_map(|name| [format!("kafka-{name}"), format!("kafka-{name}.sh")]);
    let report = Report { dir: dir.to_string(), bin: dir.bin().display().to_string(), tools: names.collect() };
    install(&dir.bin(), &report.tools)?;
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

fn install(bin: &Path, tools: &[String]) -> Result<(), Error> {
    fs::create_dir_all(bin).map_err(cannot("make", bin))?;
    let program = std::env::current_exe().and_then(fs::canonicalize);
    let program = program.map_err(|error| Error::failed(format!("cannot find this program's own file: {error}")))?;
    let hidden = bin.join(PROGRAM);
    // Tercet may have moved since the last time.
    if fs::read_link(&hidden).is_ok_and(|target| target != program) {
        remove(&hidden)?;
    }
    link(&program, &hidden)?;
    tools.iter().try_for_each(|tool| link(Path::new(PROGRAM), &bin.join(tool)))
}

fn link(target: &Path, path: &Path) -> Result<(), Error> {
    match symlink(target, path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => match leads_to(path, target) {
            true => Ok(()),
            false => Err(Error::failed(format!("{} is not Tercet's; move it away and try again", path.display()))),
        },
        made => made.map_err(cannot("make", path)),
    }
}

/// Removes our links, whichever version made them, and the directory if that empties it.
pub(super) fn uninstall(bin: &Path) -> Result<(), Error> {
    let hidden = bin.join(PROGRAM);
    if !hidden.is_symlink() {
        return Ok(());
    }
    for entry in fs::read_dir(bin).map_err(cannot("list", bin))? {
        let path = entry.map_err(cannot("list", bin))?.path();
        if leads_to(&path, Path::new(PROGRAM)) {
            remove(&path)?;
        }
    }
    remove(&hidden)?;
    let _ = fs::remove_dir(bin);
    Ok(())
}

fn leads_to(path: &Path, target: &Path) -> bool {
    fs::read_link(path).is_ok_and(|found| found == target)
}
