//! One replica of one partition: its log, and its role as leader or follower.
//!
//! The rules of leadership are plain functions in [`leader`]. This shell holds the lock, applies
//! their answers to the log, and wakes whoever waits.

mod awaited_batches;
mod context;
mod coordinator_log;
mod damage;
mod delete;
mod follow;
mod lead;
mod leader;
mod log_maintenance;
mod notes;
mod notices;
mod produce;
mod proposals;
mod read;
mod throttle;
mod throttled;
mod transactions;
mod waiter;
mod why;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

pub(crate) use context::{Context, Counters, Metadata};
pub(crate) use coordinator_log::{BelowMinIsr, CoordinatorLog};
pub(crate) use follow::{FollowOutcome, LeaderReply};
use leader::Leader;
pub(crate) use leader::{IsrAnswer, Proposal};
pub(crate) use notices::announce_notices;
use parking_lot::Mutex;
pub(crate) use produce::LogAppendInfo;
pub(crate) use read::{Consumed, Fetched, FollowerId, Isolation, ListedOffset, OffsetSpec, Position, ReadLimit};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, ProducerId, TopicPartition, Uuid};
use tercet_log::{AppendError, Flush, Log, LogError, Unlink};
use tercet_proto::audit::Gaps;
use tercet_proto::metadata;
use tercet_proto::node::{ReplicaView, SegmentView};
use tercet_settings::TopicSettings;
pub(crate) use transactions::{MarkerSource, open_transactions};
pub(crate) use waiter::{Waiter, Waiters, Wake};

const OPEN_TRANSACTIONS_SHOWN: usize = 100;

pub(crate) struct Partition {
    pub name: TopicPartition,
    pub topic_id: Uuid,
    context: Arc<Context>,
    this: Weak<Partition>,
    state: Mutex<State>,
}

struct State {
    log: Log,
    gaps: Gaps,
    settings: Arc<TopicSettings>,
    leader_epoch: LeaderEpoch,
    role: Role,
    /// As a follower, how far behind the leader's high watermark the last reply left it.
    lag: i64,
    /// The replicas that were out of the ISR when this one removed tombstones.
    missed_tombstones: BTreeSet<BrokerId>,
    missed_markers: BTreeSet<BrokerId>,
    /// A log start that a client asked for, until it is checkpointed. A crash before then would undo it.
    unsaved_log_start: Option<Offset>,
    /// The damage for which this replica gives up the lead. It then follows nobody until its log is discarded.
    damage: Option<String>,
    awaited_batches: awaited_batches::AwaitedBatches,
    /// In this leader epoch, each producer's last marker in the older protocol: its coordinator's epoch and serial,
    /// and its offset.
    last_markers: BTreeMap<ProducerId, ((i32, u64), Offset)>,
    /// Woken when the log grows.
    on_append: Waiters,
    /// Woken when the high watermark or the log start moves, the role changes, or a pass of the cleaner may have ended.
    on_commit: Waiters,
}

/// What metrics are made from.
pub(crate) struct ReplicaStats {
    pub view: ReplicaView,
    /// On the leader, the size of the ISR and the size that acks=all needs.
    pub led: Option<(usize, usize)>,
    pub bytes: u64,
    pub segments: usize,
    pub retention_bytes: i64,
    pub lag: i64,
    pub uncleanable: bool,
    /// Of the open transaction that has been silent for longest.
    pub oldest_transaction_timestamp: Option<i64>,
}

