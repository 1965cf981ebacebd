//! One share group in one partition that this broker leads: loading its state, reading for it, and storing changes.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use parking_lot::Mutex;
use tercet_coordinator::group::Cluster;
use tercet_coordinator::modern::Refusal;
use tercet_coordinator::share::{Acknowledgement, Acquired, LogBatch, SharePartition, StateWrite, Wanted};
use tercet_host::Instant;
use tercet_ids::{LeaderEpoch, Offset};
use tercet_proto::events::EventKind;
use tercet_proto::pb::{ShareOperation, ShareState};
use tercet_records::Batches;
use tercet_settings::{OffsetReset, ShareSettings};
use tokio::sync::{Notify, OwnedMutexGuard};

use super::{Persister, call_for};
use crate::partition::{Isolation, OffsetSpec, Partition, PartitionError, ReadLimit, Waiter, Waiters};

/// Held for as long as a [`Led`] may still write, so that its successor reads all that it wrote.
pub(super) type Turn = tokio::sync::Mutex<()>;

pub(super) struct Led {
    group: String,
    pub replica: Arc<Partition>,
    pub leader_epoch: LeaderEpoch,
    persister: Arc<Persister>,
    /// `None` while it is loading.
    state: Mutex<Option<Result<SharePartition, Refusal>>>,
    /// Fetches that wait for records to become available.
    waiters: Mutex<Waiters>,
    locks_changed: Notify,
    turn: OnceLock<OwnedMutexGuard<()>>,
}

/// Whole batches, and the records among them that are now the member's.
#[derive(Default)]
pub(crate) struct Delivered {
    pub records: Bytes,
    pub acquired: Vec<Acquired>,
}

impl Led {
    pub fn new(group: &str, replica: Arc<Partition>, leader_epoch: LeaderEpoch, persister: Arc<Persister>) -> Self {
        let (state, waiters, locks_changed, turn) = Default::default();
        Self { group: group.to_owned(), replica, leader_epoch, persister, state, waiters, locks_changed, turn }
    }

    /// Loads the state, and then releases each lock that runs out.
    pub async fn run(self: Arc<Self>, turn: Arc<Turn>) {
        let _ = self.turn.set(turn.lock_owned().await);
        let (loaded, host) = (self.load().await, &self.persister.context.host);
        *self.state.lock() = Some(loaded);
        self.waiters.lock().wake();
        loop {
            match self.with(|partition| partition.next_deadline()).flatten() {
                Some(deadline) => _ = host.timeout_at(deadline, self.locks_changed.notified()).await,
                None => self.locks_changed.notified().await,
            }
            let now = host.now();
            self.release(|_, until| until <= now, "their last lock ran out");
        }
    }

    async fn load(&self) -> Result<SharePartition, Refusal> {
        let mut stored = self
            .call(ShareOperation::Read, ShareState { leader_epoch: self.leader_epoch.0, ..Default::default() })
            .await?;
        if stored.start_offset >= 0 {
            return Ok(SharePartition::new(&stored, self.leader_epoch.0));
        }
        stored.start_offset = self.first_offset().await.map_err(ResponseError::from)?.0;
        let partition = SharePartition::new(&stored, self.leader_epoch.0);
        // Otherwise the next leader would choose again, and skip what was delivered and not yet acknowledged.
        self.call(ShareOperation::Write, partition.blank_write().state).await.map(|_| partition)
    }

    async fn first_offset(&self) -> Result<Offset, PartitionError> {
        let mut spec = match self.settings().offset_reset {
            OffsetReset::Earliest => OffsetSpec::Earliest,
            OffsetReset::Latest => OffsetSpec::Latest,
            OffsetReset::ByDuration(age) => {
                OffsetSpec::At(self.persister.context.host.wall_ms().saturating_sub(age.as_millis() as i64).max(0))
            }
        };
        let waiter = Waiter::new();
        self.replica.watch(&waiter);
        loop {
            match self.replica.list_offset(spec, Isolation::ReadUncommitted, Some(self.leader_epoch)) {
                Ok(Some(found)) => return Ok(found.offset),
                Ok(None) => spec = OffsetSpec::Latest,
                Err(PartitionError::OffsetNotAvailable) => waiter.woken().await,
                Err(error) => return Err(error),
            }
        }
    }

    pub fn settings(&self) -> ShareSettings {
        self.persister.context.group_settings(&self.group).delivery
    }

    /// `None` unless it has loaded, and has not been fenced.
    pub fn with<R>(&self, act: impl FnOnce(&mut SharePartition) -> R) -> Option<R> {
        self.state.lock().as_mut()?.as_mut().ok().map(act)
    }

    pub fn failure(&self) -> Option<Refusal> {
        self.state.lock().as_ref()?.as_ref().err().cloned()
    }

    pub fn fail(&self, refusal: Refusal) {
        *self.state.lock() = Some(Err(refusal));
        self.waiters.lock().wake();
    }

    pub fn watch(&self, waiter: &Arc<Waiter>) {
        self.replica.watch(waiter);
        self.waiters.lock().add(waiter);
    }

    /// How many bytes a fetch would find, within the limit.
    pub fn bytes_ready(&self, limit: ReadLimit, settings: &ShareSettings) -> usize {
        self.with(|partition| self.read(partition, limit, settings).map_or(usize::MAX, |it| it.1.len())).unwrap_or(0)
    }

