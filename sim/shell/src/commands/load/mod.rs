//! `load`: generated traffic.

mod background;
mod consume;
mod member;
mod transact;
mod watch;
mod work;

use std::collections::BTreeMap;
use std::time::Duration;

pub use background::Loads;
use serde::Serialize;
use tercet_admin::{Acks, Client, ClientConfig, Delivery, Producer, ProducerConfig, Record};
use tercet_api::Error;
use tercet_host::{Host, Instant};
use tercet_ids::Offset;
use tercet_text::{counted, units};
use watch::Watcher;

use super::{Attached, Context, Failure, Format};

const COUNT_DEFAULT: u64 = 10;
const TIMEOUT_DEFAULT: Duration = Duration::from_secs(30);
/// Outlasts a failover at fast timing, and yet lets a lasting outage show as failures soon.
const BACKGROUND_TIMEOUT_DEFAULT: Duration = Duration::from_secs(5);
const VALUE_BYTES_MAX: u64 = 64 << 20;
/// How much is handed to the producer at once.
const ROUND_RECORDS_MAX: u64 = 1000;
const ROUND_BYTES_MAX: u64 = 8 << 20;
/// For the look at whether the topic exists. Brokers that are away are then waited for by the producer.
const LOOKUP_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// It is created if it is missing and the brokers allow that
    #[arg(required_unless_present = "stop", default_value = "", hide_default_value = true)]
    topic: String,
    /// Read instead, as a member of this group: up to the present end, or --count records, or without end at --rate
    #[arg(long, conflicts_with_all = ["size", "keys", "acks", "backfill"])]
    group: Option<String>,
    /// How many records [default: 10, or with --rate no limit]
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Records a second [default: as fast as they are taken]
    #[arg(long, value_name = "N", value_parser = rate)]
    rate: Option<f64>,
    /// The size of each value
    #[arg(long, default_value = "100B", value_parser = value_size)]
    size: u64,
    /// Take turns among this many keys [default: no keys]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    keys: Option<u64>,
    /// Who must have a record before it counts as written
    #[arg(long, value_name = "0|1|all", default_value = "all", value_parser = acks, allow_negative_numbers = true)]
    acks: Acks,
    /// Spread the timestamps evenly over this much of the past
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    backfill: Option<Duration>,
    /// Give up when no record has been written, or read, for this long [default: 30s, or in the background 5s]
    #[arg(long, value_name = "DURATION", value_parser = patience)]
    timeout: Option<Duration>,
    /// Log in as this one of the cluster's users [default: Tercet's own, a super user]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// What `rule`, `quota`, `evict` and the group tools know it by [default: its name in the background, or else tercet]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// In the terminal: go on under this name until --stop, counting failures; a writer's rate defaults to 10
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    background: Option<String>,
    /// In the terminal: end this background load, and print its report
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["topic", "group", "count", "rate", "size", "keys", "acks", "backfill", "timeout", "background", "transactional_id"])]
    stop: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    member: member::Args,
    #[command(flatten)]
    transactions: transact::Args,
}

#[derive(Default, Serialize)]
struct Report {
    topic: String,
    /// Acknowledged, or with acks=0 sent.
    written: u64,
    failed: u64,
    elapsed_ms: u64,
    #[serde(serialize_with = "values")]
    partitions: BTreeMap<i32, Written>,
    /// Kafka's name for what ended the load early, if it has one.
    error: Option<&'static str>,
}

#[derive(Serialize)]
struct Written {
    partition: i32,
    records: u64,
    /// Unknown with acks=0.
    first_offset: Option<Offset>,
    last_offset: Option<Offset>,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Failure> {
    if args.needs_terminal() {
        let advice = "--background and --stop work only in the terminal, `tercet shell`; here, end the line with &";
        return Err(Error::invalid(advice).into());
    }
    args.check()?;
    let context = Context { cluster: &context.cluster.as_user(args.user.as_deref(), context.host).await?, ..context };
    if let Some(id) = &args.transactions.transactional_id {
        return transact::run(&args, id, context).await;
    }
    if let Some(group) = &args.group {
        return consume::run(&args, group, context).await;
    }
    let Context { host, console, .. } = context;
    let count = match (args.count, args.rate, args.backfill) {
        (Some(count), ..) => count,
        (None, None, _) => COUNT_DEFAULT,
        (None, Some(_), None) => u64::MAX,
        (None, Some(_), Some(_)) => {
            return Err(Error::invalid("--backfill with --rate needs a --count to spread").into());
        }
    };
    let (client, began_ms) = (args.client(context.cluster, host), host.wall_ms());
    let lookup = host.timeout(LOOKUP_LIMIT, client.metadata(Some(&[&args.topic]))).await;
    let exists = lookup.ok().and_then(Result::ok).map(|metadata| metadata.topics.contains_key(&args.topic));
    let mut watcher =
        Watcher { context, topic: &args.topic, acks: args.acks, existed: exists == Some(true), obstacle: None };
    // Only a topic that was never there may be created, or a deleted one would come back.
    let mut may_create = !watcher.existed;
    let mut producer = Producer::new(&client, args.producer_config(may_create));
    let began = host.now();
    let mut report = Report { topic: args.topic.clone(), ..Report::default() };
    let (mut failure, mut abandoned) = (None, None);

    while report.written < count && failure.is_none() {
        let next = report.written;
        let end = args.next_round(next, count, args.rate, began, host).await;
        let records: Vec<Record> = (next..end).map(|number| args.record(number, count, began_ms)).collect();
        let outcomes = tokio::select! {
            biased;
            outcomes = producer.send_all(&args.topic, &records) => outcomes,
            error = watcher.watch() => {
                report.failed += records.len() as u64;
                abandoned = Some(error);
                break;
            }
        };
        for outcome in outcomes {
            match outcome {
                Ok(delivery) => report.count(delivery),
                Err(error) => {
                    report.failed += 1;
                    failure.get_or_insert(error);
                }
            }
        }
        if may_create && report.written > 0 {
            (may_create, watcher.existed) = (false, true);
            producer = Producer::new(&client, args.producer_config(may_create));
            if exists == Some(false) {
                console.eprintln(format!("hint: there was no topic {}, so it was created", args.topic)).await;
            }
        }
    }
    report.elapsed_ms = units::ms(host.now() - began);
    report.error = failure.as_ref().and_then(tercet_admin::Error::name);
    args.format.print(console, &report, || report.describe()).await?;
    let Some(error) = failure else { return abandoned.map_or(Ok(()), |error| Err(error.into())) };
    let obstacle = watcher.obstacle.map(|obstacle| format!(" ({obstacle})")).unwrap_or_default();
    let name = error.name().map(|name| format!(" with {name}")).unwrap_or_default();
    Err(Error::failed(format!("{} failed{name}: {error}{obstacle}", counted(report.failed, "record"))).into())
}

impl Args {
    fn check(&self) -> Result<(), Error> {
        self.member.check().and_then(|()| self.transactions.check(self))
    }

