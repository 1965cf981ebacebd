//! What a partition keeps about producers: a `.snapshot` of their state, and a `.txnindex` of what they aborted.

use bytes::Buf;

use super::Out;
use super::segment::optional_long;
use super::source::Source;
use crate::tools::failure::Failure;

/// A version, a CRC of the rest, and a count.
const SNAPSHOT_HEAD_BYTES: usize = 10;
const CRC_FROM: usize = 6;
const PRODUCER_BYTES: usize = 46;
const ABORTED_BYTES: usize = 34;
const FILE_BYTES_MAX: usize = 256 << 20;

/// One CRC covers all of a snapshot, so of a damaged one nothing is printed.
pub async fn dump_snapshot(file: &Source, out: &mut Out<'_>) -> Result<(), Failure> {
    let bytes = file.read(0, FILE_BYTES_MAX)?;
    match producers(&bytes) {
        Ok(producers) => {
            for producer in producers {
                out.line(producer_line(producer)).await?;
            }
            Ok(())
        }
        Err((at, why)) => out.note(file.stopped(at as u64, why)).await,
    }
}

fn producers(bytes: &[u8]) -> Result<&[[u8; PRODUCER_BYTES]], (usize, String)> {
    let (mut head, body) =
        bytes.split_at_checked(SNAPSHOT_HEAD_BYTES).ok_or((0, "it is too short for a snapshot".to_owned()))?;
    let (version, crc, count) = (head.get_i16(), head.get_u32(), head.get_u32() as usize);
    let whole = body.as_chunks().0;
    if version != 1 {
        return Err((0, format!("the snapshot has version {version}, not 1")));
    }
    let cut_short = || {
        (SNAPSHOT_HEAD_BYTES + whole.len() * PRODUCER_BYTES, format!("it holds {} of {count} producers", whole.len()))
    };
    let producers = whole.get(..count).ok_or_else(cut_short)?;
    if crc32c::crc32c(&bytes[CRC_FROM..]) != crc {
        return Err((CRC_FROM, "the rest of the snapshot fails its CRC".to_owned()));
    }
    Ok(producers)
}

fn producer_line(entry: &[u8; PRODUCER_BYTES]) -> String {
    let mut entry = &entry[..];
    let (id, epoch, last_sequence, last_offset) = (entry.get_i64(), entry.get_i16(), entry.get_i32(), entry.get_i64());
    let (delta, timestamp, coordinator_epoch) = (entry.get_i32(), entry.get_i64(), entry.get_i32());
    let transaction = optional_long(Some(entry.get_i64()).filter(|&first_offset| first_offset != -1));
    let mut line = format!(
        "producerId: {id} producerEpoch: {epoch} coordinatorEpoch: {coordinator_epoch} currentTxnFirstOffset: \
         {transaction} lastTimestamp: {timestamp}"
    );
    if last_offset >= 0 {
        let first_sequence = last_sequence.wrapping_sub(delta) & i32::MAX;
        line += &format!(
            " firstSequence: {first_sequence} lastSequence: {last_sequence} lastOffset: {last_offset} \
             offsetDelta: {delta} timestamp: {timestamp}"
        );
    }
    line
}

pub async fn dump_aborted(file: &Source, out: &mut Out<'_>) -> Result<(), Failure> {
    let bytes = file.read(0, FILE_BYTES_MAX)?;
    let (entries, rest) = bytes.as_chunks::<ABORTED_BYTES>();
    for (entry, at) in entries.iter().zip((0..).step_by(ABORTED_BYTES)) {
        let mut entry = &entry[..];
        let version = entry.get_i16();
        if version != 0 {
            return Err(file.failure(at, format!("the entry has version {version}, not 0")));
        }
        let [id, first, last, stable] = [(); 4].map(|()| entry.get_i64());
        out.line(format!(
            "version: 0 producerId: {id} firstOffset: {first} lastOffset: {last} lastStableOffset: {stable}"
        ))
        .await?;
    }
    if rest.is_empty() {
        return Ok(());
    }
    out.note(file.stopped((bytes.len() - rest.len()) as u64, "the last entry is cut short")).await
}
