use std::sync::Arc;

use bytes::Bytes;
use tercet_host::memory::EPOCH_MS;
use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Warp};
use tercet_records::{Batch, Batches, Builder, Codec, NewRecord};
use tercet_settings::{CleanupPolicy, TopicSettings};

use crate::log::tests::{Bench, batch};
use crate::{Checkpointed, Cleaned, Log, LogError, Pass, Step, Summary};

pub(crate) const DAY_MS: i64 = 86_400_000;

/// A letter is a key with a value, and its capital a tombstone. One value makes a batch of 100 bytes.
fn keyed(mut builder: Builder, keys: &str, timestamp: i64) -> Bytes {
    for key in keys.bytes() {
        let value = key.is_ascii_lowercase().then_some(&[b'x'; 31][..]);
        builder.push(NewRecord { timestamp, key: Some(&[key.to_ascii_lowercase()]), value, headers: &[] });
    }
    builder.finish().into_bytes()
}

pub(crate) fn compact(log: &mut Log, map_bytes: usize) -> Result<Option<Summary>, LogError> {
    let Some(mut pass) = log.begin_cleaning(map_bytes)? else { return Ok(None) };
    loop {
        match pass.step()? {
            Step::Worked { .. } => {}
            Step::Swap(cleaned) => assert!(log.swap_in(cleaned)?),
            Step::Done(summary) => {
                log.finish_cleaning(&summary)?;
                return Ok(Some(summary));
            }
        }
    }
}

pub(crate) fn batches(log: &mut Log) -> Vec<Batch> {
    let (mut all, mut offset) = (Vec::new(), log.log_start());
    loop {
        let read: Vec<_> = Batches::new(log.read(offset, log.log_end(), 1 << 20, true).unwrap()).collect();
        let Some(last) = read.last() else { return all };
        offset = last.header().next_offset();
        all.extend(read);
    }
}

impl Bench {
    pub fn compacted(change: impl FnOnce(&mut TopicSettings)) -> Self {
        Self::new(|settings| {
            settings.cleanup_policy = CleanupPolicy { compact: true, delete: false };
            change(settings);
        })
    }

    pub fn commit(&mut self, sent: Bytes) {
        self.log.append_as_leader(sent, LeaderEpoch(0)).unwrap();
        self.log.set_high_watermark(self.log.log_end());
    }

    /// A batch for each letter.
    pub fn write(&mut self, keys: &str) {
        keys.chars().for_each(|key| self.commit(keyed(Builder::new(), &key.to_string(), EPOCH_MS)));
    }

    pub fn compact(&mut self) -> Summary {
        compact(&mut self.log, 1 << 20).unwrap().unwrap()
    }

    pub fn warp(&mut self, at_ms: i64, by_ms: i64) {
        Arc::make_mut(&mut self.log.warps).0.push(Warp { at_ms, by_ms });
    }

    pub fn set(&mut self, change: impl FnOnce(&mut TopicSettings)) {
        change(Arc::make_mut(&mut self.log.settings));
    }

    /// Each record as its letter and offset, with `-` for no key.
    fn survivors(&mut self) -> String {
        let mut words = Vec::new();
        for batch in batches(&mut self.log) {
            assert!(batch.crc_is_valid());
            for record in batch.records(1 << 20).unwrap().iter().map(Result::unwrap) {
                let key = record.key.map_or('-', |key| key[0] as char);
                let key = if record.value.is_some() { key } else { key.to_ascii_uppercase() };
                words.push(format!("{key}{}", record.offset));
            }
        }
        words.join(" ")
    }

    fn has_staged_files(&self) -> bool {
        self.log.dir.list().unwrap().iter().any(|name| name.ends_with(".cleaned") || name.ends_with(".swap"))
    }

    fn run_to_first_swap(&mut self) -> (Pass, Cleaned) {
        let mut pass = self.log.begin_cleaning(1 << 20).unwrap().unwrap();
        loop {
            if let Step::Swap(cleaned) = pass.step().unwrap() {
                return (pass, cleaned);
            }
        }
    }
}

