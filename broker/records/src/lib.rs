//! Record batches in Kafka's format v2.
//!
//! A batch is a 61-byte [`Header`] and then its records, which may be compressed as one stream. The
//! same bytes go from the producer's socket to the disk, the follower and the consumer, so a
//! [`Batch`] is a view of them, and its [`Records`] are decoded only where their content matters.
//!
//! Every length and count in a batch is a claim by whoever sent it. None is used to allocate until
//! it has been checked against the bytes that are really there.

mod builder;
mod codec;
mod header;
mod record;
mod rejection;
mod rules;
#[cfg(test)]
mod tests;
mod transaction;
mod validate;
mod varint;

pub use builder::{Builder, NewRecord};
use bytes::{Buf, Bytes, BytesMut};
pub use codec::{Codec, Compression, Unreadable};
pub use header::{Attributes, Damage, Header};
pub use record::{Record, RecordHeader, Records};
pub use rejection::{RecordError, RecordErrors, Rejection};
pub use rules::Rules;
use tercet_ids::{LeaderEpoch, Offset};
pub use transaction::{AbortFilter, Marker, Outcome, Verification};
pub use validate::{Append, check_shape, validate};

/// The timestamp of a record that has none.
pub const NO_TIMESTAMP: i64 = -1;

/// The most that a broker lets one batch's records expand to.
pub const DECOMPRESSED_BYTES_MAX: usize = 256 << 20;

/// One whole batch. Its header is sound, but its CRC and records have not been looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    header: Header,
    bytes: Bytes,
}

impl Batch {
    /// The batch that `bytes` begins with. Whatever follows it is left out.
    pub fn parse(mut bytes: Bytes) -> Result<Self, Damage> {
        let header = Header::parse(&bytes)?;
        if bytes.len() < header.size() {
            return Err(Damage::Truncated { present: bytes.len(), needed: header.size() });
        }
        bytes.truncate(header.size());
        Ok(Self { header, bytes })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// All of the batch, header included.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    pub fn crc_is_valid(&self) -> bool {
        header::crc_of(&self.bytes) == self.header.crc
    }

    /// The records, decompressed to at most `limit` bytes. Uncompressed ones are not copied.
    pub fn records(&self, limit: usize) -> Result<Records, Unreadable> {
        let codec = self.header.attributes.codec().ok_or(Unreadable::UnknownCodec)?;
        Ok(Records::new(self.header, codec.decompress(self.bytes.slice(Header::SIZE..), limit)?))
    }

    /// The same batch at another place in a log. The CRC covers neither field, so it still holds.
    #[must_use]
    pub fn stamped(self, base_offset: Offset, leader_epoch: LeaderEpoch) -> Self {
        let header = Header { base_offset, leader_epoch: Some(leader_epoch), ..self.header };
        self.with_header(header)
    }

    /// Writes a changed header over the old one, copying the bytes only if they are shared.
    fn with_header(self, mut header: Header) -> Self {
        let mut bytes = BytesMut::from(self.bytes);
        header.write_place(&mut bytes);
        if (header.attributes, header.max_timestamp) != (self.header.attributes, self.header.max_timestamp) {
            header.write_time(&mut bytes);
            header.seal(&mut bytes);
        }
        Self { header, bytes: bytes.freeze() }
    }
}

/// The batches that lie back to back in a buffer.
///
/// Iteration ends with the buffer or at the first thing that is not a whole batch. Iterate with
/// `by_ref`, then ask [`Batches::damage`] why.
#[derive(Clone, Debug)]
pub struct Batches {
    rest: Bytes,
    damage: Option<Damage>,
}

impl Batches {
    pub fn new(bytes: Bytes) -> Self {
        Self { rest: bytes, damage: None }
    }

    /// What stopped the iteration short of the buffer's end, if anything has.
    pub fn damage(&self) -> Option<Damage> {
        self.damage
    }
}

impl Iterator for Batches {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        if self.rest.is_empty() {
            return None;
        }
        let batch = Batch::parse(self.rest.clone()).inspect_err(|damage| self.damage = Some(*damage)).ok()?;
        self.rest.advance(batch.header.size());
        Some(batch)
    }
}
