//! Watches a trial from the supervisor's seat: the events, and each replica's offsets.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use tercet_proto::node::ReplicasRequest;
use tercet_proto::rpc;

use super::checkers::Judge;
use super::plan::{EVENTS, Plan};
use crate::simulated::VirtualCluster;

const EVERY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Watcher {
    seen: u64,
    hash: Fnv,
    /// `None` unless it is wanted, since it grows with the run.
    trace: Option<Vec<String>>,
}

/// FNV-1a, which unlike the standard library's hash is the same in every build.
pub struct Fnv(pub u64);

impl Default for Fnv {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Fnv {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
}

impl Watcher {
    pub fn new(keep_trace: bool) -> Self {
        Self { trace: keep_trace.then(Vec::new), ..Self::default() }
    }

    pub fn take_events(&mut self, cluster: &VirtualCluster, judge: &mut Judge) {
        let supervisor = cluster.supervisor();
        let newest = supervisor.recent_events(1).first().map_or(0, |event| event.number);
        for event in supervisor.recent_events((newest - self.seen) as usize) {
            let line = event.to_string();
            self.hash.add(line.as_bytes());
            self.trace.iter_mut().for_each(|trace| trace.push(line.clone()));
            judge.event(&event.event);
        }
        self.seen = newest;
    }

    /// The hash covers every event, and `clients`, which stands for all that they saw.
    pub fn finish(mut self, clients: u64) -> (String, Vec<String>) {
        self.hash.add(&clients.to_be_bytes());
        (format!("{:016x}", self.hash.0), self.trace.unwrap_or_default())
    }
}

pub async fn watch(
    cluster: &VirtualCluster,
    plan: &Plan,
    watcher: &RefCell<Watcher>,
    judge: &RefCell<Judge>,
) -> Infallible {
    let (host, request) = (cluster.supervisor().host(), ReplicasRequest { topic: None, with_segments: false });
    let brokers = &cluster.supervisor().layout().brokers;
    loop {
        host.sleep(EVERY).await;
        let answers =
            join_all(brokers.values().map(|broker| rpc::call(host, &broker.rpc.advertise, &request, EVERY))).await;
        let judge = &mut *judge.borrow_mut();
        watcher.borrow_mut().take_events(cluster, judge);
        for replica in answers.into_iter().flatten().flatten() {
            judge.high_watermark(&replica);
            if replica.partition.topic == EVENTS {
                judge.retention(&replica, host.wall_ms() - plan.retention.as_millis() as i64);
            }
        }
    }
}
