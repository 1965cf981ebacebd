//! The groups of one partition of `__consumer_offsets`, for as long as this broker leads it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tercet_host::sync::Watch;
use tercet_ids::{Offset, TopicPartition};
use tercet_log::batch::{Batches, Builder, DECOMPRESSED_BYTES_MAX, NewRecord};
use tercet_proto::events::EventKind;
use tokio::sync::Notify;

use super::group::{Caller, Group, Now, Store};
use super::offsets::Committed;
use super::records::Record;
use crate::broker::Context;
use crate::partition::{Partition, PartitionError, Receipt};

const LOAD_CHUNK_BYTES: usize = 1 << 20;
const LOAD_RETRY: Duration = Duration::from_secs(5);
/// Below the min ISR nothing is committed, and clients retry without end.
const UNCOMMITTED_MAX: usize = 10_000;

pub(crate) struct Shard {
    context: Arc<Context>,
    partition: Arc<Partition>,
    /// `None` while loading, and once closed.
    book: Mutex<Option<Book>>,
    pub(super) loading: Watch<bool>,
    /// Rung when a deadline may have come nearer.
    deadlines_moved: Notify,
}

#[derive(Default)]
struct Book {
    groups: BTreeMap<String, Group>,
    /// Changes of offsets and deletions that are written, and take effect once the high watermark passes them.
    uncommitted: VecDeque<(Offset, Vec<Record>)>,
}

impl Book {
    fn apply(&mut self, record: Record, now: Now) {
        match record {
            Record::Offset { group, partition, value: Some(committed) } => {
                self.group(&group).offsets.insert(partition, committed);
            }
            Record::Offset { group, partition, value: None } => {
                self.groups.entry(group).and_modify(|group| _ = group.offsets.remove(&partition));
            }
            Record::Group { group, value: Some(stored) } => self.group(&group).restore(stored, now.instant),
            // Somebody may have joined while the deletion was being committed.
            Record::Group { group, value: None } => {
                if self.groups.get(&group).is_some_and(|it| it.is_empty() && it.invited.is_empty()) {
                    self.groups.remove(&group);
                }
            }
        }
    }

    fn group(&mut self, id: &str) -> &mut Group {
        self.groups.entry(id.to_owned()).or_insert_with(|| Group::new(id))
    }

    /// The groups that have a change on its way.
    fn unsettled(&self) -> BTreeSet<String> {
        let records = self.uncommitted.iter().flat_map(|(_, records)| records);
        records.map(|(Record::Offset { group, .. } | Record::Group { group, .. })| group.clone()).collect()
    }
}

impl Shard {
    pub(super) fn new(context: Arc<Context>, partition: Arc<Partition>) -> Arc<Self> {
        Arc::new(Self {
            context,
            partition,
            book: Mutex::new(None),
            loading: Watch::new(true),
            deadlines_moved: Notify::new(),
        })
    }

    /// Every waiting request then hears NOT_COORDINATOR.
    pub(super) fn close(&self) {
        *self.book.lock() = None;
        self.loading.set(false);
    }

    fn now(&self) -> Now {
        Now { instant: self.context.host.now(), wall_ms: self.context.host.wall_ms() }
    }

