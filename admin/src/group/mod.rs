//! Reading as a member of a consumer group, by the classic protocol or the consumer protocol.
//!
//! Rebalances happen inside a poll: commit, give up partitions, and read the new ones from what is committed.
//! Delivery is at least once, since a record counts as handled only from the next call on.

mod assignor;
mod classic;
mod classic_session;
pub(crate) mod heartbeats;
mod member;
mod modern;

use std::collections::BTreeMap;
use std::time::Duration;

pub use assignor::Assignor;
use kafka_protocol::ResponseError;
use member::{Assignment, Change};
pub(crate) use member::{Member, PATIENCE};
use tercet_host::{Host, Instant};
use tercet_ids::TopicPartition;

use crate::client::Generation;
use crate::client::consumer_protocol::Partitions;
use crate::{Client, Committed, ConsumedRecord, Consumer, ConsumerConfig, Error, GroupOffsets, Jump, Start};

/// Dropped without [`GroupConsumer::close`], it looks to the group like a crash.
pub struct GroupConsumer {
    host: Host,
    config: GroupConfig,
    member: Member,
    consumer: Consumer,
    assigned: Vec<TopicPartition>,
    committed_at: Instant,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    pub group: String,
    pub protocol: GroupProtocol,
    /// Makes it a static member.
    pub instance_id: Option<String>,
    /// Its `reset` also says where to start in a partition that has no committed offset.
    pub consumer: ConsumerConfig,
    /// In the consumer protocol, the coordinator decides this and the next.
    pub session_timeout: Duration,
    /// Also how long it may take to notice a rebalance.
    pub heartbeat_interval: Duration,
    /// How long the coordinator waits for this member to join again.
    pub rebalance_timeout: Duration,
    /// Commit this often, before a rebalance and on closing. With `None`, only when asked.
    pub auto_commit: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupProtocol {
    /// With the assignors that it offers, best first.
    Classic(Vec<Assignor>),
    /// With the coordinator's assignor that it prefers.
    Consumer { assignor: Option<String> },
}

/// What a member does next.
pub enum Polled {
    Records(Vec<ConsumedRecord>),
    Assigned(Vec<TopicPartition>),
    Revoked(Vec<TopicPartition>),
    /// It was fenced in the consumer protocol, and joins again.
    Lost(Vec<TopicPartition>),
}

/// A member's positions, and what proves that the partitions are its own.
#[derive(Clone, Debug)]
pub struct Progress {
    pub(crate) group: String,
    pub(crate) generation: Generation,
    pub offsets: GroupOffsets,
}

impl GroupConfig {
    /// Java's defaults, but for a quicker heartbeat.
    pub fn new(group: impl Into<String>) -> Self {
        Self {
            group: group.into(),
            protocol: GroupProtocol::Classic(vec![Assignor::Range]),
            instance_id: None,
            consumer: ConsumerConfig { reset: Some(Start::Latest), ..ConsumerConfig::default() },
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_millis(500),
            rebalance_timeout: Duration::from_secs(300),
            auto_commit: Some(Duration::from_secs(5)),
        }
    }
}

impl GroupConsumer {
    /// The first poll joins the group.
    pub fn new(client: &Client, config: GroupConfig) -> Self {
        Self {
            host: client.host().clone(),
            member: Member::new(client, &config),
            consumer: Consumer::new(client, config.consumer.clone()),
            config,
            assigned: Vec::new(),
            committed_at: client.host().now(),
        }
    }

    /// Replaces the subscription. A topic need not exist yet.
    pub fn subscribe(&mut self, topics: impl IntoIterator<Item = impl Into<String>>) {
        self.member.subscribe(topics.into_iter().map(Into::into).collect());
    }

    /// Empty during an eager rebalance.
    pub fn assignment(&self) -> &[TopicPartition] {
        &self.assigned
    }

    /// `None` during a rebalance.
    pub fn generation(&self) -> Option<i32> {
        self.member.generation().map(|generation| generation.id)
    }

    /// How far polls have read, for a transaction to commit. `None` during a rebalance.
    pub fn progress(&self) -> Option<Progress> {
        let generation = self.member.generation()?;
        Some(Progress { group: self.config.group.clone(), generation, offsets: self.consumer.positions() })
    }

    /// The latest failure that is being retried, to explain why polls return nothing.
    pub fn last_error(&self) -> Option<Error> {
        self.member.last_error().or_else(|| self.consumer.last_error().cloned())
    }

    /// As [`Consumer::take_jumps`].
    pub fn take_jumps(&mut self) -> BTreeMap<TopicPartition, Jump> {
        self.consumer.take_jumps()
    }

