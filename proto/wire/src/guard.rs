//! Decoding that checks each count against the bytes that are left.
//!
//! kafka-protocol reserves room for an array as soon as it has read the count. So a message is
//! decoded twice: first through a [`Probe`], whose result is thrown away, then for real.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

/// No array or byte string can have this length, since -1 alone means null.
const IMPOSSIBLE_LENGTH: i32 = -2;
/// Varints of one byte always pass: they may be booleans or tags, and as counts they cost little.
const SMALL_VARINT_MAX: u64 = 0x7f;
/// The most topics and partitions, together, in one Produce request.
const PRODUCE_ENTRIES_MAX: usize = 100_000;
/// The most strings and tagged fields in any other request. One of two bytes can take hundreds once decoded.
pub(crate) const REQUEST_STRINGS_MAX: usize = 200_000;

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
    decode_within(bytes, version, usize::MAX)
}

pub(crate) fn decode_within<M: Decodable>(
    bytes: &mut Bytes,
    version: i16,
    strings_max: usize,
) -> Result<M, DecodeError> {
    let mut probe = Probe { bytes: bytes.clone(), suspect: None, strings: 0, strings_max };
    if let Err(error) = M::decode(&mut probe, version) {
        return Err(match probe.suspect {
            _ if probe.strings > strings_max => DecodeError::TooManyStrings { limit: strings_max },
            // Decoding stopped right behind the suspect, so it was a length.
            Some((claimed, left)) if left == probe.bytes.len() && !error.is::<TryGetError>() => {
                DecodeError::FalseCount { claimed, left }
            }
            Some((claimed, left)) if left < probe.bytes.len() => DecodeError::FalseCount { claimed, left },
            _ if error.is::<TryGetError>() || error.is::<NotEnoughBytesError>() => DecodeError::Truncated,
            _ => malformed(error),
        });
    }
    decode_checked(bytes, version)
}

/// For bytes whose counts are known to be true.
pub(crate) fn decode_checked<M: Decodable>(bytes: &mut Bytes, version: i16) -> Result<M, DecodeError> {
    M::decode(bytes, version).map_err(malformed)
}

fn malformed(error: impl ToString) -> DecodeError {
    DecodeError::Malformed(error.to_string().trim_end().to_owned())
}

/// A buffer that cannot be talked into a large allocation.
///
/// It does not know which numbers are counts. An `i32` above the bytes left reads as
/// [`IMPOSSIBLE_LENGTH`]: that fails a count before anything is reserved, and does no harm to a timeout
/// or a byte limit, whose value steers nothing. Varints are always counts, lengths or tags, and Kafka
/// numbers its tags from zero, so a large one is refused outright.
struct Probe {
    bytes: Bytes,
    /// The last number that was too large for a count, and the bytes left behind it.
    suspect: Option<(u64, usize)>,
    strings: usize,
    strings_max: usize,
}

impl Buf for Probe {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let value = self.bytes.try_get_i32()?;
        match usize::try_from(value) {
            Ok(claimed) if claimed > self.bytes.len() => {
                self.suspect = Some((claimed as u64, self.bytes.len()));
                Ok(IMPOSSIBLE_LENGTH)
            }
            _ => Ok(value),
        }
    }

    /// Only booleans and the bytes of varints are read this way; an `int8` is not.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let mut rest = &self.bytes[..];
        let value = varint(&mut rest)?;
        // A compact length is stored plus one.
        if value > SMALL_VARINT_MAX && value - 1 > rest.len() as u64 {
            self.suspect = Some((value - 1, rest.len()));
            return Err(TryGetError { requested: value as usize, available: rest.len() });
        }
        self.bytes.try_get_u8()
    }
}

impl ByteBuf for Probe {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.split_to(size)
    }

    fn try_get_bytes(&mut self, size: usize) -> Result<Bytes, NotEnoughBytesError> {
        self.strings += 1;
        if self.strings > self.strings_max { Err(NotEnoughBytesError) } else { self.bytes.try_get_bytes(size) }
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
/// The probe would pass any count up to the frame's size, and a decoded entry is many times larger
/// than its bytes. Other requests are kept small for that reason; this one cannot be.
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
