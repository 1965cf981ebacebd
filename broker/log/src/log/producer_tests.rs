//! A producer's last five batches are known as retries, whatever has happened to the log.

use tercet_host::memory::EPOCH_MS;
use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};
use tercet_records::{Builder, NewRecord};

use super::tests::Bench;
use crate::{AppendError, Checkpointed};

/// Sends two records as producer `id`, and returns the first one's offset.
fn send(bench: &mut Bench, id: i64, epoch: i16, sequence: i32) -> Result<i64, AppendError> {
    let mut builder = Builder::new().producer(ProducerId(id), ProducerEpoch(epoch), sequence);
    for _ in 0..2 {
        builder.push(NewRecord { timestamp: EPOCH_MS, value: Some(b"x"), ..NewRecord::default() });
    }
    Ok(bench.log.append_as_leader(builder.finish().into_bytes(), LeaderEpoch(0))?.base_offset.0)
}

fn roll_and_sync(bench: &mut Bench) {
    bench.log.roll("test").unwrap();
    bench.log.flush_now().unwrap();
}

#[test]
fn five_batches_are_remembered_across_any_restart_truncation_or_roll() {
    let upsets: [fn(&mut Bench); 4] = [
        Bench::restart_cleanly,
        |bench| {
            roll_and_sync(bench);
            bench.reopen(Checkpointed::default());
        },
        |bench| {
            roll_and_sync(bench);
            let end = bench.log.log_end();
            bench.append(2, 0);
            bench.log.truncate_to(end).unwrap();
        },
        |bench| (0..2).for_each(|_| bench.restart_cleanly()),
    ];
    for (number, upset) in upsets.into_iter().enumerate() {
        for (upset_after, others, newest_first) in [(7, 0, false), (7, 90, true), (5, 3, false), (3, 1, true)] {
            let (mut bench, mut sent) = (Bench::new(|_| {}), Vec::new());
            for batch in 0..8 {
                sent.push((batch * 2, send(&mut bench, 7, 0, batch * 2).unwrap()));
                send(&mut bench, 8, 0, batch * 2).unwrap();
                bench.append(others, 0);
                if batch == upset_after {
                    upset(&mut bench);
                }
            }
            let (log_end, mut window) = (bench.log.log_end(), sent.split_off(3));
            if newest_first {
                window.reverse();
            }
            for (sequence, offset) in window {
                assert_eq!(send(&mut bench, 7, 0, sequence).unwrap(), offset, "upset {number} after {upset_after}");
            }
            for sequence in [4, 13, 18] {
                let refused = send(&mut bench, 7, 0, sequence);
                assert!(matches!(refused, Err(AppendError::OutOfOrderSequence { expected: 16, .. })), "{refused:?}");
            }
            assert_eq!(Offset(send(&mut bench, 7, 0, 16).unwrap()), log_end);
        }
    }
}

#[test]
fn a_batch_of_an_earlier_producer_epoch_is_not_taken_for_the_original() {
    let mut bench = Bench::new(|_| {});
    send(&mut bench, 7, 0, 0).unwrap();
    // A producer that has been forgotten may start at any sequence.
    bench.log.expire_producers(i64::MAX);
    send(&mut bench, 7, 1, 2).unwrap();
    bench.restart_cleanly();
    assert!(matches!(send(&mut bench, 7, 1, 0), Err(AppendError::OutOfOrderSequence { expected: 4, .. })));
}

#[test]
fn a_retry_is_found_where_the_sequence_wraps() {
    let mut bench = Bench::new(|_| {});
    for sequence in [i32::MAX - 1, 0, 2] {
        send(&mut bench, 7, 0, sequence).unwrap();
    }
    bench.restart_cleanly();
    assert_eq!(send(&mut bench, 7, 0, i32::MAX - 1).unwrap(), 0);
}
