//! Reading a partition: fetches by consumers and followers, and questions about offsets.

use std::ops::Range;

use bytes::Bytes;
use tercet_ids::{BrokerEpoch, BrokerId, LeaderEpoch, Offset};
use tercet_log::{AbortedTransaction, EpochEnd, Log, ReadError, Span};
use tercet_records::{AbortFilter, Batches};

use super::{Partition, PartitionError, Role, State};

/// Where a fetcher stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub offset: Offset,
    pub current_leader_epoch: Option<LeaderEpoch>,
    /// The epoch of the last batch it holds, by which a divergence is found (KIP-595).
    pub last_fetched_epoch: Option<LeaderEpoch>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReadLimit {
    pub max_bytes: usize,
    /// Return the first batch even if it is larger, so that the fetcher can get past it.
    pub at_least_one: bool,
}

impl ReadLimit {
    pub const NOTHING: Self = Self { max_bytes: 0, at_least_one: false };
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FollowerId {
    pub broker: BrokerId,
    pub broker_epoch: BrokerEpoch,
}

#[derive(Debug)]
pub(crate) struct Fetched<R = Bytes> {
    /// Whole batches. The first may begin before the offset asked for.
    pub records: R,
    /// The batches after those, for a follower. They are apart only so that none is copied.
    pub more_records: Vec<Bytes>,
    pub log_start: Offset,
    pub high_watermark: Offset,
    /// Where the fetcher's log parts from this one. There are then no records.
    pub diverging: Option<EpochEnd>,
    /// What this replica has lost with a segment file, beyond the offset asked for.
    pub missing: Vec<Range<Offset>>,
}

impl Fetched {
    pub fn record_bytes(&self) -> usize {
        self.records.len() + self.more_records.iter().map(Bytes::len).sum::<usize>()
    }
}

/// What a consumer gets.
pub(crate) struct Consumed {
    pub fetched: Fetched<Span>,
    pub last_stable_offset: Offset,
    /// How far it may read.
    pub end: Offset,
    /// The segment that it reads will not grow.
    pub is_in_old_segment: bool,
    /// `None` for a consumer that reads them too.
    pub aborted: Option<Vec<AbortedTransaction>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isolation {
    ReadUncommitted,
    ReadCommitted,
}

impl Isolation {
    pub fn from_wire(level: i8) -> Self {
        if level == 1 { Self::ReadCommitted } else { Self::ReadUncommitted }
    }

