//! `kafka-consumer-perf-test.sh` and `kafka-share-consumer-perf-test.sh`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use tercet_settings::Overrides;

use super::{MB, PRINT_METRICS, REPORTING_INTERVAL, metrics};
use crate::tools::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::topic_filter::TopicFilter;
use crate::tools::{Tool, ToolContext, advice, consumer_settings, files, java};
use crate::{Acknowledge, ClientConfig, ConsumedRecord, GroupConsumer, Polled, ShareConsumer};

pub const TOOL: Tool = Tool {
    name: "consumer-perf-test",
    summary: "Measure how fast a consumer group reads",
    example: "--topic orders --num-records 100000",
    commands: &[],
    options: &[
        TOPIC,
        INCLUDE,
        NUM_RECORDS,
        GROUP,
        FROM_LATEST,
        FETCH_SIZE,
        TIMEOUT,
        DETAILED,
        REPORTING_INTERVAL,
        DATE_FORMAT,
        HIDE_HEADER,
        PRINT_METRICS,
        COMMAND_PROPERTY,
        COMMAND_CONFIG,
        MESSAGES,
        CONSUMER_CONFIG,
        BOOTSTRAP_SERVER,
    ],
    lacks: LACKS,
    failure_prefix: None,
    main: |options, context| Box::pin(consume(options, context)),
};

pub const SHARE_TOOL: Tool = Tool {
    name: "share-consumer-perf-test",
    summary: "Measure how fast a share group reads",
    example: "--topic jobs --num-records 100000 --threads 4",
    commands: &[],
    options: &[
        TOPIC,
        NUM_RECORDS,
        GROUP,
        THREADS,
        FETCH_SIZE,
        TIMEOUT,
        DETAILED,
        CONSUMER_STATS,
        REPORTING_INTERVAL,
        DATE_FORMAT,
        HIDE_HEADER,
        PRINT_METRICS,
        COMMAND_PROPERTY,
        COMMAND_CONFIG,
        MESSAGES,
        CONSUMER_CONFIG,
        BOOTSTRAP_SERVER,
    ],
    lacks: LACKS,
    failure_prefix: None,
    main: |options, context| Box::pin(share(options, context)),
};

const TOPIC: Opt = Opt::with_value("topic", "topic", "The topic to read.");
const INCLUDE: Opt = Opt::with_value("include", "regex", "In place of --topic, read every topic that matches.");
const NUM_RECORDS: Opt = Opt::with_value("num-records", "count", "End after this many records. Required.");
const GROUP: Opt = Opt::with_value("group", "group", "The group to read in.");
const FROM_LATEST: Opt = Opt::flag("from-latest", "Without a committed offset, start at the end and not at the start.");
const THREADS: Opt = Opt::with_value("threads", "count", "How many members read. The default is 1.");
const FETCH_SIZE: Opt = Opt::with_value("fetch-size", "bytes", "How much to fetch at once. The default is 1 MiB.");
const TIMEOUT: Opt =
    Opt::with_value("timeout", "ms", "End once no record has come for this long. The default is 10000.");
const DETAILED: Opt = Opt::flag("show-detailed-stats", "Print a line for each reporting interval.");
const CONSUMER_STATS: Opt = Opt::flag("show-consumer-stats", "Print a line for each member.");
const DATE_FORMAT: Opt = Opt::with_value(
    "date-format",
    "pattern",
    "How to print times, which are in UTC. The default is yyyy-MM-dd HH:mm:ss:SSS.",
);
const HIDE_HEADER: Opt = Opt::flag("hide-header", "Leave out the line of headings.");
const COMMAND_PROPERTY: Opt =
    Opt::with_value("command-property", "name=value", "A setting of the consumer. May be repeated.");
const MESSAGES: Opt = Opt::with_value("messages", "count", "Deprecated name of --num-records.");
const CONSUMER_CONFIG: Opt = Opt::with_value("consumer.config", "file", "Deprecated name of --command-config.");
const LACKS: &[Opt] = &[Opt::flag("socket-buffer-size", "the system sizes socket buffers.")];

const POLL: Duration = Duration::from_millis(100);

/// What the two tools have in common.
struct Test<'a> {
    options: &'a Options,
    context: &'a ToolContext,
    settings: Overrides,
    wanted: u64,
    timeout_ms: i64,
    interval_ms: i64,
    date_format: java::DateFormat,
}

/// What a member has read by some time.
#[derive(Clone, Copy, Default)]
struct Tally {
    at_ms: i64,
    records: u64,
    bytes: u64,
    joining_ms: i64,
}

impl Tally {
    fn add(&mut self, records: &[ConsumedRecord]) {
        self.records += records.len() as u64;
        self.bytes +=
            records.iter().flat_map(|it| it.key.iter().chain(&it.value)).map(Bytes::len).sum::<usize>() as u64;
    }

