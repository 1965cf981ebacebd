//! Writing to a partition, and waiting for the write to be committed.

use std::sync::Arc;

use bytes::Bytes;
use tercet_host::Instant;
use tercet_ids::{LeaderEpoch, Offset};
use tercet_log::{AppendError, Appended, Log, Writer};
use tercet_proto::audit::{Entry, EpochStart};

use super::awaited_batches::AwaitedBatch;
use super::{Partition, PartitionError, State, Waiter};

/// Where a batch was written. It is not yet committed.
#[derive(Debug)]
pub(crate) struct LogAppendInfo {
    pub base_offset: Offset,
    pub last_offset: Offset,
    pub log_append_time: Option<i64>,
    pub log_start: Offset,
    /// The epoch in which it was first written. `None` for a retry of a batch that retention has taken.
    pub leader_epoch: Option<LeaderEpoch>,
    leader_since: LeaderEpoch,
    _awaited: Option<Arc<AwaitedBatch>>,
}

impl Partition {
    /// Appends one batch from a producer. A retried batch gets the offsets of its first copy.
    pub fn append(&self, writer: Writer, records: Bytes, acks_all: bool) -> Result<LogAppendInfo, PartitionError> {
        self.append_by(&mut self.state.lock(), acks_all, |log, epoch| log.append_from(writer, records, epoch))
    }

    pub(super) fn append_by(
        &self,
        state: &mut State,
        acks_all: bool,
        append: impl FnOnce(&mut Log, LeaderEpoch) -> Result<Appended, AppendError>,
    ) -> Result<LogAppendInfo, PartitionError> {
        let leader = state.leader()?;
        let (isr, needed) = (leader.isr_size(), leader.min_isr(state.settings.min_insync_replicas));
        if acks_all && isr < needed {
            self.count_append(None);
            return Err(PartitionError::NotEnoughReplicas { isr, needed });
        }
        let leader_since = leader.since;
        let appended = append(&mut state.log, state.leader_epoch);
        self.report(state);
        self.count_append(appended.as_ref().ok());
        let appended = appended.map_err(|error| match error {
            AppendError::Storage(error) => self.disk_failed(&error),
            refusal => PartitionError::Rejected(refusal),
        })?;
        let Appended { base_offset, last_offset, .. } = appended;
        let awaited =
            appended.stored.map(|bytes| Arc::new(AwaitedBatch { leader_since, base_offset, last_offset, bytes }));
        awaited.iter().for_each(|batch| state.awaited_batches.add(batch));
        self.step_leader(state, |_, _| None);
        state.on_append.wake();
        let leader_epoch = state.log.epoch_at(appended.base_offset);
        let follows = state.log.epoch_at(appended.base_offset - 1);
        // Even if nobody is told of this batch, it may take the place of some that were acknowledged.
        if let Some(epoch) = leader_epoch.filter(|_| awaited.is_some() && follows != leader_epoch) {
            self.note(Entry::Epoch(self.id(), epoch, EpochStart { offset: appended.base_offset, follows }));
        }
        Ok(LogAppendInfo {
            base_offset: appended.base_offset,
            last_offset: appended.last_offset,
            log_append_time: appended.log_append_time,
            log_start: state.log.log_start(),
            leader_epoch,
            leader_since,
            _awaited: awaited,
        })
    }

    /// `None` if it was refused.
    fn count_append(&self, appended: Option<&Appended>) {
        self.context.traffic.lock().count(&self.name.topic, |counts| {
            counts.produces += 1;
            counts.failed_produces += u64::from(appended.is_none());
            if let Some(Appended { base_offset, last_offset, stored: Some(batch), .. }) = appended {
                counts.bytes_in += batch.len() as u64;
                counts.messages_in += (*last_offset - *base_offset + 1) as u64;
            }
        });
    }

    /// Waits until every member of the ISR holds the batch. An error does not undo the append: the
    /// batch may still be committed later.
    pub async fn committed(&self, append_info: &LogAppendInfo, deadline: Instant) -> Result<(), PartitionError> {
        let waiter = Waiter::new();
        self.watch(&waiter);
        while !self.is_committed(append_info)? {
            self.context.host.timeout_at(deadline, waiter.woken()).await.map_err(|_| PartitionError::TimedOut)?;
        }
        Ok(())
    }

    fn is_committed(&self, append_info: &LogAppendInfo) -> Result<bool, PartitionError> {
        let state = self.state.lock();
        let leader = state.leader()?;
        // A replica that followed in between may hold another batch at that offset by now.
        if leader.since != append_info.leader_since {
            return Err(PartitionError::NotLeader);
        }
        if state.log.high_watermark() <= append_info.last_offset {
            return Ok(false);
        }
        if leader.maximal_isr_size() < leader.min_isr(state.settings.min_insync_replicas) {
            return Err(PartitionError::NotEnoughReplicasAfterAppend);
        }
        Ok(true)
    }
}
