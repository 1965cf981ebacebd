//! Writing records, and committing a group's offsets, in transactions.
//!
//! The first write begins a transaction. After a write has failed, or was dropped midway, it can only be aborted.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_protocol::ResponseError::InvalidTxnState;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, ApiVersionsRequest, EndTxnRequest, InitProducerIdRequest,
    TxnOffsetCommitRequest,
};
use tercet_ids::{LeaderEpoch, ProducerEpoch, ProducerId, TopicPartition};
use tercet_records::Outcome;

use super::{Acks, Delivery, Identity, Producer, ProducerConfig, Record};
use crate::client::{Coordinator, by_topic, millis};
use crate::{Client, Committed, Error, Progress};

/// Later versions of AddPartitionsToTxn are for brokers.
const ADD_PARTITIONS_VERSION_MAX: i16 = 3;
/// The last version of InitProducerId without two-phase commit.
const INIT_VERSION_MAX: i16 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// The producer adds partitions itself, and keeps its epoch from one transaction to the next.
    V1,
    /// KIP-890: leaders add them, and the end of each transaction raises the epoch.
    V2,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionConfig {
    pub id: String,
    pub timeout: Duration,
    /// `None` follows the cluster's `transaction.version`, as Java does.
    pub protocol: Option<Protocol>,
    /// In [`Protocol::V1`], raise the epoch after a transaction in which a request went unanswered, so that it cannot
    /// land in the next. Kafka's clients do not.
    pub fences_late_requests: bool,
}

pub struct TransactionalProducer {
    producer: Producer,
    config: TransactionConfig,
    coordinator: Coordinator,
    /// That of the last group whose offsets were sent.
    group_coordinator: Option<Coordinator>,
    /// `None` until [`TransactionalProducer::init`] has succeeded.
    held: Option<Held>,
}

struct Held {
    id: ProducerId,
    epoch: ProducerEpoch,
    protocol: Protocol,
    is_open: bool,
    added: BTreeSet<TopicPartition>,
    /// The client's count when the epoch began.
    unanswered: u64,
}

impl Protocol {
    /// Of EndTxn and TxnOffsetCommit.
    fn version_max(self) -> i16 {
        if self == Self::V1 { 4 } else { 5 }
    }
}

impl TransactionalProducer {
    pub fn new(client: &Client, writing: ProducerConfig, config: TransactionConfig) -> Self {
        let producer = Producer::new(client, ProducerConfig { acks: Acks::All, idempotent: true, ..writing });
        let coordinator = Coordinator::of_transaction(&producer.client, &config.id);
        Self { producer, config, coordinator, group_coordinator: None, held: None }
    }

    /// Fences any other producer with this id, and waits until its transaction has ended.
    pub async fn init(&mut self) -> Result<(), Error> {
        self.held = None;
        let protocol = match self.config.protocol {
            Some(protocol) => protocol,
            None => protocol_of(&self.producer.client).await?,
        };
        self.ask_for_epoch(None, protocol).await
    }

