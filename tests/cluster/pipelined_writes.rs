//! However busy a connection is, only one of its writes is appended and unanswered, as in Kafka.

use std::time::Duration;

use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, TopicName};
use tercet_host::net::Stream;
use tercet_ids::BrokerId;
use tercet_records::{Builder, NewRecord};
use tercet_wire::Framed;

use crate::support::{Outcome, VirtualCluster, read_all, run_all, texts, with_orders};

const VERSION: i16 = 9;
const IN_FLIGHT: i32 = 5;
const TIMEOUT: Duration = Duration::from_millis(100);
const REQUEST_TIMED_OUT: i16 = 7;
const NOT_ENOUGH_REPLICAS: i16 = 19;

/// Writes 0, 1, 2 and so on to `orders-0`, one to a request.
struct Writer<'a> {
    cluster: &'a VirtualCluster,
    stream: Framed<Box<dyn Stream>>,
    sent: i32,
    answered: i32,
    timeout: Duration,
}

impl<'a> Writer<'a> {
    async fn after_100_writes(cluster: &'a VirtualCluster) -> Self {
        let address = &cluster.supervisor().layout().brokers[&BrokerId(1)].client.advertise;
        cluster.run("wait healthy").await.ok();
        let stream = Framed::new(cluster.host().network().connect(address).await.unwrap());
        let mut writer = Self { cluster, stream, sent: 0, answered: 0, timeout: TIMEOUT };
        while writer.answered < 100 {
            writer.fill((100 - writer.answered).min(IN_FLIGHT)).await;
            assert_eq!(writer.answer().await, 0);
        }
        writer
    }

    async fn fill(&mut self, in_flight: i32) {
        while self.sent < self.answered + in_flight {
            let (mut batch, timestamp, value) = (Builder::new(), self.cluster.host().wall_ms(), self.sent.to_string());
            batch.push(NewRecord { timestamp, key: None, value: Some(value.as_bytes()), headers: &[] });
            let partition = PartitionProduceData::default().with_records(Some(batch.finish().into_bytes()));
            let topic = TopicProduceData::default().with_name(TopicName("orders".into()));
            let request = ProduceRequest::default()
                .with_acks(-1)
                .with_timeout_ms(self.timeout.as_millis() as i32)
                .with_topic_data(vec![topic.with_partition_data(vec![partition])]);
            let frame = tercet_wire::encode_request(&request, VERSION, self.sent, "busy").unwrap();
            self.stream.write_frame(&frame).await.unwrap();
            self.sent += 1;
        }
    }

    /// Its error code. It must be that of the oldest request, with that request's offset if it was appended.
    async fn answer(&mut self) -> i16 {
        let frame = self.stream.read_frame(1 << 20).await.unwrap();
        let response = tercet_wire::decode_response::<ProduceRequest>(frame, VERSION, self.answered).unwrap();
        let result = &response.responses[0].partition_responses[0];
        assert!([-1, self.answered.into()].contains(&result.base_offset), "{result:?}");
        self.answered += 1;
        result.error_code
    }

    /// How many of its unanswered writes the leader has appended.
    async fn appended(&self) -> i64 {
        let shown = self.cluster.run("replicas orders --json").await.json();
        shown["partitions"][0]["replicas"][0]["log_end"].as_i64().unwrap() - i64::from(self.answered)
    }

    /// Sends eight writes, of which none can be committed.
    async fn stalled(&mut self) -> i64 {
        self.cluster.run("stall broker-3").await.ok();
        self.fill(8).await;
        self.cluster.host().sleep(TIMEOUT / 4).await;
        self.appended().await
    }
}

#[test]
fn each_times_out_in_its_turn() {
    with_orders(async |cluster| {
        let mut writer = Writer::after_100_writes(cluster).await;
        let began = cluster.host().now();
        assert_eq!(writer.stalled().await, 1);
        for _ in 0..6 {
            assert_eq!(writer.answer().await, REQUEST_TIMED_OUT);
        }
        assert!(cluster.host().now() - began >= 6 * TIMEOUT);
        assert_eq!(writer.appended().await, 1);
        run_all(cluster, "heal; wait high-watermark orders-0 108; check").await;
        let expected = Vec::from_iter((0..108).map(|number| format!("{number} null={number}")));
        assert_eq!(texts(read_all(&cluster.client(), "orders-0").await), expected);
    });
}

#[test]
fn below_the_min_isr_one_times_out_and_the_rest_are_refused() {
    with_orders(async |cluster| {
        let mut writer = Writer::after_100_writes(cluster).await;
        writer.timeout = Duration::from_secs(10);
        cluster.run("stall broker-2").await.ok();
        assert_eq!(writer.stalled().await, 1);
        for expected in [[REQUEST_TIMED_OUT].as_slice(), &[NOT_ENOUGH_REPLICAS; 7]].concat() {
            assert_eq!(writer.answer().await, expected);
        }
    });
}

#[test]
fn writes_whose_client_has_gone_land_in_order_and_do_not_count_as_acknowledged() {
    with_orders(async |cluster| {
        let mut writer = Writer::after_100_writes(cluster).await;
        assert_eq!(writer.stalled().await, 1);
        drop(writer);
        cluster.host().idle().await;
        run_all(cluster, "heal; wait high-watermark orders-0 108").await;
        let expected = Vec::from_iter((0..108).map(|number| format!("{number} null={number}")));
        assert_eq!(texts(read_all(&cluster.client(), "orders-0").await), expected);
        assert_eq!(cluster.run("check --json").await.json()["acknowledged"], 100);
    });
}
