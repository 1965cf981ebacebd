//! A broker's life: registration, heartbeats, fencing and controlled shutdown.

use tercet_host::{Address, Instant};
use tercet_ids::{BrokerEpoch, BrokerId, ProducerId, Uuid};
use tercet_proto::ErrorCode;
use tercet_proto::events::EventKind;
use tercet_proto::metadata::{Image, Record, Registration};
use tercet_proto::pb::{
    AllocateProducerIdsRequest, AllocateProducerIdsResponse, BrokerHeartbeatRequest, BrokerHeartbeatResponse, Failure,
    RegisterBrokerRequest, RegisterBrokerResponse, UnregisterBrokerRequest, UnregisterBrokerResponse,
};

use super::sessions::Sessions;
use super::{Draft, leaders};

const PRODUCER_ID_BLOCK: i32 = 1000;

pub fn register(
    draft: &mut Draft<'_>,
    sessions: &mut Sessions,
    request: &RegisterBrokerRequest,
    now: Instant,
) -> Result<RegisterBrokerResponse, Failure> {
    let claimed = Uuid::from_slice(&request.cluster_id);
    if let Some(ours) = draft.image.cluster_id.filter(|&ours| ours != claimed) {
        let message = format!("Expected cluster ID {ours}, but got cluster ID {claimed}");
        return Err(Failure::new(ErrorCode::INCONSISTENT_CLUSTER_ID, message));
    }
    let new = registration(request, BrokerEpoch(draft.offset() as i64))?;
    let id = new.id;
    let cause = match draft.image.brokers.get(&id).cloned() {
        None => "it is new to the cluster",
        Some(old) if old.incarnation == new.incarnation => {
            if request.lost_records {
                leaders::distrust(draft, id, &format!("broker {id} has lost records since it stopped"));
            }
            let metadata_offset = draft.offset_so_far();
            return Ok(RegisterBrokerResponse { failure: None, broker_epoch: old.epoch.0, metadata_offset });
        }
        // The marker of a clean stop proves that the old process is gone, so nothing need be waited out.
        Some(old) if old.epoch.0 == request.previous_broker_epoch => "it stopped cleanly",
        Some(old) if old.epoch == new.epoch || (!old.fenced && sessions.is_live(id, now)) => {
            let message = "Another broker is registered with that broker id.";
            return Err(Failure::new(ErrorCode::DUPLICATE_BROKER_REGISTRATION, message));
        }
        Some(_) => {
            set_state(draft, id, |old| old.fenced = true);
            leaders::distrust(draft, id, &format!("broker {id} restarted without a clean stop"));
            "it did not stop cleanly, so it may have lost records"
        }
    };
    let epoch = new.epoch;
    sessions.open(id, epoch, now);
    draft.record(Record::Broker(new));
    draft.tell(EventKind::BrokerRegistered { broker: id, epoch }, cause);
    Ok(RegisterBrokerResponse { failure: None, broker_epoch: epoch.0, metadata_offset: draft.offset() })
}

fn registration(request: &RegisterBrokerRequest, epoch: BrokerEpoch) -> Result<Registration, Failure> {
    let invalid = |message: String| Failure::new(ErrorCode::INVALID_REQUEST, message);
    let address = |text: &str| text.parse::<Address>().map_err(|error| invalid(error.to_string()));
    let others = request.other_listeners.iter().map(|other| Ok((other.name.clone(), address(&other.address)?)));
    Ok(Registration {
        id: BrokerId::from_wire(request.broker_id).ok_or_else(|| invalid("A broker id cannot be negative.".into()))?,
        epoch,
        incarnation: Uuid::from_slice(&request.incarnation_id),
        client_address: address(&request.client_address)?,
        other_addresses: others.collect::<Result<_, Failure>>()?,
        rpc_address: address(&request.rpc_address)?,
        rack: request.rack.clone(),
        fenced: true,
        in_controlled_shutdown: false,
    })
}

/// As in Kafka, partitions go on naming the broker among their replicas, and it may register again when it restarts.
pub fn unregister(
    draft: &mut Draft<'_>,
    request: &UnregisterBrokerRequest,
) -> Result<UnregisterBrokerResponse, Failure> {
    let id = BrokerId(request.broker_id);
    if request.only_if_unused && draft.image.partitions().any(|(_, _, state)| state.replicas.contains(&id)) {
        return Err(Failure::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, format!("Broker {id} has replicas.")));
    }
    if !draft.image.brokers.contains_key(&id) {
        let message = format!("Broker ID {id} is not currently registered");
        return Err(Failure::new(ErrorCode::BROKER_ID_NOT_REGISTERED, message));
    }
    draft.record(Record::UnregisterBroker { id });
    draft.tell(EventKind::BrokerUnregistered { broker: id }, "an operator asked for that");
    leaders::distrust(draft, id, &format!("broker {id} was unregistered"));
    Ok(UnregisterBrokerResponse { failure: None })
}

