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

pub(super) fn decompress(mut input: &[u8], limit: usize) -> Result<Vec<u8>, Failure> {
    let mut out = Vec::new();
    if !input.starts_with(STREAM_MAGIC) {
        decompress_block(input, limit, &mut out)?;
        return Ok(out);
    }
    while !input.is_empty() {
        // Java reads streams laid end to end as one, so the preamble may come again.
        if input.starts_with(STREAM_MAGIC) {
            take(&mut input, STREAM_MAGIC.len() + STREAM_VERSIONS.len())?;
        } else {
            let length = u32::from_be_bytes(take_array(&mut input)?);
            decompress_block(take(&mut input, length as usize)?, limit, &mut out)?;
        }
    }
    Ok(out)
}

fn decompress_block(block: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
    let claimed = snap::raw::decompress_len(block).map_err(|_| Failure::Invalid)?;
    if claimed > block.len().saturating_mul(EXPANSION_MAX) {
        return Err(Failure::Invalid);
    }
    let start = out.len();
    if claimed > limit - start {
        return Err(Failure::OverLimit);
    }
    out.resize(start + claimed, 0);
    snap::raw::Decoder::new().decompress(block, &mut out[start..]).map(drop).map_err(|_| Failure::Invalid)
}
