//! Each case is compared with its part of `expected.txt`. Set `SNAPSHOTS=overwrite` to rewrite that, and read the diff.

use tercet_host::memory::{EPOCH_MS, runtime};
use tercet_ids::Offset;

use crate::cleaner::tests::DAY_MS;
use crate::log::tests::{Bench, batch};

const HOUR_MS: i64 = 3_600_000;

fn stamped(mut bench: Bench, ages_ms: &[i64]) -> Bench {
    ages_ms.iter().for_each(|age_ms| bench.commit(batch(EPOCH_MS - age_ms)));
    bench
}

fn with(mut bench: Bench, change: impl FnOnce(&mut Bench)) -> Bench {
    change(&mut bench);
    bench
}

fn cases() -> Vec<(&'static str, Bench)> {
    let hourly = || Bench::new(|it| it.retention_ms = HOUR_MS);
    let cleaned_once = |bench: &mut Bench| {
        bench.write("abAcd");
        bench.compact();
    };
    let mut future = [2 * HOUR_MS; 9];
    future[1] = -HOUR_MS / 2;
    vec![
        ("a new topic", Bench::new(|_| {})),
        ("old records beside new ones", stamped(hourly(), &[5 * HOUR_MS, 60_000])),
        ("a warp", with(stamped(Bench::new(|_| {}), &[0; 5]), |it| it.warp(EPOCH_MS, 8 * DAY_MS))),
        ("a future timestamp", stamped(hourly(), &future)),
        ("seconds", stamped(hourly(), &[EPOCH_MS - EPOCH_MS / 1000])),
        (
            "seconds, deleted",
            with(stamped(hourly(), &[EPOCH_MS - EPOCH_MS / 1000]), |it| it.log.retain(&|_| ()).unwrap()),
        ),
        ("retention.bytes", stamped(Bench::new(|it| (it.retention_bytes, it.retention_ms) = (501, -1)), &[0; 13])),
        ("both limits", stamped(Bench::new(|it| it.retention_bytes = 1 << 20), &[HOUR_MS; 5])),
        ("a stalled follower", with(stamped(hourly(), &[DAY_MS; 5]), |it| it.log.set_high_watermark(Offset(2)))),
        ("deleted records", with(stamped(hourly(), &[0; 7]), |it| it.log.raise_log_start(Offset(5)).unwrap())),
        ("only an active segment", with(Bench::compacted(|it| it.retention_ms = 60_000), |it| it.write("aaa"))),
        ("a first sealed segment", with(Bench::compacted(|_| {}), |it| it.write("aaaaa"))),
        (
            "the dirty ratio and a tombstone",
            with(with(Bench::compacted(|_| {}), cleaned_once), |it| {
                it.log.roll("test").unwrap();
            }),
        ),
        ("the minimum lag", with(Bench::compacted(|it| it.min_compaction_lag_ms = HOUR_MS), |it| it.write("aaaaaaaa"))),
    ]
}

#[test]
fn explanations_read_as_recorded_and_retention_does_what_they_say() {
    let runtime = runtime().unwrap();
    let _paused_clock = runtime.enter();
    let mut text = String::new();
    for (name, mut bench) in cases() {
        let explanation = bench.log.explain(&bench.log.settings);
        text += &format!("# {name}\n");
        text.extend(explanation.segments.iter().map(|it| format!("{}: {}\n", it.base_offset, it.text)));
        text.extend(explanation.notes.iter().map(|note| format!("- {note}\n")));
        text += "\n";
        bench.log.retain(&|_| ()).unwrap();
        for segment in explanation.segments {
            let is_left = bench.sizes().contains(&(segment.base_offset.0, segment.bytes));
            assert_eq!(segment.goes_now, !is_left, "{name}: {segment:?}");
        }
    }
    snapbox::assert_data_eq!(text, snapbox::file!["expected.txt"].raw());
}
