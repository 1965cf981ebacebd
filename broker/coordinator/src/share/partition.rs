//! One group's records in flight in one partition, as its leader holds them.
//!
//! ```text
//!              fetch             accept
//! Available ─────────▶ Acquired ────────▶ Acknowledged
//!     ▲                  │  └───────────▶ Archived       reject, or a release at the delivery limit
//!     └──────────────────┘
//!     release, or the lock runs out
//! ```
//!
//! An acknowledgement takes effect once the share coordinator has stored it. An acquisition is never stored, so the
//! next leader delivers those records again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tercet_proto::pb::{ShareState, ShareStateBatch};
use tercet_settings::ShareSettings;

use crate::modern::Refusal;

const ACCEPT: i8 = 1;
const RELEASE: i8 = 2;
const RENEW: i8 = 4;

pub struct SharePartition {
    state_epoch: i32,
    leader_epoch: i32,
    /// All before it is finished.
    start: i64,
    /// By their first offset. Records between and after them have never been delivered, as far as is known.
    runs: BTreeMap<i64, Run>,
}

/// Records that are all in the same state.
#[derive(Clone)]
struct Run {
    end: i64,
    /// What was first acquired together with it.
    batch: Range<i64>,
    deliveries: i16,
    state: State,
    /// What it becomes if a write that is under way succeeds.
    next: Option<State>,
}

#[derive(Clone, PartialEq)]
enum State {
    Available,
    Acquired { member: Arc<str>, until: Instant },
    Acknowledged,
    Archived,
}

/// A batch in the log.
pub struct LogBatch {
    pub offsets: Range<i64>,
    /// It is not to be delivered.
    pub is_aborted: bool,
}

pub struct Wanted<'a> {
    pub member: &'a Arc<str>,
    pub records: i64,
    /// New records are acquired in ranges of about this many.
    pub batch_size: i64,
    /// Otherwise the number is rounded up to the end of a batch.
    pub is_exact: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Acquired {
    pub offsets: Range<i64>,
    pub deliveries: i16,
}

/// As in a request: one type for all its offsets, or one for each.
#[derive(Clone)]
pub struct Acknowledgement {
    pub first: i64,
    pub last: i64,
    pub types: Vec<i8>,
}

/// What is to be sent to the share coordinator.
pub struct StateWrite {
    pub state: ShareState,
    /// Records that it archives because they are out of attempts.
    pub given_up: Vec<Range<i64>>,
}

impl State {
    fn is_finished(&self) -> bool {
        matches!(self, Self::Acknowledged | Self::Archived)
    }

    fn code(&self) -> i32 {
        match self {
            Self::Available => 0,
            Self::Acquired { .. } => 1,
            Self::Acknowledged => 2,
            Self::Archived => 4,
        }
    }
}

impl Run {
    fn new(offsets: &Range<i64>, deliveries: i16, state: State) -> Self {
        Self { end: offsets.end, batch: offsets.clone(), deliveries, state, next: None }
    }

    fn is_free(&self) -> bool {
        self.state == State::Available && self.next.is_none()
    }

    /// Who holds it, and until when.
    fn lock(&self) -> Option<(&str, Instant)> {
        match &self.state {
            State::Acquired { member, until } if self.next.is_none() => Some((member, *until)),
            _ => None,
        }
    }
}

impl SharePartition {
    /// `stored` has a start offset.
    pub fn new(stored: &ShareState, leader_epoch: i32) -> Self {
        let run = |batch: &ShareStateBatch| {
            let finished =
                [State::Acknowledged, State::Archived].into_iter().find(|it| it.code() == batch.delivery_state);
            let offsets = batch.first_offset..batch.last_offset.saturating_add(1);
            (offsets.start, Run::new(&offsets, batch.delivery_count as i16, finished.unwrap_or(State::Available)))
        };
        let runs = stored.batches.iter().map(run).collect();
        let mut partition = Self { state_epoch: stored.state_epoch, leader_epoch, start: stored.start_offset, runs };
        partition.skip_to(stored.start_offset);
        partition
    }

