//! A broker's life as the controller sees it: register, catch up, serve, hand over.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tercet_host::sync::Watch;
use tercet_ids::{BrokerEpoch, Uuid};
use tercet_log::root::{self, MetaProperties};
use tercet_proto::events::EventKind;
use tercet_proto::launch::Stop;
use tercet_proto::metadata::Image;
use tercet_proto::node::{BrokerState, NodeId, StatusRequest};
use tercet_proto::pb::{BrokerHeartbeatRequest, Failure, Listener, RegisterBrokerRequest};
use tercet_proto::{ErrorCode, rpc};
use tercet_settings::Timing;

use crate::broker::Broker;
use crate::log_root::LogRoot;
use crate::{Error, api, reconcile, replication, upkeep};

const RIVAL_ANSWER_LIMIT: Duration = Duration::from_secs(1);

/// Returns when the broker has been asked to stop, and has handed over what it led.
pub(crate) async fn live(broker: &Arc<Broker>, root: &LogRoot, stop: &Watch<Option<Stop>>) -> Result<(), Error> {
    let latest = Watch::default();
    let heartbeat_state =
        Arc::new(Watch::new(HeartbeatState { want_fence: true, want_shut_down: false, released: false }));
    let work = async {
        let (epoch, request) = register(broker, root, &latest).await?;
        tokio::select! {
            biased;
            failed = take_roles(broker, root, &latest, epoch, request) => failed,
            // As in Kafka, a busy disk does not end a session.
            never = broker.host.aside(send_heartbeats(broker.clone(), epoch, heartbeat_state.clone())) => Ok(never),
            failed = serve(broker, root, &heartbeat_state) => failed,
        }
    };
    tokio::select! {
        biased;
        Err(error) = reconcile::follow_metadata(broker, &latest) => Err(error),
        Err(error) = work => Err(error),
        () = hand_over_when_asked(broker, stop, &heartbeat_state) => Ok(()),
    }
}

/// What heartbeats ask for, and whether the controller has let the broker go.
#[derive(Clone, Copy, PartialEq, Eq)]
struct HeartbeatState {
    want_fence: bool,
    want_shut_down: bool,
    released: bool,
}

async fn register(
    broker: &Broker,
    root: &LogRoot,
    latest: &Watch<Arc<Image>>,
) -> Result<(BrokerEpoch, RegisterBrokerRequest), Error> {
    let (host, settings) = (&broker.host, broker.settings());
    let reason = Watch::new(
        "no active controller answered; start most of the controllers, and check their addresses".to_owned(),
    );
    let attempts = async {
        let cluster_id = check_place(broker, root, latest).await?;
        root.claim(broker, cluster_id).await?;
        let request = registration(broker, root, cluster_id);
        let asking = async {
            loop {
                match broker.controller.insist(&request, settings.broker_session_timeout).await {
                    Ok(response) => return Ok(BrokerEpoch(response.broker_epoch)),
                    Err(failure) if failure.error_code() == ErrorCode::INCONSISTENT_CLUSTER_ID => {
                        return Err(Error::OtherCluster(failure.to_string()));
                    }
                    Err(failure) if failure.error_code() == ErrorCode::CLUSTER_AUTHORIZATION_FAILED => {
                        return Err(Error::NotRegistered { waited: Duration::ZERO, reason: failure.to_string() });
                    }
                    // After a crash, this lasts until the old process's session has run out.
                    Err(failure) => reason.set(format!("{failure} Stop the other broker, or give this one another id")),
                }
                host.sleep(settings.broker_heartbeat_interval / 5).await;
            }
        };
        let placed = reconcile::changed_replicas(broker, &latest.get()).into_iter().map(|(wanted, _)| wanted).collect();
        tokio::select! {
            biased;
            epoch = asking => Ok((epoch?, request)),
            Err(error) = root.recover(broker.events.clone(), placed) => Err(error.into()),
        }
    };
    let waited = settings.initial_broker_registration_timeout;
    let complain = async {
        for doublings in 0_u32.. {
            host.sleep(settings.broker_session_timeout * (2 << doublings.min(6))).await;
            tracing::warn!("still not registered: {}", reason.get());
        }
    };
    let outcome = tokio::select! {
        biased;
        outcome = host.timeout(waited, attempts) => outcome.ok(),
        () = complain => None,
    };
    let (epoch, request) = outcome.unwrap_or_else(|| Err(Error::NotRegistered { waited, reason: reason.get() }))?;
    broker.epoch.set(Some(epoch));
    Ok((epoch, request))
}

