//! How a controller with an empty directory becomes a voter.
//!
//! Raft assumes that a voter remembers its vote and the entries that it acknowledged. A controller with an empty
//! directory may be new, or may have forgotten both. If it simply voted, this could happen:
//!
//! 1. Controllers 1 and 2 commit an entry while 3 is down.
//! 2. Controller 1 loses its directory.
//! 3. Controller 1 votes for 3, whose log is longer than its own. Controller 3 then overwrites the entry on 2.
//!
//! So it first takes no part in Raft, and asks the others for their votes and their last entries. The highest of each
//! is its *floor*: nothing that it forgot is above that. From then on it follows no leader below the floor, and votes
//! for no candidate below it. Once it has applied the log up to the floor, it is an ordinary voter.
//!
//! Only a voter writes the file `vote`, so a controller that restarts before then begins again.

mod rules;

use std::time::Duration;

use futures_util::future::join_all;
use openraft::ServerState;
use openraft::async_runtime::WatchReceiver;
use tercet_ids::ControllerId;
use tercet_proto::launch::ControllerConfig;
use tercet_proto::node::{JoinStage, Joining, NodeId};
use tercet_settings::BrokerSettings;

use self::rules::{Answers, Verdict};
pub use self::rules::{Position, VoterState};
use super::Quorum;
use super::stored::VOTE;
use crate::Error;

const EMPTY: &str = "started with an empty directory";

#[derive(Clone)]
pub(super) struct Admission {
    /// `None` until the others have answered.
    pub floor: Option<Position>,
    /// `None` once this controller is a voter.
    pub joining: Option<Joining>,
}

impl Admission {
    pub fn voter() -> Self {
        Self { floor: Some(Position::default()), joining: None }
    }

    pub fn asking() -> Self {
        let joining =
            Joining { stage: JoinStage::Asking, ..waiting("it has asked the other controllers what they hold") };
        Self { floor: None, joining: Some(joining) }
    }
}

impl Quorum {
    /// Why this controller is not a voter yet, if it is not.
    pub fn joining(&self) -> Option<Joining> {
        self.admission.read(|admission| admission.joining.clone())
    }

    pub(super) fn voter_state(&self) -> VoterState {
        let is_leader = self.raft.server_metrics().borrow_watched().state == ServerState::Leader;
        VoterState { is_voter: self.joining().is_none(), is_leader, position: self.log.position() }
    }

    /// Returns once this controller is a voter, and the quorum's log has been started.
    pub async fn join(&self, config: &ControllerConfig, settings: &BrokerSettings) -> Result<(), Error> {
        let mut is_first = false;
        if self.joining().is_some() {
            let (answers, floor) = self.find_floor(config, settings).await;
            if floor.last_entry.is_some() {
                return self.catch_up(floor).await;
            }
            is_first = answers.those(|answer| answer.is_some()).iter().all(|&other| self.id < other);
            self.become_voter(floor).await?;
        }
        // In a new cluster one controller campaigns at once. The others step in, one by one, if it never does.
        if !is_first && !self.is_initialized().await {
            let rank = self.voters.range(..self.id).count() as u32;
            self.host.sleep(settings.raft_election_max * (rank + 1)).await;
        }
        if !self.is_initialized().await {
            self.initialize().await;
        }
        Ok(())
    }

    /// Asks until the answers settle it. In a new cluster, the floor has no entry.
    async fn find_floor(&self, config: &ControllerConfig, settings: &BrokerSettings) -> (Answers, Position) {
        let began = self.host.now();
        let (mut previous, mut logged) = (None, None);
        loop {
            let waited = self.host.now() - began;
            let is_overdue = waited >= settings.raft_election_max;
            let others = self.voters.iter().filter(|&&id| id != self.id);
            let asked = others.map(|&id| async move { (id, self.peers.ask(id, settings.raft_election_max).await) });
            let answers = Answers {
                others: join_all(asked).await.into_iter().collect(),
                own: self.voter_state(),
                is_overdue,
                is_supervised: config.is_vouched_for,
                has_run_before: config.has_run_before,
            };
            let verdict = answers.verdict();
            let joining = match &verdict {
                Verdict::NewCluster(floor) | Verdict::CatchUp(floor) => return (answers, *floor),
                Verdict::WaitFor(silent) => Some(waiting(&format!("it hears from {}", names(silent)))),
                // Answers come at different moments, so a single round can seem so while a new cluster forms.
                Verdict::TooFewIntact(intact) => (previous.as_ref() == Some(&verdict)).then(|| stuck(intact)),
            };
            if let Some(joining) = joining {
                if is_overdue && logged.as_ref() != Some(&joining) {
                    tracing::warn!("this controller {}", joining.reason);
                    logged = Some(joining.clone());
                }
                self.admission.update(|admission| admission.joining = Some(joining));
            }
            previous = Some(verdict);
            self.host.sleep((waited / 16).min(settings.raft_heartbeat).max(Duration::from_millis(1))).await;
        }
    }

    async fn catch_up(&self, floor: Position) -> Result<(), Error> {
        let joining = Some(waiting("it has copied the metadata from an active controller"));
        self.admission.set(Admission { floor: Some(floor), joining });
        let mut metrics = self.raft.metrics();
        loop {
            let applied = metrics.borrow_and_update().last_applied;
            if applied >= floor.last_entry && self.log.position().vote >= floor.vote {
                break;
            }
            if metrics.changed().await.is_err() {
                return Err(self.failure().await);
            }
        }
        tracing::info!("this controller has caught up with the others, and is now a voter");
        // Its own vote and log are now at the floor, so Raft's rules are enough.
        self.become_voter(Position::default()).await
    }

    async fn become_voter(&self, floor: Position) -> Result<(), Error> {
        self.log.store_votes().await.map_err(self.directory.failed(VOTE))?;
        self.admission.set(Admission { floor: Some(floor), joining: None });
        self.raft.runtime_config().elect(true);
        Ok(())
    }

    async fn is_initialized(&self) -> bool {
        self.raft.is_initialized().await.unwrap_or(true)
    }

    /// Starts the log and campaigns. Safe on any voter, since all would list the same voters in the first entry.
    async fn initialize(&self) {
        if let Err(error) = self.raft.initialize(self.voters.clone()).await {
            tracing::debug!("the quorum needs no initialising: {error}");
        }
    }
}

fn waiting(until: &str) -> Joining {
    Joining { reason: format!("{EMPTY}, and cannot vote until {until}"), stage: JoinStage::Waiting }
}

fn stuck(intact: &[ControllerId]) -> Joining {
    let reason = if intact.is_empty() {
        format!(
            "{EMPTY}, and no controller has this cluster's metadata; stop the cluster and restore the controllers' \
             directories, or start afresh with `tercet down --wipe`"
        )
    } else {
        format!(
            "{EMPTY}, and there is no quorum: only {} kept the metadata, and may lack the latest changes; stop the \
             cluster and restore the other controllers' directories, or accept that loss and copy the files vote, log \
             and snapshot into them",
            names(intact)
        )
    };
    Joining { reason, stage: JoinStage::Stuck }
}

fn names(ids: &[ControllerId]) -> String {
    Vec::from_iter(ids.iter().map(|&id| NodeId::Controller(id).to_string())).join(" and ")
}
