//! The leader's checks of a batch from a client.
//!
//! They run in Kafka's order, since a batch with two faults must get the same error here as there.

use bytes::Bytes;
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};

use super::header::{self, MAGIC};
use super::{
    Attributes, Batch, Builder, Codec, Compression, DECOMPRESSED_BYTES_MAX, Damage, Header, NO_TIMESTAMP, Record,
    RecordErrors, Records, Rejection, Rules,
};

const FIRST_PRODUCE_VERSION_WITH_ZSTD: i16 = 7;

/// Where and when a batch is to be appended.
#[derive(Clone, Copy, Debug)]
pub struct Append<'a> {
    /// Named in error messages.
    pub partition: &'a TopicPartition,
    pub rules: Rules,
    pub base_offset: Offset,
    pub leader_epoch: LeaderEpoch,
    pub wall_ms: i64,
}

/// What Produce checks before it looks for the leader: that the records are exactly one batch, in
/// a form that this version of the request may carry. It reads only the header.
pub fn check_shape(sent: &[u8], produce_version: i16) -> Result<Header, Rejection> {
    let header = sole_header(sent)?;
    if produce_version < FIRST_PRODUCE_VERSION_WITH_ZSTD && header.attributes.codec() == Some(Codec::Zstd) {
        return Err(Rejection::ZstdTooEarly);
    }
    Ok(header)
}

/// Checks a client's batch, and gives the batch to store in its place.
///
/// Unless the topic wants another codec, that is the same bytes under a corrected header. They are
/// copied once if `sent` shares its buffer, and otherwise not at all.
pub fn validate(mut sent: Bytes, append: &Append<'_>) -> Result<Batch, Rejection> {
    let rules = &append.rules;
    let header = sole_header(&sent)?;
    sent.truncate(header.size());
    let batch = Batch { header, bytes: sent };

    require(header.base_offset == Offset(0), "the batch's base offset is not 0")?;
    check_size(&batch, rules)?;
    if !batch.crc_is_valid() {
        return Err(Rejection::Corrupt("the batch's CRC does not match its bytes"));
    }
    let codec = header.attributes.codec().ok_or(super::Unreadable::UnknownCodec)?;
    check_header(&header)?;
    let records = batch.records(DECOMPRESSED_BYTES_MAX)?;
    let found = check_records(&header, &records, append)?;

    if let Some(compression) = rules.compression.filter(|wanted| wanted.codec != codec) {
        let rebuilt = rebuild(&header, &records, compression, append)?;
        check_size(&rebuilt, rules)?;
        return Ok(rebuilt);
    }
    if codec != Codec::None && !found.offsets_in_order {
        return Err(Rejection::Undecodable("the offsets in a compressed batch do not count up from 0"));
    }
    drop(records); // It may share the batch's bytes, which would force a copy.
    Ok(batch.with_header(Header {
        base_offset: append.base_offset,
        leader_epoch: Some(append.leader_epoch),
        attributes: header.attributes.with(Attributes::LOG_APPEND_TIME, rules.log_append_time),
        max_timestamp: if rules.log_append_time { append.wall_ms } else { found.max_timestamp },
        ..header
    }))
}

/// The header of the only batch in `sent`. Stray bytes after it, short of another batch, are ignored.
fn sole_header(sent: &[u8]) -> Result<Header, Rejection> {
    let (size, magic) = whole_batch(sent)?.ok_or(Rejection::Invalid("there is no whole batch"))?;
    require(magic == MAGIC, "the batch is in a format older than v2")?;
    require(whole_batch(&sent[size..])?.is_none(), "there is more than one batch")?;
    Header::parse(sent).map_err(|_| Rejection::Corrupt("the batch is shorter than its header"))
}

/// The size and magic of the batch, in any of Kafka's formats, that `bytes` begins with.
fn whole_batch(bytes: &[u8]) -> Result<Option<(usize, i8)>, Rejection> {
    match header::size_and_magic(bytes) {
        Ok((size, magic @ 0..=MAGIC)) => Ok((size <= bytes.len()).then_some((size, magic))),
        Err(Damage::Truncated { .. }) => Ok(None),
        Ok(_) | Err(_) => Err(Rejection::Corrupt("the length or magic is that of no batch")),
    }
}

