//! Coordinates the groups of one partition of `__consumer_offsets`, for as long as this broker leads it.

use std::convert::Infallible;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tercet_host::Instant;
use tercet_host::sync::Watch;
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::events::EventKind;
use tercet_records::{Builder, NewRecord};
use tokio::sync::Notify;

use super::group::{Caller, Group, Listing, News, Now, Store};
use super::load::load;
use super::manager::{Effect, GroupMetadataManager, Write};
use super::offsets::Committed;
use super::records::Record;
use crate::broker::Context;
use crate::partition::{Bell, Partition, PartitionError, Receipt};

/// Below the min ISR nothing is committed, and clients retry without end.
const UNCOMMITTED_MAX: usize = 10_000;

/// `None` if there was nothing to write.
type Written = Result<Option<Receipt>, ResponseError>;

pub(crate) struct Shard {
    context: Arc<Context>,
    partition: Arc<Partition>,
    /// `None` while loading, and once closed.
    manager: Mutex<Option<GroupMetadataManager>>,
    phase: Watch<Phase>,
    /// Notified when a deadline may have come nearer.
    deadlines_moved: Notify,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Loading,
    Serving { high_watermark: Offset },
    Closed,
}

impl Shard {
    pub(super) fn new(context: Arc<Context>, partition: Arc<Partition>) -> Arc<Self> {
        Arc::new(Self {
            context,
            partition,
            manager: Mutex::new(None),
            phase: Watch::new(Phase::Loading),
            deadlines_moved: Notify::new(),
        })
    }

    /// Every waiting request then hears NOT_COORDINATOR.
    pub(super) fn close(&self) {
        *self.manager.lock() = None;
        self.phase.set(Phase::Closed);
    }

    fn now(&self) -> Now {
        Now { instant: self.context.host.now(), wall_ms: self.context.host.wall_ms() }
    }

