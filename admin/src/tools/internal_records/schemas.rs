//! The fields of each type of record in `__consumer_offsets`, `__transaction_state` and `__share_group_state`.

use super::Kind::{Bytes, Embedded, Id, Int8, Int16, Int32, Int64, List, Nullable, Port, Structures, Text};
use super::{Field, Schema};

/// Each is a name and a kind, and then perhaps the versions that have it, and its tag.
macro_rules! fields {
    ($($name:literal: $kind:expr $(, in $first:literal to $last:tt)? $(, tag $tag:literal)?);* $(;)?) => {
        &[$(Field {
            name: $name,
            kind: $kind,
            versions: [$(($first, $last),)? (0, NOW)][0],
            tag: [$(Some($tag),)? None][0],
        }),*]
    };
}

const NOW: i16 = i16::MAX;
type Fields = &'static [Field];

/// Of the types that have only ever had one version, which is flexible.
const fn only(kind: i16, key: Fields, value: Fields) -> Schema {
    Schema { kind, key, value, version_max: 0, first_flexible: 0 }
}

const OF_PARTITION: Fields = fields!["group": Text; "topic": Text; "partition": Int32];
const OF_GROUP: Fields = fields!["groupId": Text];
const OF_MEMBER: Fields = fields!["groupId": Text; "memberId": Text];

const OFFSET: Fields = fields![
    "offset": Int64; "leaderEpoch": Int32, in 3 to NOW; "metadata": Text; "commitTimestamp": Int64;
    "expireTimestamp": Int64, in 1 to 1; "topicId": Id, in 4 to NOW, tag 0
];
const BY_NAME: Fields = fields!["topic": Text; "partitions": List(&Int32)];
const SUBSCRIPTION: Fields = fields![
    "topics": List(&Text); "userData": Bytes; "ownedPartitions": Structures(BY_NAME), in 1 to NOW;
    "generationId": Int32, in 2 to NOW; "rackId": Text, in 3 to NOW
];
const CLASSIC_MEMBER: Fields = fields![
    "memberId": Text; "groupInstanceId": Text, in 3 to NOW; "clientId": Text; "clientHost": Text;
    "rebalanceTimeout": Int32, in 1 to NOW; "sessionTimeout": Int32; "subscription": Embedded(SUBSCRIPTION);
    "assignment": Embedded(fields!["assignedPartitions": Structures(BY_NAME); "userData": Bytes])
];
const CLASSIC_GROUP: Fields = fields![
    "protocolType": Text; "generation": Int32; "protocol": Text; "leader": Text;
    "currentStateTimestamp": Int64, in 2 to NOW; "members": Structures(CLASSIC_MEMBER)
];

const PARTITIONS: Fields = fields!["topicId": Id; "partitions": List(&Int32); "assignmentEpochs": List(&Int32), tag 0];
const TARGET_EPOCH: Fields = fields!["assignmentEpoch": Int32; "assignmentTimestamp": Int64, tag 0];
const TARGET: Fields = fields!["topicPartitions": Structures(PARTITIONS)];
const CONSUMER_MEMBER: Fields = fields![
    "instanceId": Text; "rackId": Text; "clientId": Text; "clientHost": Text; "subscribedTopicNames": List(&Text);
    "subscribedTopicRegex": Text; "rebalanceTimeoutMs": Int32; "serverAssignor": Text;
    "classicMemberMetadata": Nullable(fields![
        "sessionTimeoutMs": Int32; "supportedProtocols": Structures(fields!["name": Text; "metadata": Bytes])
    ]), tag 0
];
const CONSUMER_ASSIGNMENT: Fields = fields![
    "memberEpoch": Int32; "previousMemberEpoch": Int32; "state": Int8; "assignedPartitions": Structures(PARTITIONS);
    "partitionsPendingRevocation": Structures(PARTITIONS)
];
const SUBSCRIBED_TOPIC: Fields = fields![
    "topicId": Id; "topicName": Text; "numPartitions": Int32;
    "partitionMetadata": Structures(fields!["partition": Int32; "racks": List(&Text)])
];

const SHARE_MEMBER: Fields =
    fields!["rackId": Text; "clientId": Text; "clientHost": Text; "subscribedTopicNames": List(&Text)];
const SHARE_ASSIGNMENT: Fields = fields![
    "memberEpoch": Int32; "previousMemberEpoch": Int32; "state": Int8; "assignedPartitions": Structures(PARTITIONS)
];
const NAMED_PARTITIONS: Fields = fields!["topicId": Id; "topicName": Text; "partitions": List(&Int32)];
const SHARE_PARTITIONS: Fields = fields![
    "initializingTopics": Structures(NAMED_PARTITIONS); "initializedTopics": Structures(NAMED_PARTITIONS);
    "deletingTopics": Structures(fields!["topicId": Id; "topicName": Text])
];

const PAIR: Fields = fields!["key": Text; "value": Text];
const TASKS: Fields =
    fields!["subtopologyId": Text; "partitions": List(&Int32); "assignmentEpochs": List(&Int32), tag 0];
const STREAMS_EPOCH: Fields = fields![
    "epoch": Int32; "metadataHash": Int64; "validatedTopologyEpoch": Int32, tag 0;
    "lastAssignmentConfigs": Structures(PAIR), tag 1
];
const STREAMS_MEMBER: Fields = fields![
    "instanceId": Text; "rackId": Text; "clientId": Text; "clientHost": Text; "rebalanceTimeoutMs": Int32;
    "topologyEpoch": Int32; "processId": Text; "userEndpoint": Nullable(fields!["host": Text; "port": Port]);
    "clientTags": Structures(PAIR)
];
const STREAMS_TARGET: Fields =
    fields!["activeTasks": Structures(TASKS); "standbyTasks": Structures(TASKS); "warmupTasks": Structures(TASKS)];
