//! Which events a reader has asked for.

use strum::VariantNames;
use tercet_api::{Error, EventsQuery};
use tercet_ids::TopicPartition;
use tercet_proto::events::{Event, EventKind};
use tercet_proto::groups::partition_of_group;
use tercet_proto::node::NodeId;

use super::Cluster;

/// An event must meet every condition that is given.
#[derive(Default)]
pub(super) struct EventFilter {
    topic: Option<String>,
    /// With the partition whose leader coordinates it.
    group: Option<(String, Option<TopicPartition>)>,
    /// Any of these; all nodes if empty.
    nodes: Vec<NodeId>,
    /// Any of these; all types if empty.
    types: Vec<&'static str>,
}

impl EventFilter {
    pub(super) fn admits_all(&self) -> bool {
        self.topic.is_none() && self.group.is_none() && self.nodes.is_empty() && self.types.is_empty()
    }

    pub(super) fn admits(&self, event: &Event) -> bool {
        let kind = &event.kind;
        let is_of_group = |(group, partition): &(String, Option<TopicPartition>)| {
            kind.group() == Some(group) || (partition.is_some() && kind.partition() == partition.as_ref())
        };
        self.topic.as_deref().is_none_or(|topic| kind.topic() == Some(topic))
            && self.group.as_ref().is_none_or(is_of_group)
            && (self.nodes.is_empty()
                || self.nodes.iter().any(|&node| event.node == Some(node) || is_about(&event.kind, node)))
            && (self.types.is_empty() || self.types.contains(&kind.into()))
    }
}

impl Cluster {
    pub(super) async fn event_filter(&self, query: &EventsQuery) -> Result<EventFilter, Error> {
        let types = query.r#type.iter().flat_map(|names| names.split(',')).map(event_type);
        let mut filter =
            EventFilter { topic: query.topic.clone(), types: types.collect::<Result<_, _>>()?, ..Default::default() };
        if let Some(target) = &query.node {
            filter.nodes = self.resolve(target).await?;
        }
        if let Some(group) = &query.group {
            let known = self.image().and_then(|image| partition_of_group(&image, group));
            let partition = if known.is_some() { known } else { partition_of_group(&self.survey().await.image, group) };
            filter.group = Some((group.clone(), partition));
        }
        Ok(filter)
    }
}

fn is_about(kind: &EventKind, node: NodeId) -> bool {
    match kind {
        EventKind::NodeStarted { target }
        | EventKind::NodeExited { target }
        | EventKind::EventsMissed { target, .. } => *target == node,
        EventKind::FaultInjected { fault, .. } | EventKind::FaultHealed { fault, .. } => {
            fault.split(' ').any(|word| word.parse() == Ok(node))
        }
        EventKind::ControllerElected { controller, .. } => NodeId::Controller(*controller) == node,
        EventKind::BrokerRegistered { broker, .. }
        | EventKind::BrokerUnfenced { broker }
        | EventKind::BrokerFenced { broker }
        | EventKind::BrokerShuttingDown { broker }
        | EventKind::BrokerUnregistered { broker }
        | EventKind::LeaderElected { leader: broker, .. } => NodeId::Broker(*broker) == node,
        EventKind::IsrChanged { from, to, .. } | EventKind::ReplicasChanged { from, to, .. } => {
            matches!(node, NodeId::Broker(broker) if from.contains(&broker) != to.contains(&broker))
        }
        _ => false,
    }
}

fn event_type(name: &str) -> Result<&'static str, Error> {
    let spelled = name.trim().to_lowercase().replace('-', "_");
    EventKind::VARIANTS.iter().copied().find(|known| *known == spelled).ok_or_else(|| {
        let mut choices = EventKind::VARIANTS.to_vec();
        choices.sort_by_key(|known| (!known.contains(&spelled), strsim::levenshtein(known, &spelled)));
        let message = format!("there is no type of event {name:?}; choose from {}", choices.join(", "));
        Error { message, ..Error::unknown(String::new(), choices) }
    })
}
