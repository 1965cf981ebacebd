//! Rules that pick one partition, a share of requests or a count over all brokers, and those that hold or throttle.

use std::time::Duration;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, ListGroupsRequest, TopicName};
use tercet_admin::Acks;
use tercet_ids::BrokerId;

use crate::support::{Outcome, VirtualCluster, read_all, run_all, simulate, with_orders, write_once};

async fn is_written(cluster: &VirtualCluster, partition: i32) -> bool {
    write_once(&cluster.client(), &format!("t-{partition}"), Acks::All, "x").await.is_ok()
}

#[test]
fn a_cluster_wide_rule_has_one_count_for_all_brokers_and_across_their_restarts() {
    simulate(1, async |cluster| {
        run_all(cluster, "topics --create --topic t --replica-assignment 1,2,3").await;
        run_all(cluster, "rule --api Produce --error NOT_ENOUGH_REPLICAS --skip 1 --times 3 --cluster-wide").await;
        let mut written = vec![is_written(cluster, 0).await, is_written(cluster, 1).await];
        run_all(cluster, "kill 3; start 3; wait healthy").await;
        let (a, b, c) = tokio::join!(is_written(cluster, 0), is_written(cluster, 1), is_written(cluster, 2));
        written.push(is_written(cluster, 2).await);
        assert_eq!((written, [a, b, c].map(u8::from).iter().sum::<u8>()), (vec![true, false, true], 1));
        assert_eq!(cluster.run("faults --json").await.json()["faults"][0]["hits"], 3);
    });
}

#[test]
fn an_error_for_one_partition_leaves_the_rest_of_the_request_alone() {
    simulate(1, async |cluster| {
        run_all(
            cluster,
            "topics --create --topic t --replica-assignment 1,1; topics --create --topic u --replica-assignment 1",
        )
        .await;
        run_all(cluster, "rule --api Produce --topic t --partition 1 --error NOT_ENOUGH_REPLICAS; load u").await;
        assert_eq!((is_written(cluster, 0).await, is_written(cluster, 1).await), (true, false));
        run_all(cluster, "rule --api Fetch --topic t --partition 1 --error KAFKA_STORAGE_ERROR").await;
        let topic = |name: &'static str, numbers: &[i32]| {
            let partition =
                |&number| FetchPartition::default().with_partition(number).with_partition_max_bytes(1 << 20);
            FetchTopic::default()
                .with_topic(TopicName(name.into()))
                .with_partitions(numbers.iter().map(partition).collect())
        };
        let request = FetchRequest::default().with_topics(vec![topic("t", &[1, 0]), topic("u", &[0])]);
        let response = cluster.client().send_at_most(BrokerId(1), &request, 12).await.unwrap();
        let results = response.responses.iter().map(|topic| {
            let results = topic.partitions.iter().map(|it| (it.partition_index, it.error_code, it.high_watermark));
            (topic.topic.as_str(), Vec::from_iter(results))
        });
        assert_eq!(Vec::from_iter(results), [("u", vec![(0, 0, 10)]), ("t", vec![(0, 0, 1), (1, 56, -1)])]);
    });
}

#[test]
fn a_share_of_requests_is_picked_at_random() {
    simulate(1, async |cluster| {
        run_all(cluster, "topics --create --topic t; rule --api Produce --percent 25% --error NOT_ENOUGH_REPLICAS")
            .await;
        let mut refused = 0;
        for _ in 0..200 {
            refused += u32::from(!is_written(cluster, 0).await);
        }
        assert!((30..=70).contains(&refused), "{refused}");
    });
}

#[test]
fn a_held_request_or_response_goes_on_when_its_rule_is_healed() {
    for (flags, stored_meanwhile) in [("--hold", 0), ("--hold --after-apply", 1)] {
        with_orders(async |cluster| {
            run_all(cluster, &format!("rule --api Produce {flags}")).await;
            let meanwhile = async {
                run_all(cluster, "wait hits 1 1").await;
                cluster.host().sleep(Duration::from_secs(5)).await;
                assert_eq!(read_all(&cluster.client(), "orders-0").await.len(), stored_meanwhile, "{flags}");
                assert_eq!(cluster.run("check --json").await.json()["acknowledged"], 0, "{flags}");
                run_all(cluster, "heal").await;
            };
            let client = cluster.client();
            tokio::join!(write_once(&client, "orders-0", Acks::All, "x"), meanwhile).0.unwrap();
            assert_eq!(cluster.run("check --json").await.json()["acknowledged"], 1, "{flags}");
        });
    }
}

#[test]
fn a_throttled_client_is_answered_at_once_and_then_not_read() {
    with_orders(async |cluster| {
        run_all(cluster, "rule --api ListGroups --throttle 3s --times 1").await;
        let (client, began) = (cluster.client(), cluster.host().now());
        let mut answers = Vec::new();
        for _ in 0..2 {
            let response = client.send_at_most(BrokerId(1), &ListGroupsRequest::default(), 4).await.unwrap();
            answers.push((response.throttle_time_ms, (cluster.host().now() - began).as_secs()));
        }
        assert_eq!(answers, [(3000, 0), (0, 3)]);
        run_all(cluster, "rule --api ListGroups --throttle 1h").await;
        for _ in 0..2 {
            client.send_at_most(BrokerId(1), &ListGroupsRequest::default(), 4).await.unwrap();
            run_all(cluster, "heal").await;
        }
        assert_eq!((cluster.host().now() - began).as_secs(), 3);
    });
}

#[test]
fn a_rule_that_cannot_be_aimed_so_is_refused() {
    with_orders(async |cluster| {
        for (flags, said) in [
            ("Heartbeat --topic orders --partition 0 --hold", "by topic"),
            ("Metadata --topic orders --partition 0 --hold", "choose from DeleteRecords, Fetch, ListOffsets"),
            ("Produce --topic orders --partition=-1 --hold", "a number from 0"),
            ("Produce --percent 0 --hold", "from 1% to 100%"),
            ("Produce --hold --cluster-wide", "give one"),
            ("SaslHandshake --throttle 1s", "has no throttle time"),
        ] {
            cluster.run(&format!("rule --api {flags}")).await.fails(2, &[said]);
        }
        cluster.run("rule --api Produce --topic orders --partition 7 --hold").await.warns(&["has no partition 7"]);
    });
}
