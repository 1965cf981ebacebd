//! What a wait can wait for. Each condition lists what still stands in its way, so none means "now".

use std::fmt;

use tercet_api::NodeState;
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::events::list;
use tercet_proto::metadata::{Partition, Topic, is_internal_topic};
use tercet_proto::node::{NodeId, Role};

use super::survey::{Seen, Survey};

pub(super) type Problems = Vec<String>;

pub(super) enum IsrWanted {
    Members(Vec<BrokerId>),
    Size(usize),
    Without(BrokerId),
}

/// Every broker serves the newest metadata, and every partition that can have a leader has one.
pub(super) fn ready(survey: &Survey) -> Problems {
    let mut problems = all_serving(survey);
    for (topic, number, partition) in survey.image.partitions() {
        let electable = partition.isr.iter().chain(&partition.elr).any(|&broker| survey.image.is_active(broker));
        if partition.leader.is_none() && electable {
            problems.push(format!("{}-{number} has no leader", topic.name));
        }
    }
    problems
}

pub(super) fn healthy(survey: &Survey) -> Problems {
    let mut problems = all_serving(survey);
    if survey.active_controller().is_some() {
        for status in survey.nodes.values().filter_map(Seen::status) {
            let Role::Controller { leader, .. } = status.role else { continue };
            if leader.is_none() || status.metadata_offset < survey.image.offset {
                problems.push(format!("{} has not caught up with the active controller", status.node));
            }
        }
    }
    let (internal, own): (Vec<_>, Vec<_>) = survey.image.topics.values().partition(|it| is_internal_topic(&it.name));
    problems.extend(own.into_iter().flat_map(|topic| unhealthy_partitions(topic)));
    for topic in internal {
        let (name, mut each) = (&topic.name, unhealthy_partitions(topic));
        if each.len() > 1 {
            let offline = topic.partitions.iter().filter(|partition| partition.leader.is_none()).count();
            let short = each.len() - offline;
            each = vec![format!("{name} has partitions with a short ISR ({short}) or with no leader ({offline})")];
        }
        problems.extend(each);
    }
    problems
}

fn unhealthy_partitions(topic: &Topic) -> Problems {
    let problem = |(number, partition): (i32, &Partition)| match partition.leader {
        None => Some(format!("{}-{number} has no leader", topic.name)),
        Some(_) if partition.isr.len() >= partition.replicas.len() => None,
        Some(_) => {
            let (isr, replicas) = (list(&partition.isr), list(&partition.replicas));
            Some(format!("{}-{number} has ISR {isr} of replicas {replicas}", topic.name))
        }
    };
    topic.numbered().filter_map(problem).collect()
}

pub(super) fn isr(survey: &Survey, name: &TopicPartition, partition: &Partition, wanted: &IsrWanted) -> Problems {
    if let Some(problem) = metadata_unknown(survey) {
        vec![problem]
    } else if wanted.is_met_by(&partition.isr) {
        brokers_behind(survey)
    } else {
        vec![format!("{name} has ISR {}", list(&partition.isr))]
    }
}

/// A leader that is down but not yet fenced does not count, since no client could use it.
pub(super) fn leader(survey: &Survey, name: &TopicPartition, partition: &Partition, not: Option<BrokerId>) -> Problems {
    match partition.leader {
        None => vec![format!("{name} has no leader")],
        Some(leader) if Some(leader) == not => vec![format!("{name} is led by broker {leader}")],
        Some(leader) => match not_serving(survey, NodeId::Broker(leader)) {
            Some(problem) => vec![format!("{name} is led by broker {leader}, but {problem}")],
            None => metadata_unknown(survey).into_iter().chain(brokers_behind(survey)).collect(),
        },
    }
}

/// Why the survey's metadata may be out of date. The supervisor keeps what it last saw, even when no node answers.
pub(super) fn metadata_unknown(survey: &Survey) -> Option<String> {
    match survey.nodes.values().filter_map(Seen::status).max_by_key(|status| status.metadata_offset) {
        None => Some("no node answers, so the present metadata is not known".to_owned()),
        Some(newest) if newest.metadata_offset > survey.image.offset => {
            Some(format!("{} has newer metadata, which could not be read", newest.node))
        }
        Some(_) => None,
    }
}

/// Why a node is of no use just now.
pub(super) fn not_serving(survey: &Survey, node: NodeId) -> Option<String> {
    if let Some(Seen::Down(Some(exit))) = survey.nodes.get(&node) {
        return Some(format!("{node} is down: {exit}"));
    }
    if let Some(joining) = survey.joining(node) {
        return Some(format!("{node} {}", joining.reason));
    }
    let problem = match (survey.state(node), node) {
        (NodeState::Running, NodeId::Broker(id)) if !survey.is_registered(id) => "not registered".to_owned(),
        (NodeState::Running, NodeId::Broker(id)) if !survey.image.is_unfenced(id) => "fenced".to_owned(),
        (NodeState::Running, _) => return None,
        (state, _) => state.to_string(),
    };
    Some(format!("{node} is {problem}"))
}

fn all_serving(survey: &Survey) -> Problems {
    let mut problems: Problems = survey.nodes.keys().filter_map(|&node| not_serving(survey, node)).collect();
    if survey.active_controller().is_none() {
        problems.push("no controller is active".to_owned());
    }
    problems.extend(brokers_behind(survey));
    problems
}

/// Whoever has waited for a change goes on to ask a broker, and must find it there too.
pub(super) fn brokers_behind(survey: &Survey) -> Problems {
    let serving =
        survey.nodes.values().filter_map(Seen::status).filter(|status| not_serving(survey, status.node).is_none());
    serving
        .filter(|status| matches!(status.node, NodeId::Broker(_)) && status.metadata_offset < survey.image.offset)
        .map(|status| format!("{} does not have the newest metadata", status.node))
        .collect()
}

impl IsrWanted {
    fn is_met_by(&self, isr: &[BrokerId]) -> bool {
        match self {
            Self::Members(members) => {
                members.iter().all(|b| isr.contains(b)) && isr.iter().all(|b| members.contains(b))
            }
            Self::Size(size) => isr.len() == *size,
            Self::Without(broker) => !isr.contains(broker),
        }
    }
}

/// Completes "for the ISR to".
impl fmt::Display for IsrWanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Members(members) => write!(f, "be {}", list(members)),
            Self::Size(size) => write!(f, "have size {size}"),
            Self::Without(broker) => write!(f, "be without broker {broker}"),
        }
    }
}
