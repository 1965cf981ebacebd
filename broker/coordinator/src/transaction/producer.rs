//! Giving a producer its id and epoch, and adding partitions to its transaction.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{self, ConcurrentTransactions, InvalidProducerIdMapping, ProducerFenced};
use tercet_ids::{ProducerEpoch, TopicPartition, Warps};
use tercet_proto::events::EventKind;
use tercet_proto::transactions::TransactionState;

use super::{Circumstances, Identity, LAST_EPOCH, Metadata, Transaction};

impl Transaction {
    /// InitProducerId. A producer that is recovering `claims` to be the one that has the id.
    ///
    /// An open transaction is aborted first. The answer is then CONCURRENT_TRANSACTIONS, and the client asks again.
    pub fn init(
        &mut self,
        claims: Option<Identity>,
        timeout_ms: i32,
        at: &Circumstances,
    ) -> Result<Identity, ResponseError> {
        self.ensure_not_preparing()?;
        let claimed_epoch = claims.map(|(_, epoch)| epoch);
        let Some(stored) = self.stored() else {
            let first = (at.fresh_producer_id()?, ProducerEpoch(0));
            return Ok(self.start_afresh(first, None, timeout_ms, at));
        };
        let (id, epoch) = (stored.producer_id, stored.producer_epoch);
        // The producer may not have heard that its id was replaced.
        let was_replaced =
            |(claimed, epoch): Identity| Some(claimed) == stored.previous_producer_id && epoch >= LAST_EPOCH;
        if claims.is_some_and(|claim| claim.0 != id && !was_replaced(claim)) {
            return Err(ProducerFenced);
        }
        if stored.state == TransactionState::Ongoing {
            self.fence("a producer initialised that id again", at)?;
            return Err(ConcurrentTransactions);
        }
        let is_retry = claimed_epoch.is_some_and(|claimed| claimed != epoch);
        if is_retry && claimed_epoch != self.last_epoch {
            return Err(ProducerFenced);
        }
        let next = if is_retry { epoch } else { epoch.next() };
        let identity = if next > LAST_EPOCH { (at.fresh_producer_id()?, ProducerEpoch(0)) } else { (id, next) };
        Ok(self.start_afresh(identity, claimed_epoch, timeout_ms, at))
    }

    fn start_afresh(
        &mut self,
        identity @ (producer_id, producer_epoch): Identity,
        last_epoch: Option<ProducerEpoch>,
        timeout_ms: i32,
        at: &Circumstances,
    ) -> Identity {
        let metadata = Metadata {
            producer_id,
            producer_epoch,
            previous_producer_id: Some(self.stored().map_or(producer_id, |stored| stored.producer_id)),
            next_producer_id: None,
            timeout_ms,
            state: TransactionState::Empty,
            partitions: BTreeSet::new(),
            updated_ms: at.now_ms,
            started_ms: None,
            raises_epoch: self.stored().is_some_and(|stored| stored.raises_epoch),
        };
        self.store(Some(metadata), last_epoch, at);
        identity
    }

    /// The first partition begins a transaction.
    pub fn add_partitions(
        &mut self,
        producer: Identity,
        partitions: &[TopicPartition],
        raises_epoch: bool,
        at: &Circumstances,
    ) -> Result<(), ResponseError> {
        self.ensure_not_preparing()?;
        let stored = self.open_to(producer)?;
        let is_ongoing = stored.state == TransactionState::Ongoing;
        if is_ongoing && partitions.iter().all(|partition| stored.partitions.contains(partition)) {
            return Ok(());
        }
        let started_ms = stored.started_ms.filter(|_| is_ongoing).or(Some(at.now_ms));
        let mut next = Metadata { state: TransactionState::Ongoing, started_ms, raises_epoch, ..self.draft(at)? };
        next.partitions.extend(partitions.iter().cloned());
        self.store(Some(next), self.last_epoch, at);
        Ok(())
    }

    /// Whether the producer has added this partition to its open transaction.
    pub fn verify(&self, producer: Identity, partition: &TopicPartition) -> Result<(), ResponseError> {
        let is_added = self.open_to(producer)?.partitions.contains(partition);
        if is_added { Ok(()) } else { Err(ResponseError::TransactionAbortable) }
    }

    fn open_to(&self, (id, epoch): Identity) -> Result<&Metadata, ResponseError> {
        let stored = self.stored().filter(|stored| stored.producer_id == id).ok_or(InvalidProducerIdMapping)?;
        if stored.producer_epoch != epoch {
            return Err(ProducerFenced);
        }
        self.ensure_not_preparing().map(|()| stored)
    }

    /// Deletes an id that has no transaction, and has not been used for `expiration_ms`.
    pub fn delete_if_idle(&mut self, expiration_ms: i64, warps: &Warps, at: &Circumstances) {
        let Some(stored) = self.stored().filter(|stored| !stored.state.is_open()) else { return };
        if warps.age(stored.updated_ms, at.now_ms) >= expiration_ms {
            self.store(None, None, at);
            let expired = EventKind::TransactionalIdExpired { transactional_id: self.id.clone() };
            self.report_once_stored((expired, "it was not used for transactional.id.expiration.ms".to_owned()));
        }
    }
}