#[test]
fn the_latest_sealed_record_of_each_key_stays_and_small_segments_merge() {
    let mut bench = Bench::compacted(|_| {});
    bench.write("ababababa");
    let summary = bench.compact();
    assert_eq!((summary.segments_cleaned, summary.records_removed, summary.bytes_written), (2, 6, 200));
    assert_eq!((bench.survivors(), bench.sizes()), ("a6 b7 a8".into(), vec![(0, 0), (4, 200), (8, 100)]));
    bench.compact();
    assert_eq!((bench.sizes(), bench.log.first_dirty_offset()), (vec![(0, 200), (8, 100)], Some(Offset(8))));
    bench.disk.power_cut(|_| 0);
    bench.reopen(Checkpointed::default());
    assert!(bench.survivors().starts_with("a6 b7"));
}

#[test]
fn a_pass_is_due_above_the_ratio_or_past_the_maximum_lag() {
    let mut bench = Bench::compacted(|_| {});
    bench.write("abcde");
    assert!(bench.log.dirtiness().due);
    bench.compact();
    bench.write("fghi");
    assert_eq!((bench.log.dirtiness().ratio(), bench.log.dirtiness().due), (0.5, false));
    bench.set(|settings| settings.max_compaction_lag_ms = DAY_MS);
    assert!(!bench.log.dirtiness().due);
    bench.warp(EPOCH_MS, 2 * DAY_MS);
    assert!(bench.log.dirtiness().due);
}

#[tokio::test(start_paused = true)]
async fn young_and_uncommitted_segments_neither_go_nor_supersede() {
    let mut bench = Bench::compacted(|settings| settings.min_compaction_lag_ms = DAY_MS);
    bench.write("aaabbbbbc");
    assert!(bench.log.begin_cleaning(1 << 20).unwrap().is_none());
    bench.warp(EPOCH_MS, DAY_MS);
    bench.log.set_high_watermark(Offset(7));
    bench.compact();
    assert_eq!(bench.survivors(), "a2 b3 b4 b5 b6 b7 c8");
}

#[tokio::test(start_paused = true)]
async fn a_tombstone_is_aged_only_by_warps_after_the_pass_that_dated_it() {
    let mut bench = Bench::compacted(|_| {});
    bench.write("abAbc");
    bench.warp(EPOCH_MS, 7 * DAY_MS);
    for retention_ms in [DAY_MS, DAY_MS, 9 * DAY_MS, 1] {
        bench.set(|settings| settings.delete_retention_ms = retention_ms);
        bench.compact();
        assert_eq!(bench.survivors(), "A2 b3 c4");
    }
    bench.warp(EPOCH_MS + DAY_MS / 2, 2 * DAY_MS);
    bench.compact();
    assert_eq!(bench.survivors(), "b3 c4");
}

#[test]
fn a_checkpoint_that_is_too_high_cannot_bring_a_deleted_value_back() {
    let mut bench = Bench::compacted(|settings| settings.delete_retention_ms = 0);
    bench.write("abAcd");
    bench.reopen(Checkpointed { first_dirty: Some(Offset(4)), high_watermark: Offset(5), ..Checkpointed::default() });
    for _ in 0..3 {
        bench.compact();
    }
    assert_eq!(bench.survivors(), "b1 c3 d4");
}

#[test]
fn a_rebuilt_batch_keeps_its_codec_offsets_and_producer() {
    for codec in Codec::ALL {
        let mut bench = Bench::compacted(|_| {});
        let builder = |id| Builder::new().compression(codec).producer(ProducerId(id), ProducerEpoch(2), 0);
        bench.commit(keyed(builder(1), "c", EPOCH_MS));
        bench.commit(keyed(builder(2), "abca", EPOCH_MS));
        bench.write("a");
        bench.log.roll("test").unwrap();
        bench.compact();
        assert_eq!(bench.survivors(), "b2 c3 a5");
        let [bare, rebuilt] = [0, 1].map(|index| *batches(&mut bench.log)[index].header());
        assert_eq!((bare.size(), bare.producer_id, bare.max_timestamp), (61, Some(ProducerId(1)), EPOCH_MS));
        assert_eq!((rebuilt.attributes.codec(), rebuilt.last_sequence(), rebuilt.last_offset().0), (Some(codec), 3, 4));
    }
}

