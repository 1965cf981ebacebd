use std::path::{Path, PathBuf};

use bytes::Bytes;
use tercet_host::Disk;
use tercet_host::disk::Open;
use tercet_host::memory::{EPOCH_MS, MemoryDisk, World};
use tercet_ids::{ProducerEpoch, ProducerId, Uuid};
use tercet_records::{Batches, Builder, NewRecord};

use super::*;
use crate::{AppendError, files};

/// A log on a disk of its own.
pub(crate) struct Bench {
    pub disk: Arc<MemoryDisk>,
    pub log: Log,
}

/// A batch of 100 bytes.
pub(crate) fn batch(timestamp: i64) -> Bytes {
    finish(Builder::new(), timestamp)
}

fn finish(mut builder: Builder, timestamp: i64) -> Bytes {
    builder.push(NewRecord { timestamp, value: Some(&[b'x'; 32]), ..NewRecord::default() });
    builder.finish().into_bytes()
}

impl Bench {
    /// With segments of four such batches.
    pub fn new(change: impl FnOnce(&mut TopicSettings)) -> Self {
        let mut settings = TopicSettings { segment_bytes: 400, ..TopicSettings::default() };
        change(&mut settings);
        let world = World::new(1);
        let disk = world.disk();
        disk.create_dir_synced(Path::new("/data")).unwrap();
        let log = open(&world.host("broker", disk.clone()), settings.into(), Checkpointed::default()).unwrap();
        Self { disk, log }
    }

    pub fn append(&mut self, count: i64, epoch: i32) {
        for _ in 0..count {
            self.log.append_as_leader(batch(EPOCH_MS + self.log.log_end().0), LeaderEpoch(epoch)).unwrap();
        }
    }

    pub fn reopen(&mut self, checkpointed: Checkpointed) {
        self.log = open(&self.log.host.clone(), self.log.settings.clone(), checkpointed).unwrap();
    }

    pub fn restart_cleanly(&mut self) {
        self.log.close().unwrap();
        self.reopen(Checkpointed { clean_shutdown: true, ..Checkpointed::default() });
    }

    pub fn sizes(&self) -> Vec<(i64, u64)> {
        self.log.segments().map(|segment| (segment.base_offset.0, segment.bytes)).collect()
    }

    pub fn path(&self, base: i64, suffix: &str) -> PathBuf {
        self.log.dir.path.join(files::name(Offset(base), suffix))
    }

    fn content(&self, name: &str) -> Bytes {
        self.disk.read(&self.log.dir.path.join(name), 1 << 20).unwrap()
    }

    pub fn scribble(&self, base: i64, suffix: &str, position: u64, bytes: &[u8]) {
        self.disk.open(&self.path(base, suffix), Open::Write).unwrap().write_at(position, bytes).unwrap();
    }

    fn offsets_read(&mut self, offset: i64, below: i64, max_bytes: usize, at_least_one: bool) -> Vec<i64> {
        let bytes = self.log.read(Offset(offset), Offset(below), max_bytes, at_least_one).unwrap();
        Batches::new(bytes).map(|batch| batch.header().base_offset.0).collect()
    }
}

pub(crate) fn open(host: &Host, settings: Arc<TopicSettings>, checkpointed: Checkpointed) -> Result<Log, LogError> {
    Log::open(host, Path::new("/data"), &TopicPartition::new("t", 0), Uuid([1; 16]), settings, checkpointed)
}

#[test]
fn a_new_log_has_kafkas_files() {
    let bench = Bench::new(|_| {});
    let zero = "00000000000000000000";
    let names = [".index", ".log", ".timeindex"].map(|suffix| format!("{zero}{suffix}"));
    assert_eq!(bench.log.dir.list().unwrap()[..3], names);
    assert_eq!(names.map(|name| bench.log.dir.file(&name).size().unwrap().unwrap()), [10_485_760, 0, 10_485_756]);
    assert_eq!(bench.content("partition.metadata"), "version: 0\ntopic_id: AQEBAQEBAQEBAQEBAQEBAQ");
    assert_eq!(bench.content("leader-epoch-checkpoint"), "");
}

