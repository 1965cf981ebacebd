//! What a partition notes in the broker's journal, for `check`.

use tercet_ids::Offset;
use tercet_proto::audit::{Ack, Entry, PartitionId};

use super::{LogAppendInfo, Partition};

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
    pub fn note_removal(&self, below: Offset) {
        self.note(Entry::Removal(self.id(), below));
    }

    pub fn note(&self, entry: Entry) {
        self.context.journal.note(&self.context.image(), &[entry]);
    }

    pub(super) fn id(&self) -> PartitionId {
        (self.topic_id, self.name.partition)
    }
}
