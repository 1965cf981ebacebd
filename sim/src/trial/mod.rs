//! Trials: random load and faults on a virtual cluster, judged by checkers that know nothing of the
//! nodes' insides. All that happens follows from one seed.

mod checkers;
pub mod command;
mod plan;
mod watch;
mod workload;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::{join, join_all};
use serde::Serialize;
use tercet_admin::Acks;
use tercet_settings::{Overrides, StaticSettings, Timing};

use self::checkers::Judge;
pub use self::checkers::Violation;
use self::plan::{Fault, Plan};
use self::watch::Watcher;
use self::workload::Workload;
use crate::control::Error;
use crate::simulated::{Setup, VirtualCluster};

/// How long a healed cluster has to serve again. Clients that were cut off take 30 s to notice.
const RECOVERY_LIMIT: Duration = Duration::from_secs(150);

#[derive(Clone, Debug)]
pub struct Trial {
    pub seed: u64,
    pub duration: Duration,
    pub acks: Acks,
    /// Broker settings, which outrank those that the seed picks.
    pub settings: Overrides,
    pub keep_trace: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub seed: u64,
    pub trace_hash: String,
    pub virtual_ms: u64,
    pub acked: u64,
    pub faults: BTreeMap<&'static str, u64>,
    pub violations: Vec<Violation>,
    /// Every event, if it was asked for.
    #[serde(skip)]
    pub trace: Vec<String>,
}

impl Trial {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            duration: Duration::from_secs(600),
            acks: Acks::All,
            settings: Overrides::new(),
            keep_trace: false,
        }
    }

    /// Call this outside any async runtime.
    pub fn run(&self) -> Result<Verdict, Error> {
        let plan = Plan::new(self.seed, self.duration, &self.settings);
        let settings = StaticSettings::new(Timing::Fast, 3, plan.settings.clone());
        let settings = settings.map_err(|error| Error::invalid(error.to_string()))?;
        Setup { settings, ..Setup::new(self.seed) }.play(async |cluster| self.play(cluster, &plan).await)?
    }

    async fn play(&self, cluster: &VirtualCluster, plan: &Plan) -> Result<Verdict, Error> {
        let (host, began) = (cluster.host(), cluster.host().now());
        let judge = RefCell::new(Judge::default());
        let workload = Workload::create(cluster, plan, self.acks, &judge).await?;
        let watcher = RefCell::new(Watcher::new(self.keep_trace));
        let faults = RefCell::new(BTreeMap::new());
        let story = async {
            join(inject(cluster, &plan.faults, &faults), host.sleep(self.duration)).await;
            cluster.run("heal").await;
            let recovered = host.timeout(RECOVERY_LIMIT, workload.finish()).await;
            let unmet = recovered.unwrap_or_else(|_| Err(workload.awaited()));
            judge.borrow_mut().recovery(unmet);
            checkers::compare_replicas(cluster, &judge).await;
        };
        tokio::select! {
            biased;
            () = story => {}
            never = workload.run() => match never {},
            never = watch::watch(cluster, plan, &watcher, &judge) => match never {},
        }
        watcher.borrow_mut().take_events(cluster, &mut judge.borrow_mut());
        let (trace_hash, trace) = watcher.take().finish(judge.borrow().fingerprint());
        let (acked, virtual_ms) = (judge.borrow().acked(), (host.now() - began).as_millis() as u64);
        let violations = judge.borrow().violations();
        Ok(Verdict { seed: self.seed, trace_hash, virtual_ms, acked, faults: faults.take(), violations, trace })
    }
}

/// Faults overlap freely, but one that loses data has the cluster to itself: Kafka promises to
/// survive the loss of one replica, and only while the others are in sync.
async fn inject(cluster: &VirtualCluster, faults: &[Fault], counts: &RefCell<BTreeMap<&'static str, u64>>) {
    let (host, began) = (cluster.host(), cluster.host().now());
    let strike = async |fault: &Fault| {
        host.sleep_until(began + fault.at).await;
        // A role that nobody has just now is no target, and the fault is passed over.
        if cluster.run(&fault.line).await.code == 0 {
            *counts.borrow_mut().entry(fault.kind).or_default() += 1;
        }
    };
    let is_whole = async || cluster.run("heal").await.code == 0 && cluster.run("wait healthy").await.code == 0;
    for run in faults.split_inclusive(|fault| fault.loses_data) {
        let (ordinary, losing): (Vec<&Fault>, Vec<&Fault>) = run.iter().partition(|fault| !fault.loses_data);
        join_all(ordinary.into_iter().map(strike)).await;
        for fault in losing {
            host.sleep_until(began + fault.at).await;
            if is_whole().await {
                strike(fault).await;
                host.sleep(fault.lasts).await;
                is_whole().await;
            }
        }
    }
}
