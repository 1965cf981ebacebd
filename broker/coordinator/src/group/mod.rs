//! A group: its committed offsets, and its members under one of the protocols.
//!
//! It is a consumer, share or streams group while it has any record of one, and a classic group otherwise. Its offsets outlast a change
//! of type.

mod members;
mod offsets;
mod pending;
mod records;
mod share;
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
use crate::consumer::ConsumerGroup;
use crate::modern::{AnyGroup, Change, ModernGroup, Protocol};
use crate::runtime::{Now, Origin, Output, PendingEvent, StateMachine, Write};
use crate::share::ShareGroup;
use crate::streams::StreamsGroup;

/// What a coordinator knows of the cluster at this moment.
pub trait Cluster: Send + Sync {
    fn image(&self) -> Arc<Image>;

    fn group_settings(&self, group: &str) -> GroupSettings;
}

pub struct Group {
    pub id: String,
    /// It is stored, or has classic members.
    exists: bool,
    /// In a group of another type this is not used. It stays as it was until the change of type is committed.
    classic: ClassicGroup,
    consumer: ConsumerGroup,
    share: ShareGroup,
    streams: StreamsGroup,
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
    fn types(&self) -> [&dyn AnyGroup; 3] {
        [&self.consumer, &self.share, &self.streams]
    }

    fn types_mut(&mut self) -> [&mut dyn AnyGroup; 3] {
        [&mut self.consumer, &mut self.share, &mut self.streams]
    }

    /// `None` for a classic group. It counts what is written and not yet committed.
    fn modern(&self) -> Option<&dyn AnyGroup> {
        self.types().into_iter().find(|it| it.is_written())
    }

    fn modern_mut(&mut self) -> Option<&mut dyn AnyGroup> {
        self.types_mut().into_iter().find(|it| it.is_written())
    }

    pub fn is_classic(&self) -> bool {
        self.modern().is_none()
    }

    pub fn is_consumer(&self) -> bool {
        self.consumer.is_written()
    }

    pub fn is_share(&self) -> bool {
        self.share.is_written()
    }

    fn is_known(&self) -> bool {
        self.exists || !self.is_classic()
    }

    fn is_empty(&self) -> bool {
        self.modern().map_or_else(|| self.classic.is_empty(), |it| !it.has_members())
    }

    /// It has no members, a failover would bring none back, and nobody is about to join.
    fn is_unused(&self) -> bool {
        self.is_empty() && !self.types().iter().any(|it| it.has_committed_members()) && self.classic.is_unused()
    }

    fn has_committed_type(&self) -> bool {
        self.types().iter().any(|it| it.is_committed())
    }

    fn note_replayed(&mut self, ends_the_type: bool) {
        self.exists |= self.has_committed_type();
        if ends_the_type {
            self.forget_if_nothing_is_left();
        }
    }

    /// The tombstone of a type deletes the group, unless it only changes its type, or has been joined meanwhile.
    fn forget_if_nothing_is_left(&mut self) {
        let has_offsets = !self.offsets.is_empty() || self.pending_offsets.partitions().next().is_some();
        self.exists = has_offsets || !self.classic.is_unused() || self.has_committed_type();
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
            share: ShareGroup::new(id, cluster.clone()),
            streams: StreamsGroup::new(id, cluster.clone()),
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
                if origin == Origin::Loaded || !self.is_classic() || self.classic.is_unused() {
                    self.classic = ClassicGroup::new(&self.id);
                }
                self.forget_if_nothing_is_left();
            }
            Record::Consumer { change, .. } => {
                let ends_the_type = self.consumer.replay(change, origin);
                self.note_replayed(ends_the_type);
            }
            Record::Share { change, .. } => {
                let ends_the_type = self.share.replay(change, origin);
                self.note_replayed(ends_the_type);
            }
            Record::Streams { change, .. } => {
                let ends_the_type = self.streams.replay(change, origin);
                self.note_replayed(ends_the_type);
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
        self.types_mut().into_iter().for_each(|it| it.start_serving(now));
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.modern().map_or_else(|| self.classic.earliest_deadline(), AnyGroup::earliest_deadline)
    }

    fn expire(&mut self, now: Now) {
        match self.modern_mut() {
            Some(group) => group.act_on_deadlines(now),
            None => self.classic.act_on_deadlines(now),
        }
        self.become_classic_if_due(now);
    }

    fn resume(&mut self, continuation: Continuation, outcome: Result<(), ResponseError>, now: Now) {
        if self.is_classic() {
            self.classic.resume(continuation, outcome, now);
        }
    }

    fn write_refused(&mut self, now: Now) {
        self.types_mut().into_iter().for_each(|it| it.take_back_last_write(now));
        if self.modern().is_some_and(AnyGroup::is_committed) {
            self.classic = ClassicGroup::new(&self.id);
        }
    }

    fn take_output(&mut self) -> Output<Self> {
        let mut write =
            Write { events: std::mem::take(&mut self.events), ..Write::of(std::mem::take(&mut self.records)) };
        add_changes(&mut write, &mut self.consumer, |group, change| Record::Consumer { group, change });
        add_changes(&mut write, &mut self.share, |group, change| Record::Share { group, change });
        add_changes(&mut write, &mut self.streams, |group, change| Record::Streams { group, change });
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

fn add_changes<P: Protocol>(
    write: &mut Write<Group>,
    group: &mut ModernGroup<P>,
    record: fn(String, Change<P>) -> Record,
) {
    let (changes, events) = group.take_changes();
    write.records.extend(changes.into_iter().map(|change| record(group.id.clone(), change)));
    write.events.extend(events);
}