#[test]
fn an_exact_fit_stays_and_the_next_batch_rolls() {
    let mut bench = Bench::new(|_| {});
    bench.append(9, 0);
    assert_eq!(bench.sizes(), [(0, 400), (4, 400), (8, 100)]);
    let flushed = bench.log.take_flush().unwrap().run().unwrap();
    bench.log.flushed(flushed).unwrap();
    assert_eq!(bench.log.recovery_point(), Offset(8));
    assert_eq!(bench.content("00000000000000000004.snapshot")[..], [0, 1, 0x48, 0x67, 0x4b, 0xc7, 0, 0, 0, 0]);
    assert_eq!(bench.content("00000000000000000000.timeindex").len(), 12);
    assert!(bench.log.take_flush().is_none());
}

#[test]
fn age_is_measured_between_timestamps() {
    let mut bench = Bench::new(|settings| settings.segment_ms = 500);
    for timestamp in [1000, 1500, 1501] {
        bench.log.append_as_leader(batch(timestamp), LeaderEpoch(0)).unwrap();
    }
    assert_eq!(bench.sizes(), [(0, 200), (2, 100)]);
}

#[test]
fn a_full_index_rolls() {
    let mut bench =
        Bench::new(|it| (it.segment_bytes, it.segment_index_bytes, it.index_interval_bytes) = (9999, 48, 0));
    bench.append(5, 0);
    assert_eq!(bench.sizes(), [(0, 400), (4, 100)]);
}

#[test]
fn index_entries_follow_kafkas_rule() {
    let mut bench = Bench::new(|it| (it.segment_bytes, it.index_interval_bytes) = (9999, 200));
    bench.append(8, 0);
    bench.log.close().unwrap();
    assert_eq!(bench.content("00000000000000000000.index")[..], [0, 0, 0, 3, 0, 0, 1, 44, 0, 0, 0, 6, 0, 0, 2, 88]);
}

#[test]
fn reads_stop_at_the_bound_the_limit_and_the_segment() {
    let mut bench = Bench::new(|_| {});
    bench.append(9, 0);
    for _restart in 0..2 {
        assert_eq!(bench.offsets_read(1, 9, 9999, true), [1, 2, 3]);
        assert_eq!(bench.offsets_read(4, 6, 9999, true), [4, 5]);
        assert_eq!(bench.offsets_read(4, 9, 250, false), [4, 5]);
        assert_eq!(bench.offsets_read(4, 9, 1, true), [4]);
        assert!(bench.offsets_read(4, 9, 99, false).is_empty() && bench.offsets_read(7, 6, 999, true).is_empty());
        assert!(bench.log.read(Offset(10), Offset(10), 1, true).is_err());
        assert_eq!(bench.log.offset_for_timestamp(EPOCH_MS + 5).unwrap().unwrap().offset, Offset(5));
        assert_eq!(bench.log.offset_of_max_timestamp().unwrap().unwrap().offset, Offset(8));
        bench.restart_cleanly();
        assert_eq!(bench.log.take_notices(), []);
    }
}

#[test]
fn a_torn_tail_is_cut_with_all_after_it() {
    let mut bench = Bench::new(|_| {});
    bench.append(5, 0);
    bench.append(4, 2);
    bench.scribble(4, ".log", 190, b"?");
    bench.reopen(Checkpointed::default());
    assert_eq!((bench.sizes(), bench.log.latest_epoch()), (vec![(0, 400), (4, 100)], Some(LeaderEpoch(0))));
    let Notice::Repaired { cause } = &bench.log.take_notices()[0] else { panic!("no repair was reported") };
    assert!(cause.contains("00000000000000000004.log is damaged at byte 100"), "{cause}");
}

#[test]
fn a_segment_that_lost_whole_batches_leaves_no_hole() {
    let mut bench = Bench::new(|_| {});
    bench.append(9, 0);
    bench.disk.open(&bench.path(0, ".log"), Open::Write).unwrap().set_size(200).unwrap();
    bench.reopen(Checkpointed { recovery_point: Offset(8), ..Checkpointed::default() });
    assert_eq!(bench.sizes(), [(0, 200)]);
}

