//! Adding batches: one at a time from a producer or a coordinator, or a fetch's worth from the leader.

use std::ops::Range;

use bytes::Bytes;
use tercet_ids::{LeaderEpoch, Offset};
use tercet_records::{Append, Batch, Batches, Header, Marker, Verification};

use super::Log;
use crate::error::{AppendError, LogError, ReplicateError};

/// Where a producer's batch is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: Offset,
    pub last_offset: Offset,
    pub log_append_time: Option<i64>,
    /// The batch as it was just stored. `None` for a retry.
    pub stored: Option<Bytes>,
}

/// Who sent a batch. The default is a client that nobody verifies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Writer {
    /// A coordinator writes in a producer's name, and does not number its batches.
    pub is_coordinator: bool,
    pub verification: Verification,
}

impl Log {
    /// As [`Log::append_from`], for the default [`Writer`].
    pub fn append_as_leader(&mut self, sent: Bytes, leader_epoch: LeaderEpoch) -> Result<Appended, AppendError> {
        self.append_from(Writer::default(), sent, leader_epoch)
    }

    /// Checks a batch and stores it. A retry is not stored again, and gets its first place.
    pub fn append_from(
        &mut self,
        writer: Writer,
        sent: Bytes,
        leader_epoch: LeaderEpoch,
    ) -> Result<Appended, AppendError> {
        self.ensure_whole()?;
        let (rules, base_offset, wall_ms) = ((&*self.settings).into(), self.log_end(), self.host.wall_ms());
        let batch = tercet_records::validate(
            sent,
            &Append { partition: &self.name, rules, base_offset, leader_epoch, wall_ms },
        )?;
        let header = *batch.header();
        let (bytes, segment_bytes) = (header.size() as u64, self.settings.segment_bytes);
        if bytes > segment_bytes {
            return Err(AppendError::LargerThanSegment { bytes, segment_bytes });
        }
        // Before the sequence check, as in Kafka, where a retry can leave an empty segment behind.
        self.roll_if_due(&[header])?;
        if !writer.is_coordinator {
            self.look_for_original(&header)?;
        }
        if let Some(original) = self.producers.original_of(&header).filter(|_| !writer.is_coordinator) {
            return Ok(Appended {
                base_offset: original.last_offset - i64::from(original.offset_delta),
                last_offset: original.last_offset,
                // Kafka answers a retry with this time whatever the topic's timestamp type.
                log_append_time: Some(original.timestamp),
                stored: None,
            });
        }
        self.check_producer(&header, writer)?;
        Ok(self.store_as_leader(batch)?)
    }

    /// Ends a producer's transaction. With nothing open, the marker is stored all the same.
    /// `raises_epoch` says that it comes from the protocol of KIP-890.
    pub fn append_marker(
        &mut self,
        marker: Marker,
        raises_epoch: bool,
        leader_epoch: LeaderEpoch,
    ) -> Result<Appended, AppendError> {
        self.ensure_whole()?;
        self.producers.check_marker(&marker, raises_epoch)?;
        let batch = marker.to_batch(self.host.wall_ms()).stamped(self.log_end(), leader_epoch);
        self.roll_if_due(&[*batch.header()])?;
        Ok(self.store_as_leader(batch)?)
    }

    /// The order of the checks is Kafka's.
    fn check_producer(&self, header: &Header, writer: Writer) -> Result<(), AppendError> {
        let Some(producer) = header.producer_id else { return Ok(()) };
        self.producers.check_epoch(producer, header.producer_epoch)?;
        let is_transactional = header.attributes.is_transactional();
        let begins_transaction =
            is_transactional && !self.producers.has_open_transaction(producer, header.producer_epoch);
        if begins_transaction && !self.verifications.admits(producer, writer.verification) {
            return Err(AppendError::OutsideTransaction);
        }
        if !writer.is_coordinator {
            self.verifications.check_sequence(header, &self.producers)?;
            self.producers.check_sequence(header)?;
        }
        if !is_transactional && self.producers.get(producer).is_some_and(|known| known.transaction_start.is_some()) {
            return Err(AppendError::InsideTransaction { producer });
        }
        Ok(())
    }

    fn store_as_leader(&mut self, batch: Batch) -> Result<Appended, LogError> {
        let header = *batch.header();
        self.store(batch.bytes(), &[header])?;
        Ok(Appended {
            base_offset: header.base_offset,
            last_offset: header.last_offset(),
            log_append_time: header.log_append_time(),
            stored: Some(batch.into_bytes()),
        })
    }

