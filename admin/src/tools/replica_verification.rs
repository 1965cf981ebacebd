//! `kafka-replica-verification.sh`: reads every replica, and compares their batches.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_records::{Batches, Header};
use tercet_settings::Overrides;

use super::failure::Failure;
use super::java::DateFormat;
use super::options::{Opt, Options};
use super::topic_filter::TopicFilter;
use super::{Tool, ToolContext, connect};
use crate::client::by_topic;
use crate::{Client, OffsetSpec};

pub const TOOL: Tool = Tool {
    name: "replica-verification",
    summary: "Compare the replicas of each partition, until stopped",
    example: "--topics-include orders --time -2",
    commands: &[],
    options: &[TOPICS, TIME, REPORT_INTERVAL, FETCH_SIZE, MAX_WAIT, BROKER_LIST],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const TOPICS: Opt = Opt::with_value("topics-include", "regex", "The topics to compare. By default, all.");
const TIME: Opt = Opt::with_value(
    "time",
    "ms",
    "Where to start: at a timestamp, at -2 for the start, or at the default, -1 for the end.",
);
const REPORT_INTERVAL: Opt =
    Opt::with_value("report-interval-ms", "ms", "How often to print the largest lag. The default is 30000.");
const FETCH_SIZE: Opt =
    Opt::with_value("fetch-size", "bytes", "How much to fetch of each replica at once. The default is 1 MiB.");
const MAX_WAIT: Opt = Opt::with_value("max-wait-ms", "ms", "How long a fetch may wait. The default is 1000.");
const BROKER_LIST: Opt =
    Opt::with_value("broker-list", "host:port,...", "The brokers to ask first. By default, those of your cluster.");

/// A replica id that lets a client read from followers.
const DEBUGGING_CONSUMER: i32 = -2;
/// The last version of Fetch that names topics.
const VERSION_MAX: i16 = 12;

type Offsets = BTreeMap<TopicPartition, Offset>;

/// A replica's batches below its high watermark, from the position on.
#[derive(Default)]
struct Read {
    batches: Vec<Header>,
    high_watermark: i64,
}

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let filter = TopicFilter::new(options.value(TOPICS)?.unwrap_or(".*"))?;
    let spec = match options.within(TIME, -2..=i64::MAX)?.unwrap_or(-1) {
        -2 => OffsetSpec::Earliest,
        -1 => OffsetSpec::Latest,
        ms => OffsetSpec::Timestamp(ms),
    };
    let interval = Duration::from_millis(options.parsed(REPORT_INTERVAL)?.unwrap_or(30_000));
    let limits = (
        options.within(FETCH_SIZE, 1..=i32::MAX)?.unwrap_or(1 << 20),
        options.within(MAX_WAIT, 0..=20_000)?.unwrap_or(1000),
    );
    let settings = Overrides::from_iter(options.value(BROKER_LIST)?.map(|it| ("bootstrap.servers".into(), it.into())));
    let client = connect::client_with(options, context, &settings, "replica-verification")?;
    let mut replicas = BTreeMap::new();
    for topic in client.metadata(None).await?.topics.into_values().filter(|topic| filter.matches(&topic.name)) {
        replicas.extend(
            topic.partitions.into_iter().map(|it| (TopicPartition::new(&topic.name, it.partition), it.replicas)),
        );
    }
    if replicas.is_empty() {
        return Err(Failure::new("No topic matches. `tercet topics --list` names them."));
    }
    let partitions = Vec::from_iter(replicas.keys().cloned());
    let mut positions = client.list_offsets(&partitions, OffsetSpec::Latest).await?;
    positions.extend(client.list_offsets(&partitions, spec).await?);

    let (host, format) = (&context.host, DateFormat::new("yyyy-MM-dd HH:mm:ss,SSS")?);
    let say = async |text: String| context.console.println(format!("{}: {text}", format.format(host.wall_ms()))).await;
    say("verification process is started".to_owned()).await?;
    let mut reported = host.now();
    loop {
        let (reads, mut has_moved, mut worst) = (read_all(&client, &replicas, &positions, limits).await, false, None);
        for (partition, position) in &mut positions {
            let (before, reads) = (*position, &reads[partition]);
            let (findings, can_go_on) = compare(reads, position);
            for finding in findings {
                say(format!("partition {partition}{finding}")).await?;
            }
            if !can_go_on {
                return Err(Failure::Exit(1));
            }
            has_moved |= *position != before;
            let lag = reads.values().map(|it| it.high_watermark - position.0).max().unwrap_or(0).max(0);
            worst = worst.filter(|&(most, _, _)| most >= lag).or(Some((lag, partition, *position)));
        }
        if let Some((lag, partition, offset)) = worst.filter(|_| host.now() - reported > interval) {
            say(format!(
                "max lag is {lag} for partition {partition} at offset {offset} among {} partitions",
                replicas.len()
            ))
            .await?;
            reported = host.now();
        }
        if !has_moved {
            host.sleep(client.config().retry_backoff).await;
        }
    }
}

