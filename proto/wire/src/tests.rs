//! Honest messages pass unchanged, and no others do harm.

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Message, Request, StrBytes};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::*;

/// What follows the head in the request's frame.
fn rest_of<R: Request>(request: &R, version: i16) -> Bytes {
    let (head, rest) = RequestHead::split(encode_request(request, version, 7, "me").unwrap().slice(4..)).unwrap();
    assert_eq!(head, RequestHead { api_key: R::KEY, version, correlation_id: 7, client_id: "me".into() });
    rest
}

fn check_round_trip<R: Request + PartialEq + std::fmt::Debug>(request: &R, version: i16) {
    let rest = rest_of(request, version);
    assert_eq!(&decode_request::<R>(rest.clone(), version).unwrap(), request, "v{version}");
    for end in 0..rest.len() {
        assert!(decode_request::<R>(rest.slice(..end), version).is_err(), "v{version} cut at {end}");
    }
}

fn orders() -> TopicName {
    StrBytes::from("orders").into()
}

#[test]
fn large_and_negative_numbers_pass_unchanged() {
    for version in 4..=FetchRequest::VERSIONS.max {
        for number in [i32::MAX, i32::MIN, -2, -1, 0, 500, 52_428_800] {
            let partition = FetchPartition::default().with_partition(number).with_partition_max_bytes(number);
            let request = FetchRequest::default()
                .with_max_wait_ms(number)
                .with_max_bytes(number)
                .with_isolation_level(number as i8)
                .with_topics(vec![FetchTopic::default().with_partitions(vec![partition; 2])]);
            check_round_trip(&request, version);
        }
    }
}

#[test]
fn booleans_long_arrays_and_unknown_tags_pass_unchanged() {
    let request = MetadataRequest::default()
        .with_topics(Some(vec![MetadataRequestTopic::default().with_name(Some(orders())); 130]))
        .with_include_topic_authorized_operations(true);
    check_round_trip(&request, 8);
    check_round_trip(&request.with_unknown_tagged_field(127, vec![0xff; 200].into()), 12);
}

fn produce(version: i16, partitions: usize, records: &'static [u8]) -> ProduceRequest {
    let partition = PartitionProduceData::default().with_records(Some(records.into()));
    let topic = TopicProduceData::default().with_partition_data(vec![partition; partitions]);
    let topic = if version < 13 { topic.with_name(orders()) } else { topic };
    ProduceRequest::default().with_acks(-1).with_timeout_ms(i32::MAX).with_topic_data(vec![topic; 2])
}

#[test]
fn produce_passes_in_every_version_and_shares_its_records() {
    for version in 3..=ProduceRequest::VERSIONS.max {
        let request = produce(version, 2, &[0xff; 200]);
        check_round_trip(&request, version);
        let rest = rest_of(&request, version);
        let decoded: ProduceRequest = decode_request(rest.clone(), version).unwrap();
        let records = decoded.topic_data[0].partition_data[0].records.as_ref().unwrap();
        assert!(rest.as_ptr_range().contains(&records.as_ptr()));
    }
}

#[test]
fn produce_cannot_spend_its_large_frame_on_entries() {
    let refused = decode_request::<ProduceRequest>(rest_of(&produce(9, 50_000, &[]), 9), 9);
    assert_eq!(refused, Err(DecodeError::TooManyEntries { limit: 100_000 }));
}

#[test]
fn a_false_count_is_named() {
    let false_count = |claimed, left| Some(DecodeError::FalseCount { claimed, left });
    let metadata = |rest: &'static [u8], version| decode_request::<MetadataRequest>(rest.into(), version).err();
    assert_eq!(metadata(&[0x7f, 0xff, 0xff, 0xff, 0], 1), Some(DecodeError::LongList));
    assert_eq!(metadata(&[0, 0xff, 0xff, 0xff, 0xff, 0x0f], 12), Some(DecodeError::LongList));
    assert_eq!(metadata(&[0, 0], 1), Some(DecodeError::Truncated));
    let produce = Bytes::from_static(&[0xff, 0xff, 0, 1, 0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff]);
    assert_eq!(decode_request::<ProduceRequest>(produce, 7).err(), false_count(0x7fff_ffff, 0));
}

#[test]
fn a_response_must_answer_its_request() {
    for version in [0, 12] {
        let response = MetadataResponse::default().with_brokers(vec![Default::default()]);
        let frame = encode_response(&response, version, 7).unwrap().slice(4..);
        assert_eq!(decode_response::<MetadataRequest>(frame.clone(), version, 7), Ok(response));
        let wrong = decode_response::<MetadataRequest>(frame, version, 8);
        assert_eq!(wrong, Err(DecodeError::WrongCorrelationId { expected: 8, received: 7 }));
    }
}

