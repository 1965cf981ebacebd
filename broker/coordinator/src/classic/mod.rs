//! Consumer groups under the classic protocol, and their committed offsets.

mod group;
mod offsets;
mod pending;
mod rebalance;
mod records;
#[cfg(test)]
mod tests;

pub use group::{Caller, Group, Listing};
use kafka_protocol::ResponseError;
pub use offsets::Committed;
pub use rebalance::{Answer, Join, Joined, Sync};
pub use records::MemberMetadata;
use records::Record;
use tercet_host::Instant;
use tercet_ids::ProducerId;
use tercet_records::Outcome;

use crate::runtime::{Now, Origin, Output, StateMachine};

/// Who waits for the group's record to be committed.
pub enum Continuation {
    /// The members of this generation, for their assignments.
    Assignment { generation: i32 },
    /// A static member, for this answer. Before then, the next coordinator would fence its new id.
    Replacement(Joined),
}

impl StateMachine for Group {
    type Continuation = Continuation;
    type Record = Record;

    fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    fn exists(&self) -> bool {
        self.exists
    }

    fn replay(&mut self, record: Record, origin: Origin, now: Now) {
        match record {
            Record::Offset { partition, value: Some(committed), .. } => self.offset_stored(partition, committed),
            Record::Offset { partition, value: None, .. } => {
                self.offsets.remove(&partition);
                self.pending_offsets.remove(&partition);
            }
            Record::Group { value: Some(stored), .. } => {
                (self.exists, self.committed_generation) = (true, stored.generation);
                // Its own record is no newer than the members in memory.
                if origin == Origin::Loaded {
                    self.restore(stored, now.instant);
                }
            }
            // Somebody may have joined while the deletion was being committed.
            Record::Group { value: None, .. } if !self.is_unused() => {}
            Record::Group { value: None, .. } => {
                *self =
                    Self { uncommitted_offsets: std::mem::take(&mut self.uncommitted_offsets), ..Self::new(&self.id) };
            }
        }
    }

    fn replay_pending(&mut self, record: Record, producer: ProducerId) {
        if let Record::Offset { partition, value: Some(committed), .. } = record {
            self.count_as_stored(&partition);
            self.pending_offsets.add(producer, partition, committed);
        }
    }

    fn end_transaction(&mut self, producer: ProducerId, outcome: Outcome) {
        self.offsets.extend(self.pending_offsets.end(producer, outcome == Outcome::Commit));
    }

    fn start_serving(&mut self, now: Now) {
        self.members.values_mut().for_each(|member| member.heard_at = now.instant);
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.earliest_deadline()
    }

    fn expire(&mut self, now: Now) {
        self.act_on_deadlines(now);
    }

    fn resume(&mut self, continuation: Continuation, outcome: Result<(), ResponseError>, now: Now) {
        match continuation {
            Continuation::Assignment { generation } => self.assignment_stored(generation, outcome, now),
            Continuation::Replacement(joined) => self.replacement_stored(joined, outcome, now),
        }
    }

    fn take_output(&mut self) -> Output<Self> {
        Output { events: std::mem::take(&mut self.events), write: self.write.take() }
    }
}
