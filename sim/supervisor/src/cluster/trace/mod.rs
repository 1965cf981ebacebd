//! Collecting what brokers have recorded of their clients, and answering `trace` and `clients` from it.
//!
//! It is collected only when somebody asks, and before a broker is killed or paused, so that a busy cluster does not pay
//! for it. A broker that exits by itself leaves the rest in a file.

mod collected;
mod least_acls;
mod requests;
mod warnings;

use std::collections::BTreeSet;

pub(super) use collected::Collected;
use futures_util::future::join_all;
use tercet_api::{ClientList, ClientsQuery, Error, LeastAcls, LeastAclsQuery, Serve, Trace, TraceQuery};
use tercet_ids::BrokerId;
use tercet_proto::node::NodeId;
use tercet_proto::trace::take_last_page;

use self::requests::Filter;
use super::Cluster;
use crate::security::OWN_USER;

/// How many of the newest events are searched for rebalances.
const EVENTS_SEARCHED: usize = 4096;

impl Serve<TraceQuery> for Cluster {
    async fn serve(&self, mut query: TraceQuery) -> Result<Trace, Error> {
        query.user = query.user.map(|user| self.principal(&user)).transpose()?;
        let filter = Filter::new(&query, &self.0.rule_targets)?;
        let silent = self.collect_all_traces().await;
        let collected = self.0.traces.lock();
        let requests = filter.latest(&collected);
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

impl Serve<LeastAclsQuery> for Cluster {
    async fn serve(&self, query: LeastAclsQuery) -> Result<LeastAcls, Error> {
        let (wanted, own) = (query.user.map(|user| self.principal(&user)).transpose()?, self.principal(OWN_USER)?);
        let mut gaps =
            Vec::from_iter(self.collect_all_traces().await.iter().map(|node| format!("{node} does not answer")));
        let collected = self.0.traces.lock();
        gaps.extend(collected.lacks_needs.then(|| "clients have used more names than are kept".to_owned()));
        let needs = collected
            .needs
            .iter()
            .filter(|(it, _)| wanted.as_ref().map_or(it.principal != own, |wanted| *wanted == it.principal));
        let least = |refused: bool| {
            least_acls::least(needs.clone().filter(|(_, was_allowed)| **was_allowed || refused).map(|(it, _)| it))
        };
        let grants = least(query.refused);
        let listed = BTreeSet::from_iter(grants.iter().map(|it| &it.command));
        let refused_left_out = least(true).iter().filter(|it| !listed.contains(&it.command)).count();
        Ok(LeastAcls { grants, refused_left_out, gaps })
    }
}

impl Cluster {
    /// Returns the brokers that run and did not answer.
    pub(super) async fn collect_all_traces(&self) -> Vec<String> {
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

    pub(super) async fn collect_traces(&self, nodes: &[NodeId]) -> Vec<NodeId> {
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
