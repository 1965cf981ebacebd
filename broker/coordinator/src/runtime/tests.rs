//! The runtime's rule, shown on a state machine that is not a group.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError::{self, CoordinatorLoadInProgress, NotCoordinator};
use parking_lot::Mutex;
use tercet_host::memory::{self, World};
use tercet_host::sync::Watch;
use tercet_host::{Host, Instant};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicPartition, Uuid};
use tercet_proto::events::Events;
use tercet_proto::node::NodeId;
use tercet_records::{Batch, Marker, Outcome};
use tokio::sync::Notify;

use super::*;
use crate::codec::{CoordinatorRecord, DecodeError};

/// Holds one byte.
struct Register {
    id: String,
    value: Option<u8>,
    write: Option<Write<Self>>,
}

struct Set(String, u8);

/// A value that can be written, and reads as one of a later version.
const LATER: u8 = 255;

impl CoordinatorRecord for Set {
    fn owner(&self) -> &str {
        &self.0
    }

    fn encode(&self) -> (Vec<u8>, Option<Vec<u8>>) {
        (self.0.clone().into(), Some(vec![self.1]))
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<Self>, DecodeError> {
        match value {
            Some(&[LATER]) => Err(DecodeError::UnknownVersion(9)),
            _ => Ok(value.map(|value| Self(String::from_utf8_lossy(key).into(), value[0]))),
        }
    }
}

impl StateMachine for Register {
    type Shared = ();
    type Continuation = ();
    type Record = Set;

    fn new(id: &str, (): &()) -> Self {
        Self { id: id.into(), value: None, write: None }
    }

    fn exists(&self) -> bool {
        self.value.is_some()
    }

    fn replay(&mut self, Set(_, value): Set, _: Origin, _: Now) {
        self.value = Some(value);
    }

    fn start_serving(&mut self, _: Now) {}

    fn next_deadline(&self) -> Option<Instant> {
        None
    }

    fn expire(&mut self, _: Now) {}

    fn resume(&mut self, (): (), _: Result<(), ResponseError>, _: Now) {}

    fn take_output(&mut self) -> Output<Self> {
        Output { events: Vec::new(), write: self.write.take() }
    }
}

/// Each batch has one record.
struct Log {
    name: TopicPartition,
    batches: Mutex<Vec<Bytes>>,
    high_watermark: Watch<Offset>,
    changed: Notify,
}

impl ReplicatedLog for Arc<Log> {
    fn name(&self) -> &TopicPartition {
        &self.name
    }

    fn high_watermark(&self) -> Offset {
        self.high_watermark.get()
    }

    fn changed(&self) -> BoxFuture<'_, ()> {
        self.changed.notified().boxed()
    }

    fn read(&self, from: Offset, _: usize) -> Result<Bytes, Unread> {
        Ok(self.batches.lock().get(from.0 as usize).cloned().unwrap_or_default())
    }

    fn locate(&self, _: Offset) -> Option<(String, u64)> {
        None
    }

    fn append(&self, batch: Bytes, _: Option<InTransaction>, _: Option<Duration>) -> Result<Appended, ResponseError> {
        let (mut batches, log) = (self.batches.lock(), self.clone());
        let base = Offset(batches.len() as i64);
        batches.push(Batch::parse(batch).unwrap().stamped(base, LeaderEpoch(0)).into_bytes());
        let committed = async move { log.high_watermark.wait_map(|&reached| (reached > base).then_some(Ok(()))).await };
        Ok(Appended { end: base.next(), committed: committed.boxed() })
    }

    fn resign_for_damage(&self, _: &str) -> bool {
        panic!("the log is sound")
    }

    fn forget_damage(&self) {}
}

struct Bench {
    host: Host,
    log: Arc<Log>,
    runtime: Runtime<Register>,
}

