//! Simulations: random load and faults on a virtual cluster, judged by checkers that know nothing of the
//! nodes' insides. A seed picks a scenario, and playing that scenario is the simulation, so one that has
//! been saved replays exactly.

mod audits;
mod groups;
mod interference;
mod operator;
mod plan;
mod rng;
mod scenario_run;
mod schedule;
mod shrink;
mod streams;
mod transactions;
mod watch;
mod workload;
mod zones;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join;
use serde::Serialize;
use tercet_api::Error;
use tercet_checker::{Checker, Property, Violation};
use tercet_shell::commands::Look;
use tercet_text::counted;

pub use self::plan::Simulation;
pub use self::shrink::{Shrunk, shrink};
use self::watch::Watcher;
use self::workload::Workload;
use crate::cluster::{Setup, VirtualCluster};
use crate::scenario::{Player, Scenario, SimulationSpec};

/// How long a healed cluster has to serve again. Clients that were cut off take 30 s to notice.
const RECOVERY_LIMIT: Duration = Duration::from_secs(150);

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub seed: u64,
    pub trace_hash: String,
    pub virtual_ms: u64,
    pub acked: u64,
    /// How many of the writer's were committed.
    pub transactions: u64,
    pub faults: BTreeMap<String, u64>,
    pub violations: Vec<Violation>,
    /// Every event, if it was asked for.
    #[serde(skip)]
    pub trace: Vec<String>,
}

/// Runs the load and the checkers beside `steps`, and for the simulation's duration if that is longer.
/// Then heals the cluster, and demands progress of it.
async fn beside(
    cluster: &VirtualCluster,
    scenario: &Scenario,
    spec: &SimulationSpec,
    steps: impl Future,
) -> Result<Verdict, Error> {
    watched(cluster, scenario, spec, steps, Watcher::new(false)).await
}

/// Plays a scenario to nobody. Call this outside any async runtime.
fn run_unobserved(scenario: &Scenario, keep_trace: bool) -> Result<Verdict, Error> {
    let spec = scenario.simulation.clone().unwrap_or_default();
    Setup::of(&scenario.cluster, spec.seed).play(async |cluster| {
        let mut finished = false;
        let steps = async {
            finished = Player::new(cluster.host(), cluster.attached(), Look::default()).play(scenario, &mut ()).await;
        };
        let mut verdict = watched(cluster, scenario, &spec, steps, Watcher::new(keep_trace)).await?;
        if !finished {
            let detail = "a fault's command did not end, so the later faults were not tried".to_owned();
            verdict.violations.push(Violation { property: Property::RecoversOnceHealed, detail });
        }
        Ok(verdict)
    })?
}

async fn watched(
    cluster: &VirtualCluster,
    scenario: &Scenario,
    spec: &SimulationSpec,
    steps: impl Future,
    watcher: Watcher,
) -> Result<Verdict, Error> {
    cluster.supervisor().stop_saving_traces();
    let (host, began) = (cluster.host(), cluster.host().now());
    let topics = workload::PARTITIONS.iter().chain(transactions::PARTITIONS.iter().filter(|_| spec.transactions));
    let topics = topics.chain(groups::PARTITIONS.iter().filter(|_| spec.groups));
    let checker = RefCell::new(Checker::new(topics.map(|&(topic, _)| topic.to_owned()).collect()));
    interference::in_steps(scenario).into_iter().for_each(|what| checker.borrow_mut().interfered(what));
    let watcher = RefCell::new(watcher);
    let workload = Workload::create(cluster, spec, &checker).await?;
    let story = async {
        join(steps, host.sleep(spec.duration)).await;
        cluster.run("heal").await;
        let recovered = host.timeout(RECOVERY_LIMIT, workload.finish()).await;
        let unmet = recovered.unwrap_or_else(|_| Err(workload.awaited()));
        let has_recovered = unmet.is_ok();
        checker.borrow_mut().recovery(unmet);
        audits::at_the_end(cluster, &checker, has_recovered).await;
    };
    tokio::select! {
        biased;
        () = story => {}
        never = workload.run() => match never {},
        never = audits::of_each_recreated_topic(cluster, &checker) => match never {},
        never = watch::watch(cluster, spec, &watcher, &checker) => match never {},
    }
    let (mut checker, mut watcher) = (checker.take(), watcher.take());
    watcher.take_events(cluster, &mut checker);
    let virtual_ms = (host.now() - began).as_millis() as u64;
    let (trace_hash, acked, violations) =
        (watcher.hash_with(checker.fingerprint()), checker.acked(), checker.violations());
    if let Some(what) = checker.interference().filter(|_| !violations.is_empty()) {
        let advice = "leave the topics and groups of [trial] alone, and give the steps their own";
        return Err(Error::invalid(format!("the run cannot be judged, since a step {what}; {advice}")));
    }
    let (faults, trace) = (watcher.faults, watcher.trace.unwrap_or_default());
    let transactions = checker.transactions.committed();
    Ok(Verdict { seed: spec.seed, trace_hash, virtual_ms, acked, transactions, faults, violations, trace })
}

impl Verdict {
    /// For people: the outcome, and a line for each violation.
    pub fn text(&self) -> String {
        let Self { seed, trace_hash, acked, violations, .. } = self;
        let outcome = if violations.is_empty() { "passed" } else { "FAILED" };
        let (seconds, faults) = (self.virtual_ms / 1000, self.faults.values().sum::<u64>());
        let (mut records, faults) = (counted(*acked, "record"), counted(faults, "fault"));
        if self.transactions > 0 {
            records += &format!(", {}", counted(self.transactions, "transaction"));
        }
        let head = format!("Seed {seed} {outcome}: {records} and {faults} in {seconds} s (trace {trace_hash}).\n");
        violations.iter().fold(head, |text, it| text + &format!("  {}: {}\n", it.property, it.detail))
    }
}
