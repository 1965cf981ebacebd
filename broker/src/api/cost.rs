//! Bounds what a request can cost, before any of it is carried out.
//!
//! A small request can ask for much in three ways, and each has a limit:
//!
//! - It lists very many entries. An entry of one byte gets an answer of a hundred or more.
//! - It lists many partitions under one very long name, which is copied for each of them.
//! - It names the same thing again and again, and each time gets all that the broker knows of it.
//!
//! Within the limits, a request costs a fixed amount at most, and a few times the size of what it describes.

use std::collections::BTreeMap;

use kafka_protocol::messages::*;

const ENTRIES_MAX: usize = 100_000;
const NAME_BYTES_MAX: usize = 8 << 20;
const REPEATS_MAX: usize = 5;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Excess {
    #[error("it lists {0} entries, and the limit is {ENTRIES_MAX}; send them in several requests")]
    Entries(usize),
    #[error(
        "its names come to {0} bytes, counted once for each partition, and the limit is {NAME_BYTES_MAX}; \
         send fewer partitions at a time"
    )]
    NameBytes(usize),
    #[error("it names one topic, partition, group or broker {0} times, and the limit is {REPEATS_MAX}; name each once")]
    Repeats(usize),
}

/// A request that can say what it lists.
pub(super) trait Listed {
    /// Whether an entry that is repeated is worked on again, at a cost that its own bytes do not bound.
    const REPEATS_COST: bool;

    fn list<'a>(&'a self, entries: &mut Entries<'a>);
}

pub(super) fn check<R: Listed>(request: &R) -> Result<(), Excess> {
    let mut entries = Entries { count: 0, name_bytes: 0, numbers: R::REPEATS_COST.then(BTreeMap::new) };
    request.list(&mut entries);
    if entries.count > ENTRIES_MAX {
        return Err(Excess::Entries(entries.count));
    }
    if entries.name_bytes > NAME_BYTES_MAX {
        return Err(Excess::NameBytes(entries.name_bytes));
    }
    let most_repeats = |mut numbers: Vec<i32>| {
        numbers.sort_unstable();
        numbers.chunk_by(i32::eq).map(<[i32]>::len).max()
    };
    match entries.numbers.into_iter().flat_map(BTreeMap::into_values).filter_map(most_repeats).max() {
        Some(repeats) if repeats > REPEATS_MAX => Err(Excess::Repeats(repeats)),
        _ => Ok(()),
    }
}

/// A name, and what it is within, such as a topic and its group.
type Name<'a> = (&'a str, &'a [u8]);

pub(super) struct Entries<'a> {
    count: usize,
    name_bytes: usize,
    /// The numbers listed under each name. `None` if repeats do not matter.
    numbers: Option<BTreeMap<Name<'a>, Vec<i32>>>,
}

impl<'a> Entries<'a> {
    /// Entries that cost the same whatever they say.
    fn plain(&mut self, count: usize) {
        self.count += count;
    }

    /// An entry for each number, such as a topic's partitions. A name with none is an entry itself.
    fn numbered(&mut self, name: Name<'a>, numbers: impl ExactSizeIterator<Item = i32>) {
        let count = numbers.len().max(1);
        self.count += count;
        self.name_bytes = self.name_bytes.saturating_add(count.saturating_mul(name.0.len() + name.1.len()));
        // The check itself must stay cheap for a request that is already refused.
        let is_within_limits = self.count <= ENTRIES_MAX && self.name_bytes <= NAME_BYTES_MAX;
        if let Some(lists) = self.numbers.as_mut().filter(|_| is_within_limits) {
            lists.entry(name).or_default().extend(numbers);
        }
    }

    fn topic(&mut self, name: &'a str, partitions: impl ExactSizeIterator<Item = i32>) {
        self.numbered(("", name.as_bytes()), partitions);
    }

    /// All of a group or a transaction, such as its members or its partitions.
    fn group(&mut self, id: &'a str) {
        self.numbered((id, &[]), [0].into_iter());
    }
}

macro_rules! listed {
    (repeats_cost: $repeats_cost:literal, $($request:ty => |$it:pat_param, $entries:pat_param| $list:expr;)*) => {
        $(impl Listed for $request {
            const REPEATS_COST: bool = $repeats_cost;

            fn list<'a>(&'a self, $entries: &mut Entries<'a>) {
                let $it = self;
                $list
            }
        })*
    };
}

macro_rules! share_states {
    ($request:ident, $entries:ident) => {
        for topic in &$request.topics {
            $entries.numbered(
                (&$request.group_id, topic.topic_id.as_bytes()),
                topic.partitions.iter().map(|it| it.partition),
            );
        }
    };
}