    /// The groups, with all that is committed by now.
    fn manager(&self) -> Result<MappedMutexGuard<'_, GroupMetadataManager>, ResponseError> {
        let mut manager =
            MutexGuard::try_map(self.manager.lock(), Option::as_mut).map_err(|_| match self.phase.get() {
                Phase::Loading => ResponseError::CoordinatorLoadInProgress,
                Phase::Serving { .. } | Phase::Closed => ResponseError::NotCoordinator,
            })?;
        let high_watermark = self.partition.read_log(|log| log.high_watermark());
        if self.phase.get() != (Phase::Serving { high_watermark }) {
            self.report(manager.commit_up_to(high_watermark, self.context.host.now()));
            self.phase.set(Phase::Serving { high_watermark });
        }
        Ok(manager)
    }

    fn report(&self, news: Vec<News>) {
        news.into_iter().for_each(|(kind, cause)| self.context.events.emit(kind, cause));
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.manager().is_ok()
    }

    pub(super) async fn await_load(&self, deadline: Instant) {
        let _ = self.context.host.timeout_at(deadline, self.phase.wait_for(|phase| *phase != Phase::Loading)).await;
    }

    /// Waits until the group can be served, or until the deadline.
    pub(super) async fn await_group(&self, id: &str, deadline: Instant) {
        self.await_load(deadline).await;
        let needed = self.manager().ok().and_then(|manager| manager.in_doubt_until(id));
        let _ = self.await_high_watermark(needed, deadline).await;
    }

    /// Waits until all that has been written for the group so far is committed.
    pub async fn await_writes(&self, id: &str, deadline: Instant) -> Result<(), ResponseError> {
        let needed = self.manager()?.written_to(id);
        self.await_high_watermark(needed, deadline).await
    }

    async fn await_high_watermark(&self, needed: Option<Offset>, deadline: Instant) -> Result<(), ResponseError> {
        let Some(needed) = needed else { return Ok(()) };
        let reached = self.phase.wait_map(|phase| match *phase {
            Phase::Loading => None,
            Phase::Serving { high_watermark } => (high_watermark >= needed).then_some(Ok(())),
            Phase::Closed => Some(Err(ResponseError::NotCoordinator)),
        });
        self.context.host.timeout_at(deadline, reached).await.unwrap_or(Err(ResponseError::CoordinatorNotAvailable))
    }

    /// `look` is given `None` if there is no such group.
    pub fn read<R>(&self, id: &str, look: impl FnOnce(Option<&Group>) -> R) -> Result<R, ResponseError> {
        Ok(look(self.manager()?.get(id)?.as_deref()))
    }

    /// Looks at each group that can be served.
    pub(super) fn read_each<R>(&self, look: impl FnMut(&Group) -> R) -> Vec<R> {
        self.manager().map(|manager| manager.served().map(look).collect()).unwrap_or_default()
    }

    pub fn listings(&self) -> Result<Vec<Listing>, ResponseError> {
        Ok(self.manager()?.listings().collect())
    }

    /// Changes a group, and stores and reports what came of that. `None` if there is no such group
    /// and it is not to be created.
    pub fn change<R>(
        self: &Arc<Self>,
        id: &str,
        create: bool,
        change: impl FnOnce(&mut Group, Now) -> R,
    ) -> Result<Option<R>, ResponseError> {
        let mut manager = self.manager()?;
        let is_new = manager.get(id)?.is_none();
        if is_new && !create {
            return Ok(None);
        }
        let group = manager.get_or_create(id);
        let before = group.next_deadline();
        let result = change(group, self.now());
        let after = group.next_deadline();
        self.report(std::mem::take(&mut group.news));
        if let Some(write) = self.store(group) {
            manager.note_write(write);
        }
        if after.is_some_and(|after| before.is_none_or(|before| after < before)) {
            self.deadlines_moved.notify_one();
        }
        // A refused first join leaves no group behind.
        if is_new && after.is_none() {
            manager.discard(id);
        }
        Ok(Some(result))
    }

    /// Writes the group's record if that is due, and tells the group when it is committed.
    fn store(self: &Arc<Self>, group: &mut Group) -> Option<Write> {
        let store = group.store.take()?;
        let (id, generation) = (group.id.clone(), group.generation);
        let written = self.append(&[Record::Group { group: id.clone(), value: Some(group.stored()) }]);
        let write = written.iter().flatten().next().map(|receipt| Write {
            group: id.clone(),
            end: receipt.last_offset.next(),
            effect: Effect::Generation(generation),
            news: std::mem::take(&mut group.news_once_stored),
        });
        if !matches!(store, Store::Members) {
            let this = self.clone();
            self.context.host.spawn(async move {
                let outcome = this.committed(written).await;
                let _ = this.change(&id, false, |group, now| match store {
                    Store::Replacement(joined) => group.replacement_stored(joined, outcome, now),
                    Store::Assignment | Store::Members => group.assignment_stored(generation, outcome, now),
                });
            });
        }
        write
    }

    /// Answers once the offsets are committed to the log. `None` if the caller claims a generation
    /// of a group that does not exist.
    pub async fn commit(
        &self,
        id: &str,
        caller: Caller<'_>,
        offsets: Vec<(TopicPartition, Committed)>,
    ) -> Result<Option<()>, ResponseError> {
        let written = {
            let mut manager = self.manager()?;
            match manager.get(id)? {
                Some(group) => group.may_commit(caller, self.now())?,
                None if caller.generation >= 0 => return Ok(None),
                None => {}
            }
            let records = offsets.into_iter().map(|(partition, committed)| Record::Offset {
                group: id.to_owned(),
                partition,
                value: Some(committed),
            });
            self.write(&mut manager, id, records.collect(), Vec::new())
        };
        self.committed(written).await.map(Some)
    }

    /// Deletes those of `partitions` whose topics the group does not consume, and says which it does.
    pub async fn delete_offsets(
        &self,
        id: &str,
        partitions: Vec<TopicPartition>,
    ) -> Result<Vec<TopicPartition>, ResponseError> {
        let (written, in_use) = {
            let mut manager = self.manager()?;
            let group = manager.get(id)?.ok_or(ResponseError::GroupIdNotFound)?;
            let topics = group.subscribed_topics().ok_or(ResponseError::NonEmptyGroup)?;
            let (in_use, free): (Vec<_>, Vec<_>) =
                partitions.into_iter().partition(|name| topics.contains(&name.topic));
            (self.write(&mut manager, id, offset_tombstones(id, free), Vec::new()), in_use)
        };
        self.committed(written).await.map(|()| in_use)
    }

    pub async fn delete_group(&self, id: &str) -> Result<(), ResponseError> {
        let written = {
            let mut manager = self.manager()?;
            if !manager.get(id)?.ok_or(ResponseError::GroupIdNotFound)?.is_empty() {
                return Err(ResponseError::NonEmptyGroup);
            }
            self.write_deletion(&mut manager, id, "a client asked for it")
        };
        self.committed(written).await
    }

    fn write_deletion(&self, manager: &mut GroupMetadataManager, id: &str, cause: &str) -> Written {
        let mut records = offset_tombstones(id, manager.partitions_of(id));
        records.push(Record::Group { group: id.to_owned(), value: None });
        self.write(manager, id, records, vec![(EventKind::GroupDeleted { group: id.to_owned() }, cause.to_owned())])
    }

    /// The records take effect, and `news` is reported, when they are committed.
    fn write(&self, manager: &mut GroupMetadataManager, id: &str, records: Vec<Record>, news: Vec<News>) -> Written {
        if manager.uncommitted_writes() >= UNCOMMITTED_MAX {
            return Err(ResponseError::CoordinatorNotAvailable);
        }
        let receipt = self.append(&records)?;
        if let Some(receipt) = &receipt {
            let end = receipt.last_offset.next();
            manager.note_write(Write { group: id.to_owned(), end, effect: Effect::Apply(records), news });
        }
        Ok(receipt)
    }

    /// As acks=1 does: below the min ISR a write is taken, and may be committed after its caller has given up.
    fn append(&self, records: &[Record]) -> Written {
        if records.is_empty() {
            return Ok(None);
        }
        let (mut batch, timestamp) = (Builder::new(), self.context.host.wall_ms());
        for record in records {
            batch.push(NewRecord {
                timestamp,
                key: Some(&record.key()),
                value: record.value().as_deref(),
                headers: &[],
            });
        }
        self.partition.append(batch.finish().into_bytes(), false).map(Some).map_err(coordinator_error)
    }

    async fn committed(&self, written: Written) -> Result<(), ResponseError> {
        let Some(receipt) = written? else { return Ok(()) };
        let deadline = self.context.host.now() + self.context.settings().offsets_commit_timeout;
        self.partition.committed(&receipt, deadline).await.map_err(coordinator_error)?;
        self.partition.acknowledgement(&receipt, -1).into_iter().for_each(|ack| self.partition.note(ack));
        Ok(())
    }

    /// Deletes the offsets of topics that are gone, and those that have expired. With `and_groups`,
    /// also the groups that hold nothing any more.
    pub(super) fn sweep(&self, and_groups: bool) {
        let Ok(mut manager) = self.manager() else { return };
        let (image, retention) = (self.context.image(), self.context.settings().offsets_retention);
        let mut due = Vec::new();
        for group in manager.served().filter(|group| manager.written_to(&group.id).is_none()) {
            let expired = group.expired_offsets(retention, &image, self.now());
            let is_spent = and_groups && group.is_unused() && expired.len() == group.offsets.len();
            if is_spent || !expired.is_empty() {
                due.push((group.id.clone(), expired, is_spent));
            }
        }
        for (id, expired, is_spent) in due {
            // A write that fails is tried again at the next sweep.
            let _ = match is_spent {
                true => self.write_deletion(&mut manager, &id, "it has no members, and no offsets are left"),
                false => self.write(&mut manager, &id, offset_tombstones(&id, expired), Vec::new()),
            };
        }
    }

    /// Loads the groups, and then coordinates them until it is dropped.
    pub(super) async fn run(self: Arc<Self>) {
        let Some(manager) = load(&self.context, &self.partition).await else { return self.close() };
        *self.manager.lock() = Some(manager);
        tokio::select! {
            biased;
            never = self.follow_high_watermark() => match never {},
            never = self.keep_deadlines() => match never {},
        }
    }

    /// Lets each write take effect when it is committed, even if no request comes.
    async fn follow_high_watermark(&self) -> Infallible {
        let bell = Bell::new();
        self.partition.watch(&bell);
        while self.manager().is_ok_and(|manager| manager.has_groups_in_doubt()) {
            bell.rung().await;
        }
        let groups = self.manager().map_or(0, |manager| manager.served().count());
        if groups > 0 {
            let loaded = EventKind::GroupsLoaded { partition: self.partition.name.clone(), groups };
            self.context.events.emit(loaded, "this broker now leads that partition");
        }
        self.deadlines_moved.notify_one();
        self.sweep(false);
        loop {
            bell.rung().await;
            drop(self.manager());
        }
    }

    async fn keep_deadlines(self: &Arc<Self>) -> Infallible {
        let host = &self.context.host;
        loop {
            let now = host.now();
            let overdue =
                self.read_each(|group| group.next_deadline().filter(|&at| at <= now).map(|_| group.id.clone()));
            for id in overdue.into_iter().flatten() {
                let _ = self.change(&id, false, Group::expire);
            }
            match self.read_each(Group::next_deadline).into_iter().flatten().min() {
                Some(next) => _ = host.timeout_at(next, self.deadlines_moved.notified()).await,
                None => self.deadlines_moved.notified().await,
            }
        }
    }
}

fn offset_tombstones(id: &str, partitions: impl IntoIterator<Item = TopicPartition>) -> Vec<Record> {
    partitions.into_iter().map(|partition| Record::Offset { group: id.to_owned(), partition, value: None }).collect()
}

/// What a client should make of a write to the group's partition that failed.
fn coordinator_error(error: PartitionError) -> ResponseError {
    match ResponseError::from(error) {
        ResponseError::NotLeaderOrFollower | ResponseError::KafkaStorageError => ResponseError::NotCoordinator,
        ResponseError::MessageTooLarge | ResponseError::RecordListTooLarge => ResponseError::UnknownServerError,
        _ => ResponseError::CoordinatorNotAvailable,
    }
}