    pub fn fetch(&self, wanted: &Wanted<'_>, limit: ReadLimit, settings: &ShareSettings) -> Result<Delivered, Refusal> {
        self.failure().map_or(Ok(()), Err)?;
        let fetch = |partition: &mut SharePartition| loop {
            let (from, bytes, batches) = self.read(partition, limit, settings)?;
            let (placed, batches): (Vec<usize>, Vec<LogBatch>) = batches.into_iter().unzip();
            let acquired = partition.acquire(from, &batches, wanted, settings, self.persister.context.host.now());
            let Some((first, last)) = acquired.first().zip(acquired.last()) else {
                // It has passed over records that are not to be delivered, and others may follow them.
                if batches.is_empty() || partition.next_fetch_offset(settings) == Some(from) {
                    return Ok(Delivered::default());
                }
                continue;
            };
            let skipped = batches.partition_point(|it| it.offsets.end <= first.offsets.start);
            let taken = batches.partition_point(|it| it.offsets.start < last.offsets.end).max(skipped);
            let byte = |batch: usize| placed.get(batch).copied().unwrap_or(bytes.len());
            self.locks_changed.notify_one();
            return Ok(Delivered { records: bytes.slice(byte(skipped)..byte(taken)), acquired });
        };
        self.with(fetch).unwrap_or_else(|| Ok(Delivered::default()))
    }

    /// The offset that it reads from, the bytes, and each batch with its place in those.
    fn read(
        &self,
        partition: &mut SharePartition,
        limit: ReadLimit,
        settings: &ShareSettings,
    ) -> Result<Read, Refusal> {
        partition.skip_to(self.replica.read_log(|log| log.log_start().0));
        let Some(from) = partition.next_fetch_offset(settings) else { return Ok(Read::default()) };
        let isolation = if settings.reads_committed { Isolation::ReadCommitted } else { Isolation::ReadUncommitted };
        let read = self.replica.read_for_share_group(Offset(from), self.leader_epoch, limit, isolation);
        let ((bytes, mut aborted), mut place) = (read.map_err(ResponseError::from)?, 0);
        let batches = Batches::new(bytes.clone()).map(|batch| {
            let header = batch.header();
            // A marker is delivered, and the client acknowledges it as a gap.
            let is_aborted = aborted.includes(header) && !header.attributes.is_control();
            place += header.size();
            (place - header.size(), LogBatch { offsets: header.base_offset.0..header.next_offset().0, is_aborted })
        });
        let batches = batches.collect();
        Ok((from, bytes, batches))
    }

    /// It is carried out even if the result is not awaited.
    pub fn acknowledge(
        self: &Arc<Self>,
        member: &str,
        all: &[Acknowledgement],
    ) -> impl Future<Output = Result<(), Refusal>> + use<> {
        let (host, settings) = (&self.persister.context.host, self.settings());
        let begun = self.with(|partition| partition.acknowledge(member, all, &settings, host.now()));
        let begun = begun.unwrap_or(Err(ResponseError::InvalidRecordState.into()));
        let this = self.clone();
        let storing = begun.map(|write| {
            write.map(|write| {
                host.spawn(async move {
                    let outcome = this.store(&write, "they were released in their last attempt").await;
                    this.with(|partition| partition.written(&write, outcome.is_ok()));
                    this.waiters.lock().wake();
                    this.locks_changed.notify_one();
                    outcome
                })
            })
        });
        async move {
            let Some(storing) = storing? else { return Ok(()) };
            storing.await.unwrap_or(Err(ResponseError::NotLeaderOrFollower.into()))
        }
    }

    /// Makes the records available whose member and deadline match.
    pub fn release(self: &Arc<Self>, matches: impl Fn(&str, Instant) -> bool, cause: &'static str) {
        let settings = self.settings();
        let Some(write) = self.with(|partition| partition.release(matches, &settings)).flatten() else { return };
        self.waiters.lock().wake();
        let this = self.clone();
        self.persister.context.host.spawn(async move { this.store(&write, cause).await });
    }

    async fn store(&self, write: &StateWrite, cause: &str) -> Result<(), Refusal> {
        if let Err(refusal) = self.call(ShareOperation::Write, write.state.clone()).await {
            if refusal.0 != ResponseError::CoordinatorNotAvailable {
                self.fail(ResponseError::NotLeaderOrFollower.into());
            }
            return Err(refusal);
        }
        if let Some(first) = write.given_up.first() {
            let records = write.given_up.iter().map(|it| it.end.abs_diff(it.start)).sum();
            let (group, partition, first_offset) = (self.group.clone(), self.replica.name.clone(), Offset(first.start));
            let cause = format!("{cause} (share.delivery.count.limit is {})", self.settings().delivery_count_limit);
            self.persister
                .context
                .events
                .emit(EventKind::RecordsArchived { group, partition, first_offset, records }, cause);
        }
        Ok(())
    }

    /// Its errors are those that a client should get.
    async fn call(&self, operation: ShareOperation, state: ShareState) -> Result<ShareState, Refusal> {
        use ResponseError::*;
        let call = call_for(&self.group, (self.replica.topic_id, self.replica.name.partition), operation, state);
        self.persister.call(&[call]).await.remove(0).map_err(|Refusal(error, message)| match error {
            FencedLeaderEpoch | FencedStateEpoch => Refusal(NotLeaderOrFollower, message),
            CoordinatorNotAvailable | UnknownTopicOrPartition => Refusal(error, message),
            _ => Refusal(UnknownServerError, message),
        })
    }
}

type Read = (i64, Bytes, Vec<(usize, LogBatch)>);
