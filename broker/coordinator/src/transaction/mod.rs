//! A transactional id: which producer may use it, and how far its transaction has come.
//!
//! ```text
//! Empty ──add──▶ Ongoing ──end──▶ PrepareCommit or PrepareAbort ──all markers written──▶ CompleteCommit or CompleteAbort
//!                   ▲                                                                                │
//!                   └───────────────────────────────────────add─────────────────────────────────────┘
//! ```
//!
//! The outcome is decided once a Prepare state is committed. Whoever coordinates after that writes the markers.
//! Each change is one record, and the next is refused until that is committed.
//!
//! There are two protocols. In that of KIP-890 the end of a transaction raises the producer's epoch, so a request that
//! was delayed cannot land in the next one. In the older, only InitProducerId does.

mod ending;
mod producer;
mod records;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

pub use ending::Markers;
use kafka_protocol::ResponseError;
pub use records::{Metadata, Record};
use tercet_host::Instant;
use tercet_ids::{ProducerEpoch, ProducerId, TopicPartition};

use crate::runtime::{Now, Origin, Output, PendingEvent, StateMachine, Write};

/// A producer, as it names itself in a request.
pub type Identity = (ProducerId, ProducerEpoch);

/// The last epoch that a producer is given. The one after it is kept for the markers that fence it.
const LAST_EPOCH: ProducerEpoch = ProducerEpoch(i16::MAX - 1);

#[derive(Default)]
pub struct Transaction {
    pub id: String,
    stored: Option<Metadata>,
    /// The epoch that the present one was raised from, by which a retry is known. Kafka does not store it either.
    last_epoch: Option<ProducerEpoch>,
    /// What that becomes when the record that is being written takes effect.
    next_last_epoch: Option<ProducerEpoch>,
    /// In a Prepare state, the partitions that still lack their marker. `None` until somebody sends them.
    unmarked: Option<BTreeSet<TopicPartition>>,
    write: Option<Write<Self>>,
}

/// What a change needs from its broker.
#[derive(Clone, Copy)]
pub struct Circumstances {
    pub now_ms: i64,
    /// The cluster's `transaction.version`.
    pub level: i16,
    /// An unused one, if [`Transaction::may_need_producer_id`].
    pub fresh_producer_id: Option<ProducerId>,
}

impl Circumstances {
    /// If the id was not thought to be needed, the client tries again.
    fn fresh_producer_id(&self) -> Result<ProducerId, ResponseError> {
        self.fresh_producer_id.ok_or(ResponseError::ConcurrentTransactions)
    }
}

impl Transaction {
    /// `None` if the id has never been used, or has expired.
    pub fn stored(&self) -> Option<&Metadata> {
        self.stored.as_ref()
    }

    /// Those of the present transaction that have no marker yet.
    pub fn partitions_left(&self) -> impl Iterator<Item = &TopicPartition> {
        self.unmarked.as_ref().or(self.stored().map(|stored| &stored.partitions)).into_iter().flatten()
    }

    pub fn may_need_producer_id(&self) -> bool {
        self.stored().is_none_or(|stored| stored.producer_epoch >= LAST_EPOCH)
    }

    /// Most requests ask this before they look at who sent them: the producer may have an id or epoch that takes
    /// effect only once the markers are written.
    fn ensure_not_preparing(&self) -> Result<(), ResponseError> {
        let is_preparing = self.stored().is_some_and(|stored| stored.state.is_preparing());
        if is_preparing { Err(ResponseError::ConcurrentTransactions) } else { Ok(()) }
    }

    /// What the next record starts from.
    fn draft(&self, at: &Circumstances) -> Result<Metadata, ResponseError> {
        let stored = self.stored().ok_or(ResponseError::InvalidProducerIdMapping)?;
        let previous_producer_id = Some(stored.producer_id);
        Ok(Metadata { previous_producer_id, next_producer_id: None, updated_ms: at.now_ms, ..stored.clone() })
    }

    fn store(&mut self, value: Option<Metadata>, last_epoch: Option<ProducerEpoch>, at: &Circumstances) {
        let timeout = value.as_ref().map(|it| Duration::from_millis(it.timeout_ms.unsigned_abs().into()));
        let record = Record { id: self.id.clone(), value, version: at.level.min(1) };
        self.write = Some(Write { timeout, ..Write::of(vec![record]) });
        self.next_last_epoch = last_epoch;
    }

    fn report_once_stored(&mut self, event: PendingEvent) {
        self.write.iter_mut().for_each(|write| write.events.push(event.clone()));
    }
}

impl StateMachine for Transaction {
    type Shared = ();
    type Continuation = Infallible;
    type Record = Record;

    fn new(id: &str, (): &()) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    fn exists(&self) -> bool {
        self.stored.is_some()
    }

    fn replay(&mut self, record: Record, _: Origin, _: Now) {
        self.stored = record.value;
        self.last_epoch = self.next_last_epoch.take();
        self.unmarked = None;
    }

    fn start_serving(&mut self, _: Now) {}

    /// As in Kafka, timeouts are looked for at intervals.
    fn next_deadline(&self) -> Option<Instant> {
        None
    }

    fn expire(&mut self, _: Now) {}

    fn resume(&mut self, never: Infallible, _: Result<(), ResponseError>, _: Now) {
        match never {}
    }

    fn take_output(&mut self) -> Output<Self> {
        Output { events: Vec::new(), write: self.write.take() }
    }
}
