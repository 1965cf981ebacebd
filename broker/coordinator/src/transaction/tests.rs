//! What takes too long to reach on a cluster. The common paths are compared with Apache Kafka in `tests/interop`.

use kafka_protocol::ResponseError::{ConcurrentTransactions, InvalidProducerIdMapping, ProducerFenced};
use tercet_ids::{Warp, Warps};
use tercet_proto::transactions::TransactionState;
use tercet_records::Outcome::{Abort, Commit};

use super::*;
use crate::codec::CoordinatorRecord;

const FRESH: Identity = (ProducerId(8), ProducerEpoch(0));
const OLD: Identity = (ProducerId(7), LAST_EPOCH);

fn at(level: i16) -> Circumstances {
    Circumstances { now_ms: 1000, level, fresh_producer_id: Some(FRESH.0) }
}

impl Transaction {
    /// Commits what it has asked to write, through its bytes.
    fn settle(&mut self) {
        for record in self.take_output().write.into_iter().flat_map(|write| write.records) {
            let (key, value) = record.encode();
            let read = Record::decode(&key, value.as_deref()).unwrap().unwrap();
            assert_eq!(read.value, record.value);
            self.replay(read, Origin::Own, Now { instant: Instant::now(), wall_ms: 0 });
        }
    }

    /// Writes the markers, and returns who they name.
    fn finish(&mut self) -> Identity {
        self.settle();
        let markers = self.take_markers().unwrap();
        assert!(self.take_markers().is_none());
        markers.partitions.iter().for_each(|partition| self.marker_written(partition));
        self.complete(&at(2)).unwrap();
        self.settle();
        markers.producer
    }
}

fn in_its_last_epoch(is_open: bool) -> Transaction {
    let mut transaction = Transaction::new("pay", &());
    transaction.init(None, 60_000, &Circumstances { fresh_producer_id: Some(OLD.0), ..at(2) }).unwrap();
    transaction.settle();
    transaction.stored.as_mut().unwrap().producer_epoch = LAST_EPOCH;
    if is_open {
        transaction.add_partitions(OLD, &[TopicPartition::new("t", 0)], true, &at(2)).unwrap();
        transaction.settle();
    }
    transaction
}

#[test]
fn init_in_the_last_epoch_gives_a_new_producer_id_and_knows_its_retry() {
    let mut transaction = in_its_last_epoch(false);
    assert!(transaction.may_need_producer_id());
    for _ in 0..2 {
        assert_eq!(transaction.init(Some(OLD), 60_000, &at(2)), Ok(FRESH));
        transaction.settle();
    }
    assert_eq!(transaction.init(Some((OLD.0, ProducerEpoch(3))), 60_000, &at(2)), Err(ProducerFenced));
}

#[test]
fn a_commit_in_the_last_epoch_marks_with_the_old_producer_id_and_goes_on_with_a_new_one() {
    let mut transaction = in_its_last_epoch(true);
    assert_eq!(transaction.end_and_raise_epoch(OLD, Commit, &at(2)), Ok(FRESH));
    assert_eq!(transaction.finish(), (OLD.0, ProducerEpoch(i16::MAX)));
    assert_eq!(transaction.end_and_raise_epoch(OLD, Commit, &at(2)), Ok(FRESH));
    assert_eq!(transaction.add_partitions(OLD, &[], true, &at(2)), Err(InvalidProducerIdMapping));
}

#[test]
fn no_producer_is_given_the_epoch_that_fences_the_last() {
    for level in [1, 2] {
        let mut transaction = in_its_last_epoch(true);
        assert_eq!(transaction.init(None, 60_000, &at(level)), Err(ConcurrentTransactions));
        assert_eq!(transaction.finish(), (OLD.0, ProducerEpoch(i16::MAX)));
        assert_eq!(transaction.init(None, 60_000, &at(level)).map(|(id, _)| id), Ok(FRESH.0));
    }
}

#[test]
fn a_transaction_is_not_complete_while_a_marker_is_missing() {
    let mut transaction = in_its_last_epoch(true);
    transaction.end(OLD, Abort, &at(0)).unwrap();
    transaction.write.as_mut().unwrap().records[0].value.as_mut().unwrap().previous_producer_id = None;
    transaction.settle();
    transaction.take_markers();
    transaction.complete(&at(0)).unwrap();
    transaction.settle();
    assert_eq!(transaction.stored().unwrap().state, TransactionState::PrepareAbort);
}

#[test]
fn a_warp_expires_an_idle_id_and_leaves_an_open_transaction_alone() {
    for is_open in [false, true] {
        let mut transaction = in_its_last_epoch(is_open);
        transaction.delete_if_idle(5000, &Warps(vec![Warp { at_ms: 1000, by_ms: 99_000 }]), &at(2));
        transaction.abort_if_timed_out(&at(2)).unwrap();
        transaction.settle();
        assert_eq!(transaction.stored().map(|stored| stored.state), is_open.then_some(TransactionState::Ongoing));
    }
}
