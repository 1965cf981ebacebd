//! `down`: stop everything, and remove the data if told to.

use std::time::Duration;

use serde::Serialize;
use tercet_admin::Console;
use tercet_host::Host;
use tercet_proto::node::NodeId;

use super::attach::AttachFile;
use super::cluster_file::ClusterFile;
use super::{ClusterDir, connect, wipe};
use crate::commands::{Failure, Format};
use crate::control::Error;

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
    if AttachFile::read(dir)?.is_some() {
        return detach(args, host, dir, console).await;
    }
    let file = ClusterFile::read(dir)?.ok_or_else(|| dir.no_cluster())?;
    let was_running = dir.is_running()?;
    stop(host, dir).await?;

    // A throw-away cluster has taken its files with it.
    if args.wipe
        && let Some(file) = ClusterFile::read(dir)?
    {
        let _claim = dir.claim().await?;
        wipe::cluster(dir, &file)?;
        if !wipe::remove_if_empty(dir.path()) && dir.path().read_dir().is_ok_and(|mut left| left.next().is_some()) {
            console.eprintln(format!("hint: {dir} stays, since it holds files that Tercet did not create")).await;
        }
    }
    let wiped = !dir.cluster_file().exists();
    let brokers = file.brokers.keys().copied().map(NodeId::Broker).filter(|_| !wiped);
    let unclean = Vec::from_iter(brokers.filter(|&broker| !dir.data_of(broker).join(wipe::CLEAN_SHUTDOWN).exists()));
    for broker in &unclean {
        let log = dir.log_of(broker);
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

async fn detach(args: Args, host: &Host, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    if args.wipe {
        return Err(Error::invalid("an attached supervisor does not own the nodes' files; leave --wipe out").into());
    }
    stop(host, dir).await?;
    let report = Report { dir: dir.to_string(), was_running: true, wiped: false, unclean: Vec::new() };
    args.format.print(console, &report, || "Detached. The nodes go on running.\n".to_owned()).await
}

async fn stop(host: &Host, dir: &ClusterDir) -> Result<(), Error> {
    if let Ok(attached) = connect(host, dir) {
        // It may exit before it has answered. Only its lock tells whether it has gone.
        let _ = attached.control.shutdown().await;
    }
    dir.vacated(EXIT_LIMIT).await.map_err(|error| {
        Error::failed(format!("the cluster in {dir} has not stopped ({error}); kill its supervisor{}", dir.holder()))
    })
}
