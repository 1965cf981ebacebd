//! Lifting faults, and starting the nodes that they took down.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use tercet_api::{Error, HealRequest, Healed, NodeState, ResumeRequest, Serve, StartRequest};
use tercet_faults::{Fault, FaultKind, FaultTable};
use tercet_proto::node::{JoinStage, NodeId};

use super::survey::{Seen, Survey};
use super::{Cluster, State, conditions};

/// How long a started node has to begin serving. A broker waits out its last process's session first.
const RETURN_LIMIT: Duration = Duration::from_secs(60);
/// How long a node that its disk has refused may take to exit. Not every refusal ends it.
const DYING_LIMIT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// Starts a node again in place. Its other faults stay.
impl Serve<StartRequest> for Cluster {
    async fn serve(&self, request: StartRequest) -> Result<Healed, Error> {
        let nodes = self.resolve_own(&request.target).await?;
        let mut healed = self.lift_and_start(&nodes, |_| false).await?;
        healed.hints.extend(self.pause_hints(nodes.into_iter()));
        Ok(healed)
    }
}

impl Serve<ResumeRequest> for Cluster {
    async fn serve(&self, request: ResumeRequest) -> Result<Healed, Error> {
        let nodes = self.resolve_own(&request.target).await?;
        let chosen =
            |fault: &Fault| fault.kind == FaultKind::Pause && fault.node.is_some_and(|node| nodes.contains(&node));
        let mut healed = self.lift_and_start(&[], chosen).await?;
        // A role has often passed to another node during the pause.
        if healed.healed.is_empty() {
            healed.hints.extend(self.pause_hints(self.layout().nodes()));
        }
        Ok(healed)
    }
}

impl Serve<HealRequest> for Cluster {
    async fn serve(&self, request: HealRequest) -> Result<Healed, Error> {
        let Some(id) = request.id else {
            return self.lift_and_start(&self.layout().nodes().collect::<Vec<_>>(), |_| true).await;
        };
        self.require_known(id)?;
        self.lift_and_start(&[], |fault| fault.id == id).await
    }
}

impl Cluster {
    /// Heals `faults` after `span`, except those that have been given another end by then.
    pub(super) async fn heal_after(self, span: Duration, faults: Vec<Fault>) {
        let due = |fault: &Fault| faults.iter().any(|own| (own.id, own.until_ms) == (fault.id, fault.until_ms));
        let over = |state: &State| state.closing || !state.faults.all().any(due);
        let mut wait = span;
        while self.host().timeout(wait, self.0.state.wait_for(over)).await.is_err() {
            if let Err(error) = self.lift_and_start(&[], due).await {
                tracing::warn!(%error, "a fault's time is over, but healing it failed");
            }
            wait = RETRY_INTERVAL;
        }
    }