#[test]
fn keys_that_do_not_fit_take_more_passes() {
    let mut bench = Bench::compacted(|_| {});
    bench.write("abcdefabcdefz");
    let mut passes = 0;
    while bench.log.dirtiness().due {
        compact(&mut bench.log, 3 * 24).unwrap();
        passes += 1;
    }
    assert_eq!((passes, bench.survivors().as_str()), (6, "a6 b7 c8 d9 e10 f11 z12"));
}

#[test]
fn keyless_records_stay_only_if_lenient() {
    for (lenient, left) in [(true, "-0 a2 b3 c4"), (false, "a2 b3 c4")] {
        let mut bench = Bench::compacted(|settings| settings.lenient = true);
        bench.commit(batch(EPOCH_MS));
        bench.write("aabc");
        bench.set(|settings| settings.lenient = lenient);
        bench.compact();
        assert_eq!(bench.survivors(), left);
    }
}

#[test]
fn damage_stops_a_pass_and_is_named() {
    for (position, fault) in [(190, "CRC"), (107, "offsets 63 to 63")] {
        let mut bench = Bench::compacted(|_| {});
        bench.write("aaaaa");
        bench.scribble(0, ".log", position, b"?");
        let error = compact(&mut bench.log, 1 << 20).unwrap_err().to_string();
        assert!(error.contains("00000000000000000000.log is damaged at byte 100") && error.contains(fault), "{error}");
        assert!(!bench.has_staged_files() && !bench.log.is_cleaning());
    }
}

#[test]
fn a_pass_excludes_others_and_yields_to_truncation() {
    let mut bench = Bench::compacted(|it| (it.cleanup_policy.delete, it.retention_bytes) = (true, 0));
    bench.write("aaaaaaaaa");
    let (mut pass, cleaned) = bench.run_to_first_swap();
    bench.log.retain(&|_| ()).unwrap();
    assert!(bench.log.begin_cleaning(1 << 20).unwrap().is_none() && bench.sizes().len() == 3);
    bench.log.truncate_to(Offset(2)).unwrap();
    assert!(!bench.log.swap_in(cleaned).unwrap());
    let Step::Done(summary) = pass.step().unwrap() else { panic!("the pass went on") };
    assert!(!bench.log.finish_cleaning(&summary).unwrap());
    assert_eq!((bench.survivors().as_str(), bench.log.first_dirty_offset()), ("a0 a1", None));
    assert!(!bench.has_staged_files());
}

#[test]
fn a_copy_that_is_dropped_ends_its_pass() {
    let mut bench = Bench::compacted(|_| {});
    bench.write("aaaaaaaaa");
    let (mut pass, _) = bench.run_to_first_swap();
    assert!(matches!(pass.step().unwrap(), Step::Done(_)) && !bench.has_staged_files());
}

impl Bench {
    /// As a broker restarts it: with its checkpoints, and then its warps.
    fn restart_with_warps(&mut self) {
        let (warps, high_watermark, first_dirty) =
            (self.log.warps.clone(), self.log.log_end(), self.log.first_dirty_offset());
        self.reopen(Checkpointed { high_watermark, first_dirty, ..Checkpointed::default() });
        self.log.set_warps(warps);
    }

    pub fn notes(&self) -> String {
        self.log.explain(&self.log.settings).notes.join("\n")
    }
}

#[tokio::test(start_paused = true)]
async fn no_restart_or_setting_lets_an_earlier_warp_age_a_tombstone() {
    for (retention_ms, forgets) in [(2 * DAY_MS, false), (1, false), (2 * DAY_MS, true), (1, true), (DAY_MS, true)] {
        let mut bench = Bench::compacted(|_| {});
        bench.write("abAbc");
        bench.warp(EPOCH_MS, 2 * DAY_MS);
        bench.compact();
        if forgets {
            bench.log.dir.file(crate::files::CLEANER_MEMORY).overwrite(b"7\n").unwrap();
        }
        bench.restart_with_warps();
        assert_eq!(bench.notes().contains("kept 1 tombstone"), !forgets);
        bench.set(|settings| settings.delete_retention_ms = retention_ms);
        tokio::time::advance(std::time::Duration::from_secs(1)).await;
        bench.compact();
        assert_eq!(bench.survivors(), "A2 b3 c4");

        bench.warp(EPOCH_MS + 1500, DAY_MS);
        tokio::time::advance(std::time::Duration::from_secs(1)).await;
        bench.restart_with_warps();
        assert_eq!((bench.compact().tombstones_expired, bench.survivors().as_str()), (1, "b3 c4"));
    }
}

