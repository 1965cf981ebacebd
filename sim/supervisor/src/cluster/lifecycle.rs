//! Starting a node's process, watching it, and ending it.

use std::sync::Arc;
use std::time::Duration;

use tercet_api::Error;
use tercet_faults::injection;
use tercet_faults::injection::InjectionConfig;
use tercet_log::root::MetaProperties;
use tercet_proto::events::EventKind;
use tercet_proto::launch::{BrokerConfig, ControllerConfig, NodeConfig, Stop};
use tercet_proto::node::NodeId;

use super::Cluster;
use super::enforce::Changing;
use crate::processes::{Exit, Process};

/// Longer than a controller election and a broker session together, at Kafka's timing too.
const HANDOVER_LIMIT: Duration = Duration::from_secs(20);
const CLOSE_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) enum ProcessState {
    Up(Run),
    Down(Exit),
}

/// One process of one node.
#[derive(Clone)]
pub(super) struct Run {
    pub node: NodeId,
    pub process: Arc<dyn Process>,
}

impl ProcessState {
    pub(super) fn is(&self, run: &Run) -> bool {
        matches!(self, Self::Up(current) if Arc::ptr_eq(&current.process, &run.process))
    }
}

impl Cluster {
    /// Starts a node that is not running, with the faults that are in force.
    pub(super) async fn launch(&self, node: NodeId, _: &Changing<'_>) -> Result<(), Error> {
        if self.0.state.read(|state| state.closing) {
            return Err(Error::unavailable("the cluster is shutting down"));
        }
        let (layout, (faults, table)) = (self.layout(), self.faults_of(&self.fault_table(), node));
        let (config, heartbeats_to) = match node {
            NodeId::Broker(id) => {
                let config = BrokerConfig { faults: faults.unwrap_or_default(), ..layout.broker(id).clone() };
                let controllers = config.controllers.values().cloned().collect();
                (NodeConfig::Broker(config), controllers)
            }
            NodeId::Controller(id) => {
                let config =
                    ControllerConfig { has_run_before: self.has_run_before(), ..layout.controllers[&id].clone() };
                (NodeConfig::Controller(config), Vec::new())
            }
        };
        let injection_config =
            InjectionConfig { table, dir: layout.dir_of(node).to_owned(), notes: layout.notes_of(node), heartbeats_to };
        // What is still there is of an earlier supervisor's faults, whose ids are used again.
        let disk = self.0.processes.disk(node);
        drop((
            injection::take_last_hits(&*disk, &injection_config.notes),
            injection::take_broker_hits(&*disk, &injection_config.notes),
            tercet_proto::trace::take_last_page(&*disk, &injection_config.notes),
        ));
        let started = self.0.processes.start(config, injection_config).await;
        let run = Run { node, process: started.map_err(|e| Error::failed(format!("cannot start {node}: {e}")))? };
        self.0.state.update(|state| state.nodes.insert(node, ProcessState::Up(run.clone())));
        self.record(EventKind::NodeStarted { target: node }, "");
        self.host().spawn(self.clone().watch(run));
        Ok(())
    }

    /// A broker formats its log root only after the controllers have committed the cluster's id.
    fn has_run_before(&self) -> bool {
        let is_formatted = |broker: &BrokerConfig| {
            MetaProperties::read(&*self.disk(broker.id), &broker.log_root).is_ok_and(|meta| meta.is_some())
        };
        self.image().is_some() || self.layout().brokers.values().any(is_formatted)
    }

    async fn watch(self, run: Run) {
        let exit = tokio::select! {
            biased;
            never = self.gather(run.node) => match never {},
            exit = run.process.exited() => exit,
        };
        self.record(EventKind::NodeExited { target: run.node }, exit.to_string());
        self.note_last_hits(run.node);
        self.end_trace(run.node);
        let own = injection::take_broker_hits(&*self.0.processes.disk(run.node), &self.layout().notes_of(run.node));
        let was_paused = self.0.state.update(|state| {
            own.into_iter().for_each(|(id, hits)| state.hit_counter.note(run.node, id, hits));
            state.nodes.insert(run.node, ProcessState::Down(exit));
            state.hit_counter.process_ended(run.node);
            state.refused_by_disk.remove(&run.node);
            state.paused.remove(&run.node)
        });
        if was_paused {
            self.drop_dead_pauses(&self.0.changing.lock().await);
        }
    }

    pub(super) fn note_last_hits(&self, node: NodeId) {
        let counts = injection::take_last_hits(&*self.0.processes.disk(node), &self.layout().notes_of(node));
        self.0.state.update(|state| state.hit_counter.note_fired(node, counts));
    }

    pub(super) fn is_paused(&self, node: NodeId) -> bool {
        self.0.state.read(|state| state.paused.contains(&node))
    }

    pub(super) async fn set_paused(&self, run: &Run, paused: bool) {
        if self.is_paused(run.node) == paused {
            return;
        }
        run.process.set_paused(paused).await;
        self.0.state.update(|state| {
            if paused && state.nodes.get(&run.node).is_some_and(|process| process.is(run)) {
                state.paused.insert(run.node);
            } else {
                state.paused.remove(&run.node);
            }
        });
    }

    pub(super) fn run_of(&self, node: NodeId) -> Option<Run> {
        self.0.state.read(|state| match state.nodes.get(&node)? {
            ProcessState::Up(run) => Some(run.clone()),
            ProcessState::Down(_) => None,
        })
    }

    pub(super) async fn ended(&self, run: &Run) {
        self.0.state.wait_for(|state| !state.nodes.get(&run.node).is_some_and(|process| process.is(run))).await;
    }

    /// Returns when one of `nodes` is down, saying which and why.
    pub(super) async fn first_exit(&self, nodes: &[NodeId]) -> Error {
        let down = |state: &super::State| {
            nodes.iter().find_map(|node| match state.nodes.get(node)? {
                ProcessState::Down(exit) => Some(Error::failed(format!("{node} did not start: {exit}"))),
                ProcessState::Up(_) => None,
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
        self.set_paused(run, false).await;
        if self.host().timeout(CLOSE_LIMIT, self.ended(run)).await.is_err() {
            run.process.kill();
            self.ended(run).await;
        }
    }
}
