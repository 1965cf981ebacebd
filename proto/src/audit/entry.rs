//! The entries of a journal, and their bytes.
//!
//! An entry is the length of its body in 16 bits, the body's CRC-32C, and the body, whose first byte
//! says what kind it is. Numbers are big-endian. The byte [`END`] follows the last entry, and the next one overwrites it.

use std::ops::Range;

use bytes::{Buf, BufMut};
use tercet_ids::{LeaderEpoch, Offset, Uuid};

const GAP: u8 = 0;
const TOPIC: u8 = 1;
const EPOCH: u8 = 2;
const ACK: u8 = 3;
const REMOVAL: u8 = 4;
const MARKER_BY_HAND: u8 = 5;
const COMPACTED: u8 = 6;
const MISSING: u8 = 7;
const TRUNCATED: u8 = 8;
const RESTORED: u8 = 9;
const CLEANED: u8 = 10;
/// No entry begins with it. A file that lacks it has been cut short.
pub const END: u8 = 0xff;
/// The longest is a topic's, whose name has at most 249 bytes.
const BODY_BYTES_MAX: usize = 512;
pub(super) const VERSION_1_BYTES: usize = 45;

/// A partition by its topic's id, which a topic made again under the same name does not share.
pub type PartitionId = (Uuid, i32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Some entries could not be written, or read back.
    Gap,
    Topic(Uuid, TopicName),
    Epoch(PartitionId, LeaderEpoch, EpochStart),
    Ack(Ack),
    /// Retention or a client is about to remove records below this offset, of this epoch and earlier ones.
    Removal(PartitionId, LeaderEpoch, Offset),
    /// A client wrote the marker at this offset, into a transaction that its coordinator still had open.
    MarkerByHand(PartitionId, Offset),
    /// Compaction, here or on the leader, may leave these offsets between two segments of this broker's replica.
    Compacted(PartitionId, Range<Offset>),
    /// This broker's replica lacks these offsets, and nothing removed them on purpose.
    Missing(PartitionId, Range<Offset>),
    /// This broker's replica ends here, so all from this offset on will be copied or written anew.
    Truncated(PartitionId, Offset),
    /// This broker's replica holds records again where they were missing.
    Restored(PartitionId, Range<Offset>),
    /// The cleaner is about to change records below this offset. Any replica may later copy the result.
    Cleaned(PartitionId, Offset),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicName {
    /// Brokers that are started by hand may share a journal with an earlier cluster.
    pub cluster_id: Uuid,
    pub name: String,
}

/// Where a leader began to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpochStart {
    pub offset: Offset,
    /// The epoch of the record before that offset; `None` if the log was empty.
    pub follows: Option<LeaderEpoch>,
}

/// Records that were acknowledged: one batch, or several that were written in one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack {
    pub partition: PartitionId,
    pub leader_epoch: LeaderEpoch,
    /// 1, or -1 for all.
    pub acks: i8,
    pub start: Offset,
    /// Exclusive.
    pub end: Offset,
    /// How many of those offsets were acknowledged, at least. The first and the last always were.
    pub records: i64,
    pub first_ms: i64,
    pub last_ms: i64,
}

/// Why no entry could be taken from the front of some bytes.
pub(super) enum NoEntry {
    /// The bytes end inside an entry, which may still be being written.
    Unfinished,
    Damaged,
}

impl Entry {
    pub fn put(&self, into: &mut Vec<u8>) {
        let at = into.len();
        into.put_bytes(0, 6);
        self.put_body(into);
        let (mut head, body) = into[at..].split_at_mut(6);
        head.put_u16(body.len() as u16);
        head.put_u32(crc32c::crc32c(body));
    }

    fn put_body(&self, into: &mut Vec<u8>) {
        let put_epoch = |into: &mut Vec<u8>, kind, (topic, number): &PartitionId, epoch: &LeaderEpoch| {
            into.put_u8(kind);
            into.put_slice(&topic.0);
            into.put_i32(*number);
            into.put_i32(epoch.0);
        };
        let put_offsets = |into: &mut Vec<u8>, kind, (topic, number): &PartitionId, offsets: &[Offset]| {
            into.put_u8(kind);
            into.put_slice(&topic.0);
            into.put_i32(*number);
            offsets.iter().for_each(|offset| into.put_i64(offset.0));
        };
        match self {
            Self::Gap => into.put_u8(GAP),
            Self::Topic(id, TopicName { cluster_id, name }) => {
                into.put_u8(TOPIC);
                into.put_slice(&id.0);
                into.put_slice(&cluster_id.0);
                into.put_slice(name.as_bytes());
            }
            Self::Epoch(partition, epoch, start) => {
                put_epoch(into, EPOCH, partition, epoch);
                into.put_i64(start.offset.0);
                into.put_i32(LeaderEpoch::to_wire(start.follows));
            }
            Self::Ack(ack) => {
                put_epoch(into, ACK, &ack.partition, &ack.leader_epoch);
                into.put_i8(ack.acks);
                for number in [ack.start.0, ack.end.0, ack.records, ack.first_ms, ack.last_ms] {
                    into.put_i64(number);
                }
            }
            Self::Removal(partition, epoch, offset) => {
                put_epoch(into, REMOVAL, partition, epoch);
                into.put_i64(offset.0);
            }
            Self::MarkerByHand(partition, offset) => put_offsets(into, MARKER_BY_HAND, partition, &[*offset]),
            Self::Compacted(partition, range) => put_offsets(into, COMPACTED, partition, &[range.start, range.end]),
            Self::Missing(partition, range) => put_offsets(into, MISSING, partition, &[range.start, range.end]),
            Self::Restored(partition, range) => put_offsets(into, RESTORED, partition, &[range.start, range.end]),
            Self::Truncated(partition, offset) => put_offsets(into, TRUNCATED, partition, &[*offset]),
            Self::Cleaned(partition, offset) => put_offsets(into, CLEANED, partition, &[*offset]),
        }
    }

