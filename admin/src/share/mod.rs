//! Reading as a member of a share group (KIP-932): records are acquired, and each is acknowledged.
//!
//! Each leader has one session, with at most one request outstanding. Requests run as tasks that outlive a poll.

mod session;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use session::{Answer, Exchange, Session};
use tercet_host::{Instant, Task};
use tercet_ids::{BrokerId, Offset, TopicPartition, Uuid};

use crate::client::Coordinator;
use crate::client::consumer_protocol::{Partitions, Topics};
use crate::consumer::next_answer;
use crate::group::PATIENCE;
use crate::group::heartbeats::{Heartbeats, Kind};
use crate::routes::Routes;
use crate::{Client, ConsumedRecord, Error, Metadata};

/// How long one leader may keep the others waiting for their turn.
const TURN: Duration = Duration::from_millis(50);

/// Dropped without [`ShareConsumer::close`], it looks to the group like a crash.
pub struct ShareConsumer {
    /// Used for nothing but sessions, since a session ends with the connection that opened it.
    client: Client,
    lookups: Client,
    config: ShareConfig,
    heartbeats: Heartbeats,
    topics: Topics,
    routes: Routes,
    looked_up: Option<Instant>,
    /// Those that wait for the next lookup.
    failed: Partitions,
    sessions: BTreeMap<BrokerId, Session>,
    /// The broker that last gave records of each partition, and so must hear what became of them.
    sources: BTreeMap<TopicPartition, (BrokerId, Uuid)>,
    /// A lookup is under `None`.
    jobs: BTreeMap<Option<BrokerId>, Task<Done>>,
    acquired: Vec<ConsumedRecord>,
    outcomes: Vec<Acknowledged>,
    last_error: Option<Error>,
    unanswered: u64,
    /// The leader that was last fetched from, when taking turns.
    turn: Option<BrokerId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShareConfig {
    pub group: String,
    pub fetch_wait: Duration,
    pub bytes_max: i32,
    pub records_max: i32,
    /// Never more than `records_max`, even if that cuts a batch (`share.acquire.mode=record_limit`).
    pub is_exact: bool,
    /// Fetches from one leader at a time, so that no record is locked while the last poll's are being handled.
    pub takes_turns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acknowledge {
    Accept = 1,
    /// It is to be delivered again.
    Release = 2,
    Reject = 3,
    /// Its lock begins anew. It still needs one of the others.
    Renew = 4,
}

/// What a broker made of some acknowledgements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acknowledged {
    pub partition: TopicPartition,
    pub offsets: Vec<Offset>,
    pub outcome: Result<(), Error>,
}

enum Done {
    Leaders(Result<Metadata, Error>),
    Exchange(BrokerId, Answer),
}

impl ShareConfig {
    /// Java's defaults.
    pub fn new(group: impl Into<String>) -> Self {
        let fetch_wait = Duration::from_millis(500);
        Self {
            group: group.into(),
            fetch_wait,
            bytes_max: 50 << 20,
            records_max: 500,
            is_exact: false,
            takes_turns: false,
        }
    }
}

impl ShareConsumer {
    /// The first poll joins the group. A topic need not exist yet.
    pub fn new(client: &Client, config: ShareConfig, topics: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let lookups = client.detached();
        Self {
            client: client.detached(),
            heartbeats: Heartbeats::new(Coordinator::new(&lookups, &config.group), Kind::Share),
            lookups,
            config,
            topics: topics.into_iter().map(Into::into).collect(),
            routes: Routes::default(),
            looked_up: None,
            failed: Partitions::new(),
            sessions: BTreeMap::new(),
            sources: BTreeMap::new(),
            jobs: BTreeMap::new(),
            acquired: Vec::new(),
            outcomes: Vec::new(),
            last_error: None,
            unanswered: 0,
            turn: None,
        }
    }

    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.heartbeats.state().assigned.iter().cloned().collect()
    }

