//! Watches a simulation from the supervisor's seat: the events, and each replica's offsets.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use tercet_checker::{Checker, Fnv, Property};
use tercet_faults::injection::{DISK_FAILED, DISK_FULL};
use tercet_proto::events::{Event, EventKind};
use tercet_proto::node::ReplicasRequest;
use tercet_proto::rpc;
use tercet_supervisor::Exit;

use super::interference;
use super::workload::EVENTS;
use crate::cluster::VirtualCluster;
use crate::scenario::SimulationSpec;

const EVERY: Duration = Duration::from_millis(500);
/// What the supervisor need keep once they have been judged, for a step that looks at them.
const EVENTS_KEPT: u64 = 1024;

#[derive(Default)]
pub struct Watcher {
    seen: u64,
    hash: Fnv,
    /// `None` unless it is wanted, since it grows with the run.
    pub trace: Option<Vec<String>>,
    /// How many there were of each kind.
    pub faults: BTreeMap<String, u64>,
}

impl Watcher {
    pub fn new(keep_trace: bool) -> Self {
        Self { trace: keep_trace.then(Vec::new), ..Self::default() }
    }

    pub fn take_events(&mut self, cluster: &VirtualCluster, checker: &mut Checker) {
        let supervisor = cluster.supervisor();
        let newest = supervisor.recent_events(1).first().map_or(0, |event| event.number);
        for event in supervisor.recent_events((newest - self.seen) as usize) {
            self.hash.add(event.text.as_bytes());
            self.trace.iter_mut().for_each(|trace| trace.push(event.to_string()));
            if let EventKind::FaultInjected { fault, .. } = &event.event.kind {
                *self.faults.entry(fault.split(' ').take(1).collect()).or_default() += 1;
            }
            if is_unexplained_exit(&event.event) {
                checker.violated(Property::NodesKeepRunning, event.text.clone());
            }
            interference::in_event(&event.event, checker);
            checker.event(&event.event);
        }
        if newest / EVENTS_KEPT > self.seen / EVENTS_KEPT {
            supervisor.keep_last_events(EVENTS_KEPT as usize);
        }
        self.seen = newest;
    }

    /// The hash covers every event, and `clients`, which stands for all that they saw.
    pub fn hash_with(&mut self, clients: u64) -> String {
        self.hash.add(&clients.to_be_bytes());
        format!("{:016x}", self.hash.0)
    }
}

/// `heal` starts every node that is down, so nothing else would show it.
fn is_unexplained_exit(event: &Event) -> bool {
    matches!(event.kind, EventKind::NodeExited { .. })
        && [Exit::Stopped, Exit::Killed].iter().all(|asked| event.cause != asked.to_string())
        && [DISK_FAILED, DISK_FULL].iter().all(|error| !event.cause.contains(error))
}

pub async fn watch(
    cluster: &VirtualCluster,
    spec: &SimulationSpec,
    watcher: &RefCell<Watcher>,
    checker: &RefCell<Checker>,
) -> Infallible {
    let (host, request) = (cluster.supervisor().host(), ReplicasRequest { topic: None, with_segments: false });
    loop {
        host.sleep(EVERY).await;
        let brokers = &cluster.supervisor().layout().brokers;
        let answers =
            join_all(brokers.values().map(|broker| rpc::call(host, &broker.rpc.advertise, &request, EVERY))).await;
        let checker = &mut *checker.borrow_mut();
        watcher.borrow_mut().take_events(cluster, checker);
        for replica in answers.into_iter().flatten().flatten() {
            checker.high_watermark(&replica);
            if replica.partition.topic == EVENTS {
                checker.retention(&replica, host.wall_ms() - spec.retention.as_millis() as i64);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tercet_host::disk::Open;
    use tercet_ids::BrokerId;

    use super::*;
    use crate::cluster::Setup;

    #[test]
    fn only_a_node_that_ends_by_itself_on_a_sound_disk_is_a_violation() {
        let story = async |cluster: &VirtualCluster| {
            let (mut watcher, mut checker) = (Watcher::new(true), Checker::default());
            for line in ["load t", "disk 1 fail", "disk 2 full", "load t --timeout 5s", "kill 3", "heal", "stop 2"] {
                cluster.run(line).await;
            }
            watcher.take_events(cluster, &mut checker);
            assert!(
                watcher.trace.iter().flatten().any(|it| it.contains("broker-1 exited") && it.contains(DISK_FAILED))
            );
            assert_eq!(checker.violations(), []);

            let (supervisor, broker) = (cluster.supervisor(), BrokerId(2));
            let path = supervisor.layout().brokers[&broker].log_root.join("meta.properties");
            supervisor.disk(broker).open(&path, Open::Truncate).unwrap();
            cluster.run("start 2").await;
            watcher.take_events(cluster, &mut checker);
            Vec::from_iter(checker.violations().iter().map(|it| it.property))
        };
        assert_eq!(Setup::new(1).play(story).unwrap(), [Property::NodesKeepRunning]);
    }
}
