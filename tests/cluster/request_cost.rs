//! Small requests that would cost a broker a great deal are refused, and large honest ones are not.

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopic};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Request, StrBytes};
use tercet_ids::BrokerId;

use crate::support::{Outcome, VirtualCluster, unwrapped, with_orders};

const INVALID_REQUEST: i16 = 42;

/// Sends the request, and checks that an event gives `reason` for refusing it. Returns the answer, if there was one.
async fn refused<R: Request>(cluster: &VirtualCluster, request: R, version: i16, reason: &str) -> Option<R::Response> {
    let response = cluster.client().send_at_most(BrokerId(1), &request, version).await.ok();
    cluster.run("wait healthy").await.ok();
    let events = unwrapped(&cluster.run("events").await.ok());
    let api = format!("its {:?} ", ApiKey::try_from(R::KEY).unwrap());
    assert!(events.rsplit_once(&api).is_some_and(|(_, cause)| cause.contains(reason)), "{api}{reason}: {events}");
    response
}

fn describe_configs(kind: i8, names: impl Iterator<Item = String>) -> DescribeConfigsRequest {
    let resource = |name: String| {
        DescribeConfigsResource::default()
            .with_resource_type(kind)
            .with_resource_name(name.into())
            .with_configuration_keys(None)
    };
    DescribeConfigsRequest::default().with_resources(names.map(resource).collect())
}

#[test]
fn a_member_with_too_many_protocols_is_refused_with_an_event() {
    with_orders(async |cluster| {
        let request = JoinGroupRequest::default().with_group_id(GroupId("g".into())).with_session_timeout_ms(10_000);
        let response =
            refused(cluster, request.with_protocols(vec![Default::default(); 101]), 9, "100 protocols").await;
        assert!(!cluster.run("events").await.ok().contains("was closed"));
        assert_eq!(response.unwrap().error_code, INVALID_REQUEST);
    });
}

#[test]
fn a_name_may_be_repeated_five_times_and_no_more() {
    with_orders(async |cluster| {
        let five = describe_configs(4, std::iter::repeat_n("1".to_owned(), 5));
        let answered = cluster.client().send(BrokerId(1), &five).await.unwrap();
        assert_eq!(answered.results.iter().filter(|result| result.configs.len() > 50).count(), 5);

        let spellings = describe_configs(4, (1..=6).map(|width| format!("{:0width$}", 1)));
        refused(cluster, spellings, 4, "6 times, and the limit is 5").await;
        for (kind, name) in [(4, "1"), (2, "orders")] {
            let request = describe_configs(kind, std::iter::repeat_n(name.to_owned(), 20_000));
            let results = refused(cluster, request, 4, "20000 times").await.unwrap().results;
            assert!(results.iter().all(|result| result.error_code == INVALID_REQUEST && result.configs.is_empty()));
        }

        let (group, orders) = (GroupId("g".into()), TopicName("orders".into()));
        refused(cluster, DescribeGroupsRequest::default().with_groups(vec![group.clone(); 99]), 6, "99 times").await;
        let whole = OffsetFetchRequestGroup::default().with_group_id(group).with_topics(None);
        refused(cluster, OffsetFetchRequest::default().with_groups(vec![whole; 98]), 8, "98 times").await;
        let topic = OffsetFetchRequestTopic::default().with_name(orders.clone()).with_partition_indexes(vec![0; 97]);
        refused(cluster, OffsetFetchRequest::default().with_topics(Some(vec![topic])), 7, "97 times").await;
        let topic = TopicRequest::default().with_name(orders.clone()).with_partition_indexes(vec![0, 1]);
        refused(cluster, DescribeProducersRequest::default().with_topics(vec![topic; 96]), 0, "96 times").await;
        let topic = FetchTopic::default().with_topic(orders).with_partitions(vec![FetchPartition::default(); 95]);
        refused(cluster, FetchRequest::default().with_topics(vec![topic]), 12, "95 times").await;
    });
}

#[test]
fn a_long_name_is_not_copied_for_each_of_many_partitions() {
    with_orders(async |cluster| {
        let (long, reason) = (StrBytes::from("n".repeat(30_000)), "counted once for each partition");
        let numbers = Vec::from_iter(0..1000);
        let topic =
            OffsetFetchRequestTopic::default().with_name(long.clone().into()).with_partition_indexes(numbers.clone());
        let response = refused(cluster, OffsetFetchRequest::default().with_topics(Some(vec![topic])), 7, reason).await;
        assert_eq!(response.unwrap().error_code, INVALID_REQUEST);
        let topic = TopicPartitions::default().with_topic(long.clone().into()).with_partitions(numbers);
        refused(cluster, ElectLeadersRequest::default().with_topic_partitions(Some(vec![topic])), 2, reason).await;
        let topic = OffsetCommitRequestTopic::default()
            .with_name(TopicName("orders".into()))
            .with_partitions(vec![OffsetCommitRequestPartition::default(); 1000]);
        refused(cluster, OffsetCommitRequest::default().with_group_id(long.into()).with_topics(vec![topic]), 8, reason)
            .await;
    });
}

#[test]
fn a_request_lists_a_hundred_thousand_entries_at_most() {
    with_orders(async |cluster| {
        let find = |count| FindCoordinatorRequest::default().with_coordinator_keys(vec![StrBytes::default(); count]);
        let answered = cluster.client().send(BrokerId(1), &find(100_000)).await.unwrap();
        assert_eq!(answered.coordinators.len(), 100_000);
        assert!(refused(cluster, find(100_001), 6, "100001 entries, and the limit is 100000").await.is_none());
        assert!(refused(cluster, find(1_000_000), 6, "or than 200000").await.is_none());
    });
}
