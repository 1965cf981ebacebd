//! Causing faults and lifting them. Each is in force, or gone, when its call returns.

use std::time::Duration;

use futures_util::future::join_all;
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::events::EventKind;
use tercet_proto::node::{Faults, NodeId, Stall};
use tokio::sync::MutexGuard;

use super::fault_table::FaultTable;
use super::lifecycle::Run;
use super::survey::Survey;
use super::{Cluster, conditions};
use crate::backoff::Backoff;
use crate::control::{Error, Fault, FaultKind, HealRequest, Healed, Injected, NodeState, StallRequest};

/// How long a broker has to take new faults. It may only just have been started.
const TELL_LIMIT: Duration = Duration::from_secs(10);
/// How long a started node has to begin serving. A broker waits out its last process's session first.
const RETURN_LIMIT: Duration = Duration::from_secs(60);

impl Cluster {
    pub async fn stall(&self, request: StallRequest) -> Result<Injected, Error> {
        let StallRequest { target, topic, partition } = request;
        let nodes = self.resolve(&target).await?;
        if let Some(node) = nodes.iter().find(|node| matches!(node, NodeId::Controller(_))) {
            return Err(Error::invalid(format!("only a broker can be stalled; to take {node} away, use kill or stop")));
        }
        let survey = self.survey().await;
        match (&topic, partition) {
            (None, None) => {}
            (None, Some(_)) => return Err(Error::invalid("a partition needs its topic; name that too")),
            (Some(topic), None) => survey.topic(topic).map(drop)?,
            (Some(topic), Some(number)) => survey.partition(&TopicPartition::new(topic, number)).map(drop)?,
        }

        let changing = self.0.changing.lock().await;
        let mut table = self.fault_table();
        let kind = FaultKind::Stall { topic: topic.clone(), partition };
        let faults: Vec<Fault> =
            nodes.iter().map(|&node| table.add(kind.clone(), node, self.host().wall_ms())).collect();
        self.put_in_force(table, &changing).await?;

        let stall = Stall { topic, partition };
        let hints = faults.iter().filter_map(|fault| Some(stall_hint(&survey, fault.broker?, &stall))).collect();
        Ok(Injected { faults, hints })
    }

    pub async fn kill(&self, target: &str) -> Result<Injected, Error> {
        let (faults, runs) = self.take_down(target, FaultKind::Kill).await?;
        runs.iter().for_each(|run| run.process.kill());
        join_all(runs.iter().map(|run| self.ended(run))).await;
        Ok(Injected { faults, hints: Vec::new() })
    }

    pub async fn stop(&self, target: &str) -> Result<Injected, Error> {
        let (faults, runs) = self.take_down(target, FaultKind::Stop).await?;
        let in_time = join_all(runs.iter().map(|run| self.end_controlled(run))).await;
        let late = runs.iter().zip(in_time).filter(|(_, in_time)| !in_time);
        let hints = late
            .map(|(run, _)| format!("{} could not hand over its partitions in time, and stopped without", run.node));
        Ok(Injected { faults, hints: hints.collect() })
    }

    /// Notes the fault for each node that `target` names, and returns the processes that have to end.
    async fn take_down(&self, target: &str, kind: FaultKind) -> Result<(Vec<Fault>, Vec<Run>), Error> {
        let nodes = self.resolve(target).await?;
        let changing = self.0.changing.lock().await;
        let mut table = self.fault_table();
        let (mut faults, mut runs) = (Vec::new(), Vec::new());
        for node in nodes {
            let run = self.run_of(node);
            let already = table.keeping_down(node).filter(|_| run.is_none()).cloned();
            faults.push(already.unwrap_or_else(|| table.add(kind.clone(), node, self.host().wall_ms())));
            runs.extend(run);
        }
        self.put_in_force(table, &changing).await?;
        Ok((faults, runs))
    }

    /// Starts a node again in place. Its other faults stay.
    pub async fn start(&self, target: &str) -> Result<Healed, Error> {
        let nodes = self.resolve(target).await?;
        self.restore(&nodes, |_| false).await
    }

    pub async fn heal(&self, request: HealRequest) -> Result<Healed, Error> {
        let Some(id) = request.id else {
            return self.restore(&self.layout().nodes().collect::<Vec<_>>(), |_| true).await;
        };
        let table = self.fault_table();
        if !table.ever_held(id) {
            return Err(Error::unknown(format!("there is no fault {id}"), table.all().map(|fault| fault.id)));
        }
        let down = table.all().filter(|fault| fault.id == id && fault.kind.ends_the_process());
        let nodes: Vec<NodeId> = down.map(|fault| fault.node).collect();
        self.restore(&nodes, |fault| fault.id == id).await
    }

