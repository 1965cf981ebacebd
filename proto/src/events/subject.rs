//! What an event is about, for those who filter them.

use tercet_ids::TopicPartition;

use super::{Event, EventKind};
use crate::metadata::is_internal_topic;
use crate::node::NodeId;

impl EventKind {
    pub fn partition(&self) -> Option<&TopicPartition> {
        match self {
            Self::ReplicasChanged { partition, .. }
            | Self::LeaderElected { partition, .. }
            | Self::PartitionOffline { partition, .. }
            | Self::IsrChanged { partition, .. }
            | Self::BecameLeader { partition, .. }
            | Self::SegmentRolled { partition, .. }
            | Self::SegmentDeleted { partition, .. }
            | Self::LogStartRaised { partition, .. }
            | Self::LogCompacted { partition, .. }
            | Self::CleaningFailed { partition }
            | Self::LogTruncated { partition, .. }
            | Self::LogRestarted { partition, .. }
            | Self::LogRepaired { partition }
            | Self::LogDamaged { partition }
            | Self::ReplicaDeleted { partition }
            | Self::StrayDeleted { partition, .. }
            | Self::ReplicaFailed { partition }
            | Self::GroupsLoaded { partition, .. } => Some(partition),
            _ => None,
        }
    }

    pub fn topic(&self) -> Option<&str> {
        match self {
            Self::TopicCreated { topic, .. }
            | Self::TopicDeleted { topic, .. }
            | Self::PartitionsAdded { topic, .. } => Some(topic),
            Self::SettingsChanged { resource } => resource.strip_prefix("topic "),
            _ => self.partition().map(|partition| &*partition.topic),
        }
    }

    pub fn group(&self) -> Option<&str> {
        match self {
            Self::GroupRebalancing { group }
            | Self::GroupStable { group, .. }
            | Self::GroupEmpty { group }
            | Self::GroupDeleted { group }
            | Self::MemberRemoved { group, .. } => Some(group),
            _ => None,
        }
    }

    /// Whether it is one of the many that follow each change of a broker for each partition of an internal topic.
    /// Damage is rare, and is not among them.
    pub fn is_internal(&self) -> bool {
        let is_damage =
            matches!(self, Self::LogDamaged { .. } | Self::ReplicaFailed { .. } | Self::CleaningFailed { .. });
        !is_damage && self.partition().is_some_and(|partition| is_internal_topic(&partition.topic))
    }

    /// Whether it comes in floods under load, and changes nothing that a wait could wait for.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::SegmentRolled { .. } | Self::SegmentDeleted { .. } | Self::ClientRefused { .. })
    }

    fn is_about(&self, node: NodeId) -> bool {
        match self {
            Self::NodeStarted { target } | Self::NodeExited { target } | Self::EventsMissed { target, .. } => {
                *target == node
            }
            Self::FaultInjected { fault, .. } | Self::FaultHealed { fault, .. } => {
                fault.split(' ').any(|word| word.parse() == Ok(node))
            }
            Self::ControllerElected { controller, .. } => NodeId::Controller(*controller) == node,
            Self::BrokerRegistered { broker, .. }
            | Self::BrokerUnfenced { broker }
            | Self::BrokerFenced { broker }
            | Self::BrokerShuttingDown { broker }
            | Self::LeaderElected { leader: broker, .. } => NodeId::Broker(*broker) == node,
            Self::IsrChanged { from, to, .. } | Self::ReplicasChanged { from, to, .. } => {
                matches!(node, NodeId::Broker(broker) if from.contains(&broker) != to.contains(&broker))
            }
            _ => false,
        }
    }
}

impl Event {
    /// Whether the node saw it, or it is about the node.
    pub fn concerns(&self, node: NodeId) -> bool {
        self.node == Some(node) || self.kind.is_about(node)
    }
}
