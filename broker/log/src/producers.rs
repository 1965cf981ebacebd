//! What a log remembers of idempotent producers, and the `.snapshot` files that save a scan for it.

use std::collections::{BTreeMap, VecDeque};

use bytes::{Buf, BufMut};
use tercet_ids::{Offset, ProducerEpoch, ProducerId};
use tercet_records::Header;

use crate::error::AppendError;

/// A producer has at most this many requests in flight, so no older batch can be retried.
const WINDOW: usize = 5;
const SNAPSHOT_VERSION: i16 = 1;
const SNAPSHOT_HEAD_BYTES: usize = 10;
const SNAPSHOT_ENTRY_BYTES: usize = 46;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Producers(BTreeMap<ProducerId, Producer>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Producer {
    epoch: ProducerEpoch,
    /// Oldest first, and never empty.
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

impl Producers {
    /// Checks a batch's place in its producer's sequence. Returns its earlier copy if it is a retry.
    pub(crate) fn check(&self, header: &Header) -> Result<Option<Written>, AppendError> {
        // Its state may have expired, so a stranger can start at any sequence.
        let Some((&producer, known)) = header.producer_id.and_then(|id| self.0.get_key_value(&id)) else {
            return Ok(None);
        };
        let (sent, current) = (header.producer_epoch, known.epoch);
        if sent < current {
            return Err(AppendError::StaleProducerEpoch { producer, sent, current });
        }
        let same =
            |it: &&Written| (it.last_sequence, it.offset_delta) == (header.last_sequence(), header.last_offset_delta);
        let expected = match known.window.back() {
            Some(last) if sent == current => match known.window.iter().find(same) {
                Some(original) => return Ok(Some(*original)),
                None => last.last_sequence.wrapping_add(1) & i32::MAX,
            },
            _ => 0,
        };
        if header.base_sequence != expected {
            return Err(AppendError::OutOfOrderSequence { producer, sent: header.base_sequence, expected });
        }
        Ok(None)
    }

    pub(crate) fn record(&mut self, header: &Header) {
        let Some(id) = header.producer_id.filter(|_| !header.attributes.is_control()) else { return };
        let new = || Producer { epoch: header.producer_epoch, window: VecDeque::new(), may_lack_earlier: false };
        let producer = self.0.entry(id).or_insert_with(new);
        if producer.epoch != header.producer_epoch {
            *producer = new();
        }
        if producer.window.len() == WINDOW {
            producer.window.pop_front();
        }
        producer.window.push_back(header.into());
    }

    /// If `sent` could be a retry of a batch that the window lacks, the offset of the oldest that it has.
    pub(crate) fn original_may_lie_below(&self, sent: &Header) -> Option<Offset> {
        let known = self.0.get(&sent.producer_id?).filter(|known| known.epoch == sent.producer_epoch)?;
        let oldest = known.window.front().filter(|_| known.may_lack_earlier && known.window.len() < WINDOW)?;
        // Sequences wrap, so the nearer half of them counts as earlier.
        let behind = oldest.last_sequence.wrapping_sub(oldest.offset_delta).wrapping_sub(sent.base_sequence) & i32::MAX;
        (1..i32::MAX / 2).contains(&behind).then(|| oldest.last_offset - i64::from(oldest.offset_delta))
    }

    /// Puts a stored batch in front of its producer's window, if there is room.
    pub(crate) fn record_earlier(&mut self, header: &Header) {
        let producer =
            header.producer_id.filter(|_| !header.attributes.is_control()).and_then(|id| self.0.get_mut(&id));
        if let Some(producer) = producer.filter(|producer| producer.window.len() < WINDOW) {
            producer.window.push_front(header.into());
        }
    }

    /// Saves a second search for the producer of `sent`.
    pub(crate) fn note_no_earlier_batches(&mut self, sent: &Header) {
        if let Some(producer) = sent.producer_id.and_then(|id| self.0.get_mut(&id)) {
            producer.may_lack_earlier = false;
        }
    }

    /// Forgets the producers whose last batch is stamped before `wall_ms`.
    pub(crate) fn expire(&mut self, wall_ms: i64) {
        self.0.retain(|_, producer| producer.window.back().is_some_and(|last| last.timestamp >= wall_ms));
    }

    /// Each producer, with its epoch and last batch.
    pub fn latest(&self) -> impl Iterator<Item = (ProducerId, ProducerEpoch, Written)> {
        self.0.iter().filter_map(|(&id, producer)| Some((id, producer.epoch, *producer.window.back()?)))
    }

    pub(crate) fn to_snapshot(&self) -> Vec<u8> {
        let mut body = Vec::with_capacity(4 + self.0.len() * SNAPSHOT_ENTRY_BYTES);
        body.put_i32(self.0.len() as i32);
        for (id, epoch, last) in self.latest() {
            body.put_i64(id.0);
            body.put_i16(epoch.0);
            body.put_i32(last.last_sequence);
            body.put_i64(last.last_offset.0);
            body.put_i32(last.offset_delta);
            body.put_i64(last.timestamp);
            body.put_i32(-1); // No transaction coordinator,
            body.put_i64(-1); // and no open transaction.
        }
        [&SNAPSHOT_VERSION.to_be_bytes()[..], &crc32c::crc32c(&body).to_be_bytes(), &body].concat()
    }

    /// `None` unless the file is whole and its CRC is right.
    pub fn from_snapshot(mut bytes: &[u8]) -> Option<Self> {
        if bytes.len() < SNAPSHOT_HEAD_BYTES || bytes.get_i16() != SNAPSHOT_VERSION {
            return None;
        }
        if bytes.get_u32() != crc32c::crc32c(bytes) {
            return None;
        }
        if usize::try_from(bytes.get_i32()).ok()?.checked_mul(SNAPSHOT_ENTRY_BYTES)? != bytes.len() {
            return None;
        }
        let entry = |mut bytes: &[u8]| {
            let (id, epoch) = (ProducerId(bytes.get_i64()), ProducerEpoch(bytes.get_i16()));
            let last = Written {
                last_sequence: bytes.get_i32(),
                last_offset: Offset(bytes.get_i64()),
                offset_delta: bytes.get_i32(),
                timestamp: bytes.get_i64(),
            };
            (id, Producer { epoch, window: [last].into(), may_lack_earlier: true })
        };
        Some(Self(bytes.chunks_exact(SNAPSHOT_ENTRY_BYTES).map(entry).collect()))
    }
}