    /// Megabytes and records a second since `earlier`, over so many milliseconds.
    fn rates(&self, earlier: &Self, ms: i64) -> (f64, f64) {
        let per_second = |count: u64| if ms > 0 { count as f64 * 1000.0 / ms as f64 } else { 0.0 };
        (per_second(self.bytes - earlier.bytes) / MB, per_second(self.records - earlier.records))
    }

    fn consumer_line(&self, earlier: &Self) -> String {
        let (ms, joining_ms) = (self.at_ms - earlier.at_ms, self.joining_ms - earlier.joining_ms);
        let ((mb_rate, rate), (mb_fetched, fetched)) = (self.rates(earlier, ms), self.rates(earlier, ms - joining_ms));
        let (mb, records, fetching_ms) = (self.bytes as f64 / MB, self.records, ms - joining_ms);
        format!(
            "{mb:.4}, {mb_rate:.4}, {records}, {rate:.4}, {joining_ms}, {fetching_ms}, {mb_fetched:.4}, {fetched:.4}"
        )
    }

    fn totals(&self) -> [(&'static str, u64); 2] {
        [("bytes-consumed-total", self.bytes), ("records-consumed-total", self.records)]
    }
}

impl<'a> Test<'a> {
    async fn read(
        options: &'a Options,
        context: &'a ToolContext,
        known: &[&str],
        size_setting: &str,
    ) -> Result<Self, Failure> {
        let (count, file) =
            (options.one_of(&[NUM_RECORDS, MESSAGES])?, options.either(COMMAND_CONFIG, CONSUMER_CONFIG)?);
        for (old, new) in [(MESSAGES, NUM_RECORDS), (CONSUMER_CONFIG, COMMAND_CONFIG)] {
            if options.has(old) {
                context
                    .console
                    .println(format!("Warning: --{} is deprecated. Use --{} instead.", old.name, new.name))
                    .await?;
            }
        }
        let mut settings = files::properties(options, file, context).await?;
        settings.extend(options.pairs(COMMAND_PROPERTY));
        context.console.eprint(advice::unread(&settings, &[connect::SETTINGS, known])).await;
        settings
            .insert(size_setting.to_owned(), options.within(FETCH_SIZE, 0..=i32::MAX)?.unwrap_or(1 << 20).to_string());
        Ok(Self {
            options,
            context,
            settings,
            wanted: options.parsed(count)?.unwrap_or_default(),
            timeout_ms: options.within(TIMEOUT, 0..=i64::MAX)?.unwrap_or(10_000),
            interval_ms: options.within(REPORTING_INTERVAL, 1..=i64::MAX)?.unwrap_or(5000),
            date_format: java::DateFormat::new(options.value(DATE_FORMAT)?.unwrap_or("yyyy-MM-dd HH:mm:ss:SSS"))?,
        })
    }

    async fn begin(&self, header: &str) -> Result<Tally, Failure> {
        if !self.options.has(HIDE_HEADER) {
            self.context.console.println(header).await?;
        }
        Ok(Tally { at_ms: self.context.host.wall_ms(), ..Tally::default() })
    }

    fn is_report_due(&self, tally: &Tally, reported: &Tally) -> bool {
        self.options.has(DETAILED)
            && tally.records > reported.records
            && tally.at_ms - reported.at_ms >= self.interval_ms
    }

    async fn warn_if_short(&self, read: u64) -> Result<(), Failure> {
        if read < self.wanted {
            let line = format!(
                "WARNING: Exiting before consuming the expected number of records: timeout ({} ms) exceeded. You can use \
                 the --timeout option to increase the timeout.",
                self.timeout_ms
            );
            self.context.console.println(line).await?;
        }
        Ok(())
    }

    fn span(&self, from: &Tally, to: &Tally) -> String {
        format!("{}, {}", self.date_format.format(from.at_ms), self.date_format.format(to.at_ms))
    }