const STREAMS_ASSIGNMENT: Fields = fields![
    "memberEpoch": Int32; "previousMemberEpoch": Int32; "state": Int8; "activeTasks": Structures(TASKS);
    "standbyTasks": Structures(TASKS); "warmupTasks": Structures(TASKS);
    "activeTasksPendingRevocation": Structures(TASKS); "standbyTasksPendingRevocation": Structures(TASKS);
    "warmupTasksPendingRevocation": Structures(TASKS)
];
const STREAMS_TOPIC: Fields =
    fields!["name": Text; "partitions": Int32; "replicationFactor": Int16; "topicConfigs": Structures(PAIR)];
const SUBTOPOLOGY: Fields = fields![
    "subtopologyId": Text; "sourceTopics": List(&Text); "sourceTopicRegex": List(&Text);
    "stateChangelogTopics": Structures(STREAMS_TOPIC); "repartitionSinkTopics": List(&Text);
    "repartitionSourceTopics": Structures(STREAMS_TOPIC);
    "copartitionGroups": Structures(fields![
        "sourceTopics": List(&Int16); "sourceTopicRegex": List(&Int16); "repartitionSourceTopics": List(&Int16)
    ])
];

pub const GROUPS: &[Schema] = &[
    Schema { kind: 0, key: OF_PARTITION, value: OFFSET, version_max: 0, first_flexible: NOW },
    Schema { kind: 1, key: OF_PARTITION, value: OFFSET, version_max: 4, first_flexible: 4 },
    Schema { kind: 2, key: fields!["group": Text], value: CLASSIC_GROUP, version_max: 4, first_flexible: 4 },
    only(3, OF_GROUP, fields!["epoch": Int32; "metadataHash": Int64, tag 0]),
    only(4, OF_GROUP, fields!["topics": Structures(SUBSCRIBED_TOPIC)]),
    only(5, OF_MEMBER, CONSUMER_MEMBER),
    only(6, OF_GROUP, TARGET_EPOCH),
    only(7, OF_MEMBER, TARGET),
    only(8, OF_MEMBER, CONSUMER_ASSIGNMENT),
    only(10, OF_MEMBER, SHARE_MEMBER),
    only(11, OF_GROUP, fields!["epoch": Int32; "metadataHash": Int64]),
    only(12, OF_GROUP, TARGET_EPOCH),
    only(13, OF_MEMBER, TARGET),
    only(14, OF_MEMBER, SHARE_ASSIGNMENT),
    only(15, OF_GROUP, SHARE_PARTITIONS),
    only(
        16,
        fields!["groupId": Text; "regularExpression": Text],
        fields!["topics": List(&Text); "version": Int64; "timestamp": Int64],
    ),
    only(17, OF_GROUP, STREAMS_EPOCH),
    only(19, OF_MEMBER, STREAMS_MEMBER),
    only(20, OF_GROUP, TARGET_EPOCH),
    only(21, OF_MEMBER, STREAMS_TARGET),
    only(22, OF_MEMBER, STREAMS_ASSIGNMENT),
    only(23, OF_GROUP, fields!["epoch": Int32; "subtopologies": Structures(SUBTOPOLOGY)]),
];

const TRANSACTION: Fields = fields![
    "producerId": Int64; "previousProducerId": Int64, tag 0; "nextProducerId": Int64, tag 1; "producerEpoch": Int16;
    "nextProducerEpoch": Int16, tag 3; "transactionTimeoutMs": Int32; "transactionStatus": Int8;
    "transactionPartitions": Structures(fields!["topic": Text; "partitionIds": List(&Int32)]);
    "transactionLastUpdateTimestampMs": Int64; "transactionStartTimestampMs": Int64;
    "clientTransactionVersion": Int16, tag 2
];

pub const TRANSACTIONS: &[Schema] =
    &[Schema { kind: 0, key: fields!["transactionalId": Text], value: TRANSACTION, version_max: 1, first_flexible: 1 }];

const OF_SHARE_PARTITION: Fields = fields!["groupId": Text; "topicId": Id; "partition": Int32];
const STATE_BATCH: Fields =
    fields!["firstOffset": Int64; "lastOffset": Int64; "deliveryState": Int8; "deliveryCount": Int16];
const SHARE_SNAPSHOT: Fields = fields![
    "snapshotEpoch": Int32; "stateEpoch": Int32; "leaderEpoch": Int32; "startOffset": Int64;
    "deliveryCompleteCount": Int32, tag 0; "createTimestamp": Int64; "writeTimestamp": Int64;
    "stateBatches": Structures(STATE_BATCH)
];
const SHARE_UPDATE: Fields = fields![
    "snapshotEpoch": Int32; "leaderEpoch": Int32; "startOffset": Int64; "deliveryCompleteCount": Int32, tag 0;
    "stateBatches": Structures(STATE_BATCH)
];

pub const SHARE_STATE: &[Schema] =
    &[only(0, OF_SHARE_PARTITION, SHARE_SNAPSHOT), only(1, OF_SHARE_PARTITION, SHARE_UPDATE)];
