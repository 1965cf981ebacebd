//! Following a leader: what to ask for, and what to do with each kind of reply.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tercet_ids::{BrokerId, LeaderEpoch, Offset};
use tercet_log::{EpochEnd, LogError, ReplicateError};
use tercet_proto::events::EventKind;
use tercet_proto::{pb, rpc};

use super::{Fetched, Partition, Position, Role, State};

const LOCATE_LIMIT: Duration = Duration::from_secs(1);

pub(crate) enum LeaderReply {
    Fetched(Fetched),
    /// The position lies outside the leader's log, which has these bounds.
    OutOfRange {
        log_start: Offset,
        log_end: Offset,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum FollowOutcome {
    FetchAgain,
    /// Nothing changed, so the same fetch would get the same reply.
    BackOff,
}

impl Partition {
    /// The leader to fetch from, unless this replica leads, has no leader or has failed.
    pub fn followed(&self) -> Option<(BrokerId, LeaderEpoch)> {
        self.state.lock().followed()
    }

    /// What to fetch next from `leader`, and this replica's log start.
    pub fn position(&self, leader: BrokerId) -> Option<(Position, Offset)> {
        let state = self.state.lock();
        state.position(leader).map(|position| (position, state.log.log_start()))
    }

    pub fn handle_reply(&self, leader: BrokerId, asked: Position, reply: LeaderReply) -> FollowOutcome {
        let state = &mut *self.state.lock();
        // The leader or the log changed while the reply was on its way.
        if state.position(leader) != Some(asked) {
            return FollowOutcome::FetchAgain;
        }
        let outcome = match reply {
            LeaderReply::Fetched(Fetched { diverging: Some(end), .. }) => self.cut_at_divergence(state, leader, end),
            LeaderReply::Fetched(fetched) => self.store(state, leader, fetched),
            LeaderReply::OutOfRange { log_start, log_end } => self.rejoin(state, leader, log_start, log_end),
        };
        self.report(state);
        outcome.unwrap_or_else(|error| {
            if matches!(error, LogError::Damaged { .. }) {
                // Its own log cannot be cut where it must be, and asking again would not change that.
                self.context.events.emit(EventKind::ReplicaFailed { partition: self.name.clone() }, error.to_string());
                state.role = Role::Follower { leader: Some(leader), failure: Some(error.to_string()) };
            }
            self.disk_failed(&error);
            FollowOutcome::BackOff
        })
    }

    fn store(&self, state: &mut State, leader: BrokerId, fetched: Fetched) -> Result<FollowOutcome, LogError> {
        let (has_records, old_end) = (!fetched.records.is_empty(), state.log.log_end());
        for records in has_records.then_some(fetched.records).into_iter().chain(fetched.more_records) {
            self.context.traffic.lock().replication_bytes_in += records.len() as u64;
            state.log.gaps_left_by(&records).into_iter().for_each(|gap| self.note_compacted(gap));
            match state.log.append_as_follower(records, state.leader_epoch) {
                Ok(()) => {}
                Err(ReplicateError::Storage(error)) => return Err(error),
                Err(refusal) => {
                    let cause = format!("what broker {leader} sent cannot be stored: {refusal}");
                    let damaged =
                        if let ReplicateError::Corrupt { offset, .. } = refusal { Some(offset) } else { None };
                    if let Some(this) = self.this.upgrade() {
                        self.context.host.spawn(this.tell_of_failure(leader, damaged, cause.clone()));
                    }
                    state.role = Role::Follower { leader: Some(leader), failure: Some(cause) };
                    return Ok(FollowOutcome::BackOff);
                }
            }
        }
        let copied = |range: Range<Offset>| range.start.max(old_end)..range.end.min(state.log.log_end());
        let missing = fetched.missing.into_iter().map(copied).collect();
        self.note_missing(state, missing);
        state.lag = (fetched.high_watermark - state.log.log_end()).max(0);
        let before = (state.log.log_start(), state.log.high_watermark());
        state.log.set_high_watermark(fetched.high_watermark);
        state.log.raise_log_start(fetched.log_start.min(state.log.high_watermark()))?;
        if state.log.log_start() > before.0 {
            self.context.checkpoints_stale.notify_one();
        }
        if before != (state.log.log_start(), state.log.high_watermark()) {
            state.on_commit.wake();
        }
        // Batches of an epoch that is not known here yet are dropped, and would come again at once.
        Ok(if has_records && state.log.log_end() == old_end {
            FollowOutcome::BackOff
        } else {
            FollowOutcome::FetchAgain
        })
    }

    /// Only the leader knows in which of its files a damaged batch lies.
    async fn tell_of_failure(self: Arc<Self>, leader: BrokerId, damaged: Option<Offset>, mut cause: String) {
        let address = self.context.image().brokers.get(&leader).map(|leader| leader.rpc_address.clone());
        if let Some((offset, address)) = damaged.zip(address) {
            let partition =
                Some(pb::PartitionKey { topic_id: self.topic_id.to_bytes(), partition: self.name.partition });
            let request = pb::LocateRequest { partition, offset: offset.0 };
            let place = rpc::call(&self.context.host, &address, &request, LOCATE_LIMIT).await;
            if let Some(pb::LocateResponse { file, position }) = place.ok().filter(|place| !place.file.is_empty()) {
                cause = format!("{cause}; on broker {leader} it is in {file}, at byte {position}");
            }
        }
        self.context.events.emit(EventKind::ReplicaFailed { partition: self.name.clone() }, cause);
    }

    fn cut_at_divergence(&self, state: &mut State, leader: BrokerId, end: EpochEnd) -> Result<FollowOutcome, LogError> {
        let cut = truncation_point(end, state.log.end_of_epoch(end.epoch), state.log.log_end());
        let EpochEnd { epoch, end_offset } = end;
        self.truncate(state, cut, format!("on the leader, broker {leader}, epoch {epoch} ends at offset {end_offset}"))
    }

    fn rejoin(
        &self,
        state: &mut State,
        leader: BrokerId,
        start: Offset,
        end: Offset,
    ) -> Result<FollowOutcome, LogError> {
        let own_end = state.log.log_end();
        if let Some(latest) = state.log.latest_epoch().filter(|&latest| latest > state.leader_epoch) {
            let cause = format!(
                "its log has records of leader epoch {latest}, but the partition is only in epoch {}, so they are \
                 not this partition's; stop this broker, move the directory {} away and start it",
                state.leader_epoch, self.name
            );
            self.context.events.emit(EventKind::ReplicaFailed { partition: self.name.clone() }, cause.clone());
            state.role = Role::Follower { leader: Some(leader), failure: Some(cause) };
            return Ok(FollowOutcome::BackOff);
        }
        if end < own_end {
            return self.truncate(state, end, format!("the log of the leader, broker {leader}, ends at offset {end}"));
        }
        if start <= own_end {
            return Ok(FollowOutcome::BackOff);
        }
        state.log.restart_at(start)?;
        state.on_commit.wake();
        let cause = format!("it needed offset {own_end} next, which the leader, broker {leader}, no longer holds");
        self.context.events.emit(EventKind::LogRestarted { partition: self.name.clone(), at: start }, cause);
        self.context.checkpoints_stale.notify_one();
        Ok(FollowOutcome::FetchAgain)
    }

    fn truncate(&self, state: &mut State, cut: Offset, cause: String) -> Result<FollowOutcome, LogError> {
        let (from, last_epoch) = (state.log.log_end(), state.log.latest_epoch());
        state.log.truncate_to(cut)?;
        let to = state.log.log_end();
        if to < from {
            self.note_truncated(state);
            state.on_commit.wake();
            self.context.events.emit(EventKind::LogTruncated { partition: self.name.clone(), from, to }, cause);
            self.context.checkpoints_stale.notify_one();
        }
        let moved = to < from || state.log.latest_epoch() != last_epoch;
        Ok(if moved { FollowOutcome::FetchAgain } else { FollowOutcome::BackOff })
    }
}

impl State {
    fn followed(&self) -> Option<(BrokerId, LeaderEpoch)> {
        match self.role {
            Role::Follower { leader: Some(leader), failure: None } => Some((leader, self.leader_epoch)),
            _ => None,
        }
    }

    fn position(&self, leader: BrokerId) -> Option<Position> {
        let (_, epoch) = self.followed().filter(|(followed, _)| *followed == leader)?;
        let (offset, last_fetched_epoch) = (self.log.log_end(), self.log.latest_epoch());
        Some(Position { offset, current_leader_epoch: Some(epoch), last_fetched_epoch })
    }
}

/// Where to cut a log whose history parts from the leader's.
///
/// A follower's high watermark trails the leader's, so cutting there could drop acknowledged
/// records. Cut where the two epoch histories part instead (KIP-101, KIP-279).
fn truncation_point(leaders: EpochEnd, own: Option<EpochEnd>, log_end: Offset) -> Offset {
    let cut = match own {
        // We never saw the leader's epoch. Drop what came after our last before it, and ask again.
        Some(own) if own.epoch != leaders.epoch => own.end_offset,
        Some(own) => own.end_offset.min(leaders.end_offset),
        None => leaders.end_offset,
    };
    cut.min(log_end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(leaders: (i32, i64), own: Option<(i32, i64)>, log_end: i64, expected: i64) {
        let end = |(epoch, offset)| EpochEnd { epoch: LeaderEpoch(epoch), end_offset: Offset(offset) };
        assert_eq!(truncation_point(end(leaders), own.map(end), Offset(log_end)), Offset(expected));
    }

    #[test]
    fn a_log_is_cut_where_the_histories_part() {
        check((1, 6), Some((1, 9)), 9, 6); // An old leader's unreplicated tail.
        check((1, 21), Some((1, 11)), 16, 11); // Our epoch 2 never reached the leader.
        check((3, 30), Some((1, 11)), 16, 11); // Neither knows the other's last epoch.
        check((3, 5), None, 16, 5);
        check((3, 30), None, 16, 16);
    }
}
