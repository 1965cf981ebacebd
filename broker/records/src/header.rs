//! The 61 bytes that begin every batch.

use bytes::{Buf, BufMut};
use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use super::Codec;

pub(super) const MAGIC: i8 = 2;

const LENGTH_AT: usize = 8;
const LEADER_EPOCH_AT: usize = 12;
const MAGIC_AT: usize = 16;
const CRC_AT: usize = 17;
const ATTRIBUTES_AT: usize = 21;
const MAX_TIMESTAMP_AT: usize = 35;

/// The length field counts from here.
const LENGTH_FROM: usize = LEADER_EPOCH_AT;
/// The least length in any format: that of an empty message with magic 0.
const LENGTH_MIN: i32 = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub base_offset: Offset,
    pub(super) size: usize,
    pub leader_epoch: Option<LeaderEpoch>,
    /// CRC-32C of everything from the attributes on.
    pub crc: u32,
    pub attributes: Attributes,
    /// Compaction keeps this, so it may exceed the offset delta of the last record left.
    pub last_offset_delta: i32,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    /// `None` without idempotence. The epoch and sequence are then -1.
    pub producer_id: Option<ProducerId>,
    pub producer_epoch: ProducerEpoch,
    pub base_sequence: i32,
    pub record_count: i32,
}

/// Why some bytes do not begin with a whole batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    /// Normal at the end of a fetch; at the end of a file, the mark of a torn write.
    #[error("the batch is cut short: {present} of at least {needed} bytes are there")]
    Truncated { present: usize, needed: usize },
    /// Zero in the unused part of a preallocated file.
    #[error("the batch's length field, {0}, is too small")]
    Length(i32),
    #[error("the batch has magic {0}, not 2")]
    Magic(i8),
}

impl Header {
    pub const SIZE: usize = 61;

    /// Reads the header that `bytes` begins with. The records need not be there.
    pub fn parse(bytes: &[u8]) -> Result<Self, Damage> {
        let (size, magic) = size_and_magic(bytes)?;
        if magic != MAGIC {
            return Err(Damage::Magic(magic));
        }
        if size < Self::SIZE {
            return Err(Damage::Length((size - LENGTH_FROM) as i32));
        }
        let fields = bytes.get(..Self::SIZE).ok_or(Damage::Truncated { present: bytes.len(), needed: size })?;
        let mut rest = &fields[CRC_AT..];
        Ok(Self {
            base_offset: Offset((&fields[..]).get_i64()),
            size,
            leader_epoch: LeaderEpoch::from_wire((&fields[LEADER_EPOCH_AT..]).get_i32()),
            crc: rest.get_u32(),
            attributes: Attributes(rest.get_i16()),
            last_offset_delta: rest.get_i32(),
            base_timestamp: rest.get_i64(),
            max_timestamp: rest.get_i64(),
            producer_id: ProducerId::from_wire(rest.get_i64()),
            producer_epoch: ProducerEpoch(rest.get_i16()),
            base_sequence: rest.get_i32(),
            record_count: rest.get_i32(),
        })
    }

    /// The size of the whole batch, header included. At least [`Header::SIZE`].
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn last_offset(&self) -> Offset {
        self.base_offset + i64::from(self.last_offset_delta)
    }

    /// Where the following batch begins.
    pub fn next_offset(&self) -> Offset {
        self.last_offset() + 1
    }

    /// The sequence number that goes with [`Header::last_offset`], or -1.
    pub fn last_sequence(&self) -> i32 {
        self.sequence_at(self.last_offset_delta)
    }

    /// The sequence number at an offset delta, or -1. After `i32::MAX` comes 0.
    pub fn sequence_at(&self, offset_delta: i32) -> i32 {
        if self.base_sequence < 0 { -1 } else { self.base_sequence.wrapping_add(offset_delta) & i32::MAX }
    }

    /// The producer, if the batch is part of a transaction or ends one.
    pub fn transactional_producer(&self) -> Option<ProducerId> {
        self.producer_id.filter(|_| self.attributes.is_transactional())
    }

