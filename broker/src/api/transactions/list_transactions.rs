//! ListTransactions (key 66): the transactional ids that this broker coordinates.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_transactions_response::TransactionState as Listed;
use kafka_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};
use regex_lite::{Regex, RegexBuilder};
use tercet_coordinator::transaction::Transaction;
use tercet_proto::transactions::TransactionState;

use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

/// Kafka knows these names too, although no transaction is ever listed in them.
const NEVER_LISTED: [&str; 2] = ["Dead", "PrepareEpochFence"];
/// Matching takes time in proportion to this.
const COMPILED_PATTERN_BYTES_MAX: usize = 256 << 10;

impl Handler for ListTransactionsRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<ListTransactionsResponse> {
        let failed =
            |error: ResponseError| Reply::Send(ListTransactionsResponse::default().with_error_code(error.code()));
        let Ok(pattern) =
            self.transactional_id_pattern.as_deref().filter(|it| !it.is_empty()).map(whole_match).transpose()
        else {
            return failed(ResponseError::InvalidRegularExpression);
        };
        let names = BTreeSet::from_iter(self.state_filters.iter().map(|name| name.as_str()));
        let producers = BTreeSet::from_iter(self.producer_id_filters.iter().map(|id| id.0));
        let now_ms = call.broker.host.wall_ms();
        let list = |transaction: &Transaction| {
            let stored = transaction.stored()?;
            let state = stored.state.to_string();
            let is_wanted = (names.is_empty() || names.contains(state.as_str()))
                && (producers.is_empty() || producers.contains(&stored.producer_id.0))
                && (self.duration_filter < 0 || now_ms - stored.started_ms.unwrap_or(-1) > self.duration_filter)
                && pattern.as_ref().is_none_or(|pattern| pattern.is_match(&transaction.id));
            let listed = Listed::default().with_producer_id(stored.producer_id.0.into());
            is_wanted.then(|| {
                listed.with_transactional_id(text(&transaction.id).into()).with_transaction_state(state.into())
            })
        };
        let mut response = ListTransactionsResponse::default();
        for shard in call.broker.transactions.shards.all_loaded().await {
            match shard.list(list) {
                Ok(listed) => response.transaction_states.extend(listed.into_iter().flatten()),
                Err(ResponseError::NotCoordinator) => {}
                Err(error) => return failed(error),
            }
        }
        let is_unknown = |name: &&&str| name.parse::<TransactionState>().is_err() && !NEVER_LISTED.contains(name);
        Reply::Send(
            response.with_unknown_state_filters(names.iter().filter(is_unknown).map(|name| text(name)).collect()),
        )
    }
}

fn whole_match(pattern: &str) -> Result<Regex, regex_lite::Error> {
    let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(COMPILED_PATTERN_BYTES_MAX).build();
    // Alone first, or a stray parenthesis could pair with those around it.
    compile(pattern)?;
    compile(&format!("^(?:{pattern})$"))
}
