//! `kafka-e2e-latency.sh`.

use std::time::Duration;

use bytes::Bytes;
use tercet_ids::TopicPartition;

use super::{Latencies, RECORD_BYTES_MAX};
use crate::tools::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::console_producer::flags::{SETTINGS, Sending};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::{Tool, ToolContext, advice, files, java};
use crate::{Client, Console, Consumer, ConsumerConfig, NewTopic, OffsetSpec, Producer, Record, Start};

pub const TOOL: Tool = Tool {
    name: "e2e-latency",
    summary: "Measure how long a record takes from producer to consumer",
    example: "--topic ping --num-records 1000 --producer-acks all --record-size 100",
    commands: &[],
    options: &[
        TOPIC,
        NUM_RECORDS,
        ACKS,
        RECORD_SIZE,
        KEY_SIZE,
        NUM_HEADERS,
        HEADER_KEY_SIZE,
        HEADER_SIZE,
        BOOTSTRAP_SERVER,
        COMMAND_CONFIG,
    ],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const TOPIC: Opt =
    Opt::with_value("topic", "topic", "A topic that nothing else writes to. It is made if need be. Required.");
const NUM_RECORDS: Opt = Opt::with_value("num-records", "count", "How many records to send, one at a time. Required.");
const ACKS: Opt = Opt::with_value("producer-acks", "acks", "1 or all. Required.");
const RECORD_SIZE: Opt = Opt::with_value("record-size", "bytes", "The size of each value. Required.");
const KEY_SIZE: Opt = Opt::with_value("record-key-size", "bytes", "The size of each key.");
const NUM_HEADERS: Opt = Opt::with_value("num-headers", "count", "How many headers each record has.");
const HEADER_KEY_SIZE: Opt = Opt::with_value("record-header-key-size", "bytes", "The size of each header's key.");
const HEADER_SIZE: Opt =
    Opt::with_value("record-header-size", "bytes", "The size of each header's value, or -1 for null.");

/// In the order in which they may be given without their names.
const POSITIONAL: [Opt; 6] = [BOOTSTRAP_SERVER, TOPIC, NUM_RECORDS, ACKS, RECORD_SIZE, COMMAND_CONFIG];
const POLL: Duration = Duration::from_secs(60);

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    if options.has(TOPIC) || !(5..=6).contains(&options.words().len()) {
        return measure(options, context).await;
    }
    let warning = "WARNING: Positional argument usage is deprecated and will be removed in Apache Kafka 5.0. Please use named \
                   arguments instead: --bootstrap-server, --topic, --num-records, --producer-acks, --record-size, --command-config";
    context.console.println(warning).await?;
    let named = POSITIONAL.iter().zip(options.words()).map(|(option, word)| format!("--{}={word}", option.name));
    measure(&Options::parse(&POSITIONAL, &Vec::from_iter(named))?, context).await
}

async fn measure(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (host, console, topic, acks) =
        (&context.host, &context.console, options.required(TOPIC)?, options.required(ACKS)?);
    [NUM_RECORDS, RECORD_SIZE].into_iter().try_for_each(|option| options.require(option))?;
    if !["1", "all"].contains(&acks) {
        return Err(Failure::Usage(
            "Latency testing requires synchronous acknowledgement. Please use 1 or all".to_owned(),
        ));
    }
    let (count, record) = (options.within(NUM_RECORDS, 1..=i32::MAX)?.unwrap_or(1), record(options)?);
    let mut settings = files::properties(options, COMMAND_CONFIG, context).await?;
    settings.insert("acks".to_owned(), acks.to_owned());
    console.eprint(advice::unread(&settings, &[connect::SETTINGS, SETTINGS])).await;
    let client = connect::client_with(options, context, &settings, "e2e-latency")?;
    let mut consumer = at_the_end(topic, &client, console).await?;
    let mut producer = Producer::new(&client, Sending::read(&settings)?.producer);

    let (mut latencies, mut total) = (Latencies::default(), Duration::ZERO);
    for number in 0..count {
        let began = host.now();
        producer.send(topic, record.clone()).await?;
        let read = consumer.poll(POLL).await?;
        let took = host.now() - began;
        match &read[..] {
            [only] if (&only.key, &only.value, &only.headers) == (&record.key, &record.value, &record.headers) => {}
            [] => return Err(Failure::new(format!("The record did not come within {} s.", POLL.as_secs()))),
            _ => {
                return Err(Failure::new(format!(
                    "Another record came than the one sent. Nothing else may write to {topic}."
                )));
            }
        }
        if number % 1000 == 0 {
            console.println(format!("{number}\t{}", java::decimal(took.as_nanos() as f64 / 1e6))).await?;
        }
        latencies.add(took.as_millis(), 1);
        total += took;
    }
    let (mean, [p50, p99, p999]) =
        (total.as_secs_f64() * 1000.0 / f64::from(count), [0.5, 0.99, 0.999].map(|it| latencies.percentile(it)));
    Ok(console
        .println(format!("Avg latency: {mean:.4} ms\nPercentiles: 50th = {p50}, 99th = {p99}, 99.9th = {p999}"))
        .await?)
}

fn record(options: &Options) -> Result<Record, Failure> {
    let letters =
        |option| Ok::<_, Failure>(Bytes::from(vec![b'A'; options.within(option, 0..=RECORD_BYTES_MAX)?.unwrap_or(0)]));
    let header_value = if options.value(HEADER_SIZE)? == Some("-1") { None } else { Some(letters(HEADER_SIZE)?) };
    let headers =
        vec![(letters(HEADER_KEY_SIZE)?, header_value); options.within(NUM_HEADERS, 0..=100_000)?.unwrap_or(0)];
    Ok(Record { key: Some(letters(KEY_SIZE)?), headers, ..Record::new(letters(RECORD_SIZE)?) })
}

async fn at_the_end(topic: &str, client: &Client, console: &Console) -> Result<Consumer, Failure> {
    if !client.list_topics().await?.iter().any(|name| name == topic) {
        let plan = "Will create topic with 1 partition(s) and replication factor = 1";
        console.println(format!("Topic \"{topic}\" does not exist. {plan}")).await?;
        client
            .create_topic(&NewTopic { partitions: Some(1), replication_factor: Some(1), ..NewTopic::new(topic) })
            .await?;
    }
    let metadata = client.metadata(Some(&[topic])).await?;
    let partitions =
        Vec::from_iter(metadata.topic(topic)?.partitions.iter().map(|it| TopicPartition::new(topic, it.partition)));
    let mut consumer = Consumer::new(client, ConsumerConfig::default());
    for (partition, end) in client.list_offsets(&partitions, OffsetSpec::Latest).await? {
        consumer.assign(partition, Start::At(end));
    }
    Ok(consumer)
}
