//! ListConfigResources (key 74). Version 0 lists only the subscriptions to clients' metrics.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_config_resources_response::ConfigResource;
use kafka_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};

use super::cluster_view::live_brokers;
use super::describe_configs::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use super::{Call, Handler, Reply};

const TYPES: [i8; 5] = [GROUP, CLIENT_METRICS, BROKER_LOGGER, BROKER, TOPIC];

impl Handler for ListConfigResourcesRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<ListConfigResourcesResponse> {
        let (image, mut response) = (call.broker.image(), ListConfigResourcesResponse::default());
        let asked = if call.version == 0 { vec![CLIENT_METRICS] } else { self.resource_types };
        if !asked.iter().all(|kind| TYPES.contains(kind)) {
            return Reply::Send(response.with_error_code(ResponseError::UnsupportedVersion.code()));
        }
        for kind in TYPES.into_iter().filter(|kind| asked.is_empty() || asked.contains(kind)) {
            let names: Vec<String> = match kind {
                GROUP => image.group_configs.keys().cloned().collect(),
                CLIENT_METRICS => image.client_metrics_configs.keys().cloned().collect(),
                TOPIC => image.topics.keys().cloned().collect(),
                _ => live_brokers(&image).map(|broker| broker.id.to_string()).collect(),
            };
            let resource =
                |name: String| ConfigResource::default().with_resource_name(name.into()).with_resource_type(kind);
            response.config_resources.extend(names.into_iter().map(resource));
        }
        Reply::Send(response)
    }
}
