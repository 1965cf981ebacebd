//! Watching a cluster, for the page that draws it. On virtual time that changes nothing of the run.

mod clients;
mod frame;
mod groups;
mod partitions;
mod records;
mod totals;

use std::collections::BTreeMap;

use serde::Serialize;
use tercet_api::{EventSummary, Folded, NumberedEvent, is_internal};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::events::EventKind;
use tercet_proto::metadata::is_internal_topic;
use tercet_proto::node::NodeId;

use self::clients::{Request, Tallies};
pub use self::frame::Frame;
use self::frame::{Broker, Controller, NamedFault, Transaction};
use self::groups::Groups;
use self::totals::Totals;
use super::Cluster;
use super::survey::Survey;

const PARTITIONS_MAX: usize = 1000;
const TRANSACTIONS_MAX: usize = 12;
/// Of one look.
const EVENTS_MAX: usize = 200;

pub struct Monitor {
    cluster: Cluster,
    last_event: u64,
    /// How many records compaction has removed from each replica.
    cleaned: BTreeMap<TopicPartition, BTreeMap<Option<NodeId>, u64>>,
    tallies: Tallies,
    groups: Groups,
}

/// What has happened since the last look.
#[derive(Default, Serialize)]
pub struct News {
    pub events: Vec<ShownEvent>,
    /// Those that have ended, but for heartbeats and empty fetches.
    pub requests: Vec<Request>,
}

#[derive(Serialize)]
pub struct ShownEvent {
    /// Whether it is the first to go when there is no room.
    pub is_detail: bool,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content {
    Single(NumberedEvent),
    /// For those about internal topics.
    Folded {
        at_ms: i64,
        r#type: &'static str,
        text: String,
    },
}

impl Monitor {
    pub fn new(cluster: &Cluster) -> Self {
        let (cleaned, tallies, groups) = Default::default();
        Self { cluster: cluster.clone(), last_event: 0, cleaned, tallies, groups }
    }

    pub async fn look(&mut self) -> (Frame, News) {
        self.cluster.host().idle().await;
        tercet_host::observe(self.look_now()).await
    }

    async fn look_now(&mut self) -> (Frame, News) {
        let cluster = &self.cluster.clone();
        let survey = cluster.survey().await;
        let answering = cluster.answering_brokers(&survey);
        let nodes = Vec::from_iter(answering.iter().copied().map(NodeId::Broker));
        let (views, offsets, activities, _) = tokio::join!(
            biased;
            cluster.replica_views(&answering, None),
            cluster.committed_offsets(&answering),
            groups::ask(cluster, &answering),
            cluster.collect_traces(&nodes),
        );
        let events = self.new_events();
        let (clients, requests) = self.tallies.update(&cluster.0.traces.lock(), cluster.host().wall_ms());

        let mut partitions = partitions::all(cluster, &survey, views, offsets);
        let groups = self.groups.update(&survey.image, activities, &partitions);
        let totals = Totals::of(&partitions, &groups, self.records_cleaned());
        let transactions = self.transactions(&survey, &partitions).await;
        partitions.retain(|it| !is_internal_topic(&it.topic) || it.bytes() > 0);
        partitions.sort_by_key(|it| is_internal_topic(&it.topic));
        let more_partitions = partitions.len().saturating_sub(PARTITIONS_MAX);
        partitions.truncate(PARTITIONS_MAX);
        records::add(cluster, &mut partitions);
        partitions.iter_mut().for_each(partitions::Partition::shorten);

        let (layout, active) = (cluster.layout(), survey.active_controller());
        let broker = |&id: &BrokerId| Broker {
            id,
            rack: survey.image.brokers.get(&id).and_then(|it| it.rack.clone()),
            state: survey.state(NodeId::Broker(id)),
            fenced: !survey.image.is_unfenced(id),
        };
        let controller =
            |&id| Controller { id, state: survey.state(NodeId::Controller(id)), active: active == Some(id) };
        let faults = cluster.0.state.read(|state| Vec::from_iter(state.faults.all().cloned()));
        let frame = Frame {
            warped_ms: survey.image.warps.since(i64::MIN),
            brokers: layout.brokers.keys().map(broker).collect(),
            controllers: layout.controllers.keys().map(controller).collect(),
            faults: faults.into_iter().map(|fault| NamedFault { text: fault.to_string(), fault }).collect(),
            partitions,
            more_partitions,
            clients,
            groups: groups.shown(),
            transactions,
            totals,
        };
        (frame, News { events, requests })
    }

    fn new_events(&mut self) -> Vec<ShownEvent> {
        let all = self.cluster.0.state.read(|state| {
            let count = state.journal.newest().saturating_sub(self.last_event);
            state.journal.recent(count as usize)
        });
        let (mut folded, mut folded_at_ms) = (Folded::default(), 0);
        for numbered @ NumberedEvent { number, event, .. } in &all {
            self.last_event = *number;
            if let EventKind::LogCompacted { partition, records_removed, .. } = &event.kind {
                *self.cleaned.entry(partition.clone()).or_default().entry(event.node).or_default() += records_removed;
            }
            if is_internal(&event.kind) {
                folded.add(numbered);
                folded_at_ms = event.at_ms;
            }
        }
        let single = |it: NumberedEvent| ShownEvent {
            is_detail: tercet_api::is_detail(&it.event.kind),
            content: Content::Single(it),
        };
        let folded = folded.take_line().map(|text| ShownEvent {
            is_detail: true,
            content: Content::Folded { at_ms: folded_at_ms, r#type: "folded", text },
        });
        EventSummary::of(all, EVENTS_MAX).events.into_iter().map(single).chain(folded).collect()
    }

    /// Each replica removes the same records, so the one that has come furthest counts.
    fn records_cleaned(&self) -> u64 {
        self.cleaned.values().filter_map(|replicas| replicas.values().max()).sum()
    }

    /// Those that are open come first.
    async fn transactions(&self, survey: &Survey, partitions: &[partitions::Partition]) -> Vec<Transaction> {
        let open = partitions.iter().flat_map(partitions::Partition::producers_with_open_transactions);
        let producers = open.chain(self.tallies.transactional_producers()).collect();
        let mut found = self.cluster.transactions_of(survey, producers).await.found;
        found.sort_by_key(|(_, view)| (!view.state.is_open(), view.transactional_id.clone()));
        found.into_iter().take(TRANSACTIONS_MAX).map(|(broker, view)| Transaction::new(broker, view)).collect()
    }
}