/// Makes sure, before anything is written, that this is the directory's cluster and that no running
/// broker has the id. Returns the cluster's id.
async fn check_place(broker: &Broker, root: &LogRoot, latest: &Watch<Arc<Image>>) -> Result<Uuid, Error> {
    let (theirs, image) = latest.wait_map(|image| Some((image.cluster_id?, image.clone()))).await;
    if let Some(ours) = root.cluster_id.filter(|&ours| ours != theirs) {
        return Err(Error::OtherCluster(format!("this broker's is {ours}, and theirs is {theirs}")));
    }
    // Controllers that have never heard of it have begun afresh. They would have every log set aside.
    let is_known = image.brokers.contains_key(&broker.id) || image.unregistered_brokers.contains(&broker.id);
    if !is_known && has_replicas(broker)? {
        return Err(Error::MetadataLost { root: broker.config.log_root.clone() });
    }
    // It may be this very process that answers there.
    if let Some(address) = image.brokers.get(&broker.id).map(|it| &it.rpc_address) {
        let status = rpc::call(&broker.host, address, &StatusRequest::default(), RIVAL_ANSWER_LIMIT).await;
        if status.is_ok_and(|it| it.node == NodeId::Broker(broker.id) && it.incarnation != broker.incarnation) {
            return Err(Error::IdTaken { id: broker.id, address: address.clone() });
        }
    }
    Ok(theirs)
}

fn has_replicas(broker: &Broker) -> Result<bool, Error> {
    let (disk, path) = (&**broker.host.disk(), &broker.config.log_root);
    Ok(MetaProperties::read(disk, path)?.is_some() && !root::list(disk, path)?.replicas.is_empty())
}

/// A clean stop lets a broker keep its leaderships. If its files were cut meanwhile, its followers
/// would cut theirs to match, so it owns up before it takes any role.
async fn take_roles(
    broker: &Broker,
    root: &LogRoot,
    latest: &Watch<Arc<Image>>,
    epoch: BrokerEpoch,
    registration: RegisterBrokerRequest,
) -> Result<Infallible, Error> {
    let mut offset = epoch.0 as u64;
    let image = latest.wait_map(|image| (image.offset >= offset).then(|| image.clone())).await;
    reconcile::open_replicas(broker, root, &image).await?;
    if root.has_lost_records().await {
        let request = RegisterBrokerRequest { lost_records: true, ..registration };
        let answer = broker.controller.insist(&request, broker.settings().broker_session_timeout).await;
        let refused = |failure: Failure| Error::NotRegistered { waited: Duration::ZERO, reason: failure.to_string() };
        offset = answer.map_err(refused)?.metadata_offset;
    }
    reconcile::reconcile_from(broker, root, latest, offset).await
}

fn registration(broker: &Broker, root: &LogRoot, cluster_id: Uuid) -> RegisterBrokerRequest {
    let others = broker.config.other_listeners.iter();
    let others = others.map(|(name, other)| Listener { name: name.clone(), address: other.advertise.to_string() });
    RegisterBrokerRequest {
        broker_id: broker.id.0,
        cluster_id: cluster_id.to_bytes(),
        incarnation_id: broker.incarnation.to_bytes(),
        client_address: broker.config.client.advertise.to_string(),
        rpc_address: broker.config.rpc.advertise.to_string(),
        rack: broker.settings().broker_rack.clone(),
        previous_broker_epoch: BrokerEpoch::to_wire(root.previous_epoch()),
        lost_records: false,
        other_listeners: others.collect(),
        is_secured: broker.config.is_secured(),
    }
}

