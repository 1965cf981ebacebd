//! A short account of recent events, for a timeout or a failed test.
//!
//! Each failure of a broker brings hundreds of events about the 50 partitions of `__consumer_offsets`,
//! and a busy topic rolls many segments. Neither may push the cause of a failure out of the account.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_ids::TopicPartition;
use tercet_proto::events::EventKind;
use tercet_proto::metadata::is_internal_topic;
use tercet_text::{counted, printable};

use super::NumberedEvent;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SummaryQuery {
    /// How many events to show; 30 if it is not given.
    pub tail: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EventSummary {
    /// In time order.
    pub events: Vec<NumberedEvent>,
    /// A line that stands for the events about internal topics, if there were any.
    pub folded: Option<String>,
    /// All this for a person to read.
    pub text: String,
}

/// Counts the events about internal topics that are not shown.
#[derive(Default)]
pub struct Folded {
    events: u64,
    partitions: BTreeSet<TopicPartition>,
}

impl EventSummary {
    /// Picks `count` of the `recent` events, and gives those their text.
    pub fn of(mut recent: Vec<NumberedEvent>, count: usize) -> Self {
        sort_by_time(&mut recent);
        let (internal, mut events): (Vec<_>, Vec<_>) = recent.into_iter().partition(|it| is_internal(&it.event.kind));
        // Newest first, so that the stable sort below keeps the newest of each rank.
        events.reverse();
        let causes = events.iter().filter(|it| is_a_cause(&it.event.kind)).take(count.div_ceil(3));
        let causes = BTreeSet::from_iter(causes.map(|it| it.number));
        events.sort_by_key(|it| (!causes.contains(&it.number), is_detail(&it.event.kind)));
        events.truncate(count);
        sort_by_time(&mut events);
        events.iter_mut().for_each(|it| it.text = printable(&it.to_string()));

        let since_ms = events.first().map_or(i64::MIN, |first| first.event.at_ms);
        let mut folded = Folded::default();
        internal.iter().filter(|it| it.event.at_ms >= since_ms).for_each(|it| folded.add(it));
        let folded = folded.take_line();
        let text = events.iter().map(|it| &it.text).chain(&folded).map(|line| format!("{line}\n")).collect();
        Self { events, folded, text }
    }
}

/// Whether it is one of the many that follow each change of a broker for each partition of an internal topic.
/// Damage is rare, and is not among them.
pub fn is_internal(kind: &EventKind) -> bool {
    let is_damage = matches!(
        kind,
        EventKind::LogDamaged { .. } | EventKind::ReplicaFailed { .. } | EventKind::CleaningFailed { .. }
    );
    !is_damage && kind.partition().is_some_and(|partition| is_internal_topic(&partition.topic))
}

/// What the other events follow from.
fn is_a_cause(kind: &EventKind) -> bool {
    use EventKind::{BrokerFenced, FaultHealed, FaultInjected, LogDamaged, NodeExited, ReplicaFailed};
    matches!(
        kind,
        FaultInjected { .. }
            | FaultHealed { .. }
            | NodeExited { .. }
            | BrokerFenced { .. }
            | LogDamaged { .. }
            | ReplicaFailed { .. }
    )
}

/// What is shown only if there is room.
pub fn is_detail(kind: &EventKind) -> bool {
    use EventKind::{BecameLeader, LogCompacted, LogStartRaised, SegmentDeleted, SegmentRolled};
    matches!(
        kind,
        BecameLeader { .. }
            | SegmentRolled { .. }
            | SegmentDeleted { .. }
            | LogStartRaised { .. }
            | LogCompacted { .. }
    )
}

/// The supervisor numbers events as they reach it, and those of one node may overtake another's.
pub fn sort_by_time(events: &mut [NumberedEvent]) {
    events.sort_by_key(|it| (it.event.at_ms, it.number));
}

impl Folded {
    pub fn add(&mut self, numbered: &NumberedEvent) {
        self.events += 1;
        self.partitions.extend(numbered.event.kind.partition().cloned());
    }

    pub fn is_empty(&self) -> bool {
        self.events == 0
    }

    /// The line for all that were added since the last one.
    pub fn take_line(&mut self) -> Option<String> {
        let Self { events, partitions } = std::mem::take(self);
        let mut topics = Vec::from_iter(partitions.iter().map(|partition| &*partition.topic));
        topics.dedup();
        let (count, partitions) = (counted(events, "event"), counted(partitions.len() as u64, "partition"));
        (events > 0)
            .then(|| format!("Not shown: {count} in {partitions} of {}. See `events --all`.", topics.join(" and ")))
    }
}
