//! Supervising nodes that others started. They are found by asking, and never signalled.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tercet_api::Error;
use tercet_ids::Uuid;
use tercet_proto::events::EventKind;
use tercet_proto::launch::Stop;
use tercet_proto::node::{NodeId, Status, StatusRequest};

use super::Cluster;
use super::lifecycle::{ProcessState, Run};
use crate::processes::{Exit, Process};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

impl Cluster {
    /// Returns once each node has answered or failed to, and follows them all from then on.
    pub async fn attach_all(&self) {
        self.layout().brokers.values().for_each(|broker| _ = self.set_attached_broker(broker.clone()));
        let attach = |node| async move {
            let mut known = None;
            self.look_for(node, &mut known).await;
            self.follow_in_background(node, known);
        };
        join_all(self.layout().nodes().map(attach)).await;
        self.host().spawn(self.clone().notice_brokers());
    }

    /// For a node that is found during a survey, which must not wait for a change of faults to end.
    pub(super) async fn begin_following(&self, node: NodeId) {
        self.0
            .state
            .update(|state| state.nodes.insert(node, ProcessState::Up(Run { node, process: Arc::new(OutOfReach) })));
        if let Err(why) = self.status_of(node).await {
            self.miss(node, &why);
        }
        self.follow_in_background(node, None);
    }

    fn follow_in_background(&self, node: NodeId, known: Option<Uuid>) {
        let cluster = self.clone();
        self.host().spawn(async move { tokio::join!(biased; cluster.gather(node), cluster.follow(node, known)) });
    }

    async fn follow(&self, node: NodeId, mut known: Option<Uuid>) -> Infallible {
        loop {
            self.host().sleep(LOOK_INTERVAL).await;
            self.look_for(node, &mut known).await;
        }
    }

    async fn status_of(&self, node: NodeId) -> Result<Status, String> {
        let status = self.ask(node, &StatusRequest::default()).await.map_err(|error| error.to_string())?;
        match node {
            _ if status.node != node => Err(format!("that is {}", status.node)),
            NodeId::Broker(id) if self.has_joined(id) => self.confirm_broker(id).await.map(|()| status),
            _ => Ok(status),
        }
    }

    /// `known` is the process that last answered.
    async fn look_for(&self, node: NodeId, known: &mut Option<Uuid>) {
        let answer = self.status_of(node).await;
        let was_up = self.run_of(node).is_some();
        match answer {
            Ok(status) if was_up && *known == Some(status.incarnation) => {}
            Ok(status) => self.welcome(node, known.replace(status.incarnation) != Some(status.incarnation)).await,
            Err(why) => self.miss(node, &why),
        }
    }

    /// It may have come with no faults, or with some that have been lifted since.
    async fn welcome(&self, node: NodeId, is_new_process: bool) {
        let _changing = self.0.changing.lock().await;
        self.0.state.update(|state| {
            if is_new_process {
                state.hit_counter.process_ended(node);
            }
            state.nodes.insert(node, ProcessState::Up(Run { node, process: Arc::new(OutOfReach) }));
        });
        let cause = if is_new_process { "a process answers for it" } else { "the same process answers again" };
        self.record(EventKind::NodeStarted { target: node }, cause);
        if let Err(error) = self.apply(node, &self.fault_table()).await {
            self.miss(node, &error.message);
        }
    }

    fn miss(&self, node: NodeId, why: &str) {
        let exit = Exit::Failed(format!("it does not answer at {} ({why})", self.layout().rpc_address(node)));
        if self.run_of(node).is_some() {
            self.record(EventKind::NodeExited { target: node }, exit.to_string());
        }
        self.0.state.update(|state| state.nodes.insert(node, ProcessState::Down(exit)));
    }

    /// Leaves the nodes running, with no faults.
    pub async fn detach(&self) -> Result<(), Error> {
        let (changing, mut table) = self.begin_change().await;
        table.lift(|_| true);
        let lifted = self.put_in_force(table, &changing).await;
        self.0.state.update(|state| state.closing = true);
        lifted
    }

    /// Whether someone other than this supervisor starts the node.
    pub(super) fn is_attached(&self, node: NodeId) -> bool {
        self.layout().attached || matches!(node, NodeId::Broker(id) if self.has_joined(id))
    }

    /// The nodes that `target` names, if this supervisor can signal and start them all.
    pub(super) async fn resolve_own(&self, target: &str) -> Result<Vec<NodeId>, Error> {
        let nodes = self.resolve(target).await?;
        match nodes.iter().find(|&&node| self.is_attached(node)) {
            Some(node) => Err(Error::unavailable(format!(
                "this supervisor did not start {node}, so it cannot signal or start it; do that where it runs, or \
                 use isolate"
            ))),
            None => Ok(nodes),
        }
    }
}

/// [`Cluster::resolve_own`] refuses whatever would signal it.
struct OutOfReach;

#[async_trait]
impl Process for OutOfReach {
    fn pid(&self) -> Option<u32> {
        None
    }

    fn kill(&self) {}

    async fn set_paused(&self, _: bool) {}

    fn stop(&self, _: Stop) {}

    async fn exited(&self) -> Exit {
        std::future::pending().await
    }
}
