//! What a broker does with bytes that are no request.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};

use bytes::Bytes;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::protocol::StrBytes;
use tercet_ids::BrokerId;
use tercet_records::{Builder, NewRecord};

use crate::support::{LiveCluster, Outcome, PATIENCE, pids, read_all, simulate};

const API_VERSIONS: i16 = 18;
const METADATA: i16 = 3;

/// A frame with a header of version 1, correlation id 7 and no client id.
fn frame(api_key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    let content = [&api_key.to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 7, 0xff, 0xff], body].concat();
    [&(content.len() as u32).to_be_bytes()[..], &content].concat()
}

#[test]
fn a_bad_frame_closes_its_own_connection_and_no_other() {
    let cluster = LiveCluster::start("--brokers 1 --controllers 1");
    let connect = || {
        let stream = TcpStream::connect(cluster.bootstrap()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    };
    let mut bystander = connect();
    for (what, bytes) in [
        ("oversized", i32::MAX.to_be_bytes().to_vec()),
        ("negative size", (-1_i32).to_be_bytes().to_vec()),
        ("not Kafka", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("short header", vec![0, 0, 0, 3, 0, 3, 0]),
        ("unknown key", frame(9999, 0, &[])),
        ("count beyond the frame", frame(METADATA, 1, &i32::MAX.to_be_bytes())),
        ("truncated", frame(METADATA, 1, &[0; 4])[..9].to_vec()),
    ] {
        let mut stream = connect();
        stream.write_all(&bytes).unwrap();
        if what == "truncated" {
            stream.shutdown(Shutdown::Write).unwrap();
        }
        let read = stream.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(read, Ok(0) | Err(ErrorKind::ConnectionReset)), "{what}: {read:?}");
    }
    bystander.write_all(&frame(API_VERSIONS, 0, &[])).unwrap();
    let mut answer = [0; 10];
    bystander.read_exact(&mut answer).unwrap();
    assert_eq!(answer[4..], [0, 0, 0, 7, 0, 0]);
    assert_eq!(pids(&cluster.run("status --json").json()), pids(&cluster.summary));
}

#[test]
fn a_batch_with_a_bad_crc_gets_corrupt_message_and_is_not_stored() {
    simulate(1, async |cluster| {
        cluster.run("topics --create --topic orders").await.ok();
        let mut builder = Builder::new();
        builder.push(NewRecord { timestamp: cluster.host().wall_ms(), key: None, value: Some(b"value"), headers: &[] });
        let mut batch = builder.finish().into_bytes().to_vec();
        let in_value = batch.len() - 2;
        batch[in_value] ^= 1;

        let partition = PartitionProduceData::default().with_records(Some(Bytes::from(batch)));
        let client = cluster.client();
        let id = client.metadata(None).await.unwrap().topics["orders"].id;
        let topic = TopicProduceData::default().with_name(StrBytes::from("orders").into()).with_topic_id(id.into());
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(1000);
        let request = request.with_topic_data(vec![topic.with_partition_data(vec![partition])]);
        let response = client.send(BrokerId(1), &request).await.unwrap();
        assert_eq!(tercet_wire::error_name(response.responses[0].partition_responses[0].error_code), "CORRUPT_MESSAGE");
        assert_eq!(read_all(&client, "orders-0").await, []);
        let leader = &cluster.run("replicas orders --json").await.json()["partitions"][0]["replicas"][0];
        assert_eq!(leader["segments"][0]["bytes"], 0);
    });
}