pub fn heartbeat(
    draft: &mut Draft<'_>,
    sessions: &mut Sessions,
    request: &BrokerHeartbeatRequest,
    now: Instant,
) -> Result<BrokerHeartbeatResponse, Failure> {
    let broker = check_epoch(&draft.image, request.broker_id, request.broker_epoch)?.clone();
    let id = broker.id;
    sessions.open(id, broker.epoch, now).metadata_offset = request.metadata_offset;
    let is_caught_up = request.metadata_offset >= broker.epoch.0 as u64;
    let mut should_shut_down = false;
    if request.want_shut_down || broker.in_controlled_shutdown {
        should_shut_down = broker.fenced || hand_over(draft, sessions, &broker, now);
        if should_shut_down {
            fence(draft, id, "it is shutting down");
        }
    } else if request.want_fence && !broker.fenced {
        fence(draft, id, "it asked to be");
    } else if !request.want_fence && broker.fenced && is_caught_up {
        set_state(draft, id, |broker| broker.fenced = false);
        draft.tell(EventKind::BrokerUnfenced { broker: id }, "it sends heartbeats and has caught up with the metadata");
        leaders::elect_for_leaderless(draft, &format!("broker {id} was unfenced"));
    }
    let is_fenced = !draft.image.is_unfenced(id);
    Ok(BrokerHeartbeatResponse { failure: None, is_caught_up, is_fenced, should_shut_down })
}

/// Moves a controlled shutdown along. True once no active broker still takes this one for a leader.
fn hand_over(draft: &mut Draft<'_>, sessions: &mut Sessions, broker: &Registration, now: Instant) -> bool {
    let id = broker.id;
    if !broker.in_controlled_shutdown {
        if !draft.image.partitions().any(|(_, _, state)| state.leader == Some(id)) {
            return true;
        }
        set_state(draft, id, |broker| broker.in_controlled_shutdown = true);
        draft.tell(EventKind::BrokerShuttingDown { broker: id }, "it was asked to stop");
        leaders::withdraw(draft, id, &format!("broker {id} is shutting down"));
    }
    // After a change of controller, the handover is somewhere in what is already committed.
    let handover = if broker.in_controlled_shutdown { draft.image.offset } else { draft.offset() };
    let handover = *sessions.open(id, broker.epoch, now).handed_over_at.get_or_insert(handover);
    let mut active = draft.image.brokers.keys().filter(|&&other| draft.image.is_active(other));
    active.all(|&other| sessions.has_applied(other, handover))
}

/// Fences the brokers whose sessions have run out, the longest silent first.
pub fn expire_sessions(draft: &mut Draft<'_>, sessions: &mut Sessions, now: Instant) {
    let limit = sessions.timeout.as_millis();
    while let Some(id) = sessions.take_expired(now) {
        fence(draft, id, &format!("it sent no heartbeat for {limit} ms (broker.session.timeout.ms)"));
    }
}

/// A broker that is fenced already may still be in ISRs, if it died while restarting cleanly.
fn fence(draft: &mut Draft<'_>, id: BrokerId, cause: &str) {
    if draft.image.is_unfenced(id) {
        set_state(draft, id, |broker| broker.fenced = true);
        draft.tell(EventKind::BrokerFenced { broker: id }, cause);
    }
    leaders::withdraw(draft, id, &format!("broker {id} was fenced"));
}

fn set_state(draft: &mut Draft<'_>, id: BrokerId, change: impl FnOnce(&mut Registration)) {
    if let Some(mut broker) = draft.image.brokers.get(&id).cloned() {
        change(&mut broker);
        draft.record(Record::Broker(broker));
    }
}

pub fn allocate_producer_ids(
    draft: &mut Draft<'_>,
    request: &AllocateProducerIdsRequest,
    lowest: i64,
) -> Result<AllocateProducerIdsResponse, Failure> {
    check_epoch(&draft.image, request.broker_id, request.broker_epoch)?;
    let first_id = draft.image.next_producer_id.0.max(lowest);
    draft.record(Record::ProducerIds { next: ProducerId(first_id + i64::from(PRODUCER_ID_BLOCK)) });
    Ok(AllocateProducerIdsResponse { failure: None, first_id, count: PRODUCER_ID_BLOCK })
}

pub(super) fn check_epoch(image: &Image, id: i32, epoch: i64) -> Result<&Registration, Failure> {
    let stale = |message: String| Failure::new(ErrorCode::STALE_BROKER_EPOCH, message);
    match image.brokers.get(&BrokerId(id)) {
        Some(broker) if broker.epoch.0 == epoch => Ok(broker),
        Some(broker) => Err(stale(format!("Expected broker epoch {}, but got broker epoch {epoch}", broker.epoch))),
        None => Err(stale(format!("No broker registration found for broker id {id}"))),
    }
}