listed! {
    repeats_cost: true,
    // Each batch may have to be decompressed.
    ProduceRequest => |it, entries| for topic in &it.topic_data {
        entries.numbered((&topic.name, topic.topic_id.as_bytes()), topic.partition_data.iter().map(|it| it.index));
    };
    FetchRequest => |it, entries| for topic in &it.topics {
        entries.numbered((&topic.topic, topic.topic_id.as_bytes()), topic.partitions.iter().map(|it| it.partition));
    };
    DeleteRecordsRequest => |it, entries| for topic in &it.topics {
        entries.topic(&topic.name, topic.partitions.iter().map(|it| it.partition_index));
    };
    DescribeProducersRequest => |it, entries| for topic in &it.topics {
        entries.topic(&topic.name, topic.partition_indexes.iter().copied());
    };
    AlterPartitionReassignmentsRequest => |it, entries| for topic in &it.topics {
        entries.topic(&topic.name, topic.partitions.iter().map(|it| it.partition_index));
    };
    DescribeConfigsRequest => |it, entries| for resource in &it.resources {
        match resource.resource_name.parse() {
            // "1", "01" and "+1" are the same broker.
            Ok(id) if resource.resource_type == super::describe_configs::BROKER => {
                entries.numbered(("broker", &[]), [id].into_iter());
            }
            _ => entries.topic(&resource.resource_name, [resource.resource_type.into()].into_iter()),
        }
    };
    DescribeTransactionsRequest => |it, entries| it.transactional_ids.iter().for_each(|id| entries.group(id));
    // Each entry is a write.
    WriteTxnMarkersRequest => |it, entries| for marker in &it.markers {
        entries.plain(1);
        for topic in &marker.topics {
            entries.topic(&topic.name, topic.partition_indexes.iter().copied());
        }
    };
    DescribeGroupsRequest => |it, entries| it.groups.iter().for_each(|id| entries.group(id));
    ConsumerGroupDescribeRequest => |it, entries| it.group_ids.iter().for_each(|id| entries.group(id));
    ShareGroupDescribeRequest => |it, entries| it.group_ids.iter().for_each(|id| entries.group(id));
    StreamsGroupDescribeRequest => |it, entries| it.group_ids.iter().for_each(|id| entries.group(id));
    DescribeShareGroupOffsetsRequest => |it, entries| for group in &it.groups {
        entries.group(&group.group_id);
        for topic in group.topics.iter().flatten() {
            entries.numbered((&group.group_id, topic.topic_name.as_bytes()), topic.partitions.iter().copied());
        }
    };
    ShareFetchRequest => |it, entries| for topic in &it.topics {
        let group = it.group_id.as_ref().map_or("", |id| id);
        entries.numbered((group, topic.topic_id.as_bytes()), topic.partitions.iter().map(|it| it.partition_index));
    };
    ShareAcknowledgeRequest => |it, entries| for topic in &it.topics {
        let group = it.group_id.as_ref().map_or("", |id| id);
        entries.numbered((group, topic.topic_id.as_bytes()), topic.partitions.iter().map(|it| it.partition_index));
    };
    InitializeShareGroupStateRequest => |it, entries| share_states!(it, entries);
    ReadShareGroupStateRequest => |it, entries| share_states!(it, entries);
    WriteShareGroupStateRequest => |it, entries| share_states!(it, entries);
    DeleteShareGroupStateRequest => |it, entries| share_states!(it, entries);
    ReadShareGroupStateSummaryRequest => |it, entries| share_states!(it, entries);
    OffsetFetchRequest => |it, entries| {
        for topic in it.topics.iter().flatten() {
            entries.topic(&topic.name, topic.partition_indexes.iter().copied());
        }
        for group in &it.groups {
            let Some(topics) = &group.topics else {
                entries.group(&group.group_id);
                continue;
            };
            entries.plain(1);
            for topic in topics {
                let name = if topic.name.is_empty() { topic.topic_id.as_bytes() } else { topic.name.as_bytes() };
                entries.numbered((&group.group_id, name), topic.partition_indexes.iter().copied());
            }
        }
    };
}

