//! Nodes as child processes. [`node`](super::node) is the other end.
//!
//! A child's standard input brings its [`Orders`] and then stays open, so that it closes when the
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
use tercet_host::Disk;
use tercet_host::live::LiveDisk;
use tercet_host::sync::Watch;
use tercet_ids::BrokerId;
use tercet_proto::launch::Stop;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, Command};

use super::ClusterDir;
use super::node::Orders;
use crate::cluster::{Exit, NodeConfig, Process, Processes};

const LAST_WORDS_BYTES_MAX: u64 = 4096;

pub(super) struct Children {
    program: PathBuf,
    dir: ClusterDir,
    nodes_lock: File,
}

impl Children {
    pub(super) fn new(dir: ClusterDir, nodes_lock: &File) -> io::Result<Self> {
        Ok(Self { program: std::env::current_exe()?, dir, nodes_lock: nodes_lock.try_clone()? })
    }
}

#[async_trait]
impl Processes for Children {
    async fn start(&self, config: NodeConfig) -> io::Result<Arc<dyn Process>> {
        let (node, log) = (config.node(), self.dir.log_of(config.node()));
        let orders =
            serde_json::to_string(&Orders { config, log: log.clone(), supervisor: std::process::id() })? + "\n";
        let mut child = Command::new(&self.program)
            .args(["node", &node.to_string()])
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
        Ok(Arc::new(ChildProcess { pid: child.id(), log, child: Mutex::new(Some(child)), wish: Watch::default() }))
    }

    fn disk(&self, _: BrokerId) -> Arc<dyn Disk> {
        Arc::new(LiveDisk)
    }
}

struct ChildProcess {
    pid: Option<u32>,
    log: PathBuf,
    child: Mutex<Option<Child>>,
    /// Only the task that reaps the child signals it, so no signal can reach a later owner of its id.
    wish: Watch<Option<Wish>>,
}

/// From the mildest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wish {
    Stop(Stop),
    Kill,
}

#[async_trait]
impl Process for ChildProcess {
    fn pid(&self) -> Option<u32> {
        self.pid
    }

    fn kill(&self) {
        self.wish.set(Some(Wish::Kill));
    }

    fn stop(&self, how: Stop) {
        self.wish.update(|wish| *wish = (*wish).max(Some(Wish::Stop(how))));
    }

    async fn exited(&self) -> Exit {
        let Some(mut child) = self.child.lock().take() else { return Exit::Stopped };
        let stderr = child.stderr.take();
        let (status, last_words) = tokio::join!(self.reap(child), last_words(stderr));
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
        let mut lifeline = child.stdin.take();
        let mut done = None;
        loop {
            done = tokio::select! {
                biased;
                status = child.wait() => return status,
                wish = self.wish.wait_map(|&wish| (wish > done).then_some(wish)) => wish,
            };
            match done {
                Some(Wish::Stop(Stop::Controlled)) => signal(&child, Signal::TERM),
                Some(Wish::Stop(Stop::Now)) => drop(lifeline.take()),
                Some(Wish::Kill) => signal(&child, Signal::KILL),
                None => {}
            }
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
