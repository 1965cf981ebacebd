//! The share coordinator: how far one group is in one partition, kept in `__share_group_state`.
//!
//! That topic is not compacted. A state is its last snapshot and the updates after it, and older records are pruned.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use kafka_protocol::ResponseError;
use rangemap::RangeMap;
use tercet_host::Instant;
use tercet_ids::Uuid;
use tercet_proto::pb::{ShareOperation, ShareState, ShareStateBatch};

use crate::codec::{CoordinatorRecord, DecodeError, Field, Reader, Value, Writer, schema};
use crate::modern::Refusal;
use crate::modern::records::values;
use crate::runtime::{Now, Origin, Output, StateMachine, Write};

const SNAPSHOT: i16 = 0;
const UPDATE: i16 = 1;

schema! {
    /// As text, it chooses the coordinator.
    struct ShareKey {
        group: String;
        topic_id: Uuid;
        partition: i32;
    }
}

schema! {
    struct Snapshot {
        snapshot_epoch: i32;
        state_epoch: i32;
        leader_epoch: i32;
        start_offset: i64;
        created_at_ms: i64;
        written_at_ms: i64;
        batches: Vec<StateBatch>;
    }
    tagged {
        0 => complete_count: i32;
    }
}

schema! {
    struct Update {
        snapshot_epoch: i32;
        leader_epoch: i32;
        start_offset: i64;
        batches: Vec<StateBatch>;
    }
    tagged {
        0 => complete_count: i32;
    }
}

schema! {
    struct StateBatch {
        first_offset: i64;
        last_offset: i64;
        delivery_state: i8;
        delivery_count: i16;
    }
}

values!(Snapshot, Update);

pub struct StateRecord {
    /// Its key as text.
    id: String,
    key: ShareKey,
    change: StateChange,
}

enum StateChange {
    Snapshot(Option<Snapshot>),
    Update(Update),
}

/// A call is judged by all that has been written, so its answer must wait until that is committed.
pub struct StoredState {
    id: String,
    timeout: Duration,
    latest: Latest,
    /// What the last write replaced.
    before: Latest,
    unwritten: Option<StateChange>,
}

#[derive(Clone, Default)]
struct Latest {
    snapshot: Option<Snapshot>,
    updates: usize,
}