impl Bench {
    async fn lead(&self, epoch: i32) -> Arc<Shard<Register>> {
        let events = Events::new(&self.host, NodeId::Broker(BrokerId(1)));
        let open =
            |_, epoch| Some(Shard::new(self.host.clone(), events.clone(), Box::new(self.log.clone()), epoch, ()));
        self.runtime.assign(BTreeMap::from([(0, (Uuid::ZERO, LeaderEpoch(epoch)))]), open, |_| ());
        let shard = self.runtime.shard(0).unwrap();
        shard.await_load(self.host.now() + Duration::from_secs(1)).await;
        shard
    }

    fn commit_up_to(&self, end: i64) {
        self.log.high_watermark.set(Offset(end));
        self.log.changed.notify_one();
    }
}

fn on_bench(test: impl AsyncFnOnce(Bench)) {
    memory::runtime().unwrap().block_on(async {
        let world = World::new(1);
        let (name, high_watermark) = (TopicPartition::new("registers", 0), Watch::new(Offset(0)));
        let log = Arc::new(Log { name, batches: Mutex::default(), high_watermark, changed: Notify::new() });
        test(Bench { host: world.host("broker", world.disk()), log, runtime: Runtime::default() }).await;
    });
}

async fn set(shard: &Arc<Shard<Register>>, id: &str, value: u8) -> Result<(), ResponseError> {
    let request = |register: &mut Register, _| {
        let records = vec![Set(register.id.clone(), value)];
        register.write = Some(Write::of(records));
        Ok(())
    };
    shard.write(id, request).await
}

fn get(shard: &Shard<Register>, id: &str) -> Result<Option<u8>, ResponseError> {
    shard.read(id, |register| register?.value)
}

#[test]
fn a_write_is_answered_and_seen_only_once_it_is_committed() {
    on_bench(async |bench| {
        let shard = bench.lead(0).await;
        let mut writing = Box::pin(set(&shard, "a", 7));
        assert_eq!(((&mut writing).now_or_never(), get(&shard, "a")), (None, Ok(None)));
        bench.commit_up_to(1);
        assert_eq!((writing.await, get(&shard, "a")), (Ok(()), Ok(Some(7))));
    });
}

#[test]
fn a_new_leader_holds_back_only_the_ids_that_have_uncommitted_records() {
    on_bench(async |bench| {
        let old = bench.lead(0).await;
        for (id, value) in [("a", 1), ("b", 2), ("b", 3)] {
            assert_eq!(set(&old, id, value).now_or_never(), None);
        }
        bench.commit_up_to(2);
        let new = bench.lead(1).await;
        assert_eq!(get(&old, "a"), Err(NotCoordinator));
        assert_eq!((get(&new, "a"), get(&new, "b")), (Ok(Some(1)), Err(CoordinatorLoadInProgress)));
        assert_eq!(new.list(|register| register.value), Ok(vec![Some(1), Some(2)]));
        bench.commit_up_to(3);
        assert_eq!(get(&new, "b"), Ok(Some(3)));
    });
}

#[test]
fn a_marker_waits_until_all_that_was_loaded_is_committed() {
    on_bench(async |bench| {
        assert_eq!(set(&bench.lead(0).await, "a", 1).now_or_never(), None);
        let new = bench.lead(1).await;
        let (producer_id, producer_epoch) = (ProducerId(7), ProducerEpoch(0));
        let marker = Marker { producer_id, producer_epoch, outcome: Outcome::Commit, coordinator_epoch: 0 };
        let end = || new.end_transaction(&marker, || Ok((Offset(2), ())));
        assert_eq!(end(), Err(ResponseError::NotLeaderOrFollower));
        bench.commit_up_to(1);
        assert_eq!(end(), Ok(()));
    });
}

#[test]
fn a_record_of_a_later_version_is_not_taken_for_damage() {
    on_bench(async |bench| {
        assert_eq!(set(&bench.lead(0).await, "a", LATER).now_or_never(), None);
        bench.commit_up_to(1);
        assert_eq!(get(&*bench.lead(1).await, "b"), Err(NotCoordinator));
    });
}
