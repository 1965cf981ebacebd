//! Transactions in one log: the last stable offset, what is aborted, and what the cleaner makes of it.

use tercet_host::memory::EPOCH_MS;
use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Warp, Warps};
use tercet_records::Outcome::{self, Abort, Commit};
use tercet_records::{Builder, Marker, NewRecord, Verification};

use super::tests::Bench;
use crate::cleaner::tests::{DAY_MS, batches, compact};
use crate::files::TXN_INDEX;
use crate::{AppendError, Checkpointed, Writer};

const EPOCH: ProducerEpoch = ProducerEpoch(0);

impl Bench {
    fn try_write(&mut self, id: i64, sequence: i32, key: u8, verification: Verification) -> Result<(), AppendError> {
        let mut builder = Builder::new().producer(ProducerId(id), EPOCH, sequence).transactional();
        builder.push(NewRecord { timestamp: EPOCH_MS, key: Some(&[key]), value: Some(b"v"), headers: &[] });
        let writer = Writer { verification, ..Writer::default() };
        self.log.append_from(writer, builder.finish().into_bytes(), LeaderEpoch(0)).map(drop)
    }

    fn transact(&mut self, id: i64, key: u8) {
        let last = self.log.producers().get(ProducerId(id)).and_then(|it| it.last_batch());
        self.try_write(id, last.map_or(0, |last| last.last_sequence + 1), key, Verification::Off).unwrap();
    }

    fn end(&mut self, id: i64, outcome: Outcome) {
        self.log.append_marker(marker(id, 0, 0, outcome), false, LeaderEpoch(0)).unwrap();
    }

    fn stable_at_the_end(&mut self) -> i64 {
        self.log.set_high_watermark(self.log.log_end());
        self.log.last_stable_offset().0
    }

    /// Each as its producer, first offset and marker.
    fn aborted(&self, from: i64, below: i64) -> Vec<[i64; 3]> {
        let found = self.log.aborted_transactions(Offset(from), Offset(below)).unwrap();
        found.iter().map(|it| [it.producer_id.0, it.first_offset.0, it.last_offset.0]).collect()
    }

    /// The offsets that hold a record after another pass.
    fn after_a_pass(&mut self) -> Vec<i64> {
        self.log.roll("test").unwrap();
        self.stable_at_the_end();
        compact(&mut self.log, 1 << 20).unwrap();
        let headers = batches(&mut self.log).into_iter().map(|batch| *batch.header());
        headers.filter(|header| header.record_count > 0).map(|header| header.base_offset.0).collect()
    }
}

fn marker(id: i64, epoch: i16, coordinator_epoch: i32, outcome: Outcome) -> Marker {
    Marker { producer_id: ProducerId(id), producer_epoch: ProducerEpoch(epoch), outcome, coordinator_epoch }
}

#[test]
fn the_last_stable_offset_waits_for_the_oldest_marker_to_be_replicated() {
    let mut bench = Bench::new(|_| {});
    bench.append(1, 0);
    bench.transact(1, 0);
    bench.transact(2, 0);
    bench.end(2, Commit);
    assert_eq!(bench.stable_at_the_end(), 1);
    bench.end(1, Abort);
    assert_eq!(bench.log.last_stable_offset(), Offset(1));
    assert_eq!(bench.stable_at_the_end(), 5);
    bench.transact(1, 0);
    bench.append(2, 0);
    bench.stable_at_the_end();
    bench.log.raise_log_start(Offset(7)).unwrap();
    assert_eq!(bench.log.last_stable_offset(), Offset(7));
}

#[test]
fn a_read_is_told_of_the_aborted_transactions_that_it_meets_in_any_segment() {
    let mut bench = Bench::new(|_| {});
    bench.transact(1, 0);
    for _ in 0..300 {
        bench.transact(2, 0);
        bench.end(2, Abort);
    }
    bench.log.roll("test").unwrap();
    bench.end(1, Abort);
    bench.end(1, Abort);
    assert_eq!(bench.aborted(0, 1), [[1, 0, 601]]);
    assert_eq!(bench.aborted(400, 402), [[2, 399, 400], [2, 401, 402], [1, 0, 601]]);
    assert!(bench.aborted(602, 603).is_empty());
}

