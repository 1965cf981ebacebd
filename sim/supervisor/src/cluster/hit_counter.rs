//! How often each fault has acted. A process counts from zero, so the supervisor adds its processes up.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use tercet_api::{Error, FaultList, HitsReached, Serve, WaitHits};
use tercet_faults::injection::HitCounts;
use tercet_faults::{Fault, FaultKind};
use tercet_proto::node::NodeId;
use tercet_proto::rules::{Hits, HitsRequest, HostHitsRequest};

use super::wait::limit;
use super::{Cluster, node_faults};

/// The counts of healed faults are kept until so many later faults have begun.
const HEALED_KEPT: u64 = 4096;

#[derive(Default)]
pub(super) struct HitCounter(BTreeMap<u64, BTreeMap<NodeId, Count>>);

#[derive(Default)]
struct Count {
    /// In processes that have ended.
    earlier: Hits,
    present: Hits,
}

impl HitCounter {
    /// Answers may overtake each other, and counts only grow.
    pub(super) fn note(&mut self, node: NodeId, id: u64, Hits { matched, fired }: Hits) {
        let present = &mut self.0.entry(id).or_default().entry(node).or_default().present;
        *present = Hits { matched: present.matched.max(matched), fired: present.fired.max(fired) };
    }

    pub(super) fn note_fired(&mut self, node: NodeId, counts: HitCounts) {
        counts.into_iter().for_each(|(id, fired)| self.note(node, id, Hits { matched: fired, fired }));
    }

    /// A fault that is one act has hit once it has begun.
    pub(super) fn begin(&mut self, fault: &Fault, in_force: impl Fn(u64) -> bool) {
        if let Some(node) = fault.node.filter(|_| fault.kind.ends_the_process() || fault.kind == FaultKind::Pause) {
            self.note_fired(node, [(fault.id, 1)].into());
        }
        self.0.retain(|&id, _| id + HEALED_KEPT > fault.id || in_force(id));
    }

    pub(super) fn process_ended(&mut self, node: NodeId) {
        for Count { earlier, present } in self.0.values_mut().filter_map(|counts| counts.get_mut(&node)) {
            let Hits { matched, fired } = std::mem::take(present);
            *earlier = Hits { matched: earlier.matched + matched, fired: earlier.fired + fired };
        }
    }

    pub(super) fn matched_before(&self, id: u64, node: NodeId) -> u64 {
        self.count(id, node).map_or(0, |count| count.earlier.matched)
    }

    pub(super) fn hit_present_process(&self, id: u64, node: NodeId) -> bool {
        self.count(id, node).is_some_and(|count| count.present.fired > 0)
    }

    fn count(&self, id: u64, node: NodeId) -> Option<&Count> {
        self.0.get(&id)?.get(&node)
    }

    fn hits(&self, id: u64) -> u64 {
        self.0.get(&id).into_iter().flatten().map(|(_, count)| count.earlier.fired + count.present.fired).sum()
    }
}

impl Serve<WaitHits> for Cluster {
    async fn serve(&self, WaitHits { id, hits: wanted, timeout_ms }: WaitHits) -> Result<HitsReached, Error> {
        self.require_known(id)?;
        let began = self.host().now();
        let look = || async {
            let fault = self.faults().await.faults.into_iter().find(|fault| fault.id == id);
            match (self.0.state.read(|state| state.hit_counter.hits(id)), fault) {
                (hits, _) if hits >= wanted => Ok(Ok(HitsReached { waited_ms: self.ms_since(began), id, hits })),
                (hits, Some(fault)) => Ok(Err(vec![format!("fault {id} ({fault}) has a hit count of {hits}")])),
                (hits, None) => Err(Error::unavailable(format!(
                    "fault {id} was healed with a hit count of {hits}, so it will never reach {wanted}"
                ))),
            }
        };
        self.keep_looking(&format!("the hit count of fault {id} to reach {wanted}"), limit(timeout_ms)?, look).await
    }
}

impl Cluster {
    pub async fn faults(&self) -> FaultList {
        self.collect_hits().await;
        FaultList { faults: self.counted(self.fault_table().all().cloned().collect()) }
    }

    /// With the counts last collected.
    pub(super) fn counted(&self, mut faults: Vec<Fault>) -> Vec<Fault> {
        self.0.state.read(|state| faults.iter_mut().for_each(|fault| fault.hits = state.hit_counter.hits(fault.id)));
        faults
    }

    /// Asks each node that has faults to apply. One that does not answer keeps its last counts.
    pub(super) async fn collect_hits(&self) {
        let table = &self.fault_table();
        let runs = self.layout().nodes().filter_map(|node| self.run_of(node));
        let collect = runs.map(|run| async move {
            let (mut own, mut of_host) = (BTreeMap::new(), HitCounts::new());
            if let NodeId::Broker(id) = run.node
                && node_faults::for_broker(table, &HitCounter::default(), &BTreeMap::new(), id) != Default::default()
            {
                own = self.ask(run.node, &HitsRequest {}).await.unwrap_or_default();
            }
            if node_faults::for_host(table, &self.layout(), run.node) != Default::default() {
                of_host = self.ask(run.node, &HostHitsRequest {}).await.unwrap_or_default();
            }
            self.0.state.update(|state| {
                // The counts of a process that has ended meanwhile have been added up already.
                if state.nodes.get(&run.node).is_some_and(|process| process.is(&run)) {
                    own.into_iter().for_each(|(id, hits)| state.hit_counter.note(run.node, id, hits));
                    state.hit_counter.note_fired(run.node, of_host);
                }
            });
        });
        join_all(collect).await;
    }
}
