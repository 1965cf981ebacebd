//! `kafka-producer-perf-test.sh`.

use std::time::Duration;

use bytes::Bytes;
use tercet_host::{Host, Instant};
use tercet_ids::Uuid;
use tercet_settings::Overrides;

use super::{Latencies, MB, PRINT_METRICS, RECORD_BYTES_MAX, REPORTING_INTERVAL, metrics};
use crate::tools::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::console_producer::flags::{SETTINGS, Sending};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::pace::Pace;
use crate::tools::{Tool, ToolContext, advice, files};
use crate::{
    Client, Console, Error, Outcome, Producer, ProducerConfig, Record, TransactionConfig, TransactionalProducer,
};

pub const TOOL: Tool = Tool {
    name: "producer-perf-test",
    summary: "Measure how fast records can be written",
    example: "--topic orders --num-records 100000 --record-size 100 --throughput -1",
    commands: &[],
    options: &[
        TOPIC,
        NUM_RECORDS,
        THROUGHPUT,
        RECORD_SIZE,
        PAYLOAD_FILE,
        PAYLOAD_DELIMITER,
        PAYLOAD_MONOTONIC,
        WARMUP_RECORDS,
        TRANSACTIONAL_ID,
        TRANSACTION_DURATION,
        REPORTING_INTERVAL,
        PRINT_METRICS,
        COMMAND_PROPERTY,
        COMMAND_CONFIG,
        PRODUCER_PROPS,
        PRODUCER_CONFIG,
        BOOTSTRAP_SERVER,
    ],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const TOPIC: Opt = Opt::with_value("topic", "topic", "The topic to write to. Required.");
const NUM_RECORDS: Opt = Opt::with_value("num-records", "count", "How many records to write. Required.");
const THROUGHPUT: Opt =
    Opt::with_value("throughput", "rate", "Records a second, or -1 for as many as can be. Required.");
const RECORD_SIZE: Opt = Opt::with_value("record-size", "bytes", "Each value is so many random letters.");
const PAYLOAD_FILE: Opt =
    Opt::with_value("payload-file", "file", "In place of that, each value is a random line of this file.");
const PAYLOAD_DELIMITER: Opt =
    Opt::with_value("payload-delimiter", "regex", "What separates the file's values, if not line ends.");
const PAYLOAD_MONOTONIC: Opt = Opt::flag("payload-monotonic", "In place of those, the values are 0, 1, 2 and so on.");
const WARMUP_RECORDS: Opt =
    Opt::with_value("warmup-records", "count", "Print a second total, which leaves out the first so many.");
const TRANSACTIONAL_ID: Opt = Opt::with_value("transactional-id", "id", "Write in transactions, under this id.");
const TRANSACTION_DURATION: Opt =
    Opt::with_value("transaction-duration-ms", "ms", "Write in transactions, each this long. The default is 3000.");
const COMMAND_PROPERTY: Opt =
    Opt::with_values("command-property", "name=value ...", "Settings of the producer, such as acks=1.");
const PRODUCER_PROPS: Opt =
    Opt::with_values("producer-props", "name=value ...", "Deprecated name of --command-property.");
const PRODUCER_CONFIG: Opt = Opt::with_value("producer.config", "file", "Deprecated name of --command-config.");

/// How much is handed to the producer at once, when there is no rate to keep.
const ROUND_BYTES: usize = 1 << 20;

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (host, console, topic) = (&context.host, &context.console, options.required(TOPIC)?);
    [NUM_RECORDS, THROUGHPUT].into_iter().try_for_each(|option| options.require(option))?;
    let count = options.within(NUM_RECORDS, 1..=u64::MAX)?.unwrap_or_default();
    let warmup = options.within(WARMUP_RECORDS, 0..=count - 1)?.unwrap_or_default();
    let rate = options.within(THROUGHPUT, -1.0..=1e12)?.unwrap_or_default();
    let interval = Duration::from_millis(options.within(REPORTING_INTERVAL, 1..=u64::MAX)?.unwrap_or(5000));
    let payloads = Payloads::read(options, context).await?;
    let settings = settings(options, context).await?;
    let client = connect::client_with(options, context, &settings, "perf-producer-client")?;
    client.metadata(Some(&[])).await?;
    let mut writer = Writer::open(options, &settings, &client).await?;
    if warmup > 0 {
        let later = "Steady state results will print after the complete test summary.";
        console.println(format!("Warmup first {warmup} records. {later}")).await?;
    }

    let (pace, mut sent) = (Pace::new(host, rate), 0);
    let (mut total, mut window, mut steady) = (Stats::new(host), Stats::new(host), None);
    while sent < count {
        let due = pace.due(sent).await;
        if sent == warmup && warmup > 0 {
            (steady, window) = (Some(Stats::new(host)), Stats::new(host));
        }
        let records =
            payloads.make(sent..sent.saturating_add(due).min(if sent < warmup { warmup } else { count }), host);
        let began = host.now();
        let outcomes = writer.send(topic, &records, host).await?;
        let written = records.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
        let sizes = Vec::from_iter(written.map(|(record, _)| record.value.as_ref().map_or(0, Bytes::len)));
        [&mut total, &mut window].into_iter().chain(&mut steady).for_each(|it| it.add(&sizes, host.now() - began));
        warn(&outcomes, console).await;
        sent += records.len() as u64;
        if host.now() - window.began >= interval {
            console.println(std::mem::replace(&mut window, Stats::new(host)).progress(host)).await?;
        }
    }
    writer.commit().await?;
    console.println(total.summary("", host)).await?;
    if let Some(steady) = steady {
        console.println(steady.summary(" steady state", host)).await?;
    }
    if options.has(PRINT_METRICS) {
        let totals = [("record-error-total", sent - total.latencies.count()), ("record-send-total", sent)];
        console.print(metrics("producer-metrics", &client.config().client_id, &totals)).await?;
    }
    Ok(())
}

