//! What `check` works from: each broker's journal of acknowledged writes, and its replicas' histories.
//!
//! A leader epoch has one leader, who writes each offset once. So an acknowledged write was kept
//! exactly if the log reaches its offsets and descends from that epoch there, and a segment holds them
//! unless retention, compaction or a client has since removed them.

mod entry;
mod journal;

use std::ops::Range;

pub use entry::{Ack, Entry, EpochStart, PartitionId, TopicName};
pub use journal::{Journal, journal_file, journal_files};
use tercet_ids::{LeaderEpoch, Offset, TopicPartition, Uuid};

use crate::convert::fallible;
use crate::{convert, message, method, pb};

#[derive(Clone, Copy, Debug, Default)]
pub struct HistoriesRequest {}

#[derive(Clone, Debug)]
pub struct Histories {
    pub replicas: Vec<History>,
    /// False if the broker keeps no journal, or has failed to write to it.
    pub journal_is_written: bool,
}

/// One replica's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    pub partition: TopicPartition,
    pub topic_id: Uuid,
    pub log_start: Offset,
    pub high_watermark: Offset,
    pub log_end: Offset,
    /// Each leader epoch with its first offset, ascending.
    pub epochs: Vec<(LeaderEpoch, Offset)>,
    /// Below this offset the cleaner may have removed records, in favour of others below it.
    pub cleaned_to: Option<Offset>,
    /// The offsets that lie between one segment's end and the next one's base.
    pub gaps: Vec<Range<Offset>>,
}

/// Asks for a checksum of what a replica holds from `from` up to `to`. The error says what could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DigestRequest {
    pub partition: TopicPartition,
    pub from: Offset,
    pub to: Offset,
    /// Cover only each key's latest record, and no key whose latest is a tombstone. Replicas then
    /// agree however far each has been compacted, if none is cleaned beyond `to`.
    pub latest_only: bool,
}

method!(HistoriesRequest => Histories, as pb::HistoriesRequest);
message!(HistoriesRequest as pb::HistoriesRequest {});
message!(Histories as pb::Histories { replicas, journal_is_written });
message!(History as pb::History { partition, topic_id, log_start, high_watermark, log_end, epochs, cleaned_to, gaps });
message!(Range<Offset> as pb::OffsetRange { start, end });
convert!(
    (LeaderEpoch, Offset) as pb::EpochStart,
    |(epoch, offset)| pb::EpochStart { epoch: epoch.0, offset: offset.0 },
    |start| Ok((LeaderEpoch(start.epoch), Offset(start.offset)))
);

method!(DigestRequest => Result<u64, String>, as pb::DigestRequest);
message!(DigestRequest as pb::DigestRequest { partition, from, to, latest_only });
fallible!(u64 as pb::DigestResponse { digest });