#[test]
fn a_false_index_is_rebuilt_and_skips_nothing() {
    let mut bench = Bench::new(|it| (it.segment_bytes, it.index_interval_bytes) = (9999, 200));
    bench.append(12, 0);
    bench.restart_cleanly();
    bench.scribble(0, ".index", 4, &500_u32.to_be_bytes());
    assert_eq!(bench.offsets_read(3, 5, 999, true), [3, 4]);
    assert!(matches!(bench.log.take_notices()[..], [Notice::Repaired { .. }]));
}

#[test]
fn truncation_takes_epochs_and_producer_state_with_it() {
    let mut bench = Bench::new(|_| {});
    let numbered = |sequence| finish(Builder::new().producer(ProducerId(7), ProducerEpoch(0), sequence), EPOCH_MS);
    for sequence in 0..9 {
        bench.log.append_as_leader(numbered(sequence), LeaderEpoch(sequence / 3)).unwrap();
    }
    assert_eq!(bench.content("leader-epoch-checkpoint"), "0\n3\n0 0\n1 3\n2 6\n");
    bench.log.truncate_to(Offset(6)).unwrap();
    assert_eq!(bench.sizes(), [(0, 400), (4, 200)]);
    assert_eq!(bench.content("leader-epoch-checkpoint"), "0\n2\n0 0\n1 3\n");
    for _restart in 0..2 {
        assert_eq!(bench.log.append_as_leader(numbered(5), LeaderEpoch(3)).unwrap().base_offset, Offset(5));
        let skipped = bench.log.append_as_leader(numbered(7), LeaderEpoch(3));
        assert!(matches!(skipped, Err(AppendError::OutOfOrderSequence { expected: 6, .. })));
        bench.reopen(Checkpointed::default());
    }
}

#[test]
fn a_follower_that_catches_up_late_gets_the_leaders_segments() {
    let (mut leader, mut follower) = (Bench::new(|_| {}), Bench::new(|_| {}));
    leader.append(9, 1);
    while follower.log.log_end() < Offset(9) {
        let fetched = leader.log.read(follower.log.log_end(), Offset(9), 9999, true).unwrap();
        follower.log.append_as_follower(fetched, LeaderEpoch(1)).unwrap();
    }
    assert_eq!(follower.sizes(), leader.sizes());
    for name in ["00000000000000000004.log", "00000000000000000004.timeindex", "leader-epoch-checkpoint"] {
        assert_eq!(follower.content(name), leader.content(name));
    }
}

#[test]
fn retention_bytes_is_the_least_that_stays() {
    for (limit, first_base) in [(501, 0), (500, 4), (101, 4), (100, 8), (0, 9)] {
        let mut bench = Bench::new(|settings| settings.retention_bytes = limit);
        bench.append(9, 0);
        bench.log.set_high_watermark(Offset(9));
        bench.log.retain(&|_| ()).unwrap();
        assert_eq!([bench.sizes()[0].0, bench.log.log_start().0, bench.log.log_end().0], [first_base, first_base, 9]);
    }
}

#[test]
fn the_log_start_never_takes_the_active_segment() {
    let mut bench = Bench::new(|_| {});
    bench.append(6, 0);
    bench.log.set_high_watermark(Offset(6));
    bench.log.raise_log_start(Offset(6)).unwrap();
    bench.log.retain(&|_| ()).unwrap();
    let cause = "all its offsets are below the log start, 6".to_owned();
    assert_eq!(bench.log.take_notices().pop(), Some(Notice::Deleted { base_offset: Offset(0), bytes: 400, cause }));
    assert_eq!(bench.sizes(), [(4, 200)]);
}

#[test]
fn a_log_with_nothing_new_is_made_and_closed_without_syncing() {
    let mut bench = Bench::new(|_| {});
    bench.log.start_epoch(LeaderEpoch(0));
    bench.log.save_epochs().unwrap();
    assert!(bench.log.take_flush().is_none());
    bench.log.close().unwrap();
    bench.disk.power_cut(|_| 0);
    assert!(!bench.disk.exists(&bench.log.dir.path).unwrap());

    bench.reopen(Checkpointed::default());
    bench.append(6, 0);
    bench.restart_cleanly();
    // A sync would make this last.
    bench.scribble(4, ".log", 190, b"?");
    bench.log.close().unwrap();
    bench.disk.power_cut(|_| 0);
    bench.reopen(Checkpointed::default());
    assert_eq!(bench.sizes(), [(0, 400), (4, 200)]);
}