    fn pause_hints(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<String> {
        let paused = nodes.filter(|&node| self.is_paused(node));
        paused.map(|node| format!("{node} is paused; `tercet resume {node}` lets it run")).collect()
    }

    /// Lifts the `chosen` faults, and starts whichever of their nodes, and of `also`, is down.
    pub(super) async fn lift_and_start(
        &self,
        also: &[NodeId],
        chosen: impl Fn(&Fault) -> bool,
    ) -> Result<Healed, Error> {
        let (changing, mut table, nodes) = loop {
            let (changing, table) = self.begin_change().await;
            let mut nodes = to_start(&table, also, &chosen);
            let resumed = table.all().filter(|it| it.kind == FaultKind::Pause && chosen(it)).filter_map(|it| it.node);
            nodes.extend(resumed.filter(|node| self.0.state.read(|state| state.refused_by_disk.contains(node))));
            let mut leaving = nodes.iter().filter(|&&node| table.keeping_down(node).is_some());
            let Some(run) = leaving.find_map(|&node| self.run_of(node)) else { break (changing, table, nodes) };
            drop(changing);
            self.ended(&run).await;
        };
        let keeps_down =
            |fault: &Fault| fault.kind.ends_the_process() && fault.node.is_some_and(|n| nodes.contains(&n));
        let healed = table.lift(|fault| chosen(fault) || keeps_down(fault));
        self.put_in_force(table, &changing).await?;
        healed.iter().filter(|fault| fault.kind.is_fatal()).for_each(|fault| self.note_refusal(fault));
        join_all(nodes.iter().map(|&node| self.let_die(node))).await;

        let down = self.layout().nodes().filter(|node| nodes.contains(node) && self.run_of(*node).is_none());
        let (attached, mut started): (Vec<NodeId>, Vec<NodeId>) = down.partition(|&node| self.is_attached(node));
        for &node in &started {
            self.launch(node, &changing).await?;
        }
        drop(changing);
        let mut hints = self.still_down_hints(&healed);
        hints.extend(attached.iter().map(|node| format!("{node} is down; start it on its own host")));
        while !started.is_empty() {
            let error = match self.await_return(&started).await {
                Ok(waiting) => {
                    hints.extend(waiting);
                    break;
                }
                Err(error) => error,
            };
            // Unless its start was what was asked for, the heal has done its part.
            let mut unasked = started.iter().filter(|node| !also.contains(node));
            let Some((node, fault)) = unasked.find_map(|&node| Some((node, self.refusing_disk(node)?))) else {
                return Err(error);
            };
            started.retain(|&other| other != node);
            hints.push(stays_down(node, &fault));
        }
        Ok(Healed { healed: self.counted(healed), started, hints })
    }

    /// The disk fault that explains why a node is down.
    fn refusing_disk(&self, node: NodeId) -> Option<Fault> {
        let fatal = self.fault_table().on(node).filter(|fault| fault.kind.is_fatal()).cloned().collect();
        self.counted(fatal).into_iter().find(|fault| fault.hits > 0 && self.run_of(node).is_none())
    }

    fn still_down_hints(&self, healed: &[Fault]) -> Vec<String> {
        let table = self.fault_table();
        let downing = healed.iter().filter(|fault| fault.kind.ends_the_process() || fault.kind.is_fatal());
        let nodes: BTreeSet<NodeId> = downing.filter_map(|fault| fault.node).collect();
        nodes.into_iter().filter_map(|node| Some(stays_down(node, table.keeping_down(node)?))).collect()
    }

    fn note_refusal(&self, fault: &Fault) {
        let Some(run) = fault.node.and_then(|node| self.run_of(node)) else { return };
        self.note_last_hits(run.node);
        if self.0.state.read(|state| state.hit_counter.hit_present_process(fault.id, run.node)) {
            self.0.state.update(|state| state.refused_by_disk.insert(run.node));
        }
    }

    /// A node that met a disk fault just before it was lifted would otherwise exit after the heal.
    /// One that is paused exits only once it is resumed.
    async fn let_die(&self, node: NodeId) {
        let is_dying =
            self.0.state.read(|state| state.refused_by_disk.contains(&node) && !state.paused.contains(&node));
        if let Some(run) = self.run_of(node).filter(|_| is_dying)
            && self.host().timeout(DYING_LIMIT, self.ended(&run)).await.is_err()
        {
            self.0.state.update(|state| state.refused_by_disk.remove(&node));
        }
    }

    /// Waits until started nodes serve, or only until they answer if there is no quorum to register with.
    pub(super) async fn await_return(&self, nodes: &[NodeId]) -> Result<Vec<String>, Error> {
        let problems = |survey: &Survey| {
            let table = self.fault_table();
            let pending = |&node: &NodeId| match survey.joining(node).map(|joining| joining.stage) {
                Some(JoinStage::Asking) => true,
                Some(JoinStage::Waiting) => controllers_are_sound(survey, &table),
                Some(JoinStage::Stuck) => false,
                None => {
                    reaches_quorum(survey, &table, node) || survey.nodes.get(&node).and_then(Seen::status).is_none()
                }
            };
            let pending = nodes.iter().copied().filter(|&node| !self.is_paused(node)).filter(pending);
            Ok(pending.filter_map(|node| conditions::not_serving(survey, node)).collect())
        };
        let survey = tokio::select! {
            biased;
            error = self.first_exit(nodes) => return Err(error),
            survey = self.wait_until("the started nodes to serve", RETURN_LIMIT, problems) => survey?,
        };
        let waiting = nodes.iter().filter(|&&node| survey.state(node) != NodeState::Running);
        let hint = |node: &NodeId| {
            if let Some(joining) = survey.joining(*node) {
                return format!("{node} {}", joining.reason);
            }
            let mut hint =
                format!("{node} will accept clients once most controllers are running, and within its reach");
            if let NodeId::Broker(id) = *node {
                let settings = survey.image.settings(&self.layout().broker(id).settings, Some(id)).broker();
                let limit = humantime::format_duration(settings.initial_broker_registration_timeout);
                hint += &format!("; after {limit} without them it exits, and needs `tercet start {id}` again");
            }
            hint
        };
        Ok(waiting.map(hint).collect())
    }
}

fn stays_down(node: NodeId, fault: &Fault) -> String {
    format!("{node} stays down by fault {id} ({fault}); `tercet heal {id}` lifts that", id = fault.id)
}

/// The nodes that are to run once the `chosen` faults are lifted.
fn to_start(table: &FaultTable, also: &[NodeId], chosen: impl Fn(&Fault) -> bool) -> BTreeSet<NodeId> {
    let frees = |fault: &Fault| {
        let node = fault.node?;
        let stays_down = || table.on(node).any(|other| !chosen(other) && other.kind.ends_the_process());
        ((fault.kind.ends_the_process() || fault.kind.is_fatal()) && !stays_down()).then_some(node)
    };
    table.all().filter(|fault| chosen(fault)).filter_map(frees).chain(also.iter().copied()).collect()
}

/// Whether every controller is up and has no fault. One with an empty directory may need them all.
fn controllers_are_sound(survey: &Survey, table: &FaultTable) -> bool {
    let mut controllers = survey.nodes.keys().filter(|node| matches!(node, NodeId::Controller(_)));
    controllers.all(|&node| survey.state(node) != NodeState::Down && table.on(node).next().is_none())
}

/// Whether a node can talk to a controller that leads, or that could.
fn reaches_quorum(survey: &Survey, table: &FaultTable, node: NodeId) -> bool {
    let all: Vec<NodeId> = survey.nodes.keys().copied().filter(|node| matches!(node, NodeId::Controller(_))).collect();
    let votes = |&node: &NodeId| {
        !matches!(survey.state(node), NodeState::Down | NodeState::Paused) && survey.joining(node).is_none()
    };
    let up = || all.iter().copied().filter(votes);
    let can_lead = |&one: &NodeId| 2 * up().filter(|&voter| !table.separates(one, voter)).count() > all.len();
    let active = survey.active_controller().map(NodeId::Controller).filter(can_lead);
    up().filter(can_lead).any(|one| active.is_none_or(|active| active == one) && !table.separates(node, one))
}