async fn settings(options: &Options, context: &ToolContext) -> Result<Overrides, Failure> {
    let property = options.either(COMMAND_PROPERTY, PRODUCER_PROPS)?;
    if property == PRODUCER_PROPS {
        let warning = "has been deprecated and will be removed in a future version. Use --command-property instead.";
        context.console.println(format!("Option --{} {warning}", property.name)).await?;
    }
    let mut settings = connect::settings_or_deprecated(options, PRODUCER_CONFIG, context).await?;
    settings.extend(options.pairs(property));
    let known = [connect::SETTINGS, SETTINGS, &["transactional.id", "transaction.timeout.ms"]];
    context.console.eprint(advice::unread(&settings, &known)).await;
    settings.entry("retries".to_owned()).or_insert_with(|| i32::MAX.to_string());
    Ok(settings)
}

async fn warn(outcomes: &[Result<(), Error>], console: &Console) {
    let errors = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err()));
    if let Some(first) = errors.first() {
        console
            .eprintln(format!("Could not write {}: {first}", tercet_text::counted(errors.len() as u64, "record")))
            .await;
    }
}

enum Payloads {
    Letters(usize),
    Chosen(Vec<Bytes>),
    Numbers,
}

impl Payloads {
    async fn read(options: &Options, context: &ToolContext) -> Result<Self, Failure> {
        options.one_of(&[RECORD_SIZE, PAYLOAD_FILE, PAYLOAD_MONOTONIC])?;
        let Some(path) = options.value(PAYLOAD_FILE)? else {
            return Ok(options.within(RECORD_SIZE, 1..=RECORD_BYTES_MAX)?.map_or(Self::Numbers, Self::Letters));
        };
        context.console.println(format!("Reading payloads from: {path}")).await?;
        let pattern = options.value(PAYLOAD_DELIMITER)?.filter(|it| *it != "\\n").unwrap_or("\r?\n");
        let delimiter = regex_lite::Regex::new(pattern)
            .map_err(|error| Failure::Usage(format!("--payload-delimiter is not a regular expression: {error}")))?;
        let text = files::text(path, context).await?;
        let values = Vec::from_iter(delimiter.split(&text).filter(|it| !it.is_empty()).map(|it| it.to_owned().into()));
        if values.is_empty() {
            return Err(Failure::new(format!("{path} has no payload in it")));
        }
        context.console.println(format!("Number of records read: {}", values.len())).await?;
        Ok(Self::Chosen(values))
    }

