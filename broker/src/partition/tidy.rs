//! The partition's side of rolling, retention and cleaning. Errors are words for the user who asked.

use tercet_log::{Dirtiness, Log, LogError};
use tercet_proto::events::EventKind;

use super::{Partition, Role};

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
            state.on_commit.ring();
        }
        self.report(state);
        Some(result)
    }

    pub fn roll(&self) -> Result<(), String> {
        self.tidy(|log| log.roll("it was asked for".to_owned()).map(drop))
    }

    pub fn retain(&self) -> Result<(), String> {
        let size = |log: &Log| log.segments().map(|segment| segment.bytes).sum::<u64>();
        self.tidy(|log| {
            let before = size(log);
            let outcome = log.retain();
            self.context.counters.lock().bytes_deleted += before.saturating_sub(size(log));
            outcome
        })
    }

    fn tidy(&self, change: impl FnOnce(&mut Log) -> Result<(), LogError>) -> Result<(), String> {
        self.change_log(change).unwrap_or(Ok(())).map_err(|error| {
            self.disk_failed(&error);
            error.to_string()
        })
    }

    /// `None` unless the cleaner has to do with this replica.
    pub fn dirtiness(&self) -> Option<Dirtiness> {
        let state = self.state.lock();
        let cleanable = state.settings.cleanup_policy.compact && state.cleaning_failure.is_none();
        (cleanable && !matches!(state.role, Role::Gone)).then(|| state.log.dirtiness())
    }

    pub fn cleaning_failure(&self) -> Option<String> {
        self.state.lock().cleaning_failure.clone()
    }

    /// Marks the replica uncleanable, and returns why; unless it was deleted under the pass.
    pub fn cleaning_failed(&self, error: &LogError) -> Option<String> {
        let mut state = self.state.lock();
        if matches!(state.role, Role::Gone) {
            return None;
        }
        self.disk_failed(error);
        self.context.events.emit(EventKind::CleaningFailed { partition: self.name.clone() }, error.to_string());
        state.cleaning_failure = Some(error.to_string());
        state.cleaning_failure.clone()
    }
}
