//! `load --transactional-id`: writing, or copying a topic, in transactions. As in most applications, a failure ends it.

use std::time::Duration;

use kafka_protocol::ResponseError::{
    IllegalGeneration, InvalidProducerEpoch, ProducerFenced, RebalanceInProgress, UnknownMemberId,
};
use serde::Serialize;
use tercet_admin::{
    Acks, Client, ClientConfig, ConsumedRecord, GroupConfig, GroupConsumer, Outcome, Protocol, Record, Start,
    TransactionConfig, TransactionalProducer,
};
use tercet_api::{Error, ReplicasQuery, TopicReplicas};
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_text::{counted, printable, units};

use super::background::{DRAIN_LIMIT, RATE_DEFAULT, name};
use super::consume::{POLL_INTERVAL, SESSION_TIMEOUT};
use super::{COUNT_DEFAULT, patience};
use crate::commands::{Context, Failure};

const PER_TRANSACTION_DEFAULT: u64 = 10;
const TRANSACTION_TIMEOUT_DEFAULT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Transactions")]
pub struct Args {
    /// Write in transactions, under this id
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub transactional_id: Option<String>,
    /// With --group: copy the topic to this one, and commit the group's offsets in the same transactions
    #[arg(long, value_name = "TOPIC", requires_all = ["transactional_id", "group"])]
    pub copy_to: Option<String>,
    /// The most records in one transaction [default: 10]
    #[arg(long, value_name = "N", requires = "transactional_id", value_parser = clap::value_parser!(u64).range(1..))]
    per_transaction: Option<u64>,
    /// Abort every Nth transaction; 1 aborts all
    #[arg(long, value_name = "N", requires = "transactional_id", value_parser = clap::value_parser!(u64).range(1..))]
    abort_every: Option<u64>,
    /// Wait this long, or until --stop, before ending each transaction
    #[arg(long, value_name = "DURATION", requires = "transactional_id", value_parser = patience)]
    open_for: Option<Duration>,
    /// Leave the last transaction open, as a crash would
    #[arg(long, requires = "transactional_id")]
    leave_open: bool,
    /// When the coordinator may abort an open transaction [default: 60s]
    #[arg(long, value_name = "DURATION", requires = "transactional_id", value_parser = patience)]
    transaction_timeout: Option<Duration>,
    /// Speak the protocol from before KIP-890, as librdkafka does [default: as transaction.version says]
    #[arg(long, requires = "transactional_id")]
    older_protocol: bool,
    /// After an abort, read on without going back, as an application that forgets to seek does
    #[arg(long, requires = "copy_to")]
    no_rewind: bool,
}

#[derive(Default, Serialize)]
pub(super) struct Report {
    /// The one that was written to.
    topic: String,
    transactional_id: String,
    committed: Tally,
    aborted: Tally,
    /// Left open, or ended in a way that the producer did not learn.
    unfinished: Tally,
    elapsed_ms: u64,
    /// Kafka's name for what ended the load early.
    error: Option<&'static str>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Tally {
    transactions: u64,
    records: u64,
}

struct Load<'a> {
    args: &'a super::Args,
    host: &'a Host,
    stop: &'a Watch<bool>,
    producer: TransactionalProducer,
    report: Report,
    /// What the open transaction holds.
    records: u64,
}

