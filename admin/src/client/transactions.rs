//! Looking at transactions, and ending them from outside.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::describe_producers_response::ProducerState;
use kafka_protocol::messages::write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};
use kafka_protocol::messages::{
    DescribeProducersRequest, DescribeTransactionsRequest, InitProducerIdRequest, ListTransactionsRequest,
    WriteTxnMarkersRequest,
};
use tercet_ids::{BrokerId, Offset, ProducerEpoch, ProducerId, TopicPartition};
use tercet_records::{Marker, Outcome};

use super::{Client, Coordinator, Outcomes, by_topic, topic_name};
use crate::Error;

#[derive(Clone, Debug, Default)]
pub struct TransactionFilter {
    /// All, if empty.
    pub producer_ids: BTreeSet<ProducerId>,
    pub older_than_ms: Option<i64>,
    pub id_pattern: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionListing {
    pub transactional_id: String,
    pub coordinator: BrokerId,
    pub producer_id: ProducerId,
    pub state: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionDescription {
    pub coordinator: BrokerId,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub state: String,
    pub timeout_ms: i32,
    pub started_ms: Option<i64>,
    pub partitions: BTreeSet<TopicPartition>,
}

/// What a replica remembers of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
    /// -1 before its first marker.
    pub coordinator_epoch: i32,
    pub last_sequence: i32,
    pub last_timestamp: i64,
    pub transaction_start: Option<Offset>,
}

impl Client {
    /// Those of every live broker.
    pub async fn list_transactions(&self, filter: &TransactionFilter) -> Result<Vec<TransactionListing>, Error> {
        let request = &ListTransactionsRequest::default()
            .with_producer_id_filters(filter.producer_ids.iter().map(|id| id.0.into()).collect())
            .with_duration_filter(filter.older_than_ms.unwrap_or(-1))
            .with_transactional_id_pattern(filter.id_pattern.clone().map(Into::into));
        let ask = |coordinator: BrokerId| async move {
            let response = self.send(coordinator, request).await?;
            Error::check(response.error_code, None)?;
            let listed = response.transaction_states.into_iter().map(|it| TransactionListing {
                transactional_id: it.transactional_id.to_string(),
                coordinator,
                producer_id: ProducerId(it.producer_id.0),
                state: it.transaction_state.to_string(),
            });
            Ok::<_, Error>(Vec::from_iter(listed))
        };
        self.retry(|| async {
            let brokers = BTreeSet::from_iter(self.metadata(Some(&[])).await?.brokers.iter().map(|it| it.id));
            Ok(try_join_all(brokers.into_iter().map(ask)).await?.into_iter().flatten().collect())
        })
        .await
    }

    pub async fn describe_transaction(&self, id: &str) -> Result<TransactionDescription, Error> {
        let coordinator = Coordinator::of_transaction(self, id);
        let request =
            DescribeTransactionsRequest::default().with_transactional_ids(vec![coordinator.transactional_id()]);
        let asked = coordinator.ask(&request, i16::MAX, |response, broker| {
            let found = response.transaction_states.first().ok_or_else(|| Error::left_out(id))?;
            Error::check(found.error_code, None)?;
            let partitions = found.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|&number| TopicPartition::new(topic.topic.as_str(), number))
            });
            Ok(TransactionDescription {
                coordinator: broker.id,
                producer_id: ProducerId(found.producer_id.0),
                producer_epoch: ProducerEpoch(found.producer_epoch),
                state: found.transaction_state.to_string(),
                timeout_ms: found.transaction_timeout_ms,
                started_ms: Some(found.transaction_start_time_ms).filter(|&at| at >= 0),
                partitions: partitions.collect(),
            })
        });
        asked.await
    }

    /// Asks `broker`, or else each partition's leader.
    pub async fn describe_producers(
        &self,
        partitions: &[TopicPartition],
        broker: Option<BrokerId>,
    ) -> Result<Outcomes<Vec<ActiveProducer>>, Error> {
        let wanted = BTreeMap::from_iter(partitions.iter().map(|partition| (partition.clone(), ())));
        match broker {
            Some(broker) => self.retry(|| self.producers_at(broker, wanted.clone())).await,
            None => self.ask_leaders(wanted, |leader, part| self.producers_at(leader, part)).await,
        }
    }

    async fn producers_at(
        &self,
        broker: BrokerId,
        wanted: BTreeMap<TopicPartition, ()>,
    ) -> Result<Outcomes<Vec<ActiveProducer>>, Error> {
        let topic = |name, numbers| TopicRequest::default().with_name(name).with_partition_indexes(numbers);
        let request = DescribeProducersRequest::default().with_topics(by_topic(&wanted, |number, ()| number, topic));
        let producer = |it: &ProducerState| ActiveProducer {
            id: ProducerId(it.producer_id.0),
            epoch: ProducerEpoch(it.producer_epoch as i16),
            coordinator_epoch: it.coordinator_epoch,
            last_sequence: it.last_sequence,
            last_timestamp: it.last_timestamp,
            transaction_start: Offset::from_wire(it.current_txn_start_offset),
        };
        let mut outcomes = Outcomes::new();
        for topic in self.send(broker, &request).await?.topics {
            for answer in topic.partitions {
                let outcome = Error::check(answer.error_code, answer.error_message.as_deref())
                    .map(|()| answer.active_producers.iter().map(producer).collect());
                outcomes.insert(TopicPartition::new(topic.name.as_str(), answer.partition_index), outcome);
            }
        }
        Ok(outcomes)
    }

    /// Has one partition's leader append a marker, which the coordinator knows nothing of.
    pub async fn write_marker(&self, partition: &TopicPartition, marker: Marker) -> Result<(), Error> {
        let topic = WritableTxnMarkerTopic::default()
            .with_name(topic_name(&partition.topic))
            .with_partition_indexes(vec![partition.partition]);
        let marker = WritableTxnMarker::default()
            .with_producer_id(marker.producer_id.0.into())
            .with_producer_epoch(marker.producer_epoch.0)
            .with_transaction_result(marker.outcome == Outcome::Commit)
            .with_coordinator_epoch(marker.coordinator_epoch)
            .with_topics(vec![topic]);
        let request = &WriteTxnMarkersRequest::default().with_markers(vec![marker]);
        let ask = |leader, _| async move {
            let response = self.send(leader, request).await?;
            let answers = response.markers.iter().flat_map(|it| &it.topics).flat_map(|topic| &topic.partitions);
            Ok(answers.map(|answer| (partition.clone(), Error::check(answer.error_code, None))).collect())
        };
        let mut outcomes = self.ask_leaders(BTreeMap::from([(partition.clone(), ())]), ask).await?;
        outcomes.remove(partition).unwrap_or_else(|| Err(Error::left_out(partition)))
    }

    /// Starts a producer with this id and leaves it, which fences the present one and aborts its transaction.
    pub async fn fence_producer(&self, id: &str) -> Result<(), Error> {
        let coordinator = Coordinator::of_transaction(self, id);
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(coordinator.transactional_id()))
            .with_transaction_timeout_ms(self.request_timeout_ms());
        coordinator.ask(&request, i16::MAX, |response, _| Error::check(response.error_code, None)).await
    }
}
