//! The Kafka protocol, as clients speak it.
//!
//! Each request has one file, which translates it, calls the broker and translates back; of Kafka's wire
//! types, only the errors of groups go further. To add a request, implement [`Handler`] for it in a new
//! file, say in `access/requests.rs` what it needs, in `rules/subjects.rs` how it fails,
//! in `cost.rs` what it lists and in `trace/` what is recorded of it,
//! and add it to [`APIS`], which feeds both dispatch and ApiVersions. `path.rs` has the steps that each request then goes through.

mod access;
mod auto_creation;
mod cluster_view;
mod codes;
mod connection;
mod cost;
mod handler;
mod listener;
mod login;
mod path;
mod quotas;
mod refusal;
mod rules;
mod session;
mod tls;
mod trace;

mod alter_configs;
mod alter_partition_reassignments;
mod alter_replica_log_dirs;
mod api_versions;
mod create_partitions;
mod create_topics;
mod delete_records;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_log_dirs;
mod describe_producers;
mod describe_quorum;
mod describe_topic_partitions;
mod elect_leaders;
mod features;
mod fetch;
mod fetch_sessions;
mod groups;
mod list_config_resources;
mod list_offsets;
mod list_partition_reassignments;
mod metadata;
mod offset_for_leader_epoch;
mod produce;
mod raft_voters;
mod sasl;
mod security;
mod share;
mod transactions;
mod unregister_broker;

pub(crate) use fetch_sessions::FetchSessions;
use handler::{Call, Handler, Reply};
use kafka_protocol::messages;
pub(crate) use listener::{listen, serve};
use path::Api;
pub use rules::rule_targets;

/// Every request that is answered, in order of key.
static APIS: &[Api] = &[
    Api::of::<messages::ProduceRequest>(),
    Api::of::<messages::FetchRequest>(),
    Api::of::<messages::ListOffsetsRequest>(),
    Api::of::<messages::MetadataRequest>(),
    Api::of::<messages::OffsetCommitRequest>(),
    Api::of::<messages::OffsetFetchRequest>(),
    Api::of::<messages::FindCoordinatorRequest>(),
    Api::of::<messages::JoinGroupRequest>(),
    Api::of::<messages::HeartbeatRequest>(),
    Api::of::<messages::LeaveGroupRequest>(),
    Api::of::<messages::SyncGroupRequest>(),
    Api::of::<messages::DescribeGroupsRequest>(),
    Api::of::<messages::ListGroupsRequest>(),
    Api::of::<messages::SaslHandshakeRequest>(),
    Api::of::<messages::ApiVersionsRequest>(),
    Api::of::<messages::CreateTopicsRequest>(),
    Api::of::<messages::DeleteTopicsRequest>(),
    Api::of::<messages::DeleteRecordsRequest>(),
    Api::of::<messages::InitProducerIdRequest>(),
    Api::of::<messages::OffsetForLeaderEpochRequest>(),
    Api::of::<messages::AddPartitionsToTxnRequest>(),
    Api::of::<messages::AddOffsetsToTxnRequest>(),
    Api::of::<messages::EndTxnRequest>(),
    Api::of::<messages::WriteTxnMarkersRequest>(),
    Api::of::<messages::TxnOffsetCommitRequest>(),
    Api::of::<messages::DescribeAclsRequest>(),
    Api::of::<messages::CreateAclsRequest>(),
    Api::of::<messages::DeleteAclsRequest>(),
    Api::of::<messages::DescribeConfigsRequest>(),
    Api::of::<messages::AlterConfigsRequest>(),
    Api::of::<messages::AlterReplicaLogDirsRequest>(),
    Api::of::<messages::DescribeLogDirsRequest>(),
    Api::of::<messages::SaslAuthenticateRequest>(),
    Api::of::<messages::CreatePartitionsRequest>(),
    Api::of::<messages::CreateDelegationTokenRequest>(),
    Api::of::<messages::RenewDelegationTokenRequest>(),
    Api::of::<messages::ExpireDelegationTokenRequest>(),
    Api::of::<messages::DescribeDelegationTokenRequest>(),
    Api::of::<messages::DeleteGroupsRequest>(),
    Api::of::<messages::ElectLeadersRequest>(),
    Api::of::<messages::IncrementalAlterConfigsRequest>(),
    Api::of::<messages::AlterPartitionReassignmentsRequest>(),
    Api::of::<messages::ListPartitionReassignmentsRequest>(),
    Api::of::<messages::OffsetDeleteRequest>(),
    Api::of::<messages::DescribeClientQuotasRequest>(),
    Api::of::<messages::AlterClientQuotasRequest>(),
    Api::of::<messages::DescribeUserScramCredentialsRequest>(),
    Api::of::<messages::AlterUserScramCredentialsRequest>(),
    Api::of::<messages::DescribeQuorumRequest>(),
    Api::of::<messages::UpdateFeaturesRequest>(),
    Api::of::<messages::DescribeClusterRequest>(),
    Api::of::<messages::DescribeProducersRequest>(),
    Api::of::<messages::UnregisterBrokerRequest>(),
    Api::of::<messages::DescribeTransactionsRequest>(),
    Api::of::<messages::ListTransactionsRequest>(),
    Api::of::<messages::ConsumerGroupHeartbeatRequest>(),
    Api::of::<messages::ConsumerGroupDescribeRequest>(),
    Api::of::<messages::ListConfigResourcesRequest>(),
    Api::of::<messages::DescribeTopicPartitionsRequest>(),
    Api::of::<messages::ShareGroupHeartbeatRequest>(),
    Api::of::<messages::ShareGroupDescribeRequest>(),
    Api::of::<messages::ShareFetchRequest>(),
    Api::of::<messages::ShareAcknowledgeRequest>(),
    Api::of::<messages::AddRaftVoterRequest>(),
    Api::of::<messages::RemoveRaftVoterRequest>(),
    Api::of::<messages::InitializeShareGroupStateRequest>(),
    Api::of::<messages::ReadShareGroupStateRequest>(),
    Api::of::<messages::WriteShareGroupStateRequest>(),
    Api::of::<messages::DeleteShareGroupStateRequest>(),
    Api::of::<messages::ReadShareGroupStateSummaryRequest>(),
    Api::of::<messages::StreamsGroupHeartbeatRequest>(),
    Api::of::<messages::StreamsGroupDescribeRequest>(),
    Api::of::<messages::DescribeShareGroupOffsetsRequest>(),
    Api::of::<messages::AlterShareGroupOffsetsRequest>(),
    Api::of::<messages::DeleteShareGroupOffsetsRequest>(),
];