#[test]
fn open_and_aborted_transactions_outlast_a_restart_and_a_torn_index() {
    let upsets: [fn(&mut Bench); 3] = [
        Bench::restart_cleanly,
        |bench| {
            bench.log.dir.file_at(Offset(0), TXN_INDEX).remove().unwrap();
            bench.reopen(Checkpointed::default());
        },
        |bench| {
            bench.log.close().unwrap();
            bench.log.dir.file_at(Offset(0), TXN_INDEX).set_size(20).unwrap();
            bench.reopen(Checkpointed { clean_shutdown: true, ..Checkpointed::default() });
        },
    ];
    for upset in upsets {
        let mut bench = Bench::new(|_| {});
        bench.transact(1, 0);
        bench.end(1, Abort);
        bench.transact(2, 0);
        upset(&mut bench);
        bench.log.expire_producers(i64::MAX);
        assert_eq!((bench.stable_at_the_end(), bench.aborted(0, 3)), (2, vec![[1, 0, 1]]));
    }
}

#[test]
fn cutting_off_a_marker_opens_its_transaction_again() {
    let mut bench = Bench::new(|_| {});
    bench.transact(1, 0);
    bench.end(1, Abort);
    bench.log.truncate_to(Offset(1)).unwrap();
    assert_eq!((bench.stable_at_the_end(), bench.aborted(0, 1)), (0, vec![]));
}

#[test]
fn a_marker_between_the_question_and_the_append_keeps_the_batch_out() {
    let mut bench = Bench::new(|_| {});
    let guard = bench.log.begin_verification((ProducerId(1), EPOCH), 0, false).unwrap();
    assert!(matches!(bench.try_write(1, 1, 0, guard), Err(AppendError::OutOfOrderSequence { .. })));
    bench.end(1, Abort);
    assert!(matches!(bench.try_write(1, 0, 0, guard), Err(AppendError::OutsideTransaction)));
    let guard = bench.log.begin_verification((ProducerId(1), EPOCH), 0, false).unwrap();
    bench.try_write(1, 0, 0, guard).unwrap();
    let open = bench.log.begin_verification((ProducerId(1), EPOCH), 1, false).unwrap();
    bench.end(1, Commit);
    assert!(matches!(bench.try_write(1, 1, 0, open), Err(AppendError::OutsideTransaction)));
}

#[test]
fn a_stale_marker_is_refused() {
    let mut bench = Bench::new(|_| {});
    bench.transact(1, 0);
    let mut send = |marker, raises_epoch| bench.log.append_marker(marker, raises_epoch, LeaderEpoch(0));
    assert!(matches!(send(marker(1, 0, 3, Commit), true), Err(AppendError::StaleProducerEpoch { .. })));
    for _ in 0..2 {
        send(marker(1, 1, 3, Commit), true).unwrap();
    }
    assert!(matches!(send(marker(1, 0, 3, Commit), false), Err(AppendError::StaleProducerEpoch { .. })));
    assert!(matches!(send(marker(1, 1, 2, Commit), false), Err(AppendError::StaleCoordinatorEpoch { .. })));
}

#[test]
fn the_cleaner_drops_aborted_records_at_once_and_their_marker_two_passes_later() {
    let mut bench = Bench::new(|settings| settings.cleanup_policy.compact = true);
    for outcome in [Commit, Abort] {
        bench.transact(1, 7);
        bench.end(1, outcome);
    }
    bench.transact(1, 8);
    assert_eq!(bench.after_a_pass(), [0, 1, 2, 3, 4], "the open transaction keeps the cleaner out");
    bench.end(1, Commit);
    assert_eq!((bench.after_a_pass(), bench.aborted(0, 6).len()), (vec![0, 1, 3, 4, 5], 1));
    assert_eq!((bench.after_a_pass(), bench.aborted(0, 6).len()), (vec![0, 1, 3, 4, 5], 0));
    bench.log.set_warps(Warps(vec![Warp { at_ms: i64::MAX, by_ms: DAY_MS }]).into());
    assert_eq!(bench.after_a_pass(), [0, 1, 4, 5]);
}
