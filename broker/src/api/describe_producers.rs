//! DescribeProducers (key 61): the producers that a replica remembers, and their open transactions.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_producers_response::{PartitionResponse, ProducerState, TopicResponse};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};
use tercet_ids::{Offset, TopicPartition};
use tercet_log::Log;

use super::cluster_view::text;
use super::{Call, Handler, Reply};

impl Handler for DescribeProducersRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeProducersResponse> {
        let topics = self.topics.into_iter().map(|topic| {
            let partitions =
                topic.partition_indexes.iter().map(|&number| describe(call, &topic.name, number)).collect();
            TopicResponse::default().with_name(topic.name).with_partitions(partitions)
        });
        Reply::Send(DescribeProducersResponse::default().with_topics(topics.collect()))
    }
}

fn describe(call: &Call<'_>, topic: &str, number: i32) -> PartitionResponse {
    let response = PartitionResponse::default().with_partition_index(number);
    if let Err(message) = tercet_settings::check_topic_name(topic) {
        return response
            .with_error_code(ResponseError::InvalidTopicException.code())
            .with_error_message(Some(message.into()));
    }
    match call.broker.partition(&TopicPartition::new(topic, number)) {
        Ok(partition) => response.with_active_producers(partition.read_log(producers)),
        Err(error) => {
            let code = ResponseError::from(error).code();
            let no_topic = !call.broker.image().topics.contains_key(topic);
            response.with_error_code(code).with_error_message(no_topic.then(|| text(tercet_wire::error_message(code))))
        }
    }
}

fn producers(log: &Log) -> Vec<ProducerState> {
    let states = log.producers().iter().map(|(id, producer)| {
        ProducerState::default()
            .with_producer_id(id.0.into())
            .with_producer_epoch(producer.epoch.0.into())
            .with_last_sequence(producer.last_batch().map_or(-1, |last| last.last_sequence))
            .with_last_timestamp(producer.last_timestamp)
            .with_coordinator_epoch(producer.coordinator_epoch)
            .with_current_txn_start_offset(Offset::to_wire(producer.transaction_start))
    });
    states.collect()
}