enum Role {
    Leader(Leader),
    Follower {
        leader: Option<BrokerId>,
        /// Why it has stopped fetching. The next leader epoch tries again.
        failure: Option<String>,
    },
    /// Deleted, or closed for a stop.
    Gone,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PartitionError {
    #[error("no such partition")]
    UnknownPartition,
    #[error("this broker does not lead the partition")]
    NotLeader,
    #[error("the caller's leader epoch is old")]
    FencedEpoch,
    #[error("the caller's leader epoch is not known here yet")]
    UnknownEpoch,
    #[error("the offset is outside the log")]
    OffsetOutOfRange,
    /// A new leader's high watermark may be behind what its predecessor told clients (KIP-207).
    #[error("the high watermark has not reached the start of the leader epoch")]
    OffsetNotAvailable,
    #[error("the ISR has {isr} members, and needs {needed}")]
    NotEnoughReplicas { isr: usize, needed: usize },
    #[error("the ISR became too small after the batch was written")]
    NotEnoughReplicasAfterAppend,
    #[error("the topic is compacted, and nothing is deleted from it")]
    CompactOnly,
    #[error("the batch was not committed in time")]
    TimedOut,
    #[error("the marker has been written before, and its transaction is over")]
    LateMarker,
    #[error("the disk failed")]
    Storage,
    /// Never a disk error, which is `Storage`.
    #[error(transparent)]
    Rejected(AppendError),
}

impl Partition {
    pub fn new(
        context: Arc<Context>,
        name: TopicPartition,
        topic_id: Uuid,
        mut log: Log,
        settings: Arc<TopicSettings>,
    ) -> Arc<Self> {
        let state = Mutex::new(State {
            gaps: notes::gaps_of_opened(&context, (topic_id, name.partition), &mut log),
            log,
            settings,
            leader_epoch: LeaderEpoch(-1),
            role: Role::Follower { leader: None, failure: None },
            lag: 0,
            missed_tombstones: BTreeSet::new(),
            missed_markers: BTreeSet::new(),
            unsaved_log_start: None,
            damage: None,
            awaited_batches: Default::default(),
            last_markers: BTreeMap::new(),
            on_append: Waiters::default(),
            on_commit: Waiters::default(),
        });
        Arc::new_cyclic(|this| Self { name, topic_id, context, this: this.clone(), state })
    }

    /// Takes the role that the metadata gives this replica.
    pub fn apply_metadata(&self, partition: &metadata::Partition, settings: &Arc<TopicSettings>) {
        let state = &mut *self.state.lock();
        if matches!(state.role, Role::Gone) {
            return;
        }
        if state.settings != *settings {
            state.settings = settings.clone();
            state.log.set_settings(settings.clone());
            if state.log.is_cleaning() {
                state.on_commit.wake();
            }
        }
        state.log.set_warps(self.context.image().warps.clone());
        let new_epoch = partition.leader_epoch != state.leader_epoch;
        state.leader_epoch = partition.leader_epoch;
        if partition.leader == Some(self.context.id) {
            self.lead(state, partition, new_epoch);
        } else if new_epoch {
            // A replica that can still be elected must keep its log, and keep up.
            if partition.isr.iter().chain(&partition.elr).any(|&replica| replica == self.context.id) {
                state.damage = None;
            }
            state.role = Role::Follower { leader: partition.leader, failure: state.damage.clone() };
        }
        if new_epoch {
            state.last_markers.clear();
            state.on_commit.wake();
        }
        self.report(state);
    }

    /// Ends this replica's service, failing whatever waits on it, and lends out its log a last time.
    pub fn retire<R>(&self, finish: impl FnOnce(&mut Log) -> R) -> R {
        let state = &mut *self.state.lock();
        state.end_service();
        finish(&mut state.log)
    }

    pub fn read_log<R>(&self, look: impl FnOnce(&Log) -> R) -> R {
        look(&self.state.lock().log)
    }

    /// Wakes `waiter` whenever there may be more for a consumer to read, until the waiter is dropped.
    pub fn watch(&self, waiter: &Arc<Waiter>) {
        self.state.lock().on_commit.add(waiter);
    }

    /// As [`Partition::watch`], for a follower, which also reads what is not committed.
    pub fn watch_appends(&self, waiter: &Arc<impl Wake>) {
        let state = &mut *self.state.lock();
        state.on_commit.add(waiter);
        state.on_append.add(waiter);
    }

