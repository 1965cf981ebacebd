//! The calls that a broker answers from other nodes and the supervisor.

use std::sync::Arc;

use tercet_proto::node::{EventsRequest, Faults, NodeId, ReplicaView, ReplicasRequest, Role, Status, StatusRequest};
use tercet_proto::rpc::Router;

use crate::broker::Broker;
use crate::replication::{locate, serve_fetch};

pub(crate) fn router(broker: Arc<Broker>) -> Router<Broker> {
    Router::new(broker)
        .route(serve_fetch)
        .route(locate)
        .route(status)
        .route(replicas)
        .route(set_faults)
        .route(|broker: Arc<Broker>, request: EventsRequest| async move { broker.events.page(request).await })
}

async fn status(broker: Arc<Broker>, request: StatusRequest) -> Status {
    let image = broker.image();
    Status {
        node: NodeId::Broker(broker.id),
        incarnation: broker.incarnation,
        metadata_offset: image.offset,
        image: request.with_image.then_some(image),
        role: Role::Broker { state: broker.state.get(), epoch: broker.epoch.get() },
    }
}

async fn replicas(broker: Arc<Broker>, request: ReplicasRequest) -> Vec<ReplicaView> {
    let mut partitions = broker.partitions();
    partitions.retain(|partition| request.topic.as_ref().is_none_or(|topic| *topic == partition.name.topic));
    partitions.iter().map(|partition| partition.view(request.with_segments)).collect()
}

async fn set_faults(broker: Arc<Broker>, faults: Faults) {
    *broker.faults.lock() = faults;
    broker.fetchers.assign(&broker);
}
