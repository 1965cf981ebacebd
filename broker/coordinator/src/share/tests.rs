//! Members that take records from one partition, among lost writes and changes of leader.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use tercet_host::Instant;
use tercet_proto::pb::{ShareOperation, ShareState};
use tercet_settings::{Layers, ShareSettings, StaticSettings};

use super::*;
use crate::codec::CoordinatorRecord;
use crate::runtime::{Now, Origin, StateMachine};

const ID: &str = "g:AAAAAAAAAAAAAAAAAAAAAQ:0";

struct Queue {
    settings: ShareSettings,
    log: Vec<LogBatch>,
    leader: SharePartition,
    leader_epoch: i32,
    coordinator: StoredState,
    records: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    now: Now,
}

impl Queue {
    fn new(log: Vec<LogBatch>) -> Self {
        let mut queue = Self {
            settings: Layers::from(&StaticSettings::default()).broker().of_group(None).delivery,
            log,
            leader: SharePartition::new(&ShareState::default(), 0),
            leader_epoch: 0,
            coordinator: StoredState::new(ID, &Default::default()),
            records: Vec::new(),
            now: Now { instant: Instant::now(), wall_ms: 1 },
        };
        queue.call(ShareOperation::Create, &ShareState::default());
        queue
    }

    fn call(&mut self, operation: ShareOperation, state: &ShareState) -> ShareState {
        let answer = self.coordinator.serve(operation, state, 7, self.now).unwrap();
        self.records
            .extend(self.coordinator.take_output().write.iter().flat_map(|it| &it.records).map(|it| it.encode()));
        answer
    }

    fn fail_over(&mut self) {
        self.coordinator = StoredState::new(ID, &Default::default());
        for (key, value) in &self.records {
            self.coordinator.replay(
                StateRecord::decode(key, value.as_deref()).unwrap().unwrap(),
                Origin::Loaded,
                self.now,
            );
        }
        self.leader_epoch += 1;
        let stored =
            self.call(ShareOperation::Read, &ShareState { leader_epoch: self.leader_epoch, ..Default::default() });
        self.leader = SharePartition::new(&stored, self.leader_epoch);
    }

    fn fetch(&mut self, member: &str, records: i64, is_exact: bool) -> Vec<Acquired> {
        let Some(from) = self.leader.next_fetch_offset(&self.settings) else { return Vec::new() };
        let batches = &self.log[self.log.partition_point(|it| it.offsets.end <= from)..];
        let wanted = Wanted { member: &Arc::from(member), records, batch_size: 10, is_exact };
        self.leader.acquire(from, &batches[..batches.len().min(6)], &wanted, &self.settings, self.now.instant)
    }

    fn acknowledge(&mut self, member: &str, first: i64, types: Vec<i8>, is_stored: bool) -> bool {
        let acknowledgement = Acknowledgement { first, last: first + types.len() as i64 - 1, types };
        let Ok(write) = self.leader.acknowledge(member, &[acknowledgement], &self.settings, self.now.instant) else {
            return false;
        };
        if let Some(write) = write {
            is_stored.then(|| self.call(ShareOperation::Write, &write.state));
            self.leader.written(&write, is_stored);
        }
        is_stored
    }

    fn expire_locks(&mut self) {
        if let Some(write) = self.leader.release(|_, _| true, &self.settings) {
            self.call(ShareOperation::Write, &write.state);
        }
    }
}

#[test]
fn late_retries_shrink_until_each_record_goes_alone() {
    let mut queue = Queue::new(vec![LogBatch { offsets: 0..8, is_aborted: false }]);
    let mut sizes = Vec::new();
    while let [got] = &queue.fetch("m", 100, false)[..] {
        sizes.push((got.offsets.end - got.offsets.start, got.deliveries));
        queue.expire_locks();
    }
    assert_eq!(sizes[..6], [(8, 1), (8, 2), (8, 3), (4, 4), (1, 5), (1, 5)]);
    assert_eq!(queue.leader.start(), 8);
}

#[test]
fn a_write_that_was_overtaken_brings_no_record_back() {
    let mut queue = Queue::new(Vec::new());
    for start_offset in [10, 4] {
        queue.call(ShareOperation::Write, &ShareState { start_offset, ..Default::default() });
    }
    queue.fail_over();
    assert_eq!(queue.leader.start(), 10);
}

#[test]
fn each_record_is_delivered_until_it_is_finished_and_never_after() {
    for seed in 0..200 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut below = |bound: i64| (rng.next_u64() % bound as u64) as i64;
        let (mut log, mut end) = (Vec::new(), 0);
        for _ in 0..30 {
            let first = end + if below(8) == 0 { 1 + below(300) } else { 0 };
            end = first + 1 + below(9);
            log.push(LogBatch { offsets: first..end, is_aborted: below(6) == 0 });
        }
        let mut queue = Queue::new(log);
        queue.settings.record_locks_max = 40;
        let is_in = |queue: &Queue, offset, aborted| {
            queue.log.iter().any(|it| it.offsets.contains(&offset) && it.is_aborted == aborted)
        };
        let (mut held, mut deliveries, mut finished) =
            (Vec::<(&str, Acquired)>::new(), BTreeMap::new(), BTreeMap::new());
        for step in 0.. {
            assert!(step < 5000, "seed {seed} is stuck at {}", queue.leader.start());
            if queue.leader.start() >= end {
                break;
            }
            match below(20) {
                0 => _ = (queue.fail_over(), held.clear()),
                1 => _ = (queue.expire_locks(), held.clear()),
                2..10 => {
                    let member = ["a", "b", "c"][below(3) as usize];
                    for got in queue.fetch(member, 1 + below(20), below(2) == 0) {
                        for offset in got.offsets.clone() {
                            assert!(
                                !finished.contains_key(&offset) && !is_in(&queue, offset, true),
                                "seed {seed}, {offset}"
                            );
                            assert!(held.iter().all(|(_, it)| !it.offsets.contains(&offset)), "seed {seed}, {offset}");
                            deliveries.insert(offset, got.deliveries);
                        }
                        held.push((member, got));
                    }
                }
                _ if held.is_empty() => {}
                _ => {
                    let place = below(held.len() as i64) as usize;
                    let (member, offsets) = (held[place].0, held[place].1.offsets.clone());
                    let types = Vec::from_iter(offsets.clone().map(|_| [1, 1, 2, 3][below(4) as usize]));
                    assert!(!queue.acknowledge("stranger", offsets.start, types.clone(), true), "seed {seed}");
                    if queue.acknowledge(member, offsets.start, types.clone(), below(5) > 0) {
                        finished.extend(offsets.zip(types).filter(|&(_, kind)| kind != 2));
                        held.remove(place);
                    }
                }
            }
        }
        for offset in (0..end).filter(|&offset| is_in(&queue, offset, false)) {
            assert!(finished.contains_key(&offset) || deliveries.get(&offset) == Some(&5), "seed {seed}, {offset}");
        }
    }
}