    /// Stores what a fetch in `leader_epoch` returned, unchanged and all in one segment.
    pub fn append_as_follower(&mut self, mut fetched: Bytes, leader_epoch: LeaderEpoch) -> Result<(), ReplicateError> {
        self.ensure_whole()?;
        let headers = self.check_fetched(&fetched, leader_epoch)?;
        let Some(first) = headers.first() else { return Ok(()) };
        fetched.truncate(headers.iter().map(Header::size).sum());
        if first.base_offset < self.log_end() {
            // The leader's log starts inside this batch, and ours must begin where the batch does.
            self.restart_at(first.base_offset)?;
        }
        // A fetch never spans two of the leader's segments, so only a smaller segment size here can
        // make it too large. Kafka stops the replica then; storing batch by batch keeps it going.
        if fetched.len() as u64 > self.settings.segment_bytes {
            for header in headers {
                self.roll_if_due(&[header])?;
                self.store(&fetched.split_to(header.size()), &[header])?;
            }
            return Ok(());
        }
        self.roll_if_due(&headers)?;
        Ok(self.store(&fetched, &headers)?)
    }

    /// The offsets that storing a fetch may leave between two segments.
    pub fn gaps_left_by(&self, fetched: &Bytes) -> Vec<Range<Offset>> {
        let may_roll_before = if fetched.len() as u64 > self.settings.segment_bytes { usize::MAX } else { 1 };
        let mut end = self.log_end();
        let gaps = Batches::new(fetched.clone()).take(may_roll_before).map(|batch| {
            let header = batch.header();
            std::mem::replace(&mut end, header.next_offset())..header.base_offset
        });
        gaps.filter(|gap| !gap.is_empty()).collect()
    }

    fn check_fetched(&self, fetched: &Bytes, leader_epoch: LeaderEpoch) -> Result<Vec<Header>, ReplicateError> {
        let (mut headers, mut expected) = (Vec::<Header>::new(), self.log_end());
        let mut batches = Batches::new(fetched.clone());
        // A batch of a later epoch may come from a leader that has since truncated and been re-elected.
        for batch in batches.by_ref().take_while(|batch| batch.header().leader_epoch <= Some(leader_epoch)) {
            let header = *batch.header();
            if !batch.crc_is_valid() || header.last_offset_delta < 0 {
                let fault = "its CRC does not match its bytes".to_owned();
                // What came before it is sound. The next fetch starts at the damage, and reports it.
                return if headers.is_empty() {
                    Err(ReplicateError::Corrupt { offset: expected, fault })
                } else {
                    Ok(headers)
                };
            }
            let straddles_start = headers.is_empty() && expected == self.log_start && header.last_offset() >= expected;
            if header.base_offset < expected && !straddles_start {
                return Err(ReplicateError::UnexpectedOffset { found: header.base_offset, expected });
            }
            expected = header.next_offset();
            headers.push(header);
        }
        match batches.damage() {
            Some(damage) if headers.is_empty() => {
                Err(ReplicateError::Corrupt { offset: expected, fault: damage.to_string() })
            }
            _ => Ok(headers),
        }
    }

    fn store(&mut self, bytes: &Bytes, headers: &[Header]) -> Result<(), LogError> {
        // Records that outlived it in a power cut would belong to no known topic, and be set aside.
        self.topic_id_file.sync()?;
        self.save_epochs()?;
        for header in headers {
            if let Some(epoch) = header.leader_epoch.filter(|&epoch| Some(epoch) != self.epochs.latest()) {
                self.change_epochs(|epochs| epochs.assign(epoch, header.base_offset))?;
            }
        }
        self.active_mut().append(bytes, headers)?;
        let (mut position, mut aborted) = (0, Vec::new());
        for header in headers {
            let control = header.attributes.is_control().then(|| Batch::parse(bytes.slice(position..)).ok()).flatten();
            aborted.extend(self.producers.record(header, control.as_ref().and_then(Marker::of).as_ref()));
            self.verifications.record(header);
            position += header.size();
        }
        self.active_mut().aborted.append(&aborted)?;
        if self.log_end() - self.recovery_point >= self.settings.flush_messages {
            self.flush_now()?;
        }
        Ok(())
    }
}
