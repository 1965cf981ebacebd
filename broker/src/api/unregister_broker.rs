//! UnregisterBroker (key 64). The controller decides.

use std::ops::RangeInclusive;

use kafka_protocol::messages::{UnregisterBrokerRequest, UnregisterBrokerResponse};
use tercet_proto::pb;

use super::cluster_view::verdict;
use super::{Call, Handler, Reply};

impl Handler for UnregisterBrokerRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<UnregisterBrokerResponse> {
        let request = pb::UnregisterBrokerRequest { broker_id: self.broker_id.0, only_if_unused: false };
        let (code, message) = verdict(call.broker.controller.ask(request, call.controller_deadline()).await.err());
        let message = message.unwrap_or_default();
        Reply::Send(UnregisterBrokerResponse::default().with_error_code(code).with_error_message(Some(message)))
    }
}