    fn end_of(self, log: &Log) -> Offset {
        match self {
            Self::ReadUncommitted => log.high_watermark(),
            Self::ReadCommitted => log.last_stable_offset(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OffsetSpec {
    Earliest,
    Latest,
    MaxTimestamp,
    /// The first record at or after a timestamp.
    At(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ListedOffset {
    pub offset: Offset,
    pub timestamp: Option<i64>,
    pub leader_epoch: Option<LeaderEpoch>,
}

impl Partition {
    /// Reads what is committed. Unless `leader_only`, a follower serves it too (KIP-392).
    pub fn read_for_consumer(
        &self,
        position: Position,
        limit: ReadLimit,
        isolation: Isolation,
        leader_only: bool,
    ) -> Result<Consumed, PartitionError> {
        let state = &mut *self.state.lock();
        state.check_epoch(position.current_leader_epoch)?;
        match state.role {
            Role::Leader(_) => {}
            Role::Follower { .. } if !leader_only => {}
            Role::Follower { .. } | Role::Gone => return Err(PartitionError::NotLeader),
        }
        let end = isolation.end_of(&state.log);
        let read = |log: &mut Log| log.locate(position.offset, end, limit.max_bytes, limit.at_least_one);
        let fetched = self.read_with(state, position, read)?;
        let aborted = match (isolation, fetched.records.next_offset) {
            (Isolation::ReadUncommitted, _) => Ok(None),
            (Isolation::ReadCommitted, None) => Ok(Some(Vec::new())),
            (Isolation::ReadCommitted, Some(next)) => state.log.aborted_transactions(position.offset, next).map(Some),
        };
        let aborted = aborted.map_err(|error| self.disk_failed(&error))?;
        let is_in_old_segment = !state.log.are_in_one_segment(position.offset, end);
        Ok(Consumed { fetched, last_stable_offset: state.log.last_stable_offset(), end, is_in_old_segment, aborted })
    }

    /// Whole batches that are committed, and which of them are not to be delivered.
    pub fn read_for_share_group(
        &self,
        offset: Offset,
        leader_epoch: LeaderEpoch,
        limit: ReadLimit,
        isolation: Isolation,
    ) -> Result<(Bytes, AbortFilter), PartitionError> {
        let state = &mut *self.state.lock();
        state.leader()?;
        let end = isolation.end_of(&state.log);
        if state.leader_epoch != leader_epoch {
            return Err(PartitionError::NotLeader);
        }
        if !(state.log.log_start()..end).contains(&offset) {
            return Ok(Default::default());
        }
        let position = Position { offset, current_leader_epoch: None, last_fetched_epoch: None };
        let batches = self.read(state, position, end, limit)?.records;
        let last = (isolation == Isolation::ReadCommitted).then(|| Batches::new(batches.clone()).last()).flatten();
        let aborted = last.map(|last| state.log.abort_filter(offset, last.header().next_offset())).transpose();
        Ok((batches, aborted.map_err(|error| self.disk_failed(&error))?.unwrap_or_default()))
    }

    pub fn nearer_replica(&self, rack: &str, offset: Offset) -> Option<BrokerId> {
        self.state.lock().leader().ok()?.nearer_replica(rack, offset, &self.context.image())
    }

    /// Takes a follower's fetch as proof of what it holds. Call it once, when the fetch arrives: by
    /// the time a parked fetch is answered, the follower may be gone.
    pub fn record_fetch(&self, follower: FollowerId, position: Position, log_start: Offset) {
        let state = &mut *self.state.lock();
        let within_log = (state.log.log_start()..=state.log.log_end()).contains(&position.offset);
        if self.admit(state, follower, position).is_ok()
            && within_log
            && matches!(divergence(&state.log, position), Ok(None))
        {
            if let Role::Leader(leader) = &mut state.role
                && leader.record_log_start(follower.broker, log_start)
            {
                state.on_commit.wake();
            }
            self.step_leader(state, |leader, facts| {
                leader.record_fetch(follower.broker, follower.broker_epoch, position.offset, facts);
                leader.propose_expansion(follower.broker, facts)
            });
        }
    }

    /// Whether a follower at `offset` has nothing to gain from its fetches until this partition changes.
    pub fn is_level(&self, follower: BrokerId, offset: Offset) -> bool {
        let state = self.state.lock();
        offset == state.log.log_end() && state.leader().is_ok_and(|leader| leader.in_isr(follower))
    }

    pub fn read_for_follower(
        &self,
        follower: FollowerId,
        position: Position,
        limit: ReadLimit,
    ) -> Result<Fetched, PartitionError> {
        let state = &mut *self.state.lock();
        self.admit(state, follower, position)?;
        let below = state.log.log_end();
        let mut awaited = state.awaited_batches.run_from(state.leader()?.since, position.offset, limit).into_iter();
        let Some(records) = awaited.next() else { return self.read(state, position, below, limit) };
        let fetched = self.read(state, position, below, ReadLimit::NOTHING)?;
        Ok(if fetched.diverging.is_some() {
            fetched
        } else {
            Fetched { records, more_records: awaited.collect(), ..fetched }
        })
    }

    /// `None` if no committed record matches.
    pub fn list_offset(
        &self,
        spec: OffsetSpec,
        isolation: Isolation,
        current_leader_epoch: Option<LeaderEpoch>,
    ) -> Result<Option<ListedOffset>, PartitionError> {
        let state = &mut *self.state.lock();
        state.check_epoch(current_leader_epoch)?;
        let end = isolation.end_of(&state.log);
        let may_be_behind = state.log.high_watermark() < state.leader()?.epoch_start;
        let boundary = |offset, leader_epoch| Ok(Some(ListedOffset { offset, timestamp: None, leader_epoch }));
        let found = match spec {
            OffsetSpec::Earliest => return boundary(state.log.log_start(), state.log.epoch_at(state.log.log_start())),
            OffsetSpec::Latest if may_be_behind => return Err(PartitionError::OffsetNotAvailable),
            OffsetSpec::Latest => return boundary(end, Some(state.leader_epoch)),
            OffsetSpec::MaxTimestamp => state.log.offset_of_max_timestamp(),
            OffsetSpec::At(timestamp) => state.log.offset_for_timestamp(timestamp),
        };
        match found.map_err(|error| self.disk_failed(&error))?.filter(|found| found.offset < end) {
            None if may_be_behind => Err(PartitionError::OffsetNotAvailable),
            found => Ok(found.map(|found| ListedOffset {
                offset: found.offset,
                timestamp: Some(found.timestamp),
                leader_epoch: found.leader_epoch,
            })),
        }
    }

    /// Where `epoch`, or the last epoch before it, ends in the leader's log.
    pub fn end_of_epoch(
        &self,
        epoch: LeaderEpoch,
        current_leader_epoch: Option<LeaderEpoch>,
    ) -> Result<Option<EpochEnd>, PartitionError> {
        let state = self.state.lock();
        state.check_epoch(current_leader_epoch)?;
        state.leader()?;
        Ok(state.log.end_of_epoch(epoch))
    }

    /// Whole batches from `offset` or the log's start, committed or not, and which of them are aborted.
    pub fn read_own(&self, offset: Offset, max_bytes: usize) -> Result<(Bytes, AbortFilter), PartitionError> {
        let state = &mut *self.state.lock();
        let offset = offset.max(state.log.log_start());
        let position = Position { offset, current_leader_epoch: None, last_fetched_epoch: None };
        let below = state.log.log_end();
        let batches = self.read(state, position, below, ReadLimit { max_bytes, at_least_one: true })?.records;
        let end = Batches::new(batches.clone()).last().map_or(offset, |last| last.header().next_offset());
        Ok((batches, state.log.abort_filter(offset, end).map_err(|error| self.disk_failed(&error))?))
    }

    /// The file and byte at which the batch that holds `offset` starts.
    pub fn place_of(&self, offset: Offset) -> Option<(String, u64)> {
        self.state.lock().log.place_of(offset)
    }

    fn admit(&self, state: &State, follower: FollowerId, position: Position) -> Result<(), PartitionError> {
        state.check_epoch(position.current_leader_epoch)?;
        let leader = state.leader()?;
        if !leader.has_follower(follower.broker) {
            return Err(PartitionError::UnknownEpoch);
        }
        let stale = self.context.metadata.read(|it| leader.is_stale(follower.broker, follower.broker_epoch, &it.image));
        if stale { Err(PartitionError::NotLeader) } else { Ok(()) }
    }

    fn read(
        &self,
        state: &mut State,
        position: Position,
        below: Offset,
        limit: ReadLimit,
    ) -> Result<Fetched, PartitionError> {
        self.read_with(state, position, |log| log.read(position.offset, below, limit.max_bytes, limit.at_least_one))
    }

    fn read_with<R: Default>(
        &self,
        state: &mut State,
        position: Position,
        read: impl FnOnce(&mut Log) -> Result<R, ReadError>,
    ) -> Result<Fetched<R>, PartitionError> {
        let diverging = divergence(&state.log, position)?;
        let records = match diverging {
            Some(_) => Ok(R::default()),
            None => read(&mut state.log),
        };
        self.report(state);
        let records = records.map_err(|error| match error {
            ReadError::OutOfRange { .. } => PartitionError::OffsetOutOfRange,
            ReadError::Storage(error) => self.disk_failed(&error),
        })?;
        let (log_start, high_watermark) = (state.log.log_start(), state.log.high_watermark());
        let missing = state.gaps.missing.iter().filter(|range| range.end > position.offset).cloned().collect();
        Ok(Fetched { records, more_records: Vec::new(), log_start, high_watermark, diverging, missing })
    }
}

/// Where the fetcher's history parts from this log's, if it does.
fn divergence(log: &Log, position: Position) -> Result<Option<EpochEnd>, PartitionError> {
    let Some(epoch) = position.last_fetched_epoch else { return Ok(None) };
    let end = log.end_of_epoch(epoch).filter(|_| position.offset >= log.log_start());
    let end = end.ok_or(PartitionError::OffsetOutOfRange)?;
    Ok((end.epoch < epoch || end.end_offset < position.offset).then_some(end))
}
