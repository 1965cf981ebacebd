//! The openraft shell, which turns decisions into commits.

mod cluster_id_check;
mod committed;
mod directory;
mod join;
mod log;
mod machine;
pub mod messages;
mod network;
mod runtime;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::{Config, EmptyNode, Instant, ServerState, SnapshotPolicy};
use serde::{Deserialize, Serialize};
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::{ControllerId, Uuid};
use tercet_proto::launch::ControllerConfig;
use tercet_proto::metadata::Record;
use tercet_settings::BrokerSettings;

use self::directory::Directory;
use self::join::Admission;
use self::log::LogStore;
pub use self::machine::Applied;
use self::machine::Machine;
use self::network::Peers;
use crate::Error;

/// How many entries are applied between snapshots. Until then, they are all in memory too.
const SNAPSHOT_EVERY: u64 = 128;

openraft::declare_raft_types!(
    pub Types:
        D = Proposal,
        R = bool,
        NodeId = ControllerId,
        Node = EmptyNode,
        AsyncRuntime = runtime::HostRuntime,
);

type Raft = openraft::Raft<Types, Machine>;

/// Records, and the image that they were decided on. They take effect only on that image, so no
/// change of leader can slip another commit in between a decision and its effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub basis: u64,
    pub records: Vec<Record>,
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} records after offset {}", self.records.len(), self.basis)
    }
}

/// A voter as the leader knows it. `None` until it has answered.
pub struct Voter {
    pub id: ControllerId,
    pub entries: Option<u64>,
    pub silence: Option<Duration>,
}

/// One voter.
pub struct Quorum {
    host: Host,
    raft: Raft,
    id: ControllerId,
    voters: BTreeSet<ControllerId>,
    directory: Arc<Directory>,
    log: LogStore,
    peers: Peers,
    admission: Watch<Admission>,
    /// A leader that no majority has answered for this long stops acting as one, as Kafka's does.
    patience: Duration,
    pub applied: Arc<Watch<Applied>>,
}

impl Quorum {
    pub async fn open(host: &Host, config: &ControllerConfig, settings: &BrokerSettings) -> Result<Self, Error> {
        let directory = Arc::new(Directory::open(host, config).await?);
        let log = LogStore::open(directory.clone())?;
        let machine = Machine::open(directory.clone(), log.purged())?;
        let applied = machine.applied();
        let peers = Peers {
            host: host.clone(),
            cluster_id: directory.cluster_id.clone(),
            applied: applied.clone(),
            addresses: config.controllers.clone(),
            fetch_timeout: settings.raft_election_min,
        };
        let is_voter = log.is_storing_votes().await;
        let raft_config = Config { enable_elect: is_voter, ..raft_config(settings)? };
        let raft = Raft::new(config.id, Arc::new(raft_config), peers.clone(), log.clone(), machine).await;
        let raft = raft.map_err(|error| Error::Quorum(error.to_string()))?;

        let voters: BTreeSet<ControllerId> = config.controllers.keys().copied().collect();
        let stored = raft.with_raft_state(|state| state.membership_state.effective().voter_ids().collect()).await;
        let stored: BTreeSet<ControllerId> = stored.map_err(|error| Error::Quorum(error.to_string()))?;
        if !stored.is_empty() && stored != voters {
            let ids: Vec<String> = stored.iter().map(ControllerId::to_string).collect();
            return Err(Error::OtherVoters { dir: config.dir.clone(), stored: ids.join(",") });
        }
        let patience = settings.raft_election_min * 3 / 2;
        let admission = Watch::new(if is_voter { Admission::voter() } else { Admission::asking() });
        Ok(Self {
            host: host.clone(),
            raft,
            id: config.id,
            voters,
            directory,
            log,
            peers,
            admission,
            patience,
            applied,
        })
    }

    pub fn cluster_id(&self) -> Option<Uuid> {
        self.directory.cluster_id.get().copied()
    }

    /// Ties a new directory to the cluster once that has an id, or makes sure that the id is the others' too.
    pub async fn settle_cluster(&self, config: &ControllerConfig) -> Result<(), Error> {
        match self.cluster_id() {
            Some(_) if config.is_vouched_for => return Ok(()),
            Some(ours) => cluster_id_check::establish(&self.host, config, ours).await?,
            None => self.directory.claim_for(Some(self.applied.wait_map(|applied| applied.image.cluster_id).await))?,
        }
        let log_id = self.applied.wait_map(|applied| applied.image.metadata_log_id()).await;
        cluster_id_check::confirm_log(&self.host, config, log_id).await
    }

