//! The calls that a broker answers from other nodes and the supervisor.

use std::collections::BTreeMap;
use std::sync::Arc;

use tercet_coordinator::group::Cluster;
use tercet_ids::TopicPartition;
use tercet_proto::convert::Convert;
use tercet_proto::events::EventsRequest;
use tercet_proto::groups::PositionsRequest;
use tercet_proto::logs::{Reasons, WhyRequest};
use tercet_proto::metrics::MetricsRequest;
use tercet_proto::node::{Faults, NodeId, ReplicaView, ReplicasRequest, Role, Status, StatusRequest};
use tercet_proto::pb::{
    Activity, ActivityRequest, LoadedRequest, LoadedResponse, RecordLock, ShareStateRequest, ShareStateResponse,
    TraceRequest,
};
use tercet_proto::rpc::Router;
use tercet_proto::rules::HitsRequest;
use tercet_settings::{SettingError, nearest_topic_setting};

use crate::broker::Broker;
use crate::{audit, cleaning, metrics, replication, share, transactions};

/// Of one share group in one partition, in an [`Activity`].
const LOCKS_SHOWN: usize = 16;

type Node = Arc<Broker>;

pub(crate) fn router(broker: Node) -> Router<Broker> {
    Router::new(broker)
        .route(|node: Node, request| async move { node.sessions.serve_fetch(&node, request).await })
        .route(|node: Node, request| async move { replication::locate(&node, request) })
        .route(status)
        .route(replicas)
        .route(set_faults)
        .route(|node: Node, request| async move { cleaning::maintain_logs(&node.cleaner, &node, request).await })
        .route(|node: Node, _: HitsRequest| async move { node.faults.lock().hits() })
        .route(|node: Node, request| async move { node.claims.serve(&node.host, request).await })
        .route(|node: Node, request: TraceRequest| async move { node.tracer.page(node.incarnation, &request) })
        .route(audit::histories)
        .route(audit::digest)
        .route(audit::forget)
        .route(why)
        .route(|node: Node, request| async move { node.groups.view(request).await })
        .route(is_loaded)
        .route(|node: Node, request| async move { node.transactions.serve_leader(request).await })
        .route(|node: Node, request| async move { transactions::write_markers(&node, &node.groups, request).await })
        .route(|node: Node, request| async move { node.transactions.view(request) })
        .route(|node: Node, request| async move { transactions::skip(&node, request) })
        .route(|node: Node, request: ShareStateRequest| async move {
            ShareStateResponse { results: node.share_states.serve(&request.calls).await }
        })
        .route(|node: Node, request| async move { share::end_offsets(&node, request) })
        .route(positions)
        .route(activity)
        .route(|node: Node, request| async move { node.groups.evict(request).await })
        .route(|node: Node, _: MetricsRequest| async move { metrics::gather(&node) })
        .route(|node: Node, request: EventsRequest| async move { node.events.page(request).await })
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

async fn positions(broker: Arc<Broker>, _: PositionsRequest) -> BTreeMap<String, BTreeMap<TopicPartition, i64>> {
    let mut positions = broker.groups.positions();
    for (group, partition, position) in broker.share_states.positions() {
        positions.entry(group).or_default().insert(partition, position);
    }
    positions
}

async fn activity(broker: Arc<Broker>, _: ActivityRequest) -> Activity {
    let mut activity = broker.groups.activity();
    broker.shares.each(|group, name, shared| {
        activity.locks.extend(shared.locks().take(LOCKS_SHOWN).map(|(acquired, member)| RecordLock {
            group: group.to_owned(),
            member: member.to_owned(),
            partition: name.to_string(),
            first_offset: acquired.offsets.start,
            end_offset: acquired.offsets.end,
            deliveries: acquired.deliveries.into(),
        }));
    });
    activity
}

async fn is_loaded(broker: Arc<Broker>, request: LoadedRequest) -> LoadedResponse {
    let partition = Convert::from_message(request.partition);
    LoadedResponse { is_loaded: partition.is_ok_and(|partition| broker.coordinator_has_loaded(&partition)) }
}

async fn set_faults(broker: Arc<Broker>, faults: Faults) {
    broker.faults.lock().replace(faults);
    broker.faults_replaced.set(());
    broker.claims.release(|rule| broker.faults.lock().has_rule(rule));
    broker.fetchers.assign(&broker);
}

async fn why(broker: Arc<Broker>, request: WhyRequest) -> Result<Vec<Reasons>, String> {
    let (image, fixed) = (broker.image(), &broker.config.settings);
    let Some(topic) = image.topics.get(&request.topic) else { return Ok(Vec::new()) };
    let mut own = topic.configs.clone();
    own.extend(request.with.iter().map(|(name, value)| (fixed.topic_setting_name(name).to_owned(), value.clone())));
    let own = fixed.validate_topic(&own, &topic.configs).map_err(|error| match &error {
        SettingError::UnknownTopicSetting { name } if let Some(near) = nearest_topic_setting(name) => {
            format!("{error}; did you mean {near}?")
        }
        _ => error.to_string(),
    })?;
    let supposed = (!request.with.is_empty()).then(|| Arc::new(image.settings(fixed, Some(broker.id)).topic(&own)));
    let mut partitions = broker.partitions();
    partitions
        .retain(|it| it.topic_id == topic.id && request.partition.is_none_or(|number| number == it.name.partition));
    let mut all = Vec::from_iter(partitions.iter().map(|partition| partition.reasons(supposed.as_ref())));
    broker.shares.each(|group, name, shared| {
        for reasons in all.iter_mut().filter(|it| it.partition == *name) {
            reasons.share_groups.push(shared.explain(group, &broker.group_settings(group).delivery));
        }
    });
    Ok(all)
}