    pub(super) fn take(from: &mut &[u8]) -> Result<Self, NoEntry> {
        let length = usize::from(from.try_get_u16().map_err(|_| NoEntry::Unfinished)?);
        if length > BODY_BYTES_MAX {
            return Err(NoEntry::Damaged);
        }
        let crc = from.try_get_u32().map_err(|_| NoEntry::Unfinished)?;
        let body = from.split_off(..length).ok_or(NoEntry::Unfinished)?;
        (crc32c::crc32c(body) == crc).then(|| Self::from_body(body)).flatten().ok_or(NoEntry::Damaged)
    }

    fn from_body(mut body: &[u8]) -> Option<Self> {
        let body = &mut body;
        let id = |body: &mut &[u8]| body.split_off(..16).map(Uuid::from_slice);
        let partition = |body: &mut &[u8]| Some((id(body)?, body.try_get_i32().ok()?));
        let epoch = |body: &mut &[u8]| body.try_get_i32().ok().map(LeaderEpoch::from_wire);
        let number = |body: &mut &[u8]| body.try_get_i64().ok();
        let offset = |body: &mut &[u8]| Offset::from_wire(number(body)?);
        let range = |body: &mut &[u8]| Some(offset(body)?..offset(body)?).filter(|range| !range.is_empty());
        Some(match body.try_get_u8().ok()? {
            GAP => Self::Gap,
            TOPIC => {
                Self::Topic(id(body)?, TopicName { cluster_id: id(body)?, name: str::from_utf8(body).ok()?.into() })
            }
            EPOCH => Self::Epoch(
                partition(body)?,
                epoch(body)??,
                EpochStart { offset: offset(body)?, follows: epoch(body)? },
            ),
            ACK => Self::Ack(Ack {
                partition: partition(body)?,
                leader_epoch: epoch(body)??,
                acks: body.try_get_i8().ok()?,
                start: offset(body)?,
                end: offset(body)?,
                records: number(body)?,
                first_ms: number(body)?,
                last_ms: number(body)?,
            }),
            REMOVAL => Self::Removal(partition(body)?, epoch(body)??, offset(body)?),
            MARKER_BY_HAND => Self::MarkerByHand(partition(body)?, offset(body)?),
            COMPACTED => Self::Compacted(partition(body)?, range(body)?),
            MISSING => Self::Missing(partition(body)?, range(body)?),
            TRUNCATED => Self::Truncated(partition(body)?, offset(body)?),
            RESTORED => Self::Restored(partition(body)?, range(body)?),
            CLEANED => Self::Cleaned(partition(body)?, offset(body)?),
            _ => return None,
        })
    }

    /// Version 1 had one kind of entry, a batch, and no checksum.
    pub(super) fn from_version_1(entry: &[u8; VERSION_1_BYTES]) -> Self {
        let (topic, mut rest) = entry.split_at(16);
        let partition = (Uuid::from_slice(topic), rest.get_i32());
        let (start, records) = (rest.get_i64(), i64::from(rest.get_i32()));
        let (leader_epoch, acks, at_ms) = (LeaderEpoch(rest.get_i32()), rest.get_i8(), rest.get_i64());
        let Some(end) = start.checked_add(records).filter(|_| start >= 0 && records > 0) else { return Self::Gap };
        let (start, end) = (Offset(start), Offset(end));
        Self::Ack(Ack { partition, leader_epoch, acks, start, end, records, first_ms: at_ms, last_ms: at_ms })
    }
}

impl Ack {
    /// Whether every offset of the range was acknowledged.
    pub fn is_exact(&self) -> bool {
        self.records == self.end - self.start
    }

    /// Whether the two were written to one partition, in one epoch and with the same `acks`.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.partition, self.leader_epoch, self.acks) == (other.partition, other.leader_epoch, other.acks)
    }

    /// Ranges that are alike sort together, by offset.
    pub fn sort_key(&self) -> (PartitionId, LeaderEpoch, i8, Offset) {
        (self.partition, self.leader_epoch, self.acks, self.start)
    }

    /// Takes in a range that is like this one, and starts no lower. A retried batch counts once.
    pub fn absorb(&mut self, next: &Self) {
        let shared = (self.end.min(next.end) - next.start).max(0);
        self.records = (self.records.saturating_add(next.records) - shared).max(self.records).max(next.records);
        self.end = self.end.max(next.end);
        self.first_ms = self.first_ms.min(next.first_ms);
        self.last_ms = self.last_ms.max(next.last_ms);
    }
}
