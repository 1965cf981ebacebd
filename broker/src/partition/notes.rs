//! What a partition notes in the broker's journal, for `check`.

use std::ops::Range;

use tercet_ids::{LeaderEpoch, Offset};
use tercet_log::Log;
use tercet_proto::audit::{Ack, Entry, Gaps, PartitionId};
use tercet_records::Batches;

use super::{Context, LogAppendInfo, Partition, State};

/// A gap between two segments that compaction did not leave is a file that was removed or cut while the log was closed.
pub(super) fn gaps_of_opened(context: &Context, id: PartitionId, log: &mut Log) -> Gaps {
    let mut gaps = context.journal.take_gaps(id);
    let mut entries = Vec::from_iter(gaps.reach_beyond(log.log_end()).then(|| Entry::Truncated(id, log.log_end())));
    gaps.truncate(log.log_end());
    for range in Vec::from_iter(gaps.missing.iter().cloned()) {
        let first = log.read(range.start, range.end, 1, true).ok().and_then(|bytes| Batches::new(bytes).next());
        if first.is_some_and(|batch| batch.header().base_offset < range.end) {
            entries.push(Entry::Restored(id, range.clone()));
            gaps.missing.remove(range);
        }
    }
    for gap in log.gaps() {
        for missing in gaps.compacted.gaps(&gap) {
            entries.push(Entry::Missing(id, missing.clone()));
            gaps.missing.insert(missing);
        }
    }
    context.journal.note(&context.image(), &entries);
    gaps
}

impl Partition {
    /// What to note when a client is told that its batch was written.
    pub fn acknowledgement(&self, appended: &LogAppendInfo, acks: i16) -> Option<Entry> {
        let (start, end) = (appended.base_offset, appended.last_offset.next());
        let now_ms = self.context.host.wall_ms();
        Some(Entry::Ack(Ack {
            partition: self.id(),
            leader_epoch: appended.leader_epoch?,
            acks: acks as i8,
            start,
            end,
            records: end - start,
            first_ms: now_ms,
            last_ms: now_ms,
        }))
    }

    /// Call this before the records go, so that a kill in between cannot make them look lost.
    pub fn note_removal(&self, last_epoch: Option<LeaderEpoch>, below: Offset) {
        self.note(Entry::Removal(self.id(), last_epoch.unwrap_or(LeaderEpoch(0)), below));
    }

    /// Call this before the gap is made, for the same reason.
    pub(super) fn note_compacted(&self, offsets: Range<Offset>) {
        if !offsets.is_empty() {
            self.note(Entry::Compacted(self.id(), offsets));
        }
    }

    /// A copy lacks what its original lacks, and no later gap shows that.
    pub(super) fn note_missing(&self, state: &mut State, on_leader: Vec<Range<Offset>>) {
        for range in on_leader.into_iter().filter(|range| !range.is_empty()) {
            for missing in Vec::from_iter(state.gaps.missing.gaps(&range)) {
                self.note(Entry::Missing(self.id(), missing.clone()));
                state.gaps.missing.insert(missing);
            }
        }
    }

    pub(super) fn note_truncated(&self, state: &mut State) {
        state.gaps.truncate(state.log.log_end());
        self.note(Entry::Truncated(self.id(), state.log.log_end()));
    }

    pub fn missing_offsets(&self) -> Vec<Range<Offset>> {
        self.state.lock().gaps.missing.iter().cloned().collect()
    }

    pub fn note(&self, entry: Entry) {
        self.context.journal.note(&self.context.image(), &[entry]);
    }

    pub(super) fn id(&self) -> PartitionId {
        (self.topic_id, self.name.partition)
    }
}