    /// The latest failure that is being retried, to explain why polls return nothing.
    pub fn last_error(&self) -> Option<Error> {
        self.heartbeats.state().last_error.clone().or_else(|| self.last_error.clone())
    }

    /// How many requests have failed. Each may have used up a delivery that nobody saw.
    pub fn unanswered(&self) -> u64 {
        self.unanswered
    }

    /// For fetches that have not begun.
    pub fn limit_records(&mut self, records_max: i32) {
        (self.config.records_max, self.config.is_exact, self.config.takes_turns) = (records_max, true, true);
    }

    /// Closes its connections to the leaders as a crash would, which releases all that it holds.
    pub fn disconnect(&mut self) {
        self.client = self.client.detached();
        (self.jobs, self.sessions, self.sources, self.acquired) = Default::default();
    }

    /// It is sent with the next poll or commit.
    pub fn acknowledge(&mut self, record: &ConsumedRecord, how: Acknowledge) {
        if let Some(&(broker, topic_id)) = self.sources.get(&record.partition) {
            self.sessions.entry(broker).or_default().acknowledge(&record.partition, topic_id, record.offset, how as i8);
        }
    }

    /// The answers to acknowledgements that have come since the last call.
    pub fn take_outcomes(&mut self) -> Vec<Acknowledged> {
        std::mem::take(&mut self.outcomes)
    }

    /// The next records, or none if `timeout` passes first. Dropping the future loses no record.
    pub async fn poll(&mut self, timeout: Duration) -> Result<Vec<ConsumedRecord>, Error> {
        let host = self.client.host().clone();
        host.timeout(timeout, self.next_records()).await.unwrap_or(Ok(Vec::new()))
    }

    async fn next_records(&mut self) -> Result<Vec<ConsumedRecord>, Error> {
        let host = self.client.host().clone();
        while self.acquired.is_empty() {
            if let Some(error) = self.last_error.take_if(|error| !error.is_retriable()) {
                return Err(error);
            }
            self.heartbeats.take_fencing();
            self.heartbeats.report(&self.topics, &Partitions::new())?;
            let lookup_in = self.start_fetches();
            tokio::select! {
                biased;
                done = next_answer(&mut self.jobs) => self.take(done),
                _ = host.timeout(lookup_in, self.heartbeats.changed()) => {}
            }
        }
        Ok(std::mem::take(&mut self.acquired))
    }

    /// Sends what has been acknowledged, and waits for the answers.
    pub async fn commit(&mut self) {
        while self.sessions.values().any(Session::has_acknowledgements) {
            let unsent = self.sessions.iter().filter(|(_, session)| session.has_acknowledgements());
            for broker in Vec::from_iter(unsent.map(|(&broker, _)| broker)) {
                self.start(broker, None);
            }
            if self.jobs.keys().any(Option::is_some) {
                let done = next_answer(&mut self.jobs).await;
                self.take(done);
            }
        }
    }

    /// Commits, releases what was not acknowledged, and leaves. Returns the last outcomes.
    pub async fn close(mut self) -> (Vec<Acknowledged>, Result<(), Error>) {
        let host = self.client.host().clone();
        let ending = async {
            self.commit().await;
            let closing = self.sessions.iter().filter(|(_, session)| session.is_open());
            join_all(closing.map(|(&broker, _)| self.exchange(broker).close())).await;
            self.heartbeats.leave().await
        };
        let late = |_| Err(Error::from(ResponseError::RequestTimedOut).timed_out(PATIENCE * 2));
        let ended = host.timeout(PATIENCE * 2, ending).await.unwrap_or_else(late);
        (self.outcomes, ended)
    }

