//! Reading assigned partitions, without a group.
//!
//! Each leader has at most one request outstanding. Requests run as tasks that outlive a poll, so a
//! quiet broker holds up no other, and a poll may be short or dropped. A response counts only if the
//! partition still stands where it did when the request was made.
//!
//! An unclean election can replace records that were already read. So a new leader is first asked
//! where the epoch of the last batch read ends in its log, and the position moves back to there (KIP-320).

mod epochs;
mod fetch;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
pub(crate) use fetch::records_in;
use fetch::{Fetched, Wanted};
use futures_util::FutureExt;
use kafka_protocol::ResponseError;
use tercet_host::{Instant, Task};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition};

use crate::client::Outcomes;
use crate::routes::Routes;
use crate::{Client, Committed, Error, GroupOffsets, Metadata, OffsetSpec};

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
    jumps: BTreeMap<TopicPartition, Jump>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerConfig {
    /// How long a broker may hold a fetch while it has nothing new.
    pub fetch_wait: Duration,
    pub partition_bytes_max: i32,
    /// Where to go when the position is outside the log. With `None` the poll fails, as it does on truncation.
    pub reset: Option<Start>,
    /// Leaves out the records of aborted transactions, and waits for open ones.
    pub read_committed: bool,
}

impl Default for ConsumerConfig {
    fn default() -> Self {
        Self {
            fetch_wait: Duration::from_millis(500),
            partition_bytes_max: 1 << 20,
            reset: None,
            read_committed: false,
        }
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
    /// In a share group, how many times it has been delivered, this one included.
    pub deliveries: Option<i16>,
}

/// A change of position that the caller did not ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    /// The records in `to..from` were read, and the new leader does not have them.
    Truncated {
        from: Offset,
        to: Offset,
    },
    OutOfRange {
        from: Offset,
    },
}

#[derive(Clone, Copy)]
struct Assigned {
    position: Start,
    /// The epoch of the last batch that was read.
    last_epoch: Option<LeaderEpoch>,
    /// The epoch of the last leader to agree with what was read.
    agreed_in: Option<LeaderEpoch>,
    /// Since the last fetch, the topic was deleted and made again, so its epochs have started afresh.
    is_remade: bool,
    /// `None` until the next lookup, once a request has failed.
    leader: Option<(BrokerId, Option<LeaderEpoch>)>,
    high_watermark: Option<Offset>,
}

impl Assigned {
    fn new(position: Start) -> Self {
        Self { position, last_epoch: None, agreed_in: None, is_remade: false, leader: None, high_watermark: None }
    }