    pub fn view(&self, with_segments: bool) -> ReplicaView {
        let state = self.state.lock();
        let segments = state.log.segments().map(|it| SegmentView { base_offset: it.base_offset, bytes: it.bytes });
        ReplicaView {
            partition: self.name.clone(),
            is_leader: matches!(state.role, Role::Leader(_)),
            leader_epoch: state.leader_epoch,
            log_start: state.log.log_start(),
            high_watermark: state.log.high_watermark(),
            high_watermark_may_trail: state.leader().is_ok_and(|it| state.log.high_watermark() < it.epoch_start),
            last_stable_offset: state.log.last_stable_offset(),
            open_transactions: open_transactions(&state.log).take(OPEN_TRANSACTIONS_SHOWN).collect(),
            log_end: state.log.log_end(),
            segments: if with_segments { segments.collect() } else { Vec::new() },
            failure: match &state.role {
                Role::Follower { failure, .. } => failure.clone(),
                Role::Leader(_) | Role::Gone => None,
            },
        }
    }

    pub fn replica_stats(&self) -> ReplicaStats {
        let (view, state) = (self.view(false), self.state.lock());
        let led = state.leader().ok().map(|it| (it.isr_size(), it.min_isr(state.settings.min_insync_replicas)));
        ReplicaStats {
            view,
            bytes: state.log.bytes(),
            segments: state.log.segments().count(),
            retention_bytes: state.settings.retention_bytes,
            lag: if led.is_some() { 0 } else { state.lag },
            uncleanable: state.log.cleaning_failure().is_some(),
            oldest_transaction_timestamp: open_transactions(&state.log).map(|it| it.last_timestamp).min(),
            led,
        }
    }

    /// Turns what the log has just done into events, and starts the slow work that it handed out.
    fn report(&self, state: &mut State) {
        announce_notices(&self.context.events, &self.name, &mut state.log);
        let Some(this) = self.this.upgrade() else { return };
        if let Some(flush) = state.log.take_flush() {
            self.context.host.spawn(this.clone().flush(flush));
        }
        if let Some(unlink) = state.log.take_unlink() {
            self.context.host.spawn(this.unlink(unlink));
        }
    }

    async fn flush(self: Arc<Self>, flush: Flush) {
        let flushed = self.context.host.unblock(|| flush.run()).await;
        let state = &mut *self.state.lock();
        if matches!(state.role, Role::Gone) {
            return;
        }
        match flushed.map(|flushed| state.log.flushed(flushed)) {
            Ok(Ok(())) => self.report(state),
            Ok(Err(error)) => self.context.fail_disk(&error),
            Err(error) => self.context.fail_disk(&format!("cannot sync {}: {error}", self.name)),
        }
    }

    async fn unlink(self: Arc<Self>, unlink: Unlink) {
        self.context.host.sleep(unlink.delay).await;
        if let Err(error) = self.context.host.unblock(|| unlink.run()).await {
            tracing::warn!("cannot remove the deleted files of {} until the next start: {error}", self.name);
        }
    }

    /// Damage to one file fails only the requests that meet it. The log gives notice of it, once.
    fn disk_failed(&self, error: &LogError) -> PartitionError {
        match error {
            LogError::Damaged { .. } => tracing::debug!("{error}"),
            _ => self.context.fail_disk(error),
        }
        PartitionError::Storage
    }
}

impl State {
    fn end_service(&mut self) {
        self.role = Role::Gone;
        self.log.stop_cleaning();
        self.on_commit.wake();
    }

    fn check_epoch(&self, callers: Option<LeaderEpoch>) -> Result<(), PartitionError> {
        match callers {
            Some(epoch) if epoch < self.leader_epoch => Err(PartitionError::FencedEpoch),
            Some(epoch) if epoch > self.leader_epoch => Err(PartitionError::UnknownEpoch),
            _ => Ok(()),
        }
    }

    fn leader(&self) -> Result<&Leader, PartitionError> {
        match &self.role {
            Role::Leader(leader) => Ok(leader),
            Role::Follower { .. } | Role::Gone => Err(PartitionError::NotLeader),
        }
    }
}
