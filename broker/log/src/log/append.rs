//! Adding batches: one at a time from a producer, or a fetch's worth from the leader.

use bytes::Bytes;
use tercet_ids::{LeaderEpoch, Offset};
use tercet_records::{Append, Batches, Header};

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

impl Log {
    /// Checks a producer's batch and stores it. A retry is not stored again, and gets its first place.
    pub fn append_as_leader(&mut self, sent: Bytes, leader_epoch: LeaderEpoch) -> Result<Appended, AppendError> {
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
        self.look_for_original(&header)?;
        if let Some(original) = self.producers.check(&header)? {
            return Ok(Appended {
                base_offset: original.last_offset - i64::from(original.offset_delta),
                last_offset: original.last_offset,
                // Kafka answers a retry with this time whatever the topic's timestamp type.
                log_append_time: Some(original.timestamp),
                stored: None,
            });
        }
        self.store(batch.bytes(), &[header])?;
        Ok(Appended {
            base_offset,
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

    fn store(&mut self, bytes: &[u8], headers: &[Header]) -> Result<(), LogError> {
        // Records that outlived it in a power cut would belong to no known topic, and be set aside.
        self.topic_id_file.sync()?;
        self.save_epochs()?;
        for header in headers {
            if let Some(epoch) = header.leader_epoch.filter(|&epoch| Some(epoch) != self.epochs.latest()) {
                self.change_epochs(|epochs| epochs.assign(epoch, header.base_offset))?;
            }
        }
        self.active_mut().append(bytes, headers)?;
        headers.iter().for_each(|header| self.producers.record(header));
        if self.log_end() - self.recovery_point >= self.settings.flush_messages {
            self.flush_now()?;
        }
        Ok(())
    }
}