#[test]
fn settings_that_spare_more_end_a_pass() {
    type Change = fn(&mut TopicSettings);
    let changes: [(Change, bool); 3] = [
        (|it| it.cleanup_policy.compact = false, false),
        (|it| it.min_compaction_lag_ms = DAY_MS, false),
        (|it| it.retention_ms = 1, true),
    ];
    for (change, goes_on) in changes {
        let mut bench = Bench::compacted(|_| {});
        bench.write("aaaaa");
        let (pass, cleaned) = bench.run_to_first_swap();
        let mut settings = (*bench.log.settings).clone();
        change(&mut settings);
        bench.log.set_settings(settings.into());
        assert_eq!([!pass.is_revoked(), bench.log.swap_in(cleaned).unwrap()], [goes_on; 2]);
    }
}

#[test]
fn an_unfinished_pass_is_remembered_and_is_the_cause_of_the_next() {
    let mut bench = Bench::compacted(|settings| settings.min_cleanable_dirty_ratio = 1.0);
    bench.write("abcdefabcdefz");
    assert_eq!(bench.log.reason_to_clean(), None);
    compact(&mut bench.log, 3 * 24).unwrap();
    bench.restart_with_warps();
    assert_eq!(bench.log.reason_to_clean().unwrap(), "the last pass did not get through all the keys");
}

#[test]
fn the_loss_of_keyless_records_is_foretold_and_counted() {
    let mut bench = Bench::new(|_| {});
    (0..5).for_each(|_| bench.commit(batch(EPOCH_MS)));
    let mut settings = (*bench.log.settings).clone();
    (settings.cleanup_policy.compact, settings.max_compaction_lag_ms) = (true, DAY_MS);
    let notes = bench.log.explain(&settings).notes.join("\n");
    assert!(
        notes.contains("has no key") && notes.contains("never compacted, whatever max.compaction.lag.ms"),
        "{notes}"
    );
    bench.log.set_settings(settings.into());
    assert_eq!(bench.compact().keyless_removed, 4);
}

#[test]
fn a_failure_lasts_as_long_as_its_segment() {
    let mut bench = Bench::compacted(|settings| settings.cleanup_policy.delete = true);
    bench.write("aaaaa");
    bench.scribble(0, ".log", 190, b"?");
    let error = compact(&mut bench.log, 1 << 20).unwrap_err();
    assert_eq!([bench.log.cleaning_failed(&error), bench.log.cleaning_failed(&error)], [true, false]);
    let notes = bench.notes();
    assert!(notes.contains("given this log up") && !notes.contains("is due") && !notes.contains("tercet compact"));
    bench.log.raise_log_start(Offset(4)).unwrap();
    bench.log.retain(&|_| ()).unwrap();
    assert_eq!(bench.log.cleaning_failure(), None);
}

#[test]
fn after_a_failed_swap_the_log_serves_nothing_until_it_is_opened_again() {
    for changes in 0.. {
        let mut bench = Bench::compacted(|_| {});
        bench.write("aaabc");
        let (_pass, cleaned) = bench.run_to_first_swap();
        bench.disk.fail_after(changes);
        if bench.log.swap_in(cleaned).is_ok() {
            return assert!(changes > 0);
        }
        bench.disk.restore_power();
        assert!(bench.log.read(Offset(0), Offset(5), 999, true).is_err());
        assert!(bench.log.retain(&|_| ()).is_err() && bench.log.close().is_err());
        bench.reopen(Checkpointed::default());
        assert!(bench.survivors().ends_with("a2 b3 c4"));
    }
}
