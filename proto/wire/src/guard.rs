//! Decoding at a bounded cost, which lets through all that Kafka does.
//!
//! A decoded entry can be a hundred times the size of its bytes, and kafka-protocol refuses a string that is not
//! UTF-8, where Java substitutes U+FFFD. So a message is read through a [`Guarded`] buffer.

use std::ops::Range;
use std::str::Utf8Error;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

/// The most topics and partitions, together, in one Produce request.
const PRODUCE_ENTRIES_MAX: usize = 100_000;
/// In a request that also carries bytes, each string that is not UTF-8 costs another reading.
const REPAIRS_MAX: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Of one list.
    pub entries: usize,
    /// Strings and tagged fields.
    pub strings: usize,
    /// Numbers and lengths.
    pub fields: usize,
}

impl Limits {
    pub const REQUEST: Self = Self { entries: 200_000, strings: 200_000, fields: 1_500_000 };
    pub const NONE: Self = Self { entries: usize::MAX, strings: usize::MAX, fields: usize::MAX };
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it ends in the middle of a field")]
    Truncated,
    #[error("a count or length claims {claimed} where {left} bytes are left")]
    FalseCount { claimed: u64, left: usize },
    #[error("it lists more than {limit} topics and partitions")]
    TooManyEntries { limit: usize },
    #[error("it has more than {limit} strings and tagged fields")]
    TooManyStrings { limit: usize },
    #[error("it has more than {limit} fields")]
    TooManyFields { limit: usize },
    #[error("a list claims more entries than the message holds, or than {}", Limits::REQUEST.entries)]
    LongList,
    #[error("it answers request {received}, not request {expected}")]
    WrongCorrelationId { expected: i32, received: i32 },
    #[error("{0}")]
    Malformed(String),
}

impl From<TryGetError> for DecodeError {
    fn from(_: TryGetError) -> Self {
        Self::Truncated
    }
}

/// Takes one message off the front of `bytes`. Its strings and records share their memory.
pub fn decode<M: Decodable>(bytes: &mut Bytes, version: i16) -> Result<M, DecodeError> {
    decode_within(bytes, version, Limits::NONE, true)
}

/// `has_bytes` is whether the message has fields of bytes, which cannot be told from strings while they are read.
pub(crate) fn decode_within<M: Decodable>(
    bytes: &mut Bytes,
    version: i16,
    limits: Limits,
    has_bytes: bool,
) -> Result<M, DecodeError> {
    let mut not_utf_8 = Vec::new();
    loop {
        let repairs_all = !has_bytes && !not_utf_8.is_empty();
        let mut guarded =
            Guarded { bytes: bytes.clone(), limits, strings: 0, fields: 0, not_utf_8: &not_utf_8, repairs_all };
        let error = match M::decode(&mut guarded, version) {
            Ok(message) => {
                *bytes = guarded.bytes;
                return Ok(message);
            }
            Err(error) => error,
        };
        let Guarded { strings, fields, .. } = guarded;
        if error.is::<Utf8Error>() && not_utf_8.len() < REPAIRS_MAX {
            not_utf_8.push(strings);
            continue;
        }
        return Err(match error.to_string() {
            _ if strings > limits.strings => DecodeError::TooManyStrings { limit: limits.strings },
            _ if fields >= limits.fields => DecodeError::TooManyFields { limit: limits.fields },
            _ if error.is::<TryGetError>() || error.is::<NotEnoughBytesError>() => DecodeError::Truncated,
            text if text.contains("exceeds the remaining frame size") => DecodeError::LongList,
            text => DecodeError::Malformed(text.trim_end().to_owned()),
        });
    }
}

struct Guarded<'a> {
    bytes: Bytes,
    limits: Limits,
    strings: usize,
    fields: usize,
    /// By their place among the strings, from 1.
    not_utf_8: &'a [usize],
    repairs_all: bool,
}

impl Buf for Guarded<'_> {
    /// kafka-protocol reserves room for a list only if it has no more entries than this.
    fn remaining(&self) -> usize {
        if self.fields >= self.limits.fields { 0 } else { self.bytes.len().min(self.limits.entries) }
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.fields += 1;
        self.bytes.advance(count);
    }
}