    pub fn start(&self) -> i64 {
        self.start
    }

    /// After the last record that has been delivered.
    pub fn end(&self) -> i64 {
        self.runs.last_key_value().map_or(self.start, |(_, run)| run.end)
    }

    /// Each range that is locked, with its member and how often it has been delivered.
    pub fn locks(&self) -> impl Iterator<Item = (Acquired, &str)> {
        self.runs.iter().filter_map(|(&first, run)| {
            Some((Acquired { offsets: first..run.end, deliveries: run.deliveries }, run.lock()?.0))
        })
    }

    /// In whole sentences.
    pub fn explain(&self, group: &str, settings: &ShareSettings) -> String {
        let mut text = format!("{} has finished all before offset {}.", group.escape_debug(), self.start);
        if let Some((Acquired { offsets, deliveries }, member)) = self.locks().next() {
            let locked: i64 = self.locks().map(|(it, _)| it.offsets.end - it.offsets.start).sum();
            let (oldest, limit, member) = (offsets.start, settings.delivery_count_limit, member.escape_debug());
            text += &format!(
                " Its members hold {locked} of the rest. {member} has the oldest, offset {oldest}, in delivery {deliveries} of {limit}."
            );
        }
        if self.next_fetch_offset(settings).is_none() {
            let (start, most) = (self.start, settings.record_locks_max);
            text += &format!(
                " No new record is delivered until offset {start} is finished, since at most {most} are given out from \
                 there on (share.partition.max.record.locks)."
            );
        }
        text
    }

    /// Where to read the log. `None` while no more records may be in flight.
    pub fn next_fetch_offset(&self, settings: &ShareSettings) -> Option<i64> {
        let mut next = self.start;
        for (&first, run) in &self.runs {
            if first > next || run.is_free() {
                return Some(next);
            }
            next = run.end;
        }
        (next - self.start < settings.record_locks_max).then_some(next)
    }

    /// Moves the start to the log's, and then over all that is finished.
    pub fn skip_to(&mut self, log_start: i64) {
        self.start = self.start.max(log_start);
        self.split_at(self.start);
        self.runs = self.runs.split_off(&self.start);
        while let Some(run) =
            self.runs.first_entry().filter(|it| *it.key() == self.start && it.get().state.is_finished())
        {
            self.start = run.remove().end;
        }
    }

    /// `batches` are what the log has from `from` on, which [`Self::next_fetch_offset`] has just given.
    pub fn acquire(
        &mut self,
        from: i64,
        batches: &[LogBatch],
        wanted: &Wanted<'_>,
        settings: &ShareSettings,
        now: Instant,
    ) -> Vec<Acquired> {
        let (Some(first), Some(last)) = (batches.first(), batches.last()) else { return Vec::new() };
        // Compaction has removed what lies between.
        self.archive(from..first.offsets.start);
        // An aborted batch beyond the records in flight is archived when they reach it.
        for batch in batches.iter().filter(|it| it.is_aborted) {
            if batch.offsets.start <= self.end() {
                self.archive(batch.offsets.clone());
            }
        }
        self.skip_to(self.start);
        let room = settings.record_locks_max - (self.end() - self.start);
        let (most, limit) = match room {
            1.. => (wanted.records.min(room), last.offsets.end),
            _ => (wanted.records, last.offsets.end.min(self.end())),
        };
        let lock = State::Acquired { member: wanted.member.clone(), until: now + settings.lock_duration };
        let (mut acquired, mut count, mut next) = (Vec::<Acquired>::new(), 0, from.max(self.start));
        while next < limit && count < most {
            let before = acquired.len();
            let mut is_last = false;
            if let Some(batch) = self.run_at(next).map(|run| run.batch.clone()) {
                let offsets = next..batch.end.min(limit);
                is_last = self.is_throttled(&offsets, settings);
                if is_last && count > 0 {
                    break;
                }
                let quota = if wanted.is_exact { most - count } else { i64::MAX };
                acquired.extend(self.acquire_again(&offsets, quota, &lock, settings));
                next = offsets.end;
            } else {
                let unseen = next..self.runs.range(next..).next().map_or(limit, |(&first, _)| first.min(limit));
                next = self.acquire_new(unseen, batches, most - count, wanted, &lock, &mut acquired);
            }
            count += acquired[before..].iter().map(|it| it.offsets.end - it.offsets.start).sum::<i64>();
            if is_last {
                break;
            }
        }
        self.skip_to(self.start);
        acquired
    }

