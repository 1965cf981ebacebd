//! Every operation but those that cause [faults](crate::faults).

use std::time::Duration;

use crate::check::*;
use crate::groups::*;
use crate::healing::*;
use crate::logs::*;
use crate::membership::*;
use crate::operation::{ANSWER_LIMIT, CHANGE_LIMIT, operations};
use crate::records::*;
use crate::requests::*;
use crate::security::*;
use crate::snapshots::*;
use crate::summary::*;
use crate::trace::*;
use crate::transactions::*;
use crate::views::*;

operations! {
    pub trait ServesRoutes;

    /// Nodes, partitions and faults
    Get "/v1/status" StatusQuery => Status;
    /// A topic's replicas side by side
    Get "/v1/replicas" ReplicasQuery => TopicReplicas;
    /// The faults in force
    Get "/v1/faults" FaultsQuery => FaultList;
    /// A page of events, as a long poll
    Get "/v1/events" EventsQuery => EventPage, within |it| wait_limit(Some(it.wait_ms));
    /// The recent events that best explain a failure
    Get "/v1/events/summary" SummaryQuery => EventSummary;
    /// Who is connected, and the settings that their requests reveal
    Get "/v1/clients" ClientsQuery => ClientList;
    /// Clients' latest requests, and what came of each
    Get "/v1/trace" TraceQuery => Trace;
    /// The settings with which a client connects
    Get "/v1/client-config" ClientConfigQuery => ClientSettings;
    /// The least ACLs that cover what users have done
    Get "/v1/least-acls" LeastAclsQuery => LeastAcls;
    /// The nodes that a target names just now
    Get "/v1/nodes" NodesQuery => NodeList;
    /// A topic's records
    Get "/v1/records" RecordsQuery => RecordList, within |it| wait_limit(it.timeout_ms);
    /// The snapshots that have been taken
    Get "/v1/snapshots" SnapshotsQuery => SnapshotList;
    /// Find lost records, diverged replicas and broken transactions
    Post "/v1/check" CheckRequest => Checked, within |_| MAINTENANCE_LIMIT;
    /// Why each segment is still there
    Post "/v1/why" Question => Explanation;

    /// Create a topic, unless it exists
    Change "/v1/topics" CreateTopic => TopicCreated;
    /// Write records, with acks=all
    Change "/v1/produce" Produce => Produced;
    /// Start a new broker
    Change "/v1/add-broker" AddBroker => BrokerAdded;
    /// Unregister a broker and stop it for good
    Change "/v1/remove-broker" RemoveBroker => BrokersRemoved, within |_| WAIT_MAX + CHANGE_LIMIT;
    /// Stop nodes cleanly, and start them again
    Change "/v1/restart" Restart => Restarted, within |_| WAIT_MAX + CHANGE_LIMIT;
    /// Keep the state of every node
    Change "/v1/snapshot" TakeSnapshot => Snapshot, within |_| WAIT_MAX;
    /// Remove a snapshot
    Change "/v1/delete-snapshot" DeleteSnapshot => SnapshotList;
    /// Go back to a snapshot
    Change "/v1/restore" Restore => Restored, within |_| WAIT_MAX;
    /// Go back to how the cluster began
    Change "/v1/reset" Reset => Restored, within |_| WAIT_MAX;
    /// Start a node again
    Change "/v1/start" StartRequest => Healed;
    /// Let a paused node run again
    Change "/v1/resume" ResumeRequest => Healed;
    /// Lift one fault, or all
    Change "/v1/heal" HealRequest => Healed;
    /// Expire a group's members
    Change "/v1/evict" Evict => Evicted;

    /// Roll the active segments
    Change "/v1/roll" Roll => Changes, within |_| MAINTENANCE_LIMIT + CHANGE_LIMIT;
    /// Run the cleaner
    Change "/v1/compact" Compact => Changes, within |_| MAINTENANCE_LIMIT + CHANGE_LIMIT;
    /// Apply retention
    Change "/v1/retain" Retain => Changes, within |_| MAINTENANCE_LIMIT + CHANGE_LIMIT;
    /// Age all that is stored
    Change "/v1/warp" WarpBy => Changes, within |_| MAINTENANCE_LIMIT + CHANGE_LIMIT;

    /// Until every node serves, and every ISR is full
    Post "/v1/wait/healthy" WaitHealthy => Waited, within |it| wait_limit(it.timeout_ms);
    /// Until an ISR is as described
    Post "/v1/wait/isr" WaitIsr => Waited, within |it| wait_limit(it.timeout_ms);
    /// Until a partition has a leader
    Post "/v1/wait/leader" WaitLeader => Waited, within |it| wait_limit(it.timeout_ms);
    /// Until the high watermark has reached an offset
    Post "/v1/wait/high-watermark" WaitHighWatermark => Reached, within |it| wait_limit(it.0.timeout_ms);
    /// Until the log start has reached an offset
    Post "/v1/wait/log-start" WaitLogStart => Reached, within |it| wait_limit(it.0.timeout_ms);
    /// Until a group is stable
    Post "/v1/wait/group" WaitGroup => GroupSettled, within |it| wait_limit(it.timeout_ms);
    /// Until a group's lag is low
    Post "/v1/wait/lag" WaitLag => Lag, within |it| wait_limit(it.timeout_ms);
    /// Until a transactional id is in a state
    Post "/v1/wait/transaction" WaitTransaction => TransactionReached, within |it| wait_limit(it.timeout_ms);
    /// Until a fault has acted
    Post "/v1/wait/hits" WaitHits => HitsReached, within |it| wait_limit(it.timeout_ms);

    /// Keep an ephemeral cluster's directory
    Post "/v1/keep" Keep => Kept;
    /// End the cluster
    Post "/v1/shutdown" Shutdown => ShuttingDown;
}

fn wait_limit(timeout_ms: Option<u64>) -> Duration {
    timeout_ms.map_or(WAIT_DEFAULT, Duration::from_millis).min(WAIT_MAX) + ANSWER_LIMIT
}
