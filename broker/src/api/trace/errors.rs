//! Where each response keeps its errors.

use kafka_protocol::messages::*;

pub(in crate::api) trait FirstError {
    fn first_error(&self) -> Option<i16>;
}

/// Each path leads through lists to a code.
macro_rules! errors {
    ($($($response:ty),+ => $($($field:ident).+),+;)*) => {
        $(errors!(@each [$($response),+] [$($($field).+),+]);)*
    };
    (@each [$($response:ty),+] $paths:tt) => { $(errors!(@one $response, $paths);)+ };
    (@one $response:ty, [$($($field:ident).+),+]) => {
        impl FirstError for $response {
            fn first_error(&self) -> Option<i16> {
                None$(.or_else(|| errors!(@find self, $($field).+)))+
            }
        }
    };
    (@find $it:expr, $code:ident) => { Some($it.$code).filter(|&code| code != 0) };
    (@find $it:expr, $list:ident . $($rest:ident).+) => { $it.$list.iter().find_map(|it| errors!(@find it, $($rest).+)) };
}

errors! {
    JoinGroupResponse, HeartbeatResponse, SyncGroupResponse, ListGroupsResponse, ConsumerGroupHeartbeatResponse => error_code;
    ApiVersionsResponse, SaslHandshakeResponse, SaslAuthenticateResponse => error_code;
    InitProducerIdResponse, AddOffsetsToTxnResponse, EndTxnResponse, ListTransactionsResponse => error_code;
    DescribeAclsResponse, DescribeClientQuotasResponse, DescribeClusterResponse => error_code;
    ListPartitionReassignmentsResponse => error_code;
    CreateDelegationTokenResponse, RenewDelegationTokenResponse, ExpireDelegationTokenResponse => error_code;
    DescribeDelegationTokenResponse => error_code;
    CreateAclsResponse, AlterUserScramCredentialsResponse => results.error_code;
    DeleteAclsResponse => filter_results.error_code;
    AlterClientQuotasResponse => entries.error_code;
    DescribeUserScramCredentialsResponse => error_code, results.error_code;
    ProduceResponse => responses.partition_responses.error_code;
    FetchResponse, AlterPartitionReassignmentsResponse => error_code, responses.partitions.error_code;
    ListOffsetsResponse, OffsetForLeaderEpochResponse, DeleteRecordsResponse => topics.partitions.error_code;
    OffsetCommitResponse, TxnOffsetCommitResponse, DescribeProducersResponse => topics.partitions.error_code;
    OffsetDeleteResponse, DescribeQuorumResponse => error_code, topics.partitions.error_code;
    MetadataResponse => error_code, topics.error_code, topics.partitions.error_code;
    DescribeTopicPartitionsResponse => topics.error_code, topics.partitions.error_code;
    OffsetFetchResponse => error_code, topics.partitions.error_code, groups.error_code, groups.topics.partitions.error_code;
    FindCoordinatorResponse => error_code, coordinators.error_code;
    LeaveGroupResponse => error_code, members.error_code;
    DescribeGroupsResponse, ConsumerGroupDescribeResponse, ShareGroupDescribeResponse, StreamsGroupDescribeResponse => groups.error_code;
    ShareGroupHeartbeatResponse, StreamsGroupHeartbeatResponse, UpdateFeaturesResponse => error_code;
    ListConfigResourcesResponse, AddRaftVoterResponse, RemoveRaftVoterResponse, UnregisterBrokerResponse => error_code;
    ShareFetchResponse => error_code, responses.partitions.acknowledge_error_code, responses.partitions.error_code;
    ShareAcknowledgeResponse, AlterShareGroupOffsetsResponse => error_code, responses.partitions.error_code;
    DescribeShareGroupOffsetsResponse => groups.error_code, groups.topics.partitions.error_code;
    DeleteShareGroupOffsetsResponse => error_code, responses.error_code;
    InitializeShareGroupStateResponse, ReadShareGroupStateResponse, WriteShareGroupStateResponse,
        DeleteShareGroupStateResponse, ReadShareGroupStateSummaryResponse => results.partitions.error_code;
    CreateTopicsResponse => topics.error_code;
    DeleteTopicsResponse, AlterConfigsResponse, IncrementalAlterConfigsResponse => responses.error_code;
    DescribeConfigsResponse, CreatePartitionsResponse, DeleteGroupsResponse => results.error_code;
    DescribeLogDirsResponse => error_code, results.error_code;
    AlterReplicaLogDirsResponse => results.partitions.error_code;
    ElectLeadersResponse => error_code, replica_election_results.partition_result.error_code;
    AddPartitionsToTxnResponse => error_code, results_by_topic_v3_and_below.results_by_partition.partition_error_code,
        results_by_transaction.topic_results.results_by_partition.partition_error_code;
    WriteTxnMarkersResponse => markers.topics.partitions.error_code;
    DescribeTransactionsResponse => transaction_states.error_code;
}
