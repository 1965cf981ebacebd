//! Transactions. The leader of a partition of `__transaction_state` coordinates the transactional ids that hash to it.
//!
//! A partition's leader asks that coordinator before it takes a transaction's first write ([`verification`]). Once
//! the outcome is stored, the coordinator has each leader write a marker ([`completion`], [`markers`]).

mod completion;
mod markers;
mod service;
mod verification;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use kafka_protocol::ResponseError;
pub(crate) use markers::{write_marker_by_hand, write_markers};
pub(crate) use service::{Wanted, skip};
use tercet_coordinator::TEXT_BYTES_MAX;
use tercet_coordinator::runtime::Shard;
use tercet_coordinator::transaction::{Circumstances, Identity, Transaction};
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_proto::events::EventKind;
use tercet_proto::pb;
use tercet_proto::transactions::TRANSACTIONS_TOPIC;
use tercet_records::Outcome;
use tercet_settings::{BrokerSettings, Timing};
pub(crate) use verification::{FirstWrite, Protocol, verify};

use crate::coordinator::{self, Shards};
use crate::partition::{BelowMinIsr, Context};
use crate::producer_ids::ProducerIds;
use crate::replicas::ReplicaManager;

/// How long a transaction's first request waits for the last one's markers. A leader of Kafka's retries for this long.
const PREDECESSOR_WAIT: Duration = Duration::from_millis(100);

type TransactionShard = Arc<Shard<Transaction>>;

pub(crate) struct TransactionCoordinator {
    context: Arc<Context>,
    producer_ids: Arc<ProducerIds>,
    pub shards: Shards<Transaction>,
    transactions_ended: AtomicU64,
}

impl TransactionCoordinator {
    pub fn new(context: Arc<Context>, producer_ids: Arc<ProducerIds>) -> Arc<Self> {
        let shards = Shards::new(context.clone(), TRANSACTIONS_TOPIC, BelowMinIsr::Refuse, ());
        Arc::new(Self { context, producer_ids, shards, transactions_ended: AtomicU64::new(0) })
    }

    /// A new coordinator finishes the transactions that its predecessor had decided.
    pub fn assign(self: &Arc<Self>, replicas: &ReplicaManager) {
        let this = self.clone();
        self.shards.assign(replicas, move |shard| {
            let ids =
                shard.read_each(|it| it.stored().is_some_and(|it| it.state.is_preparing()).then(|| it.id.clone()));
            if !ids.is_empty() {
                let partition = shard.partition().clone();
                let loaded = EventKind::TransactionsLoaded { partition, transactional_ids: ids.len() };
                this.context.events.emit(loaded, "this broker now leads that partition");
            }
            ids.iter().flatten().for_each(|id| this.complete_if_decided(shard, id));
        });
    }

    pub async fn shard_by(&self, id: &str, deadline: Instant) -> Result<TransactionShard, ResponseError> {
        if id.is_empty() || id.len() > TEXT_BYTES_MAX {
            return Err(ResponseError::InvalidRequest);
        }
        self.shards.of(id, deadline).await
    }

    async fn shard_of(&self, id: &str) -> Result<TransactionShard, ResponseError> {
        self.shard_by(id, self.shards.load_deadline()).await
    }

    pub async fn init(
        self: &Arc<Self>,
        id: &str,
        claims: Option<Identity>,
        timeout_ms: i32,
    ) -> Result<Identity, ResponseError> {
        if !id.is_empty() && !(1..=self.context.settings().transaction_max_timeout_ms).contains(&timeout_ms) {
            return Err(ResponseError::InvalidTransactionTimeout);
        }
        let shard = self.shard_of(id).await?;
        if self.context.config.settings.timing == Timing::Fast {
            self.await_predecessor(&shard, id).await;
        }
        let needs_producer_id = shard.read(id, |it| it.is_none_or(Transaction::may_need_producer_id))?;
        self.decide(&shard, id, needs_producer_id, |it, at| it.init(claims, timeout_ms, at)).await
    }

    /// `raises_epoch` says that a leader adds them for a producer that speaks the protocol of KIP-890.
    pub async fn add_partitions(
        &self,
        id: &str,
        producer: Identity,
        partitions: &[TopicPartition],
        raises_epoch: bool,
    ) -> Result<(), ResponseError> {
        let shard = self.shard_of(id).await?;
        // Kafka refuses an older producer at once, which then backs off and asks again.
        if raises_epoch || self.context.config.settings.timing == Timing::Fast {
            self.await_predecessor(&shard, id).await;
        }
        let at = self.circumstances();
        shard.write_alone(id, |it, _| it.add_partitions(producer, partitions, raises_epoch, &at)).await
    }

