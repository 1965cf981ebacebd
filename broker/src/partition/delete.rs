//! Raising the log start at a client's request, on every replica.

use tercet_host::Instant;
use tercet_ids::Offset;
use tercet_proto::events::EventKind;
use tercet_proto::groups::SHARE_STATE_TOPIC;

use super::{Partition, PartitionError, Waiter};

impl Partition {
    /// Deletes what lies below `offset`, or all that is committed. Returns the offset.
    pub fn delete_records(&self, offset: Option<Offset>) -> Result<Offset, PartitionError> {
        let state = &mut *self.state.lock();
        state.leader()?;
        if state.settings.cleanup_policy.compact && !state.settings.cleanup_policy.delete {
            return Err(PartitionError::CompactOnly);
        }
        let log_start = offset.unwrap_or(state.log.high_watermark());
        if !(Offset(0)..=state.log.high_watermark()).contains(&log_start) {
            return Err(PartitionError::OffsetOutOfRange);
        }
        if log_start > state.log.log_start() {
            self.note_removal(state.log.latest_epoch(), log_start);
            state.log.raise_log_start(log_start).map_err(|error| self.disk_failed(&error))?;
            state.on_commit.wake();
            state.unsaved_log_start = Some(log_start);
            // Kafka leaves this for a minute, in which a crash of every replica brings the records back.
            self.context.checkpoints_stale.notify_one();
        }
        Ok(log_start)
    }

    /// Call once the checkpoint has `saved` as this log's start.
    pub fn log_start_saved(&self, saved: Offset) {
        let state = &mut *self.state.lock();
        if let Some(log_start) = state.unsaved_log_start.take_if(|asked| *asked <= saved) {
            let raised = EventKind::LogStartRaised { partition: self.name.clone(), log_start };
            let cause = match self.name.topic.as_str() {
                SHARE_STATE_TOPIC => "the share coordinator has written a later snapshot of each state",
                _ => "a client asked for the records before it to be deleted",
            };
            self.context.events.emit(raised, cause);
            state.on_commit.wake();
        }
    }

    /// Waits until every unfenced replica starts at `offset` or later, and this one has saved its start.
    /// Returns the lowest start.
    pub async fn deleted_everywhere(&self, offset: Offset, deadline: Instant) -> Result<Offset, PartitionError> {
        let (host, waiter) = (&self.context.host, Waiter::new());
        self.watch(&waiter);
        loop {
            let image = self.context.image();
            let lowest = {
                let state = self.state.lock();
                let is_saved = state.unsaved_log_start.is_none();
                state.leader()?.low_watermark(state.log.log_start(), &image).filter(|_| is_saved)
            };
            if let Some(lowest) = lowest.filter(|&lowest| lowest >= offset) {
                return Ok(lowest);
            }
            tokio::select! {
                biased;
                () = waiter.woken() => {}
                () = self.context.metadata.wait_for(|now| now.image.offset > image.offset) => {}
                () = host.sleep_until(deadline) => return Err(PartitionError::TimedOut),
            }
        }
    }
}