impl StoredState {
    /// After `updates_max` updates, a write is stored as a snapshot.
    pub fn serve(
        &mut self,
        operation: ShareOperation,
        given: &ShareState,
        updates_max: usize,
        now: Now,
    ) -> Result<ShareState, Refusal> {
        let uninitialized =
            |what| Refusal::invalid(format!("{what} operation on uninitialized share partition not allowed."));
        let stored = self.latest.snapshot.as_ref();
        let is_older = |given: i32, stored: i32| given != -1 && given < stored;
        match (operation, stored) {
            (ShareOperation::Summarize, _) | (ShareOperation::Create, Some(_)) | (ShareOperation::Delete, None) => {}
            (ShareOperation::Delete, Some(_)) => self.put(StateChange::Snapshot(None)),
            (ShareOperation::Read, None) => return Err(uninitialized("Read")),
            (ShareOperation::Write, None) => return Err(uninitialized("Write")),
            (ShareOperation::Read, Some(it)) if given.leader_epoch < it.leader_epoch => {
                return Err(ResponseError::FencedLeaderEpoch.into());
            }
            (ShareOperation::Write, Some(it)) if is_older(given.leader_epoch, it.leader_epoch) => {
                return Err(ResponseError::FencedLeaderEpoch.into());
            }
            (ShareOperation::Write | ShareOperation::Initialize, Some(it))
                if is_older(given.state_epoch, it.state_epoch) =>
            {
                return Err(ResponseError::FencedStateEpoch.into());
            }
            (ShareOperation::Read, Some(it)) if given.leader_epoch == it.leader_epoch => {}
            (ShareOperation::Read, Some(it)) => {
                let Snapshot { snapshot_epoch, start_offset, complete_count, .. } = *it;
                let (leader_epoch, batches) = (given.leader_epoch, Vec::new());
                self.update(
                    Update { snapshot_epoch, leader_epoch, start_offset, batches, complete_count },
                    updates_max,
                    now,
                );
            }
            (ShareOperation::Write, Some(it)) => {
                let update = Update {
                    snapshot_epoch: it.snapshot_epoch,
                    leader_epoch: it.leader_epoch,
                    start_offset: given.start_offset,
                    batches: combine(given.batches.iter().map(StateBatch::from), given.start_offset),
                    complete_count: Some(given.complete_count).filter(|&count| count != -1),
                };
                self.update(update, updates_max, now);
            }
            (ShareOperation::Initialize | ShareOperation::Create, _) => {
                let snapshot = Snapshot {
                    snapshot_epoch: stored.map_or(0, |it| it.snapshot_epoch.saturating_add(1)),
                    state_epoch: given.state_epoch,
                    leader_epoch: 0,
                    start_offset: given.start_offset,
                    created_at_ms: now.wall_ms,
                    written_at_ms: now.wall_ms,
                    batches: Vec::new(),
                    complete_count: (given.start_offset != -1).then_some(0),
                };
                self.put(StateChange::Snapshot(Some(snapshot)));
            }
        }
        let mut state = self.summary();
        if let (ShareOperation::Read, Some(snapshot)) = (operation, &self.latest.snapshot) {
            state.batches = snapshot.batches.iter().map(ShareStateBatch::from).collect();
        }
        Ok(state)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Without its batches.
    pub fn summary(&self) -> ShareState {
        let none = ShareState { start_offset: -1, complete_count: -1, ..ShareState::default() };
        self.latest.snapshot.as_ref().map_or(none, |it| ShareState {
            state_epoch: it.state_epoch,
            leader_epoch: it.leader_epoch,
            start_offset: it.start_offset,
            complete_count: it.complete_count.unwrap_or(-1),
            batches: Vec::new(),
        })
    }

    /// Makes all its earlier records unnecessary.
    pub fn write_snapshot(&mut self, now: Now) {
        if let Some(snapshot) = self.latest.snapshot.clone() {
            self.put_next_snapshot(snapshot, now);
        }
    }

    pub fn delete(&mut self) {
        self.put(StateChange::Snapshot(None));
    }

    fn put_next_snapshot(&mut self, snapshot: Snapshot, now: Now) {
        let snapshot_epoch = snapshot.snapshot_epoch.saturating_add(1);
        self.put(StateChange::Snapshot(Some(Snapshot { snapshot_epoch, written_at_ms: now.wall_ms, ..snapshot })));
    }

    fn update(&mut self, update: Update, updates_max: usize, now: Now) {
        match self.latest.snapshot.clone().filter(|_| self.latest.updates >= updates_max) {
            Some(mut snapshot) => {
                snapshot.merge(&update);
                self.put_next_snapshot(Snapshot { created_at_ms: now.wall_ms, ..snapshot }, now);
            }
            None => self.put(StateChange::Update(update)),
        }
    }

    fn put(&mut self, change: StateChange) {
        self.before = self.latest.clone();
        self.latest.apply(&change);
        self.unwritten = Some(change);
    }
}

impl Latest {
    fn apply(&mut self, change: &StateChange) {
        match change {
            StateChange::Snapshot(snapshot) => *self = Self { snapshot: snapshot.clone(), updates: 0 },
            // One whose snapshot was pruned has a later snapshot behind it.
            StateChange::Update(update) => {
                self.snapshot.iter_mut().for_each(|snapshot| snapshot.merge(update));
                self.updates += 1;
            }
        }
    }
}

/// Among the states of a record. The one above it is that of an archived one.
const ACKNOWLEDGED: i8 = 2;

impl Snapshot {
    fn merge(&mut self, update: &Update) {
        // A write that was overtaken must not take the start back over records whose batches have been dropped.
        // Nor may it lower the count of finished records, which only rises while the start stands.
        if update.start_offset > self.start_offset {
            (self.start_offset, self.complete_count) = (update.start_offset, update.complete_count);
        } else if update.start_offset == self.start_offset || update.start_offset == -1 {
            self.complete_count = self.complete_count.max(update.complete_count);
        }
        self.leader_epoch = self.leader_epoch.max(update.leader_epoch);
        self.batches = combine(self.batches.iter().chain(&update.batches).cloned(), self.start_offset);
    }
}

/// Where they overlap, a finished record stays finished, and otherwise the higher delivery count wins. So their order
/// does not matter. Kafka goes by the count first, so there a late release can undo an accept.
fn combine(batches: impl Iterator<Item = StateBatch>, start_offset: i64) -> Vec<StateBatch> {
    let mut weakest_first = Vec::from_iter(batches);
    weakest_first.sort_by_key(|it| (it.delivery_state >= ACKNOWLEDGED, it.delivery_count, it.delivery_state));
    let mut combined = RangeMap::new();
    for batch in weakest_first {
        let offsets = batch.first_offset.max(start_offset)..batch.last_offset.saturating_add(1);
        if !offsets.is_empty() {
            combined.insert(offsets, (batch.delivery_count, batch.delivery_state));
        }
    }
    let batch = |(offsets, (delivery_count, delivery_state)): (std::ops::Range<i64>, _)| StateBatch {
        first_offset: offsets.start,
        last_offset: offsets.end - 1,
        delivery_state,
        delivery_count,
    };
    combined.into_iter().map(batch).collect()
}

impl StateMachine for StoredState {
    type Continuation = ();
    type Record = StateRecord;
    /// How long a write waits to be committed.
    type Shared = Duration;

