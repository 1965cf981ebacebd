//! Fetch requests, and the records in their responses.

use std::collections::BTreeMap;

use bytes::Bytes;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, ProducerId, TopicPartition};
use tercet_records::{AbortFilter, Batch, Batches, DECOMPRESSED_BYTES_MAX, Damage};

use super::{ConsumedRecord, ConsumerConfig};
use crate::client::{Outcomes, by_topic, millis};
use crate::{Client, Error};

/// The last version that names topics. Later ones take ids.
const VERSION_MAX: i16 = 12;
const RESPONSE_BYTES_MAX: i32 = 50 << 20;

pub(super) struct Wanted {
    pub offset: Offset,
    pub leader_epoch: Option<LeaderEpoch>,
    /// Of the batch before `offset`, if it was read.
    pub last_epoch: Option<LeaderEpoch>,
}

pub(super) struct Fetched {
    pub records: Vec<ConsumedRecord>,
    pub next_offset: Offset,
    /// Of the batch before `next_offset`, if that is news.
    pub last_epoch: Option<LeaderEpoch>,
    pub high_watermark: Option<Offset>,
}

impl Fetched {
    pub fn nothing(next_offset: Offset) -> Self {
        Self { records: Vec::new(), next_offset, last_epoch: None, high_watermark: None }
    }
}

pub(super) async fn fetch(
    client: &Client,
    broker: BrokerId,
    wanted: &BTreeMap<TopicPartition, Wanted>,
    config: &ConsumerConfig,
) -> Result<Outcomes<Fetched>, Error> {
    let entry = |partition, wanted: &Wanted| {
        FetchPartition::default()
            .with_partition(partition)
            .with_current_leader_epoch(LeaderEpoch::to_wire(wanted.leader_epoch))
            .with_fetch_offset(wanted.offset.0)
            .with_partition_max_bytes(config.partition_bytes_max)
    };
    let topics =
        by_topic(wanted, entry, |name, partitions| FetchTopic::default().with_topic(name).with_partitions(partitions));
    let request = FetchRequest::default()
        .with_max_wait_ms(millis(config.fetch_wait.min(client.config().request_timeout)).max(1))
        .with_min_bytes(1)
        .with_isolation_level(config.read_committed.into())
        .with_max_bytes(RESPONSE_BYTES_MAX)
        .with_topics(topics);

    let response = client.send_at_most(broker, &request, VERSION_MAX).await?;
    Error::check(response.error_code, None)?;
    let mut outcomes = Outcomes::new();
    for topic in response.responses {
        for data in topic.partitions {
            let partition = TopicPartition::new(topic.topic.as_str(), data.partition_index);
            let Some(wanted) = wanted.get(&partition) else { continue };
            let outcome = Error::check(data.error_code, None).and_then(|()| {
                let listed = data.aborted_transactions.iter().flatten();
                let aborted =
                    AbortFilter::new(listed.map(|it| (Offset(it.first_offset), ProducerId(it.producer_id.0))));
                let fetched = decode(&partition, data.records.unwrap_or_default(), wanted.offset, aborted)?;
                Ok(Fetched { high_watermark: Offset::from_wire(data.high_watermark), ..fetched })
            });
            outcomes.insert(partition, outcome);
        }
    }
    Ok(outcomes)
}

/// All of them, whatever became of their transactions. Damage anywhere is an error.
pub(crate) fn records_in(partition: &TopicPartition, bytes: Bytes) -> Result<Vec<ConsumedRecord>, Error> {
    let mut records = Vec::new();
    for batch in Batches::new(bytes) {
        let offset = batch.header().base_offset;
        let unreadable = |cause| Error::Unreadable { partition: partition.clone(), offset, cause };
        records.extend(records_of(partition, &batch, offset).map_err(unreadable)?);
    }
    Ok(records)
}

/// The records from `from` on, and where to fetch next. Damage is reported once it is all that is left.
fn decode(partition: &TopicPartition, bytes: Bytes, from: Offset, mut aborted: AbortFilter) -> Result<Fetched, Error> {
    let (mut records, mut next_offset, mut last_epoch) = (Vec::new(), from, None);
    let mut batches = Batches::new(bytes);
    let cause = loop {
        let Some(batch) = batches.next() else {
            // A broker may cut the last batch short to keep within the size that was asked for.
            let damage = batches.damage().filter(|damage| !matches!(damage, Damage::Truncated { .. }));
            break damage.map(|damage| damage.to_string());
        };
        match records_of(partition, &batch, next_offset) {
            Ok(_) if aborted.includes(batch.header()) => {}
            Ok(decoded) => records.extend(decoded),
            Err(cause) => break Some(cause),
        }
        // Past the batch and not just its last record, which compaction may have removed.
        next_offset = next_offset.max(batch.header().next_offset());
        last_epoch = batch.header().leader_epoch;
    };
    match cause {
        Some(cause) if next_offset == from => {
            Err(Error::Unreadable { partition: partition.clone(), offset: from, cause })
        }
        _ => Ok(Fetched { records, next_offset, last_epoch, high_watermark: None }),
    }
}

fn records_of(partition: &TopicPartition, batch: &Batch, from: Offset) -> Result<Vec<ConsumedRecord>, String> {
    if !batch.crc_is_valid() {
        return Err("the batch fails its CRC".to_owned());
    }
    let header = batch.header();
    if header.attributes.is_control() {
        return Ok(Vec::new());
    }
    let mut records = Vec::new();
    for record in batch.records(DECOMPRESSED_BYTES_MAX).map_err(|error| error.to_string())?.iter() {
        let record = record.map_err(|error| error.to_string())?;
        if record.offset >= from {
            let copy = Bytes::copy_from_slice;
            records.push(ConsumedRecord {
                partition: partition.clone(),
                offset: record.offset,
                leader_epoch: header.leader_epoch,
                timestamp: header.log_append_time().unwrap_or(record.timestamp),
                is_log_append_time: header.attributes.is_log_append_time(),
                key: record.key.map(copy),
                value: record.value.map(copy),
                headers: record.headers().map(|header| (copy(header.key), header.value.map(copy))).collect(),
                deliveries: None,
            });
        }
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use tercet_records::{Builder, NewRecord};

    use super::*;

    fn check(bytes: &[u8], from: i64) -> Result<(Vec<i64>, i64), Error> {
        let Fetched { records, next_offset: next, .. } =
            decode(&TopicPartition::new("t", 0), Bytes::copy_from_slice(bytes), Offset(from), AbortFilter::default())?;
        Ok((records.iter().map(|record| record.offset.0).collect(), next.0))
    }

    #[test]
    fn records_before_the_position_and_after_damage_are_left_out() {
        let batch = |base| {
            let mut builder = Builder::new().at(Offset(base), LeaderEpoch(0));
            builder.push(NewRecord::default()).push(NewRecord::default());
            builder.finish().into_bytes()
        };
        let mut bytes = [batch(0), batch(2)].concat();
        assert_eq!(check(&bytes, 1), Ok((vec![1, 2, 3], 4)));
        assert_eq!(check(&bytes[..bytes.len() - 1], 0), Ok((vec![0, 1], 2)));
        *bytes.last_mut().unwrap() ^= 1;
        assert_eq!(check(&bytes, 0), Ok((vec![0, 1], 2)));
        assert!(matches!(check(&bytes, 2), Err(Error::Unreadable { .. })));
    }
}
