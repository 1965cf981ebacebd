//! The supervisor's state, and starting and ending the cluster. Each file here adds one job to [`Cluster`].

mod attached;
mod catch_up;
mod check;
mod conditions;
mod drain;
mod enforce;
mod event_filter;
mod faults;
mod fill;
mod gather;
mod groups;
mod heal;
mod hit_counter;
mod joined;
mod journal;
mod last_stable;
mod lifecycle;
mod log_maintenance;
mod membership;
mod metrics;
mod monitor;
mod node_faults;
mod outages;
mod records;
mod replicas;
mod restart;
mod rule_counts;
mod rules;
mod security_faults;
mod serve;
mod snapshots;
mod status;
mod survey;
mod target;
mod topics;
mod trace;
mod transactions;
mod wait;
mod why;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use hit_counter::HitCounter;
pub use joined::describe_broker;
use journal::Journal;
use lifecycle::ProcessState;
pub use monitor::{Frame, Monitor, News};
use parking_lot::Mutex;
use tercet_admin::Client;
use tercet_api::Error;
use tercet_faults::{CertificateFlaw, FaultTable, injection};
use tercet_host::sync::Watch;
use tercet_host::{Disk, Host};
use tercet_ids::BrokerId;
use tercet_proto::events::{Event, EventKind};
use tercet_proto::launch::BrokerConfig;
use tercet_proto::metadata::Image;
use tercet_proto::node::{JoinStage, NodeId};
use tercet_proto::rules::RuleTarget;
use tercet_settings::Overrides;

use crate::contents::Contents;
use crate::layout::{Layout, Members};
use crate::log_root::{LogRoot, VirtualRoot};
use crate::processes::Processes;

/// A supervised cluster. Clones share it.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    host: Host,
    layout: Mutex<Arc<Layout>>,
    /// What a reset goes back to.
    first_members: Members,
    contents: Mutex<Arc<Contents>>,
    processes: Arc<dyn Processes>,
    /// The requests that the brokers let a rule match.
    rule_targets: Vec<RuleTarget>,
    state: Watch<State>,
    traces: Mutex<trace::Collected>,
    /// The newest metadata that an observer has fetched, with the count of restores at the time.
    observed_image: Mutex<(u64, Arc<Image>)>,
    /// See [`enforce::Changing`].
    changing: tokio::sync::Mutex<()>,
    /// Held throughout a change of members, a snapshot or a restore. It is taken before `changing`.
    reshaping: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// A node is missing until it is first started.
    nodes: BTreeMap<NodeId, ProcessState>,
    /// The nodes whose processes are stopped just now.
    paused: BTreeSet<NodeId>,
    /// Those whose processes have met a disk fault that is now lifted, and have not exited yet.
    refused_by_disk: BTreeSet<NodeId>,
    /// The brokers that others started while this supervisor ran.
    joined: BTreeSet<BrokerId>,
    /// The files of the brokers that others started.
    attached_disks: BTreeMap<BrokerId, Arc<dyn Disk>>,
    /// How often such a broker has registered.
    attached_registrations: u64,
    faults: FaultTable,
    /// The key store that was last made for each kind of fault.
    certificates: BTreeMap<CertificateFlaw, Overrides>,
    hit_counter: HitCounter,
    journal: Journal,
    /// The newest metadata that any node has shown.
    image: Option<Arc<Image>>,
    /// How often the nodes' files have been replaced. Offsets of metadata from before and after cannot be compared.
    restores: u64,
    /// The instant of the latest warp that this supervisor asked for.
    last_warp_ms: i64,
    shutdown_requested: bool,
    /// Whether a throw-away cluster's files are to stay.
    keep: bool,
    /// Set once shutdown begins, after which no node starts.
    closing: bool,
}

impl Cluster {
    /// A cluster with no node running yet. `host` is the supervisor's own.
    pub fn new(host: Host, layout: Layout, processes: Arc<dyn Processes>, rule_targets: Vec<RuleTarget>) -> Self {
        let first_members = layout.members(|_| true);
        let layout = Mutex::new(Arc::new(layout));
        Self(Arc::new(Shared {
            host,
            layout,
            first_members,
            contents: Mutex::default(),
            processes,
            rule_targets,
            state: Watch::default(),
            traces: Mutex::default(),
            observed_image: Mutex::default(),
            changing: Default::default(),
            reshaping: Default::default(),
        }))
    }

    pub fn layout(&self) -> Arc<Layout> {
        self.0.layout.lock().clone()
    }

