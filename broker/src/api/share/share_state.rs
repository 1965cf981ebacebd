//! The share coordinator's requests (keys 83 to 87). Brokers make the same calls over gRPC.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use tercet_coordinator::modern::Refusal;
use tercet_proto::pb::{ShareOperation, ShareState, ShareStateBatch};

use crate::api::codes::explained;
use crate::api::{Call, Handler, Reply};
use crate::share::call_for;

/// They have the same shape, in types that are not related.
macro_rules! handler {
    ($request:ty, $versions:expr, $operation:ident, |$asked:pat_param| $given:expr $(, |$result:ident, $state:ident, $call:pat_param| $fill:expr)?) => {
        impl Handler for $request {
            const SERVED: RangeInclusive<i16> = $versions;

            async fn answer(self, call: &Call<'_>) -> Reply<Self::Response> {
                let mut response = Self::Response::default();
                if self.group_id.is_empty() || self.topics.iter().any(|topic| topic.partitions.is_empty()) {
                    return Reply::Send(response);
                }
                let mut calls = Vec::new();
                for topic in &self.topics {
                    for partition in &topic.partitions {
                        let (key, $asked) = ((topic.topic_id.into(), partition.partition), partition);
                        calls.push(call_for(&self.group_id, key, ShareOperation::$operation, $given));
                    }
                }
                let mut outcomes = call.broker.share_states.serve(&calls).await.into_iter();
                for asked in &self.topics {
                    let topic = response.results.push_mut(Default::default());
                    topic.topic_id = asked.topic_id;
                    for (asked, outcome) in asked.partitions.iter().zip(outcomes.by_ref()) {
                        let result = topic.partitions.push_mut(Default::default());
                        result.partition = asked.partition;
                        if let Some(error) = ResponseError::try_from_code(outcome.error_code as i16) {
                            (result.error_code, result.error_message) = explained(Refusal(error, outcome.error_message));
                        }
                        $(if let Some($state) = outcome.state {
                            let ($result, $call) = (result, call);
                            $fill
                        })?
                    }
                }
                Reply::Send(response)
            }
        }
    };
}

handler!(InitializeShareGroupStateRequest, 0..=0, Initialize, |asked| ShareState {
    state_epoch: asked.state_epoch,
    start_offset: asked.start_offset,
    ..ShareState::default()
});

handler!(DeleteShareGroupStateRequest, 0..=0, Delete, |_| ShareState::default());

handler!(WriteShareGroupStateRequest, 0..=1, Write, |asked| ShareState {
    state_epoch: asked.state_epoch,
    leader_epoch: asked.leader_epoch,
    start_offset: asked.start_offset,
    complete_count: asked.delivery_complete_count,
    batches: Vec::from_iter(asked.state_batches.iter().map(|it| ShareStateBatch {
        first_offset: it.first_offset,
        last_offset: it.last_offset,
        delivery_state: it.delivery_state.into(),
        delivery_count: it.delivery_count.into(),
    })),
});

handler!(
    ReadShareGroupStateRequest,
    0..=0,
    Read,
    |asked| ShareState { leader_epoch: asked.leader_epoch, ..ShareState::default() },
    |result, state, _| {
        (result.state_epoch, result.start_offset) = (state.state_epoch, state.start_offset);
        result.state_batches.extend(state.batches.iter().map(|it| {
            read_share_group_state_response::StateBatch::default()
                .with_first_offset(it.first_offset)
                .with_last_offset(it.last_offset)
                .with_delivery_state(it.delivery_state as i8)
                .with_delivery_count(it.delivery_count as i16)
        }));
    }
);

handler!(ReadShareGroupStateSummaryRequest, 0..=1, Summarize, |_| ShareState::default(), |result, state, call| {
    (result.state_epoch, result.leader_epoch, result.start_offset) =
        (state.state_epoch, state.leader_epoch, state.start_offset);
    result.delivery_complete_count = if call.version >= 1 { state.complete_count } else { -1 };
});
