//! What a log may and must hold, worked out from a plain list of what was written to it.

use std::collections::BTreeMap;

use tercet_ids::{LeaderEpoch, Offset, ProducerId};
use tercet_records::{Batch, Marker, Outcome};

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
    producer: Option<ProducerId>,
    is_transactional: bool,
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
    markers: BTreeMap<Offset, Marker>,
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
    let entries = records.iter().map(Result::unwrap).filter(|_| !header.attributes.is_control()).map(|record| {
        let entry = Entry {
            key: record.key.unwrap()[0],
            value: record.value.map(<[u8]>::to_vec),
            timestamp: record.timestamp,
            epoch: header.leader_epoch,
            batch_end: header.next_offset(),
            producer: header.producer_id,
            is_transactional: header.attributes.is_transactional(),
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

    pub fn append_marker(&mut self, offset: Offset, marker: Marker) {
        self.markers.insert(offset, marker);
        self.end = offset.next();
    }

    /// The marker that ends the record's transaction, and its offset.
    fn marker_of(&self, offset: Offset, entry: &Entry) -> Option<(Offset, Outcome)> {
        let mut later = self.markers.range(offset..).filter(|_| entry.is_transactional);
        later.find(|(_, marker)| Some(marker.producer_id) == entry.producer).map(|(&at, marker)| (at, marker.outcome))
    }

    fn is_aborted(&self, offset: Offset, entry: &Entry) -> bool {
        matches!(self.marker_of(offset, entry), Some((_, Outcome::Abort)))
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
        let reach = log.last_stable_offset().min(log.active().base);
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
        self.markers.split_off(&end);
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
            let is_decided = |entry: &Entry| !entry.is_transactional || self.marker_of(offset, entry).is_some();
            let older = older.filter(|_| is_decided(&written.entry) && !self.is_aborted(offset, &written.entry));
            assert!(older.is_none(), "offset {offset} is gone, which resurrects {older:?}");
        }
        self.check_producers(log);
        self.check_transactions(log, &entries);
    }

    fn check_producers(&self, log: &Log) {
        let readable = self.written.range(log.log_start()..);
        let last_batches = BTreeMap::from_iter(readable.filter_map(|last| Some((last.1.entry.producer?, last))));
        for (id, (&offset, written)) in last_batches.into_iter().filter(|(_, (_, written))| !written.excused) {
            let known = log.producers().get(id).expect("a producer was forgotten");
            let marker = self.markers.range(offset..).rfind(|(_, marker)| marker.producer_id == id);
            match known.last_batch() {
                Some(last) => assert_eq!(last.last_offset, offset, "the last batch of producer {id}"),
                None => assert!(marker.is_some(), "producer {id} has lost its last batch"),
            }
            let is_open = written.entry.is_transactional && marker.is_none();
            assert_eq!(known.transaction_start.is_some(), is_open, "whether producer {id} has a transaction open");
        }
    }

    /// A `read_committed` consumer gets no record of an open transaction, and leaves out exactly the aborted ones.
    fn check_transactions(&self, log: &mut Log, entries: &BTreeMap<Offset, Entry>) {
        let (start, stable) = (log.log_start(), log.last_stable_offset());
        let mut filter = log.abort_filter(start, stable).unwrap();
        for header in batches(log).iter().map(Batch::header).filter(|header| header.last_offset() >= start) {
            let is_left_out = filter.includes(header);
            for (&offset, entry) in entries.range(header.base_offset..header.next_offset()).filter(|it| *it.0 < stable)
            {
                assert!(!entry.is_transactional || self.marker_of(offset, entry).is_some(), "offset {offset} is open");
                assert_eq!(is_left_out, self.is_aborted(offset, entry), "whether offset {offset} is aborted");
            }
        }
    }

    fn may_be_gone(&self, offset: Offset, written: &Written) -> bool {
        let supersedes = |(&at, later): (&Offset, &Written)| {
            later.entry.key == written.entry.key
                && later.warps_when_cleanable.is_some()
                && !self.is_aborted(at, &later.entry)
        };
        let is_dropped = self.is_aborted(offset, &written.entry) && written.warps_when_cleanable.is_some();
        let expired =
            written.entry.value.is_none() && written.warps_when_cleanable.is_some_and(|then| then < self.warps);
        written.excused || expired || is_dropped || self.written.range(offset + 1..).any(supersedes)
    }
}
