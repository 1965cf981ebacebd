//! A group: its committed offsets, and its members under one protocol or the other.
//!
//! It is a consumer group while it has any record of one, and a classic group otherwise. Its offsets outlast a change
//! of type.

mod members;
mod offsets;
mod pending;
mod records;
#[cfg(test)]
mod tests;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::ResponseError;
pub use offsets::Committed;
use pending::PendingOffsets;
pub use records::Record;
use tercet_host::Instant;
use tercet_ids::{ProducerId, TopicPartition};
use tercet_proto::metadata::Image;
use tercet_records::Outcome;
use tercet_settings::GroupSettings;
pub use view::{Listing, View};

use crate::classic::{ClassicGroup, Continuation};
use crate::consumer::{Change, ConsumerGroup};
use crate::runtime::{Now, Origin, Output, PendingEvent, StateMachine, Write};

/// What a coordinator knows of the cluster at this moment.
pub trait Cluster: Send + Sync {
    fn image(&self) -> Arc<Image>;

    fn group_settings(&self, group: &str) -> GroupSettings;
}

pub struct Group {
    pub id: String,
    /// It is stored, or has classic members.
    exists: bool,
    /// In a consumer group this is not used. It stays as it was until the change of type is committed.
    classic: ClassicGroup,
    consumer: ConsumerGroup,
    pub offsets: BTreeMap<TopicPartition, Committed>,
    pending_offsets: PendingOffsets,
    /// How many commits of each partition are written, and not yet committed.
    uncommitted_offsets: BTreeMap<TopicPartition, usize>,
    /// To be written before those of its members.
    records: Vec<Record>,
    /// To be reported when those are committed.
    events: Vec<PendingEvent>,
}

impl Group {
    /// With what is written and not yet committed.
    pub fn is_consumer(&self) -> bool {
        !self.consumer.latest.is_blank()
    }

    fn is_known(&self) -> bool {
        self.exists || self.is_consumer()
    }

    fn is_empty(&self) -> bool {
        if self.is_consumer() { self.consumer.latest.members.is_empty() } else { self.classic.is_empty() }
    }

    /// It has no members, a failover would bring none back, and nobody is about to join.
    fn is_unused(&self) -> bool {
        self.is_empty() && self.consumer.committed.members.is_empty() && self.classic.is_unused()
    }

    /// The tombstone of a type deletes the group, unless it only changes its type, or has been joined meanwhile.
    fn forget_if_nothing_is_left(&mut self) {
        let has_offsets = !self.offsets.is_empty() || self.pending_offsets.partitions().next().is_some();
        self.exists = has_offsets || !self.classic.is_unused() || !self.consumer.committed.is_blank();
    }
}

impl StateMachine for Group {
    type Continuation = Continuation;
    type Record = Record;
    type Shared = Arc<dyn Cluster>;

    fn new(id: &str, cluster: &Self::Shared) -> Self {
        Self {
            id: id.to_owned(),
            exists: false,
            classic: ClassicGroup::new(id),
            consumer: ConsumerGroup::new(id, cluster.clone()),
            offsets: BTreeMap::new(),
            pending_offsets: PendingOffsets::default(),
            uncommitted_offsets: BTreeMap::new(),
            records: Vec::new(),
            events: Vec::new(),
        }
    }

    fn exists(&self) -> bool {
        self.is_known()
    }

    fn replay(&mut self, record: Record, origin: Origin, now: Now) {
        match record {
            Record::Offset { partition, value: Some(committed), .. } => self.offset_stored(partition, committed),
            Record::Offset { partition, value: None, .. } => {
                self.offsets.remove(&partition);
                self.pending_offsets.remove(&partition);
            }
            Record::Classic { value: Some(stored), .. } => {
                (self.exists, self.classic.committed_generation) = (true, stored.generation);
                // Its own record is no newer than the members in memory.
                if origin == Origin::Loaded {
                    self.classic.restore(stored, now.instant);
                }
            }
            Record::Classic { value: None, .. } => {
                // Somebody may have joined while the deletion was being committed.
                if origin == Origin::Loaded || self.is_consumer() || self.classic.is_unused() {
                    self.classic = ClassicGroup::new(&self.id);
                }
                self.forget_if_nothing_is_left();
            }
            Record::Consumer { change, .. } => {
                let ends_the_type = change == Change::Epoch(None);
                self.consumer.replay(change, origin);
                self.exists |= !self.consumer.committed.is_blank();
                if ends_the_type {
                    self.forget_if_nothing_is_left();
                }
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
        self.classic.renew_sessions(now);
        self.classic.rebalance_if_leaderless(now);
        self.consumer.start_serving(now);
    }

    fn next_deadline(&self) -> Option<Instant> {
        if self.is_consumer() { self.consumer.earliest_deadline() } else { self.classic.earliest_deadline() }
    }

    fn expire(&mut self, now: Now) {
        if self.is_consumer() {
            self.as_consumer_group(now, |group| group.act_on_deadlines(now));
        } else {
            self.classic.act_on_deadlines(now);
        }
    }

    fn resume(&mut self, continuation: Continuation, outcome: Result<(), ResponseError>, now: Now) {
        if !self.is_consumer() {
            self.classic.resume(continuation, outcome, now);
        }
    }

    fn write_refused(&mut self, now: Now) {
        self.consumer.take_back_last_write(now);
        if self.is_consumer() && !self.consumer.committed.is_blank() {
            self.classic = ClassicGroup::new(&self.id);
        }
    }

    fn take_output(&mut self) -> Output<Self> {
        let mut write =
            Write { events: std::mem::take(&mut self.events), ..Write::of(std::mem::take(&mut self.records)) };
        let (changes, events) = self.consumer.take_changes();
        write.records.extend(changes.into_iter().map(|change| Record::Consumer { group: self.id.clone(), change }));
        write.events.extend(events);
        if let Some(classic) = self.classic.write.take() {
            write.records.extend(classic.records);
            write.events.extend(classic.events);
            write.continuation = classic.continuation;
        }
        Output {
            events: std::mem::take(&mut self.classic.events),
            write: Some(write).filter(|it| !it.records.is_empty()),
        }
    }
}
