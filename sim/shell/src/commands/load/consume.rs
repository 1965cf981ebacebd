//! `load --group`: reading as a member of a consumer group, and committing what has been read.

use std::time::Duration;

use serde::Serialize;
use tercet_admin::{GroupConfig, GroupConsumer, Start};
use tercet_api::{Error, ReplicasQuery, TopicReplicas};
use tercet_text::{counted, printable, units};

use super::Args;
use crate::commands::{Context, Failure};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Short, so that lag shows soon after it changes, and a killed reader does not hold up its group.
const COMMIT_INTERVAL: Duration = Duration::from_millis(250);
pub(super) const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Serialize)]
pub(super) struct Report {
    topic: String,
    group: String,
    read: u64,
    elapsed_ms: u64,
}

impl Report {
    pub(super) fn describe(&self) -> String {
        let (records, took) = (counted(self.read, "record"), units::elapsed(self.elapsed_ms));
        format!("Read {records} from {} in group {} (took {took}).\n", self.topic, printable(&self.group))
    }
}

pub(super) async fn run(args: &Args, group: &str, context: Context<'_>) -> Result<(), Failure> {
    let ends = context.cluster.control.call(&ReplicasQuery::of(&args.topic)).await?;
    let (report, outcome) = read(args, group, Some(&ends), context.console.stdin.catch_interrupt(), context).await;
    args.format.print(context.console, &report, || report.describe()).await?;
    Ok(outcome?)
}

/// Reads until it is done or `stop` comes, and then commits and leaves. Without `ends` it waits out any lull or failure.
pub(super) async fn read(
    args: &Args,
    group: &str,
    ends: Option<&TopicReplicas>,
    stop: impl Future,
    context: Context<'_>,
) -> (Report, Result<(), Error>) {
    let Context { host, cluster, .. } = context;
    let mut config =
        GroupConfig { auto_commit: Some(COMMIT_INTERVAL), session_timeout: SESSION_TIMEOUT, ..GroupConfig::new(group) };
    config.consumer.reset = Some(Start::Earliest);
    let mut consumer = GroupConsumer::new(&cluster.client(host), config);
    consumer.subscribe([&args.topic]);

    let (began, mut read) = (host.now(), 0);
    let outcome = tokio::select! {
        biased;
        _ = stop => Ok(()),
        outcome = consume(args, &mut consumer, ends, &mut read, context) => outcome,
    };
    let closed = consumer.close().await.map_err(|error| Error::failed(format!("cannot commit and leave: {error}")));
    let elapsed_ms = units::ms(host.now() - began);
    (Report { topic: args.topic.clone(), group: group.to_owned(), read, elapsed_ms }, outcome.and(closed))
}

async fn consume(
    args: &Args,
    consumer: &mut GroupConsumer,
    ends: Option<&TopicReplicas>,
    read: &mut u64,
    Context { host, .. }: Context<'_>,
) -> Result<(), Error> {
    let (count, mut progress_at) = (args.count.unwrap_or(u64::MAX), host.now());
    // The rate is kept from one poll to the next, so a quiet spell does not earn a burst.
    let per_poll = args.rate.map_or(u64::MAX, |rate| (rate * POLL_INTERVAL.as_secs_f64()).ceil() as u64);
    while *read < count {
        let polled_at = host.now();
        let records = match consumer.poll(POLL_INTERVAL).await {
            Err(_) if ends.is_none() => {
                host.sleep(POLL_INTERVAL).await;
                continue;
            }
            polled => polled.map_err(|error| Error::failed(format!("cannot read {}: {error}", args.topic)))?,
        };
        let taken = (records.len() as u64).min(count - *read).min(per_poll);
        consumer.put_back(&records[taken as usize..]);
        *read += taken;
        if let Some(rate) = args.rate {
            host.sleep_until(polled_at + Duration::from_secs_f64(taken as f64 / rate)).await;
        }
        let Some(ends) = ends else { continue };
        if args.count.is_none() && args.rate.is_none() && taken == 0 && has_reached(consumer, ends).await {
            break;
        }
        let waits_for_records = args.count.is_none() && args.rate.is_some() && consumer.generation().is_some();
        if taken > 0 || waits_for_records {
            progress_at = host.now();
        } else if host.now() - progress_at >= args.timeout() {
            let why = consumer.last_error().map(|error| format!(" ({error})")).unwrap_or_default();
            let waited = units::span(args.timeout());
            return Err(Error::failed(format!("no record came for {waited}{why}; `tercet status` may show why")));
        }
    }
    Ok(())
}

/// Whether this member has read its partitions up to where they ended at the start.
async fn has_reached(consumer: &mut GroupConsumer, ends: &TopicReplicas) -> bool {
    let Ok(positions) = consumer.commit().await else { return false };
    consumer.generation().is_some()
        && consumer.assignment().iter().all(|name| {
            let partition = ends.partitions.iter().find(|partition| partition.partition == name.partition);
            let end = partition.and_then(|partition| partition.replicas.iter().filter_map(|r| r.high_watermark).max());
            positions.get(name).is_some_and(|position| Some(position.offset) >= end)
        })
}
