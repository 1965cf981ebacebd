//! A partition's side of transactions: letting the first write in, and the marker that ends them.

use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};
use tercet_log::{Appended, Log};
use tercet_proto::audit::Entry;
use tercet_proto::transactions::OpenTransaction;
use tercet_records::{AbortFilter, Batches, Marker, Verification};

use super::{LogAppendInfo, Partition, PartitionError};

/// A lag that is asked for again and again must not cost more than this each time.
const SKIPPED_BYTES_MAX: usize = 16 << 20;
const CHUNK_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) enum MarkerSource {
    /// A client, with WriteTxnMarkers.
    Client { raises_epoch: bool },
    /// A coordinator, which takes this broker for the leader in `leader_epoch`.
    Coordinator { leader_epoch: LeaderEpoch, serial: u64, raises_epoch: bool },
}

impl Partition {
    pub fn begin_verification(
        &self,
        producer: (ProducerId, ProducerEpoch),
        sequence: i32,
        raises_epoch: bool,
    ) -> Result<Verification, PartitionError> {
        let state = &mut *self.state.lock();
        state.leader()?;
        state.log.begin_verification(producer, sequence, raises_epoch).map_err(PartitionError::Rejected)
    }

    pub fn append_marker(&self, marker: Marker, source: MarkerSource) -> Result<LogAppendInfo, PartitionError> {
        let state = &mut *self.state.lock();
        let (leader_epoch, serial, raises_epoch) = match source {
            MarkerSource::Coordinator { leader_epoch, serial, raises_epoch } => (leader_epoch, serial, raises_epoch),
            MarkerSource::Client { raises_epoch } => {
                return self.append_by(state, true, |log, epoch| log.append_marker(marker, raises_epoch, epoch));
            }
        };
        state.check_epoch(Some(leader_epoch))?;
        // In the older protocol the next transaction has the same epoch, so a late copy of a marker would end it.
        let (producer, place) = (marker.producer_id, (marker.coordinator_epoch, serial));
        let appended = match state.last_markers.get(&producer).copied() {
            Some((last, _)) if place < last => return Err(PartitionError::LateMarker),
            Some((last, at)) if place == last => {
                let first_copy = Appended { base_offset: at, last_offset: at, log_append_time: None, stored: None };
                self.append_by(state, true, |_, _| Ok(first_copy))?
            }
            _ => self.append_by(state, true, |log, epoch| log.append_marker(marker, raises_epoch, epoch))?,
        };
        if !raises_epoch {
            state.last_markers.insert(producer, (place, appended.base_offset));
        }
        Ok(appended)
    }

    pub fn note_marker_by_hand(&self, offset: Offset) {
        self.note(Entry::MarkerByHand(self.id(), offset));
    }

    /// Forgets the producers whose last batch is stamped before `wall_ms`.
    pub fn expire_producers(&self, wall_ms: i64) {
        self.change_log(|log| log.expire_producers(wall_ms));
        let state = &mut *self.state.lock();
        state.last_markers.retain(|&id, _| state.log.producers().get(id).is_some());
    }

    /// Where a consumer at `from` stands once it has stepped over the markers and aborted records that come next.
    pub fn skip_unreadable(&self, from: Offset) -> Offset {
        let (mut next, mut read) = (from, 0);
        while read < SKIPPED_BYTES_MAX
            && let Some((chunk, mut aborted)) = self.change_log(|log| stable_chunk(log, next)).flatten()
        {
            read += chunk.len();
            for header in Batches::new(chunk).map(|batch| *batch.header()) {
                if !(aborted.includes(&header) || header.attributes.is_control()) {
                    return next;
                }
                next = header.next_offset();
            }
        }
        next
    }
}

/// `None` at the last stable offset, and if the log cannot be read there.
fn stable_chunk(log: &mut Log, from: Offset) -> Option<(bytes::Bytes, AbortFilter)> {
    let chunk = log.read(from, log.last_stable_offset(), CHUNK_BYTES, true).ok()?;
    let end = Batches::new(chunk.clone()).last()?.header().next_offset();
    Some((chunk, log.abort_filter(from, end).ok()?))
}

/// Oldest first.
pub(crate) fn open_transactions(log: &Log) -> impl Iterator<Item = OpenTransaction> {
    log.producers().in_transactions().map(|(first_offset, producer_id, producer)| OpenTransaction {
        producer_id,
        producer_epoch: producer.epoch,
        first_offset,
        last_timestamp: producer.last_timestamp,
    })
}
