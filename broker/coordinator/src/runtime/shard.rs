//! Serves the state machines of one partition, for as long as this broker leads it.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tercet_host::sync::Watch;
use tercet_host::{Host, Instant, Task};
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};
use tercet_proto::events::Events;
use tercet_records::{Builder, Marker, NewRecord};
use tokio::sync::Notify;

use super::log::{Appended, InTransaction, ReplicatedLog};
use super::machine::{Now, Origin, Output, PendingEvent, StateMachine, Write};
use super::state::{Effect, State, Uncommitted};
use crate::codec::CoordinatorRecord;

/// Below the min ISR nothing is committed, and clients retry without end.
const UNCOMMITTED_MAX: usize = 10_000;

/// Ends when a write is committed, or has failed.
type Commit = BoxFuture<'static, Result<(), ResponseError>>;

pub struct Shard<M: StateMachine> {
    /// Of its partition. Kafka calls this the coordinator's epoch.
    pub leader_epoch: LeaderEpoch,
    pub(super) host: Host,
    pub(super) events: Events,
    pub(super) log: Box<dyn ReplicatedLog>,
    pub(super) shared: M::Shared,
    /// `None` while loading, and once closed.
    state: Mutex<Option<State<M>>>,
    phase: Watch<Phase>,
    /// Notified when a deadline may have come nearer.
    deadlines_moved: Notify,
    load_time: OnceLock<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Loading,
    Serving { high_watermark: Offset },
    Closed,
}

/// How a request's records are written.
#[derive(Clone, Copy)]
enum Mode {
    Plain,
    Alone,
    InTransaction(InTransaction),
}

impl<M: StateMachine> Shard<M> {
    pub fn new(
        host: Host,
        events: Events,
        log: Box<dyn ReplicatedLog>,
        leader_epoch: LeaderEpoch,
        shared: M::Shared,
    ) -> Self {
        let phase = Watch::new(Phase::Loading);
        Self {
            leader_epoch,
            host,
            events,
            log,
            shared,
            state: Mutex::new(None),
            phase,
            deadlines_moved: Notify::new(),
            load_time: OnceLock::new(),
        }
    }

    pub fn partition(&self) -> &TopicPartition {
        self.log.name()
    }

    pub fn is_loaded(&self) -> bool {
        self.state().is_ok()
    }

    /// How long the load took, once it has ended.
    pub fn load_time(&self) -> Option<Duration> {
        self.load_time.get().copied()
    }

    /// Whether every state machine can be served.
    pub fn serves_all(&self) -> bool {
        self.state().is_ok_and(|state| !state.is_loading_any())
    }

    /// `look` is given `None` if `id` does not exist.
    pub fn read<R>(&self, id: &str, look: impl FnOnce(Option<&M>) -> R) -> Result<R, ResponseError> {
        Ok(look(self.state_for(id)?.get(id)))
    }

    /// Looks at each state machine that can be served.
    pub fn read_each<R>(&self, mut look: impl FnMut(&M) -> R) -> Vec<R> {
        self.state().map(|state| state.served().map(|(_, machine)| look(machine)).collect()).unwrap_or_default()
    }

    /// As in Kafka, one that is still loading is listed as it was at the high watermark, and so hides no other.
    pub fn list<R>(&self, mut look: impl FnMut(&M) -> R) -> Result<Vec<R>, ResponseError> {
        Ok(self.state()?.all().map(|(_, machine)| look(machine)).collect())
    }

    /// Carries out a request, and answers once the records that it wrote are committed.
    pub async fn write<R>(
        self: &Arc<Self>,
        id: &str,
        request: impl FnOnce(&mut M, Now) -> Result<R, ResponseError>,
    ) -> Result<R, ResponseError> {
        self.write_as(id, Mode::Plain, request).await
    }

    /// As [`Shard::write`], with records that stay pending until the producer's marker.
    pub async fn write_in_transaction<R>(
        self: &Arc<Self>,
        id: &str,
        producer: InTransaction,
        request: impl FnOnce(&mut M, Now) -> Result<R, ResponseError>,
    ) -> Result<R, ResponseError> {
        self.write_as(id, Mode::InTransaction(producer), request).await
    }

    /// As [`Shard::write`], but CONCURRENT_TRANSACTIONS while an earlier write of `id` is not committed.
    pub async fn write_alone<R>(
        self: &Arc<Self>,
        id: &str,
        request: impl FnOnce(&mut M, Now) -> Result<R, ResponseError>,
    ) -> Result<R, ResponseError> {
        self.write_as(id, Mode::Alone, request).await
    }

