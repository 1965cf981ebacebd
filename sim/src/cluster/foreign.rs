//! Supervising nodes that others started. They are found by asking, and never signalled.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tercet_ids::Uuid;
use tercet_proto::events::EventKind;
use tercet_proto::launch::Stop;
use tercet_proto::node::{NodeId, StatusRequest};

use super::lifecycle::{Life, Run};
use super::{Cluster, Exit, Process};
use crate::control::Error;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

impl Cluster {
    /// Returns once each node has answered or failed to, and follows them all from then on.
    pub async fn attach_all(&self) {
        let attach = |node| async move {
            let mut known = None;
            self.look_for(node, &mut known).await;
            let cluster = self.clone();
            self.host().spawn(async move { tokio::join!(cluster.gather(node), cluster.follow(node, known)) });
        };
        join_all(self.layout().nodes().map(attach)).await;
    }

    async fn follow(&self, node: NodeId, mut known: Option<Uuid>) -> Infallible {
        loop {
            self.host().sleep(LOOK_INTERVAL).await;
            self.look_for(node, &mut known).await;
        }
    }

    /// `known` is the process that last answered.
    async fn look_for(&self, node: NodeId, known: &mut Option<Uuid>) {
        let answer = self.ask(node, &StatusRequest::default()).await.map_err(|error| error.to_string());
        let answer = answer.and_then(|it| if it.node == node { Ok(it) } else { Err(format!("that is {}", it.node)) });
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
                state.tally.process_ended(node);
            }
            state.nodes.insert(node, Life::Up(Run { node, process: Arc::new(OutOfReach) }));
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
        self.0.state.update(|state| state.nodes.insert(node, Life::Down(exit)));
    }

    /// Leaves the nodes running, with no faults.
    pub async fn detach(&self) -> Result<(), Error> {
        let (changing, mut table) = self.begin_change().await;
        table.lift(|_| true);
        let lifted = self.put_in_force(table, &changing).await;
        self.0.state.update(|state| state.closing = true);
        lifted
    }

    pub(super) fn require_own_processes(&self) -> Result<(), Error> {
        let message = "this supervisor did not start the nodes, so it cannot signal or start them; do that on the \
                       node's own host, or use isolate";
        if self.layout().foreign { Err(Error::unavailable(message)) } else { Ok(()) }
    }
}

/// [`Cluster::require_own_processes`] refuses whatever would signal it.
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
