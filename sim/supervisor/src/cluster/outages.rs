//! Causing the faults of a process: it is paused or ended, and may lose some of its disk or all.

use futures_util::future::join_all;
use tercet_api::{Error, Injected, KillRequest, PauseRequest, PowercutRequest, Serve, StopRequest, WipeRequest};
use tercet_faults::injection::unsynced;
use tercet_faults::{FaultKind, FaultTable, Wanted};
use tercet_proto::node::NodeId;
use tercet_text::units;

use super::Cluster;
use super::faults::on_each;
use super::lifecycle::Run;

impl Serve<PauseRequest> for Cluster {
    async fn serve(&self, PauseRequest { target, for_ms }: PauseRequest) -> Result<Injected, Error> {
        let nodes = self.resolve_own(&target).await?;
        let (changing, table) = self.begin_change().await;
        if let Some(node) =
            nodes.iter().find(|&&node| self.run_of(node).is_none() || table.keeping_down(node).is_some())
        {
            return Err(Error::unavailable(format!(
                "{node} has no process to pause; `tercet start {node}` starts one"
            )));
        }
        self.save_traces(&nodes).await;
        self.add_faults(table, on_each(&nodes, FaultKind::Pause), for_ms, &changing).await
    }
}

impl Serve<StopRequest> for Cluster {
    async fn serve(&self, StopRequest { target, for_ms }: StopRequest) -> Result<Injected, Error> {
        let nodes = self.resolve_own(&String::from(target)).await?;
        let (changing, mut table) = self.begin_change().await;
        // It has to run in order to hand over.
        table.lift(|fault| fault.kind == FaultKind::Pause && fault.node.is_some_and(|node| nodes.contains(&node)));
        let wanted = self.endings(&table, &nodes, &FaultKind::Stop);
        let injected = self.add_faults(table, wanted, for_ms, &changing).await?;
        let runs = self.runs_of(&nodes);
        drop(changing);

        let in_time = join_all(runs.iter().map(|run| self.end_controlled(run))).await;
        let late = runs.iter().zip(in_time).filter(|(_, in_time)| !in_time);
        let hints = late.map(|(run, _)| format!("{} stopped before it could hand over its partitions", run.node));
        Ok(Injected { hints: hints.collect(), ..injected })
    }
}

impl Serve<KillRequest> for Cluster {
    async fn serve(&self, KillRequest { target, for_ms }: KillRequest) -> Result<Injected, Error> {
        self.take_down(&target, FaultKind::Kill, for_ms).await
    }
}

impl Serve<PowercutRequest> for Cluster {
    async fn serve(&self, PowercutRequest { target, torn, for_ms }: PowercutRequest) -> Result<Injected, Error> {
        self.take_down(&target, FaultKind::Powercut { torn }, for_ms).await
    }
}

impl Serve<WipeRequest> for Cluster {
    async fn serve(&self, WipeRequest { target, for_ms }: WipeRequest) -> Result<Injected, Error> {
        self.take_down(&target, FaultKind::Wipe, for_ms).await
    }
}

impl Cluster {
    /// `kill`, `powercut` or `wipe`.
    async fn take_down(&self, target: &str, kind: FaultKind, for_ms: Option<u64>) -> Result<Injected, Error> {
        let nodes = self.resolve_own(target).await?;
        // Held to the end, so that nothing starts a node whose files are being cut.
        let (changing, table) = self.begin_change().await;
        let wanted = self.endings(&table, &nodes, &kind);
        let injected = self.add_faults(table, wanted, for_ms, &changing).await?;
        let runs = self.runs_of(&nodes);
        self.save_traces(&nodes).await;
        runs.iter().for_each(|run| run.process.kill());
        join_all(runs.iter().map(|run| self.ended(run))).await;
        self.drop_dead_pauses(&changing);

        let mut hints = Vec::new();
        for node in nodes {
            let (cluster, kind) = (self.clone(), kind.clone());
            hints.extend(self.host().unblock(move || cluster.damage(node, &kind)).await?);
        }
        Ok(Injected { hints, ..injected })
    }

    /// Killing or stopping a node that a fault keeps down is a repeat of that fault.
    fn endings(&self, table: &FaultTable, nodes: &[NodeId], kind: &FaultKind) -> Vec<Wanted> {
        let ending = |&node: &NodeId| {
            let adds_nothing = matches!(kind, FaultKind::Kill | FaultKind::Stop) && self.run_of(node).is_none();
            let already = table.keeping_down(node).filter(|_| adds_nothing);
            (already.map_or(kind, |fault| &fault.kind).clone(), Some(node))
        };
        nodes.iter().map(ending).collect()
    }

    fn runs_of(&self, nodes: &[NodeId]) -> Vec<Run> {
        nodes.iter().filter_map(|&node| self.run_of(node)).collect()
    }

    /// Does to a dead node's files what the fault calls for, and returns a hint about it.
    fn damage(&self, node: NodeId, kind: &FaultKind) -> Result<Option<String>, Error> {
        let (disk, notes) = (self.0.processes.disk(node), self.layout().notes_of(node));
        let done = match kind {
            FaultKind::Powercut { torn } => {
                let lost = unsynced::cut_back(&*disk, self.layout().dir_of(node), &notes, torn.then(|| self.host()));
                lost.map(|lost| Some(format!("{node} lost {} that it had not synced", units::size(lost))))
            }
            FaultKind::Wipe => {
                unsynced::discard(&*disk, &notes).and_then(|()| self.0.processes.wipe(node)).map(|()| None)
            }
            _ => Ok(None),
        };
        done.map_err(|error| {
            Error::failed(format!("{node} is down, but not all its files could be changed: {error}; try again"))
        })
    }
}