    /// Returns where it has got to.
    fn acquire_new(
        &mut self,
        unseen: Range<i64>,
        batches: &[LogBatch],
        most: i64,
        wanted: &Wanted<'_>,
        lock: &State,
        acquired: &mut Vec<Acquired>,
    ) -> i64 {
        let mut within = batches
            .iter()
            .skip_while(|it| it.offsets.end <= unseen.start)
            .take_while(|it| it.offsets.start < unseen.end)
            .peekable();
        if let Some(aborted) = within.next_if(|it| it.is_aborted) {
            self.archive(unseen.start..aborted.offsets.end);
            return aborted.offsets.end;
        }
        let enough = unseen.start.saturating_add(if wanted.is_exact { most } else { most.min(wanted.batch_size) });
        let mut end = None;
        while let Some(batch) = within.next_if(|it| !it.is_aborted && end.is_none_or(|end| end < enough)) {
            end = Some(batch.offsets.end.min(unseen.end));
        }
        let batch = unseen.start..end.unwrap_or(unseen.end);
        let offsets = if wanted.is_exact { batch.start..batch.end.min(enough) } else { batch.clone() };
        self.runs.insert(batch.start, Run::new(&batch, 0, State::Available));
        acquired.push(self.lock(offsets, lock));
        batch.end
    }

    /// Records that have failed often are delivered by themselves, so that one bad record takes few with it.
    fn is_throttled(&mut self, offsets: &Range<i64>, settings: &ShareSettings) -> bool {
        self.within(offsets).any(|(_, run)| run.is_free() && run.deliveries >= throttle_from(settings))
    }

    fn acquire_again(
        &mut self,
        offsets: &Range<i64>,
        mut quota: i64,
        lock: &State,
        settings: &ShareSettings,
    ) -> Vec<Acquired> {
        let free = Vec::from_iter(
            self.within(offsets).filter(|(_, run)| run.is_free()).map(|(&first, run)| (first, run.clone())),
        );
        let (mut acquired, mut count, mut is_throttled) = (Vec::<Acquired>::new(), 0, false);
        for (first, run) in free {
            if run.deliveries >= throttle_from(settings) && !std::mem::replace(&mut is_throttled, true) {
                let halvings = (run.deliveries - throttle_from(settings)).min(60) + 1;
                quota = quota.min(((run.batch.end - run.batch.start) >> halvings).max(1));
            }
            if settings.delivery_count_limit > 2 && run.deliveries >= settings.delivery_count_limit - 1 {
                quota = 1;
            }
            if count >= quota {
                break;
            }
            let got = self.lock(first..first + (run.end - first).min(quota - count), lock);
            count += got.offsets.end - first;
            match acquired.last_mut().filter(|last| (last.offsets.end, last.deliveries) == (first, got.deliveries)) {
                Some(last) => last.offsets.end = got.offsets.end,
                None => acquired.push(got),
            }
        }
        acquired
    }

    /// `offsets` lie within one run.
    fn lock(&mut self, offsets: Range<i64>, lock: &State) -> Acquired {
        let mut deliveries = 0;
        for (_, run) in self.within(&offsets) {
            deliveries = run.deliveries.saturating_add(1);
            (run.state, run.deliveries) = (lock.clone(), deliveries);
        }
        Acquired { offsets, deliveries }
    }

