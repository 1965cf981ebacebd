//! DescribeCluster (key 60): the cluster's id and brokers, fenced ones included on request (KIP-1073).

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};

use super::cluster_view::{CLUSTER_OPERATIONS, stand_in_controller, with_endpoint};
use super::{Call, Handler, Reply};

const BROKER_ENDPOINTS: i8 = 1;
const CONTROLLER_ENDPOINTS: i8 = 2;

impl Handler for DescribeClusterRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeClusterResponse> {
        if self.endpoint_type != BROKER_ENDPOINTS {
            return Reply::Send(refuse(self.endpoint_type));
        }
        let image = call.broker.image();
        let brokers =
            image.brokers.values().filter(|broker| self.include_fenced_brokers || !broker.fenced).map(|broker| {
                let described = DescribeClusterBroker::default().with_broker_id(broker.id.0.into());
                with_endpoint!(call, described.with_is_fenced(broker.fenced), broker)
            });
        let mut response = DescribeClusterResponse::default()
            .with_cluster_id(image.cluster_id.map(|id| id.to_string().into()).unwrap_or_default())
            .with_controller_id(stand_in_controller(&call.broker.host, &image))
            .with_brokers(brokers.collect());
        if self.include_cluster_authorized_operations {
            response.cluster_authorized_operations = CLUSTER_OPERATIONS;
        }
        Reply::Send(response)
    }
}

fn refuse(endpoint_type: i8) -> DescribeClusterResponse {
    let (error, message) = match endpoint_type {
        CONTROLLER_ENDPOINTS => (
            ResponseError::MismatchedEndpointType,
            "The request was sent to an endpoint of type BROKER, but we wanted an endpoint of type CONTROLLER".into(),
        ),
        other => (ResponseError::UnsupportedEndpointType, format!("Unsupported endpoint type {other}").into()),
    };
    DescribeClusterResponse::default().with_error_code(error.code()).with_error_message(Some(message))
}
