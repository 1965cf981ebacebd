//! Nodes as child processes. [`node`](super::node) is the other end.
//!
//! A child's standard input brings its [`NodeSetup`] and then stays open, so that it closes when the
//! supervisor dies, however that happens. Its standard output is the directory's lock for nodes,
//! and its standard error carries its last words.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tercet_faults::injection::InjectionConfig;
use tercet_host::Disk;
use tercet_host::live::LiveDisk;
use tercet_host::sync::Watch;
use tercet_proto::launch::{BrokerConfig, NodeConfig, Stop};
use tercet_proto::node::NodeId;
use tercet_supervisor::{Exit, LogRoot, Process, Processes, Store};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, Command};

use super::created::Record;
use super::locks::Claim;
use super::node::NodeSetup;
use super::store::LiveStore;
use super::{ClusterDir, detach, remote, wipe};
use crate::log_root::RealRoot;

const LAST_WORDS_BYTES_MAX: u64 = 4096;

pub(super) struct Children {
    program: PathBuf,
    dir: ClusterDir,
    nodes_lock: File,
    record: Arc<Record>,
    store: Arc<LiveStore>,
    token: Option<String>,
}

impl Children {
    pub(super) fn new(
        dir: ClusterDir,
        claim: &Claim,
        store: Arc<LiveStore>,
        token: Option<String>,
    ) -> io::Result<Self> {
        let (program, nodes_lock) = (std::env::current_exe()?, claim.nodes.try_clone()?);
        Ok(Self { program, dir, nodes_lock, record: claim.record.clone(), store, token })
    }
}

#[async_trait]
impl Processes for Children {
    async fn start(&self, config: NodeConfig, injection_config: InjectionConfig) -> io::Result<Arc<dyn Process>> {
        let node = config.node();
        let log = self.record.add_file_like(&self.dir.log_of(node))?;
        let orders = NodeSetup {
            config,
            injection_config,
            dir: self.dir.path().to_owned(),
            log: log.clone(),
            former_ports: self.store.former_ports(),
            token: self.token.clone(),
            supervisor: std::process::id(),
        };
        let orders = serde_json::to_string(&orders)? + "\n";
        let mut child = Command::new(&self.program)
            .args([super::node::COMMAND, &node.to_string()])
            // glibc would give each thread a heap of its own, and each would keep megabytes that it has freed.
            .env("MALLOC_ARENA_MAX", "1")
            // For a kernel that gives huge pages unasked.
            .env("MIMALLOC_ALLOW_THP", "0")
            .env_remove(detach::ARGUMENTS_VARIABLE)
            .env_remove(tercet_supervisor::security::USERS_VARIABLE)
            .stdin(Stdio::piped())
            .stdout(self.nodes_lock.try_clone()?)
            .stderr(Stdio::piped())
            // Ctrl-C is for the supervisor, which ends the nodes in good order.
            .process_group(0)
            .spawn()?;
        if let Some(stdin) = &mut child.stdin {
            // This fails only if the child is gone already, and then its exit says why.
            let _ = stdin.write_all(orders.as_bytes()).await;
        }
        Ok(Arc::new(ChildProcess { pid: child.id(), log, child: Mutex::new(Some(child)), signals: Watch::default() }))
    }

    fn disk(&self, _: NodeId) -> Arc<dyn Disk> {
        Arc::new(LiveDisk)
    }

    fn attached_disk(&self, broker: &BrokerConfig) -> Arc<dyn Disk> {
        remote::disk_of(broker, self.token.as_deref())
    }

    fn log_root(&self, broker: &BrokerConfig) -> Option<Arc<dyn LogRoot>> {
        Some(Arc::new(RealRoot(broker.log_root.clone())))
    }

    fn wipe(&self, node: NodeId) -> io::Result<()> {
        wipe::data(&self.dir, node).map_err(io::Error::other)
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        Some(self.store.clone())
    }
}

struct ChildProcess {
    pid: Option<u32>,
    log: PathBuf,
    child: Mutex<Option<Child>>,
    /// Only the task that reaps the child signals it, so no signal can reach a later owner of its id.
    signals: Watch<Signals>,
}

#[derive(Default)]
struct Signals {
    wanted: Requests,
    sent: Requests,
    reaped: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Requests {
    end: Option<Ending>,
    paused: bool,
}

/// From the mildest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Stop(Stop),
    Kill,
}

#[async_trait]
impl Process for ChildProcess {
    fn pid(&self) -> Option<u32> {
        self.pid
    }

    fn kill(&self) {
        self.signals.update(|signals| signals.wanted.end = Some(Ending::Kill));
    }

    async fn set_paused(&self, paused: bool) {
        self.signals.update(|signals| signals.wanted.paused = paused);
        self.signals.wait_for(|signals| signals.sent.paused == signals.wanted.paused || signals.reaped).await;
    }

    fn stop(&self, how: Stop) {
        self.signals.update(|signals| signals.wanted.end = signals.wanted.end.max(Some(Ending::Stop(how))));
    }

    async fn exited(&self) -> Exit {
        let Some(mut child) = self.child.lock().take() else { return Exit::Stopped };
        let stderr = child.stderr.take();
        let (status, last_words) = tokio::join!(self.reap(child), last_words(stderr));
        self.signals.update(|signals| signals.reaped = true);
        let log = self.log.display();
        match status {
            Ok(status) if status.success() => Exit::Stopped,
            Ok(status) if status.signal() == Some(Signal::KILL.as_raw()) => Exit::Killed,
            _ if !last_words.is_empty() => Exit::Failed(last_words),
            Ok(status) => Exit::Failed(format!("it ended with {status}; see {log}")),
            Err(error) => Exit::Failed(format!("its process was lost ({error}); see {log}")),
        }
    }
}

impl ChildProcess {
    async fn reap(&self, mut child: Child) -> io::Result<ExitStatus> {
        // Waiting would close it.
        let mut parent_pipe = child.stdin.take();
        loop {
            let due = |signals: &Signals| (signals.wanted != signals.sent).then_some((signals.wanted, signals.sent));
            let (wanted, sent) = tokio::select! {
                biased;
                status = child.wait() => return status,
                due = self.signals.wait_map(due) => due,
            };
            match wanted.end.filter(|_| wanted.end != sent.end) {
                Some(Ending::Stop(Stop::Controlled)) => signal(&child, Signal::TERM),
                Some(Ending::Stop(Stop::Now)) => drop(parent_pipe.take()),
                Some(Ending::Kill) => signal(&child, Signal::KILL),
                None => {}
            }
            if wanted.paused != sent.paused {
                signal(&child, if wanted.paused { Signal::STOP } else { Signal::CONT });
            }
            self.signals.update(|signals| signals.sent = wanted);
        }
    }
}

fn signal(child: &Child, signal: Signal) {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(i32::try_from(id).ok()?)) {
        // It fails only if the child has just exited.
        let _ = kill_process(pid, signal);
    }
}

async fn last_words(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let mut words = Vec::new();
    let _ = (&mut stderr).take(LAST_WORDS_BYTES_MAX).read_to_end(&mut words).await;
    // A full pipe would block the child.
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&words).trim().to_owned()
}