    /// Returns how soon the next lookup is due.
    fn start_fetches(&mut self) -> Duration {
        let mut wanted: BTreeMap<BrokerId, BTreeMap<TopicPartition, Uuid>> = BTreeMap::new();
        for partition in self.assignment() {
            let topic = self.routes.topic(&partition.topic).filter(|_| !self.failed.contains(&partition));
            match topic.and_then(|topic| Some((topic.leader(partition.partition).ok()?, topic.id))) {
                Some((leader, topic_id)) => _ = wanted.entry(leader).or_default().insert(partition, topic_id),
                None => _ = self.failed.insert(partition),
            }
        }
        wanted.keys().for_each(|&broker| _ = self.sessions.entry(broker).or_default());
        if self.config.takes_turns {
            let next = wanted.keys().find(|&&it| Some(it) > self.turn).or(wanted.keys().next()).copied();
            let next = next.filter(|_| self.jobs.keys().all(Option::is_none));
            self.turn = next.or(self.turn);
            wanted.retain(|&broker, _| Some(broker) == next);
        }
        for broker in Vec::from_iter(self.sessions.keys().copied()) {
            self.start(broker, wanted.remove(&broker));
        }
        let (host, config) = (self.client.host(), self.client.config());
        let interval = if self.failed.is_empty() { config.metadata_max_age } else { config.retry_backoff };
        let left = self.looked_up.map_or(Duration::ZERO, |then| interval.saturating_sub(host.now() - then));
        if left.is_zero() && !self.jobs.contains_key(&None) {
            let (client, topics) = (self.lookups.clone(), self.topics.clone());
            let lookup = async move {
                let metadata = client.metadata(Some(&Vec::from_iter(topics.iter().map(String::as_str)))).await;
                client.move_on();
                Done::Leaders(metadata)
            };
            self.jobs.insert(None, host.spawn_owned(lookup));
        }
        if left.is_zero() { Duration::MAX } else { left }
    }

    /// With nothing `wanted`, it only acknowledges.
    fn start(&mut self, broker: BrokerId, wanted: Option<BTreeMap<TopicPartition, Uuid>>) {
        let exchange = self.exchange(broker);
        let session = self.sessions.entry(broker).or_default();
        if self.jobs.contains_key(&Some(broker)) {
            return;
        }
        self.outcomes.extend(session.drop_orphans());
        if let Some(request) = session.next_request(wanted) {
            let job = async move { Done::Exchange(broker, exchange.send(request).await) };
            self.jobs.insert(Some(broker), self.client.host().spawn_owned(job));
        }
    }

    fn exchange(&self, broker: BrokerId) -> Exchange {
        let mut config = self.config.clone();
        if config.takes_turns && self.sessions.len() > 1 {
            config.fetch_wait = config.fetch_wait.min(TURN);
        }
        Exchange { client: self.client.clone(), broker, member: self.heartbeats.member(), config }
    }

    fn take(&mut self, done: Done) {
        match done {
            Done::Leaders(metadata) => {
                self.looked_up = Some(self.client.host().now());
                self.failed.clear();
                match metadata {
                    Ok(metadata) => {
                        self.last_error = metadata.errors.into_values().next().or(self.last_error.take());
                        metadata.topics.into_values().for_each(|topic| self.routes.learn(topic));
                    }
                    Err(error) => self.last_error = Some(error),
                }
            }
            Done::Exchange(broker, answer) => {
                let session = self.sessions.entry(broker).or_default();
                session.take_answer(answer.has_ended);
                self.unanswered += u64::from(answer.has_ended);
                self.outcomes.extend(answer.acknowledged);
                self.last_error.take_if(|error| error.is_retriable());
                for (partition, topic_id, fetched) in answer.fetched {
                    match fetched {
                        Ok((records, gaps)) => {
                            gaps.into_iter()
                                .for_each(|gap| session.acknowledge(&partition, topic_id, gap, session::GAP));
                            self.sources.insert(partition, (broker, topic_id));
                            self.acquired.extend(records);
                        }
                        Err(error) => {
                            self.failed.insert(partition);
                            self.last_error = Some(error);
                        }
                    }
                }
            }
        }
    }
}