    fn new(id: &str, &timeout: &Duration) -> Self {
        Self { id: id.to_owned(), timeout, latest: Latest::default(), before: Latest::default(), unwritten: None }
    }

    fn exists(&self) -> bool {
        self.latest.snapshot.is_some()
    }

    fn replay(&mut self, record: StateRecord, origin: Origin, _: Now) {
        if origin == Origin::Loaded {
            self.latest.apply(&record.change);
        }
    }

    fn start_serving(&mut self, _: Now) {}

    fn next_deadline(&self) -> Option<Instant> {
        None
    }

    fn expire(&mut self, _: Now) {}

    fn resume(&mut self, (): (), _: Result<(), ResponseError>, _: Now) {}

    fn write_refused(&mut self, _: Now) {
        self.latest = std::mem::take(&mut self.before);
    }

    fn take_output(&mut self) -> Output<Self> {
        let record = self
            .unwritten
            .take()
            .and_then(|change| Some(StateRecord { id: self.id.clone(), key: self.id.parse().ok()?, change }));
        Output {
            events: Vec::new(),
            write: record.map(|record| Write { timeout: Some(self.timeout), ..Write::of(vec![record]) }),
        }
    }
}

impl CoordinatorRecord for StateRecord {
    fn owner(&self) -> &str {
        &self.id
    }

    fn encode(&self) -> (Vec<u8>, Option<Vec<u8>>) {
        let (kind, value) = match &self.change {
            StateChange::Snapshot(snapshot) => (SNAPSHOT, snapshot.as_ref().map(|it| it.encode(0))),
            StateChange::Update(update) => (UPDATE, Some(update.encode(0))),
        };
        let mut key = Writer::key(kind);
        self.key.write(&mut key);
        (key.into_bytes(), value)
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<Self>, DecodeError> {
        let mut key = Reader::plain(key);
        let change = match (i16::read(&mut key)?, value) {
            (SNAPSHOT, _) => StateChange::Snapshot(value.map(Snapshot::decode).transpose()?),
            (UPDATE, Some(value)) => StateChange::Update(Update::decode(value)?),
            _ => return Ok(None),
        };
        let key = ShareKey::read(&mut key)?;
        Ok(Some(Self { id: key.to_string(), key, change }))
    }
}

impl From<&ShareStateBatch> for StateBatch {
    fn from(batch: &ShareStateBatch) -> Self {
        let ShareStateBatch { first_offset, last_offset, delivery_state, delivery_count } = *batch;
        Self { first_offset, last_offset, delivery_state: delivery_state as i8, delivery_count: delivery_count as i16 }
    }
}

impl From<&StateBatch> for ShareStateBatch {
    fn from(batch: &StateBatch) -> Self {
        let StateBatch { first_offset, last_offset, delivery_state, delivery_count } = *batch;
        Self { first_offset, last_offset, delivery_state: delivery_state.into(), delivery_count: delivery_count.into() }
    }
}

impl fmt::Display for ShareKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.group, self.topic_id, self.partition)
    }
}

impl FromStr for ShareKey {
    type Err = ResponseError;

    fn from_str(text: &str) -> Result<Self, ResponseError> {
        let parse = || {
            let (rest, partition) = text.rsplit_once(':')?;
            let (group, topic_id) = rest.rsplit_once(':').filter(|(group, _)| !group.trim().is_empty())?;
            let key =
                Self { group: group.to_owned(), topic_id: topic_id.parse().ok()?, partition: partition.parse().ok()? };
            Some(key).filter(|it| it.group.len() <= crate::TEXT_BYTES_MAX)
        };
        parse().ok_or(ResponseError::InvalidRequest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_that_overtake_each_other_leave_the_same_state() {
        let write = |delivery_state, delivery_count, complete_count| Update {
            batches: vec![StateBatch { first_offset: 0, last_offset: 9, delivery_state, delivery_count }],
            complete_count: Some(complete_count),
            ..Update::default()
        };
        let (release, accept) = (write(0, 2, 0), write(ACKNOWLEDGED, 1, 10));
        for order in [[&release, &accept], [&accept, &release]] {
            let mut snapshot = Snapshot::default();
            order.into_iter().for_each(|update| snapshot.merge(update));
            assert_eq!((&snapshot.batches, snapshot.complete_count), (&accept.batches, Some(10)));
        }
    }
}
