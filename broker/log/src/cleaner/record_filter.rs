//! What a pass keeps of each batch.

use std::collections::BTreeMap;
use std::ops::Range;

use tercet_ids::{Offset, ProducerEpoch, ProducerId};
use tercet_records::{Batch, Builder, Header, Record, Records, Unreadable};

use super::OffsetMap;
use super::horizon::{Expiry, Horizon, Tombstones};
use super::superseded::Superseded;
use super::transactions::Part;

const KEYS_AT_ONCE: usize = 256;

pub(crate) struct RecordFilter {
    pub map: OffsetMap,
    pub superseded: Superseded,
    /// The offsets that the map covers. Later records are all kept.
    pub mapped: Range<Offset>,
    pub log_start: Offset,
    pub first_uncleanable: Offset,
    /// Each known producer's epoch, and where its last batch in that epoch ends.
    pub last_batches: BTreeMap<ProducerId, (ProducerEpoch, Option<Offset>)>,
    pub keeps_keyless: bool,
    pub expiry: Expiry,
}

#[derive(Default)]
pub(super) struct Filtered {
    pub batch: Option<Batch>,
    pub records_removed: u64,
    pub keyless_removed: u64,
    pub tombstones_expired: u64,
    pub markers_expired: u64,
    pub tombstones: Option<Tombstones>,
    /// That of a marker which stays.
    pub marker_horizon: Option<Horizon>,
    /// A tombstone in the clean part that no pass has seen, as after a checkpoint from before a
    /// truncation. Were it to expire, the value that it deletes would come back.
    pub overlooked: Option<Offset>,
}

impl RecordFilter {
    /// Adds a batch's keys to the map. Returns `false`, and ends the mapped range, when one does not fit.
    pub(super) fn note(&mut self, header: &Header, records: &Records) -> Result<bool, Unreadable> {
        let (mut records, mut keys, mut replaced) = (records.iter().peekable(), Vec::new(), Vec::new());
        while records.peek().is_some() {
            for record in records.by_ref().take(KEYS_AT_ONCE) {
                let record = record?;
                let offset = offset_of(&record, header);
                keys.extend(
                    record.key.filter(|_| offset >= self.mapped.start).map(|key| (self.map.digest(key), offset)),
                );
            }
            self.map.warm(keys.iter().map(|&(digest, _)| digest));
            // Two loops, so that the second's misses of the cache overlap too.
            replaced.extend(keys.iter().map_while(|&(digest, offset)| self.map.put(digest, offset).ok()));
            let left_out = keys.get(replaced.len()).map(|&(_, offset)| offset);
            for ((_, offset), replaced) in keys.drain(..).zip(replaced.drain(..)) {
                self.superseded.note(offset, replaced);
            }
            if let Some(offset) = left_out {
                self.mapped.end = offset;
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn filter(&self, batch: Batch, records: &Records, part: Part) -> Result<Filtered, Unreadable> {
        match part {
            Part::Records => self.filter_by_key(batch, records),
            Part::AbortedRecords => Ok(self.remove_whole(batch.header())),
            Part::NeededMarker(_) => Ok(Filtered { batch: Some(batch), ..Filtered::default() }),
            Part::SpareMarker => self.age_marker(batch, records),
        }
    }

    fn remove_whole(&self, header: &Header) -> Filtered {
        let batch = self.needs_header(header).then(|| Builder::bare(header));
        Filtered { batch, records_removed: header.record_count.try_into().unwrap_or(0), ..Filtered::default() }
    }

    fn age_marker(&self, batch: Batch, records: &Records) -> Result<Filtered, Unreadable> {
        let header = *batch.header();
        let old_horizon = self.expiry.horizon_of(&header);
        if header.record_count == 0 || old_horizon.is_some_and(|horizon| self.expiry.ms_to_go(horizon) == 0) {
            let removed = self.remove_whole(&header);
            return Ok(Filtered { markers_expired: removed.records_removed, ..removed });
        }
        let horizon = old_horizon.unwrap_or_else(|| self.expiry.new_horizon());
        let mut builder = Builder::for_survivors_of(&header, Some(horizon.at_ms));
        for record in records.iter() {
            builder.keep(&record?);
        }
        Ok(Filtered { batch: Some(builder.finish()), marker_horizon: Some(horizon), ..Filtered::default() })
    }

    fn filter_by_key(&self, batch: Batch, records: &Records) -> Result<Filtered, Unreadable> {
        let header = *batch.header();
        let old_horizon = self.expiry.horizon_of(&header);
        let expired = old_horizon.is_some_and(|horizon| self.expiry.ms_to_go(horizon) == 0);
        let (mut kept, mut tombstones, mut filtered) = (Vec::new(), 0, Filtered::default());
        for record in records.iter() {
            let record = record?;
            let offset = offset_of(&record, &header);
            let keeps = self.keeps(&record, offset, expired);
            if keeps && record.key.is_some() && record.value.is_none() && offset < self.mapped.end {
                tombstones += 1;
                if old_horizon.is_none() && (self.log_start..self.mapped.start).contains(&offset) {
                    filtered.overlooked.get_or_insert(offset);
                }
            }
            filtered.records_removed += u64::from(!keeps);
            filtered.keyless_removed += u64::from(!keeps && record.key.is_none());
            filtered.tombstones_expired +=
                u64::from(!keeps && expired && record.key.is_some() && record.value.is_none());
            kept.push(keeps);
        }
        let earns_horizon = tombstones > 0 && filtered.overlooked.is_none();
        let horizon = old_horizon.or(earns_horizon.then(|| self.expiry.new_horizon()));
        filtered.tombstones =
            horizon.filter(|_| tombstones > 0).map(|first_to_go| Tombstones { count: tombstones, first_to_go });
        filtered.batch = if !kept.contains(&true) {
            self.needs_header(&header).then(|| Builder::bare(&header))
        } else if filtered.records_removed == 0 && horizon == old_horizon {
            Some(batch)
        } else {
            let mut builder = Builder::for_survivors_of(&header, horizon.map(|horizon| horizon.at_ms));
            builder.reserve(records.size());
            for record in records.select(kept) {
                builder.keep(&record);
            }
            Some(builder.finish())
        };
        Ok(filtered)
    }

    fn keeps(&self, record: &Record<'_>, offset: Offset, tombstones_expired: bool) -> bool {
        match record.key {
            _ if offset >= self.mapped.end => true,
            None => self.keeps_keyless,
            Some(_) if record.value.is_none() && tombstones_expired => false,
            Some(key) => match self.superseded.holds(offset) {
                Some(is_superseded) => !is_superseded,
                None => self.map.get(key).is_none_or(|last| offset >= last),
            },
        }
    }

    /// A producer's last batch carries its sequence, or its marker the epoch. The pass's last tells a reader where it ended.
    fn needs_header(&self, header: &Header) -> bool {
        let is_producers_last = match header.producer_id.and_then(|id| self.last_batches.get(&id)) {
            Some(&(_, Some(last_offset))) => last_offset == header.last_offset(),
            Some(&(epoch, None)) => header.attributes.is_control() && epoch == header.producer_epoch,
            None => false,
        };
        is_producers_last || header.next_offset() == self.first_uncleanable
    }
}

/// A producer may put any offset on an uncompressed record, which must not reach beyond its batch.
fn offset_of(record: &Record<'_>, header: &Header) -> Offset {
    record.offset.min(header.last_offset()).max(header.base_offset)
}
