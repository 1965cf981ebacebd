//! The calls that a controller answers.

use std::sync::Arc;
use std::time::Duration;

use tercet_ids::{BrokerEpoch, BrokerId, Uuid, Warp};
use tercet_proto::convert::Convert;
use tercet_proto::events::EventsRequest;
use tercet_proto::launch::ControllerConfig;
use tercet_proto::logs::WarpRequest;
use tercet_proto::metrics::MetricsRequest;
use tercet_proto::node::{NodeId, Role, Status, StatusRequest};
use tercet_proto::pb::{
    self, AllocateProducerIdsRequest, AlterConfigsRequest, AlterPartitionRequest, BrokerHeartbeatRequest,
    BrokerHeartbeatResponse, CreateTopicsRequest, DeleteTopicsRequest, FetchMetadataRequest, FetchMetadataResponse,
    ListReassignmentsRequest, RegisterBrokerRequest,
};
use tercet_proto::rpc::Router;
use tercet_proto::{CanFail, ErrorCode};

use crate::decide::{self, Draft, brokers, configs, isr, leaders, more_partitions, reassign, security, topics};
use crate::quorum::Voter;
use crate::quorum::messages::Answer;
use crate::{Controller, metrics};

type Node = Arc<Controller>;

pub(crate) fn router(controller: Node) -> Router<Controller> {
    Router::new(controller)
        .route(|node: Node, call| async move { Answer(node.quorum.answer_append(call).await) })
        .route(|node: Node, call| async move { Answer(node.quorum.answer_vote(call).await) })
        .route(|node: Node, call| async move { Answer(node.quorum.answer_snapshot(call).await) })
        .route(|node: Node, call| async move { Answer(node.quorum.answer_describe_voter(call)) })
        .route(status)
        .route(|node: Node, request: EventsRequest| async move { node.events.page(request).await })
        .route(|node: Node, _: MetricsRequest| async move { metrics::gather(&node) })
        .route(|node: Node, WarpRequest { at_ms, by_ms }| async move {
            let warped = node.try_decide(move |draft, _, _| decide::warp(draft, Warp { at_ms, by_ms }));
            node.while_active(warped).await.flatten()
        })
        .route(|node: Node, request: AlterConfigsRequest| async move {
            node.decide(move |draft, _, _| Ok(configs::alter(draft, &request))).await
        })
        .route(|node: Node, request: pb::CreatePartitionsRequest| async move {
            let (response, throttle_ms) =
                metered(&node, request.requester.clone(), move |draft| Ok(more_partitions::add(draft, &request))).await;
            pb::CreatePartitionsResponse { throttle_ms, ..response }
        })
        .route(|node: Node, request: pb::ElectLeadersRequest| async move {
            node.decide(move |draft, _, _| Ok(leaders::elect(draft, &request))).await
        })
        .route(|node: Node, request: pb::ReassignRequest| async move {
            node.decide(move |draft, _, _| Ok(reassign::reassign(draft, &request))).await
        })
        .route(describe_quorum)
        .route(fetch_metadata)
        .route(heartbeat)
        .route(|node: Node, request: RegisterBrokerRequest| async move {
            if let Some(message) = way_around_security(&node.config, request.is_secured) {
                return CanFail::failed(pb::Failure::new(ErrorCode::CLUSTER_AUTHORIZATION_FAILED, message));
            }
            node.decide_promptly(move |draft, sessions, now| brokers::register(draft, sessions, &request, now)).await
        })
        .route(|node: Node, request: pb::UnregisterBrokerRequest| async move {
            node.decide(move |draft, _, _| brokers::unregister(draft, &request)).await
        })
        .route(|node: Node, request: AlterPartitionRequest| async move {
            node.decide(move |draft, _, _| isr::alter(draft, &request)).await
        })
        .route(|node: Node, request: AllocateProducerIdsRequest| async move {
            let lowest = node.config.first_producer_id;
            node.decide(move |draft, _, _| brokers::allocate_producer_ids(draft, &request, lowest)).await
        })
        .route(|node: Node, request: CreateTopicsRequest| async move {
            let host = node.host.clone();
            let new_id = move || Uuid::from_random(host.random_bytes());
            let (response, throttle_ms) =
                metered(&node, request.requester.clone(), move |draft| topics::create(draft, &request, new_id)).await;
            pb::CreateTopicsResponse { throttle_ms, ..response }
        })
        .route(|node: Node, request: DeleteTopicsRequest| async move {
            let (response, throttle_ms) =
                metered(&node, request.requester.clone(), move |draft| topics::delete(draft, &request)).await;
            pb::DeleteTopicsResponse { throttle_ms, ..response }
        })
        .route(|node: Node, request: pb::AlterSecurityRequest| async move {
            node.decide(move |draft, _, _| Ok(security::alter(draft, request))).await
        })
        .route(|node: Node, _: ListReassignmentsRequest| async move {
            node.decide(|draft, _, _| Ok(reassign::list(draft))).await
        })
}