    /// The next records, or none if `timeout` passes first. Dropping the future loses no record.
    pub async fn poll(&mut self, timeout: Duration) -> Result<Vec<ConsumedRecord>, Error> {
        let host = self.host.clone();
        host.timeout(timeout, self.next_records()).await.unwrap_or(Ok(Vec::new()))
    }

    async fn next_records(&mut self) -> Result<Vec<ConsumedRecord>, Error> {
        loop {
            if let Polled::Records(records) = self.next().await? {
                return Ok(records);
            }
        }
    }

    /// As [`GroupConsumer::poll`], for a caller that wants to hear of rebalances.
    pub async fn next(&mut self) -> Result<Polled, Error> {
        loop {
            let commit_in = self.commit_if_due();
            tokio::select! {
                biased;
                change = self.member.next_change() => return match change {
                    Ok(Change::Assigned(assignment)) => self.take_up(assignment).map(Polled::Assigned),
                    Ok(Change::Revoked(partitions)) => Ok(Polled::Revoked(self.give_up(partitions))),
                    Ok(Change::Lost(partitions)) => Ok(Polled::Lost(self.drop_partitions(partitions))),
                    Err(error) => {
                        self.give_up(self.assigned.iter().cloned().collect());
                        Err(error)
                    }
                },
                records = self.consumer.poll(commit_in) => {
                    if !records.as_ref().is_ok_and(Vec::is_empty) {
                        return records.map(Polled::Records);
                    }
                }
            }
        }
    }

    /// Returns how soon to ask again.
    fn commit_if_due(&mut self) -> Duration {
        let Some(interval) = self.config.auto_commit else { return Duration::MAX };
        let (now, interval) = (self.host.now(), interval.max(Duration::from_millis(1)));
        if now - self.committed_at >= interval {
            self.committed_at = now;
            if !self.member.is_committing() {
                self.member.start_commit(self.consumer.positions());
            }
        }
        interval - (now - self.committed_at)
    }

    fn take_up(&mut self, assignment: Assignment) -> Result<Vec<TopicPartition>, Error> {
        let (taken, mut unplaced) = (assignment.keys().cloned().collect(), Vec::new());
        for (partition, committed) in assignment {
            self.assigned.push(partition.clone());
            match (committed, self.config.consumer.reset) {
                (Some(committed), _) => self.consumer.resume(partition, committed),
                (None, Some(start)) => self.consumer.assign(partition, start),
                (None, None) => unplaced.push(partition.to_string()),
            }
        }
        if unplaced.is_empty() {
            return Ok(taken);
        }
        let message = format!("Undefined offset with no reset policy for partitions: [{}]", unplaced.join(", "));
        Err(Error::Kafka { code: ResponseError::OffsetOutOfRange.code(), message })
    }

    fn give_up(&mut self, partitions: Partitions) -> Vec<TopicPartition> {
        if self.config.auto_commit.is_some() {
            self.member.start_commit(self.consumer.positions());
        }
        self.drop_partitions(partitions)
    }

    fn drop_partitions(&mut self, partitions: Partitions) -> Vec<TopicPartition> {
        self.assigned.retain(|partition| !partitions.contains(partition));
        partitions.iter().for_each(|partition| self.consumer.unassign(partition));
        partitions.into_iter().collect()
    }

    /// Takes back the last records of the latest poll, so that they are not committed, and come again.
    pub fn put_back(&mut self, records: &[ConsumedRecord]) {
        for record in records {
            if self.consumer.position(&record.partition).is_some_and(|position| record.offset < position) {
                let from = Committed { offset: record.offset, leader_epoch: record.leader_epoch };
                self.consumer.resume(record.partition.clone(), from);
            }
        }
    }

    /// Commits all that polls have returned from the present assignment, and returns the offsets.
    /// If the group has moved on this fails, and the next poll joins again.
    pub async fn commit(&mut self) -> Result<GroupOffsets, Error> {
        let offsets = self.consumer.positions();
        self.member.commit(&offsets).await.map(|()| offsets)
    }

    /// Commits, if that is automatic, and leaves the group. Each is given five seconds.
    pub async fn close(mut self) -> Result<(), Error> {
        let host = self.host.clone();
        let late = |_| Err(Error::from(ResponseError::CoordinatorNotAvailable).timed_out(PATIENCE));
        let mut committed = Ok(());
        if self.config.auto_commit.is_some() {
            committed = host.timeout(PATIENCE, async { self.commit().await.map(drop) }).await.unwrap_or_else(late);
        }
        committed.and(host.timeout(PATIENCE, self.member.leave()).await.unwrap_or_else(late))
    }
}