listed! {
    repeats_cost: false,
    ListOffsetsRequest => |it, entries| for topic in &it.topics {
        entries.topic(&topic.name, topic.partitions.iter().map(|it| it.partition_index));
    };
    OffsetForLeaderEpochRequest => |it, entries| for topic in &it.topics {
        entries.topic(&topic.topic, topic.partitions.iter().map(|it| it.partition));
    };
    // The group's id is in the record of each partition.
    OffsetCommitRequest => |it, entries| for topic in &it.topics {
        entries.numbered((&it.group_id, topic.name.as_bytes()), topic.partitions.iter().map(|it| it.partition_index));
    };
    TxnOffsetCommitRequest => |it, entries| for topic in &it.topics {
        entries.numbered((&it.group_id, topic.name.as_bytes()), topic.partitions.iter().map(|it| it.partition_index));
    };
    AddPartitionsToTxnRequest => |it, entries| {
        entries.plain(it.transactions.len());
        for topic in it.transactions.iter().flat_map(|it| &it.topics).chain(&it.v3_and_below_topics) {
            entries.topic(&topic.name, topic.partitions.iter().copied());
        }
    };
    OffsetDeleteRequest => |it, entries| for topic in &it.topics {
        entries.numbered((&it.group_id, topic.name.as_bytes()), topic.partitions.iter().map(|it| it.partition_index));
    };
    ElectLeadersRequest => |it, entries| for topic in it.topic_partitions.iter().flatten() {
        entries.topic(&topic.topic, topic.partitions.iter().copied());
    };
    DescribeLogDirsRequest => |it, entries| for topic in it.topics.iter().flatten() {
        entries.topic(&topic.topic, topic.partitions.iter().copied());
    };
    ListPartitionReassignmentsRequest => |it, entries| for topic in it.topics.iter().flatten() {
        entries.topic(&topic.name, topic.partition_indexes.iter().copied());
    };
    AlterReplicaLogDirsRequest => |it, entries| for dir in &it.dirs {
        for topic in &dir.topics {
            entries.numbered((&dir.path, topic.name.as_bytes()), topic.partitions.iter().copied());
        }
    };
    MetadataRequest => |it, entries| entries.plain(it.topics.as_ref().map_or(0, Vec::len));
    DescribeTopicPartitionsRequest => |it, entries| entries.plain(it.topics.len());
    CreateTopicsRequest => |it, entries| entries.plain(it.topics.len());
    CreatePartitionsRequest => |it, entries| entries.plain(it.topics.len());
    DeleteTopicsRequest => |it, entries| entries.plain(it.topics.len() + it.topic_names.len());
    AlterConfigsRequest => |it, entries| entries.plain(it.resources.len());
    IncrementalAlterConfigsRequest => |it, entries| entries.plain(it.resources.len());
    FindCoordinatorRequest => |it, entries| entries.plain(it.coordinator_keys.len());
    DeleteGroupsRequest => |it, entries| entries.plain(it.groups_names.len());
    ListGroupsRequest => |it, entries| entries.plain(it.states_filter.len() + it.types_filter.len());
    ListTransactionsRequest => |it, entries| entries.plain(it.state_filters.len() + it.producer_id_filters.len());
    JoinGroupRequest => |it, entries| entries.plain(it.protocols.len());
    SyncGroupRequest => |it, entries| entries.plain(it.assignments.len());
    LeaveGroupRequest => |it, entries| entries.plain(it.members.len());
    ConsumerGroupHeartbeatRequest => |it, entries| {
        entries.plain(it.subscribed_topic_names.as_ref().map_or(0, Vec::len));
        it.topic_partitions.iter().flatten().for_each(|topic| entries.plain(topic.partitions.len().max(1)));
    };
    ShareGroupHeartbeatRequest => |it, entries| entries.plain(it.subscribed_topic_names.as_ref().map_or(0, Vec::len));
    StreamsGroupHeartbeatRequest => |it, entries| for tasks in it.active_tasks.iter().chain(&it.standby_tasks).flatten() {
        entries.topic(&tasks.subtopology_id, tasks.partitions.iter().copied());
    };
    AlterShareGroupOffsetsRequest => |it, entries| for topic in &it.topics {
        entries.numbered((&it.group_id, topic.topic_name.as_bytes()), topic.partitions.iter().map(|it| it.partition_index));
    };
    DeleteShareGroupOffsetsRequest => |it, entries| entries.plain(it.topics.len());
    UpdateFeaturesRequest => |it, entries| entries.plain(it.feature_updates.len());
    ListConfigResourcesRequest => |it, entries| entries.plain(it.resource_types.len());
    CreateAclsRequest => |it, entries| entries.plain(it.creations.len());
    DeleteAclsRequest => |it, entries| entries.plain(it.filters.len());
    AlterClientQuotasRequest => |it, entries| it.entries.iter().for_each(|it| entries.plain(it.entity.len().max(1)));
    DescribeUserScramCredentialsRequest => |it, entries| entries.plain(it.users.as_ref().map_or(0, Vec::len));
    AlterUserScramCredentialsRequest => |it, entries| entries.plain(it.deletions.len() + it.upsertions.len());
    CreateDelegationTokenRequest => |it, entries| entries.plain(it.renewers.len());
    DescribeDelegationTokenRequest => |it, entries| entries.plain(it.owners.as_ref().map_or(0, Vec::len));
    // These list nothing that is worked on.
    AddOffsetsToTxnRequest => |_, _| ();
    AddRaftVoterRequest => |_, _| ();
    RemoveRaftVoterRequest => |_, _| ();
    UnregisterBrokerRequest => |_, _| ();
    ApiVersionsRequest => |_, _| ();
    DescribeAclsRequest => |_, _| ();
    DescribeClientQuotasRequest => |_, _| ();
    DescribeClusterRequest => |_, _| ();
    DescribeQuorumRequest => |_, _| ();
    EndTxnRequest => |_, _| ();
    ExpireDelegationTokenRequest => |_, _| ();
    HeartbeatRequest => |_, _| ();
    RenewDelegationTokenRequest => |_, _| ();
    InitProducerIdRequest => |_, _| ();
    SaslAuthenticateRequest => |_, _| ();
    SaslHandshakeRequest => |_, _| ();
}
