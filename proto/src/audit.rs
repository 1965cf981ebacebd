//! What `check` works from: each broker's journal of acknowledged writes, and its replicas' histories.
//!
//! A leader epoch has one leader, who writes each offset once. So an acknowledged write is still
//! there exactly if the log reaches its offsets and gives them the same epoch, whatever compaction
//! has done since.

use std::io;
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};
use tercet_host::Disk;
use tercet_ids::{LeaderEpoch, Offset, TopicPartition, Uuid};

use crate::json_method;

/// A journal is a directory with `acks.N` files, of which the newest two are kept. Each holds
/// [`JOURNAL_HEADER`] and then entries.
pub const JOURNAL_HEADER: &[u8] = b"tercet acks 1\n";
pub const JOURNAL_FILE_BYTES_MAX: u64 = 16 << 20;
pub const ACK_BYTES: usize = 45;

/// One acknowledged batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack {
    pub topic_id: Uuid,
    pub partition: i32,
    pub base_offset: Offset,
    pub records: i32,
    pub leader_epoch: LeaderEpoch,
    /// 1, or -1 for all.
    pub acks: i8,
    pub at_ms: i64,
}

impl Ack {
    pub fn put(&self, into: &mut Vec<u8>) {
        into.put_slice(&self.topic_id.0);
        into.put_i32(self.partition);
        into.put_i64(self.base_offset.0);
        into.put_i32(self.records);
        into.put_i32(self.leader_epoch.0);
        into.put_i8(self.acks);
        into.put_i64(self.at_ms);
    }

    fn get(entry: &[u8; ACK_BYTES]) -> Self {
        let (topic_id, mut rest) = entry.split_at(16);
        Self {
            topic_id: Uuid::from_slice(topic_id),
            partition: rest.get_i32(),
            base_offset: Offset(rest.get_i64()),
            records: rest.get_i32(),
            leader_epoch: LeaderEpoch(rest.get_i32()),
            acks: rest.get_i8(),
            at_ms: rest.get_i64(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Journal {
    /// Oldest first.
    pub acks: Vec<Ack>,
    /// Older entries were dropped, or some could not be written or read.
    pub incomplete: bool,
}

/// The numbers of a journal's files, ascending. Numbering starts at 0, and skips one after a failed write.
pub fn journal_files(disk: &dyn Disk, dir: &Path) -> io::Result<Vec<u64>> {
    let names = if disk.exists(dir)? { disk.list(dir)? } else { Vec::new() };
    let mut numbers: Vec<u64> = names.iter().filter_map(|name| name.strip_prefix("acks.")?.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn journal_file(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("acks.{number}"))
}

/// Reads a broker's journal, whether or not the broker runs.
pub fn read_journal(disk: &dyn Disk, dir: &Path) -> io::Result<Journal> {
    let mut journal = Journal::default();
    for (expected, number) in (0..).zip(journal_files(disk, dir)?) {
        let content = disk.read(&journal_file(dir, number), 2 * JOURNAL_FILE_BYTES_MAX)?;
        let entries = content.strip_prefix(JOURNAL_HEADER);
        journal.incomplete |= number != expected || entries.is_none();
        journal.acks.extend(entries.unwrap_or_default().as_chunks().0.iter().map(Ack::get));
    }
    Ok(journal)
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct HistoriesRequest {}
json_method!("/tercet.v1.Node/Histories", HistoriesRequest => Vec<History>);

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
}

/// Asks for a checksum of what a replica holds from `from` up to `to`. The error says what could not be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DigestRequest {
    pub partition: TopicPartition,
    pub from: Offset,
    pub to: Offset,
    /// Cover only each key's latest record, and no key whose latest is a tombstone. Replicas then
    /// agree however far each has been compacted, if none is cleaned beyond `to`.
    pub latest_only: bool,
}
json_method!("/tercet.v1.Node/Digest", DigestRequest => Result<u64, String>);
