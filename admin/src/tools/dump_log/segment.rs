//! A `.log`: a line for each batch, and on request for each record.

use bytes::Buf;
use tercet_ids::{LeaderEpoch, ProducerId};
use tercet_records::{Batch, DECOMPRESSED_BYTES_MAX, Damage, Header, Record, Unreadable};

use super::source::{self, Source};
use super::{Detail, Out};
use crate::Codec;
use crate::tools::failure::Failure;
use crate::tools::internal_records::{self, Decoded, Schema};

const MAGIC_AT: u64 = 16;

pub async fn dump(log: &Source, detail: &Detail, out: &mut Out<'_>) -> Result<(), Failure> {
    if log.size == 0 {
        return out.note(log.stopped(0, "the file is empty")).await;
    }
    let end = detail.bytes_max.map_or(log.size, |limit| limit.min(log.size));
    let mut position = 0;
    while position < end {
        let header = match log.header(position, end)? {
            Ok(header) => header,
            Err(Damage::Truncated { .. }) if end < log.size => break,
            Err(damage @ Damage::Truncated { .. }) => {
                if detail.bytes_max.is_none() {
                    out.line(format!(
                        "Found {} invalid bytes at the end of {}",
                        end - position,
                        source::name(&log.path)
                    ))
                    .await?;
                }
                // Kafka's tool goes by the length alone, and so takes any text for a torn batch.
                let foreign = log.read(position + MAGIC_AT, 1)?.first().copied().filter(|&magic| magic > 2);
                let damage = foreign.map_or(damage, |magic| Damage::Magic(magic.cast_signed()));
                return out.note(log.stopped(position, damage)).await;
            }
            Err(damage) => return Err(log.failure(position, damage)),
        };
        let batch = Batch::parse(log.read(position, header.size())?).map_err(|damage| log.failure(position, damage))?;
        let codec = header.attributes.codec().ok_or_else(|| log.failure(position, Unreadable::UnknownCodec))?;
        let is_valid = batch.crc_is_valid();
        out.line(batch_line(&header, position, codec, is_valid)).await?;
        if !is_valid {
            out.note(format!("{}: the batch at byte {position} fails its CRC.", log.path)).await?;
        }
        if detail.records {
            let records = batch.records(DECOMPRESSED_BYTES_MAX).map_err(|error| log.failure(position, error))?;
            for record in records.iter() {
                let record = record.map_err(|error| log.failure(position, error))?;
                let decoded = (detail.schemas.filter(|_| !header.attributes.is_control()))
                    .map(|schemas| decode(schemas, &record).map_err(|error| log.failure(position, error)));
                out.line(record_line(&header, &record, decoded.transpose()?, detail)).await?;
            }
        }
        position += header.size() as u64;
    }
    Ok(())
}

fn decode(schemas: &[Schema], record: &Record<'_>) -> Result<String, String> {
    let offset = record.offset;
    let mut key = record.key.ok_or_else(|| format!("record {offset} has no key, so it is not a coordinator's"))?;
    Ok(match internal_records::decode(schemas, key, record.value, true) {
        Ok(Some(Decoded { kind, key, value })) => {
            let value = value.map(|(version, data)| format!(r#"{{"version":"{version}","data":{data}}}"#));
            format!(r#" key: {{"type":"{kind}","data":{key}}} payload: {}"#, value.as_deref().unwrap_or("<DELETE>"))
        }
        Ok(None) => format!(" key: Unknown record type {} at offset {offset}, skipping.", key.get_i16()),
        Err(error) => format!(" key: Error at offset {offset}, skipping. Could not read the record: {error}"),
    })
}

fn batch_line(header: &Header, position: u64, codec: Codec, is_valid: bool) -> String {
    let Header { base_offset, record_count, base_sequence, producer_epoch, max_timestamp, crc, attributes, .. } =
        header;
    format!(
        "baseOffset: {base_offset} lastOffset: {} count: {record_count} baseSequence: {base_sequence} lastSequence: {} \
         producerId: {} producerEpoch: {producer_epoch} partitionLeaderEpoch: {} isTransactional: {} isControl: {} \
         deleteHorizonMs: {} position: {position} {}: {max_timestamp} size: {} magic: 2 compresscodec: {} crc: {crc} \
         isvalid: {is_valid}",
        header.last_offset(),
        header.last_sequence(),
        ProducerId::to_wire(header.producer_id),
        LeaderEpoch::to_wire(header.leader_epoch),
        attributes.is_transactional(),
        attributes.is_control(),
        optional_long(header.delete_horizon()),
        timestamp_type(header),
        header.size(),
        codec.name(),
    )
}

fn record_line(header: &Header, record: &Record<'_>, decoded: Option<String>, detail: &Detail) -> String {
    let (is_control, text) = (header.attributes.is_control(), String::from_utf8_lossy);
    let mut line = String::new();
    if detail.record_metadata {
        let size = |bytes: Option<&[u8]>| bytes.map_or(-1, |bytes| bytes.len() as i64);
        line += &format!(
            " offset: {} {}: {} keySize: {} valueSize: {} sequence: {} headerKeys: [{}]",
            record.offset,
            timestamp_type(header),
            record.timestamp,
            size(record.key),
            size(record.value),
            header.sequence_at((record.offset - header.base_offset) as i32),
            Vec::from_iter(record.headers().map(|header| text(header.key))).join(","),
        );
        line.extend(is_control.then(|| control(record)).flatten());
    }
    if let Some(decoded) = decoded {
        line += &decoded;
    } else if detail.contents && !is_control {
        line.extend(record.key.map(|key| format!(" key: {}", text(key))));
        line.extend(record.value.map(|value| format!(" payload: {}", text(value))));
    }
    if line.is_empty() { line } else { format!("|{line}") }
}

/// The key is a version and a type. A transaction marker's value is a version and the coordinator's epoch.
fn control(record: &Record<'_>) -> Option<String> {
    let marker = match record.key?.get(2..)?.try_get_i16().ok()? {
        0 => "ABORT",
        1 => "COMMIT",
        other => return Some(format!(" controlType: UNKNOWN({other})")),
    };
    Some(format!(" endTxnMarker: {marker} coordinatorEpoch: {}", record.value?.get(2..)?.try_get_i32().ok()?))
}

fn timestamp_type(header: &Header) -> &'static str {
    if header.attributes.is_log_append_time() { "LogAppendTime" } else { "CreateTime" }
}

pub fn optional_long(value: Option<i64>) -> String {
    value.map_or_else(|| "OptionalLong.empty".to_owned(), |value| format!("OptionalLong[{value}]"))
}