#[test]
fn a_short_head_is_an_error() {
    let frame = encode_request(&ApiVersionsRequest::default(), 0, 7, "me").unwrap().slice(4..);
    for end in 0..frame.len() {
        assert!(RequestHead::split(frame.slice(..end)).is_err(), "cut at {end}");
    }
}

/// Small numbers carry a decoder deep into a message, where the large ones wait for it.
fn noise(random: &mut ChaCha8Rng) -> Bytes {
    let pieces: [&[u8]; 8] =
        [&[0], &[1], &[2], &[0, 0], &[0, 0, 0, 1], &[0; 8], &[0x7f, 0xff, 0xff, 0xff], &[0xff, 0xff, 0xff, 0xff, 0x0f]];
    let mut bytes = vec![0];
    for _ in 0..random.random_range(0..60) {
        match pieces.get(random.random_range(0..=pieces.len())) {
            Some(piece) => bytes.extend_from_slice(piece),
            None => bytes.push(random.random()),
        }
    }
    bytes.into()
}

/// A count that got past the guard would ask for over 100 GB here, and abort the test.
#[test]
fn random_bytes_harm_no_request_type() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (mut types, mut decoded, mut false_counts) = (0, 0, 0);
    let mut check = |versions: kafka_protocol::protocol::VersionRange,
                     decode: fn(Bytes, i16) -> Option<DecodeError>| {
        types += 1;
        for version in versions.min - 1..=versions.max + 1 {
            for _ in 0..300 {
                match decode(noise(&mut random), version) {
                    None => decoded += 1,
                    Some(DecodeError::FalseCount { .. } | DecodeError::LongList) => false_counts += 1,
                    Some(_) => {}
                }
            }
        }
    };
    macro_rules! check_all {
        ($($request:ident)*) => {
            $(check($request::VERSIONS, |bytes, version| decode_request::<$request>(bytes, version).err());)*
        };
    }
    check_all! {
        ProduceRequest FetchRequest ListOffsetsRequest MetadataRequest OffsetCommitRequest OffsetFetchRequest
        FindCoordinatorRequest JoinGroupRequest HeartbeatRequest LeaveGroupRequest SyncGroupRequest
        DescribeGroupsRequest ListGroupsRequest SaslHandshakeRequest ApiVersionsRequest CreateTopicsRequest
        DeleteTopicsRequest DeleteRecordsRequest InitProducerIdRequest OffsetForLeaderEpochRequest
        AddPartitionsToTxnRequest AddOffsetsToTxnRequest EndTxnRequest WriteTxnMarkersRequest TxnOffsetCommitRequest
        DescribeAclsRequest CreateAclsRequest DeleteAclsRequest DescribeConfigsRequest AlterConfigsRequest
        AlterReplicaLogDirsRequest DescribeLogDirsRequest SaslAuthenticateRequest CreatePartitionsRequest
        CreateDelegationTokenRequest RenewDelegationTokenRequest ExpireDelegationTokenRequest
        DescribeDelegationTokenRequest DeleteGroupsRequest ElectLeadersRequest IncrementalAlterConfigsRequest
        AlterPartitionReassignmentsRequest ListPartitionReassignmentsRequest OffsetDeleteRequest
        DescribeClientQuotasRequest AlterClientQuotasRequest DescribeUserScramCredentialsRequest
        AlterUserScramCredentialsRequest VoteRequest BeginQuorumEpochRequest EndQuorumEpochRequest
        DescribeQuorumRequest AlterPartitionRequest UpdateFeaturesRequest EnvelopeRequest FetchSnapshotRequest
        DescribeClusterRequest DescribeProducersRequest BrokerRegistrationRequest BrokerHeartbeatRequest
        UnregisterBrokerRequest DescribeTransactionsRequest ListTransactionsRequest AllocateProducerIdsRequest
        ConsumerGroupHeartbeatRequest ConsumerGroupDescribeRequest ControllerRegistrationRequest
        GetTelemetrySubscriptionsRequest PushTelemetryRequest AssignReplicasToDirsRequest ListConfigResourcesRequest
        DescribeTopicPartitionsRequest ShareGroupHeartbeatRequest ShareGroupDescribeRequest ShareFetchRequest
        ShareAcknowledgeRequest AddRaftVoterRequest RemoveRaftVoterRequest UpdateRaftVoterRequest
        InitializeShareGroupStateRequest ReadShareGroupStateRequest WriteShareGroupStateRequest
        DeleteShareGroupStateRequest ReadShareGroupStateSummaryRequest DescribeShareGroupOffsetsRequest
        AlterShareGroupOffsetsRequest DeleteShareGroupOffsetsRequest StreamsGroupHeartbeatRequest
        StreamsGroupDescribeRequest StreamsGroupTopologyDescriptionUpdateRequest UnregisterControllerRequest
    }
    assert_eq!(types, ApiKey::iter().count());
    assert!(decoded > 1000 && false_counts > 1000, "{decoded} decoded, {false_counts} false counts");
}