fn check_size(batch: &Batch, rules: &Rules) -> Result<(), Rejection> {
    let (size, limit) = (batch.header.size(), rules.max_message_bytes);
    if size > limit { Err(Rejection::TooLarge { size, limit }) } else { Ok(()) }
}

fn check_header(header: &Header) -> Result<(), Rejection> {
    require(header.record_count > 0, "the batch has no records")?;
    require(header.last_offset_delta == header.record_count - 1, "the batch's offsets and record count disagree")?;
    require(!header.attributes.is_control(), "clients may not write control batches")?;
    require(header.producer_id.is_none() || header.base_sequence >= 0, "the batch has a producer id but no sequence")
}

/// What a pass over acceptable records found.
struct Found {
    max_timestamp: i64,
    offsets_in_order: bool,
}

fn check_records(header: &Header, records: &Records, append: &Append<'_>) -> Result<Found, Rejection> {
    let Append { partition, rules, wall_ms, .. } = *append;
    let compressed = header.attributes.codec() != Some(Codec::None);
    let mut found = Found { max_timestamp: NO_TIMESTAMP, offsets_in_order: true };
    let mut errors = RecordErrors::default();
    let mut bad_timestamp = false;

    for (record, index) in records.iter().zip(0..) {
        let record = record?;
        let fits = !compressed || record.size <= rules.max_decompressed_message_bytes;
        require(fits, "a record is larger than max.decompressed.message.bytes")?;
        found.max_timestamp = found.max_timestamp.max(record.timestamp);
        found.offsets_in_order &= record.offset == Offset(index.into());

        if rules.keys_required && record.key.is_none() {
            errors.add(index, || {
                format!("Compacted topic cannot accept message without key in topic partition {partition}")
            });
        } else if !rules.log_append_time && record.timestamp != NO_TIMESTAMP {
            if !rules.allows_timestamp(record.timestamp, wall_ms) {
                bad_timestamp = true;
                errors.add(index, || out_of_range(&record, append));
            }
        } else if header.attributes.is_log_append_time() {
            bad_timestamp = true;
            errors.add(index, || claims_append_time(&record));
        }
    }
    match (errors.is_empty(), bad_timestamp) {
        (true, _) => Ok(found),
        (false, true) => Err(Rejection::InvalidTimestamps(errors)),
        (false, false) => Err(Rejection::MissingKeys(errors)),
    }
}

fn out_of_range(record: &Record<'_>, append: &Append<'_>) -> String {
    // Wrapping, because Kafka prints what its own sums wrap to.
    let earliest = append.wall_ms.wrapping_sub(append.rules.timestamp_before_max_ms);
    let latest = append.wall_ms.wrapping_add(append.rules.timestamp_after_max_ms);
    format!(
        "Timestamp {} of message with offset {} is out of range. The timestamp should be within [{earliest}, {latest}]",
        record.timestamp, record.offset
    )
}

fn claims_append_time(record: &Record<'_>) -> String {
    let [key, value] = [record.key, record.value].map(|bytes| bytes.map_or(0, <[u8]>::len));
    format!(
        "Invalid timestamp type in message DefaultRecord(offset={}, timestamp={}, key={key} bytes, value={value} \
         bytes). Producer should not set timestamp type to LogAppendTime.",
        record.offset, record.timestamp
    )
}

fn rebuild(
    header: &Header,
    records: &Records,
    compression: Compression,
    append: &Append<'_>,
) -> Result<Batch, Rejection> {
    let mut builder = Builder::for_producer_of(header)
        .at(append.base_offset, append.leader_epoch)
        .compression(compression)
        .log_append_time(append.rules.log_append_time.then_some(append.wall_ms));
    for record in records.iter() {
        builder.copy(&record?);
    }
    Ok(builder.finish())
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Rejection> {
    if holds { Ok(()) } else { Err(Rejection::Invalid(otherwise)) }
}
