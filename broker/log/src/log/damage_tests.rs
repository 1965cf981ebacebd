//! Damage that no CRC shows.

use tercet_host::memory::EPOCH_MS;
use tercet_ids::Offset;
use tercet_records::{Batches, Builder, NewRecord};

use super::Notice;
use super::tests::{Bench, batch};

/// Fetches as a follower does, until the log's end or an error.
fn follow(bench: &mut Bench, from: i64, max_bytes: usize) -> (Vec<i64>, String) {
    let (mut seen, mut offset) = (Vec::new(), Offset(from));
    while offset < bench.log.log_end() {
        let bytes = match bench.log.read(offset, bench.log.log_end(), max_bytes, true) {
            Ok(bytes) => bytes,
            Err(error) => return (seen, error.to_string()),
        };
        assert!(!bytes.is_empty(), "a fetch at {offset} would wait for ever");
        for batch in Batches::new(bytes) {
            seen.push(batch.header().base_offset.0);
            offset = batch.header().next_offset();
        }
    }
    (seen, String::new())
}

#[test]
fn a_read_stops_at_any_flipped_bit_of_an_offset_or_epoch_and_says_so_once() {
    let bits = (0..8).chain([8, 9, 13, 14, 15]).flat_map(|byte| (0..8).map(move |bit| (byte, 1_u8 << bit)));
    for (byte, mask) in bits {
        for (victim, max_bytes) in [(0, 999), (1, 999), (1, 1), (2, 250), (3, 999), (4, 1), (6, 999)] {
            let mut bench = Bench::new(|_| {});
            bench.append(7, 2);
            let (base, start) = (victim / 4 * 4, victim as u64 % 4 * 100);
            let old = bench.log.dir.file_at(Offset(base), ".log").read_at(start + byte, 1).unwrap()[0];
            bench.scribble(base, ".log", start + byte, &[old ^ mask]);
            bench.log.take_notices();
            let place = format!("{base:020}.log is damaged at byte {start}:");
            for from in [victim, 0] {
                let (seen, error) = follow(&mut bench, from, max_bytes);
                assert!(seen.iter().copied().eq(from..victim), "byte {byte} of {victim} ^ {mask}: {seen:?}");
                assert!(error.contains(&place), "byte {byte} of {victim} ^ {mask}: {error}");
            }
            assert!(matches!(bench.log.take_notices()[..], [Notice::Damaged { .. }]));
            assert!(bench.notes().contains(&place));
        }
    }
}

#[test]
fn a_false_offset_skips_nothing_after_a_restart_either() {
    for (victim, false_offset) in [(3, 7), (1, 3), (2, 0), (3, 1)] {
        let mut bench = Bench::new(|_| {});
        bench.append(10, 0);
        bench.scribble(0, ".log", victim as u64 * 100 + 7, &[false_offset]);
        bench.restart_cleanly();
        let (seen, error) = follow(&mut bench, victim, 999);
        assert!(seen.is_empty() && error.contains(&format!("at byte {victim}00")), "{seen:?} {error}");
        assert_eq!(follow(&mut bench, 4, 999).0, [4, 5, 6, 7, 8, 9]);
    }
}

#[test]
fn a_time_index_that_lost_its_end_hides_no_record() {
    for (sealed, by_retention) in [(true, true), (true, false), (false, true)] {
        let mut bench =
            Bench::new(|it| (it.segment_bytes, it.index_interval_bytes, it.retention_ms) = (999, 1, 600_000));
        for age_ms in [3_000_000, 2_900_000, 0, 2_800_000, 2_700_000] {
            bench.commit(batch(EPOCH_MS - age_ms));
        }
        if sealed {
            bench.log.roll("test").unwrap();
        }
        bench.log.close().unwrap();
        bench.log.dir.file_at(Offset(0), ".timeindex").set_size(12).unwrap();
        bench.reopen(crate::Checkpointed { clean_shutdown: true, high_watermark: Offset(5), ..Default::default() });
        if by_retention {
            bench.log.retain(&|_| ()).unwrap();
        }
        assert_eq!(bench.log.offset_for_timestamp(EPOCH_MS - 60_000).unwrap().unwrap().offset, Offset(2));
        assert!(matches!(bench.log.take_notices()[..], [Notice::Repaired { .. }]));
    }
}

#[test]
fn batches_left_in_the_file_are_those_that_a_read_gives_whatever_the_damage() {
    let mut in_file = 0;
    for (scribbled_at, cut_to) in [(None, None), (Some(5), None), (Some(200), None), (None, Some(150_000))] {
        let mut bench = Bench::new(|it| it.segment_bytes = 400_000);
        for size in [70_000, 9000, 1, 20_000].into_iter().chain([100; 300]).chain([50_000; 9]) {
            let mut builder = Builder::new();
            builder.push(NewRecord { timestamp: EPOCH_MS, value: Some(&vec![7; size]), ..NewRecord::default() });
            bench.commit(builder.finish().into_bytes());
        }
        if let Some((_, position)) = scribbled_at.and_then(|offset| bench.log.place_of(Offset(offset))) {
            bench.scribble(0, ".log", position, &[1]);
        }
        if let Some(size) = cut_to {
            bench.log.dir.file_at(Offset(0), ".log").set_size(size).unwrap();
        }
        for (offset, below) in [(0, 313), (1, 4), (3, 306), (5, 313), (290, 313), (304, 313), (310, 312)] {
            for (max_bytes, at_least_one) in [(1, true), (40_000, false), (40_000, true), (1 << 20, true)] {
                let (offset, below) = (Offset(offset), Offset(below));
                let read = bench.log.read(offset, below, max_bytes, at_least_one).map_err(|it| it.to_string());
                let located = bench.log.locate(offset, below, max_bytes, at_least_one).map(|span| {
                    in_file += usize::from(span.extent.bytes_in_memory() < span.extent.size());
                    let bytes = span.extent.into_bytes().unwrap();
                    assert_eq!(
                        span.next_offset,
                        Batches::new(bytes.clone()).last().map(|it| it.header().next_offset())
                    );
                    bytes
                });
                assert!(located.map_err(|it| it.to_string()) == read, "{offset} to {below}, in {max_bytes} bytes");
            }
        }
    }
    assert!(in_file > 20, "{in_file}");
}
