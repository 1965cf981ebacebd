//! What several responses say about brokers and topics.

use kafka_protocol::protocol::StrBytes;
use kafka_protocol::{ResponseError, messages as wire};
use tercet_host::Host;
use tercet_ids::BrokerId;
use tercet_proto::metadata::{Image, Partition, Registration};
use tercet_proto::pb::Failure;

/// A bit for each of Kafka's operations on a topic: read, write,
/// create, delete, alter, describe, describe configs and alter configs.
pub(super) const TOPIC_OPERATIONS: i32 = 0b1101_1111_1000;
/// Create, alter, describe, cluster action, describe configs, alter configs and idempotent write.
pub(super) const CLUSTER_OPERATIONS: i32 = 0b1_1111_1010_0000;

pub(super) fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

pub(super) fn wire_id(broker: Option<BrokerId>) -> wire::BrokerId {
    BrokerId::to_wire(broker).into()
}

pub(super) fn wire_ids(brokers: &[BrokerId]) -> Vec<wire::BrokerId> {
    brokers.iter().map(|broker| broker.0.into()).collect()
}

/// Fills in the host, port and rack of a message that has those fields, as many unrelated ones do.
macro_rules! with_endpoint {
    ($call:expr, $message:expr, $broker:expr) => {{
        let address = $call.session.listener.address_of($broker);
        $message
            .with_host(address.host.into())
            .with_port(address.port.into())
            .with_rack($broker.rack.clone().map(Into::into))
    }};
}
pub(super) use with_endpoint;

pub(super) fn live_brokers(image: &Image) -> impl Iterator<Item = &Registration> {
    image.brokers.values().filter(|broker| !broker.fenced)
}

/// Clients cannot reach the controllers, and any broker forwards to them. So like Kafka, name one at random.
pub(super) fn stand_in_controller(host: &Host, image: &Image) -> wire::BrokerId {
    let chosen = host.random_below(live_brokers(image).count() as u64);
    wire_id(live_brokers(image).nth(chosen as usize).map(|broker| broker.id))
}

pub(super) fn offline_replicas(image: &Image, partition: &Partition) -> Vec<wire::BrokerId> {
    partition.replicas.iter().filter(|&&broker| !image.is_unfenced(broker)).map(|broker| broker.0.into()).collect()
}

/// The error for a name that no topic has.
pub(super) fn missing_topic(name: &str) -> ResponseError {
    match tercet_settings::check_topic_name(name) {
        Ok(()) => ResponseError::UnknownTopicOrPartition,
        Err(_) => ResponseError::InvalidTopicException,
    }
}

/// The name of the topic that a request means. Newer versions give its id instead.
pub(super) fn topic_named<'a>(
    image: &'a Image,
    name: &'a str,
    id: uuid::Uuid,
    by_id: bool,
) -> Result<&'a str, ResponseError> {
    if by_id {
        image.topic_names.get(&id.into()).map(String::as_str).ok_or(ResponseError::UnknownTopicId)
    } else {
        Ok(name)
    }
}

/// The code and message for what the controller said of one item.
pub(super) fn verdict(failure: Option<Failure>) -> (i16, Option<StrBytes>) {
    failure.map_or((0, None), |failure| (failure.error_code().0, failure.message.map(Into::into)))
}
