//! Snappy in Kafka's two framings: Java's stream of chunks, and librdkafka's one bare block.

use std::io;

use super::{Failure, take, take_array};

const STREAM_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The stream's version, and the oldest version that can read it.
const STREAM_VERSIONS: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 1];
const CHUNK_BYTES: usize = 32 << 10;

/// At best, three bytes of a block stand for 64.
const EXPANSION_MAX: usize = 22;

pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    out.extend_from_slice(STREAM_MAGIC);
    out.extend_from_slice(STREAM_VERSIONS);
    let mut encoder = snap::raw::Encoder::new();
    for chunk in input.chunks(CHUNK_BYTES) {
        let block = encoder.compress_vec(chunk)?;
        out.extend_from_slice(&(block.len() as u32).to_be_bytes());
        out.extend_from_slice(&block);
    }
    Ok(())
}

pub(super) fn decompress(input: &[u8], limit: usize) -> Result<Vec<u8>, Failure> {
    let mut out = Vec::new();
    for_each_block(input, limit, |block, size| {
        let start = out.len();
        out.resize(start + size, 0);
        snap::raw::Decoder::new().decompress(block, &mut out[start..]).map(drop).map_err(|_| Failure::Invalid)
    })?;
    Ok(out)
}

/// Each block states its size, so nothing is decompressed.
pub(super) fn check_size(input: &[u8], limit: usize) -> Result<(), Failure> {
    for_each_block(input, limit, |_, _| Ok(()))
}

/// Visits each block with the size that it claims, as long as those are possible and sum to at most `limit`.
fn for_each_block(
    mut input: &[u8],
    mut limit: usize,
    mut visit: impl FnMut(&[u8], usize) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut checked_visit = |block: &[u8]| {
        let claimed = snap::raw::decompress_len(block).map_err(|_| Failure::Invalid)?;
        if claimed > block.len().saturating_mul(EXPANSION_MAX) {
            return Err(Failure::Invalid);
        }
        limit = limit.checked_sub(claimed).ok_or(Failure::OverLimit)?;
        visit(block, claimed)
    };
    if !input.starts_with(STREAM_MAGIC) {
        return checked_visit(input);
    }
    while !input.is_empty() {
        // Java reads streams laid end to end as one, so the preamble may come again.
        if input.starts_with(STREAM_MAGIC) {
            take(&mut input, STREAM_MAGIC.len() + STREAM_VERSIONS.len())?;
        } else {
            let length = u32::from_be_bytes(take_array(&mut input)?);
            checked_visit(take(&mut input, length as usize)?)?;
        }
    }
    Ok(())
}