    /// For records that are not to be delivered. This is not stored, since the next leader will find the same.
    fn archive(&mut self, offsets: Range<i64>) {
        let offsets = offsets.start.max(self.start)..offsets.end;
        if offsets.is_empty() {
            return;
        }
        let (mut unseen, mut next) = (Vec::new(), offsets.start);
        for (&first, run) in self.within(&offsets) {
            unseen.push(next..first);
            next = run.end;
            if run.is_free() {
                run.state = State::Archived;
            }
        }
        for unseen in unseen.into_iter().chain(Some(next..offsets.end)).filter(|it| !it.is_empty()) {
            self.runs.insert(unseen.start, Run::new(&unseen, 0, State::Archived));
        }
    }

    /// All of them take effect, or none. Tell [`Self::written`] what became of the write.
    pub fn acknowledge(
        &mut self,
        member: &str,
        acknowledgements: &[Acknowledgement],
        settings: &ShareSettings,
        now: Instant,
    ) -> Result<Option<StateWrite>, Refusal> {
        let mut parts: Vec<(Range<i64>, i8)> = Vec::new();
        for acknowledgement in acknowledgements.iter().filter(|it| it.last >= self.start) {
            if parts.last().is_some_and(|(before, _)| acknowledgement.first < before.end) {
                return Err(invalid_state(BEING_WRITTEN));
            }
            self.check(member, acknowledgement)?;
            let Acknowledgement { mut first, last, ref types } = *acknowledgement;
            for same in types.chunk_by(i8::eq) {
                let end = if types.len() == 1 { last + 1 } else { first + same.len() as i64 };
                parts.push((first..end, same[0]));
                first = end;
            }
        }
        if !settings.may_renew && parts.iter().any(|&(_, kind)| kind == RENEW) {
            return Err(invalid_state("Renewing acquisition locks is not enabled for the group."));
        }
        let mut write = self.blank_write();
        for (offsets, kind) in parts {
            for (&first, run) in self.within(&offsets) {
                run.next = match (kind, &mut run.state) {
                    (RENEW, State::Acquired { until, .. }) => {
                        *until = now + settings.lock_duration;
                        continue;
                    }
                    (ACCEPT, _) => Some(State::Acknowledged),
                    (RELEASE, _) => Some(write.release(first, run, settings)),
                    _ => Some(State::Archived),
                };
                write.add(first, run);
            }
        }
        Ok(self.counted(write))
    }

    fn check(&self, member: &str, acknowledgement: &Acknowledgement) -> Result<(), Refusal> {
        let Acknowledgement { first, last, .. } = *acknowledgement;
        let past = |which| {
            Refusal::invalid(format!("Batch record not found. The {which} offset in request is past acquired records."))
        };
        if self.runs.is_empty() {
            return Err(invalid_state("Batch record not found. The request batch offsets are not found in the cache."));
        }
        if last >= self.end() {
            return Err(past(if first >= self.end() { "first" } else { "last" }));
        }
        let mut next = first.max(self.start);
        while next <= last {
            let (begin, run) =
                self.runs.range(..=next).next_back().filter(|(_, run)| run.end > next).ok_or_else(|| past("first"))?;
            let problem = match (run.lock(), run.batch == (*begin..run.end)) {
                (Some((holder, _)), _) if holder == member => None,
                (Some(_), true) => Some("Member is not the owner of batch record"),
                (Some(_), false) => Some("Member is not the owner of offset"),
                (None, true) => Some("The batch cannot be acknowledged. The batch is not in the acquired state."),
                (None, false) => Some("The offset cannot be acknowledged. The offset is not acquired."),
            };
            problem.map_or(Ok(()), |problem| Err(invalid_state(problem)))?;
            next = run.end;
        }
        Ok(())
    }

    /// Takes in the outcome of a write of [`Self::acknowledge`]. If it failed, the member still holds its records.
    pub fn written(&mut self, write: &StateWrite, is_stored: bool) {
        for batch in &write.state.batches {
            for (_, run) in self.within(&(batch.first_offset..batch.last_offset + 1)) {
                if let Some(next) = run.next.take().filter(|_| is_stored) {
                    run.state = next;
                }
            }
        }
        self.skip_to(self.start);
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.runs.values().filter_map(|run| Some(run.lock()?.1)).min()
    }

