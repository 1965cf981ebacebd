//! What a log has to tell, as events.

use tercet_ids::TopicPartition;
use tercet_log::{Log, Notice};
use tercet_proto::events::{EventKind, Events};

pub(crate) fn announce_notices(events: &Events, name: &TopicPartition, log: &mut Log) {
    for notice in log.take_notices() {
        let partition = name.clone();
        let (kind, cause) = match notice {
            Notice::Rolled { base_offset, cause } => (EventKind::SegmentRolled { partition, base_offset }, cause),
            Notice::Deleted { base_offset, bytes, cause } => {
                (EventKind::SegmentDeleted { partition, base_offset, bytes }, cause)
            }
            Notice::Repaired { cause } => (EventKind::LogRepaired { partition }, cause),
            Notice::Gap { cause } => (EventKind::LogDamaged { partition }, cause),
            Notice::Damaged { cause } => {
                tracing::error!("{cause}");
                (EventKind::LogDamaged { partition }, format!("{cause}; no consumer or follower gets past it"))
            }
        };
        events.emit(kind, cause);
    }
}
