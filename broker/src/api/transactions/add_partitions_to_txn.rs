//! AddPartitionsToTxn (key 24). Versions 4 and 5 are those of Kafka's brokers, and carry several transactions.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use tercet_coordinator::transaction::Identity;
use tercet_ids::TopicPartition;
use tercet_proto::metadata::is_internal_topic;

use super::{code, identity};
use crate::api::{Call, Handler, Reply};
use crate::transactions::Wanted;

const FIRST_FOR_BROKERS: i16 = 4;

impl Handler for AddPartitionsToTxnRequest {
    const SERVED: RangeInclusive<i16> = 0..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<AddPartitionsToTxnResponse> {
        let mut response = AddPartitionsToTxnResponse::default();
        if call.version < FIRST_FOR_BROKERS {
            let producer = identity(self.v3_and_below_producer_id, self.v3_and_below_producer_epoch);
            let (id, wanted) = (&self.v3_and_below_transactional_id, Wanted::Add { raises_epoch: false });
            response.results_by_topic_v3_and_below = add(call, id, producer, &self.v3_and_below_topics, wanted).await;
        }
        for asked in self.transactions {
            let wanted = if asked.verify_only { Wanted::Verify } else { Wanted::Add { raises_epoch: true } };
            let producer = identity(asked.producer_id, asked.producer_epoch);
            let topics = add(call, &asked.transactional_id, producer, &asked.topics, wanted).await;
            let result = AddPartitionsToTxnResult::default().with_transactional_id(asked.transactional_id);
            response.results_by_transaction.push(result.with_topic_results(topics));
        }
        Reply::Send(response)
    }
}

async fn add(
    call: &Call<'_>,
    id: &str,
    producer: Identity,
    topics: &[AddPartitionsToTxnTopic],
    wanted: Wanted,
) -> Vec<AddPartitionsToTxnTopicResult> {
    let partitions =
        topics.iter().flat_map(|it| it.partitions.iter().map(|&number| TopicPartition::new(it.name.as_str(), number)));
    let partitions = Vec::from_iter(partitions);
    let is_forbidden = |it: &TopicPartition| call.version < FIRST_FOR_BROKERS && is_internal_topic(&it.topic);
    let outcomes = if partitions.iter().any(is_forbidden) {
        let image = call.broker.image();
        let refusal = |partition| match image.partition(partition) {
            _ if is_forbidden(partition) => ResponseError::TopicAuthorizationFailed,
            None => ResponseError::UnknownTopicOrPartition,
            Some(_) => ResponseError::OperationNotAttempted,
        };
        partitions.iter().map(refusal).map(Err).collect()
    } else {
        call.broker.transactions.add_or_verify(id, producer, &partitions, wanted).await
    };
    let mut outcomes = outcomes.iter();
    let topic_result = |topic: &AddPartitionsToTxnTopic| {
        let results = topic.partitions.iter().zip(outcomes.by_ref()).map(|(&number, outcome)| {
            let result = AddPartitionsToTxnPartitionResult::default().with_partition_index(number);
            result.with_partition_error_code(code(outcome, call.version >= 2))
        });
        AddPartitionsToTxnTopicResult::default()
            .with_name(topic.name.clone())
            .with_results_by_partition(results.collect())
    };
    topics.iter().map(topic_result).collect()
}