    fn client(&self, cluster: &Attached, host: &Host) -> Client {
        let client = cluster.client(host);
        match self.client_id.clone().or(self.background.clone()) {
            Some(client_id) => client.reconfigured(ClientConfig { client_id, ..client.config().clone() }),
            None => client,
        }
    }

    pub fn needs_terminal(&self) -> bool {
        self.background.is_some() || self.stop.is_some()
    }

    fn timeout(&self) -> Duration {
        // A failure ends a transactional load, so it is as patient in the background.
        let goes_on = self.background.is_some() && self.transactions.transactional_id.is_none();
        self.timeout.unwrap_or(if goes_on { BACKGROUND_TIMEOUT_DEFAULT } else { TIMEOUT_DEFAULT })
    }

    /// Waits until record `next` is due, and returns the number before which the round ends.
    async fn next_round(&self, next: u64, count: u64, rate: Option<f64>, began: Instant, host: &Host) -> u64 {
        let end = count.min(next + (ROUND_BYTES_MAX / self.size.max(1)).clamp(1, ROUND_RECORDS_MAX));
        let Some(rate) = rate else { return end };
        host.sleep(Duration::from_secs_f64(next as f64 / rate).saturating_sub(host.now() - began)).await;
        let due = ((host.now() - began).as_secs_f64() * rate) as u64;
        end.min(due.max(next).saturating_add(1))
    }

    fn producer_config(&self, auto_create_topics: bool) -> ProducerConfig {
        let (acks, delivery_timeout) = (self.acks, self.timeout());
        ProducerConfig { acks, batch_records: 1, delivery_timeout, auto_create_topics, ..Default::default() }
    }

    /// The value starts with the record's number, so that a reader can tell what is missing or repeated.
    fn record(&self, number: u64, count: u64, began_ms: i64) -> Record {
        let mut value = format!("record-{number} ").into_bytes();
        value.resize(self.size as usize, b'.');
        let age_ms = |span: Duration| span.as_millis().saturating_mul(u128::from(count - number)) / u128::from(count);
        let timestamp = |span| i64::try_from(age_ms(span)).map_or(0, |age_ms| (began_ms - age_ms).max(0));
        Record {
            key: self.keys.map(|keys| format!("key-{}", number % keys).into()),
            timestamp: self.backfill.map(timestamp),
            ..Record::new(value)
        }
    }
}

impl Report {
    fn count(&mut self, Delivery { partition, offset }: Delivery) {
        let first = || Written { partition, records: 0, first_offset: offset, last_offset: offset };
        let written = self.partitions.entry(partition).or_insert_with(first);
        written.records += 1;
        written.last_offset = offset;
        self.written += 1;
    }

    fn describe(&self) -> String {
        let topic = &self.topic;
        let place = match Vec::from_iter(self.partitions.values())[..] {
            [] if self.failed > 0 => return String::new(),
            [] => topic.clone(),
            [Written { partition, first_offset: Some(first), last_offset: Some(last), .. }] if first == last => {
                format!("{topic}-{partition}, at offset {first}")
            }
            [Written { partition, first_offset: Some(first), last_offset: Some(last), .. }] => {
                format!("{topic}-{partition}, at offsets {first} to {last}")
            }
            [Written { partition, .. }] => format!("{topic}-{partition}"),
            ref all => format!("{} partitions of {topic}", all.len()),
        };
        format!("Wrote {} to {place} (took {}).\n", counted(self.written, "record"), units::elapsed(self.elapsed_ms))
    }
}

fn values<S: serde::Serializer>(partitions: &BTreeMap<i32, Written>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(partitions.values())
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.001..=1e9).contains(rate)).ok_or("write a number from 0.001 to 1000000000")
}

fn value_size(text: &str) -> Result<u64, String> {
    Some(units::parse_size(text)?)
        .filter(|&bytes| bytes <= VALUE_BYTES_MAX)
        .ok_or_else(|| "the most is 64MiB".to_owned())
}

fn patience(text: &str) -> Result<Duration, String> {
    Ok(units::parse_duration(text)?.min(tercet_api::WAIT_MAX))
}

fn acks(text: &str) -> Result<Acks, &'static str> {
    match text {
        "0" => Ok(Acks::None),
        "1" => Ok(Acks::Leader),
        "all" | "-1" => Ok(Acks::All),
        _ => Err("choose 0, 1 or all"),
    }
}