    /// When the leader appended the batch, if its topic records that.
    pub fn log_append_time(&self) -> Option<i64> {
        self.attributes.is_log_append_time().then_some(self.max_timestamp)
    }

    /// When compaction may drop the batch's tombstones, if it has decided.
    pub fn delete_horizon(&self) -> Option<i64> {
        self.attributes.has_delete_horizon().then_some(self.base_timestamp)
    }

    pub(super) fn write(&self, mut batch: &mut [u8]) {
        batch.put_i64(self.base_offset.0);
        batch.put_i32((self.size - LENGTH_FROM) as i32);
        batch.put_i32(LeaderEpoch::to_wire(self.leader_epoch));
        batch.put_i8(MAGIC);
        batch.put_u32(self.crc);
        batch.put_i16(self.attributes.0);
        batch.put_i32(self.last_offset_delta);
        batch.put_i64(self.base_timestamp);
        batch.put_i64(self.max_timestamp);
        batch.put_i64(ProducerId::to_wire(self.producer_id));
        batch.put_i16(self.producer_epoch.0);
        batch.put_i32(self.base_sequence);
        batch.put_i32(self.record_count);
    }

    /// Writes the base offset and leader epoch, which lie outside the CRC.
    pub(super) fn write_place(&self, batch: &mut [u8]) {
        (&mut batch[..]).put_i64(self.base_offset.0);
        (&mut batch[LEADER_EPOCH_AT..]).put_i32(LeaderEpoch::to_wire(self.leader_epoch));
    }

    /// Writes the attributes and the maximum timestamp, after which the batch must be sealed.
    pub(super) fn write_time(&self, batch: &mut [u8]) {
        (&mut batch[ATTRIBUTES_AT..]).put_i16(self.attributes.0);
        (&mut batch[MAX_TIMESTAMP_AT..]).put_i64(self.max_timestamp);
    }

    /// Renews the CRC, here and in `batch`.
    pub(super) fn seal(&mut self, batch: &mut [u8]) {
        self.crc = crc_of(batch);
        (&mut batch[CRC_AT..]).put_u32(self.crc);
    }
}

pub(super) fn crc_of(batch: &[u8]) -> u32 {
    crc32c::crc32c(&batch[ATTRIBUTES_AT..])
}

/// The two things that every format of batch keeps in the same place.
pub(super) fn size_and_magic(bytes: &[u8]) -> Result<(usize, i8), Damage> {
    let truncated = |needed| Damage::Truncated { present: bytes.len(), needed };
    let length = bytes.get(LENGTH_AT..LENGTH_FROM).ok_or(truncated(Header::SIZE))?.get_i32();
    if length < LENGTH_MIN {
        return Err(Damage::Length(length));
    }
    let size = LENGTH_FROM + length as usize;
    Ok((size, *bytes.get(MAGIC_AT).ok_or(truncated(size))? as i8))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes(pub i16);

impl Attributes {
    pub(super) const CODEC: i16 = 0x07;
    pub(super) const LOG_APPEND_TIME: i16 = 0x08;
    pub(super) const TRANSACTIONAL: i16 = 0x10;
    pub(super) const CONTROL: i16 = 0x20;
    pub(super) const DELETE_HORIZON: i16 = 0x40;

    /// `None` for the three ids that name no codec.
    pub fn codec(self) -> Option<Codec> {
        Codec::from_id(self.0 & Self::CODEC)
    }

    pub fn is_log_append_time(self) -> bool {
        self.0 & Self::LOG_APPEND_TIME != 0
    }

    pub fn is_transactional(self) -> bool {
        self.0 & Self::TRANSACTIONAL != 0
    }

    pub fn is_control(self) -> bool {
        self.0 & Self::CONTROL != 0
    }

    pub fn has_delete_horizon(self) -> bool {
        self.0 & Self::DELETE_HORIZON != 0
    }

    pub(super) fn with(self, flag: i16, set: bool) -> Self {
        Self(if set { self.0 | flag } else { self.0 & !flag })
    }
}