    async fn write_as<R>(
        self: &Arc<Self>,
        id: &str,
        mode: Mode,
        request: impl FnOnce(&mut M, Now) -> Result<R, ResponseError>,
    ) -> Result<R, ResponseError> {
        let (reply, commit) = self.step(id, mode, request)?;
        if let Some(commit) = commit {
            commit.await?;
        }
        reply
    }

    /// Ends a transaction's pending records, once the marker is committed. `append` writes the marker to this
    /// partition, and returns the offset after it.
    pub fn end_transaction<T>(
        &self,
        marker: &Marker,
        append: impl FnOnce() -> Result<(Offset, T), ResponseError>,
    ) -> Result<T, ResponseError> {
        let mut state = self.state()?;
        // The marker's own entry would let an id be served before its loaded records are replayed.
        if state.is_loading_any() {
            return Err(ResponseError::NotLeaderOrFollower);
        }
        let (end, appended) = append()?;
        state.push_marker(marker, end, Origin::Own);
        Ok(appended)
    }

    /// For a request whose answer shows nothing that it writes, or is sent by a continuation.
    pub fn change<R>(self: &Arc<Self>, id: &str, request: impl FnOnce(&mut M, Now) -> R) -> Result<R, ResponseError> {
        self.step(id, Mode::Plain, request).map(|(reply, _)| reply)
    }

    /// Changes each state machine that has no uncommitted records.
    pub fn change_each(self: &Arc<Self>, change: impl Fn(&mut M, Now)) {
        let Ok(state) = self.state() else { return };
        let ids = Vec::from_iter(state.all().map(|(id, _)| id.clone()).filter(|id| state.written_to(id).is_none()));
        drop(state);
        for id in ids {
            let _ = self.change(&id, &change);
        }
    }

    pub async fn await_load(&self, deadline: Instant) {
        let _ = self.host.timeout_at(deadline, self.phase.wait_for(|phase| *phase != Phase::Loading)).await;
    }

    /// Waits until `id` can be served, or until the deadline.
    pub async fn await_serving(&self, id: &str, deadline: Instant) {
        self.await_load(deadline).await;
        let needed = self.state().ok().and_then(|state| state.loading_until(id));
        let _ = self.await_high_watermark(needed, deadline).await;
    }

    /// Waits until all that has been written for `id` so far is committed.
    pub async fn await_writes(&self, id: &str, deadline: Instant) -> Result<(), ResponseError> {
        let needed = self.state()?.written_to(id);
        self.await_high_watermark(needed, deadline).await
    }

    /// Waits until all of `id` is committed and `holds` of it. It is looked at whenever the high watermark moves.
    pub async fn await_settled(&self, id: &str, holds: impl Fn(Option<&M>) -> bool) -> Result<(), ResponseError> {
        loop {
            let seen = {
                let state = self.state()?;
                if state.written_to(id).is_none() && holds(state.get(id)) {
                    return Ok(());
                }
                self.phase.get()
            };
            self.phase.wait_for(|phase| *phase != seen).await;
        }
    }

    async fn await_high_watermark(&self, needed: Option<Offset>, deadline: Instant) -> Result<(), ResponseError> {
        let Some(needed) = needed else { return Ok(()) };
        let reached = self.phase.wait_map(|phase| match *phase {
            Phase::Loading => None,
            Phase::Serving { high_watermark } => (high_watermark >= needed).then_some(Ok(())),
            Phase::Closed => Some(Err(ResponseError::NotCoordinator)),
        });
        self.host.timeout_at(deadline, reached).await.unwrap_or(Err(ResponseError::CoordinatorNotAvailable))
    }

    pub(super) fn now(&self) -> Now {
        Now { instant: self.host.now(), wall_ms: self.host.wall_ms() }
    }

