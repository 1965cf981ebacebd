//! What a log remembers of idempotent and transactional producers.

mod snapshot;
mod verification;

use std::collections::{BTreeMap, VecDeque};

use tercet_ids::{Offset, ProducerEpoch, ProducerId};
use tercet_records::{Header, Marker, Outcome};
pub(crate) use verification::Verifications;

use crate::error::AppendError;
use crate::txn_index::AbortedTransaction;

/// A producer has at most this many requests in flight, so no older batch can be retried.
const WINDOW: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Producers {
    by_id: BTreeMap<ProducerId, Producer>,
    /// The transactions that have no marker yet, by their first offsets.
    open: BTreeMap<Offset, ProducerId>,
    /// From the first offset of a transaction to that of its marker, until the high watermark has passed that.
    unreplicated: BTreeMap<Offset, Offset>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Producer {
    pub epoch: ProducerEpoch,
    /// Of its last batch or marker.
    pub last_timestamp: i64,
    /// Of its last marker, or -1.
    pub coordinator_epoch: i32,
    /// The first offset of its open transaction.
    pub transaction_start: Option<Offset>,
    /// Oldest first. It is empty after a marker has raised the epoch.
    window: VecDeque<Written>,
    /// It came from a snapshot, so the log may hold batches that belong at the front of the window.
    may_lack_earlier: bool,
}

/// One batch that a producer wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub last_sequence: i32,
    pub last_offset: Offset,
    pub offset_delta: i32,
    pub timestamp: i64,
}

impl From<&Header> for Written {
    fn from(header: &Header) -> Self {
        Self {
            last_sequence: header.last_sequence(),
            last_offset: header.last_offset(),
            offset_delta: header.last_offset_delta,
            timestamp: header.max_timestamp,
        }
    }
}

impl Producer {
    fn new(epoch: ProducerEpoch) -> Self {
        Self {
            epoch,
            last_timestamp: -1,
            coordinator_epoch: -1,
            transaction_start: None,
            window: VecDeque::new(),
            may_lack_earlier: false,
        }
    }

    /// `None` if it has written nothing in its present epoch.
    pub fn last_batch(&self) -> Option<Written> {
        self.window.back().copied()
    }
}

impl Producers {
    pub fn iter(&self) -> impl Iterator<Item = (ProducerId, &Producer)> {
        self.by_id.iter().map(|(&id, producer)| (id, producer))
    }

    pub fn get(&self, id: ProducerId) -> Option<&Producer> {
        self.by_id.get(&id)
    }

    /// The producers that have a transaction open, each with its first offset, oldest first.
    pub fn in_transactions(&self) -> impl Iterator<Item = (Offset, ProducerId, &Producer)> {
        self.open.iter().filter_map(|(&start, &id)| Some((start, id, self.get(id)?)))
    }

    pub(crate) fn has_open_transaction(&self, id: ProducerId, epoch: ProducerEpoch) -> bool {
        self.get(id).is_some_and(|known| known.epoch == epoch && known.transaction_start.is_some())
    }

    /// Where the oldest transaction starts whose marker is missing, or may not be replicated.
    pub(crate) fn first_unstable_offset(&self) -> Option<Offset> {
        self.open.keys().next().into_iter().chain(self.unreplicated.keys().next()).min().copied()
    }

    pub(crate) fn note_high_watermark(&mut self, high_watermark: Offset) {
        self.unreplicated.retain(|_, marker| *marker >= high_watermark);
    }

    pub(crate) fn check_epoch(&self, producer: ProducerId, sent: ProducerEpoch) -> Result<(), AppendError> {
        match self.get(producer).map(|known| known.epoch) {
            Some(current) if sent < current => Err(AppendError::StaleProducerEpoch { producer, sent, current }),
            _ => Ok(()),
        }
    }

    /// The earlier copy of a batch, if it is a retry.
    pub(crate) fn original_of(&self, sent: &Header) -> Option<Written> {
        let known = self.get(sent.producer_id?).filter(|known| known.epoch == sent.producer_epoch)?;
        let same =
            |it: &&Written| (it.last_sequence, it.offset_delta) == (sent.last_sequence(), sent.last_offset_delta);
        known.window.iter().find(same).copied()
    }