/// A replica that does not answer has nothing, so its partition stays where it is.
async fn read_all(
    client: &Client,
    replicas: &BTreeMap<TopicPartition, Vec<BrokerId>>,
    positions: &Offsets,
    (bytes_max, wait_ms): (i32, i32),
) -> BTreeMap<TopicPartition, BTreeMap<BrokerId, Read>> {
    let (mut wanted, mut reads): (BTreeMap<BrokerId, Offsets>, BTreeMap<_, BTreeMap<_, _>>) = Default::default();
    for (partition, &position) in positions {
        reads.insert(partition.clone(), replicas[partition].iter().map(|&broker| (broker, Read::default())).collect());
        replicas[partition]
            .iter()
            .for_each(|&broker| _ = wanted.entry(broker).or_default().insert(partition.clone(), position));
    }
    let fetch = |(broker, wanted): (BrokerId, Offsets)| async move {
        let entry = |number, at: &Offset| {
            FetchPartition::default().with_partition(number).with_fetch_offset(at.0).with_partition_max_bytes(bytes_max)
        };
        let topics = by_topic(&wanted, entry, |name, all| FetchTopic::default().with_topic(name).with_partitions(all));
        let request = FetchRequest::default()
            .with_replica_id(DEBUGGING_CONSUMER.into())
            .with_max_wait_ms(wait_ms)
            .with_min_bytes(1);
        (broker, client.send_at_most(broker, &request.with_max_bytes(50 << 20).with_topics(topics), VERSION_MAX).await)
    };
    for (broker, response) in join_all(wanted.into_iter().map(fetch)).await {
        for topic in response.map(|it| it.responses).unwrap_or_default() {
            for data in topic.partitions {
                let batches = Batches::new(data.records.unwrap_or_default()).map(|batch| *batch.header());
                let batches = batches.take_while(|it| it.last_offset().0 < data.high_watermark).collect();
                if let Some(all) = reads.get_mut(&TopicPartition::new(topic.topic.as_str(), data.partition_index)) {
                    all.insert(broker, Read { batches, high_watermark: data.high_watermark });
                }
            }
        }
    }
    reads
}

/// Moves on past the batches that every replica has. Returns what differs, and whether their offsets still line up.
fn compare(reads: &BTreeMap<BrokerId, Read>, position: &mut Offset) -> (Vec<String>, bool) {
    let (shared, mut findings) = (reads.values().map(|it| it.batches.len()).min().unwrap_or(0), Vec::new());
    let Some((first, reference)) = reads.first_key_value() else { return (findings, true) };
    for (place, expected) in reference.batches[..shared].iter().enumerate() {
        for (other, found) in reads.iter().map(|(id, it)| (id, &it.batches[place])) {
            let (offset, its_offset) = (expected.last_offset(), found.last_offset());
            if offset != its_offset {
                findings.push(format!(
                    ": replica {first}'s offset {offset} doesn't match replica {other}'s offset {its_offset}"
                ));
                return (findings, false);
            }
            if expected.crc != found.crc {
                findings.push(format!(
                    " has unmatched checksum at offset {offset}; replica {first}'s checksum {}; replica {other}'s checksum {}",
                    expected.crc, found.crc
                ));
            }
        }
        *position = expected.next_offset();
    }
    (findings, true)
}

#[cfg(test)]
mod tests {
    use tercet_ids::LeaderEpoch;
    use tercet_records::{Builder, NewRecord};

    use super::*;

    fn check(replicas: [&[(i64, &str)]; 2]) -> (Vec<String>, bool, i64) {
        let batch = |&(offset, value): &(i64, &str)| {
            let mut builder = Builder::new().at(Offset(offset), LeaderEpoch(0));
            builder.push(NewRecord { value: Some(value.as_bytes()), ..NewRecord::default() });
            *builder.finish().header()
        };
        let reads = (1..)
            .map(BrokerId)
            .zip(replicas.map(|it| Read { batches: it.iter().map(batch).collect(), high_watermark: 9 }));
        let mut position = Offset(0);
        let (findings, can_go_on) = compare(&reads.collect(), &mut position);
        (findings, can_go_on, position.0)
    }

    #[test]
    fn replicas_are_compared_as_far_as_all_have_got() {
        assert_eq!(check([&[(0, "a"), (1, "b")], &[(0, "a")]]), (vec![], true, 1));
        let (findings, can_go_on, _) = check([&[(0, "a")], &[(0, "b")]]);
        assert!(can_go_on && findings[0].starts_with(" has unmatched checksum at offset 0"));
        assert!(!check([&[(0, "a")], &[(1, "a")]]).1);
    }
}
