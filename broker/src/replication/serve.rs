//! The leader's side of a follower's fetch.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tercet_ids::{BrokerEpoch, BrokerId, Offset};
use tercet_proto::pb;
use tercet_settings::Timing;

use super::messages;
use super::session::{Session, hosted};
use crate::partition::FollowerId;
use crate::replicas::ReplicaManager;

/// A follower often learns of a partition a moment before its leader does. Waiting that moment out
/// spares it an error and a back-off.
const METADATA_WAIT: Duration = Duration::from_millis(50);

/// With fast timing, how long news of a high watermark waits for records to travel with. Kafka lets
/// it wait out the fetch.
const NEWS_WAIT: Duration = Duration::from_millis(3);

/// The latest session of each follower.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<BTreeMap<BrokerId, Slot>>);

struct Slot {
    id: u64,
    /// `None` while a fetch is using it. If that fetch is dropped, so is the session.
    session: Option<Session>,
}

pub(crate) fn locate(replicas: &ReplicaManager, request: pb::LocateRequest) -> pb::LocateResponse {
    let partition = request.partition.and_then(|key| hosted(replicas, messages::key(&key.topic_id, key.partition)));
    let (file, position) =
        partition.and_then(|partition| partition.place_of(Offset(request.offset))).unwrap_or_default();
    pb::LocateResponse { file, position }
}

impl Sessions {
    pub async fn serve_fetch(&self, replicas: &ReplicaManager, request: pb::FetchRequest) -> pb::FetchResponse {
        let host = &replicas.host;
        let follower =
            FollowerId { broker: BrokerId(request.replica_id), broker_epoch: BrokerEpoch(request.broker_epoch) };
        if request.sequence == 0 {
            let caught_up = replicas.metadata.wait_for(|metadata| metadata.image.offset >= request.metadata_offset);
            let _ = host.timeout(METADATA_WAIT, caught_up).await;
        }
        let Some(mut session) = self.take(replicas, &request) else {
            return pb::FetchResponse { session_lost: true, partitions: Vec::new() };
        };
        session.update(replicas, follower, &request);

        let mut deadline = host.now() + Duration::from_millis(request.max_wait_ms.into());
        let updates = loop {
            let updates = session.read(replicas, follower, &request);
            deadline = updates.held_until.map_or(deadline, |until| until.min(deadline));
            if !updates.replies.is_empty()
                && updates.record_bytes == 0
                && replicas.config.settings.timing == Timing::Fast
            {
                deadline = deadline.min(host.now() + NEWS_WAIT);
            }
            if updates.urgent || updates.record_bytes >= request.min_bytes as usize {
                break updates;
            }
            if host.now() >= deadline || host.timeout_at(deadline, session.changed()).await.is_err() {
                break updates;
            }
        };
        if let Some((bytes, rate)) = updates.throttled {
            replicas.leader_throttle.record(bytes, rate, host.now());
        }
        replicas.traffic.lock().replication_bytes_out += updates.record_bytes as u64;
        let partitions = session.tell(follower, updates);
        self.put_back(&request, session);
        pb::FetchResponse { session_lost: false, partitions }
    }

    fn take(&self, replicas: &ReplicaManager, request: &pb::FetchRequest) -> Option<Session> {
        let follower = BrokerId(request.replica_id);
        if request.sequence == 0 {
            replicas.image().brokers.get(&follower)?;
            self.0.lock().insert(follower, Slot { id: request.session_id, session: None });
            return Some(Session::default());
        }
        let mut slots = self.0.lock();
        let slot = slots.get_mut(&follower).filter(|slot| slot.id == request.session_id)?;
        slot.session.take_if(|session| session.next_sequence == request.sequence)
    }

    fn put_back(&self, request: &pb::FetchRequest, session: Session) {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get_mut(&BrokerId(request.replica_id)).filter(|slot| slot.id == request.session_id) {
            slot.session = Some(session);
        }
    }
}