    /// A client that logs in as Tercet's commands do.
    fn client(&self) -> Client {
        let layout = self.layout();
        let bootstrap = layout.brokers.values().map(|it| it.client.advertise.clone()).collect();
        Client::new(self.host(), bootstrap).secured(layout.security.own.clone())
    }

    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Starts every node, without waiting for any. After an error, call [`Cluster::shutdown`].
    pub async fn start_all(&self) -> Result<(), Error> {
        self.launch_all(&self.0.changing.lock().await).await?;
        self.host().spawn(self.clone().notice_brokers());
        Ok(())
    }

    async fn launch_all(&self, changing: &enforce::Changing<'_>) -> Result<(), Error> {
        for node in self.own_nodes() {
            // Earlier notes may no longer be true of the files.
            let (disk, notes) = (self.0.processes.disk(node), self.layout().notes_of(node));
            let discarded = injection::unsynced::discard(&*disk, &notes);
            discarded.map_err(|error| Error::failed(format!("cannot clear {}: {error}", notes.display())))?;
            self.launch(node, changing).await?;
        }
        Ok(())
    }

    /// All but the brokers that joined by hand.
    fn own_nodes(&self) -> Vec<NodeId> {
        self.layout().nodes().filter(|node| !matches!(node, NodeId::Broker(id) if self.has_joined(*id))).collect()
    }

    /// Waits until every broker accepts clients, every partition that can have a leader has one, and
    /// the brokers' metadata agree. Fails at once, with the node's own message, if a node exits.
    pub async fn ready(&self) -> Result<(), Error> {
        // Generous, since a broker may have much log to recover.
        const LIMIT: Duration = Duration::from_secs(300);
        let nodes = self.own_nodes();
        let look = || async {
            let mut survey = self.survey().await;
            // Nobody may be about to start a broker that once joined by hand.
            survey.nodes.retain(|node, _| nodes.contains(node));
            let mut joining = nodes.iter().filter_map(|&node| Some((node, survey.joining(node)?)));
            if let Some((node, stuck)) = joining.find(|(_, it)| it.stage == JoinStage::Stuck) {
                return Err(Error::failed(format!("{node} {}", stuck.reason)));
            }
            let problems = conditions::ready(&survey);
            Ok(if problems.is_empty() { Ok(()) } else { Err(problems) })
        };
        tokio::select! {
            biased;
            error = self.first_exit(&nodes) => Err(error),
            ready = self.keep_looking("the cluster to be ready", LIMIT, look) => ready,
        }
    }

    /// Stops all nodes together, and kills those that take too long. Returns when all are gone.
    pub async fn shutdown(&self) {
        let changing = self.0.changing.lock().await;
        self.0.state.update(|state| state.closing = true);
        drop(changing);
        let runs = self.layout().nodes().filter(|&node| !self.is_attached(node)).filter_map(|node| self.run_of(node));
        futures_util::future::join_all(runs.map(|run| async move { self.end_now(&run).await })).await;
    }

    pub async fn shutdown_requested(&self) {
        self.0.state.wait_for(|state| state.shutdown_requested).await;
    }

    pub fn is_kept(&self) -> bool {
        self.0.state.read(|state| state.keep)
    }

    /// The newest metadata that any node has shown so far.
    pub fn image(&self) -> Option<Arc<Image>> {
        self.0.state.read(|state| state.image.clone())
    }

    /// Where a broker's log root can be read, whether or not the broker is running.
    pub fn disk(&self, broker: BrokerId) -> Arc<dyn Disk> {
        let attached = self.0.state.read(|state| state.attached_disks.get(&broker).cloned());
        attached.unwrap_or_else(|| self.0.processes.disk(NodeId::Broker(broker)))
    }

    /// A broker's files, for the terminal.
    pub fn log_root(&self, broker: &BrokerConfig) -> Arc<dyn LogRoot> {
        let own = self.0.processes.log_root(broker).filter(|_| !self.is_attached(NodeId::Broker(broker.id)));
        own.unwrap_or_else(|| Arc::new(VirtualRoot { disk: self.disk(broker.id), path: broker.log_root.clone() }))
    }

    fn ms_since(&self, began: tercet_host::Instant) -> u64 {
        (self.host().now() - began).as_millis() as u64
    }

    /// An event that the supervisor itself sees.
    fn event(&self, kind: EventKind, cause: impl Into<String>) -> Event {
        let event = Event { at_ms: self.host().wall_ms(), node: None, kind, cause: cause.into() };
        tracing::info!("{event}");
        event
    }
}