    fn book(&self) -> Result<MappedMutexGuard<'_, Book>, ResponseError> {
        let mut book = MutexGuard::try_map(self.book.lock(), Option::as_mut).map_err(|_| match self.loading.get() {
            true => ResponseError::CoordinatorLoadInProgress,
            false => ResponseError::NotCoordinator,
        })?;
        let high_watermark = self.partition.read_log(|log| log.high_watermark());
        while let Some((_, records)) = book.uncommitted.pop_front_if(|(offset, _)| *offset < high_watermark) {
            records.into_iter().for_each(|record| book.apply(record, self.now()));
        }
        Ok(book)
    }

    pub fn read<R>(&self, look: impl FnOnce(&BTreeMap<String, Group>) -> R) -> Result<R, ResponseError> {
        Ok(look(&self.book()?.groups))
    }

    /// Changes a group, and stores and tells what came of that. `None` if there is no such group
    /// and it is not to be created.
    pub fn change<R>(
        self: &Arc<Self>,
        id: &str,
        create: bool,
        change: impl FnOnce(&mut Group, Now) -> R,
    ) -> Result<Option<R>, ResponseError> {
        let mut book = self.book()?;
        let is_new = !book.groups.contains_key(id);
        if is_new && !create {
            return Ok(None);
        }
        let group = book.group(id);
        let before = group.next_deadline();
        let result = change(group, self.now());
        self.collect(group);
        let after = group.next_deadline();
        if after.is_some_and(|after| before.is_none_or(|before| after < before)) {
            self.deadlines_moved.notify_one();
        }
        // A refused first join leaves no group behind.
        if is_new && after.is_none() {
            book.groups.remove(id);
        }
        Ok(Some(result))
    }

    fn collect(self: &Arc<Self>, group: &mut Group) {
        group.news.drain(..).for_each(|(kind, cause)| self.context.events.emit(kind, cause));
        let Some(store) = group.store.take() else { return };
        let written = self.append(&[Record::Group { group: group.id.clone(), value: Some(group.stored()) }]);
        if matches!(store, Store::Members) {
            return;
        }
        let (this, id, generation) = (self.clone(), group.id.clone(), group.generation);
        self.context.host.spawn(async move {
            let outcome = this.committed(written).await;
            let _ = this.change(&id, false, |group, now| match store {
                Store::Replacement(joined) => group.replacement_stored(joined, outcome, now),
                Store::Assignment | Store::Members => group.assignment_stored(generation, outcome, now),
            });
        });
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
            let mut book = self.book()?;
            match book.groups.get_mut(id) {
                Some(group) => group.may_commit(caller, self.now())?,
                None if caller.generation >= 0 => return Ok(None),
                None => {}
            }
            self.write_offsets(&mut book, id, offsets.into_iter().map(|(name, committed)| (name, Some(committed))))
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
            let mut book = self.book()?;
            let group = book.groups.get(id).ok_or(ResponseError::GroupIdNotFound)?;
            let topics = group.subscribed_topics().ok_or(ResponseError::NonEmptyGroup)?;
            let (in_use, free): (Vec<_>, Vec<_>) =
                partitions.into_iter().partition(|name| topics.contains(&name.topic));
            (self.write_offsets(&mut book, id, free.into_iter().map(|name| (name, None))), in_use)
        };
        self.committed(written).await.map(|()| in_use)
    }

    pub async fn delete_group(&self, id: &str) -> Result<(), ResponseError> {
        let written = {
            let mut book = self.book()?;
            match book.groups.get(id) {
                None => return Err(ResponseError::GroupIdNotFound),
                Some(group) if !group.is_empty() => return Err(ResponseError::NonEmptyGroup),
                Some(_) => self.forget(&mut book, id, "a client asked for it"),
            }
        };
        self.committed(written).await
    }

    fn forget(&self, book: &mut Book, id: &str, cause: &str) -> Result<Option<Receipt>, ResponseError> {
        let unsettled = book.uncommitted.iter().flat_map(|(_, records)| records).filter_map(|record| match record {
            Record::Offset { group, partition, .. } if group == id => Some(partition),
            _ => None,
        });
        let settled = book.groups.get(id).into_iter().flat_map(|group| group.offsets.keys());
        let offsets = BTreeSet::from_iter(settled.chain(unsettled).cloned()).into_iter();
        let offsets = offsets.map(|partition| Record::Offset { group: id.to_owned(), partition, value: None });
        let receipt =
            self.write(book, offsets.chain([Record::Group { group: id.to_owned(), value: None }]).collect())?;
        self.context.events.emit(EventKind::GroupDeleted { group: id.to_owned() }, cause);
        Ok(receipt)
    }

    fn write_offsets(
        &self,
        book: &mut Book,
        id: &str,
        offsets: impl Iterator<Item = (TopicPartition, Option<Committed>)>,
    ) -> Result<Option<Receipt>, ResponseError> {
        self.write(
            book,
            offsets.map(|(partition, value)| Record::Offset { group: id.to_owned(), partition, value }).collect(),
        )
    }

    fn write(&self, book: &mut Book, records: Vec<Record>) -> Result<Option<Receipt>, ResponseError> {
        if book.uncommitted.len() >= UNCOMMITTED_MAX {
            return Err(ResponseError::CoordinatorNotAvailable);
        }
        let receipt = self.append(&records)?;
        book.uncommitted.extend(receipt.as_ref().map(|receipt| (receipt.last_offset, records)));
        Ok(receipt)
    }

    /// As acks=1 does: below the min ISR a write is taken, and may be committed after its caller has given up.
    fn append(&self, records: &[Record]) -> Result<Option<Receipt>, ResponseError> {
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

    async fn committed(&self, written: Result<Option<Receipt>, ResponseError>) -> Result<(), ResponseError> {
        let Some(receipt) = written? else { return Ok(()) };
        let deadline = self.context.host.now() + self.context.settings().offsets_commit_timeout;
        self.partition.committed(&receipt, deadline).await.map_err(coordinator_error)
    }

    /// Deletes the offsets of topics that are gone, and those that have expired. With `and_groups`,
    /// also the groups that hold nothing any more.
    pub(super) fn sweep(&self, and_groups: bool) {
        let Ok(mut book) = self.book() else { return };
        let (image, retention) = (self.context.image(), self.context.settings().offsets_retention);
        let unsettled = book.unsettled();
        for id in Vec::from_iter(book.groups.keys().filter(|id| !unsettled.contains(*id)).cloned()) {
            let group = &book.groups[&id];
            let expired = group.expired_offsets(retention, &image, self.now());
            let is_spent = group.is_empty() && group.invited.is_empty() && expired.len() == group.offsets.len();
            // A write that fails is tried again at the next sweep.
            let _ = match is_spent && and_groups {
                true => self.forget(&mut book, &id, "it has no members, and no offsets are left"),
                false => self.write_offsets(&mut book, &id, expired.into_iter().map(|name| (name, None))),
            };
        }
    }

    /// Loads the groups, and then keeps their deadlines.
    pub(super) async fn run(self: Arc<Self>) {
        let host = &self.context.host;
        let book = loop {
            match self.load().await {
                Ok(book) => break book,
                // The log has told of the damage, with its file and byte.
                Err(error) => tracing::error!("cannot load the groups of {}: {error}", self.partition.name),
            }
            host.sleep(LOAD_RETRY).await;
        };
        if !book.groups.is_empty() {
            let loaded = EventKind::GroupsLoaded { partition: self.partition.name.clone(), groups: book.groups.len() };
            self.context.events.emit(loaded, "this broker now leads that partition");
        }
        *self.book.lock() = Some(book);
        self.loading.set(false);
        self.sweep(false);
        loop {
            let next = self.book().ok().and_then(|mut book| {
                let now = self.now();
                for group in
                    book.groups.values_mut().filter(|it| it.next_deadline().is_some_and(|at| at <= now.instant))
                {
                    group.expire(now);
                    self.collect(group);
                }
                book.groups.values().filter_map(Group::next_deadline).min()
            });
            match next {
                Some(next) => _ = host.timeout_at(next, self.deadlines_moved.notified()).await,
                None => self.deadlines_moved.notified().await,
            }
        }
    }

    /// Reads to the log's end, not the high watermark: a new leader's trails what was acknowledged.
    async fn load(&self) -> Result<Book, PartitionError> {
        let (mut book, mut next) = (Book::default(), Offset(0));
        loop {
            let chunk = self.partition.read_own(next, LOAD_CHUNK_BYTES)?;
            if chunk.is_empty() {
                let now = self.context.host.now();
                book.groups
                    .values_mut()
                    .flat_map(|it| it.members.values_mut())
                    .for_each(|member| member.heard_at = now);
                return Ok(book);
            }
            for batch in Batches::new(chunk) {
                next = batch.header().next_offset();
                let Some(records) = batch.records(DECOMPRESSED_BYTES_MAX).ok().filter(|_| batch.crc_is_valid()) else {
                    let (file, byte) = self.partition.place_of(batch.header().base_offset).unwrap_or_default();
                    let cause =
                        format!("the batch in {file} at byte {byte} is corrupt, so its groups are loaded without it");
                    self.context.events.emit(EventKind::LogDamaged { partition: self.partition.name.clone() }, cause);
                    continue;
                };
                let parsed = records.iter().flatten().filter_map(|record| Record::parse(record.key?, record.value));
                parsed.for_each(|record| book.apply(record, self.now()));
            }
            tokio::task::yield_now().await;
        }
    }
}

/// What a client should make of a write to the group's partition that failed.
fn coordinator_error(error: PartitionError) -> ResponseError {
    match ResponseError::from(error) {
        ResponseError::NotLeaderOrFollower | ResponseError::KafkaStorageError => ResponseError::NotCoordinator,
        ResponseError::MessageTooLarge | ResponseError::RecordListTooLarge => ResponseError::UnknownServerError,
        _ => ResponseError::CoordinatorNotAvailable,
    }
}
