use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerEpoch, BrokerId, ControllerId, LeaderEpoch, Offset, TopicPartition, Uuid};
use tercet_text::printable;

use crate::node::NodeId;

/// What happened. The JSON form is public: add to it, and rename nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    // Seen by the supervisor.
    NodeStarted {
        target: NodeId,
    },
    NodeExited {
        target: NodeId,
    },
    FaultInjected {
        id: u64,
        fault: String,
    },
    FaultHealed {
        id: u64,
        fault: String,
    },
    EventsMissed {
        target: NodeId,
        count: u64,
    },

    // Seen by the active controller.
    ControllerElected {
        controller: ControllerId,
        term: u64,
    },
    BrokerRegistered {
        broker: BrokerId,
        epoch: BrokerEpoch,
    },
    BrokerUnfenced {
        broker: BrokerId,
    },
    BrokerFenced {
        broker: BrokerId,
    },
    BrokerShuttingDown {
        broker: BrokerId,
    },
    BrokerUnregistered {
        broker: BrokerId,
    },
    /// With no snapshot, it was reset.
    ClusterRestored {
        snapshot: Option<String>,
    },
    TopicCreated {
        topic: String,
        id: Uuid,
        partitions: usize,
        replication_factor: usize,
    },
    TopicDeleted {
        topic: String,
        id: Uuid,
    },
    /// `resource` reads `topic orders`, `broker 1` or `all brokers`.
    SettingsChanged {
        resource: String,
    },
    /// An ACL, a credential, a quota or a delegation token.
    SecurityChanged {
        change: String,
    },
    PartitionsAdded {
        topic: String,
        total: usize,
    },
    ReplicasChanged {
        partition: TopicPartition,
        from: Vec<BrokerId>,
        to: Vec<BrokerId>,
    },
    Warped {
        by_ms: i64,
    },
    LeaderElected {
        partition: TopicPartition,
        leader: BrokerId,
        leader_epoch: LeaderEpoch,
        election: Election,
    },
    PartitionOffline {
        partition: TopicPartition,
        leader_epoch: LeaderEpoch,
    },
    IsrChanged {
        partition: TopicPartition,
        from: Vec<BrokerId>,
        to: Vec<BrokerId>,
    },

    // Seen by a broker.
    BrokerReady {
        broker: BrokerId,
    },
    BecameLeader {
        partition: TopicPartition,
        leader_epoch: LeaderEpoch,
        log_end: Offset,
    },
    SegmentRolled {
        partition: TopicPartition,
        base_offset: Offset,
    },
    SegmentDeleted {
        partition: TopicPartition,
        base_offset: Offset,
        bytes: u64,
    },
    LogStartRaised {
        partition: TopicPartition,
        log_start: Offset,
    },
    LogCompacted {
        partition: TopicPartition,
        segments: u64,
        records_removed: u64,
    },
    /// The cleaner leaves this replica alone until the damaged segment is gone, or a user asks again.
    CleaningFailed {
        partition: TopicPartition,
    },
    /// Offsets from `to` up to, but not including, `from` are gone.
    LogTruncated {
        partition: TopicPartition,
        from: Offset,
        to: Offset,
    },
    /// The log was emptied, and begins again at `at`.
    LogRestarted {
        partition: TopicPartition,
        at: Offset,
    },
    LogRepaired {
        partition: TopicPartition,
    },
    /// A batch cannot be right, or offsets are missing. All before that is still served.
    LogDamaged {
        partition: TopicPartition,
    },
    ReplicaDeleted {
        partition: TopicPartition,
    },
    /// A `-stray` directory that was once this replica's has been removed, with `bytes` of records.
    StrayDeleted {
        partition: TopicPartition,
        bytes: u64,
    },
    /// One of the log root's checkpoints could not be understood, and was replaced by an empty one.
    CheckpointReset {
        file: String,
    },
    ReplicaFailed {
        partition: TopicPartition,
    },
    GroupsLoaded {
        partition: TopicPartition,
        groups: usize,
    },
    GroupRebalancing {
        group: String,
    },
    GroupStable {
        group: String,
        generation: i32,
        members: usize,
    },
    GroupEmpty {
        group: String,
    },
    GroupDeleted {
        group: String,
    },
    MemberRemoved {
        group: String,
        member: String,
    },
    /// A share group will not be given these records again, though it has not accepted or rejected them.
    RecordsArchived {
        group: String,
        partition: TopicPartition,
        first_offset: Offset,
        records: u64,
    },
    TransactionsLoaded {
        partition: TopicPartition,
        transactional_ids: usize,
    },
    /// By its coordinator, and not at its producer's request.
    TransactionAborted {
        transactional_id: String,
    },
    /// For good, so the coordinator has stopped sending it.
    MarkerRefused {
        transactional_id: String,
        partition: TopicPartition,
    },
    TransactionalIdExpired {
        transactional_id: String,
    },
    /// A rule acted on a request.
    FaultFired {
        id: u64,
    },
    /// A client sent what cannot be answered, and its connection was closed.
    ClientRefused {
        client: String,
    },
    /// A request was beyond a limit, and its response has no room for the reason.
    RequestRefused {
        client: String,
    },
    /// TLS or SASL failed. `principal` is who it claimed to be.
    LoginRefused {
        client: String,
        principal: Option<String>,
    },
    /// The ACLs did not allow it. `resource` reads `topic orders` or `the cluster`.
    RequestDenied {
        client: String,
        principal: String,
        operation: String,
        resource: String,
    },
    ClientThrottled {
        client: String,
        quota: String,
    },
    /// A listener has another certificate, or other settings.
    ListenerChanged {
        listener: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Election {
    /// From the ISR.
    Clean,
    /// From the eligible leader replicas, which loses nothing either.
    Eligible,
    /// From outside both, so committed records may be lost.
    Unclean,
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeStarted { target } => write!(f, "{target} started"),
            Self::NodeExited { target } => write!(f, "{target} exited"),
            Self::FaultInjected { id, fault } => write!(f, "fault {id} began ({fault})"),
            Self::FaultHealed { id, fault } => write!(f, "fault {id} ended ({fault})"),
            Self::EventsMissed { target, count } => write!(f, "{count} events of {target} were missed"),
            Self::ControllerElected { controller, term } => {
                write!(f, "controller {controller} became active in term {term}")
            }
            Self::BrokerRegistered { broker, epoch } => write!(f, "broker {broker} registered with epoch {epoch}"),
            Self::BrokerUnfenced { broker } => write!(f, "broker {broker} was unfenced"),
            Self::BrokerFenced { broker } => write!(f, "broker {broker} was fenced"),
            Self::BrokerShuttingDown { broker } => write!(f, "broker {broker} began a controlled shutdown"),
            Self::BrokerUnregistered { broker } => write!(f, "broker {broker} was unregistered"),
            Self::ClusterRestored { snapshot: Some(name) } => write!(f, "the cluster went back to snapshot {name}"),
            Self::ClusterRestored { snapshot: None } => f.write_str("the cluster was reset"),
            Self::TopicCreated { topic, partitions, replication_factor, .. } => {
                write!(
                    f,
                    "topic {topic} was created (partitions: {partitions}, replicas of each: {replication_factor})"
                )
            }
            Self::TopicDeleted { topic, .. } => write!(f, "topic {topic} was deleted"),
            Self::SettingsChanged { resource } => write!(f, "the settings of {resource} changed"),
            Self::PartitionsAdded { topic, total } => write!(f, "topic {topic} now has {total} partitions"),
            Self::ReplicasChanged { partition, from, to } => {
                write!(f, "{partition} replicas went from {} to {}", list(from), list(to))
            }
            Self::Warped { by_ms } => {
                let by = humantime::format_duration(Duration::from_millis(by_ms.unsigned_abs()));
                write!(f, "all that is stored was aged by {by}")
            }
            Self::LeaderElected { partition, leader, leader_epoch, election } => {
                let how = match election {
                    Election::Clean => "",
                    Election::Eligible => ", from the eligible replicas",
                    Election::Unclean => ", uncleanly",
                };
                write!(f, "{partition} elected broker {leader} in epoch {leader_epoch}{how}")
            }
            Self::PartitionOffline { partition, .. } => write!(f, "{partition} has no leader"),
            Self::IsrChanged { partition, from, to } => {
                write!(f, "{partition} ISR went from {} to {}", list(from), list(to))
            }
            Self::BrokerReady { broker } => write!(f, "broker {broker} accepts clients"),
            Self::BecameLeader { partition, leader_epoch, log_end } => {
                write!(f, "{partition} is led here in epoch {leader_epoch}, from offset {log_end}")
            }
            Self::SegmentRolled { partition, base_offset } => write!(f, "{partition} rolled segment {base_offset}"),
            Self::SegmentDeleted { partition, base_offset, bytes } => {
                write!(f, "{partition} deleted segment {base_offset} ({bytes} bytes)")
            }
            Self::LogStartRaised { partition, log_start } => write!(f, "{partition} now starts at offset {log_start}"),
            Self::LogCompacted { partition, segments, records_removed } => {
                write!(f, "{partition} was compacted (segments: {segments}, records removed: {records_removed})")
            }
            Self::CleaningFailed { partition } => write!(f, "{partition} can no longer be compacted here"),
            Self::LogTruncated { partition, from, to } => {
                write!(f, "{partition} was truncated from offset {from} back to {to}")
            }
            Self::LogRestarted { partition, at } => write!(f, "{partition} was emptied and restarts at offset {at}"),
            Self::LogRepaired { partition } => write!(f, "{partition} was repaired"),
            Self::LogDamaged { partition } => write!(f, "{partition} is damaged"),
            Self::ReplicaDeleted { partition } => write!(f, "{partition} is no longer kept here"),
            Self::StrayDeleted { partition, bytes } => {
                write!(f, "a stray log of {partition} was deleted ({bytes} bytes)")
            }
            Self::CheckpointReset { file } => write!(f, "{file} was reset"),
            Self::ReplicaFailed { partition } => write!(f, "{partition} stopped on this broker"),
            Self::GroupsLoaded { partition, groups } => write!(f, "the groups of {partition} were loaded ({groups})"),
            Self::GroupRebalancing { group } => write!(f, "group {} began to rebalance", group.escape_debug()),
            Self::GroupStable { group, generation, members } => {
                write!(f, "group {} is stable in generation {generation} (members: {members})", group.escape_debug())
            }
            Self::GroupEmpty { group } => write!(f, "group {} has no members", group.escape_debug()),
            Self::GroupDeleted { group } => write!(f, "group {} was deleted", group.escape_debug()),
            Self::RecordsArchived { group, partition, first_offset, records } => {
                let group = group.escape_debug();
                write!(
                    f,
                    "group {group} gave up on records of {partition} from offset {first_offset} (records: {records})"
                )
            }
            Self::MemberRemoved { group, member } => {
                write!(f, "group {} lost member {}", group.escape_debug(), member.escape_debug())
            }
            Self::TransactionsLoaded { partition, transactional_ids } => {
                write!(f, "the transactional ids of {partition} were loaded ({transactional_ids})")
            }
            Self::MarkerRefused { transactional_id, partition } => {
                write!(f, "{partition} refused the marker of {}", transactional_id.escape_debug())
            }
            Self::TransactionAborted { transactional_id } => {
                write!(f, "the transaction of {} was aborted", transactional_id.escape_debug())
            }
            Self::TransactionalIdExpired { transactional_id } => {
                write!(f, "transactional id {} expired", transactional_id.escape_debug())
            }
            Self::FaultFired { id } => write!(f, "fault {id} fired"),
            Self::ClientRefused { client } => write!(f, "the connection of {client} was closed"),
            Self::RequestRefused { client } => write!(f, "a request of {client} was refused"),
            Self::LoginRefused { client, principal: None } => write!(f, "{client} could not log in"),
            Self::LoginRefused { client, principal: Some(name) } => {
                write!(f, "{client} could not log in as {}", printable(name))
            }
            Self::RequestDenied { client, principal, operation, resource } => {
                write!(f, "{} ({client}) was denied {operation} on {}", printable(principal), printable(resource))
            }
            Self::ClientThrottled { client, quota } => write!(f, "{client} is throttled by {quota}"),
            Self::ListenerChanged { listener } => write!(f, "listener {listener} was set up again"),
            Self::SecurityChanged { change } => f.write_str(&printable(change)),
        }
    }
}

/// Broker ids as Kafka's tools print them, `1,2,3`; or `none`.
pub fn list(brokers: &[BrokerId]) -> String {
    let ids: Vec<String> = brokers.iter().map(BrokerId::to_string).collect();
    if ids.is_empty() { "none".to_owned() } else { ids.join(",") }
}
