//! Writing and reading records, on either host.

use tercet_admin::{
    Acks, Client, ConsumedRecord, Consumer, ConsumerConfig, Delivery, Error, Producer, ProducerConfig, Record, Start,
};
use tercet_ids::TopicPartition;

use super::{PATIENCE, VirtualCluster};

/// One attempt at one record, so that the broker's first answer is the outcome.
pub async fn write_once(client: &Client, partition: &str, acks: Acks, value: &str) -> Result<Delivery, Error> {
    let TopicPartition { topic, partition } = partition.parse().unwrap();
    let config = ProducerConfig { acks, idempotent: false, retries: false, ..ProducerConfig::default() };
    let record = Record { partition: Some(partition), ..Record::new(value.to_owned()) };
    Producer::new(client, config).send(&topic, record).await
}

/// `records` are words such as `k=v`, or `k=` for a tombstone, and each gets a batch.
pub async fn write_keyed(cluster: &VirtualCluster, topic: &str, records: &str) {
    let mut producer = Producer::new(&cluster.client(), ProducerConfig::default());
    for (key, value) in records.split(' ').map(|record| record.split_once('=').unwrap()) {
        let (key, value) = (Some(key.to_owned().into()), (!value.is_empty()).then(|| value.to_owned().into()));
        producer.send(topic, Record { key, value, ..Record::new("") }).await.unwrap();
    }
}

/// Every record of a partition such as `orders-0`, up to its high watermark.
pub async fn read_all(client: &Client, partition: &str) -> Vec<ConsumedRecord> {
    let partition: TopicPartition = partition.parse().unwrap();
    let fetch_wait = std::time::Duration::from_millis(20);
    let mut consumer = Consumer::new(client, ConsumerConfig { fetch_wait, ..ConsumerConfig::default() });
    consumer.assign(partition.clone(), Start::Earliest);
    let (deadline, mut records) = (client.host().now() + PATIENCE, Vec::new());
    while consumer.high_watermark(&partition).is_none_or(|end| consumer.position(&partition) < Some(end)) {
        assert!(client.host().now() < deadline, "cannot read {partition}: {:?}", consumer.last_error());
        records.extend(consumer.poll(fetch_wait).await.unwrap());
    }
    records
}

/// Each record as `OFFSET KEY=VALUE`.
pub fn texts(records: Vec<ConsumedRecord>) -> Vec<String> {
    let text = |bytes: Option<bytes::Bytes>| bytes.map_or("null".to_owned(), |bytes| bytes.escape_ascii().to_string());
    records.into_iter().map(|record| format!("{} {}={}", record.offset, text(record.key), text(record.value))).collect()
}
