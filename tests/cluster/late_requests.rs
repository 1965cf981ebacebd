//! A request that has arrived is carried out, even if its client has gone by the time its turn comes.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{CreateTopicsRequest, DeleteRecordsRequest, FetchRequest, ProduceRequest, TopicName};
use kafka_protocol::protocol::Request;
use tercet_ids::BrokerId;
use tercet_records::{Builder, NewRecord};
use tokio::io::AsyncWriteExt;

use crate::support::{Outcome, VirtualCluster, read_all, texts, with_orders};

fn orders() -> TopicName {
    TopicName("orders".into())
}

fn frame<R: Request>(request: &R, version: i16) -> Bytes {
    tercet_wire::encode_request(request, version, 0, "impatient").unwrap()
}

fn produce(cluster: &VirtualCluster, acks: i16, value: &str) -> Bytes {
    let (mut batch, timestamp) = (Builder::new(), cluster.host().wall_ms());
    batch.push(NewRecord { timestamp, key: None, value: Some(value.as_bytes()), headers: &[] });
    let partition = PartitionProduceData::default().with_records(Some(batch.finish().into_bytes()));
    let topic = TopicProduceData::default().with_name(orders()).with_partition_data(vec![partition]);
    frame(&ProduceRequest::default().with_acks(acks).with_timeout_ms(30_000).with_topic_data(vec![topic]), 9)
}

/// Sends broker 1 a frame every 200 ms, reads no answer, and closes the connection.
async fn send_and_leave(cluster: &VirtualCluster, frames: &[Bytes]) {
    let address = &cluster.supervisor().layout().brokers[&BrokerId(1)].client.advertise;
    let mut stream = cluster.host().network().connect(address).await.unwrap();
    for frame in frames {
        stream.write_all(frame).await.unwrap();
        cluster.host().sleep(Duration::from_millis(200)).await;
    }
}

#[test]
fn writes_land_in_order_after_their_client_has_gone() {
    let faults =
        ["rule --api Produce --delay 500ms", "slow clients 1 --latency 700ms", "disk 1 slow", "cut clients 1 --for 3s"];
    for (fault, acks) in faults.into_iter().flat_map(|fault| [0, 1, -1].map(|acks| (fault, acks))) {
        with_orders(async |cluster| {
            cluster.run(fault).await.ok();
            let values = Vec::from_iter((0..10).map(|number| number.to_string()));
            send_and_leave(cluster, &Vec::from_iter(values.iter().map(|value| produce(cluster, acks, value)))).await;
            assert_eq!(cluster.run("wait high-watermark orders-0 10").await.code, 0, "{fault}, acks={acks}");
            cluster.run("heal").await.ok();
            let expected = Vec::from_iter(values.iter().map(|value| format!("{value} null={value}")));
            assert_eq!(texts(read_all(&cluster.client(), "orders-0").await), expected);
        });
    }
}

#[test]
fn a_write_that_nobody_heard_of_does_not_count_as_acknowledged() {
    with_orders(async |cluster| {
        cluster.run("rule --api Produce --delay 500ms").await.ok();
        send_and_leave(cluster, &[produce(cluster, 1, "late")]).await;
        cluster.run("wait high-watermark orders-0 1").await.ok();
        assert_eq!(cluster.run("check --json").await.json()["acknowledged"], 0);
    });
}

#[test]
fn requests_of_other_kinds_are_carried_out_too_even_behind_a_parked_fetch() {
    with_orders(async |cluster| {
        cluster.run("load orders").await.ok();
        for api in ["DeleteRecords", "CreateTopics"] {
            cluster.run(&format!("rule --api {api} --delay 2s")).await.ok();
        }
        let at_the_end = FetchPartition::default().with_fetch_offset(10).with_partition_max_bytes(1000);
        let topic = FetchTopic::default().with_topic(orders()).with_partitions(vec![at_the_end]);
        let fetch = FetchRequest::default().with_max_wait_ms(600_000).with_min_bytes(1).with_topics(vec![topic]);
        let topic = CreatableTopic::default().with_name(TopicName("late".into()));
        let create =
            CreateTopicsRequest::default().with_topics(vec![topic.with_num_partitions(1).with_replication_factor(3)]);
        let topic = DeleteRecordsTopic::default().with_name(orders());
        let delete = DeleteRecordsRequest::default()
            .with_topics(vec![topic.with_partitions(vec![DeleteRecordsPartition::default().with_offset(4)])]);

        send_and_leave(cluster, &[frame(&fetch, 12), frame(&create, 7), frame(&delete, 2)]).await;
        cluster.run("wait log-start orders-0 4").await.ok();
        cluster.run("wait leader late-0").await.ok();
    });
}
