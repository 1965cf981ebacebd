//! The compression of a batch's records.
//!
//! Output grows only as it is really produced, so a false size in a frame earns no memory. A stream
//! that outgrows a few MiB is first measured, keeping nothing, so one that passes the limit is refused
//! without being held.

mod gzip;
mod lz4;
mod snappy;

use std::fmt;
use std::io::{self, Read, Write};

use bytes::Bytes;

/// Far more than clients put in a batch, so few are decompressed twice.
const UNMEASURED_BYTES_MAX: usize = 8 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codec {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

/// A codec, and how hard it tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    pub codec: Codec,
    /// As in Kafka's `compression.*.level` settings. Snappy has no levels.
    pub level: i32,
}

/// Why decompression stopped.
enum Failure {
    Invalid,
    OverLimit,
}

/// Why a batch's records cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the batch names a compression codec that does not exist")]
    UnknownCodec,
    #[error("the batch's records are not a valid {0} stream")]
    Stream(Codec),
    #[error("the batch's records decompress to more than {limit} bytes")]
    TooLarge { limit: usize },
    #[error("record {index} of the batch is malformed")]
    Malformed { index: i32 },
    #[error("the batch does not hold the {claimed} records that it claims")]
    Count { claimed: i32 },
}

impl Codec {
    pub const ALL: [Codec; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_id(id: i16) -> Option<Self> {
        Self::ALL.into_iter().find(|codec| *codec as i16 == id)
    }

    /// As in a producer's `compression.type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|codec| codec.name() == name)
    }

    pub(super) fn decompress(self, input: Bytes, limit: usize) -> Result<Bytes, Unreadable> {
        if self == Self::None {
            return Ok(input);
        }
        let output = match self.expand(&input, limit.min(UNMEASURED_BYTES_MAX)) {
            Err(Failure::OverLimit) if limit > UNMEASURED_BYTES_MAX => {
                self.check_size(&input, limit).and_then(|()| self.expand(&input, limit))
            }
            output => output,
        };
        output.map(Bytes::from).map_err(|failure| match failure {
            Failure::Invalid => Unreadable::Stream(self),
            Failure::OverLimit => Unreadable::TooLarge { limit },
        })
    }

    fn expand(self, input: &[u8], limit: usize) -> Result<Vec<u8>, Failure> {
        match self {
            Self::None => drain(input, limit),
            Self::Gzip => drain(gzip::Members::new(input), limit),
            Self::Snappy => snappy::decompress(input, limit),
            Self::Lz4 => lz4::decompress(input, limit),
            Self::Zstd => drain(zstd_decoder(input)?, limit),
        }
    }

    fn check_size(self, input: &[u8], limit: usize) -> Result<(), Failure> {
        match self {
            Self::None => discard(input, limit),
            Self::Gzip => discard(gzip::Members::new(input), limit),
            Self::Snappy => snappy::check_size(input, limit),
            Self::Lz4 => lz4::check_size(input, limit),
            Self::Zstd => discard(zstd_decoder(input)?, limit),
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl From<Codec> for Compression {
    /// At Kafka's default level.
    fn from(codec: Codec) -> Self {
        let level = match codec {
            Codec::None | Codec::Snappy => 0,
            Codec::Gzip => -1,
            Codec::Lz4 => lz4::DEFAULT_LEVEL,
            Codec::Zstd => 3,
        };
        Self { codec, level }
    }
}

impl Compression {
    /// Adds the compressed form of `input` to `out`.
    pub(super) fn compress(self, input: &[u8], out: &mut Vec<u8>) {
        let written = match self.codec {
            Codec::None => out.write_all(input),
            Codec::Gzip => gzip::compress(input, self.level, out),
            Codec::Snappy => snappy::compress(input, out),
            Codec::Lz4 => lz4::compress(input, self.level, out),
            Codec::Zstd => zstd::stream::copy_encode(input, out, self.level),
        };
        written.expect("any bytes can be compressed into memory");
    }
}

fn drain(decoder: impl Read, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut output = Vec::new();
    decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut output).map_err(|_| Failure::Invalid)?;
    if output.len() > limit { Err(Failure::OverLimit) } else { Ok(output) }
}

fn discard(decoder: impl Read, limit: usize) -> Result<(), Failure> {
    let size = io::copy(&mut decoder.take((limit as u64).saturating_add(1)), &mut io::sink());
    if size.map_err(|_| Failure::Invalid)? > limit as u64 { Err(Failure::OverLimit) } else { Ok(()) }
}

fn zstd_decoder(input: &[u8]) -> Result<impl Read, Failure> {
    zstd::Decoder::with_buffer(input).map_err(|_| Failure::Invalid)
}

fn take<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8], Failure> {
    input.split_off(..length).ok_or(Failure::Invalid)
}

fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Failure> {
    take(input, N)?.try_into().map_err(|_| Failure::Invalid)
}
