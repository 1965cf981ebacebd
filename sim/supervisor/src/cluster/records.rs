//! Writing and reading records for a caller that has no Kafka client.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use tercet_admin::{ConsumedRecord, Consumer, ConsumerConfig, Producer, ProducerConfig, Record, Start};
use tercet_api::{
    Error, ErrorKind, Header, NewRecord, Produce, Produced, RecordList, RecordPosition, RecordsQuery, Serve,
    StoredRecord, text_or_base64,
};
use tercet_ids::{Offset, TopicPartition};
use tercet_text::{counted, units};

use super::Cluster;
use super::wait::limit;

const READ_RECORDS_MAX: usize = 1_000_000;
const READ_BYTES_MAX: usize = 64 << 20;
/// A poll does not return for markers alone, so the positions are looked at this often.
const POLL: Duration = Duration::from_millis(20);
/// Reading what is there already is not cut short by a timeout that is meant for waiting.
const READ_LIMIT_MIN: Duration = Duration::from_secs(15);

impl Serve<Produce> for Cluster {
    async fn serve(&self, Produce { topic, records }: Produce) -> Result<Produced, Error> {
        let survey = self.survey().await;
        survey.topic(&topic)?;
        for number in records.iter().filter_map(|record| record.partition) {
            survey.partition(&TopicPartition::new(&topic, number))?;
        }
        Ok(Produced { positions: self.write(&topic, &records).await? })
    }
}

impl Serve<RecordsQuery> for Cluster {
    async fn serve(&self, query: RecordsQuery) -> Result<RecordList, Error> {
        let (began, limit) = (self.host().now(), limit(query.timeout_ms)?);
        let readable = self.readable(&query, limit).await?;
        let config =
            ConsumerConfig { read_committed: !query.uncommitted, reset: Some(Start::Earliest), ..Default::default() };
        let mut consumer = Consumer::new(&self.client(), config);
        readable.iter().for_each(|(name, offsets)| consumer.assign(name.clone(), Start::At(offsets.start)));

        let (topic, wanted) = (&query.topic, query.count.unwrap_or(0));
        let (mut records, mut bytes) = (Vec::new(), 0);
        loop {
            let is_level = readable.iter().all(|(name, offsets)| consumer.position(name) >= Some(offsets.end));
            if is_level && records.len() >= wanted {
                break;
            }
            if self.host().now() - began >= if is_level { limit } else { limit.max(READ_LIMIT_MIN) } {
                let goal = if is_level { counted(wanted as u64, "record") } else { "the end".to_owned() };
                let message = format!("timed out after {} waiting for {goal} of {topic}", units::span(limit));
                let found = format!("{} could be read", counted(records.len() as u64, "record"));
                let last_state = [found].into_iter().chain(consumer.last_error().map(ToString::to_string)).collect();
                return Err(Error { last_state, ..Error::new(ErrorKind::TimedOut, message) });
            }
            let polled = Box::pin(consumer.poll(POLL)).await;
            let polled = polled.map_err(|error| Error::unavailable(format!("cannot read {topic}: {error}")))?;
            bytes += polled.iter().map(size).sum::<usize>();
            records.extend(polled.into_iter().map(stored));
            if records.len() > READ_RECORDS_MAX || bytes > READ_BYTES_MAX {
                let most = format!("{READ_RECORDS_MAX} records or {}", units::size(READ_BYTES_MAX as u64));
                let message =
                    format!("{topic} has more than {most}; name a partition and an offset, or use a consumer");
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
        }
        records.sort_by_key(|record| (record.partition, record.offset));
        Ok(RecordList { records })
    }
}

impl Cluster {
    /// With acks=all and idempotence.
    pub(super) async fn write(&self, topic: &str, records: &[NewRecord]) -> Result<Vec<RecordPosition>, Error> {
        let now_ms = self.host().wall_ms();
        let records = Vec::from_iter(records.iter().cloned().map(|it| Record {
            partition: it.partition,
            key: it.key,
            value: it.value,
            headers: it.headers.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            timestamp: it.timestamp.map(|when| when.wall_ms(now_ms)),
        }));
        let mut producer =
            Producer::new(&self.client(), ProducerConfig { auto_create_topics: false, ..Default::default() });
        let outcomes = Box::pin(producer.send_all(topic, &records)).await;
        let written = outcomes.iter().filter(|outcome| outcome.is_ok()).count();
        let position = |(outcome, number): (Result<tercet_admin::Delivery, tercet_admin::Error>, usize)| match outcome {
            Ok(it) => Ok(RecordPosition { partition: it.partition, offset: Offset::to_wire(it.offset) }),
            Err(error) => Err(Error::unavailable(format!(
                "cannot write record {number} to {topic}, and {written} of {} are written: {error}",
                records.len()
            ))),
        };
        outcomes.into_iter().zip(1..).map(position).collect()
    }

    /// The offsets that a consumer could read now.
    async fn readable(
        &self,
        query: &RecordsQuery,
        limit: Duration,
    ) -> Result<BTreeMap<TopicPartition, Range<Offset>>, Error> {
        if query.from.is_some() && query.partition.is_none() {
            return Err(Error::invalid("an offset is of one partition; name that too"));
        }
        let from = Offset(query.from.unwrap_or(0).try_into().unwrap_or(i64::MAX));
        let look = || async {
            let survey = self.survey().await;
            let topic = survey.topic(&query.topic)?;
            query.partition.map(|number| survey.partition(&TopicPartition::new(&topic.name, number))).transpose()?;
            let views = self.replica_views(&self.answering_brokers(&survey), Some(&topic.name)).await;
            let mut readable = BTreeMap::new();
            for (number, state) in topic.numbered().filter(|(it, _)| query.partition.is_none_or(|only| only == *it)) {
                let name = TopicPartition::new(&topic.name, number);
                let log = state.leader.and_then(|leader| views.get(&(leader, name.clone())));
                let Some(log) = log.filter(|log| log.is_leader && !log.high_watermark_may_trail) else {
                    return Ok(Err(vec![format!("no leader answers for {name}")]));
                };
                if from > log.high_watermark {
                    return Ok(Err(vec![format!("{name} ends at offset {}", log.high_watermark)]));
                }
                let end = if query.uncommitted { log.high_watermark } else { log.last_stable_offset };
                readable.insert(name, from.max(log.log_start)..end);
            }
            Ok(Ok(readable))
        };
        self.keep_looking(&format!("the records of {}", query.topic), limit, look).await
    }
}

fn size(record: &ConsumedRecord) -> usize {
    let headers = record.headers.iter().flat_map(|(name, value)| value.iter().chain([name]));
    record.key.iter().chain(&record.value).chain(headers).map(|bytes| bytes.len()).sum()
}

fn stored(record: ConsumedRecord) -> StoredRecord {
    let ((key, key_base64), (value, value_base64)) = (text_or_base64(record.key), text_or_base64(record.value));
    let headers =
        record.headers.into_iter().map(|(name, value)| Header::new(String::from_utf8_lossy(&name).into(), value));
    let (partition, offset, timestamp) = (record.partition.partition, record.offset.0, record.timestamp);
    StoredRecord { partition, offset, timestamp, key, key_base64, value, value_base64, headers: headers.collect() }
}
