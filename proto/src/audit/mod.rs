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
use serde::{Deserialize, Serialize};
use tercet_ids::{LeaderEpoch, Offset, TopicPartition, Uuid};

use crate::json_method;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct HistoriesRequest {}
json_method!("/tercet.v1.Node/Histories", HistoriesRequest => Histories);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Histories {
    pub replicas: Vec<History>,
    /// False if the broker keeps no journal, or has failed to write to it.
    pub journal_is_written: bool,
}

/// One replica's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DigestRequest {
    pub partition: TopicPartition,
    pub from: Offset,
    pub to: Offset,
    /// Cover only each key's latest record, and no key whose latest is a tombstone. Replicas then
    /// agree however far each has been compacted, if none is cleaned beyond `to`.
    pub latest_only: bool,
}
json_method!("/tercet.v1.Node/Digest", DigestRequest => Result<u64, String>);