    fn share_line(&self, from: &Tally, to: &Tally) -> String {
        let ms = to.at_ms - from.at_ms;
        let ((mb_rate, rate), mb) = (to.rates(from, ms), to.bytes as f64 / MB);
        format!("{}, {mb:.4}, {mb_rate:.4}, {rate:.4}, {}, {ms}", self.span(from, to), to.records)
    }
}

async fn consume(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (host, console) = (&context.host, &context.console);
    options.one_of(&[TOPIC, INCLUDE])?;
    let mut test = Test::read(options, context, consumer_settings::SETTINGS, "max.partition.fetch.bytes").await?;
    test.settings
        .insert("auto.offset.reset".into(), if options.has(FROM_LATEST) { "latest" } else { "earliest" }.into());
    let group =
        options.value(GROUP)?.map_or_else(|| format!("perf-consumer-{}", host.random_below(100_000)), str::to_owned);
    let client = connect::client_with(options, context, &test.settings, "perf-consumer-client")?;
    let mut consumer = GroupConsumer::new(&client, consumer_settings::group(&group, &test.settings)?);
    let all =
        client.metadata(None).await?.topics.into_values().filter(|topic| !topic.is_internal).map(|topic| topic.name);
    match options.value(INCLUDE)?.map(TopicFilter::exact).transpose()? {
        Some(filter) => consumer.subscribe(all.filter(|name| filter.matches(name))),
        None => consumer.subscribe(options.value(TOPIC)?),
    }
    let first = if options.has(DETAILED) { "time, threadId" } else { "start.time, end.time" };
    let rest = "data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, rebalance.time.ms, fetch.time.ms, \
                fetch.MB.sec, fetch.nMsg.sec";
    let start = test.begin(&format!("{first}, {rest}")).await?;

    let (mut tally, mut reported, mut heard_ms) = (start, start, start.at_ms);
    while tally.records < test.wanted && tally.at_ms - heard_ms <= test.timeout_ms {
        let is_joining = consumer.assignment().is_empty();
        let polled = host.timeout(POLL, consumer.next()).await.ok().transpose()?;
        let before_ms = std::mem::replace(&mut tally.at_ms, host.wall_ms());
        tally.joining_ms += if is_joining { tally.at_ms - before_ms } else { 0 };
        if let Some(Polled::Records(records)) = polled {
            tally.add(&records);
            heard_ms = tally.at_ms;
        }
        if test.is_report_due(&tally, &reported) {
            console
                .println(format!("{}, 0, {}", test.date_format.format(tally.at_ms), tally.consumer_line(&reported)))
                .await?;
            reported = tally;
        }
    }
    test.warn_if_short(tally.records).await?;
    if !options.has(DETAILED) {
        console.println(format!("{}, {}", test.span(&start, &tally), tally.consumer_line(&start))).await?;
    }
    if options.has(PRINT_METRICS) {
        console.print(metrics("consumer-fetch-manager-metrics", &client.config().client_id, &tally.totals())).await?;
    }
    Ok(consumer.close().await?)
}

async fn share(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (console, topic) = (&context.console, options.required(TOPIC)?);
    let test = Test::read(options, context, consumer_settings::SHARE_SETTINGS, "fetch.max.bytes").await?;
    let threads = options.within(THREADS, 1..=1000)?.unwrap_or(1);
    let config = consumer_settings::share(options.value(GROUP)?.unwrap_or("perf-share-consumer"), &test.settings)?;
    let client = connect::client_with(options, context, &test.settings, "perf-share-consumer-client")?;
    client.metadata(Some(&[])).await?;
    let own = &client.config().client_id;
    let ids =
        Vec::from_iter((1..=threads).map(|number| if threads == 1 { own.clone() } else { format!("{own}-{number}") }));
    let start = test
        .begin("start.time, end.time, data.consumed.in.MB, MB.sec, nMsg.sec, data.consumed.in.nMsg, fetch.time.ms")
        .await?;

    let read = AtomicU64::new(0);
    let members = ids.iter().zip(1..).map(|(id, number)| {
        let client = client.reconfigured(ClientConfig { client_id: id.clone(), ..client.config().clone() });
        work(&test, ShareConsumer::new(&client, config.clone(), [topic]), number, start, &read)
    });
    let tallies = try_join_all(members).await?;
    let at_ms = tallies.iter().map(|it| it.at_ms).max().unwrap_or_default();
    let total =
        Tally { at_ms, records: read.into_inner(), bytes: tallies.iter().map(|it| it.bytes).sum(), joining_ms: 0 };
    for (number, (id, tally)) in (1..).zip(ids.iter().zip(&tallies)).filter(|_| options.has(CONSUMER_STATS)) {
        let line = test.share_line(&start, &Tally { at_ms, ..*tally });
        console.println(format!("Share consumer {number} having client id {id} consumption metrics- {line}")).await?;
    }
    test.warn_if_short(total.records).await?;
    console.println(test.share_line(&start, &total)).await?;
    for (id, tally) in ids.iter().zip(&tallies).filter(|_| options.has(PRINT_METRICS)) {
        console.print(metrics("consumer-share-fetch-manager-metrics", id, &tally.totals())).await?;
    }
    Ok(())
}

/// `read` counts the records of all members.
async fn work(
    test: &Test<'_>,
    mut consumer: ShareConsumer,
    number: u32,
    start: Tally,
    read: &AtomicU64,
) -> Result<Tally, Failure> {
    let (mut tally, mut reported, mut heard_ms) = (start, start, start.at_ms);
    while read.load(Ordering::Relaxed) < test.wanted && tally.at_ms - heard_ms <= test.timeout_ms {
        let records = consumer.poll(POLL).await?;
        records.iter().for_each(|record| consumer.acknowledge(record, Acknowledge::Accept));
        consumer.take_outcomes();
        read.fetch_add(records.len() as u64, Ordering::Relaxed);
        tally.at_ms = test.context.host.wall_ms();
        tally.add(&records);
        heard_ms = if records.is_empty() { heard_ms } else { tally.at_ms };
        if test.is_report_due(&tally, &reported) {
            test.context
                .console
                .println(format!("{} for share consumer {number}", test.share_line(&reported, &tally)))
                .await?;
            reported = tally;
        }
    }
    consumer.close().await.1?;
    Ok(tally)
}