    /// The state, with all that is committed by now.
    fn state(&self) -> Result<MappedMutexGuard<'_, State<M>>, ResponseError> {
        let mut state = MutexGuard::try_map(self.state.lock(), Option::as_mut).map_err(|_| match self.phase.get() {
            Phase::Loading => ResponseError::CoordinatorLoadInProgress,
            Phase::Serving { .. } | Phase::Closed => ResponseError::NotCoordinator,
        })?;
        let high_watermark = self.log.high_watermark();
        if self.phase.get() != (Phase::Serving { high_watermark }) {
            if state.is_loading_any() {
                self.deadlines_moved.notify_one();
            }
            self.report(state.commit_up_to(high_watermark, self.now()));
            self.phase.set(Phase::Serving { high_watermark });
        }
        Ok(state)
    }

    fn state_for(&self, id: &str) -> Result<MappedMutexGuard<'_, State<M>>, ResponseError> {
        let state = self.state()?;
        if state.loading_until(id).is_some() { Err(ResponseError::CoordinatorLoadInProgress) } else { Ok(state) }
    }

    fn report(&self, events: Vec<PendingEvent>) {
        events.into_iter().for_each(|(kind, cause)| self.events.emit(kind, cause));
    }

    /// Calls a state machine, and does what it then asks for.
    fn step<R>(
        self: &Arc<Self>,
        id: &str,
        mode: Mode,
        call: impl FnOnce(&mut M, Now) -> R,
    ) -> Result<(R, Option<Commit>), ResponseError> {
        let mut state = self.state_for(id)?;
        if matches!(mode, Mode::Alone) && state.written_to(id).is_some() {
            return Err(ResponseError::ConcurrentTransactions);
        }
        let machine = state.get_or_create(id);
        let before = machine.next_deadline();
        let reply = call(machine, self.now());
        if machine.next_deadline().is_some_and(|after| before.is_none_or(|before| after < before)) {
            self.deadlines_moved.notify_one();
        }
        let Output { events, write } = machine.take_output();
        self.report(events);
        let commit = write.and_then(|write| self.append(&mut state, id, mode, write));
        state.forget_if_gone(id);
        Ok((reply, commit))
    }

    /// Returns `None` if the write's continuation does the waiting.
    fn append(self: &Arc<Self>, state: &mut State<M>, id: &str, mode: Mode, write: Write<M>) -> Option<Commit> {
        let Write { records, events, continuation, timeout } = write;
        let producer = if let Mode::InTransaction(producer) = mode { Some(producer) } else { None };
        let (mut batch, timestamp) = (Builder::new(), self.host.wall_ms());
        if let Some(InTransaction { producer_id, producer_epoch, .. }) = producer {
            batch = batch.producer(producer_id, producer_epoch, 0).transactional();
        }
        for (key, value) in records.iter().map(CoordinatorRecord::encode) {
            batch.push(NewRecord { timestamp, key: Some(&key), value: value.as_deref(), headers: &[] });
        }
        let appended = match state.own_uncommitted() {
            UNCOMMITTED_MAX.. => Err(ResponseError::CoordinatorNotAvailable),
            _ => self.log.append(batch.finish().into_bytes(), producer, timeout),
        };
        let commit = match appended {
            Ok(Appended { end, committed }) => {
                let effect = Effect::Records(records, producer.map(|it| it.producer_id));
                state.push(Uncommitted { id: id.to_owned(), end, origin: Origin::Own, effect, events });
                committed
            }
            Err(error) => {
                state.get_or_create(id).write_refused(self.now());
                self.deadlines_moved.notify_one();
                Box::pin(std::future::ready(Err(error)))
            }
        };
        let Some(continuation) = continuation else { return Some(commit) };
        let (shard, id) = (self.clone(), id.to_owned());
        self.host.spawn(async move {
            let outcome = commit.await;
            let _ = shard.change(&id, |machine, now| machine.resume(continuation, outcome, now));
        });
        None
    }

    /// Loads the partition, and then serves it until the task is dropped.
    pub(super) fn start(self: &Arc<Self>, on_loaded: impl FnOnce(&Arc<Self>) + Send + 'static) -> Task {
        let shard = self.clone();
        self.host.spawn_owned(async move {
            let began = shard.host.now();
            let Some(state) = shard.load().await else { return shard.close() };
            shard.load_time.get_or_init(|| shard.host.now() - began);
            *shard.state.lock() = Some(state);
            tokio::select! {
                biased;
                never = shard.follow_high_watermark(on_loaded) => match never {},
                never = shard.keep_deadlines() => match never {},
            }
        })
    }

    /// Every waiting request then hears NOT_COORDINATOR.
    pub(super) fn close(&self) {
        *self.state.lock() = None;
        self.phase.set(Phase::Closed);
    }

    /// Lets each write take effect when it is committed, even if no request comes.
    async fn follow_high_watermark(self: &Arc<Self>, on_loaded: impl FnOnce(&Arc<Self>)) -> Infallible {
        while self.state().is_ok_and(|state| state.is_loading_any()) {
            self.log.changed().await;
        }
        on_loaded(self);
        loop {
            self.log.changed().await;
            drop(self.state());
        }
    }

    async fn keep_deadlines(self: &Arc<Self>) -> Infallible {
        loop {
            for id in self.overdue() {
                let _ = self.change(&id, M::expire);
            }
            match self.read_each(M::next_deadline).into_iter().flatten().min() {
                Some(next) => _ = self.host.timeout_at(next, self.deadlines_moved.notified()).await,
                None => self.deadlines_moved.notified().await,
            }
        }
    }

    fn overdue(&self) -> Vec<String> {
        let (Ok(state), now) = (self.state(), self.host.now()) else { return Vec::new() };
        let overdue = state.served().filter(|(_, machine)| machine.next_deadline().is_some_and(|at| at <= now));
        overdue.map(|(id, _)| id.clone()).collect()
    }
}
