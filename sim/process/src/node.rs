//! A process that is one node.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::Mode;
use serde::{Deserialize, Serialize};
use tercet_faults::injection::InjectionConfig;
use tercet_host::Host;
use tercet_host::live::{self, LiveMachine, Ports};
use tercet_host::sync::Watch;
use tercet_proto::audit::Journal;
use tercet_proto::launch::{METADATA_FILES, NodeConfig, Stop};
use tercet_proto::node::NodeId;

use super::created::{Record, Writer};
use super::former_ports::WithoutFormerPorts;
use super::recording_disk::RecordingDisk;
use super::signals::StopSignals;
use super::{ClusterDir, logging};
use crate::Parts;

/// How long a node has to close its files once its supervisor is gone.
const ORPHAN_LIMIT: Duration = Duration::from_secs(10);

const KEPT_BLOCK_BYTES: usize = 4 << 20;

/// The one line of JSON that a supervisor gives its node.
#[derive(Serialize, Deserialize)]
pub(super) struct NodeSetup {
    pub config: NodeConfig,
    pub injection_config: InjectionConfig,
    /// The cluster's.
    pub dir: PathBuf,
    pub log: PathBuf,
    pub former_ports: BTreeSet<u16>,
    /// What the nodes of a secured cluster demand of each other.
    pub token: Option<String>,
    /// Its process id.
    pub supervisor: u32,
}

/// The first of a child's two arguments. The second is its name, for `ps` to show.
pub(super) const COMMAND: &str = "node";

pub fn is_this_process() -> bool {
    let mut words = std::env::args_os();
    words.len() == 3
        && words.nth(1).is_some_and(|word| word == COMMAND)
        && words.all(|name| name.to_string_lossy().parse::<NodeId>().is_ok())
}

/// Runs as a supervisor's child.
pub async fn supervised(parts: Parts) {
    if let Err(message) = run_as_child(parts).await {
        die(&message);
    }
}

async fn run_as_child(parts: Parts) -> Result<(), String> {
    let signals = StopSignals::catch().map_err(|error| error.to_string())?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).map_err(|error| format!("cannot read its setup: {error}"))?;
    let NodeSetup { config, injection_config, dir, log, former_ports, token, supervisor } = serde_json::from_str(&line)
        .map_err(|error| {
            format!("cannot read what the supervisor started it with ({error}); if Tercet was upgraded, run `tercet down` and `tercet up`")
        })?;
    let dir = ClusterDir::choose(Some(dir)).map_err(|error| error.to_string())?;
    let record = Record::open(&dir, Writer::Node(config.node())).map_err(|error| dir.unusable(&error).to_string())?;
    let record = Arc::new(record);
    logging::to_file(&log, record.clone()).map_err(|error| format!("cannot write {}: {error}", log.display()))?;

    let stop = Arc::new(Watch::default());
    let orphaned = stop.clone();
    // On a thread, so that this ends a node whose runtime is stuck too.
    let outlive_nobody = move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        orphaned.set(Some(Stop::Now));
        std::thread::sleep(ORPHAN_LIMIT);
        // A supervisor that still lives has asked for this, and sets a limit of its own.
        while parent_id() == supervisor {
            std::thread::sleep(ORPHAN_LIMIT / 10);
        }
        die("it did not stop in time")
    };
    std::thread::Builder::new().spawn(outlive_nobody).map_err(|error| format!("cannot start a thread: {error}"))?;
    // A paused node could not see its supervisor die. Elsewhere, the kernel hangs up on a stopped orphan.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::CONT));
    let bare = live::host_with_token(Ports::Reserved, token.as_deref());
    let disk = Arc::new(RecordingDisk::new(&dir, config.node(), record.clone()));
    if record.has_journal() {
        let replaced = Journal::replace_if_removed(&*disk, &dir.notes_of(config.node()));
        replaced.map_err(|error| dir.unusable(&error).to_string())?;
    }
    let network = Arc::new(WithoutFormerPorts { inner: bare.network().clone(), ports: former_ports });
    let supervised = Host::new(Arc::new(LiveMachine), disk, network, bare.random_bytes());
    run(config, injection_config.host(Arc::new(LiveMachine), &supervised), stop, signals, parts).await
}

/// Runs a node. The first signal is a controlled shutdown, and the second cuts it short.
pub async fn run(
    config: NodeConfig,
    host: Host,
    stop: Arc<Watch<Option<Stop>>>,
    mut signals: StopSignals,
    parts: Parts,
) -> Result<(), String> {
    // Unwinding would end one task, and leave a node that looks alive but no longer does its job.
    std::panic::set_hook(Box::new(|panic| die(&format!("a bug in Tercet stopped it: {panic}"))));

    // Once glibc has freed a block this large, it keeps smaller ones instead of returning each fetch's
    // buffer to the kernel and faulting it in again. The block is never touched, so it costs no memory.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(KEPT_BLOCK_BYTES)));

    // Its files hold credentials, and the passwords among the brokers' settings.
    if let NodeConfig::Controller(config) = &config {
        rustix::process::umask(Mode::RWXG | Mode::RWXO);
        for file in config
            .dir
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| METADATA_FILES.iter().any(|name| it.file_name() == *name))
        {
            let _ = rustix::fs::chmod(file.path(), Mode::RUSR | Mode::WUSR);
        }
    }

    let asked = stop.clone();
    host.spawn(async move {
        for how in [Stop::Controlled, Stop::Now] {
            signals.next().await;
            asked.update(|stop| *stop = (*stop).max(Some(how)));
        }
    });
    tracing::info!(pid = std::process::id(), version = env!("CARGO_PKG_VERSION"), "{} is starting", config.node());
    let ended = host.spawn((parts.run_node)(config, host.clone(), stop)).await;
    host.kill();
    ended.map_err(|error| error.to_string())??;
    tracing::info!("stopped");
    Ok(())
}

fn die(why: &str) -> ! {
    // There may be nobody left to read this.
    let _ = writeln!(io::stderr(), "{why}");
    tracing::error!("{why}");
    std::process::exit(1)
}