/// The port opens before the broker is advertised, and is served once the broker's own metadata lists it.
async fn serve(
    broker: &Arc<Broker>,
    root: &LogRoot,
    heartbeat_state: &Watch<HeartbeatState>,
) -> Result<Infallible, Error> {
    broker.metadata.wait_for(|metadata| metadata.image.offset > 0).await;
    let listeners = api::listen(broker).await?;
    heartbeat_state.update(|heartbeat_state| heartbeat_state.want_fence = false);
    broker.metadata.wait_for(|metadata| metadata.image.is_unfenced(broker.id)).await;

    let _clients = broker.host.spawn_owned(api::serve(broker.clone(), listeners));
    let _proposals =
        broker.host.spawn_owned(replication::send_proposals(broker.context.clone(), broker.controller.clone()));
    broker.state.set(BrokerState::Running);
    broker.events.emit(EventKind::BrokerReady { broker: broker.id }, "");
    upkeep::run(broker, root).await
}

/// A broker never fences itself: with no controller, it serves on from the metadata that it has.
async fn send_heartbeats(
    broker: Arc<Broker>,
    epoch: BrokerEpoch,
    heartbeat_state: Arc<Watch<HeartbeatState>>,
) -> Infallible {
    loop {
        let (sent, offset, settings) = (heartbeat_state.get(), broker.image().offset, broker.settings());
        let request = BrokerHeartbeatRequest {
            broker_id: broker.id.0,
            broker_epoch: epoch.0,
            metadata_offset: offset,
            want_fence: sent.want_fence,
            want_shut_down: sent.want_shut_down,
        };
        match broker.controller.insist(&request, settings.broker_session_timeout / 2).await {
            Ok(response) if response.should_shut_down => {
                heartbeat_state.update(|heartbeat_state| heartbeat_state.released = true)
            }
            Ok(_) => {}
            Err(failure) => tracing::warn!("a heartbeat was refused: {failure}"),
        }
        // A broker that is shutting down waits to hear that the others have applied its handover.
        let awaited = |image: &Image| image.brokers.values().any(|it| it.in_controlled_shutdown && !it.fenced);
        let interval = settings.broker_heartbeat_interval / if sent.want_shut_down { 10 } else { 1 };
        tokio::select! {
            biased;
            () = heartbeat_state.wait_for(|now| (now.want_fence, now.want_shut_down) != (sent.want_fence, sent.want_shut_down)) => {}
            () = broker.metadata.wait_for(|now| now.image.offset > offset && awaited(&now.image)) => {}
            () = broker.host.sleep(interval) => {}
        }
    }
}

async fn hand_over_when_asked(broker: &Broker, stop: &Watch<Option<Stop>>, heartbeat_state: &Watch<HeartbeatState>) {
    stop.wait_for(Option::is_some).await;
    let settings = broker.settings();
    let was = broker.state.update(|state| std::mem::replace(state, BrokerState::ShuttingDown));
    if was != BrokerState::Running || !settings.controlled_shutdown_enable {
        return;
    }
    heartbeat_state.update(|heartbeat_state| heartbeat_state.want_shut_down = true);
    let limit = match broker.config.settings.timing {
        Timing::Fast => settings.broker_session_timeout * 3,
        Timing::Kafka => Duration::from_secs(300),
    };
    if broker.host.timeout(limit, heartbeat_state.wait_for(|heartbeat_state| heartbeat_state.released)).await.is_err() {
        return tracing::warn!(
            "no controller confirmed within {limit:?} that the other brokers know of the handover; stopping anyway"
        );
    }
    // So that waiting writes are told of the new leader, and not merely cut off.
    let applied = broker.metadata.wait_for(|metadata| !metadata.image.is_unfenced(broker.id));
    let _ = broker.host.timeout(settings.broker_heartbeat_interval, applied).await;
}

/// After a disk failure. The controller then moves this broker's leaderships now, not when its session ends.
pub(crate) async fn step_down(broker: &Broker) {
    let Some(epoch) = broker.epoch.get() else { return };
    let (broker_id, metadata_offset) = (broker.id.0, broker.image().offset);
    let request = BrokerHeartbeatRequest {
        broker_id,
        broker_epoch: epoch.0,
        metadata_offset,
        want_fence: true,
        want_shut_down: false,
    };
    let _ = broker.controller.ask(request, broker.host.now() + broker.settings().broker_heartbeat_interval * 2).await;
}
