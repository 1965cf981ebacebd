//! `find-hanging`: the old, open transactions of some partitions that no coordinator has open.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::TransactionalIdNotFound;
use tercet_ids::{BrokerId, TopicPartition};

use super::{BROKER_ID, MAX_TIMEOUT, PARTITION, TOPIC, failed, or_none, tabbed};
use crate::tools::failure::Failure;
use crate::tools::options::Options;
use crate::{ActiveProducer, Client, Error, TransactionFilter};

const MINUTE_MS: i64 = 60_000;
const HEADINGS: [&str; 8] = [
    "Topic",
    "Partition",
    "ProducerId",
    "ProducerEpoch",
    "CoordinatorEpoch",
    "StartOffset",
    "LastTimestamp",
    "Duration(min)",
];

type Open = Vec<(TopicPartition, ActiveProducer)>;

pub(super) async fn find(options: &Options, client: &Client) -> Result<String, Failure> {
    let (topic, number, broker) = (options.value(TOPIC)?, options.parsed(PARTITION)?, options.parsed(BROKER_ID)?);
    let age_min_ms = i64::from(options.parsed::<i32>(MAX_TIMEOUT)?.unwrap_or(15)) * MINUTE_MS;
    let partitions = match (topic, number, broker) {
        (None, _, None) => return Err(Failure::Usage("find-hanging needs --topic or --broker-id".to_owned())),
        (None, Some(_), _) => return Err(Failure::Usage("--partition needs --topic".to_owned())),
        (Some(topic), Some(number), _) => vec![TopicPartition::new(topic, number)],
        _ => partitions(client, topic, broker).await.map_err(failed("describe topics".to_owned()))?,
    };
    let age_ms = |producer: &ActiveProducer| client.host().wall_ms().saturating_sub(producer.last_timestamp);
    let mut open = open_in(client, &partitions, broker).await.map_err(failed("describe producers".to_owned()))?;
    open.retain(|(_, producer)| age_ms(producer) > age_min_ms);
    let hanging = unknown_to_coordinators(client, open).await.map_err(failed("describe transactions".to_owned()))?;
    let row = |(name, it): (TopicPartition, ActiveProducer)| {
        [
            name.topic,
            name.partition.to_string(),
            it.id.to_string(),
            it.epoch.to_string(),
            it.coordinator_epoch.to_string(),
            or_none(it.transaction_start),
            it.last_timestamp.to_string(),
            (age_ms(&it) / MINUTE_MS).to_string(),
        ]
    };
    Ok(tabbed(HEADINGS, hanging.into_iter().map(row)))
}

async fn partitions(
    client: &Client,
    topic: Option<&str>,
    broker: Option<BrokerId>,
) -> Result<Vec<TopicPartition>, Error> {
    let metadata = client.metadata(topic.as_ref().map(std::slice::from_ref)).await?;
    topic.map(|topic| metadata.topic(topic)).transpose()?;
    let all = metadata.topics.values().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)));
    let held = all.filter(|(_, it)| broker.is_none_or(|broker| it.replicas.contains(&broker)));
    Ok(held.map(|(topic, it)| TopicPartition::new(&topic.name, it.partition)).collect())
}

async fn open_in(client: &Client, partitions: &[TopicPartition], broker: Option<BrokerId>) -> Result<Open, Error> {
    let mut open = Open::new();
    for (name, producers) in client.describe_producers(partitions, broker).await? {
        open.extend(producers?.into_iter().filter(|it| it.transaction_start.is_some()).map(|it| (name.clone(), it)));
    }
    Ok(open)
}

async fn unknown_to_coordinators(client: &Client, mut open: Open) -> Result<Open, Error> {
    if open.is_empty() {
        return Ok(open);
    }
    let producer_ids = open.iter().map(|(_, producer)| producer.id).collect();
    let mut known = BTreeMap::new();
    for listed in client.list_transactions(&TransactionFilter { producer_ids, ..Default::default() }).await? {
        match client.describe_transaction(&listed.transactional_id).await {
            Err(error) if error.is(TransactionalIdNotFound) => {}
            described => drop(known.insert(listed.producer_id, described?.partitions)),
        }
    }
    open.retain(|(name, producer)| !known.get(&producer.id).is_some_and(|partitions| partitions.contains(name)));
    Ok(open)
}
