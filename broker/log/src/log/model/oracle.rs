//! What a log may and must hold, worked out from a plain list of what was written to it.

use std::collections::BTreeMap;

use tercet_ids::{LeaderEpoch, Offset};
use tercet_records::Batch;

use crate::Log;
use crate::cleaner::tests::batches;

/// Every warp is this long, so ages can be counted in warps.
pub const WARP_MS: i64 = 86_400_000;
pub const RETENTION_WARPS: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: u8,
    value: Option<Vec<u8>>,
    timestamp: i64,
    epoch: Option<LeaderEpoch>,
    batch_end: Offset,
    idempotent: bool,
}

struct Written {
    entry: Entry,
    /// How many warps came before it.
    warps: u32,
    /// How many came before the first pass that could reach it.
    warps_when_cleanable: Option<u32>,
    /// It was rightly gone before a truncation, which may have taken the reason.
    excused: bool,
}

#[derive(Default)]
pub struct Model {
    pub warps: u32,
    written: BTreeMap<Offset, Written>,
    end: Offset,
    /// No crash may leave the log shorter.
    durable: Offset,
    /// The log may start no later.
    start_max: Offset,
}

/// What a consumer gets.
pub fn entries_of(log: &mut Log) -> BTreeMap<Offset, Entry> {
    let all: Vec<_> = batches(log).iter().flat_map(entries_in).collect();
    assert!(all.is_sorted_by(|a, b| a.0 < b.0), "offsets do not ascend: {all:?}");
    all.into_iter().filter(|&(offset, _)| offset >= log.log_start()).collect()
}

fn entries_in(batch: &Batch) -> Vec<(Offset, Entry)> {
    assert!(batch.crc_is_valid());
    let (header, records) = (batch.header(), batch.records(1 << 20).unwrap());
    let entries = records.iter().map(Result::unwrap).map(|record| {
        let entry = Entry {
            key: record.key.unwrap()[0],
            value: record.value.map(<[u8]>::to_vec),
            timestamp: record.timestamp,
            epoch: header.leader_epoch,
            batch_end: header.next_offset(),
            idempotent: header.producer_id.is_some(),
        };
        (record.offset, entry)
    });
    entries.collect()
}

impl Model {
    pub fn append(&mut self, batch: &Batch) {
        for (offset, entry) in entries_in(batch) {
            self.written
                .insert(offset, Written { entry, warps: self.warps, warps_when_cleanable: None, excused: false });
        }
        self.end = batch.header().next_offset();
    }

    pub fn note_promises(&mut self, log: &Log) {
        self.durable = self.durable.max(log.recovery_point());
    }

    pub fn allow_start(&mut self, offset: Offset) {
        self.start_max = self.start_max.max(offset);
    }

    /// Retention must spare what is uncommitted, and what is neither too old nor followed by enough bytes.
    pub fn before_retention(&mut self, log: &mut Log) {
        if !log.settings.cleanup_policy.delete {
            return;
        }
        let entries = entries_of(log);
        let bytes_after = |offset| log.segments().filter(|it| it.base_offset > offset).map(|it| it.bytes).sum::<u64>();
        let may_go = |offset: Offset| {
            self.warps - self.written[&offset].warps >= RETENTION_WARPS
                || u64::try_from(log.settings.retention_bytes).is_ok_and(|limit| bytes_after(offset) >= limit)
        };
        let first_kept = entries.into_keys().find(|&offset| !may_go(offset)).unwrap_or(self.end);
        self.allow_start(first_kept.min(log.high_watermark()));
    }

    pub fn before_cleaning(&mut self, log: &Log) {
        let reach = log.high_watermark().min(log.active().base);
        for (_, written) in self.written.range_mut(..reach).filter(|_| log.settings.cleanup_policy.compact) {
            written.warps_when_cleanable.get_or_insert(self.warps);
        }
    }

    /// Returns how far the log must still reach afterwards.
    pub fn before_truncation(&mut self, log: &mut Log, offset: Offset) -> Offset {
        self.check(log);
        let entries = entries_of(log);
        self.written.iter_mut().for_each(|(offset, written)| written.excused |= !entries.contains_key(offset));
        let must_reach = entries.values().map(|entry| entry.batch_end).filter(|&end| end <= offset).max();
        self.durable = self.durable.min(must_reach.unwrap_or_default());
        must_reach.unwrap_or_default()
    }

    pub fn cut(&mut self, end: Offset) {
        self.written.split_off(&end);
        (self.end, self.start_max) = (end, self.start_max.min(end));
    }

    pub fn after_recovery(&mut self, log: &mut Log) {
        let end = log.log_end();
        assert!(self.durable <= end && end <= self.end, "it ends at {end}, outside {} to {}", self.durable, self.end);
        self.cut(end);
        self.check(log);
    }

    pub fn check(&self, log: &mut Log) {
        let (entries, start) = (entries_of(log), log.log_start());
        assert_eq!(log.log_end(), self.end);
        assert!(start <= self.start_max, "it starts at {start}, and may not pass {}", self.start_max);
        for (offset, entry) in &entries {
            assert_eq!(self.written.get(offset).map(|it| &it.entry), Some(entry), "offset {offset} was never so");
            assert_eq!(log.epoch_at(*offset), entry.epoch, "the epoch of offset {offset}");
        }
        for (&offset, written) in self.written.range(start..).filter(|(offset, _)| !entries.contains_key(offset)) {
            assert!(self.may_be_gone(offset, written), "offset {offset} was lost: {:?}", written.entry);
            let older = entries.range(..offset).find(|(_, entry)| entry.key == written.entry.key);
            assert!(older.is_none(), "offset {offset} is gone, which resurrects {older:?}");
        }
        let last_idempotent = self.written.range(start..).rfind(|(_, written)| written.entry.idempotent);
        if let Some((&offset, _)) = last_idempotent.filter(|(_, written)| !written.excused) {
            let known = log.producers().latest().next().map(|(_, _, last)| last.last_offset);
            assert_eq!(known, Some(offset), "the producer's last batch");
        }
    }

    fn may_be_gone(&self, offset: Offset, written: &Written) -> bool {
        let supersedes = |later: &Written| later.entry.key == written.entry.key && later.warps_when_cleanable.is_some();
        let expired =
            written.entry.value.is_none() && written.warps_when_cleanable.is_some_and(|then| then < self.warps);
        written.excused || expired || self.written.range(offset + 1..).any(|(_, later)| supersedes(later))
    }
}