/// What the producer was doing, and what went wrong.
type Failed = (&'static str, tercet_admin::Error);

impl Args {
    pub(super) fn check(&self, load: &super::Args) -> Result<(), Error> {
        let has_end = load.count.is_some() || (load.rate.is_none() && load.background.is_none());
        let problem = match (&self.transactional_id, &self.copy_to) {
            (None, _) => return Ok(()),
            (_, None) if load.group.is_some() => "--group with --transactional-id copies; name a topic with --copy-to",
            _ if load.acks != Acks::All => "a transaction is written with acks=all; leave --acks out",
            _ if load.backfill.is_some() && !has_end => "--backfill needs a --count to spread",
            (_, Some(to)) if *to == load.topic => "a topic cannot be copied to itself; give --copy-to another",
            (_, Some(_)) if load.count.is_none() && self.abort_every == Some(1) && !self.no_rewind => {
                "a copy that aborts every transaction never ends; give a --count"
            }
            (_, to) if self.leave_open && load.count.is_none() && (to.is_some() || !has_end) => {
                "--leave-open needs a --count, to tell which transaction is the last"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }

    fn per_transaction(&self) -> u64 {
        self.per_transaction.unwrap_or(PER_TRANSACTION_DEFAULT)
    }
}

pub(super) async fn run(args: &super::Args, id: &str, context: Context<'_>) -> Result<(), Failure> {
    if args.group.is_some() {
        context.cluster.control.call(&ReplicasQuery::of(&args.topic)).await?;
    }
    let (report, outcome) = load(args, id, &Watch::new(false), context).await;
    args.format.print(context.console, &report, || report.describe()).await?;
    Ok(outcome?)
}

pub(super) async fn load(
    args: &super::Args,
    id: &str,
    stop: &Watch<bool>,
    Context { host, cluster, .. }: Context<'_>,
) -> (Report, Result<(), Error>) {
    // A request that gets no answer is tried again within the timeout.
    let client = args.client(cluster, host);
    let (request_timeout, api_timeout) = (args.timeout() / 3, args.timeout());
    let client = client.reconfigured(ClientConfig { request_timeout, api_timeout, ..client.config().clone() });
    let timeout = args.transactions.transaction_timeout.unwrap_or(TRANSACTION_TIMEOUT_DEFAULT);
    let protocol = args.transactions.older_protocol.then_some(Protocol::V1);
    let config = TransactionConfig { id: id.to_owned(), timeout, protocol, fences_late_requests: false };
    let topic = args.transactions.copy_to.clone().unwrap_or_else(|| args.topic.clone());
    let may_create = cluster.control.call(&ReplicasQuery::of(&topic)).await.is_err();
    let producer = TransactionalProducer::new(&client, args.producer_config(may_create), config);
    let report = Report { topic, transactional_id: id.to_owned(), ..Report::default() };
    let (mut load, began) = (Load { args, host, stop, producer, report, records: 0 }, host.now());

    let work = async {
        load.producer.init().await.map_err(|error| ("start the producer", error))?;
        let Some(group) = &args.group else { return load.write().await };
        let has_end = args.count.is_none() && args.rate.is_none() && args.background.is_none();
        let ends = cluster.control.call(&ReplicasQuery::of(&args.topic)).await.ok().filter(|_| has_end);
        load.copy(&client, group, ends.as_ref()).await
    };
    let drained = async {
        stop.wait_for(|&told| told).await;
        host.sleep(DRAIN_LIMIT).await;
    };
    let outcome = tokio::select! {
        biased;
        outcome = work => outcome,
        () = drained => Err(("finish", kafka_protocol::ResponseError::RequestTimedOut.into())),
    };
    let Load { mut report, records, .. } = load;
    report.unfinished = Tally { transactions: (records > 0).into(), records };
    report.elapsed_ms = units::ms(host.now() - began);
    let outcome = outcome.map_err(|(doing, error)| {
        let name = *report.error.insert(name(error.clone()));
        let is_fenced = error.is(ProducerFenced) || error.is(InvalidProducerEpoch);
        let or_else = if is_fenced { " A transaction that outlives its timeout also ends so." } else { "" };
        Error::failed(format!("cannot {doing}, because of {name}: {error}{or_else}"))
    });
    (report, outcome)
}

impl Load<'_> {
    async fn write(&mut self) -> Result<(), Failed> {
        let (args, host) = (self.args, self.host);
        let rate = args.rate.or((args.background.is_some() && args.count.is_none()).then_some(RATE_DEFAULT));
        let count = args.count.unwrap_or(if rate.is_some() { u64::MAX } else { COUNT_DEFAULT });
        let (began, began_ms, mut next) = (host.now(), host.wall_ms(), 0);
        while next < count && !self.is_stopped() {
            let last = count.min(next.saturating_add(args.transactions.per_transaction()));
            while next < last {
                let end = tokio::select! {
                    biased;
                    () = self.stop.wait_for(|&told| told) => break,
                    end = args.next_round(next, last, rate, began, host) => end,
                };
                self.send(&Vec::from_iter((next..end).map(|number| args.record(number, count, began_ms)))).await?;
                next = end;
            }
            self.end(next == count).await?;
        }
        Ok(())
    }

    /// Without `ends` or a count, it goes on until it is stopped.
    async fn copy(&mut self, client: &Client, group: &str, ends: Option<&TopicReplicas>) -> Result<(), Failed> {
        let mut config = GroupConfig { auto_commit: None, session_timeout: SESSION_TIMEOUT, ..GroupConfig::new(group) };
        (config.consumer.reset, config.consumer.read_committed) = (Some(Start::Earliest), true);
        let mut consumer = GroupConsumer::new(client, config);
        consumer.subscribe([&self.args.topic]);
        let outcome = self.copy_from(&mut consumer, ends).await;
        // If it cannot leave, its session expires.
        let _ = consumer.close().await;
        outcome
    }

    async fn copy_from(&mut self, consumer: &mut GroupConsumer, ends: Option<&TopicReplicas>) -> Result<(), Failed> {
        let (args, host) = (self.args, self.host);
        let (mut left, mut progress_at) = (args.count.unwrap_or(u64::MAX), host.now());
        let may_idle = args.background.is_some() || (args.count.is_none() && args.rate.is_some());
        while left > 0 && !self.is_stopped() {
            let mut records = consumer.poll(POLL_INTERVAL).await.map_err(|error| ("read", error))?;
            let taken = (records.len() as u64).min(left).min(args.transactions.per_transaction());
            consumer.put_back(&records.split_off(taken as usize));
            let Some(progress) = consumer.progress().filter(|_| taken > 0) else {
                if ends.is_some_and(|ends| has_reached(consumer, ends)) {
                    break;
                } else if !may_idle && host.now() - progress_at >= args.timeout() {
                    return Err((
                        "get another record",
                        consumer.last_error().unwrap_or_else(|| none_came(&args.topic)),
                    ));
                }
                continue;
            };
            self.send(&Vec::from_iter(records.iter().map(copy_of))).await?;
            match self.producer.send_offsets(&progress).await {
                Ok(()) => left -= taken,
                Err(error) => {
                    self.abort_after_failure().await;
                    if ![IllegalGeneration, UnknownMemberId, RebalanceInProgress].into_iter().any(|it| error.is(it)) {
                        return Err(("send the offsets", error));
                    }
                    consumer.put_back(&records);
                    continue;
                }
            }
            if self.end(left == 0).await? == Outcome::Abort && !args.transactions.no_rewind {
                consumer.put_back(&records);
            }
            if let Some(rate) = args.rate {
                let pause = Duration::from_secs_f64(taken as f64 / rate);
                let _ = host.timeout(pause, self.stop.wait_for(|&told| told)).await;
            }
            progress_at = host.now();
        }
        Ok(())
    }

    async fn send(&mut self, records: &[Record]) -> Result<(), Failed> {
        self.records += records.len() as u64;
        let Err(error) = self.producer.send_all(&self.report.topic, records).await else { return Ok(()) };
        self.abort_after_failure().await;
        Err(("write", error))
    }

    async fn abort_after_failure(&mut self) {
        if self.producer.end(Outcome::Abort).await.is_ok() {
            self.report.aborted.add(std::mem::take(&mut self.records));
        }
    }

    async fn end(&mut self, is_last: bool) -> Result<Outcome, Failed> {
        let Args { abort_every, open_for, leave_open, .. } = self.args.transactions;
        let number = self.report.committed.transactions + self.report.aborted.transactions + 1;
        let outcome = Outcome::of(abort_every.is_none_or(|every| !number.is_multiple_of(every)));
        if self.records == 0 || (is_last && leave_open) {
            return Ok(outcome);
        }
        if let Some(pause) = open_for {
            let _ = self.host.timeout(pause, self.stop.wait_for(|&told| told)).await;
        }
        let (doing, tally) = match outcome {
            Outcome::Commit => ("commit", &mut self.report.committed),
            Outcome::Abort => ("abort", &mut self.report.aborted),
        };
        self.producer.end(outcome).await.map_err(|error| (doing, error))?;
        tally.add(std::mem::take(&mut self.records));
        Ok(outcome)
    }

    fn is_stopped(&self) -> bool {
        self.stop.read(|&told| told)
    }
}

fn none_came(topic: &str) -> tercet_admin::Error {
    let message = format!("No committed record came. `why {topic}` says whether an open transaction holds them back.");
    tercet_admin::Error::Kafka { code: kafka_protocol::ResponseError::RequestTimedOut.code(), message }
}

fn copy_of(record: &ConsumedRecord) -> Record {
    let ConsumedRecord { key, value, headers, timestamp, .. } = record.clone();
    Record { partition: None, key, value, headers, timestamp: Some(timestamp) }
}

/// Whether this member has read its partitions up to where their last stable offsets were at the start.
fn has_reached(consumer: &GroupConsumer, ends: &TopicReplicas) -> bool {
    consumer.progress().is_some_and(|progress| {
        consumer.assignment().iter().all(|name| {
            let replicas =
                ends.partitions.iter().filter(|it| it.partition == name.partition).flat_map(|it| &it.replicas);
            let end = replicas.filter_map(|replica| replica.last_stable_offset).max();
            progress.offsets.get(name).is_some_and(|position| Some(position.offset) >= end)
        })
    })
}

impl Tally {
    fn add(&mut self, records: u64) {
        *self = Self { transactions: self.transactions + 1, records: self.records + records };
    }
}

impl Report {
    pub(super) fn describe(&self) -> String {
        let tally =
            |it: Tally| format!("{} in {}", counted(it.records, "record"), counted(it.transactions, "transaction"));
        let fate = if self.error.is_some() { "did not finish" } else { "left open" };
        let parts = [("committed", self.committed), ("aborted", self.aborted), (fate, self.unfinished)];
        let parts = parts.into_iter().filter(|(_, it)| it.transactions > 0);
        let mut parts = Vec::from_iter(parts.map(|(fate, it)| format!("{fate} {}", tally(it))));
        parts.extend(parts.is_empty().then(|| "no transaction".to_owned()));
        let (id, topic, took) =
            (printable(&self.transactional_id), printable(&self.topic), units::elapsed(self.elapsed_ms));
        format!("Wrote to {topic} as {id}: {} (took {took}).\n", parts.join(", "))
    }
}
