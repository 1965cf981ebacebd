//! What a crash or a damaged file may not take from a log, and what opening it must then report.

use tercet_host::Disk;
use tercet_host::memory::EPOCH_MS;
use tercet_ids::Offset;
use tercet_records::{Builder, NewRecord};

use super::Notice;
use super::tests::{Bench, open};
use crate::Checkpointed;
use crate::cleaner::tests::batches;
use crate::files::{CLEANER_MEMORY, CUTTING, LEADER_EPOCHS, PARTITION_METADATA};

const CLEAN: Checkpointed = Checkpointed {
    clean_shutdown: true,
    recovery_point: Offset(0),
    high_watermark: Offset(0),
    log_start: Offset(0),
    first_dirty: None,
};

#[test]
fn a_crash_at_any_step_of_a_truncation_keeps_all_below_its_target() {
    // With the larger records, the cut falls beyond the first 2 MiB.
    for (record_bytes, spared) in [10, 500_000].into_iter().flat_map(|it| [None, Some(0), Some(1)].map(|by| (it, by))) {
        for changes in 0.. {
            let mut bench = Bench::new(|it| it.segment_bytes = 1 << 30);
            for _ in 0..8 {
                let mut builder = Builder::new();
                let value = vec![7; record_bytes];
                builder.push(NewRecord { timestamp: EPOCH_MS, value: Some(&value), ..NewRecord::default() });
                bench.commit(builder.finish().into_bytes());
            }
            bench.log.flush_now().unwrap();
            bench.disk.fail_after(changes);
            let finished = bench.log.truncate_to(Offset(6)).is_ok();
            match spared {
                Some(spared) => bench.disk.power_cut(|_| spared),
                None => bench.disk.restore_power(),
            }
            bench.reopen(Checkpointed::default());
            let left = batches(&mut bench.log).len();
            assert!(left == 6 || (left == 8 && !finished), "{left} are left after {changes} changes, {spared:?}");

            // The cut is not made a second time.
            bench.append(3, 1);
            bench.reopen(Checkpointed::default());
            assert_eq!(batches(&mut bench.log).len(), left + 3);
            if finished {
                break;
            }
        }
    }
}

#[test]
fn an_empty_note_of_a_cut_is_removed_and_one_of_a_later_version_is_refused() {
    let mut bench = Bench::new(|_| {});
    bench.append(3, 0);
    let note = bench.log.dir.file(CUTTING);
    note.overwrite(&[]).unwrap();
    bench.reopen(Checkpointed::default());
    assert_eq!((bench.log.log_end(), note.size().unwrap()), (Offset(3), None));

    let later = [&crc32c::crc32c(&[0, 2]).to_be_bytes()[..], &[0, 2]].concat();
    note.overwrite(&later).unwrap();
    let refusal = open(&bench.log.host, bench.log.settings.clone(), Checkpointed::default()).err().unwrap();
    assert!(refusal.to_string().contains("is of version 2"), "{refusal}");
    assert_eq!(note.read_whole().unwrap().unwrap(), later);
}

#[test]
fn records_of_no_known_topic_are_never_opened_as_a_topics() {
    let mut bench = Bench::new(|_| {});
    bench.append(3, 0);
    bench.log.dir.file(PARTITION_METADATA).overwrite(b"version: 0\nto").unwrap();
    let refusal = open(&bench.log.host, bench.log.settings.clone(), Checkpointed::default()).err().unwrap();
    assert!(refusal.to_string().contains("names no topic"), "{refusal}");
    assert_eq!(bench.disk.stat(&bench.path(0, ".log")).unwrap().unwrap().size, 300);
}

#[test]
fn an_empty_log_of_no_known_topic_passes_on_neither_its_offsets_nor_its_producers() {
    let mut bench = Bench::new(|it| it.retention_bytes = 0);
    let mut builder = Builder::new().producer(tercet_ids::ProducerId(7), tercet_ids::ProducerEpoch(0), 0);
    builder.push(NewRecord { timestamp: EPOCH_MS, ..NewRecord::default() });
    bench.commit(builder.finish().into_bytes());
    bench.log.retain(&|_| ()).unwrap();
    bench.log.close().unwrap();
    bench.log.dir.file(PARTITION_METADATA).remove().unwrap();
    bench.reopen(CLEAN);
    assert_eq!((bench.log.log_end(), bench.log.latest_epoch()), (Offset(0), None));
    assert_eq!(bench.log.producers().iter().count(), 0);
}

#[test]
fn opening_a_log_reports_whatever_damage_it_meets() {
    type Damage = fn(&Bench);
    let cases: [(Damage, &str); 6] = [
        (|it| it.scribble(10, ".snapshot", 3, b"?"), "10.snapshot was damaged"),
        (|it| it.log.dir.file(LEADER_EPOCHS).overwrite(b"0\n2\n0 0\n").unwrap(), "it promises 2 entries"),
        (|it| it.log.dir.file(LEADER_EPOCHS).remove().unwrap(), "leader-epoch-checkpoint was missing or empty"),
        (|it| it.log.dir.file(CLEANER_MEMORY).overwrite(b"?").unwrap(), "tercet-cleaner-memory cannot be understood"),
        (|it| it.disk.remove_file(&it.path(4, ".log")).unwrap(), "no segment holds offsets 4 to 7"),
        (|it| it.scribble(8, ".log", 0, &[0; 100]), "8.log is damaged at byte 0"),
    ];
    for ((damage, report), preallocate) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let mut bench = Bench::new(|it| it.preallocate = preallocate);
        bench.append(10, 0);
        bench.log.close().unwrap();
        damage(&bench);
        bench.reopen(CLEAN);
        let notices = format!("{:?}", bench.log.take_notices());
        assert!(notices.contains(report), "{report:?} is not in {notices}");
    }
}

#[test]
fn the_zeros_of_a_preallocated_segment_are_no_damage() {
    let mut bench = Bench::new(|it| it.preallocate = true);
    bench.append(6, 0);
    bench.reopen(Checkpointed::default());
    assert_eq!((bench.log.log_end(), bench.log.take_notices()), (Offset(6), Vec::<Notice>::new()));
}

#[test]
fn retention_reports_damage_that_hides_how_young_a_segment_is() {
    let mut bench = Bench::new(|it| (it.index_interval_bytes, it.retention_ms) = (1, 1000));
    for age_ms in [9000, 9500, 9500, 9500, 0] {
        bench.commit(super::tests::batch(EPOCH_MS - age_ms));
    }
    bench.log.close().unwrap();
    bench.scribble(0, ".log", 216, &[9]);
    bench.reopen(Checkpointed { high_watermark: Offset(5), ..CLEAN });
    bench.log.retain(&|_| ()).unwrap();
    let notices = format!("{:?}", bench.log.take_notices());
    assert!(notices.contains("0.log is damaged at byte 200"), "{notices}");
}
