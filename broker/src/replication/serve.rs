//! The leader's side of a follower's fetch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tercet_host::Instant;
use tercet_ids::{BrokerEpoch, BrokerId, Offset, TopicPartition};
use tercet_proto::pb;
use tercet_settings::Timing;

use super::{Key, messages};
use crate::broker::Broker;
use crate::partition::{Bell, FollowerId, LeaderReply, Partition, PartitionError, Position, ReadLimit};

/// A follower often learns of a partition a moment before its leader does. Waiting that moment out
/// spares it an error and a back-off.
const METADATA_WAIT: Duration = Duration::from_millis(50);

/// With fast timing, how long news of a high watermark waits for records to travel with. Kafka lets
/// it wait out the fetch.
const NEWS_WAIT: Duration = Duration::from_millis(3);

/// Keeps a reply within what a call can carry, whatever the follower's settings.
const REPLY_BYTES_MAX: usize = 24 << 20;

const THROTTLED_STEPS_PER_SECOND: usize = 4;

/// The latest session of each follower.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<BTreeMap<BrokerId, Slot>>);

struct Slot {
    id: u64,
    /// `None` while a fetch is using it. If that fetch is dropped, so is the session.
    session: Option<Session>,
}

#[derive(Default)]
struct Session {
    next_sequence: u64,
    entries: BTreeMap<Key, Entry>,
    bell: Arc<Bell>,
}

struct Entry {
    partition: Option<Arc<Partition>>,
    position: Position,
    log_start: Offset,
    /// The log start and high watermark that the follower was last sent.
    told: Option<(Offset, Offset)>,
}

/// What a session has to say at one moment.
#[derive(Default)]
struct News {
    replies: Vec<(Key, Result<LeaderReply, PartitionError>)>,
    record_bytes: usize,
    /// There is an error or a divergence, which the follower must hear at once.
    urgent: bool,
    /// How many of the bytes count against the throttle, and its rate.
    throttled: Option<(usize, u64)>,
    /// Records are being held back until then.
    held_until: Option<Instant>,
}

pub(crate) async fn serve_fetch(broker: Arc<Broker>, request: pb::FetchRequest) -> pb::FetchResponse {
    let host = &broker.host;
    let follower = FollowerId { broker: BrokerId(request.replica_id), broker_epoch: BrokerEpoch(request.broker_epoch) };
    if request.sequence == 0 {
        let caught_up = broker.metadata.wait_for(|metadata| metadata.image.offset >= request.metadata_offset);
        let _ = host.timeout(METADATA_WAIT, caught_up).await;
    }
    let Some(mut session) = broker.sessions.take(&broker, &request) else {
        return pb::FetchResponse { session_lost: true, partitions: Vec::new() };
    };
    session.update(&broker, &request);
    for entry in session.entries.values() {
        if let Some(partition) = &entry.partition {
            partition.record_fetch(follower, entry.position, entry.log_start);
        }
    }

    let mut deadline = host.now() + Duration::from_millis(request.max_wait_ms.into());
    let news = loop {
        let news = session.read(&broker, follower, &request);
        deadline = news.held_until.map_or(deadline, |until| until.min(deadline));
        if !news.replies.is_empty() && news.record_bytes == 0 && broker.config.settings.timing == Timing::Fast {
            deadline = deadline.min(host.now() + NEWS_WAIT);
        }
        if news.urgent || news.record_bytes >= request.min_bytes as usize {
            break news;
        }
        if host.now() >= deadline || host.timeout_at(deadline, session.bell.rung()).await.is_err() {
            break news;
        }
    };
    if let Some((bytes, rate)) = news.throttled {
        broker.leader_throttle.record(bytes, rate, host.now());
    }
    let partitions = session.tell(news);
    broker.sessions.put_back(&request, session);
    pb::FetchResponse { session_lost: false, partitions }
}

pub(crate) async fn locate(broker: Arc<Broker>, request: pb::LocateRequest) -> pb::LocateResponse {
    let partition = request.partition.and_then(|key| hosted(&broker, messages::key(&key.topic_id, key.partition)));
    let (file, position) =
        partition.and_then(|partition| partition.place_of(Offset(request.offset))).unwrap_or_default();
    pb::LocateResponse { file, position }
}

