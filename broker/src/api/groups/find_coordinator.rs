//! FindCoordinator (key 10). The first request of each kind creates its internal topic.

use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use tercet_coordinator::share::ShareKey;
use tercet_proto::groups::{OFFSETS_TOPIC, SHARE_STATE_TOPIC};
use tercet_proto::metadata::{Image, Registration};
use tercet_proto::transactions::TRANSACTIONS_TOPIC;
use tercet_settings::Timing;

use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const SHARE: i8 = 2;
const FIRST_WITH_SHARES: i16 = 6;
const FIRST_BATCHED: i16 = 4;
/// With fast timing. Kafka says "not available" at once, and clients then back off for up to a second.
const CREATION_WAIT: Duration = Duration::from_secs(2);

impl Handler for FindCoordinatorRequest {
    const SERVED: RangeInclusive<i16> = 0..=6;

    async fn answer(self, call: &Call<'_>) -> Reply<FindCoordinatorResponse> {
        let broker = call.broker;
        let topic = match self.key_type {
            GROUP => Some(OFFSETS_TOPIC),
            TRANSACTION => Some(TRANSACTIONS_TOPIC),
            SHARE if call.version >= FIRST_WITH_SHARES => Some(SHARE_STATE_TOPIC),
            _ => None,
        };
        if let Some(topic) = topic.filter(|&topic| !broker.image().topics.contains_key(topic)) {
            call.auto_creation.begin(call, [topic].into_iter());
            if broker.config.settings.timing == Timing::Fast {
                let created = broker.metadata.wait_for(|metadata| metadata.image.topics.contains_key(topic));
                let _ = broker.host.timeout(CREATION_WAIT, created).await;
            }
        }
        let image = broker.image();
        let find = |key: &str| match topic {
            Some(SHARE_STATE_TOPIC) if key.parse::<ShareKey>().is_err() => Err(ResponseError::InvalidRequest),
            Some(topic) => coordinator(&image, topic, key).ok_or(ResponseError::CoordinatorNotAvailable),
            None => Err(ResponseError::InvalidRequest),
        };
        let entry = |key: &str| {
            let found = Coordinator::default().with_key(text(key));
            match find(key) {
                Ok(coordinator) => {
                    let address = call.session.listener.address_of(coordinator);
                    found
                        .with_node_id(coordinator.id.0.into())
                        .with_host(address.host.into())
                        .with_port(address.port.into())
                }
                Err(error) => found.with_node_id((-1).into()).with_port(-1).with_error_code(error.code()),
            }
        };
        let response = if call.version >= FIRST_BATCHED {
            FindCoordinatorResponse::default()
                .with_coordinators(self.coordinator_keys.iter().map(|key| entry(key)).collect())
        } else {
            let Coordinator { node_id, host, port, error_code, .. } = entry(&self.key);
            let message = if error_code == 0 { "NONE" } else { tercet_wire::error_message(error_code) };
            let found = FindCoordinatorResponse::default().with_node_id(node_id).with_host(host).with_port(port);
            found.with_error_code(error_code).with_error_message(Some(text(message)))
        };
        Reply::Send(response)
    }
}

fn coordinator<'a>(image: &'a Image, topic: &str, key: &str) -> Option<&'a Registration> {
    let leader = image.partition(&image.partition_for_key(topic, key)?)?.leader?;
    image.brokers.get(&leader).filter(|broker| !broker.fenced)
}