    /// As many of `numbers` as make a round.
    fn make(&self, numbers: std::ops::Range<u64>, host: &Host) -> Vec<Record> {
        let (mut records, mut bytes) = (Vec::new(), 0);
        for number in numbers {
            let record = match self {
                Self::Letters(size) => {
                    let random = std::iter::repeat_with(|| host.random_bytes::<64>()).flatten();
                    Record::new(Vec::from_iter(random.take(*size).map(|byte| b'A' + byte % 26)))
                }
                Self::Chosen(values) => Record::new(values[host.random_below(values.len() as u64) as usize].clone()),
                Self::Numbers => Record::new(number.to_string()),
            };
            bytes += record.size();
            records.push(record);
            if bytes >= ROUND_BYTES {
                break;
            }
        }
        records
    }
}

enum Writer {
    Plain(Box<Producer>),
    /// With how long a transaction lasts, and when the open one began.
    Transactional(Box<TransactionalProducer>, Duration, Option<Instant>),
}

impl Writer {
    async fn open(options: &Options, settings: &Overrides, client: &Client) -> Result<Self, Failure> {
        let writing: ProducerConfig = Sending::read(settings)?.producer;
        let duration = options.within(TRANSACTION_DURATION, 1..=u64::MAX)?;
        let id = options.value(TRANSACTIONAL_ID)?.or(settings.get("transactional.id").map(|id| id.trim()));
        if id.is_none() && duration.is_none() {
            return Ok(Self::Plain(Box::new(Producer::new(client, writing))));
        }
        let made_up = || format!("performance-producer-{}", Uuid::from_random(client.host().random_bytes()));
        let config = TransactionConfig {
            id: id.map_or_else(made_up, str::to_owned),
            timeout: connect::duration(settings, "transaction.timeout.ms")?.unwrap_or(Duration::from_secs(60)),
            protocol: None,
            fences_late_requests: false,
        };
        let mut producer = TransactionalProducer::new(client, writing, config);
        producer.init().await?;
        Ok(Self::Transactional(Box::new(producer), Duration::from_millis(duration.unwrap_or(3000)), None))
    }

    /// In a transaction, a record that fails ends the test.
    async fn send(&mut self, topic: &str, records: &[Record], host: &Host) -> Result<Vec<Result<(), Error>>, Error> {
        match self {
            Self::Plain(producer) => {
                Ok(producer.send_all(topic, records).await.into_iter().map(|it| it.map(drop)).collect())
            }
            Self::Transactional(producer, duration, began) => {
                let began = *began.get_or_insert(host.now());
                producer.send_all(topic, records).await?;
                if host.now() - began >= *duration {
                    self.commit().await?;
                }
                Ok(vec![Ok(()); records.len()])
            }
        }
    }

    async fn commit(&mut self) -> Result<(), Error> {
        match self {
            Self::Transactional(producer, _, began @ Some(_)) => {
                *began = None;
                producer.end(Outcome::Commit).await
            }
            _ => Ok(()),
        }
    }
}

struct Stats {
    began: Instant,
    bytes: usize,
    latencies: Latencies,
}

impl Stats {
    fn new(host: &Host) -> Self {
        Self { began: host.now(), bytes: 0, latencies: Latencies::default() }
    }

    fn add(&mut self, sizes: &[usize], latency: Duration) {
        if !sizes.is_empty() {
            self.bytes += sizes.iter().sum::<usize>();
            self.latencies.add(latency.as_millis(), sizes.len() as u64);
        }
    }

    /// Records, and records and megabytes a second.
    fn rates(&self, host: &Host) -> (u64, f64, f64) {
        let (count, seconds) = (self.latencies.count(), (host.now() - self.began).as_secs_f64().max(0.001));
        (count, count as f64 / seconds, self.bytes as f64 / MB / seconds)
    }

    fn progress(&self, host: &Host) -> String {
        let ((count, rate, mb), mean, max) = (self.rates(host), self.latencies.mean(), self.latencies.percentile(1.0));
        format!(
            "{count} records sent, {rate:.1} records/sec ({mb:.2} MB/sec), {mean:.1} ms avg latency, {max}.0 ms max latency."
        )
    }

    fn summary(&self, which: &str, host: &Host) -> String {
        let ((count, rate, mb), mean) = (self.rates(host), self.latencies.mean());
        let [max, p50, p95, p99, p999] = [1.0, 0.5, 0.95, 0.99, 0.999].map(|it| self.latencies.percentile(it));
        format!(
            "{count}{which} records sent, {rate:.6} records/sec ({mb:.2} MB/sec), {mean:.2} ms avg latency, {max}.00 ms max \
             latency, {p50} ms 50th, {p95} ms 95th, {p99} ms 99th, {p999} ms 99.9th."
        )
    }
}
