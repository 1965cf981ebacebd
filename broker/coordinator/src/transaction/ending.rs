//! Ending a transaction: at its producer's request, or against its will.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{
    self, ConcurrentTransactions, InvalidProducerIdMapping, InvalidTxnState, ProducerFenced,
};
use tercet_ids::{ProducerEpoch, TopicPartition};
use tercet_proto::events::EventKind;
use tercet_proto::transactions::TransactionState::{
    CompleteAbort, CompleteCommit, Empty, Ongoing, PrepareAbort, PrepareCommit,
};
use tercet_records::Outcome::{self, Abort, Commit};

use super::{Circumstances, Identity, LAST_EPOCH, Metadata, Transaction};

/// The markers that a decided transaction needs.
pub struct Markers {
    pub producer: Identity,
    pub outcome: Outcome,
    pub raises_epoch: bool,
    pub partitions: BTreeSet<TopicPartition>,
}

impl Transaction {
    /// EndTxn in the older protocol, where the epoch stays.
    pub fn end(&mut self, (id, epoch): Identity, outcome: Outcome, at: &Circumstances) -> Result<(), ResponseError> {
        let stored = self.stored().filter(|stored| stored.producer_id == id).ok_or(InvalidProducerIdMapping)?;
        if stored.producer_epoch != epoch {
            return Err(ProducerFenced);
        }
        match (stored.state, outcome) {
            (Ongoing, _) => self.prepare(outcome, false, at).map(drop),
            (CompleteCommit, Commit) | (CompleteAbort, Abort) => Ok(()),
            (PrepareCommit | PrepareAbort, _) => Err(ConcurrentTransactions),
            (Empty | CompleteCommit | CompleteAbort, _) => Err(InvalidTxnState),
        }
    }

    /// EndTxn in the protocol of KIP-890. Returns who the producer is in its next transaction.
    pub fn end_and_raise_epoch(
        &mut self,
        (id, epoch): Identity,
        outcome: Outcome,
        at: &Circumstances,
    ) -> Result<Identity, ResponseError> {
        self.ensure_not_preparing()?;
        let stored = self.stored().ok_or(InvalidProducerIdMapping)?;
        let present = (stored.producer_id, stored.producer_epoch);
        let was_replaced = stored.previous_producer_id == Some(id) && epoch == LAST_EPOCH && present.1.0 == 0;
        if id != present.0 && !was_replaced {
            return Err(InvalidProducerIdMapping);
        }
        let is_retry = was_replaced || (epoch < present.1 && epoch.next() == present.1);
        let is_current = (id, epoch) == present;
        match (stored.state, outcome) {
            (CompleteCommit, Commit) | (CompleteAbort, Abort) if is_retry => Ok(present),
            (CompleteCommit, Abort) if is_retry => Err(InvalidTxnState),
            (Ongoing, _) if is_current => self.prepare(outcome, true, at),
            // A producer aborts when it cannot know whether its first write began a transaction.
            (Empty | CompleteCommit | CompleteAbort, Abort) if is_current => self.prepare(Abort, true, at),
            (Empty | CompleteCommit | CompleteAbort, Commit) if is_current => Err(InvalidTxnState),
            _ => Err(ProducerFenced),
        }
    }

    pub fn has_timed_out(&self, now_ms: i64) -> bool {
        let ongoing = self.stored().filter(|stored| stored.state == Ongoing);
        ongoing.is_some_and(|it| it.started_ms.unwrap_or(0).saturating_add(it.timeout_ms.into()) < now_ms)
    }

    pub fn abort_if_timed_out(&mut self, at: &Circumstances) -> Result<(), ResponseError> {
        let Some(timeout_ms) = self.stored().filter(|_| self.has_timed_out(at.now_ms)).map(|it| it.timeout_ms) else {
            return Ok(());
        };
        self.fence(&format!("it was open for longer than its transaction.timeout.ms, {timeout_ms}"), at)
    }

    /// Aborts with markers of the next epoch, so that no partition takes more from the producer.
    pub(super) fn fence(&mut self, cause: &str, at: &Circumstances) -> Result<(), ResponseError> {
        if at.level >= 2 {
            self.prepare(Abort, true, at)?;
        } else {
            let draft = self.draft(at)?;
            let producer_epoch = draft.producer_epoch.next();
            self.store(Some(Metadata { state: PrepareAbort, producer_epoch, raises_epoch: false, ..draft }), None, at);
        }
        self.report_once_stored((
            EventKind::TransactionAborted { transactional_id: self.id.clone() },
            cause.to_owned(),
        ));
        Ok(())
    }

    /// Returns who the producer is afterwards.
    fn prepare(&mut self, outcome: Outcome, raises_epoch: bool, at: &Circumstances) -> Result<Identity, ResponseError> {
        let (mut next, mut last_epoch) = (self.draft(at)?, self.last_epoch);
        if next.state != Ongoing {
            next.started_ms = Some(at.now_ms);
        }
        next.state = if outcome == Commit { PrepareCommit } else { PrepareAbort };
        next.raises_epoch = raises_epoch;
        if raises_epoch {
            last_epoch = Some(next.producer_epoch);
            next.next_producer_id = (next.producer_epoch >= LAST_EPOCH).then(|| at.fresh_producer_id()).transpose()?;
            next.producer_epoch = next.producer_epoch.next();
        }
        let afterwards = next.identity_once_complete();
        self.store(Some(next), last_epoch, at);
        Ok(afterwards)
    }

    /// Whether the change that was just made stores an outcome.
    pub fn is_deciding(&self) -> bool {
        let records = self.write.iter().flat_map(|write| &write.records);
        records.flat_map(|record| &record.value).any(|value| value.state.is_preparing())
    }

    /// The markers to write, if the transaction is decided. They are handed out once.
    pub fn take_markers(&mut self) -> Option<Markers> {
        let stored = self.stored.as_ref().filter(|stored| stored.state.is_preparing() && self.unmarked.is_none())?;
        self.unmarked = Some(stored.partitions.clone());
        Some(Markers {
            producer: (stored.producer_id, stored.producer_epoch),
            outcome: Outcome::of(stored.state == PrepareCommit),
            raises_epoch: stored.raises_epoch,
            partitions: stored.partitions.clone(),
        })
    }

    pub fn marker_written(&mut self, partition: &TopicPartition) {
        self.unmarked.iter_mut().for_each(|unmarked| _ = unmarked.remove(partition));
    }

    /// Does nothing unless every marker has been written.
    pub fn complete(&mut self, at: &Circumstances) -> Result<(), ResponseError> {
        let Some(stored) = self.stored().filter(|_| self.unmarked.as_ref().is_some_and(BTreeSet::is_empty)) else {
            return Ok(());
        };
        let (producer_id, producer_epoch) = stored.identity_once_complete();
        let state = if stored.state == PrepareCommit { CompleteCommit } else { CompleteAbort };
        let next = Metadata { producer_id, producer_epoch, state, partitions: BTreeSet::new(), ..self.draft(at)? };
        self.store(Some(next), self.last_epoch, at);
        Ok(())
    }
}

impl Metadata {
    fn identity_once_complete(&self) -> Identity {
        self.next_producer_id.map_or((self.producer_id, self.producer_epoch), |id| (id, ProducerEpoch(0)))
    }
}
