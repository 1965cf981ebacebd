//! What an event is about, for those who filter them.

use tercet_ids::TopicPartition;

use super::EventKind;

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
            | Self::MarkerRefused { partition, .. }
            | Self::TransactionsLoaded { partition, .. }
            | Self::RecordsArchived { partition, .. }
            | Self::GroupsLoaded { partition, .. } => Some(partition),
            _ => None,
        }
    }

    pub fn topic(&self) -> Option<&str> {
        match self {
            Self::TopicCreated { topic, .. }
            | Self::TopicDeleted { topic, .. }
            | Self::PartitionsAdded { topic, .. } => Some(topic),
            Self::SettingsChanged { resource } | Self::RequestDenied { resource, .. } => {
                resource.strip_prefix("topic ")
            }
            _ => self.partition().map(|partition| &*partition.topic),
        }
    }

    pub fn group(&self) -> Option<&str> {
        match self {
            Self::GroupRebalancing { group }
            | Self::GroupStable { group, .. }
            | Self::GroupEmpty { group }
            | Self::GroupDeleted { group }
            | Self::RecordsArchived { group, .. }
            | Self::MemberRemoved { group, .. } => Some(group),
            Self::RequestDenied { resource, .. } => resource.strip_prefix("group "),
            _ => None,
        }
    }
}
