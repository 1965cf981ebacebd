//! What batches say of transactions: the marker that ends one, and which batches an aborted one holds.

use std::collections::BTreeSet;

use bytes::Buf;
use tercet_ids::{Offset, ProducerEpoch, ProducerId};

use super::{Batch, Builder, Header, NewRecord};

/// A marker is never compressed, and has ten bytes of key and value.
const MARKER_BYTES_MAX: usize = 1 << 10;

/// How a transaction ends. The numbers are those in a marker's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Abort = 0,
    Commit = 1,
}

/// The control batch that ends a producer's transaction in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub outcome: Outcome,
    pub coordinator_epoch: i32,
}

/// What lets a transactional batch into a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    /// The broker does not verify.
    #[default]
    Off,
    /// The transaction was open in that log already, and must still be.
    AlreadyOpen,
    /// The coordinator is asked first. A marker that lands meanwhile voids the guard.
    Guard(u64),
}

impl Outcome {
    pub fn of(is_committed: bool) -> Self {
        if is_committed { Self::Commit } else { Self::Abort }
    }
}

impl Marker {
    /// `None` for any other batch, and for a marker that compaction has emptied.
    pub fn of(batch: &Batch) -> Option<Self> {
        let header = Some(batch.header()).filter(|header| header.attributes.is_control())?;
        let records = batch.records(MARKER_BYTES_MAX).ok()?;
        let record = records.iter().next()?.ok()?;
        // The key and the value each begin with a version.
        let outcome = match record.key?.get(2..)?.try_get_i16().ok()? {
            0 => Outcome::Abort,
            1 => Outcome::Commit,
            _ => return None,
        };
        let coordinator_epoch = record.value?.get(2..)?.try_get_i32().ok()?;
        Some(Self {
            producer_id: header.producer_id?,
            producer_epoch: header.producer_epoch,
            outcome,
            coordinator_epoch,
        })
    }

    pub fn to_batch(self, timestamp: i64) -> Batch {
        let key = [0, 0, 0, self.outcome as u8];
        let value = [&[0, 0][..], &self.coordinator_epoch.to_be_bytes()].concat();
        let mut builder = Builder::new().producer(self.producer_id, self.producer_epoch, -1).transactional().control();
        builder.push(NewRecord { timestamp, key: Some(&key), value: Some(&value), headers: &[] });
        builder.finish()
    }
}

/// Tells which batches belong to some aborted transactions, as a `read_committed` consumer does.
#[derive(Clone, Debug, Default)]
pub struct AbortFilter {
    ahead: BTreeSet<(Offset, ProducerId)>,
    open: BTreeSet<ProducerId>,
}

impl AbortFilter {
    /// Takes each transaction's first offset and producer. Their markers must not lie before the first batch.
    pub fn new(aborted: impl IntoIterator<Item = (Offset, ProducerId)>) -> Self {
        Self { ahead: aborted.into_iter().collect(), open: BTreeSet::new() }
    }

    /// Whether the batch is part of one, or is its marker. It must be shown every batch, in order.
    pub fn includes(&mut self, header: &Header) -> bool {
        while self.ahead.first().is_some_and(|(first_offset, _)| *first_offset <= header.last_offset()) {
            self.open.extend(self.ahead.pop_first().map(|(_, producer)| producer));
        }
        let Some(producer) = header.transactional_producer() else { return false };
        if header.attributes.is_control() { self.open.remove(&producer) } else { self.open.contains(&producer) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_has_kafkas_bytes_and_reads_back() {
        let (producer_id, producer_epoch) = (ProducerId(7), ProducerEpoch(2));
        let marker = Marker { producer_id, producer_epoch, outcome: Outcome::Commit, coordinator_epoch: 5 };
        let batch = marker.to_batch(1000);
        assert_eq!((batch.header().size(), batch.header().attributes.0, batch.header().base_sequence), (78, 0x30, -1));
        assert_eq!(batch.bytes()[Header::SIZE..], *b"\x20\0\0\0\x08\0\0\0\x01\x0c\0\0\0\0\0\x05\0");
        assert_eq!(Marker::of(&batch), Some(marker));
        assert_eq!(Marker::of(&Builder::bare(batch.header())), None);
    }
}
