//! Changing the faults in force: on every node that they concern, or else on none.

use std::time::Duration;

use futures_util::future::join_all;
use tercet_api::Error;
use tercet_faults::injection::Table;
use tercet_faults::{FaultKind, FaultTable};
use tercet_proto::events::EventKind;
use tercet_proto::node::{Faults, NodeId};
use tercet_proto::rpc::Method;
use tokio::sync::MutexGuard;

use super::{Cluster, node_faults};
use crate::backoff::Backoff;

/// How long a node has to take new faults. It may only just have been started.
const TELL_LIMIT: Duration = Duration::from_secs(10);

/// Held while a process starts or the faults change, so that each process has the faults now in force.
pub(super) type Changing<'a> = MutexGuard<'a, ()>;

impl Cluster {
    pub(super) fn fault_table(&self) -> FaultTable {
        self.0.state.read(|state| state.faults.clone())
    }

    /// Fails unless the fault is in force, or once was.
    pub(super) fn require_known(&self, id: u64) -> Result<(), Error> {
        let table = self.fault_table();
        match table.knows(id) {
            true => Ok(()),
            false => Err(Error::unknown(format!("there is no fault {id}"), table.all().map(|fault| fault.id))),
        }
    }

    /// The right to change the faults, and a copy of them to change.
    pub(super) async fn begin_change(&self) -> (Changing<'_>, FaultTable) {
        let changing = self.0.changing.lock().await;
        // The change may end a fault or a process, and their counts would go with them.
        self.collect_hits().await;
        self.drop_dead_pauses(&changing);
        (changing, self.fault_table())
    }

    /// A pause is a state of one process, and ends with it.
    pub(super) fn drop_dead_pauses(&self, _: &Changing<'_>) {
        let mut table = self.fault_table();
        table.lift(|fault| fault.kind == FaultKind::Pause && !fault.node.is_some_and(|node| self.is_paused(node)));
        self.commit(table);
    }

    /// Makes `table` the faults in force, or else leaves them as they were.
    pub(super) async fn put_in_force(&self, table: FaultTable, _: &Changing<'_>) -> Result<(), Error> {
        let before = self.fault_table();
        let differs = |&node: &NodeId| self.faults_of(&before, node) != self.faults_of(&table, node);
        let affected: Vec<NodeId> = self.layout().nodes().filter(differs).collect();
        let told = join_all(affected.iter().map(|&node| self.apply(node, &table))).await;
        if let Some(error) = told.into_iter().find_map(Result::err) {
            join_all(affected.iter().map(|&node| self.apply(node, &before))).await;
            return Err(error);
        }
        self.commit(table);
        Ok(())
    }

    fn commit(&self, table: FaultTable) {
        let before = self.fault_table();
        for fault in before.all().filter(|fault| !table.holds(fault.id)) {
            self.record(EventKind::FaultHealed { id: fault.id, fault: fault.to_string() }, "");
        }
        for fault in table.all().filter(|fault| !before.holds(fault.id)) {
            self.record(EventKind::FaultInjected { id: fault.id, fault: fault.to_string() }, "");
            self.0.state.update(|state| state.hit_counter.begin(fault, |id| table.holds(id)));
        }
        self.0.state.update(|state| state.faults = table);
    }

    pub(super) fn faults_of(&self, table: &FaultTable, node: NodeId) -> (Option<Faults>, Table) {
        let own = match node {
            NodeId::Broker(id) => Some(
                self.0.state.read(|state| node_faults::for_broker(table, &state.hit_counter, &state.certificates, id)),
            ),
            NodeId::Controller(_) => None,
        };
        (own, node_faults::for_host(table, &self.layout(), node))
    }

    /// Gives a node its part. One that is down gets it when it starts, and one that stays paused when it resumes.
    pub(super) async fn apply(&self, node: NodeId, table: &FaultTable) -> Result<(), Error> {
        let Some(run) = self.run_of(node) else { return Ok(()) };
        let pause = table.pauses(node);
        if pause && self.is_paused(node) {
            return Ok(());
        }
        self.set_paused(&run, false).await;
        let (own, of_host) = self.faults_of(table, node);
        // Its own come first, since the other may be what thaws it.
        if let Some(own) = own {
            self.tell(node, &own).await?;
        }
        self.tell(node, &of_host).await?;
        self.set_paused(&run, pause).await;
        Ok(())
    }

    async fn tell(&self, node: NodeId, faults: &impl Method<Response = ()>) -> Result<(), Error> {
        let deadline = self.host().now() + TELL_LIMIT;
        let mut backoff = Backoff::new();
        while self.run_of(node).is_some() {
            match self.ask(node, faults).await {
                Ok(()) => break,
                Err(error) if self.host().now() >= deadline => {
                    return Err(Error::unavailable(format!("{node} gave {error}, so nothing was changed; try again")));
                }
                Err(_) => self.host().sleep(backoff.next()).await,
            }
        }
        Ok(())
    }
}
