//! Requests, from the frame's head on, for each API that a broker serves.

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;
use tercet_wire::{DecodeError, RequestHead, decode_request};

use crate::engine::{fuzz, kind_of};

struct Api {
    key: i16,
    versions: std::ops::RangeInclusive<i16>,
    /// Gives the size of what was understood, so that mutants which fill more fields are kept.
    decode: fn(Bytes, i16) -> Result<usize, DecodeError>,
}

fn api<R: Request>() -> Api {
    let decode = |rest, version| Ok(decode_request::<R>(rest, version)?.compute_size(version).unwrap_or(0));
    Api { key: R::KEY, versions: R::VERSIONS.min..=R::VERSIONS.max, decode }
}

#[test]
fn request() {
    let apis = [
        api::<AddOffsetsToTxnRequest>(),
        api::<AddPartitionsToTxnRequest>(),
        api::<AddRaftVoterRequest>(),
        api::<AlterClientQuotasRequest>(),
        api::<AlterConfigsRequest>(),
        api::<AlterPartitionReassignmentsRequest>(),
        api::<AlterReplicaLogDirsRequest>(),
        api::<AlterShareGroupOffsetsRequest>(),
        api::<AlterUserScramCredentialsRequest>(),
        api::<ApiVersionsRequest>(),
        api::<ConsumerGroupDescribeRequest>(),
        api::<ConsumerGroupHeartbeatRequest>(),
        api::<CreateAclsRequest>(),
        api::<CreateDelegationTokenRequest>(),
        api::<CreatePartitionsRequest>(),
        api::<CreateTopicsRequest>(),
        api::<DeleteAclsRequest>(),
        api::<DeleteGroupsRequest>(),
        api::<DeleteRecordsRequest>(),
        api::<DeleteShareGroupOffsetsRequest>(),
        api::<DeleteShareGroupStateRequest>(),
        api::<DeleteTopicsRequest>(),
        api::<DescribeAclsRequest>(),
        api::<DescribeClientQuotasRequest>(),
        api::<DescribeClusterRequest>(),
        api::<DescribeConfigsRequest>(),
        api::<DescribeDelegationTokenRequest>(),
        api::<DescribeGroupsRequest>(),
        api::<DescribeLogDirsRequest>(),
        api::<DescribeProducersRequest>(),
        api::<DescribeQuorumRequest>(),
        api::<DescribeShareGroupOffsetsRequest>(),
        api::<DescribeTopicPartitionsRequest>(),
        api::<DescribeTransactionsRequest>(),
        api::<DescribeUserScramCredentialsRequest>(),
        api::<ElectLeadersRequest>(),
        api::<EndTxnRequest>(),
        api::<ExpireDelegationTokenRequest>(),
        api::<FetchRequest>(),
        api::<FindCoordinatorRequest>(),
        api::<HeartbeatRequest>(),
        api::<IncrementalAlterConfigsRequest>(),
        api::<InitProducerIdRequest>(),
        api::<InitializeShareGroupStateRequest>(),
        api::<JoinGroupRequest>(),
        api::<LeaveGroupRequest>(),
        api::<ListConfigResourcesRequest>(),
        api::<ListGroupsRequest>(),
        api::<ListOffsetsRequest>(),
        api::<ListPartitionReassignmentsRequest>(),
        api::<ListTransactionsRequest>(),
        api::<MetadataRequest>(),
        api::<OffsetCommitRequest>(),
        api::<OffsetDeleteRequest>(),
        api::<OffsetFetchRequest>(),
        api::<OffsetForLeaderEpochRequest>(),
        api::<ProduceRequest>(),
        api::<ReadShareGroupStateRequest>(),
        api::<ReadShareGroupStateSummaryRequest>(),
        api::<RemoveRaftVoterRequest>(),
        api::<RenewDelegationTokenRequest>(),
        api::<SaslAuthenticateRequest>(),
        api::<SaslHandshakeRequest>(),
        api::<ShareAcknowledgeRequest>(),
        api::<ShareFetchRequest>(),
        api::<ShareGroupDescribeRequest>(),
        api::<ShareGroupHeartbeatRequest>(),
        api::<StreamsGroupDescribeRequest>(),
        api::<StreamsGroupHeartbeatRequest>(),
        api::<SyncGroupRequest>(),
        api::<TxnOffsetCommitRequest>(),
        api::<UnregisterBrokerRequest>(),
        api::<UpdateFeaturesRequest>(),
        api::<WriteShareGroupStateRequest>(),
        api::<WriteTxnMarkersRequest>(),
    ];
    // Zeros are empty fields in the old encoding, and ones and twos are short fields in the compact one.
    let bodies = [vec![0; 96], [0, 0, 0, 1].repeat(24), [0, 1].repeat(48), [0, 2, 2].repeat(32)];
    let heads = apis.iter().flat_map(|api| api.versions.clone().map(|version| [api.key, version, 0, 7, 0]));
    let heads = heads.map(|head| head.map(i16::to_be_bytes).concat());
    let seeds = heads.flat_map(|head| bodies.iter().map(move |body| [&head[..], body].concat())).collect();
    fuzz("request", 100_000, seeds, |input| {
        let Ok((head, rest)) = RequestHead::split(Bytes::copy_from_slice(input)) else { return String::new() };
        let Some(api) = apis.iter().find(|api| api.key == head.api_key && api.versions.contains(&head.version)) else {
            return String::new();
        };
        let outcome = (api.decode)(rest, head.version).map_or_else(kind_of, |size| (size.min(256) / 4).to_string());
        format!("{} {} {outcome}", head.api_key, head.version)
    });
}
