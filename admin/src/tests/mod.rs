//! The client and tools against brokers that fail on cue.

mod cluster;

use std::time::Duration;

use cluster::{Cluster, Fate, address, run};
use kafka_protocol::ResponseError::{MessageTooLarge, NotEnoughReplicas, OffsetOutOfRange};
use tercet_ids::{Offset, TopicPartition};
use tokio::io::AsyncWriteExt;

use crate::*;

const SECOND: Duration = Duration::from_secs(1);

fn producer(cluster: &Cluster, fates: &[Fate], retries: bool) -> Producer {
    cluster.state.lock().fates.extend(fates);
    Producer::new(&cluster.client, ProducerConfig { batch_records: 2, retries, ..Default::default() })
}

fn records(count: usize) -> Vec<Record> {
    (0..count).map(|number| Record::new(number.to_string())).collect()
}

async fn topics(cluster: &Cluster, line: &str) -> (u8, Captured) {
    let (console, captured) = Console::capture("");
    let (host, bootstrap) = (cluster.host.clone(), vec![address(1), address(2)]);
    let context =
        ToolContext { host, console, bootstrap, address_map: AddressMap::default(), login: Default::default() };
    let args: Vec<String> = line.split(' ').map(str::to_owned).collect();
    (tools::run(tools::find("topics").unwrap(), &args, &context).await, captured)
}

#[test]
fn retries_neither_lose_nor_repeat_nor_reorder_records() {
    let fates = [Fate::Stored, Fate::StoredUnanswered, Fate::Refused(NotEnoughReplicas), Fate::LeaderMoves];
    // Every way for the first four requests to go.
    for script in 0..256 {
        run(|cluster| async move {
            let fates = [0, 2, 4, 6].map(|shift| fates[script >> shift & 3]);
            let outcomes = producer(&cluster, &fates, true).send_all("t", &records(20)).await;
            let offsets: Vec<_> = outcomes.into_iter().map(|outcome| outcome.unwrap().offset.unwrap().0).collect();
            assert_eq!(offsets, Vec::from_iter(0..20), "script {script}");
            assert_eq!(cluster.state.lock().end(), Offset(20), "script {script}");
        });
    }
}

#[test]
fn the_caller_sees_kafkas_code_at_once_or_after_the_delivery_timeout() {
    for (retries, waits) in [(false, 0), (true, 30)] {
        run(|cluster| async move {
            let began = cluster.host.now();
            let mut producer = producer(&cluster, &[Fate::Refused(NotEnoughReplicas); 1000], retries);
            let error = producer.send("t", Record::new("v")).await.unwrap_err();
            assert_eq!(error.name(), Some("NOT_ENOUGH_REPLICAS"));
            assert_eq!((cluster.host.now() - began + SECOND / 2).as_secs(), waits);
        });
    }
}

#[test]
fn a_producer_goes_on_after_a_batch_is_refused_for_good() {
    run(|cluster| async move {
        let mut producer = producer(&cluster, &[Fate::Stored, Fate::Refused(MessageTooLarge)], true);
        let outcomes = producer.send_all("t", &records(6)).await;
        assert!(outcomes[1].is_ok());
        assert!(outcomes[2].as_ref().unwrap_err().is(MessageTooLarge));
        assert!(matches!(outcomes[4], Err(Error::Abandoned(_))));
        assert_eq!(producer.send("t", Record::new("v")).await.unwrap().offset, Some(Offset(2)));
    });
}

#[test]
fn a_consumer_follows_the_leader_however_short_its_polls() {
    run(|cluster| async move {
        producer(&cluster, &[], true).send_all("t", &records(6)).await;
        let (mut consumer, partition) =
            (Consumer::new(&cluster.client, Default::default()), TopicPartition::new("t", 0));
        consumer.assign(partition.clone(), Start::At(Offset(1)));
        let mut values = Vec::new();
        for _ in 0..1000 {
            for record in consumer.poll(Duration::from_millis(1)).await.unwrap() {
                values.push(record.value.unwrap());
                cluster.state.lock().epoch += (record.offset.0 % 2) as i32;
            }
        }
        assert_eq!(values, ["1", "2", "3", "4", "5"]);
        consumer.assign(partition, Start::At(Offset(7)));
        assert!(consumer.poll(SECOND).await.unwrap_err().is(OffsetOutOfRange));
    });
}

#[test]
fn creating_a_topic_waits_for_every_broker_but_only_for_a_second() {
    for (lag, least, most) in [(SECOND / 5, 200, 300), (SECOND * 60, 1000, 1100)] {
        run(|cluster| async move {
            let began = cluster.host.now();
            cluster.state.lock().ignorant_until.insert(2, began + lag);
            let (code, output) = topics(&cluster, "--create --topic t").await;
            assert_eq!((code, output.stdout().as_str()), (0, "Created topic t.\n"));
            assert!((least..most).contains(&(cluster.host.now() - began).as_millis()));
        });
    }
}

#[test]
fn a_paused_broker_is_passed_over() {
    run(|cluster| async move {
        let began = cluster.host.now();
        cluster.state.lock().paused = Some(1);
        assert_eq!(topics(&cluster, "--list").await.1.stdout(), "t\n");
        assert!(cluster.host.now() - began < SECOND / 2);
    });
}

#[test]
fn an_unreachable_cluster_is_reported_at_once_with_the_cause() {
    run(|cluster| async move {
        let mut listener = cluster.host.network().listen(&address(80)).await.unwrap();
        cluster.host.spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
            std::future::pending::<()>().await;
        });
        let began = cluster.host.now();
        let (code, output) = topics(&cluster, "--list --bootstrap-server machine:9,machine:80").await;
        assert_eq!(code, 1);
        assert!(output.stdout().contains("machine:9: connection refused; machine:80: not Kafka's plaintext protocol"));
        assert!(output.stderr().contains("tercet up") && output.stderr().contains("tercet heal"));
        assert!(cluster.host.now() - began < SECOND / 10);
    });
}
