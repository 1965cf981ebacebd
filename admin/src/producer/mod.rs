//! Writing records.
//!
//! A call returns when each of its records has an outcome, and nothing is sent between calls. Its
//! batches go out in rounds: to all leaders at once, pipelined on each connection. What fails in a
//! way that may pass goes again in the next round, after a fresh look at who leads.

mod batching;
mod ledger;
mod pipeline;
mod transactional;

use std::collections::BTreeMap;
use std::time::Duration;

use batching::{Group, Partitioner};
use bytes::Bytes;
use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{InitProducerIdRequest, TransactionalId};
use ledger::Ledger;
use pipeline::{Outcomes, Pipeline, Sealed};
use tercet_host::Instant;
use tercet_ids::{BrokerId, Offset, ProducerEpoch, ProducerId, TopicPartition};
use tercet_records::{Builder, Codec};
pub use transactional::{Protocol, TransactionConfig, TransactionalProducer};

use crate::client::GRACE;
use crate::routes::Routes;
use crate::{Client, Error, TopicMetadata};

/// A broker remembers this many batches of a producer, so it could not spot the retry of an older one.
const IDEMPOTENT_IN_FLIGHT_MAX: usize = 5;
/// A broker's default limit on a request, beyond which it would hang up without saying why.
const BATCH_BYTES_MAX: usize = (100 << 20) - (64 << 10);
/// About what the format adds to a record.
const RECORD_OVERHEAD_BYTES: usize = 12;

