//! Reading assigned partitions, without a group.
//!
//! Each leader has at most one request outstanding. Requests run as tasks that outlive a poll, so a
//! quiet broker holds up no other, and a poll may be short or dropped. A response counts only if the
//! partition still stands where it did when the request was made.

mod fetch;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use kafka_protocol::ResponseError;
use tercet_host::{Instant, Task};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition};

use fetch::{Fetched, Wanted};

use crate::routes::Routes;
use crate::{Client, Error, Metadata, OffsetSpec};

pub struct Consumer {
    client: Client,
    config: ConsumerConfig,
    assigned: BTreeMap<TopicPartition, Assigned>,
    routes: Routes,
    looked_up: Option<Instant>,
    jobs: BTreeMap<Job, Task<Answer>>,
    /// Failures that retrying cannot cure, kept for a poll that has no records to return.
    fatal: Option<Error>,
    last_error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerConfig {
    /// How long a broker may hold a fetch while it has nothing new.
    pub fetch_wait: Duration,
    pub partition_bytes_max: i32,
    /// Where to go when the position is outside the log. With `None`, the poll fails.
    pub reset: Option<Start>,
}

impl Default for ConsumerConfig {
    fn default() -> Self {
        Self { fetch_wait: Duration::from_millis(500), partition_bytes_max: 1 << 20, reset: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    /// The high watermark, as the first poll finds it.
    Latest,
    At(Offset),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumedRecord {
    pub partition: TopicPartition,
    pub offset: Offset,
    pub leader_epoch: Option<LeaderEpoch>,
    pub timestamp: i64,
    pub is_log_append_time: bool,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

struct Assigned {
    position: Start,
    /// `None` until the next lookup, once a request has failed.
    leader: Option<(BrokerId, Option<LeaderEpoch>)>,
    high_watermark: Option<Offset>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Lookup,
    Ask(BrokerId),
}

enum Answer {
    Leaders(Result<Metadata, Error>),
    /// For each partition, the position that the request was made from and what came of it.
    Partitions(Vec<(TopicPartition, Start, Result<Fetched, Error>)>),
}

impl Consumer {
    pub fn new(client: &Client, config: ConsumerConfig) -> Self {
        Self {
            client: client.detached(),
            config,
            assigned: BTreeMap::new(),
            routes: Routes::default(),
            looked_up: None,
            jobs: BTreeMap::new(),
            fatal: None,
            last_error: None,
        }
    }

    /// Starts reading a partition, or moves to another place in one that is being read.
    pub fn assign(&mut self, partition: TopicPartition, start: Start) {
        self.assigned.insert(partition, Assigned { position: start, leader: None, high_watermark: None });
    }

    pub fn unassign(&mut self, partition: &TopicPartition) {
        self.assigned.remove(partition);
    }

    /// The offset of the next record, once it is known.
    pub fn position(&self, partition: &TopicPartition) -> Option<Offset> {
        match self.assigned.get(partition)?.position {
            Start::At(offset) => Some(offset),
            Start::Earliest | Start::Latest => None,
        }
    }

    /// As of the last fetch.
    pub fn high_watermark(&self, partition: &TopicPartition) -> Option<Offset> {
        self.assigned.get(partition)?.high_watermark
    }

    /// The latest failure that is being retried, to explain why polls return nothing.
    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    /// The next records, or none if `timeout` passes first. Dropping the future loses no record.
    pub async fn poll(&mut self, timeout: Duration) -> Result<Vec<ConsumedRecord>, Error> {
        let host = self.client.host().clone();
        host.timeout(timeout, self.next_records()).await.unwrap_or(Ok(Vec::new()))
    }

    async fn next_records(&mut self) -> Result<Vec<ConsumedRecord>, Error> {
        let host = self.client.host().clone();
        loop {
            if let Some(error) = self.fatal.take() {
                return Err(error);
            }
            let lookup_in = self.start_lookup();
            self.start_requests();
            match host.timeout(lookup_in, next_answer(&mut self.jobs)).await {
                Ok(Answer::Leaders(metadata)) => self.take_leaders(metadata),
                Ok(Answer::Partitions(outcomes)) => {
                    let mut records = Vec::new();
                    for (partition, from, outcome) in outcomes {
                        records.extend(self.take_outcome(&partition, from, outcome));
                    }
                    if !records.is_empty() {
                        return Ok(records);
                    }
                }
                Err(_lookup_is_due) => {}
            }
        }
    }

    /// Looks up leaders if that is due, and returns how soon to ask again.
    fn start_lookup(&mut self) -> Duration {
        if self.jobs.contains_key(&Job::Lookup) || self.assigned.is_empty() {
            return Duration::MAX;
        }
        let (host, config) = (self.client.host(), self.client.config());
        let is_lost = self.assigned.values().any(|assigned| assigned.leader.is_none());
        let interval = if is_lost { config.retry_backoff } else { config.metadata_max_age };
        let left = self.looked_up.map_or(Duration::ZERO, |then| interval.saturating_sub(host.now() - then));
        if !left.is_zero() {
            return left;
        }
        let mut topics: Vec<String> = self.assigned.keys().map(|partition| partition.topic.clone()).collect();
        topics.dedup();
        let client = self.client.clone();
        let lookup = async move {
            let topics: Vec<&str> = topics.iter().map(String::as_str).collect();
            let metadata = client.metadata(Some(&topics)).await;
            client.move_on();
            Answer::Leaders(metadata)
        };
        self.jobs.insert(Job::Lookup, host.spawn_owned(lookup));
        Duration::MAX
    }

    fn start_requests(&mut self) {
        let mut by_leader: BTreeMap<BrokerId, Vec<_>> = BTreeMap::new();
        for (partition, assigned) in &self.assigned {
            if let Some((leader, epoch)) = assigned.leader.filter(|(id, _)| !self.jobs.contains_key(&Job::Ask(*id))) {
                by_leader.entry(leader).or_default().push((partition.clone(), assigned.position, epoch));
            }
        }
        for (leader, partitions) in by_leader {
            let request = ask(self.client.clone(), leader, partitions, self.config.clone());
            self.jobs.insert(Job::Ask(leader), self.client.host().spawn_owned(request));
        }
    }

    fn take_leaders(&mut self, metadata: Result<Metadata, Error>) {
        self.looked_up = Some(self.client.host().now());
        let metadata = match metadata {
            Ok(metadata) => metadata,
            Err(error) => return self.note(error),
        };
        metadata.topics.into_values().for_each(|topic| self.routes.learn(topic));
        let mut errors: Vec<Error> = metadata.errors.into_values().collect();
        for (partition, assigned) in &mut self.assigned {
            let Some(topic) = self.routes.topic(&partition.topic) else { continue };
            let epoch = topic.partition(partition.partition).ok().and_then(|found| found.leader_epoch);
            let leader = topic.leader(partition.partition).map_err(|error| errors.push(error));
            assigned.leader = leader.ok().map(|leader| (leader, epoch));
        }
        errors.into_iter().for_each(|error| self.note(error));
    }

    fn take_outcome(
        &mut self,
        partition: &TopicPartition,
        from: Start,
        outcome: Result<Fetched, Error>,
    ) -> Vec<ConsumedRecord> {
        let Some(assigned) = self.assigned.get_mut(partition).filter(|assigned| assigned.position == from) else {
            return Vec::new();
        };
        match outcome {
            Ok(fetched) => {
                assigned.position = Start::At(fetched.next_offset);
                assigned.high_watermark = fetched.high_watermark;
                self.last_error = None;
                return fetched.records;
            }
            Err(error) => {
                assigned.leader = None;
                match self.config.reset.filter(|_| error.is(ResponseError::OffsetOutOfRange)) {
                    Some(start) => assigned.position = start,
                    None => self.note(error),
                }
            }
        }
        Vec::new()
    }

    fn note(&mut self, error: Error) {
        let slot = if error.is_retriable() { &mut self.last_error } else { &mut self.fatal };
        *slot = Some(error);
    }
}

async fn next_answer(jobs: &mut BTreeMap<Job, Task<Answer>>) -> Answer {
    poll_fn(|context| {
        let done = jobs.iter_mut().find_map(|(job, task)| match task.poll_unpin(context) {
            Poll::Ready(answer) => Some((*job, answer)),
            Poll::Pending => None,
        });
        let Some((job, answer)) = done else { return Poll::Pending };
        jobs.remove(&job);
        // A task fails only when its host is killed, and then nothing more is to happen.
        answer.map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

/// Asks a leader for the offsets that are not yet known or, if all are, for records.
async fn ask(
    client: Client,
    leader: BrokerId,
    partitions: Vec<(TopicPartition, Start, Option<LeaderEpoch>)>,
    config: ConsumerConfig,
) -> Answer {
    let (mut unplaced, mut placed, mut starts) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (partition, start, leader_epoch) in partitions {
        starts.insert(partition.clone(), start);
        match start {
            Start::Earliest => drop(unplaced.insert(partition, OffsetSpec::Earliest)),
            Start::Latest => drop(unplaced.insert(partition, OffsetSpec::Latest)),
            Start::At(offset) => drop(placed.insert(partition, Wanted { offset, leader_epoch })),
        }
    }
    let outcomes = if unplaced.is_empty() {
        fetch::fetch(&client, leader, &placed, &config).await
    } else {
        let place = |offset: Option<Offset>| {
            let next_offset = offset.ok_or(ResponseError::OffsetNotAvailable)?;
            Ok(Fetched { records: Vec::new(), next_offset, high_watermark: None })
        };
        let offsets = client.offsets_from(leader, &unplaced).await;
        offsets.map(|offsets| offsets.into_iter().map(|(key, outcome)| (key, outcome.and_then(place))).collect())
    };
    let outcomes =
        outcomes.unwrap_or_else(|error| starts.keys().map(|key| (key.clone(), Err(error.clone()))).collect());
    let with_start = |(key, outcome)| starts.get(&key).map(|&start| (key, start, outcome));
    Answer::Partitions(outcomes.into_iter().filter_map(with_start).collect())
}
