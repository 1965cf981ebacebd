//! `down`: stop everything, and remove the data if told to.

use std::time::Duration;

use serde::Serialize;
use tercet_admin::Console;
use tercet_api::{Control, Error, Shutdown};
use tercet_host::Host;
use tercet_proto::node::NodeId;
use tercet_shell::commands::{Failure, Format};

use super::cluster_file::ClusterFile;
use super::locks::Supervision;
use super::unrecorded::CLEAN_SHUTDOWN;
use super::{ClusterDir, created, http, snapshot, unrecorded, wipe};
use crate::attach_file::AttachFile;

/// Longer than a supervisor takes to end nodes that do not stop by themselves.
const EXIT_LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also remove the cluster's files, though never one that Tercet did not create
    #[arg(long)]
    wipe: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    dir: String,
    was_running: bool,
    wiped: bool,
    /// The brokers that did not close their logs, now or when they last ran.
    unclean: Vec<NodeId>,
}

pub async fn run(args: Args, host: &Host, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let was_there = dir.cluster_file().exists() || dir.supervision()? != Supervision::None;
    // Held to the end, so that no other `down` or `up` acts on a cluster that is half gone.
    let _dir_lock = dir.lock().await?;
    if let Some(file) = AttachFile::read(dir)? {
        return detach(args, file.connect(host, dir).map(|attached| attached.control), dir, console).await;
    }
    let Some(file) = ClusterFile::read(dir)? else { return nothing_to_stop(args, was_there, dir, console).await };
    let supervision = dir.supervision()?;
    let was_running = supervision == Supervision::Serving;
    if supervision != Supervision::Elsewhere {
        let control = if was_running { http::control_of(host, dir, &file).ok() } else { None };
        stop(control, dir).await?;
    }

    // A throw-away cluster has taken its files with it.
    if args.wipe && ClusterFile::read(dir)?.is_some() {
        unrecorded::record(dir)?;
        wipe::cluster(dir)?;
        if snapshot::list(dir).is_ok_and(|list| !list.snapshots.is_empty()) {
            let kept = dir.snapshots();
            console
                .eprintln(format!("hint: the snapshots stay in {}, for the next cluster here", kept.display()))
                .await;
        } else if dir.path().read_dir().is_ok_and(|mut left| left.next().is_some()) {
            console
                .eprintln(format!(
                    "hint: {dir} stays, since it holds files that Tercet did not create, or has no record of"
                ))
                .await;
        }
    }
    let wiped = !dir.cluster_file().exists();
    let brokers = file.brokers.keys().copied().map(NodeId::Broker).filter(|_| !wiped);
    let unclean = Vec::from_iter(brokers.filter(|&broker| !dir.data_of(broker).join(CLEAN_SHUTDOWN).exists()));
    for broker in &unclean {
        let log = created::locate(dir, dir.log_of(broker));
        let warning = format!(
            "warning: {broker} did not stop cleanly, so it recovers its logs at the next start; see {}",
            log.display()
        );
        console.eprintln(warning).await;
    }
    let text = || match (was_running, wiped) {
        (true, true) => format!("Stopped the cluster in {dir}, and removed its data.\n"),
        (true, false) => format!("Stopped the cluster in {dir}. Its data stays for the next `tercet up`.\n"),
        (false, true) => format!("Removed the data of the cluster in {dir}.\n"),
        (false, false) => format!("The cluster in {dir} was not running.\n"),
    };
    args.format.print(console, &Report { dir: dir.to_string(), was_running, wiped, unclean }, text).await
}

/// Another `down` may have been quicker. Like `rm -f`, a wipe succeeds if there is nothing left to remove.
async fn nothing_to_stop(args: Args, was_there: bool, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let names = dir.path().read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut nodes = names.filter_map(|name| name.to_str()?.parse::<NodeId>().ok());
    let succeeds = if args.wipe { nodes.all(|node| unrecorded::state_files(dir, node).is_empty()) } else { was_there };
    if !succeeds {
        return Err(dir.no_cluster().into());
    }
    let report = Report { dir: dir.to_string(), was_running: false, wiped: true, unclean: Vec::new() };
    args.format.print(console, &report, || format!("There is no cluster in {dir}, so there was nothing to do.\n")).await
}

async fn detach(
    args: Args,
    control: Result<Control, Error>,
    dir: &ClusterDir,
    console: &Console,
) -> Result<(), Failure> {
    if args.wipe {
        return Err(Error::invalid("an attached supervisor does not own the nodes' files; leave --wipe out").into());
    }
    stop(Some(control?), dir).await?;
    let report = Report { dir: dir.to_string(), was_running: true, wiped: false, unclean: Vec::new() };
    args.format.print(console, &report, || "Detached. The nodes go on running.\n".to_owned()).await
}

async fn stop(control: Option<Control>, dir: &ClusterDir) -> Result<(), Error> {
    if let Some(control) = control {
        // It may exit before it has answered. Only its lock tells whether it has gone.
        let _ = control.call(&Shutdown {}).await;
    }
    dir.vacated(EXIT_LIMIT).await.map_err(|error| {
        Error::failed(format!("the cluster in {dir} has not stopped ({error}); kill its supervisor{}", dir.holder()))
    })
}
