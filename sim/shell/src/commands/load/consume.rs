//! `load --group`: reading as a member of a consumer group, and committing what has been read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use tercet_admin::{GroupConfig, GroupConsumer, Start};
use tercet_api::{Error, ReplicasQuery, TopicReplicas};
use tercet_ids::TopicPartition;
use tercet_text::{counted, printable, units};

use super::Args;
use super::background::name;
use super::member::Protocol;
use super::work::Worker;
use crate::commands::{Context, Failure};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Short, so that lag shows soon after it changes, and a killed reader does not hold up its group.
const COMMIT_INTERVAL: Duration = Duration::from_millis(250);
pub(super) const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Default, Serialize)]
pub(super) struct Report {
    topic: String,
    group: String,
    pub read: u64,
    /// In a share group, those among them that had been delivered before.
    pub redelivered: u64,
    pub crashes: u64,
    /// How many commits after `--work`, or acknowledgements, failed, by Kafka's name for the error.
    errors: BTreeMap<&'static str, u64>,
    elapsed_ms: u64,
    #[serde(skip)]
    is_share: bool,
}

impl Report {
    pub(super) fn describe(&self) -> String {
        let (records, took) = (counted(self.read, "record"), units::elapsed(self.elapsed_ms));
        let mut lines =
            vec![format!("Read {records} from {} in group {} (took {took}).\n", self.topic, printable(&self.group))];
        lines.extend(
            (self.redelivered > 0).then(|| format!("{} of them had been delivered before.\n", self.redelivered)),
        );
        lines.extend((self.crashes > 0).then(|| format!("It crashed {}.\n", counted(self.crashes, "time"))));
        lines.extend(self.errors.iter().map(|(name, &count)| format!("{} failed with {name}.\n", self.commits(count))));
        lines.concat()
    }

    fn commits(&self, count: u64) -> String {
        counted(count, if self.is_share { "acknowledgement" } else { "commit" })
    }

    fn all_committed(&self) -> Result<(), Error> {
        match self.errors.values().sum() {
            0 => Ok(()),
            failed => Err(Error::failed(format!("{} failed; see `tercet trace --errors`", self.commits(failed)))),
        }
    }

    pub(super) fn note(&mut self, committed: Result<(), tercet_admin::Error>) {
        committed.err().into_iter().for_each(|error| *self.errors.entry(name(error)).or_default() += 1);
    }
}

impl Args {
    pub(super) fn no_record_came(&self, last_error: Option<tercet_admin::Error>) -> Error {
        let (waited, why) =
            (units::span(self.timeout()), last_error.map(|error| format!(" ({error})")).unwrap_or_default());
        Error::failed(format!("no record came for {waited}{why}; `tercet status` may show why"))
    }
}

pub(super) async fn run(args: &Args, group: &str, context: Context<'_>) -> Result<(), Failure> {
    let ends = context.cluster.control.call(&ReplicasQuery::of(&args.topic)).await?;
    let (report, outcome) = read(args, group, Some(&ends), context.console.stdin.catch_interrupt(), context).await;
    args.format.print(context.console, &report, || report.describe()).await?;
    if args.member.is_share() && report.read + report.crashes == 0 && outcome.is_ok() {
        let setting = "unless share.auto.offset.reset=earliest was set on it before its first fetch";
        context.console.eprintln(format!("hint: a new share group starts at the end of the log, {setting}")).await;
    }
    Ok(outcome.and(report.all_committed())?)
}

/// Reads until it is done or `stop` comes, and then commits and leaves. Without `ends` it waits out any lull or failure.
pub(super) async fn read(
    args: &Args,
    group: &str,
    ends: Option<&TopicReplicas>,
    stop: impl Future,
    context: Context<'_>,
) -> (Report, Result<(), Error>) {
    let began = context.host.now();
    let is_share = args.member.is_share();
    let mut report = Report { topic: args.topic.clone(), group: group.to_owned(), is_share, ..Report::default() };
    let outcome = take_part(args, group, ends, stop, &mut report, context).await;
    (Report { elapsed_ms: units::ms(context.host.now() - began), ..report }, outcome)
}

