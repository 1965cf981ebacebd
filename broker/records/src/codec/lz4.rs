//! The part of the LZ4 frame format that Kafka speaks: one frame of independent blocks.

use std::io;

use lz4::block::{self, CompressionMode};

use super::{Failure, take, take_array};

/// Kafka takes its default level to mean the fast compressor, and any other the thorough one.
pub(super) const DEFAULT_LEVEL: i32 = 9;

const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];

const VERSION_1: u8 = 0x40;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;

/// The descriptor byte for blocks of [`BLOCK_BYTES`].
const BLOCKS_OF_64_KIB: u8 = 0x40;
const BLOCK_BYTES: usize = 64 << 10;
/// Set in the length of a block that is not compressed.
const STORED: u32 = 1 << 31;

/// At best, one byte of a block stands for 255.
const EXPANSION_MAX: usize = 255;

pub(super) fn compress(input: &[u8], level: i32, out: &mut Vec<u8>) -> io::Result<()> {
    let descriptor = [VERSION_1 | INDEPENDENT_BLOCKS, BLOCKS_OF_64_KIB];
    out.extend_from_slice(&MAGIC);
    out.extend_from_slice(&descriptor);
    out.push(descriptor_checksum(&descriptor));
    for chunk in input.chunks(BLOCK_BYTES) {
        let mode = (level != DEFAULT_LEVEL).then_some(CompressionMode::HIGHCOMPRESSION(level));
        let packed = block::compress(chunk, mode, false)?;
        let (block, flag) = if packed.len() < chunk.len() { (&packed[..], 0) } else { (chunk, STORED) };
        out.extend_from_slice(&(block.len() as u32 | flag).to_le_bytes());
        out.extend_from_slice(block);
    }
    out.extend_from_slice(&[0; 4]);
    Ok(())
}

pub(super) fn decompress(input: &[u8], limit: usize) -> Result<Vec<u8>, Failure> {
    read_frame(input, limit, |_| {})
}

/// Holds one block at a time.
pub(super) fn check_size(input: &[u8], limit: usize) -> Result<(), Failure> {
    read_frame(input, limit, Vec::clear).map(drop)
}

fn read_frame(mut input: &[u8], mut limit: usize, after_block: fn(&mut Vec<u8>)) -> Result<Vec<u8>, Failure> {
    let (flags, block_bytes_max) = take_preamble(&mut input)?;
    let mut out = Vec::new();
    loop {
        let word = u32::from_le_bytes(take_array(&mut input)?);
        let block = take(&mut input, (word & !STORED) as usize)?;
        if block.is_empty() {
            break;
        }
        ensure(block.len() <= block_bytes_max)?;
        if flags & BLOCK_CHECKSUMS != 0 {
            ensure(u32::from_le_bytes(take_array(&mut input)?) == xxh32(block))?;
        }
        let start = out.len();
        if word & STORED != 0 {
            out.extend_from_slice(block);
        } else {
            let room = block_bytes_max.min(block.len() * EXPANSION_MAX);
            out.resize(start + room, 0);
            let size = block::decompress_to_buffer(block, Some(room as i32), &mut out[start..]);
            out.truncate(start + size.map_err(|_| Failure::Invalid)?);
        }
        limit = limit.checked_sub(out.len() - start).ok_or(Failure::OverLimit)?;
        after_block(&mut out);
    }
    if flags & CONTENT_CHECKSUM != 0 {
        // Kafka does not compare it: the batch's CRC covers the same ground.
        take(&mut input, 4)?;
    }
    Ok(out)
}

/// The frame's flags, and the size of its largest block.
fn take_preamble(input: &mut &[u8]) -> Result<(u8, usize), Failure> {
    ensure(take_array(input)? == MAGIC)?;
    let has_content_size = input.first().is_some_and(|flags| flags & CONTENT_SIZE != 0);
    let descriptor = take(input, if has_content_size { 10 } else { 2 })?;
    ensure(take_array(input)? == [descriptor_checksum(descriptor)])?;
    let (flags, blocks) = (descriptor[0], descriptor[1]);
    ensure(flags & !(BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM) == VERSION_1 | INDEPENDENT_BLOCKS)?;
    ensure(matches!(blocks, 0x40 | 0x50 | 0x60 | 0x70))?;
    Ok((flags, 256 << (2 * (blocks >> 4))))
}

fn ensure(valid: bool) -> Result<(), Failure> {
    if valid { Ok(()) } else { Err(Failure::Invalid) }
}

fn descriptor_checksum(descriptor: &[u8]) -> u8 {
    (xxh32(descriptor) >> 8) as u8
}

/// The frame format's checksum: 32-bit xxHash with seed 0.
fn xxh32(bytes: &[u8]) -> u32 {
    const PRIMES: [u32; 5] = [0x9e37_79b1, 0x85eb_ca77, 0xc2b2_ae3d, 0x27d4_eb2f, 0x1656_67b1];
    let [p1, p2, p3, p4, p5] = PRIMES;
    let mix = |sum: u32, input: u32, by: u32, turn: u32, then: u32| {
        sum.wrapping_add(input.wrapping_mul(by)).rotate_left(turn).wrapping_mul(then)
    };

    let (stripes, rest) = bytes.as_chunks::<16>();
    let mut lanes = [p1.wrapping_add(p2), p2, 0, p1.wrapping_neg()];
    for stripe in stripes {
        for (lane, word) in lanes.iter_mut().zip(stripe.as_chunks().0) {
            *lane = mix(*lane, u32::from_le_bytes(*word), p2, 13, p1);
        }
    }
    let merged = lanes.iter().zip([1, 7, 12, 18]).map(|(lane, turn)| lane.rotate_left(turn)).fold(0, u32::wrapping_add);
    let mut hash = if stripes.is_empty() { p5 } else { merged }.wrapping_add(bytes.len() as u32);

    let (words, rest) = rest.as_chunks();
    hash = words.iter().fold(hash, |hash, word| mix(hash, u32::from_le_bytes(*word), p3, 17, p4));
    hash = rest.iter().fold(hash, |hash, byte| mix(hash, u32::from(*byte), p5, 11, p1));
    hash = (hash ^ (hash >> 15)).wrapping_mul(p2);
    hash = (hash ^ (hash >> 13)).wrapping_mul(p3);
    hash ^ (hash >> 16)
}
