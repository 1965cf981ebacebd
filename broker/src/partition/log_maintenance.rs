//! The partition's side of rolling, retention and cleaning. Errors are words for the user who asked.

use tercet_ids::{BrokerId, Offset};
use tercet_log::{Cleaned, Dirtiness, Log, LogError};
use tercet_proto::audit::Entry;
use tercet_proto::events::EventKind;

use super::{Partition, Role, State};

/// [`Log::retain`] or [`Log::retain_on_timer`].
type Retain = fn(&mut Log, &dyn Fn(Offset)) -> Result<(), LogError>;

impl Partition {
    pub fn is_compacted(&self) -> bool {
        self.state.lock().settings.cleanup_policy.compact
    }

    /// Also starts whatever syncing and unlinking is then due. `None` if the replica is gone.
    pub fn change_log<R>(&self, change: impl FnOnce(&mut Log) -> R) -> Option<R> {
        let state = &mut *self.state.lock();
        if matches!(state.role, Role::Gone) {
            return None;
        }
        let log_start = state.log.log_start();
        let result = change(&mut state.log);
        if state.log.log_start() != log_start {
            state.on_commit.wake();
        }
        self.report(state);
        Some(result)
    }

    pub fn roll(&self) -> Result<(), String> {
        self.maintain_logs(|log| log.roll("it was asked for".to_owned()).map(drop))
    }

    /// Returns `false` if it could not look, because the cleaner is at work on this log.
    pub fn retain(&self, retain: Retain) -> Result<bool, String> {
        let mut looked = true;
        self.maintain_logs(|log| {
            looked = !log.is_cleaning();
            let (before, last_epoch) = (log.bytes(), log.latest_epoch());
            let outcome = retain(log, &|below| self.note_removal(last_epoch, below));
            self.context.counters.lock().bytes_deleted += before.saturating_sub(log.bytes());
            outcome
        })?;
        Ok(looked)
    }

    fn maintain_logs(&self, change: impl FnOnce(&mut Log) -> Result<(), LogError>) -> Result<(), String> {
        self.change_log(change).unwrap_or(Ok(())).map_err(|error| {
            self.disk_failed(&error);
            error.to_string()
        })
    }

    /// `None` unless the cleaner has to do with this replica.
    pub fn dirtiness(&self) -> Option<Dirtiness> {
        let state = self.state.lock();
        let cleanable = state.settings.cleanup_policy.compact && state.log.cleaning_failure().is_none();
        (cleanable && !matches!(state.role, Role::Gone)).then(|| state.log.dirtiness())
    }

    /// Returns `false` if the pass has been ended. An error stops this replica at once, and then the broker.
    pub fn swap_in(&self, cleaned: Cleaned) -> Result<bool, String> {
        let state = &mut *self.state.lock();
        if matches!(state.role, Role::Gone) {
            return Ok(false);
        }
        self.note(Entry::Cleaned(self.id(), cleaned.gap_after().end));
        self.note_compacted(cleaned.gap_after());
        match state.log.swap_in(cleaned) {
            Ok(swapped) => {
                self.report(state);
                Ok(swapped)
            }
            Err(error) => {
                state.end_service();
                self.context.events.emit(EventKind::ReplicaFailed { partition: self.name.clone() }, error.to_string());
                self.context.fail_disk(&error);
                Err(error.to_string())
            }
        }
    }

    /// Marks the replica uncleanable, and returns why; unless it was deleted under the pass.
    pub fn cleaning_failed(&self, error: &LogError) -> Option<String> {
        if self.change_log(|log| log.cleaning_failed(error))? {
            self.context.events.emit(EventKind::CleaningFailed { partition: self.name.clone() }, error.to_string());
        }
        self.disk_failed(error);
        Some(error.to_string())
    }

    /// Notes that tombstones are gone, and returns the replicas that may never have had them.
    pub fn tombstones_removed(&self) -> Vec<BrokerId> {
        let state = &mut *self.state.lock();
        let absent = self.out_of_sync(state);
        state.missed_tombstones.extend(&absent);
        absent
    }

    /// The same for transaction markers.
    pub fn markers_removed(&self) -> Vec<BrokerId> {
        let state = &mut *self.state.lock();
        let absent = self.out_of_sync(state);
        state.missed_markers.extend(&absent);
        absent
    }

    /// Empty on a follower, so that only the leader speaks of them.
    pub(super) fn out_of_sync(&self, state: &State) -> Vec<BrokerId> {
        let image = self.context.image();
        let (Ok(leader), Some(partition)) = (state.leader(), image.partition(&self.name)) else { return Vec::new() };
        partition.replicas.iter().copied().filter(|&id| !leader.in_isr(id)).collect()
    }
}