pub struct Producer {
    client: Client,
    config: ProducerConfig,
    routes: Routes,
    /// When each topic's routes were last looked up. A failure removes the entry.
    looked_up: BTreeMap<String, Instant>,
    partitioner: Partitioner,
    identity: Option<Identity>,
    /// Set by the [`TransactionalProducer`] that owns this one, and gives it its identity.
    transaction: Option<(TransactionalId, Protocol)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Acks {
    None = 0,
    Leader = 1,
    #[default]
    All = -1,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProducerConfig {
    pub acks: Acks,
    /// Keeps retries from duplicating or reordering records. As in Java, only with [`Acks::All`].
    pub idempotent: bool,
    /// Without retries, the caller sees the first error.
    pub retries: bool,
    /// How many refusals in a row are retried. Waiting for a leader does not count, as in Java.
    pub refusals_max: u32,
    /// How long a call waits for the topic to appear. `None` means the delivery timeout.
    pub block_timeout: Option<Duration>,
    /// How long a call goes on while none of its batches is delivered.
    pub delivery_timeout: Duration,
    /// Whether looking up a missing topic asks the broker to create it.
    pub auto_create_topics: bool,
    pub compression: Codec,
    /// Where [`Producer::send_all`] ends a batch: at this size before compression, or this many records.
    pub batch_bytes: usize,
    pub batch_records: usize,
    /// Unanswered requests on one connection.
    pub max_in_flight: usize,
}

impl Default for ProducerConfig {
    fn default() -> Self {
        Self {
            acks: Acks::All,
            idempotent: true,
            retries: true,
            refusals_max: u32::MAX,
            block_timeout: None,
            delivery_timeout: Duration::from_secs(30),
            auto_create_topics: true,
            compression: Codec::None,
            batch_bytes: 16 << 10,
            batch_records: usize::MAX,
            max_in_flight: IDEMPOTENT_IN_FLIGHT_MAX,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// `None` leaves it to the key's hash, or without a key to the producer.
    pub partition: Option<i32>,
    pub key: Option<Bytes>,
    /// `None` makes a tombstone.
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
    /// Milliseconds since 1970. `None` means now.
    pub timestamp: Option<i64>,
}

impl Record {
    pub fn new(value: impl Into<Bytes>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    pub(crate) fn size(&self) -> usize {
        let size = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        let headers: usize = self.headers.iter().map(|(key, value)| key.len() + size(value) + 2).sum();
        RECORD_OVERHEAD_BYTES + size(&self.key) + size(&self.value) + headers
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub partition: i32,
    /// Of the record, or of a batch's first. `None` with [`Acks::None`].
    pub offset: Option<Offset>,
}

struct Identity {
    id: ProducerId,
    epoch: ProducerEpoch,
    next_sequences: BTreeMap<TopicPartition, i32>,
}

impl Producer {
    pub fn new(client: &Client, mut config: ProducerConfig) -> Self {
        config.idempotent &= config.acks == Acks::All;
        let in_flight_max = if config.idempotent { IDEMPOTENT_IN_FLIGHT_MAX } else { usize::MAX };
        config.max_in_flight = config.max_in_flight.clamp(1, in_flight_max);
        Self {
            // With acks=0, only staying on one connection keeps records in order.
            client: client.detached(),
            config,
            routes: Routes::default(),
            looked_up: BTreeMap::new(),
            partitioner: Partitioner { turn: client.host().random_below(1 << 16) as usize },
            identity: None,
            transaction: None,
        }
    }

    /// Sends one record, in a batch of its own.
    pub async fn send(&mut self, topic: &str, record: Record) -> Result<Delivery, Error> {
        self.send_batch(topic, &[record]).await
    }

    /// Sends records as exactly one batch, to the partition of the first.
    pub async fn send_batch(&mut self, topic: &str, records: &[Record]) -> Result<Delivery, Error> {
        let first = records.first().ok_or(ResponseError::InvalidRecord)?;
        let began = self.client.host().now();
        let metadata = self.prepare(topic).await?;
        let group =
            Group { partition: self.partitioner.choose(&metadata, first), members: (0..records.len()).collect() };
        self.partitioner.advance();
        let mut outcomes = self.deliver(topic, records, &[group], began).await;
        outcomes.pop().unwrap_or_else(|| Err(Error::left_out(topic)))
    }

    /// Partitions, batches and pipelines any number of records. Returns an outcome for each, in order.
    pub async fn send_all(&mut self, topic: &str, records: &[Record]) -> Vec<Result<Delivery, Error>> {
        let began = self.client.host().now();
        let groups = match self.prepare(topic).await {
            Ok(metadata) => self.partitioner.group(&metadata, records, &self.config),
            Err(error) => return vec![Err(error); records.len()],
        };
        self.deliver_each(topic, records, &groups, began).await
    }

    /// Returns an outcome for each record, in order.
    async fn deliver_each(
        &mut self,
        topic: &str,
        records: &[Record],
        groups: &[Group],
        began: Instant,
    ) -> Vec<Result<Delivery, Error>> {
        let mut outcomes = Vec::with_capacity(records.len());
        for (group, outcome) in groups.iter().zip(self.deliver(topic, records, groups, began).await) {
            for (&member, delta) in group.members.iter().zip(0..) {
                let shift = |first: Delivery| Delivery { offset: first.offset.map(|offset| offset + delta), ..first };
                outcomes.push((member, outcome.clone().map(shift)));
            }
        }
        outcomes.sort_by_key(|(member, _)| *member);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Gets what must be known before batches can be made: the partitions, and a producer id.
    async fn prepare(&mut self, topic: &str) -> Result<TopicMetadata, Error> {
        let (host, limit) =
            (self.client.host().clone(), self.config.block_timeout.unwrap_or(self.config.delivery_timeout));
        let mut last = Error::from(ResponseError::RequestTimedOut);
        let attempts = async {
            loop {
                // A broker that has just started says this until it has a block of ids, which is no news.
                let is_loading = |error: &Error| error.is(ResponseError::CoordinatorLoadInProgress);
                match self.try_prepare(topic).await {
                    Err(error) if is_loading(&error) || (self.config.retries && error.is_retriable()) => last = error,
                    done => return done,
                }
                host.sleep(self.client.config().retry_backoff).await;
            }
        };
        let outcome = host.timeout(limit, attempts).await;
        outcome.unwrap_or_else(|_| Err(last.timed_out(limit)))
    }

    async fn try_prepare(&mut self, topic: &str) -> Result<TopicMetadata, Error> {
        let metadata = self.route(topic).await?.clone();
        if self.config.idempotent && self.identity.is_none() {
            let request =
                InitProducerIdRequest::default().with_transactional_id(None).with_transaction_timeout_ms(i32::MAX);
            let response = self.client.send_any(&request).await?;
            Error::check(response.error_code, None).inspect_err(|_| self.client.move_on())?;
            let (id, epoch) = (ProducerId(response.producer_id.0), ProducerEpoch(response.producer_epoch));
            self.identity = Some(Identity { id, epoch, next_sequences: BTreeMap::new() });
        }
        Ok(metadata)
    }

    /// The topic's leaders, looked up again if they are old or have failed us.
    async fn route(&mut self, topic: &str) -> Result<&TopicMetadata, Error> {
        let (now, max_age) = (self.client.host().now(), self.client.config().metadata_max_age);
        if self.looked_up.get(topic).is_none_or(|&then| now - then >= max_age) {
            let metadata = self.client.lookup(Some(&[topic]), self.config.auto_create_topics).await?;
            self.client.move_on();
            self.routes.learn(metadata.topic(topic)?.clone());
            self.looked_up.insert(topic.to_owned(), now);
        }
        self.routes.topic(topic).ok_or_else(|| Error::left_out(topic))
    }

    /// Returns an outcome for each group, in order.
    async fn deliver(
        &mut self,
        topic: &str,
        records: &[Record],
        groups: &[Group],
        mut progressed: Instant,
    ) -> Vec<Result<Delivery, Error>> {
        let host = self.client.host().clone();
        // Taken, so that a call which fails or is dropped leaves no gap in the sequences: the next gets a new id.
        let mut identity = self.identity.take();
        let mut ledger = Ledger::default();
        for (index, group) in groups.iter().enumerate() {
            match self.seal(topic, records, group, identity.as_mut()) {
                Ok(bytes) => drop(ledger.open.insert(index, Sealed { index, partition: group.partition, bytes })),
                Err(error) => drop(ledger.settled.insert(index, Err(error))),
            }
        }
        let mut refusals = 0_u32;
        while !ledger.open.is_empty() {
            let left = self.config.delivery_timeout.saturating_sub(host.now() - progressed);
            let outcomes = self.round(topic, &ledger.open, left).await;
            let any_failed = outcomes.iter().any(|(_, outcome)| outcome.is_err());
            if outcomes.iter().any(|(_, outcome)| outcome.is_ok()) {
                (progressed, refusals) = (host.now(), 0);
            } else if outcomes.iter().any(|(_, outcome)| outcome.as_ref().is_err_and(ledger::is_refusal)) {
                refusals = refusals.saturating_add(1);
            }
            let backoff = self.client.config().retry_backoff;
            let is_late = (host.now() - progressed).saturating_add(backoff) >= self.config.delivery_timeout;
            ledger.settle(
                outcomes,
                &self.config,
                is_late || refusals > self.config.refusals_max,
                host.now() - progressed,
            );
            if any_failed {
                self.looked_up.remove(topic);
                if self.config.retries && !ledger.open.is_empty() {
                    host.sleep(backoff).await;
                }
            }
        }
        if ledger.settled.values().all(Result::is_ok) {
            self.identity = identity;
        }
        ledger.settled.into_values().collect()
    }

    fn seal(
        &self,
        topic: &str,
        records: &[Record],
        group: &Group,
        identity: Option<&mut Identity>,
    ) -> Result<Bytes, Error> {
        let members = group.members.iter().map(|&member| &records[member]);
        if members.clone().map(Record::size).sum::<usize>() > BATCH_BYTES_MAX {
            return Err(ResponseError::MessageTooLarge.into());
        }
        let mut builder = Builder::new().compression(self.config.compression);
        if let Some(identity) = identity {
            let sequence = identity.next_sequences.entry(TopicPartition::new(topic, group.partition)).or_default();
            builder = builder.producer(identity.id, identity.epoch, *sequence);
            *sequence = sequence.wrapping_add(group.members.len() as i32) & i32::MAX;
        }
        if self.transaction.is_some() {
            builder = builder.transactional();
        }
        let wall_ms = self.client.host().wall_ms();
        members.for_each(|record| batching::push(&mut builder, record, wall_ms));
        Ok(builder.finish().into_bytes())
    }

    /// Tries each open batch at most once. At least one gets an outcome.
    async fn round(&mut self, topic: &str, open: &BTreeMap<usize, Sealed>, left: Duration) -> Outcomes {
        let client = self.client.clone();
        let limit = left.max(GRACE);
        let routed = client.host().timeout(limit, self.route(topic)).await;
        let metadata = routed.unwrap_or_else(|_| Err(ResponseError::RequestTimedOut.into()));

        let mut outcomes = Outcomes::new();
        let mut by_leader: BTreeMap<BrokerId, Vec<Sealed>> = BTreeMap::new();
        for batch in open.values() {
            match metadata.clone().and_then(|metadata| metadata.leader(batch.partition)) {
                Ok(leader) => by_leader.entry(leader).or_default().push(batch.clone()),
                Err(error) => outcomes.push((batch.index, Err(error))),
            }
        }
        let timeout = client.config().request_timeout.min(limit);
        let (acks, window, transaction) = (self.config.acks, self.config.max_in_flight, self.transaction.as_ref());
        let pipeline = Pipeline { client: &client, topic, acks, window, timeout, transaction };
        let runs: Vec<_> = by_leader.into_iter().map(|(leader, batches)| pipeline.run(leader, batches)).collect();
        outcomes.extend(join_all(runs).await.into_iter().flatten());
        outcomes
    }
}