    async fn ask_for_epoch(
        &mut self,
        claim: Option<(ProducerId, ProducerEpoch)>,
        protocol: Protocol,
    ) -> Result<(), Error> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.coordinator.transactional_id()))
            .with_transaction_timeout_ms(millis(self.config.timeout))
            .with_producer_id(claim.map_or(-1, |(id, _)| id.0).into())
            .with_producer_epoch(claim.map_or(-1, |(_, epoch)| epoch.0));
        let asked = self.coordinator.ask(&request, INIT_VERSION_MAX, |response, _| {
            Error::check(response.error_code, None).map(|()| (response.producer_id.0, response.producer_epoch))
        });
        let identity = asked.await?;
        self.begin_epoch(identity, protocol);
        Ok(())
    }

    fn begin_epoch(&mut self, (id, epoch): (i64, i16), protocol: Protocol) {
        let (id, epoch, unanswered) = (ProducerId(id), ProducerEpoch(epoch), self.producer.client.unanswered());
        self.held = Some(Held { id, epoch, protocol, is_open: false, added: BTreeSet::new(), unanswered });
        self.producer.identity = Some(Identity { id, epoch, next_sequences: BTreeMap::new() });
        self.producer.transaction = Some((self.coordinator.transactional_id(), protocol));
    }

    /// As [`Producer::send_all`], but the first failure is that of the call.
    pub async fn send_all(&mut self, topic: &str, records: &[Record]) -> Result<Vec<Delivery>, Error> {
        let began = self.producer.client.host().now();
        let held = writable(&mut self.held, &self.producer)?;
        let metadata = self.producer.prepare(topic).await?;
        let groups = self.producer.partitioner.group(&metadata, records, &self.producer.config);
        let partitions = groups.iter().map(|group| TopicPartition::new(topic, group.partition));
        let new = BTreeMap::from_iter(partitions.filter(|it| !held.added.contains(it)).map(|it| (it, ())));
        held.is_open |= !groups.is_empty();
        if held.protocol == Protocol::V1 && !new.is_empty() {
            let identity = self.producer.identity.take();
            add_partitions(&self.coordinator, held, &new).await?;
            self.producer.identity = identity;
            held.added.extend(new.into_keys());
        }
        self.producer.deliver_each(topic, records, &groups, began).await.into_iter().collect()
    }

    /// The group commits these offsets if the transaction commits. It refuses them if the member was replaced.
    pub async fn send_offsets(&mut self, progress: &Progress) -> Result<(), Error> {
        let held = writable(&mut self.held, &self.producer)?;
        let known = self.group_coordinator.take().filter(|known| *known.group().0 == *progress.group);
        let group = known.unwrap_or_else(|| Coordinator::new(&self.producer.client, &progress.group));
        let group = self.group_coordinator.insert(group);
        let identity = self.producer.identity.take();
        held.is_open = true;
        if held.protocol == Protocol::V1 {
            let request = AddOffsetsToTxnRequest::default()
                .with_transactional_id(self.coordinator.transactional_id())
                .with_producer_id(held.id.0.into())
                .with_producer_epoch(held.epoch.0)
                .with_group_id(group.group());
            self.coordinator.ask(&request, i16::MAX, |response, _| Error::check(response.error_code, None)).await?;
        }
        let entry = |partition, committed: &Committed| {
            TxnOffsetCommitRequestPartition::default()
                .with_partition_index(partition)
                .with_committed_offset(committed.offset.0)
                .with_committed_leader_epoch(LeaderEpoch::to_wire(committed.leader_epoch))
        };
        let topic = |name, entries| TxnOffsetCommitRequestTopic::default().with_name(name).with_partitions(entries);
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(self.coordinator.transactional_id())
            .with_producer_id(held.id.0.into())
            .with_producer_epoch(held.epoch.0)
            .with_group_id(group.group())
            .with_generation_id_or_member_epoch(progress.generation.id)
            .with_member_id(progress.generation.member.clone())
            .with_group_instance_id(progress.generation.instance.clone())
            .with_topics(by_topic(&progress.offsets, entry, topic));
        let asked = group.ask(&request, held.protocol.version_max(), |response, _| {
            let mut answers = response.topics.iter().flat_map(|topic| &topic.partitions);
            answers.try_for_each(|answer| Error::check(answer.error_code, None))
        });
        asked.await?;
        self.producer.identity = identity;
        Ok(())
    }

    /// After a failure the transaction may have gone either way, and only [`TransactionalProducer::init`] goes on.
    pub async fn end(&mut self, outcome: Outcome) -> Result<(), Error> {
        if outcome == Outcome::Commit {
            writable(&mut self.held, &self.producer)?;
        }
        let Some(held) = self.held.take_if(|held| held.is_open) else { return Ok(()) };
        let request = EndTxnRequest::default()
            .with_transactional_id(self.coordinator.transactional_id())
            .with_producer_id(held.id.0.into())
            .with_producer_epoch(held.epoch.0)
            .with_committed(outcome == Outcome::Commit);
        let asked = self.coordinator.ask(&request, held.protocol.version_max(), |response, _| {
            Error::check(response.error_code, None).map(|()| (response.producer_id.0, response.producer_epoch))
        });
        let next = asked.await?;
        let may_be_late = self.config.fences_late_requests && self.producer.client.unanswered() != held.unanswered;
        match held.protocol {
            Protocol::V2 => self.begin_epoch(next, Protocol::V2),
            // The transaction has ended as asked. If this fails, the next write says so.
            Protocol::V1 if may_be_late || self.producer.identity.is_none() => {
                let _ = self.ask_for_epoch(Some((held.id, held.epoch)), Protocol::V1).await;
            }
            Protocol::V1 => self.held = Some(Held { is_open: false, added: BTreeSet::new(), ..held }),
        }
        Ok(())
    }
}

fn writable<'a>(held: &'a mut Option<Held>, producer: &Producer) -> Result<&'a mut Held, Error> {
    let message = match held {
        Some(held) if producer.identity.is_some() => return Ok(held),
        Some(_) => "A write of this transaction has failed, so it can only be aborted.",
        None => "The producer has no epoch, and has to be initialised.",
    };
    Err(Error::kafka(InvalidTxnState.code(), Some(message)))
}

async fn protocol_of(client: &Client) -> Result<Protocol, Error> {
    let request = ApiVersionsRequest::default()
        .with_client_software_name("tercet".into())
        .with_client_software_version(env!("CARGO_PKG_VERSION").into());
    let features = client.retry(|| client.send_any(&request)).await?.finalized_features;
    let is_newer = features.iter().any(|it| &*it.name == "transaction.version" && it.max_version_level >= 2);
    Ok(if is_newer { Protocol::V2 } else { Protocol::V1 })
}

async fn add_partitions(
    coordinator: &Coordinator,
    held: &Held,
    new: &BTreeMap<TopicPartition, ()>,
) -> Result<(), Error> {
    let topic = |name, numbers| AddPartitionsToTxnTopic::default().with_name(name).with_partitions(numbers);
    let request = AddPartitionsToTxnRequest::default()
        .with_v3_and_below_transactional_id(coordinator.transactional_id())
        .with_v3_and_below_producer_id(held.id.0.into())
        .with_v3_and_below_producer_epoch(held.epoch.0)
        .with_v3_and_below_topics(by_topic(new, |number, ()| number, topic));
    let asked = coordinator.ask(&request, ADD_PARTITIONS_VERSION_MAX, |response, _| {
        let mut answers = response.results_by_topic_v3_and_below.iter().flat_map(|topic| &topic.results_by_partition);
        answers.try_for_each(|answer| Error::check(answer.partition_error_code, None))
    });
    asked.await
}