    fn leader_epoch(&self) -> Option<LeaderEpoch> {
        self.leader?.1
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Lookup,
    Ask(BrokerId),
}

enum Answer {
    Leaders(Result<Metadata, Error>),
    /// For each partition, how it stood when the request was made and what came of it.
    Partitions(Vec<(TopicPartition, Assigned, Result<Fetched, Error>)>),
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
            jumps: BTreeMap::new(),
        }
    }

    /// Starts reading a partition, or moves to another place in one that is being read.
    pub fn assign(&mut self, partition: TopicPartition, start: Start) {
        self.assigned.insert(partition, Assigned::new(start));
    }

    /// Starts where a group left off, once the leader has agreed with what was read before.
    pub(crate) fn resume(&mut self, partition: TopicPartition, from: Committed) {
        let assigned = Assigned { last_epoch: from.leader_epoch, ..Assigned::new(Start::At(from.offset)) };
        self.assigned.insert(partition, assigned);
    }

    /// Every position that is known, as a group would commit it.
    pub(crate) fn positions(&self) -> GroupOffsets {
        let position = |(partition, assigned): (&TopicPartition, &Assigned)| {
            let offset = self.position(partition)?;
            Some((partition.clone(), Committed { offset, leader_epoch: assigned.last_epoch }))
        };
        self.assigned.iter().filter_map(position).collect()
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

    /// Each partition's latest jump since the last call.
    pub fn take_jumps(&mut self) -> BTreeMap<TopicPartition, Jump> {
        std::mem::take(&mut self.jumps)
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
                    for (partition, asked, outcome) in outcomes {
                        records.extend(self.take_outcome(&partition, asked, outcome));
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
            if let Some((leader, _)) = assigned.leader.filter(|(id, _)| !self.jobs.contains_key(&Job::Ask(*id))) {
                by_leader.entry(leader).or_default().push((partition.clone(), *assigned));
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
        for topic in metadata.topics.into_values() {
            if self.routes.topic(&topic.name).is_some_and(|known| known.id != topic.id) {
                let affected = self.assigned.iter_mut().filter(|(partition, _)| partition.topic == topic.name);
                affected.for_each(|(_, assigned)| assigned.is_remade = true);
            }
            self.routes.learn(topic);
        }
        let mut errors: Vec<Error> = metadata.errors.into_values().collect();
        for (partition, assigned) in &mut self.assigned {
            let Some(topic) = self.routes.topic(&partition.topic) else { continue };
            let epoch = topic.partition(partition.partition).ok().and_then(|found| found.leader_epoch);
            // A deposed leader would call the position out of range, and the reset would repeat or skip records.
            let is_deposed = !assigned.is_remade && epoch.is_some() && epoch < assigned.last_epoch;
            let leader = if is_deposed {
                Err(ResponseError::FencedLeaderEpoch.into())
            } else {
                topic.leader(partition.partition)
            };
            let leader = leader.map_err(|error| errors.push(error));
            assigned.leader = leader.ok().map(|leader| (leader, epoch));
        }
        errors.into_iter().for_each(|error| self.note(error));
    }

    fn take_outcome(
        &mut self,
        partition: &TopicPartition,
        asked: Assigned,
        outcome: Result<Fetched, Error>,
    ) -> Vec<ConsumedRecord> {
        let Some(assigned) = self.assigned.get_mut(partition).filter(|assigned| assigned.position == asked.position)
        else {
            return Vec::new();
        };
        match outcome {
            Ok(fetched) => {
                let to = fetched.next_offset;
                if let Start::At(from) = asked.position
                    && to < from
                {
                    if self.config.reset.is_none() {
                        let message =
                            format!("{partition} was truncated to offset {to}, after it had been read to {from}.");
                        self.fatal = Some(Error::Kafka { code: ResponseError::OffsetOutOfRange.code(), message });
                        return Vec::new();
                    }
                    self.jumps.insert(partition.clone(), Jump::Truncated { from, to });
                }
                assigned.last_epoch = fetched.last_epoch.or(assigned.last_epoch);
                (assigned.agreed_in, assigned.is_remade) = (asked.leader_epoch(), false);
                assigned.position = Start::At(fetched.next_offset);
                assigned.high_watermark = fetched.high_watermark;
                self.last_error = None;
                return fetched.records;
            }
            Err(error) => {
                assigned.leader = None;
                match self.config.reset.filter(|_| error.is(ResponseError::OffsetOutOfRange)) {
                    Some(start) => {
                        if let Start::At(from) = asked.position {
                            self.jumps.insert(partition.clone(), Jump::OutOfRange { from });
                        }
                        *assigned = Assigned::new(start);
                    }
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

/// The output of whichever task ends first.
pub(crate) async fn next_answer<K: Copy + Ord, T>(jobs: &mut BTreeMap<K, Task<T>>) -> T {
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

/// Asks a leader for the offsets that are not yet known, or else whether it agrees with what was
/// read, or else for records.
async fn ask(
    client: Client,
    leader: BrokerId,
    partitions: Vec<(TopicPartition, Assigned)>,
    config: ConsumerConfig,
) -> Answer {
    let (mut unplaced, mut doubted, mut placed) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (partition, assigned) in partitions.iter().cloned() {
        let (leader_epoch, last_epoch) = (assigned.leader_epoch(), assigned.last_epoch);
        match assigned.position {
            Start::Earliest => drop(unplaced.insert(partition, OffsetSpec::Earliest)),
            Start::Latest => drop(unplaced.insert(partition, OffsetSpec::Latest)),
            Start::At(offset) => {
                let is_doubted = last_epoch.is_some() && leader_epoch != assigned.agreed_in;
                if is_doubted { &mut doubted } else { &mut placed }
                    .insert(partition, Wanted { offset, leader_epoch, last_epoch });
            }
        }
    }
    let outcomes = if !unplaced.is_empty() {
        place(&client, leader, &unplaced, config.read_committed).await
    } else if !doubted.is_empty() {
        epochs::validate(&client, leader, &doubted).await
    } else {
        fetch::fetch(&client, leader, &placed, &config).await
    };
    let mut outcomes =
        outcomes.unwrap_or_else(|error| partitions.iter().map(|(key, _)| (key.clone(), Err(error.clone()))).collect());
    let with_outcome = |(key, asked)| outcomes.remove(&key).map(|outcome| (key, asked, outcome));
    Answer::Partitions(partitions.into_iter().filter_map(with_outcome).collect())
}

async fn place(
    client: &Client,
    leader: BrokerId,
    unplaced: &BTreeMap<TopicPartition, OffsetSpec>,
    read_committed: bool,
) -> Result<Outcomes<Fetched>, Error> {
    let placed = |offset: Option<Offset>| Ok(Fetched::nothing(offset.ok_or(ResponseError::OffsetNotAvailable)?));
    let offsets = client.offsets_from(leader, unplaced, read_committed).await?;
    Ok(offsets.into_iter().map(|(key, outcome)| (key, outcome.and_then(placed))).collect())
}
