use std::time::Duration;

use tercet_host::{Address, Instant};
use tercet_ids::{BrokerEpoch, BrokerId, LeaderEpoch, Offset, PartitionEpoch, Uuid};
use tercet_proto::metadata::{Image, Partition, Registration};

use super::{Facts, IsrAnswer, Leader, Proposal};

const LAG_MAX: Duration = Duration::from_secs(30);
const EPOCH: BrokerEpoch = BrokerEpoch(5);

/// Broker 1, leading replicas 1, 2 and 3 with a min ISR of 2.
struct Bench {
    leader: Leader,
    image: Image,
    now: Instant,
    log_end: i64,
    high_watermark: Offset,
}

fn ids(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}

impl Bench {
    fn new(isr: &[i32], log_end: i64) -> Self {
        let registration = |id| Registration {
            id,
            epoch: EPOCH,
            incarnation: Uuid::ZERO,
            client_address: Address::new("here", 1),
            other_addresses: Default::default(),
            rpc_address: Address::new("here", 2),
            rack: None,
            fenced: false,
            in_controlled_shutdown: false,
        };
        let brokers = ids(&[1, 2, 3]).into_iter().map(|id| (id, registration(id))).collect();
        let (now, state) =
            (Instant::now(), Partition { replicas: ids(&[1, 2, 3]), isr: ids(isr), ..Default::default() });
        let leader = Leader::new(BrokerId(1), &state, LeaderEpoch(0), Offset(log_end), now);
        Self { leader, image: Image { brokers, ..Image::default() }, now, log_end, high_watermark: Offset(0) }
    }

    fn step<R>(&mut self, step: impl FnOnce(&mut Leader, Facts) -> R) -> R {
        let facts = Facts {
            now: self.now,
            log_end: Offset(self.log_end),
            high_watermark: self.high_watermark,
            min_insync_replicas: 2,
            lag_max: LAG_MAX,
            image: &self.image,
        };
        let result = step(&mut self.leader, facts);
        self.high_watermark = self.leader.high_watermark(facts);
        result
    }

    fn fetch(&mut self, broker: i32, offset: i64) -> Option<Proposal> {
        self.step(|leader, facts| {
            leader.record_fetch(BrokerId(broker), EPOCH, Offset(offset), facts);
            leader.propose_expansion(BrokerId(broker), facts)
        })
    }

    fn check_lag(&mut self) -> Option<Proposal> {
        self.step(|leader, facts| leader.propose_shrink(facts))
    }

    fn commit(&mut self, proposal: &Proposal) {
        let isr = proposal.isr.iter().map(|(id, _)| *id).collect();
        let partition_epoch = PartitionEpoch(proposal.partition_epoch.0 + 1);
        self.step(|leader, _| leader.settle(proposal, IsrAnswer::Committed { partition_epoch, isr }));
    }
}

#[test]
fn the_high_watermark_waits_for_the_whole_isr_until_a_shrink_is_committed() {
    let mut bench = Bench::new(&[1, 2, 3], 9);
    bench.fetch(3, 6);
    bench.now += LAG_MAX * 2;
    bench.fetch(2, 9);
    let shrink = bench.check_lag().unwrap();
    assert_eq!(shrink.cause, "broker 3 is at offset 6 of 9, behind for longer than replica.lag.time.max.ms=30000");
    assert_eq!(bench.high_watermark, Offset(6));
    assert_eq!(bench.check_lag(), None, "one proposal at a time");
    bench.commit(&shrink);
    assert_eq!(bench.high_watermark, Offset(9));
}

#[test]
fn a_silent_follower_of_an_idle_partition_stays_until_the_next_write() {
    let mut bench = Bench::new(&[1, 2, 3], 4);
    bench.fetch(2, 4);
    bench.fetch(3, 4);
    bench.now += LAG_MAX * 100;
    assert_eq!(bench.check_lag(), None);
    bench.log_end = 5;
    bench.fetch(2, 5);
    assert_eq!(bench.check_lag().unwrap().isr.len(), 2);
}

#[test]
fn a_follower_that_is_always_one_fetch_behind_is_in_sync() {
    let mut bench = Bench::new(&[1, 2], 0);
    for end in 1..100 {
        (bench.log_end, bench.now) = (end, bench.now + LAG_MAX / 4);
        bench.fetch(2, end - 1);
        assert_eq!(bench.check_lag(), None);
    }
}

#[test]
fn the_high_watermark_is_frozen_below_the_min_isr() {
    let mut bench = Bench::new(&[1], 7);
    let expansion = bench.fetch(2, 7).unwrap();
    assert_eq!(bench.high_watermark, Offset(0));
    bench.commit(&expansion);
    assert_eq!(bench.high_watermark, Offset(7));
}

#[test]
fn joining_needs_the_start_of_the_epoch_and_an_active_broker() {
    let mut bench = Bench::new(&[1, 2], 7);
    assert_eq!(bench.fetch(3, 6), None);
    bench.image.brokers.get_mut(&BrokerId(3)).unwrap().fenced = true;
    assert_eq!(bench.fetch(3, 7), None);
    bench.image.brokers.get_mut(&BrokerId(3)).unwrap().fenced = false;
    assert!(bench.fetch(3, 7).is_some());
}
