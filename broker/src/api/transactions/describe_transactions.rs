//! DescribeTransactions (key 65).

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{DescribeTransactionsRequest, DescribeTransactionsResponse};
use tercet_coordinator::transaction::Transaction;

use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

impl Handler for DescribeTransactionsRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeTransactionsResponse> {
        let transactions = &call.broker.transactions;
        let (deadline, mut response) = (transactions.shards.load_deadline(), DescribeTransactionsResponse::default());
        for id in self.transactional_ids {
            let found =
                transactions.shard_by(&id, deadline).await.and_then(|shard| shard.read(&id, |it| describe(it?)));
            let state = found.and_then(|found| found.ok_or(ResponseError::TransactionalIdNotFound));
            let state = state.unwrap_or_else(|error| TransactionState::default().with_error_code(error.code()));
            response.transaction_states.push(state.with_transactional_id(id));
        }
        Reply::Send(response)
    }
}

fn describe(transaction: &Transaction) -> Option<TransactionState> {
    let (stored, partitions) = (transaction.stored()?, Vec::from_iter(transaction.partitions_left()));
    let topics = partitions.chunk_by(|left, right| left.topic == right.topic).map(|of_topic| {
        let numbers = of_topic.iter().map(|it| it.partition).collect();
        TopicData::default().with_topic(text(&of_topic[0].topic).into()).with_partitions(numbers)
    });
    let state = TransactionState::default()
        .with_transaction_state(stored.state.to_string().into())
        .with_transaction_timeout_ms(stored.timeout_ms)
        .with_transaction_start_time_ms(stored.started_ms.unwrap_or(-1))
        .with_producer_id(stored.producer_id.0.into())
        .with_producer_epoch(stored.producer_epoch.0);
    Some(state.with_topics(topics.collect()))
}
