//! Collecting what brokers have recorded of their clients, and answering `trace` and `clients` from it.
//!
//! It is collected only when somebody asks, and before a broker is killed or paused, so that a busy cluster does not pay
//! for it. A broker that exits by itself leaves the rest in a file.

mod collected;
mod requests;
mod warnings;

pub(super) use collected::Collected;
use futures_util::future::join_all;
use tercet_api::{ClientList, ClientsQuery, Error, Serve, Trace, TraceQuery};
use tercet_ids::BrokerId;
use tercet_proto::node::NodeId;
use tercet_proto::trace::take_last_page;

use self::requests::Filter;
use super::Cluster;

/// How many of the newest events are searched for rebalances.
const EVENTS_SEARCHED: usize = 4096;

impl Serve<TraceQuery> for Cluster {
    async fn serve(&self, query: TraceQuery) -> Result<Trace, Error> {
        let filter = Filter::new(&query, &self.0.rule_targets)?;
        let silent = self.collect_all_traces().await;
        let collected = self.0.traces.lock();
        let finished = collected.finished().after(query.after).map(|(number, request)| (Some(number), request));
        let all = finished.chain(collected.waiting().map(|request| (None, request.clone())));
        let mut requests = Vec::from_iter(all.filter_map(|(number, request)| filter.admitted(number, request)));
        requests.sort_by_key(|request| request.at_us);
        requests.drain(..query.tail.map_or(0, |tail| requests.len().saturating_sub(tail)));
        Ok(Trace { requests, last: collected.finished().last(), missed: collected.missed(), silent })
    }
}

impl Serve<ClientsQuery> for Cluster {
    async fn serve(&self, _: ClientsQuery) -> Result<ClientList, Error> {
        let silent = self.collect_all_traces().await;
        let views = self.0.traces.lock().clients();
        let events = self.recent_events(EVENTS_SEARCHED);
        Ok(ClientList { clients: warnings::judged(&views, &events, self.host().wall_ms()), silent })
    }
}

impl Cluster {
    /// Returns the brokers that run and did not answer.
    async fn collect_all_traces(&self) -> Vec<String> {
        // The survey takes in brokers that have joined by hand.
        let nodes = Vec::from_iter(self.survey().await.nodes.into_keys());
        self.collect_traces(&nodes).await.iter().map(NodeId::to_string).collect()
    }

    /// Call this before a process can no longer be asked.
    pub(super) async fn save_traces(&self, nodes: &[NodeId]) {
        if self.0.traces.lock().is_wanted() {
            self.collect_traces(nodes).await;
        }
    }

    /// For a run in which nobody will ask for the requests of a broker that was killed.
    pub fn stop_saving_traces(&self) {
        self.0.traces.lock().set_unwanted();
    }

    async fn collect_traces(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        let runs = nodes.iter().filter_map(|&node| Some((broker_of(node)?, self.run_of(node)?)));
        let collect = runs.map(|(broker, run)| async move {
            let request = self.0.traces.lock().next_request(broker);
            let Ok(page) = self.ask(run.node, &request).await else { return Some(run.node) };
            // A process that has ended meanwhile has no connections.
            if self.0.state.read(|state| state.nodes.get(&run.node).is_some_and(|process| process.is(&run))) {
                self.0.traces.lock().add(broker, page);
            }
            None
        });
        join_all(collect).await.into_iter().flatten().collect()
    }

    pub(super) fn end_trace(&self, node: NodeId) {
        let Some(broker) = broker_of(node) else { return };
        let last_page = take_last_page(&*self.0.processes.disk(node), &self.layout().notes_of(node));
        let mut collected = self.0.traces.lock();
        last_page.into_iter().for_each(|page| collected.add(broker, page));
        collected.process_ended(broker);
    }
}

fn broker_of(node: NodeId) -> Option<BrokerId> {
    match node {
        NodeId::Broker(id) => Some(id),
        NodeId::Controller(_) => None,
    }
}