    /// Lifts the `chosen` faults, and starts those of `nodes` that are down.
    async fn restore(&self, nodes: &[NodeId], chosen: impl Fn(&Fault) -> bool) -> Result<Healed, Error> {
        let (changing, mut table) = loop {
            let changing = self.0.changing.lock().await;
            let table = self.fault_table();
            let mut leaving = nodes.iter().filter(|&&node| table.keeping_down(node).is_some());
            let Some(run) = leaving.find_map(|&node| self.run_of(node)) else { break (changing, table) };
            drop(changing);
            self.ended(&run).await;
        };
        let healed =
            table.lift(|fault| if fault.kind.ends_the_process() { nodes.contains(&fault.node) } else { chosen(fault) });
        self.put_in_force(table, &changing).await?;
        let started: Vec<NodeId> = nodes.iter().copied().filter(|&node| self.run_of(node).is_none()).collect();
        for &node in &started {
            self.launch(node, &changing).await?;
        }
        drop(changing);
        let hints = if started.is_empty() { Vec::new() } else { self.await_return(&started).await? };
        Ok(Healed { healed, started, hints })
    }

    /// Waits until started nodes serve, or only until they answer if there is no quorum to register with.
    async fn await_return(&self, nodes: &[NodeId]) -> Result<Vec<String>, Error> {
        let problems = |survey: &Survey| {
            let pending = |&node: &NodeId| has_quorum(survey) || survey.nodes[&node].status().is_none();
            let pending = nodes.iter().copied().filter(pending);
            Ok(pending.filter_map(|node| conditions::not_serving(survey, node)).collect())
        };
        let survey = tokio::select! {
            biased;
            error = self.first_exit(nodes) => return Err(error),
            survey = self.wait_until("the started nodes to serve", RETURN_LIMIT, problems) => survey?,
        };
        let waiting = nodes.iter().filter(|&&node| survey.state(node) != NodeState::Running);
        let hint = |node: &NodeId| {
            let mut hint = format!("{node} will accept clients once most controllers are running");
            if let NodeId::Broker(id) = *node {
                let settings = survey.image.settings(&self.layout().brokers[&id].settings, Some(id)).broker();
                let limit = humantime::format_duration(settings.initial_broker_registration_timeout);
                hint += &format!("; after {limit} without them it exits, and needs `tercet start {id}` again");
            }
            hint
        };
        Ok(waiting.map(hint).collect())
    }

    fn fault_table(&self) -> FaultTable {
        self.0.state.read(|state| state.faults.clone())
    }

    /// Makes `table` the faults in force, or else leaves them as they were.
    async fn put_in_force(&self, table: FaultTable, _changing: &MutexGuard<'_, ()>) -> Result<(), Error> {
        let before = self.fault_table();
        let brokers = self.layout().brokers.keys().copied();
        let affected: Vec<BrokerId> = brokers.filter(|&id| before.for_broker(id) != table.for_broker(id)).collect();
        let told = join_all(affected.iter().map(|&id| self.tell(id, table.for_broker(id)))).await;
        if let Some(error) = told.into_iter().find_map(Result::err) {
            join_all(affected.iter().map(|&id| self.tell(id, before.for_broker(id)))).await;
            return Err(error);
        }
        for fault in before.all().filter(|fault| !table.holds(fault.id)) {
            self.record(EventKind::FaultHealed { id: fault.id, fault: fault.to_string() }, "");
        }
        for fault in table.all().filter(|fault| !before.holds(fault.id)) {
            self.record(EventKind::FaultInjected { id: fault.id, fault: fault.to_string() }, "");
        }
        self.0.state.update(|state| state.faults = table);
        Ok(())
    }

    /// Gives a broker its faults. One that is down gets them when it starts.
    async fn tell(&self, broker: BrokerId, faults: Faults) -> Result<(), Error> {
        let node = NodeId::Broker(broker);
        let deadline = self.host().now() + TELL_LIMIT;
        let mut backoff = Backoff::new();
        while self.run_of(node).is_some() {
            match self.ask(node, &faults).await {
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

fn has_quorum(survey: &Survey) -> bool {
    let controllers = survey.nodes.iter().filter(|(node, _)| matches!(node, NodeId::Controller(_)));
    let (down, up): (Vec<_>, Vec<_>) = controllers.partition(|(_, seen)| seen.state() == NodeState::Down);
    up.len() > down.len()
}

/// Why a stall may seem to do nothing.
fn stall_hint(survey: &Survey, broker: BrokerId, stall: &Stall) -> String {
    let covered = survey.image.partitions().filter(|(topic, number, partition)| {
        partition.replicas.contains(&broker) && stall.covers(&TopicPartition::new(&topic.name, *number))
    });
    let leaders: Vec<Option<BrokerId>> = covered.map(|(_, _, partition)| partition.leader).collect();
    if !leaders.is_empty() && leaders.iter().all(|&leader| leader == Some(broker)) {
        format!("broker-{broker} leads every partition that this covers, and a stall affects only followers")
    } else {
        format!("on an idle topic nothing shows until the next write: only then does broker-{broker} fall behind")
    }
}
