//! Starting a node's process, watching it, and ending it.

use std::sync::Arc;
use std::time::Duration;

use tercet_proto::events::EventKind;
use tercet_proto::launch::{BrokerConfig, Stop};
use tercet_proto::node::NodeId;
use tokio::sync::MutexGuard;

use super::{Cluster, Exit, NodeConfig, Process};
use crate::control::Error;

/// Longer than a controller election and a broker session together, at Kafka's timing too.
const HANDOVER_LIMIT: Duration = Duration::from_secs(20);
const CLOSE_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) enum Life {
    Up(Run),
    Down(Exit),
}

/// One process of one node.
#[derive(Clone)]
pub(super) struct Run {
    pub node: NodeId,
    pub process: Arc<dyn Process>,
}

impl Life {
    pub(super) fn is(&self, run: &Run) -> bool {
        matches!(self, Self::Up(current) if Arc::ptr_eq(&current.process, &run.process))
    }
}

impl Cluster {
    /// Starts a node that is not running, with the faults that are in force.
    pub(super) async fn launch(&self, node: NodeId, _changing: &MutexGuard<'_, ()>) -> Result<(), Error> {
        if self.0.state.read(|state| state.closing) {
            return Err(Error::unavailable("the cluster is shutting down"));
        }
        let config = match node {
            NodeId::Broker(id) => {
                let faults = self.0.state.read(|state| state.faults.for_broker(id));
                NodeConfig::Broker(BrokerConfig { faults, ..self.layout().brokers[&id].clone() })
            }
            NodeId::Controller(id) => NodeConfig::Controller(self.layout().controllers[&id].clone()),
        };
        let started = self.0.processes.start(config).await;
        let run = Run { node, process: started.map_err(|e| Error::failed(format!("cannot start {node}: {e}")))? };
        self.0.state.update(|state| state.nodes.insert(node, Life::Up(run.clone())));
        self.record(EventKind::NodeStarted { target: node }, "");
        self.host().spawn(self.clone().watch(run));
        Ok(())
    }

    async fn watch(self, run: Run) {
        let exit = tokio::select! {
            biased;
            never = self.gather(run.node) => match never {},
            exit = run.process.exited() => exit,
        };
        self.record(EventKind::NodeExited { target: run.node }, exit.to_string());
        self.0.state.update(|state| state.nodes.insert(run.node, Life::Down(exit)));
    }

    pub(super) fn run_of(&self, node: NodeId) -> Option<Run> {
        self.0.state.read(|state| match state.nodes.get(&node)? {
            Life::Up(run) => Some(run.clone()),
            Life::Down(_) => None,
        })
    }

    pub(super) async fn ended(&self, run: &Run) {
        self.0.state.wait_for(|state| !state.nodes.get(&run.node).is_some_and(|life| life.is(run))).await;
    }

    /// Returns when one of `nodes` is down, saying which and why.
    pub(super) async fn first_exit(&self, nodes: &[NodeId]) -> Error {
        let down = |state: &super::State| {
            nodes.iter().find_map(|node| match state.nodes.get(node)? {
                Life::Down(exit) => Some(Error::failed(format!("{node} did not start: {exit}"))),
                Life::Up(_) => None,
            })
        };
        self.0.state.wait_map(down).await
    }

    /// Lets a broker hand over what it leads, unless that takes too long. Returns whether it did.
    pub(super) async fn end_controlled(&self, run: &Run) -> bool {
        run.process.stop(Stop::Controlled);
        let in_time = self.host().timeout(HANDOVER_LIMIT, self.ended(run)).await.is_ok();
        if !in_time {
            self.end_now(run).await;
        }
        in_time
    }

    /// Lets a node close its files, unless that takes too long.
    pub(super) async fn end_now(&self, run: &Run) {
        run.process.stop(Stop::Now);
        if self.host().timeout(CLOSE_LIMIT, self.ended(run)).await.is_err() {
            run.process.kill();
            self.ended(run).await;
        }
    }
}