    /// Releases the records whose member and deadline match. That takes effect at once, whatever becomes of the write.
    pub fn release(&mut self, matches: impl Fn(&str, Instant) -> bool, settings: &ShareSettings) -> Option<StateWrite> {
        let mut write = self.blank_write();
        for (&first, run) in
            self.runs.iter_mut().filter(|(_, run)| run.lock().is_some_and(|(member, until)| matches(member, until)))
        {
            run.state = write.release(first, run, settings);
            write.add(first, run);
        }
        let write = self.counted(write);
        self.skip_to(self.start);
        write
    }

    /// One that stores only the start offset.
    pub fn blank_write(&self) -> StateWrite {
        let Self { state_epoch, leader_epoch, start, .. } = *self;
        let state =
            ShareState { state_epoch, leader_epoch, start_offset: start, complete_count: 0, batches: Vec::new() };
        StateWrite { state, given_up: Vec::new() }
    }

    /// `None` if it has nothing to say.
    fn counted(&self, mut write: StateWrite) -> Option<StateWrite> {
        let finished = self.runs.iter().filter(|(_, run)| run.next.as_ref().unwrap_or(&run.state).is_finished());
        write.state.complete_count =
            finished.map(|(first, run)| run.end - first).sum::<i64>().try_into().unwrap_or(i32::MAX);
        Some(write).filter(|it| !it.state.batches.is_empty())
    }

    fn run_at(&self, offset: i64) -> Option<&Run> {
        self.runs.range(..=offset).next_back().map(|(_, run)| run).filter(|run| run.end > offset)
    }

    fn split_at(&mut self, offset: i64) {
        if let Some((_, run)) = self.runs.range_mut(..offset).next_back().filter(|(_, run)| run.end > offset) {
            let tail = run.clone();
            run.end = offset;
            self.runs.insert(offset, tail);
        }
    }

    /// The runs, cut so that none reaches beyond `offsets`.
    fn within(&mut self, offsets: &Range<i64>) -> impl Iterator<Item = (&i64, &mut Run)> + use<'_> {
        self.split_at(offsets.start);
        self.split_at(offsets.end);
        self.runs.range_mut(offsets.clone())
    }
}

impl StateWrite {
    /// What a run becomes when it is released.
    fn release(&mut self, first: i64, run: &Run, settings: &ShareSettings) -> State {
        if run.deliveries < settings.delivery_count_limit {
            return State::Available;
        }
        self.given_up.push(first..run.end);
        State::Archived
    }

    fn add(&mut self, first_offset: i64, run: &Run) {
        let (delivery_state, delivery_count) = (run.next.as_ref().unwrap_or(&run.state).code(), run.deliveries.into());
        self.state.batches.push(ShareStateBatch {
            first_offset,
            last_offset: run.end - 1,
            delivery_state,
            delivery_count,
        });
    }
}

impl Acknowledgement {
    /// Whether they are in order, and each has valid types for its offsets.
    pub fn are_valid(all: &[Self], may_renew: bool) -> bool {
        let known = 0..if may_renew { RENEW + 1 } else { RENEW };
        let is_valid = |it: &Self| {
            let has_one_each = it.last.checked_sub(it.first) == Some(it.types.len() as i64 - 1);
            (-1..=it.last).contains(&it.first)
                && (it.types.len() == 1 || has_one_each)
                && it.types.iter().all(|kind| known.contains(kind))
        };
        all.iter().all(is_valid) && all.is_sorted_by(|before, after| before.last <= after.first)
    }
}

const BEING_WRITTEN: &str = "The record state is invalid. The acknowledgement of delivery could not be completed.";

fn invalid_state(message: &str) -> Refusal {
    Refusal(ResponseError::InvalidRecordState, message.to_owned())
}

fn throttle_from(settings: &ShareSettings) -> i16 {
    ((settings.delivery_count_limit + 1) / 2).max(2)
}