impl Sessions {
    fn take(&self, broker: &Broker, request: &pb::FetchRequest) -> Option<Session> {
        let follower = BrokerId(request.replica_id);
        if request.sequence == 0 {
            broker.image().brokers.get(&follower)?;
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

impl Session {
    fn update(&mut self, broker: &Broker, request: &pb::FetchRequest) {
        self.next_sequence = request.sequence + 1;
        for gone in &request.forgotten {
            self.entries.remove(&messages::key(&gone.topic_id, gone.partition));
        }
        if !request.forgotten.is_empty() {
            // A bell cannot be taken off one partition, and they would pile up as it came and went.
            self.bell = Bell::new();
            self.entries.values().filter_map(|it| it.partition.as_ref()).for_each(|it| it.watch_appends(&self.bell));
        }
        for listed in &request.partitions {
            let (key, position) =
                (messages::key(&listed.topic_id, listed.partition), messages::decode_position(listed));
            let entry = self.entries.entry(key).or_insert_with(|| {
                let partition = hosted(broker, key).inspect(|partition| partition.watch_appends(&self.bell));
                Entry { partition, position, log_start: Offset(0), told: None }
            });
            (entry.position, entry.log_start) = (position, Offset(listed.log_start_offset));
        }
    }

    fn read(&self, broker: &Broker, follower: FollowerId, request: &pb::FetchRequest) -> News {
        let mut news = News::default();
        let reply_bytes_max = (request.max_bytes as usize).min(REPLY_BYTES_MAX);
        // Each fetch starts at another partition, so that a busy one cannot starve the rest.
        let first = request.sequence as usize % self.entries.len().max(1);
        for (&key, entry) in self.entries.iter().skip(first).chain(self.entries.iter().take(first)) {
            let room = reply_bytes_max.saturating_sub(news.record_bytes);
            let max_bytes = room.min(request.partition_max_bytes as usize);
            let mut limit = ReadLimit { max_bytes, at_least_one: news.record_bytes == 0 };
            let throttled = entry.partition.as_ref().and_then(|partition| partition.leader_throttled(follower.broker));
            if let Some(throttled) = throttled.filter(|throttled| !throttled.in_sync) {
                // In small steps, so that even a short log is seen to copy slowly.
                let step = (throttled.rate as usize / THROTTLED_STEPS_PER_SECOND)
                    .saturating_sub(news.throttled.map_or(0, |it| it.0));
                news.held_until = broker.leader_throttle.held_until(throttled.rate, broker.host.now());
                limit = news
                    .held_until
                    .map_or(ReadLimit { max_bytes: max_bytes.min(step), ..limit }, |_| ReadLimit::NOTHING);
            }
            let reply = entry.read(follower, limit);
            match &reply {
                Ok(LeaderReply::Fetched(fetched)) if fetched.diverging.is_none() => {
                    if fetched.records.is_empty() && entry.told == Some((fetched.log_start, fetched.high_watermark)) {
                        continue;
                    }
                    news.record_bytes += fetched.records.len();
                    if let Some(throttled) = throttled.filter(|_| !fetched.records.is_empty()) {
                        news.throttled.get_or_insert((0, throttled.rate)).0 += fetched.records.len();
                    }
                }
                _ => news.urgent = true,
            }
            news.replies.push((key, reply));
        }
        news
    }

    fn tell(&mut self, news: News) -> Vec<pb::FetchedPartition> {
        let tell = |(key, reply)| {
            if let Some(entry) = self.entries.get_mut(&key) {
                entry.told = match &reply {
                    Ok(LeaderReply::Fetched(it)) if it.diverging.is_none() => Some((it.log_start, it.high_watermark)),
                    _ => None,
                };
            }
            messages::encode_reply(key, reply)
        };
        news.replies.into_iter().map(tell).collect()
    }
}

impl Entry {
    fn read(&self, follower: FollowerId, limit: ReadLimit) -> Result<LeaderReply, PartitionError> {
        let partition = self.partition.as_ref().ok_or(PartitionError::UnknownPartition)?;
        match partition.read_for_follower(follower, self.position, limit) {
            Err(PartitionError::OffsetOutOfRange) => Ok(partition
                .read_log(|log| LeaderReply::OutOfRange { log_start: log.log_start(), log_end: log.log_end() })),
            read => read.map(LeaderReply::Fetched),
        }
    }
}

fn hosted(broker: &Broker, (topic_id, number): Key) -> Option<Arc<Partition>> {
    let name = TopicPartition::new(broker.image().topic_names.get(&topic_id)?, number);
    broker.partition(&name).ok().filter(|partition| partition.topic_id == topic_id)
}
