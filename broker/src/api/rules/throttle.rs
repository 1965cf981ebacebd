//! Which responses can tell a client to slow down.

use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;

pub(in crate::api) trait Throttled: Request {
    const HAS_THROTTLE_TIME: bool = false;

    /// A version that has no such field leaves it out.
    fn set_throttle_time(_: &mut Self::Response, _ms: i32) {}
}

macro_rules! throttled {
    ($($request:ty),*) => {
        $(impl Throttled for $request {
            const HAS_THROTTLE_TIME: bool = true;

            fn set_throttle_time(response: &mut Self::Response, ms: i32) {
                response.throttle_time_ms = ms;
            }
        })*
    };
}

throttled! {
    ProduceRequest, FetchRequest, ListOffsetsRequest, MetadataRequest, OffsetCommitRequest, OffsetFetchRequest,
    FindCoordinatorRequest, JoinGroupRequest, HeartbeatRequest, LeaveGroupRequest, SyncGroupRequest,
    DescribeGroupsRequest, ListGroupsRequest, ApiVersionsRequest, CreateTopicsRequest, DeleteTopicsRequest,
    DeleteRecordsRequest, InitProducerIdRequest, OffsetForLeaderEpochRequest, AddPartitionsToTxnRequest,
    AddOffsetsToTxnRequest, EndTxnRequest, TxnOffsetCommitRequest, DescribeAclsRequest, DescribeConfigsRequest,
    AlterConfigsRequest, AlterReplicaLogDirsRequest, DescribeLogDirsRequest, CreatePartitionsRequest,
    DeleteGroupsRequest, ElectLeadersRequest, IncrementalAlterConfigsRequest, AlterPartitionReassignmentsRequest,
    ListPartitionReassignmentsRequest, OffsetDeleteRequest, DescribeClientQuotasRequest, DescribeClusterRequest,
    DescribeProducersRequest, DescribeTransactionsRequest, ListTransactionsRequest, ConsumerGroupHeartbeatRequest,
    ConsumerGroupDescribeRequest, DescribeTopicPartitionsRequest, UpdateFeaturesRequest, ListConfigResourcesRequest,
    ShareGroupHeartbeatRequest, ShareGroupDescribeRequest, ShareFetchRequest, ShareAcknowledgeRequest,
    AddRaftVoterRequest, RemoveRaftVoterRequest, StreamsGroupHeartbeatRequest, StreamsGroupDescribeRequest,
    DescribeShareGroupOffsetsRequest, AlterShareGroupOffsetsRequest, DeleteShareGroupOffsetsRequest,
    UnregisterBrokerRequest,
    CreateAclsRequest, DeleteAclsRequest, AlterClientQuotasRequest, DescribeUserScramCredentialsRequest,
    AlterUserScramCredentialsRequest, CreateDelegationTokenRequest, RenewDelegationTokenRequest,
    ExpireDelegationTokenRequest, DescribeDelegationTokenRequest
}

impl Throttled for SaslHandshakeRequest {}
impl Throttled for SaslAuthenticateRequest {}
impl Throttled for DescribeQuorumRequest {}
impl Throttled for WriteTxnMarkersRequest {}
impl Throttled for InitializeShareGroupStateRequest {}
impl Throttled for ReadShareGroupStateRequest {}
impl Throttled for WriteShareGroupStateRequest {}
impl Throttled for DeleteShareGroupStateRequest {}
impl Throttled for ReadShareGroupStateSummaryRequest {}