async fn take_part(
    args: &Args,
    group: &str,
    ends: Option<&TopicReplicas>,
    stop: impl Future,
    report: &mut Report,
    context: Context<'_>,
) -> Result<(), Error> {
    let (outcome, closed);
    if args.member.is_share() {
        let mut worker = Worker::new(args, group, context);
        outcome = until(stop, worker.run(ends.is_some(), report)).await;
        closed = if args.member.no_leave { Ok(()) } else { worker.close(report).await };
    } else {
        let auto_commit = Some(COMMIT_INTERVAL).filter(|_| args.member.work.is_none());
        let mut config = args.member.config(GroupConfig {
            auto_commit,
            session_timeout: SESSION_TIMEOUT,
            ..GroupConfig::new(group)
        })?;
        config.consumer.reset = Some(Start::Earliest);
        let mut consumer = GroupConsumer::new(&args.client(context.cluster, context.host), config);
        consumer.subscribe([&args.topic]);
        outcome = until(stop, consume(args, &mut consumer, ends, report, context)).await;
        closed = if args.member.no_leave { Ok(()) } else { consumer.close().await };
    }
    outcome.and(closed.map_err(|error| Error::failed(format!("cannot commit, or cannot leave the group: {error}"))))
}

async fn until(stop: impl Future, work: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    tokio::select! {
        biased;
        _ = stop => Ok(()),
        outcome = work => outcome,
    }
}

async fn consume(
    args: &Args,
    consumer: &mut GroupConsumer,
    ends: Option<&TopicReplicas>,
    report: &mut Report,
    context @ Context { host, .. }: Context<'_>,
) -> Result<(), Error> {
    let (count, mut progress_at) = (args.count.unwrap_or(u64::MAX), host.now());
    // The rate is kept from one poll to the next, so a quiet spell does not earn a burst.
    let per_poll = args.rate.map_or(u64::MAX, |rate| (rate * POLL_INTERVAL.as_secs_f64()).ceil() as u64);
    let per_poll = if args.member.work.is_some() { 1 } else { per_poll };
    while report.read < count {
        let polled_at = host.now();
        let records = match consumer.poll(POLL_INTERVAL).await {
            Err(_) if ends.is_none() => {
                host.sleep(POLL_INTERVAL).await;
                continue;
            }
            polled => polled.map_err(|error| {
                Error::failed(format!("cannot read {}: {error} ({})", args.topic, name(error.clone())))
            })?,
        };
        let taken = (records.len() as u64).min(count - report.read).min(per_poll);
        consumer.put_back(&records[taken as usize..]);
        if let Some(work) = args.member.work.filter(|_| taken > 0) {
            host.sleep(work).await;
            report.note(consumer.commit().await.map(drop));
        }
        report.read += taken;
        if let Some(rate) = args.rate {
            host.sleep_until(polled_at + Duration::from_secs_f64(taken as f64 / rate)).await;
        }
        let Some(ends) = ends else { continue };
        let may_be_done = args.count.is_none()
            && args.rate.is_none()
            && taken == 0
            && is_settled(args, consumer.assignment(), context).await;
        let reached = if may_be_done { has_reached(consumer, ends).await } else { Ok(false) };
        if reached == Ok(true) {
            break;
        }
        let waits_for_records = args.count.is_none() && args.rate.is_some() && consumer.generation().is_some();
        if taken > 0 || waits_for_records {
            progress_at = host.now();
        } else if host.now() - progress_at >= args.timeout() {
            reached.map_err(|error| Error::failed(format!("cannot commit: {error} ({})", name(error.clone()))))?;
            return Err(args.no_record_came(consumer.last_error()));
        }
    }
    Ok(())
}

/// A member of a consumer group does not know whether more partitions are on their way to it.
async fn is_settled(args: &Args, held: &[TopicPartition], context: Context<'_>) -> bool {
    if args.member.protocol != Some(Protocol::Consumer) {
        return true;
    }
    let described = context.cluster.client(context.host).describe_groups(args.group.as_slice()).await;
    let (held, stable) =
        (held.iter().cloned().collect(), described.into_values().flatten().filter(|it| it.state == "Stable"));
    stable.flat_map(|group| group.members).any(|member| member.partitions == held)
}

/// Commits, and says whether this member has read its partitions up to where they ended at the start.
async fn has_reached(consumer: &mut GroupConsumer, ends: &TopicReplicas) -> Result<bool, tercet_admin::Error> {
    let positions = consumer.commit().await?;
    Ok(consumer.generation().is_some()
        && consumer.assignment().iter().all(|name| {
            let partition = ends.partitions.iter().find(|partition| partition.partition == name.partition);
            let end = partition.and_then(|partition| partition.replicas.iter().filter_map(|r| r.high_watermark).max());
            positions.get(name).is_some_and(|position| Some(position.offset) >= end)
        }))
}
