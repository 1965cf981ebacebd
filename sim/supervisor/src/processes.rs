//! How a supervisor starts and ends nodes: the one thing about it that differs between hosts.

use std::sync::Arc;
use std::{fmt, io};

use async_trait::async_trait;
use tercet_faults::injection::InjectionConfig;
use tercet_host::Disk;
use tercet_proto::launch::{BrokerConfig, NodeConfig, Stop};
use tercet_proto::node::NodeId;

use crate::log_root::LogRoot;
use crate::store::Store;

#[async_trait]
pub trait Processes: Send + Sync {
    /// Starts a node, without waiting for it to be ready. Its previous process, if any, has exited.
    async fn start(&self, config: NodeConfig, injection_config: InjectionConfig) -> io::Result<Arc<dyn Process>>;

    /// Where a node's files are, whether or not it is running.
    fn disk(&self, node: NodeId) -> Arc<dyn Disk>;

    /// The files of a broker that someone else started, for reading.
    fn attached_disk(&self, broker: &BrokerConfig) -> Arc<dyn Disk>;

    /// A broker's files, for the terminal, if there could be links among them that [`Self::disk`] would follow.
    fn log_root(&self, _: &BrokerConfig) -> Option<Arc<dyn LogRoot>> {
        None
    }

    /// Empties the directory of a node that is down.
    fn wipe(&self, node: NodeId) -> io::Result<()>;

    /// `None` where others start the nodes.
    fn store(&self) -> Option<Arc<dyn Store>> {
        None
    }
}

/// One run of one node. Once it has exited, `kill` and `stop` do nothing.
#[async_trait]
pub trait Process: Send + Sync {
    /// `None` where there is no operating system.
    fn pid(&self) -> Option<u32>;

    /// Ends it as SIGKILL does.
    fn kill(&self);

    /// Returns once it has been sent SIGSTOP or SIGCONT, or what stands for them.
    async fn set_paused(&self, paused: bool);

    /// Asks it to stop. [`Stop::Now`] may follow [`Stop::Controlled`].
    fn stop(&self, how: Stop);

    /// Waits until it is gone, and its ports and files are free for the next process.
    /// The supervisor calls this once, right after the start, and polls it to its end.
    async fn exited(&self) -> Exit;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It closed its files and ended, as asked.
    Stopped,
    Killed,
    /// It gave up or crashed. This is the node's own message, if it left one.
    Failed(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => f.write_str("it was stopped"),
            Self::Killed => f.write_str("it was killed"),
            Self::Failed(message) => f.write_str(message),
        }
    }
}