impl ByteBuf for Guarded<'_> {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.split_to(size)
    }

    fn try_get_bytes(&mut self, size: usize) -> Result<Bytes, NotEnoughBytesError> {
        self.strings += 1;
        if self.strings > self.limits.strings {
            return Err(NotEnoughBytesError);
        }
        let taken = self.bytes.try_get_bytes(size)?;
        let repairs = self.repairs_all || self.not_utf_8.contains(&self.strings);
        Ok(if repairs { String::from_utf8_lossy(&taken).into_owned().into() } else { taken })
    }
}

/// An unsigned varint, which ends after five bytes whatever they say.
fn varint(bytes: &mut &[u8]) -> Result<u64, TryGetError> {
    let mut value = 0;
    for shift in (0..35).step_by(7) {
        let byte = bytes.try_get_u8()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Ok(value)
}

/// Checks the counts of a Produce request by walking its layout.
///
/// It may be far larger than any other request, so its entries are counted before any is decoded.
pub(crate) fn check_produce(body: &[u8], version: i16) -> Result<(), DecodeError> {
    const TOPIC_ID_BYTES: usize = 16;
    let mut walk = Walk { bytes: body, flexible: version >= 9, entries: 0 };
    walk.string()?; // Transactional id.
    walk.skip(2 + 4)?; // Acks and timeout.
    for _topic in 0..walk.count()? {
        if version >= 13 { walk.skip(TOPIC_ID_BYTES) } else { walk.string() }?;
        for _partition in 0..walk.count()? {
            walk.skip(4)?; // Index.
            let records_bytes = walk.length()?;
            walk.skip(records_bytes)?;
            walk.tagged_fields()?;
        }
        walk.tagged_fields()?;
    }
    walk.tagged_fields()
}

/// Steps over fields without keeping them.
pub(crate) struct Walk<'a> {
    bytes: &'a [u8],
    flexible: bool,
    entries: usize,
}

impl Walk<'_> {
    /// What follows the tagged fields at the front of `bytes`.
    pub(crate) fn past_tagged_fields(bytes: &Bytes) -> Result<Bytes, DecodeError> {
        let mut walk = Walk { bytes, flexible: true, entries: 0 };
        walk.tagged_fields()?;
        Ok(bytes.slice(bytes.len() - walk.bytes.len()..))
    }

    fn skip(&mut self, count: usize) -> Result<(), DecodeError> {
        self.bytes = self.bytes.get(count..).ok_or(DecodeError::Truncated)?;
        Ok(())
    }

    fn within_frame(&self, claimed: u64) -> Result<usize, DecodeError> {
        let left = self.bytes.len();
        if claimed > left as u64 { Err(DecodeError::FalseCount { claimed, left }) } else { Ok(claimed as usize) }
    }

    /// Null and negative lengths count as 0 here; the decoder refuses those that it should.
    fn length(&mut self) -> Result<usize, DecodeError> {
        let claimed = match self.flexible {
            true => varint(&mut self.bytes)?.saturating_sub(1),
            false => self.bytes.try_get_i32()?.max(0) as u64,
        };
        self.within_frame(claimed)
    }

    fn count(&mut self) -> Result<usize, DecodeError> {
        let count = self.length()?;
        self.admit(count)
    }

    fn admit(&mut self, count: usize) -> Result<usize, DecodeError> {
        self.entries += count;
        if self.entries > PRODUCE_ENTRIES_MAX {
            return Err(DecodeError::TooManyEntries { limit: PRODUCE_ENTRIES_MAX });
        }
        Ok(count)
    }

    fn string(&mut self) -> Result<(), DecodeError> {
        let length = if self.flexible { self.length()? } else { self.bytes.try_get_i16()?.max(0) as usize };
        self.skip(length)
    }

    fn tagged_fields(&mut self) -> Result<(), DecodeError> {
        if self.flexible {
            let claimed = varint(&mut self.bytes)?;
            for _ in 0..self.admit(self.within_frame(claimed)?)? {
                let (_tag, size) = (varint(&mut self.bytes)?, varint(&mut self.bytes)?);
                self.skip(self.within_frame(size)?)?;
            }
        }
        Ok(())
    }
}
