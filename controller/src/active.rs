//! The active controller's loop: take the waiting requests, decide on each, commit once, answer.

use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Instant;
use tercet_ids::Uuid;
use tercet_proto::events::{Election, EventKind};
use tercet_proto::pb::Failure;
use tercet_proto::{CanFail, ErrorCode};
use tokio::sync::{mpsc, oneshot};

use crate::Controller;
use crate::decide::sessions::Sessions;
use crate::decide::{self, Decided, Draft, brokers, leaders, security};
use crate::quorum::Proposal;

/// How many requests may wait, and so how many one commit may hold.
const WAITING_MAX: usize = 64;

/// Decides, and returns the answer to send once the decision is committed.
type Job = Box<dyn FnOnce(&mut Draft<'_>, &mut Sessions, Instant) -> Answer + Send>;
type Answer = Box<dyn FnOnce() + Send>;

/// One term as the active controller.
pub struct Leadership {
    jobs: mpsc::Sender<Job>,
    pub sessions: Mutex<Sessions>,
}

impl Controller {
    /// Answers with what `decide` returns, once its records are committed.
    pub(crate) async fn decide<R: CanFail + Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Draft<'_>, &mut Sessions, Instant) -> Result<R, Failure> + Send + 'static,
    ) -> R {
        self.try_decide(decide).await.unwrap_or_else(|| Err(self.not_controller())).unwrap_or_else(R::failed)
    }

    /// As [`Self::decide`], but gives up with the leadership, for a broker that its successor would fence.
    pub(crate) async fn decide_promptly<R: CanFail + Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Draft<'_>, &mut Sessions, Instant) -> Result<R, Failure> + Send + 'static,
    ) -> R {
        self.while_active(self.decide(decide)).await.unwrap_or_else(|| R::failed(self.not_controller()))
    }

    /// `None` if this is not the active controller, or ceases to be.
    pub(crate) async fn while_active<R>(&self, work: impl Future<Output = R>) -> Option<R> {
        tokio::select! {
            biased;
            () = self.leadership.wait_for(Option::is_none) => None,
            result = work => Some(result),
        }
    }

    /// `None` if this is not the active controller, or the decision was not committed.
    pub(crate) async fn try_decide<R: Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Draft<'_>, &mut Sessions, Instant) -> R + Send + 'static,
    ) -> Option<R> {
        let (answer, answered) = oneshot::channel();
        let job: Job = Box::new(move |draft, sessions, now| {
            // A request that its sender gave up on is not carried out long after.
            let result = (!answer.is_closed()).then(|| decide(draft, sessions, now));
            Box::new(move || drop(result.map(|result| answer.send(result))))
        });
        self.leadership.get()?.jobs.send(job).await.ok()?;
        answered.await.ok()
    }

    pub(crate) fn not_controller(&self) -> Failure {
        let leader = self.quorum.term_and_leader().1.filter(|&leader| leader != self.config.id);
        Failure { active_controller: leader.map(|leader| leader.0), ..ErrorCode::NOT_CONTROLLER.into() }
    }

    /// False if the leadership is over.
    async fn commit(self: Arc<Self>, basis: u64, decided: Decided, answers: Vec<Answer>) -> bool {
        let Decided { records, news, needs_quorum } = decided;
        if needs_quorum && !self.quorum.commit(Proposal { basis, records }).await {
            return false;
        }
        for (kind, cause) in news {
            if matches!(kind, EventKind::LeaderElected { election: Election::Unclean, .. }) {
                *self.unclean_elections.lock() += 1;
            }
            self.events.emit(kind, cause);
        }
        answers.into_iter().for_each(|answer| answer());
        true
    }
}

pub async fn lead_when_elected(controller: &Arc<Controller>) -> Infallible {
    loop {
        let term = controller.quorum.leadership().await;
        let refused = tokio::select! {
            biased;
            () = controller.quorum.loss_of_leadership(term) => false,
            () = lead(controller, term) => true,
        };
        controller.leadership.set(None);
        if refused {
            // Raft knows something that its metrics do not show yet.
            controller.host.sleep(controller.settings.raft_heartbeat).await;
        }
    }
}

/// Returns when a commit fails.
async fn lead(controller: &Arc<Controller>, term: u64) {
    let Controller { host, config, settings, quorum, .. } = &**controller;
    // Once an entry of this term is applied, so is everything that earlier leaders committed.
    let image = controller.image();
    let mut draft = Draft::new(image.clone(), &config.settings);
    let new_id = || Uuid::from_random(host.random_bytes());
    decide::found_cluster(&mut draft, quorum.cluster_id().unwrap_or_else(new_id), new_id());
    security::seed_users(&mut draft, &config.users, config.is_vouched_for, || host.random_bytes());
    let founding = Proposal { basis: image.offset, records: draft.finish().records };
    if !quorum.commit(founding).await && controller.image().offset == image.offset {
        return;
    }
    let (jobs, mut waiting) = mpsc::channel(WAITING_MAX);
    let sessions = Mutex::new(Sessions::new(&controller.image(), settings.broker_session_timeout, host.now()));
    let leadership = Arc::new(Leadership { jobs, sessions });
    controller.leadership.set(Some(leadership.clone()));
    controller.events.emit(EventKind::ControllerElected { controller: config.id, term }, "");

    let mut next_unclean = host.now() + settings.unclean_leader_election_interval;
    let mut next_token_check = host.now() + settings.security.token_expiry_check_interval;
    let next_rebalance = |now: Instant| settings.leader_imbalance_check_interval.map(|interval| now + interval);
    let mut rebalance = next_rebalance(host.now());
    loop {
        let expiry = leadership.sessions.lock().next_expiry();
        let due = expiry.into_iter().chain(rebalance).fold(next_unclean.min(next_token_check), Instant::min);
        let mut jobs: Vec<Job> = Vec::new();
        let _ = host.timeout_at(due, waiting.recv_many(&mut jobs, WAITING_MAX)).await;

        let (image, now) = (controller.image(), host.now());
        let basis = image.offset;
        let mut draft = Draft::new(image, &config.settings);
        let answers: Vec<Answer> = {
            let mut sessions = leadership.sessions.lock();
            brokers::expire_sessions(&mut draft, &mut sessions, now);
            jobs.into_iter().map(|job| job(&mut draft, &mut sessions, now)).collect()
        };
        if now >= next_unclean {
            leaders::elect_for_leaderless(&mut draft, "it had no leader at the controller's periodic check");
            next_unclean = now + settings.unclean_leader_election_interval;
        }
        if now >= next_token_check {
            security::remove_expired_tokens(&mut draft, host.wall_ms());
            next_token_check = now + settings.security.token_expiry_check_interval;
        }
        if rebalance.is_some_and(|due| now >= due) {
            leaders::rebalance(&mut draft);
            rebalance = next_rebalance(now);
        }
        let decided = draft.finish();
        let (needs_quorum, commit) = (decided.needs_quorum, controller.clone().commit(basis, decided, answers));
        // A busy disk can make a commit outlast the leadership. Were it dropped, its events would be lost, and its
        // requests sent again and refused as already done.
        let committed = if needs_quorum { host.spawn(commit).await.unwrap_or(false) } else { commit.await };
        if !committed {
            return;
        }
    }
}