    /// False if it did not take effect, or if that cannot be known.
    pub async fn commit(&self, proposal: Proposal) -> bool {
        self.raft.client_write(proposal).await.is_ok_and(|written| written.data)
    }

    pub fn term_and_leader(&self) -> (u64, Option<ControllerId>) {
        let metrics = self.raft.server_metrics();
        let metrics = metrics.borrow_watched();
        (metrics.vote.leader_id.term, metrics.current_leader)
    }

    /// On the leader: how many entries are committed, and where each voter stands.
    pub fn progress(&self) -> (u64, Vec<Voter>) {
        let metrics = self.raft.data_metrics().borrow_watched().clone();
        let voter = |id: &ControllerId| {
            let matched = metrics.replication.as_ref().and_then(|all| *all.get(id)?);
            let answered = metrics.heartbeat.as_ref().and_then(|all| *all.get(id)?).map(|at| at.into_inner().elapsed());
            let silence = if *id == self.id { Some(Duration::ZERO) } else { answered };
            Voter { id: *id, entries: matched.map(|last| last.index + 1), silence }
        };
        (metrics.last_applied.map_or(0, |last| last.index + 1), self.voters.iter().map(voter).collect())
    }

    /// Waits until this voter is the leader and a majority answers it. Returns the term.
    pub async fn leadership(&self) -> u64 {
        loop {
            let (mut role, mut progress) = (self.raft.server_metrics(), self.raft.data_metrics());
            let leads = role.borrow_and_update().state == ServerState::Leader;
            drop(progress.borrow_and_update());
            if leads && self.support_left().is_some() {
                return self.term_and_leader().0;
            }
            let changed = tokio::select! {
                biased;
                changed = role.changed() => changed,
                changed = progress.changed(), if leads => changed,
            };
            if changed.is_err() {
                return std::future::pending().await;
            }
        }
    }

    /// Waits until this voter no longer leads `term`, or has lost its majority.
    pub async fn loss_of_leadership(&self, term: u64) {
        let mut role = self.raft.server_metrics();
        loop {
            drop(role.borrow_and_update());
            let leads = self.term_and_leader() == (term, Some(self.id));
            let Some(left) = self.support_left().filter(|_| leads) else { return };
            if let Ok(Err(_)) = self.host.timeout(left, role.changed()).await {
                return;
            }
        }
    }

    /// How much longer it may act as leader with no further answer from a majority.
    fn support_left(&self) -> Option<Duration> {
        let silence = self.raft.data_metrics().borrow_watched().last_quorum_acked.map(|at| at.into_inner().elapsed());
        let silence = if self.voters.len() == 1 { Duration::ZERO } else { silence? };
        self.patience.checked_sub(silence).filter(|left| !left.is_zero())
    }

    /// Waits for an error, such as a full disk, that this voter cannot go on from.
    pub async fn failure(&self) -> Error {
        let mut role = self.raft.server_metrics();
        while role.changed().await.is_ok() {}
        let state = self.raft.metrics().borrow_watched().running_state.clone();
        Error::Quorum(state.err().map_or_else(|| "it ended".to_owned(), |error| error.to_string()))
    }

    pub async fn shut_down(&self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!("the quorum did not stop cleanly: {error}");
        }
    }
}

fn raft_config(settings: &BrokerSettings) -> Result<Config, Error> {
    let ms = |duration: Duration| duration.as_millis() as u64;
    let config = Config {
        cluster_name: "tercet".to_owned(),
        heartbeat_interval: ms(settings.raft_heartbeat),
        election_timeout_min: ms(settings.raft_election_min),
        election_timeout_max: ms(settings.raft_election_max),
        install_snapshot_timeout: 10_000,
        snapshot_policy: SnapshotPolicy::LogsSinceLast(SNAPSHOT_EVERY),
        max_in_snapshot_log_to_keep: SNAPSHOT_EVERY / 10,
        // A voter that returns from isolation must not unseat a leader that works.
        enable_pre_vote: Some(true),
        // A leader that hears from no majority falls silent for a while, or its heartbeats would keep the others from
        // electing a new one. This is the least that openraft allows.
        quorum_loss_probe_interval: Some(ms(settings.raft_election_max).saturating_mul(2)),
        // A controller that lost its directory is filled again. `join` makes that safe.
        allow_log_reversion: Some(true),
        api_channel_size: Some(256),
        notification_channel_size: Some(256),
        ..Config::default()
    };
    config.validate().map_err(|error| Error::Timing(error.to_string()))
}