    pub(crate) fn check_sequence(&self, header: &Header) -> Result<(), AppendError> {
        // Its state may have expired, so a stranger can start at any sequence.
        let Some((&producer, known)) = header.producer_id.and_then(|id| self.by_id.get_key_value(&id)) else {
            return Ok(());
        };
        let last = known.last_batch().filter(|_| header.producer_epoch == known.epoch);
        let expected = last.map_or(0, |last| last.last_sequence.wrapping_add(1) & i32::MAX);
        if header.base_sequence != expected {
            return Err(AppendError::OutOfOrderSequence { producer, sent: header.base_sequence, expected });
        }
        Ok(())
    }

    /// With `raises_epoch`, the marker must have a later epoch than the transaction that it ends (KIP-890). One
    /// that was delayed then cannot end the next transaction.
    pub(crate) fn check_marker(&self, marker: &Marker, raises_epoch: bool) -> Result<(), AppendError> {
        let (producer, sent) = (marker.producer_id, marker.producer_epoch);
        self.check_epoch(producer, sent)?;
        if raises_epoch && self.has_open_transaction(producer, sent) {
            return Err(AppendError::StaleProducerEpoch { producer, sent, current: sent });
        }
        match self.get(producer).map(|known| known.coordinator_epoch) {
            Some(current) if marker.coordinator_epoch < current => {
                Err(AppendError::StaleCoordinatorEpoch { sent: marker.coordinator_epoch, current })
            }
            _ => Ok(()),
        }
    }

    /// Takes in a stored batch, and the marker in it if it is one. Returns the transaction that this aborts.
    pub(crate) fn record(&mut self, header: &Header, marker: Option<&Marker>) -> Option<AbortedTransaction> {
        if header.attributes.is_control() && marker.is_none() {
            return None;
        }
        let id = header.producer_id?;
        let producer = self.by_id.entry(id).or_insert_with(|| Producer::new(header.producer_epoch));
        if producer.epoch != header.producer_epoch {
            (producer.epoch, producer.may_lack_earlier) = (header.producer_epoch, false);
            producer.window.clear();
        }
        producer.last_timestamp = header.max_timestamp;
        let Some(marker) = marker else {
            if producer.window.len() == WINDOW {
                producer.window.pop_front();
            }
            producer.window.push_back(header.into());
            if header.attributes.is_transactional() && producer.transaction_start.is_none() {
                producer.transaction_start = Some(header.base_offset);
                self.open.insert(header.base_offset, id);
            }
            return None;
        };
        producer.coordinator_epoch = marker.coordinator_epoch;
        let first_offset = producer.transaction_start.take()?;
        self.open.remove(&first_offset);
        self.unreplicated.insert(first_offset, header.base_offset);
        (marker.outcome == Outcome::Abort).then(|| AbortedTransaction {
            producer_id: id,
            first_offset,
            last_offset: header.base_offset,
            last_stable_offset: self.open.keys().next().copied().unwrap_or(header.next_offset()),
        })
    }

    /// If `sent` could be a retry of a batch that the window lacks, the offset of the oldest that it has.
    pub(crate) fn original_may_lie_below(&self, sent: &Header) -> Option<Offset> {
        let known = self.get(sent.producer_id?).filter(|known| known.epoch == sent.producer_epoch)?;
        let oldest = known.window.front().filter(|_| known.may_lack_earlier && known.window.len() < WINDOW)?;
        // Sequences wrap, so the nearer half of them counts as earlier.
        let behind = oldest.last_sequence.wrapping_sub(oldest.offset_delta).wrapping_sub(sent.base_sequence) & i32::MAX;
        (1..i32::MAX / 2).contains(&behind).then(|| oldest.last_offset - i64::from(oldest.offset_delta))
    }

    /// Puts a stored batch in front of its producer's window, if there is room.
    pub(crate) fn record_earlier(&mut self, header: &Header) {
        let producer =
            header.producer_id.filter(|_| !header.attributes.is_control()).and_then(|id| self.by_id.get_mut(&id));
        if let Some(producer) = producer.filter(|producer| producer.window.len() < WINDOW) {
            producer.window.push_front(header.into());
        }
    }

    /// Saves a second search for the producer of `sent`.
    pub(crate) fn note_no_earlier_batches(&mut self, sent: &Header) {
        if let Some(producer) = sent.producer_id.and_then(|id| self.by_id.get_mut(&id)) {
            producer.may_lack_earlier = false;
        }
    }

    /// Forgets the producers whose last batch is stamped before `wall_ms`, unless they have a transaction open.
    pub(crate) fn expire(&mut self, wall_ms: i64) {
        self.by_id.retain(|_, producer| producer.last_timestamp >= wall_ms || producer.transaction_start.is_some());
    }
}