fn way_around_security(config: &ControllerConfig, is_broker_secured: bool) -> Option<&'static str> {
    match (is_broker_secured, config.has_token) {
        (true, false) => {
            Some("The broker is secured, and its controller lets anyone in; give every node the same TERCET_TOKEN.")
        }
        // A supervisor gives its nodes a token only if it has secured them.
        (false, true) if config.is_vouched_for => {
            Some("The cluster is secured, and the broker is not; give it listeners with TLS or SASL.")
        }
        _ => None,
    }
}

/// Decides within the requester's quota, and also says for how many milliseconds it is throttled.
async fn metered<R: CanFail + Send + 'static>(
    node: &Node,
    requester: Option<pb::Requester>,
    decide: impl FnOnce(&mut Draft<'_>) -> Result<R, pb::Failure> + Send + 'static,
) -> (R, u64) {
    let this = node.clone();
    let decided =
        node.try_decide(move |draft, _, now| this.mutations.lock().meter(draft, requester.as_ref(), now, decide));
    let (result, throttle_ms) = decided.await.unwrap_or_else(|| (Err(node.not_controller()), 0));
    (result.unwrap_or_else(R::failed), throttle_ms)
}

async fn status(node: Node, request: StatusRequest) -> Status {
    let ((term, leader), image) = (node.quorum.term_and_leader(), node.image());
    Status {
        node: NodeId::Controller(node.config.id),
        incarnation: node.incarnation,
        metadata_offset: image.offset,
        image: request.with_image.then_some(image),
        role: Role::Controller {
            active: node.leadership.read(Option::is_some),
            term,
            leader,
            joining: node.quorum.joining(),
        },
    }
}

async fn heartbeat(node: Node, request: BrokerHeartbeatRequest) -> BrokerHeartbeatResponse {
    if let Some(leadership) = node.leadership.get() {
        leadership.sessions.lock().touch(
            BrokerId(request.broker_id),
            BrokerEpoch(request.broker_epoch),
            node.host.now(),
        );
    }
    node.decide_promptly(move |draft, sessions, now| brokers::heartbeat(draft, sessions, &request, now)).await
}

async fn fetch_metadata(node: Node, request: FetchMetadataRequest) -> FetchMetadataResponse {
    // On another log's offsets, the broker would take all its topics for deleted.
    let is_other_log = |ours| !request.log_id.is_empty() && Uuid::from_slice(&request.log_id) != ours;
    if node.leadership.read(Option::is_some) && node.image().metadata_log_id().is_some_and(is_other_log) {
        return CanFail::failed(ErrorCode::INCONSISTENT_CLUSTER_ID.into());
    }
    let after = request.after_offset;
    let news = node.quorum.applied.wait_map(|applied| {
        // A new broker gets the image, not a replay that would have it act on states long past.
        let commits = || applied.commits_after(after).filter(|_| after > 0);
        (applied.image.offset > after).then(|| commits().ok_or_else(|| applied.image.clone()))
    });
    let news = node.host.timeout(Duration::from_millis(request.max_wait_ms.into()), news);
    let Some(news) = node.while_active(news).await else { return CanFail::failed(node.not_controller()) };
    match news.unwrap_or(Ok(Vec::new())) {
        Ok(commits) => FetchMetadataResponse { commits, ..FetchMetadataResponse::default() },
        Err(image) => FetchMetadataResponse { image: image.to_message(), ..FetchMetadataResponse::default() },
    }
}

async fn describe_quorum(node: Node, _: pb::DescribeQuorumRequest) -> pb::DescribeQuorumResponse {
    let Some(leadership) = node.leadership.get() else { return CanFail::failed(node.not_controller()) };
    let ((committed, voters), latest) = (node.quorum.progress(), node.image().offset);
    let ago = |silence: Duration| node.host.wall_ms() - silence.as_millis() as i64;
    let voters = voters.into_iter().map(|Voter { id, entries, silence }| pb::QuorumMember {
        id: id.0,
        log_end: entries.map_or(-1, |end| end as i64),
        heard_at_ms: silence.map_or(-1, ago),
        address: node.config.controllers.get(&id).map(ToString::to_string).unwrap_or_default(),
    });
    let sessions = leadership.sessions.lock();
    let observers = sessions.progress().map(|(id, heard_at, offset)| pb::QuorumMember {
        id: id.0,
        // Brokers are not sent the entries that change nothing.
        log_end: if offset >= latest { committed } else { offset + 1 } as i64,
        heard_at_ms: ago(node.host.now() - heard_at),
        address: String::new(),
    });
    pb::DescribeQuorumResponse {
        failure: None,
        leader: node.config.id.0,
        term: node.quorum.term_and_leader().0,
        high_watermark: committed as i64,
        voters: voters.collect(),
        observers: observers.collect(),
    }
}