    /// Whether each partition is in the producer's open transaction.
    async fn verify(
        &self,
        id: &str,
        producer: Identity,
        partitions: &[TopicPartition],
    ) -> Vec<Result<(), ResponseError>> {
        let verify = |found: Option<&Transaction>| {
            let transaction = found.ok_or(ResponseError::InvalidProducerIdMapping);
            partitions.iter().map(|partition| transaction?.verify(producer, partition)).collect()
        };
        let verdicts = self.shard_of(id).await.and_then(|shard| shard.read(id, verify));
        verdicts.unwrap_or_else(|error| vec![Err(error); partitions.len()])
    }

    /// Answers once the outcome is stored, before the markers. With `raises_epoch`, says who the producer now is.
    pub async fn end(
        self: &Arc<Self>,
        id: &str,
        producer: Identity,
        outcome: Outcome,
        raises_epoch: bool,
    ) -> Result<Option<Identity>, ResponseError> {
        let shard = self.shard_of(id).await?;
        let needs_producer_id =
            raises_epoch && shard.read(id, |it| it.is_some_and(Transaction::may_need_producer_id))?;
        let end = |it: &mut Transaction, at: &Circumstances| match raises_epoch {
            true => it.end_and_raise_epoch(producer, outcome, at).map(Some),
            false => it.end(producer, outcome, at).map(|()| None),
        };
        self.decide(&shard, id, needs_producer_id, end).await
    }

    /// Carries out a change that may decide a transaction's outcome.
    async fn decide<R>(
        self: &Arc<Self>,
        shard: &TransactionShard,
        id: &str,
        needs_producer_id: bool,
        change: impl FnOnce(&mut Transaction, &Circumstances) -> Result<R, ResponseError>,
    ) -> Result<R, ResponseError> {
        let fresh_producer_id = match needs_producer_id {
            true => Some(self.producer_ids.next().await.ok_or(ResponseError::CoordinatorLoadInProgress)?),
            false => None,
        };
        let at = Circumstances { fresh_producer_id, ..self.circumstances() };
        let change = |transaction: &mut Transaction, _| {
            let reply = change(transaction, &at);
            // Here and not after the wait, since a write that times out may be committed later.
            if transaction.is_deciding() {
                self.complete_if_decided(shard, id);
            }
            reply
        };
        shard.write_alone(id, change).await
    }

    async fn await_predecessor(&self, shard: &TransactionShard, id: &str) {
        let has_ended =
            |it: Option<&Transaction>| it.and_then(Transaction::stored).is_none_or(|it| !it.state.is_preparing());
        let _ = self.context.host.timeout(PREDECESSOR_WAIT, shard.await_settled(id, has_ended)).await;
    }

    fn circumstances(&self) -> Circumstances {
        let [.., level] = self.context.settings().feature_levels;
        Circumstances { now_ms: self.context.host.wall_ms(), level, fresh_producer_id: None }
    }

    /// Aborts the transactions that have been open for too long. One that cannot be aborted now is at the next check.
    pub async fn run_timeouts(self: &Arc<Self>) -> Infallible {
        let host = &self.context.host;
        loop {
            host.sleep(self.context.settings().transaction_timeout_check_interval).await;
            let now_ms = host.wall_ms();
            for shard in self.shards.all() {
                let late =
                    shard.read_each(|it| it.has_timed_out(now_ms).then(|| (it.id.clone(), it.may_need_producer_id())));
                for (id, needs_producer_id) in late.into_iter().flatten() {
                    let (this, shard) = (self.clone(), shard.clone());
                    host.spawn(async move {
                        let _ = this.decide(&shard, &id, needs_producer_id, Transaction::abort_if_timed_out).await;
                    });
                }
            }
        }
    }

    /// Deletes the transactional ids that are no longer used.
    pub fn delete_expired(&self) {
        let (image, at) = (self.context.image(), self.circumstances());
        let expiration_ms = self.context.settings().transactional_id_expiration_ms;
        for shard in self.shards.all() {
            shard.change_each(|it, _| it.delete_if_idle(expiration_ms, &image.warps, &at));
        }
    }

    pub async fn run_expiry(&self) -> Infallible {
        loop {
            self.context.host.sleep(self.context.settings().transactional_id_expiration_check_interval).await;
            self.delete_expired();
        }
    }
}

pub(crate) fn new_topic(settings: &BrokerSettings) -> pb::NewTopic {
    let min_isr = settings.transaction_state_log_min_isr.to_string();
    let segment_bytes = settings.transaction_state_log_segment_bytes.to_string();
    let configs = [
        ("cleanup.policy", "compact"),
        ("compression.type", "uncompressed"),
        ("min.insync.replicas", &min_isr),
        ("segment.bytes", &segment_bytes),
        ("unclean.leader.election.enable", "false"),
    ];
    let partitions = settings.transaction_state_log_num_partitions;
    coordinator::new_topic(TRANSACTIONS_TOPIC, partitions, settings.transaction_state_log_replication_factor, &configs)
}
