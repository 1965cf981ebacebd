//! Giving up the lead of a log that the broker itself has to read and cannot, and copying that log again.

use bytes::Bytes;
use tercet_coordinator::runtime::Unread;
use tercet_ids::Offset;
use tercet_log::{LogError, ReadError};
use tercet_proto::events::EventKind;

use super::{Partition, Role};

impl Partition {
    /// As [`Partition::read_own`], for a reader that acts on damage.
    pub fn read_or_find_damage(&self, offset: Offset, max_bytes: usize) -> Result<Bytes, Unread> {
        match self.change_log(|log| log.read(offset.max(log.log_start()), log.log_end(), max_bytes, true)) {
            Some(Ok(batches)) => Ok(batches),
            Some(Err(ReadError::Storage(damage @ LogError::Damaged { .. }))) => {
                Err(Unread::Damaged(damage.to_string()))
            }
            Some(Err(ReadError::Storage(error))) => {
                self.disk_failed(&error);
                Err(Unread::Closed)
            }
            Some(Err(ReadError::OutOfRange { .. })) | None => Err(Unread::Closed),
        }
    }

    /// Asks the controller for an ISR without this replica, so that another member leads.
    /// Returns `false` if there is no other. Call it again if the leadership does not move.
    pub fn resign_for_damage(&self, damage: &str) -> bool {
        let state = &mut *self.state.lock();
        let Ok(leader) = state.leader() else { return true };
        let has_successor = leader.isr_size() > 1;
        state.damage = Some(damage.to_owned());
        self.context.damage_found.notify_one();
        self.step_leader(state, |leader, facts| leader.propose_resignation(damage, facts));
        has_successor
    }

    pub fn is_damaged(&self) -> bool {
        self.state.lock().damage.is_some()
    }

    /// The log has been read whole after all.
    pub fn forget_damage(&self) {
        self.state.lock().damage = None;
    }

    /// Empties the log of a replica that resigned, and lets it follow again. Returns whether it did.
    pub fn discard_damaged_log(&self) -> bool {
        let state = &mut *self.state.lock();
        let (Role::Follower { leader: Some(leader), .. }, Some(damage)) = (&state.role, &state.damage) else {
            return false;
        };
        let (leader, at) = (*leader, state.log.log_start());
        let cause = format!("{damage}; it is copied again from broker {leader}, whose log is sound");
        let restarted = state.log.restart_at(at);
        self.report(state);
        if let Err(error) = restarted {
            self.disk_failed(&error);
            return false;
        }
        state.damage = None;
        state.role = Role::Follower { leader: Some(leader), failure: None };
        state.on_commit.wake();
        self.context.events.emit(EventKind::LogRestarted { partition: self.name.clone(), at }, cause);
        self.context.checkpoints_stale.notify_one();
        true
    }
}
