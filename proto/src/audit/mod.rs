//! What `check` works from: each broker's journal of acknowledged writes, and its replicas' histories.
//!
//! A leader epoch has one leader, who writes each offset once. So an acknowledged write was kept
//! exactly if the log reaches its offsets and descends from that epoch there, and a segment holds them
//! unless retention, compaction or a client has since removed them.

mod entry;
mod journal;

use std::ops::Range;

pub use entry::{Ack, END, Entry, EpochStart, PartitionId, TopicName};
pub use journal::{Gaps, Journal, is_journal_file, journal_file, journal_files};
use tercet_ids::{LeaderEpoch, Offset, ProducerId, TopicPartition, Uuid};

use crate::convert::fallible;
use crate::transactions::OpenTransaction;
use crate::{convert, enumeration, message, method, pb};

#[derive(Clone, Copy, Debug, Default)]
pub struct HistoriesRequest {}

/// Asks a broker to drop all acknowledgements from its journal. The error says why it could not.
#[derive(Clone, Copy, Debug)]
pub struct ForgetRequest {}

#[derive(Clone, Debug)]
pub struct Forgotten {
    pub error: Option<String>,
}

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
    /// The offsets whose segment was removed or cut short, here or on the replica that this one was copied from.
    pub missing: Vec<Range<Offset>>,
    pub last_stable_offset: Offset,
    pub open_transactions: Vec<OpenTransaction>,
}

/// Asks for a checksum of what a replica holds from `from` up to `to`. The error says what could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DigestRequest {
    pub partition: TopicPartition,
    pub from: Offset,
    pub to: Offset,
    /// Below this, cover only each key's latest record, and no key whose latest is a tombstone. Replicas then
    /// agree however far each has been compacted, if none is cleaned beyond this or `stable_to`.
    pub cleaned_to: Option<Offset>,
    /// Below this every transaction has ended, and the checksum covers how.
    pub stable_to: Offset,
    /// The markers that a client wrote into a transaction which its coordinator still had open.
    pub markers_by_hand: Vec<Offset>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest {
    pub checksum: u64,
    /// The first hundred.
    pub flaws: Vec<Flaw>,
}

/// A transaction that a `read_committed` consumer does not get as its coordinator decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub kind: FlawKind,
    pub producer_id: ProducerId,
    pub first_offset: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// A marker that a client wrote says one thing, and the coordinator's the other.
    Torn,
    /// Its marker and the `.txnindex` disagree.
    Misindexed,
}

method!(HistoriesRequest => Histories, as pb::HistoriesRequest);
message!(HistoriesRequest as pb::HistoriesRequest {});
message!(Histories as pb::Histories { replicas, journal_is_written });
message!(History as pb::History {
    partition, topic_id, log_start, high_watermark, log_end, epochs, cleaned_to, missing, last_stable_offset,
    open_transactions,
});
message!(Range<Offset> as pb::OffsetRange { start, end });
convert!(
    (LeaderEpoch, Offset) as pb::EpochStart,
    |(epoch, offset)| pb::EpochStart { epoch: epoch.0, offset: offset.0 },
    |start| Ok((LeaderEpoch(start.epoch), Offset(start.offset)))
);

method!(ForgetRequest => Forgotten, as pb::ForgetRequest);
message!(ForgetRequest as pb::ForgetRequest {});
message!(Forgotten as pb::Forgotten { error });

method!(DigestRequest => Result<Digest, String>, as pb::DigestRequest);
message!(DigestRequest as pb::DigestRequest { partition, from, to, cleaned_to, stable_to, markers_by_hand });
fallible!(Digest as pb::DigestResponse { digest });
message!(Digest as pb::Digest { checksum, flaws });
message!(Flaw as pb::Flaw { kind, producer_id, first_offset });
enumeration!(FlawKind as pb::FlawKind { Torn, Misindexed });
