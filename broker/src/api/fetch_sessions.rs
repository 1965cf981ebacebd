//! Fetch sessions (KIP-227). After its first fetch a consumer lists only what has changed, and is told only that.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tercet_host::Instant;
use uuid::Uuid;

use super::Call;
use super::cluster_view::text;
use super::fetch::FIRST_WITH_TOPIC_IDS;
use super::handler::Regions;

const OPENING: i32 = 0;
const CLOSING: i32 = -1;
/// A session that has been idle for this long gives way to a new one.
const IDLE_MAX: Duration = Duration::from_secs(120);
/// Of all sessions together. Beyond it, a client's fetches list everything.
const PARTITIONS_MAX: usize = 200_000;
const NAME_BYTES_MAX: usize = 256;

#[derive(Default)]
pub(crate) struct FetchSessions(BTreeMap<i32, Session>);

struct Session {
    next_epoch: i32,
    has_topic_ids: bool,
    used_at: Instant,
    /// By name and id, one of which is empty, and then by number.
    topics: BTreeMap<(String, Uuid), BTreeMap<i32, Cached>>,
    /// Counts up, to order the partitions.
    turns: u64,
}

struct Cached {
    asked: FetchPartition,
    /// The lowest is read first. One that gets records goes to the back, so that none starves.
    turn: u64,
    /// The high watermark and the log start that the client was last told.
    told: Option<(i64, i64)>,
}

impl FetchSessions {
    /// Makes a request list all partitions of its session. Returns that session's id, if it has one.
    pub(super) fn expand(&mut self, request: &mut FetchRequest, call: &Call<'_>) -> Result<Option<i32>, ResponseError> {
        let (now, has_topic_ids) = (call.broker.host.now(), call.version >= FIRST_WITH_TOPIC_IDS);
        let can_be_kept = request.topics.iter().all(|it| it.topic.len() <= NAME_BYTES_MAX);
        if let OPENING | CLOSING = request.session_epoch {
            self.0.remove(&request.session_id);
            if request.session_epoch == CLOSING || !can_be_kept {
                return Ok(None);
            }
            let mut session = Session { next_epoch: 1, has_topic_ids, used_at: now, topics: BTreeMap::new(), turns: 0 };
            session.update(request);
            return Ok(self.admit(session, call));
        }
        let id = request.session_id;
        let session = self.0.get_mut(&id).ok_or(ResponseError::FetchSessionIdNotFound)?;
        if session.next_epoch != request.session_epoch {
            return Err(ResponseError::InvalidFetchSessionEpoch);
        }
        if session.has_topic_ids != has_topic_ids {
            return Err(ResponseError::FetchSessionTopicIdError);
        }
        let has_grown = session.update(request);
        (session.used_at, session.next_epoch) = (now, session.next_epoch.checked_add(1).unwrap_or(1));
        request.topics = session.listed();
        if !can_be_kept || has_grown && self.partitions() > PARTITIONS_MAX {
            self.0.remove(&id);
            return Err(ResponseError::FetchSessionIdNotFound);
        }
        if request.topics.is_empty() {
            self.0.remove(&id);
            return Ok(None);
        }
        Ok(Some(id))
    }

    fn admit(&mut self, session: Session, call: &Call<'_>) -> Option<i32> {
        let (slots, size) = (call.broker.settings().fetch_sessions_max, session.size());
        let is_full = |sessions: &Self| sessions.0.len() >= slots || sessions.partitions() + size > PARTITIONS_MAX;
        if is_full(self) {
            self.0.retain(|_, other| session.used_at - other.used_at <= IDLE_MAX);
        }
        if is_full(self) {
            return None;
        }
        let mut ids = std::iter::repeat_with(|| 1 + call.broker.host.random_below(i32::MAX as u64) as i32);
        let id = ids.find(|id| !self.0.contains_key(id))?;
        self.0.insert(id, session);
        Some(id)
    }

    /// Takes out of a response the partitions of which the client knows all already.
    pub(super) fn shorten(&mut self, id: i32, response: &mut FetchResponse, regions: &mut Regions) {
        let Some(session) = self.0.get_mut(&id).filter(|_| response.error_code == 0) else { return };
        response.session_id = id;
        let mut all_regions = std::mem::take(regions).into_iter();
        for topic in &mut response.responses {
            let mut of_topic = session.topics.get_mut(&(topic.topic.to_string(), topic.topic_id));
            topic.partitions.retain(|data| {
                let region = all_regions.next().flatten();
                let has_records = region.is_some() || data.records.as_ref().is_some_and(|it| !it.is_empty());
                let told = (data.error_code == 0).then_some((data.high_watermark, data.log_start_offset));
                let mut is_news = has_records
                    || told.is_none()
                    || data.preferred_read_replica != -1
                    || data.diverging_epoch.epoch != -1;
                if let Some(cached) = of_topic.as_mut().and_then(|it| it.get_mut(&data.partition_index)) {
                    is_news |= std::mem::replace(&mut cached.told, told) != told;
                    if has_records {
                        session.turns += 1;
                        cached.turn = session.turns;
                    }
                }
                regions.extend(is_news.then_some(region));
                is_news
            });
        }
        response.responses.retain(|topic| !topic.partitions.is_empty());
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn partitions(&self) -> usize {
        self.0.values().map(Session::size).sum()
    }
}

impl Session {
    fn size(&self) -> usize {
        self.topics.values().map(BTreeMap::len).sum()
    }

    /// Returns whether a partition was added.
    fn update(&mut self, request: &FetchRequest) -> bool {
        let turns_before = self.turns;
        for topic in &request.topics {
            let cached = self.topics.entry((topic.topic.to_string(), topic.topic_id)).or_default();
            for asked in &topic.partitions {
                // Its tagged fields would keep the connection's buffer alive.
                let asked = asked.clone().with_unknown_tagged_fields(BTreeMap::new());
                match cached.get_mut(&asked.partition) {
                    Some(known) => known.asked = asked,
                    None => {
                        self.turns += 1;
                        cached.insert(asked.partition, Cached { asked, turn: self.turns, told: None });
                    }
                }
            }
        }
        for topic in &request.forgotten_topics_data {
            if let Some(cached) = self.topics.get_mut(&(topic.topic.to_string(), topic.topic_id)) {
                topic.partitions.iter().for_each(|number| _ = cached.remove(number));
            }
        }
        self.topics.retain(|_, cached| !cached.is_empty());
        self.turns > turns_before
    }

    fn listed(&self) -> Vec<FetchTopic> {
        let mut all =
            Vec::from_iter(self.topics.iter().flat_map(|(key, cached)| cached.values().map(move |it| (key, it))));
        all.sort_unstable_by_key(|(_, cached)| cached.turn);
        let topic = |run: &[(&(String, Uuid), &Cached)]| {
            let ((name, id), partitions) = (run[0].0, run.iter().map(|(_, cached)| cached.asked.clone()).collect());
            FetchTopic::default().with_topic(text(name).into()).with_topic_id(*id).with_partitions(partitions)
        };
        all.chunk_by(|left, right| left.0 == right.0).map(topic).collect()
    }
}
