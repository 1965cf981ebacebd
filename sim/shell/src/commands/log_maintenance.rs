//! `roll`, `compact`, `retain` and `warp`.

use std::time::Duration;

use tercet_api::{Changes, Compact, Error, ReplicaChange, Retain, Roll, Segment, TopicRequest, WarpBy};
use tercet_ids::BrokerId;
use tercet_text::{counted, units};

use super::output::print_hints;
use super::text::{BAD, BEHIND, FAINT, Line, PLAIN, brokers, grouped, table};
use super::{Context, Failure, Format};

const LISTED_MAX: usize = 24;
const PATIENCE: Duration = Duration::from_secs(5);
const UNCHANGED: &str = "unchanged";

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    topic: String,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Debug, clap::Args)]
pub struct WarpArgs {
    /// How much older all that is now stored becomes, from 1ms to 10y
    #[arg(value_parser = units::parse_duration, allow_hyphen_values = true)]
    duration: Duration,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn roll(Args { topic, format }: Args, context: Context<'_>) -> Result<(), Failure> {
    let changes = context.cluster.control.call(&Roll(TopicRequest { topic: topic.clone() })).await?;
    let hint = format!("an empty active segment does not roll; `tercet why {topic}` shows the segments");
    report(&changes, None, &hint, format, context).await
}

pub(super) async fn compact(Args { topic, format }: Args, context: Context<'_>) -> Result<(), Failure> {
    let changes =
        patiently(context.cluster.control.call(&Compact(TopicRequest { topic: topic.clone() })), context).await?;
    report(&changes, None, &ask_why(&topic), format, context).await
}

pub(super) async fn retain(Args { topic, format }: Args, context: Context<'_>) -> Result<(), Failure> {
    let changes =
        patiently(context.cluster.control.call(&Retain(TopicRequest { topic: topic.clone() })), context).await?;
    report(&changes, None, &ask_why(&topic), format, context).await
}

pub(super) async fn warp(WarpArgs { duration, format }: WarpArgs, context: Context<'_>) -> Result<(), Failure> {
    let changes = patiently(context.cluster.control.call(&WarpBy { by_ms: units::ms(duration) }), context).await?;
    let topics = grouped(changes.replicas.iter().map(|replica| (replica.partition.topic.as_str(), ())));
    let hint = ask_why(if let [(only, _)] = topics[..] { only } else { "TOPIC" });
    let heading = format!("Everything stored is now {} older.", units::span(duration));
    report(&changes, Some(heading), &hint, format, context).await
}

/// Says why the work may be taking long, if it does.
async fn patiently<T>(work: impl Future<Output = T>, context: Context<'_>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = context.host.timeout(PATIENCE, &mut work).await {
        return done;
    }
    let hint = "hint: still waiting for the brokers; each cleans one log at a time, no faster than \
                log.cleaner.io.max.bytes.per.second";
    context.console.eprintln(hint).await;
    work.await
}

fn ask_why(topic: &str) -> String {
    format!("`tercet why {topic}` says what keeps each segment as it is")
}

async fn report(
    changes: &Changes,
    heading: Option<String>,
    idle_hint: &str,
    format: Format,
    context: Context<'_>,
) -> Result<(), Failure> {
    let lines = heading.map(|heading| Line::new(PLAIN, heading)).into_iter().chain(describe(changes));
    format.print(context.console, changes, || context.look.render(&lines.collect::<Vec<_>>())).await?;
    print_hints(context.console, &changes.hints).await;
    if changes.replicas.iter().all(|replica| effect(replica).is_none()) {
        print_hints(context.console, &[idle_hint.to_owned()]).await;
    }
    match changes.replicas.iter().find_map(|replica| Some((replica, replica.failure.as_ref()?))) {
        Some((ReplicaChange { partition, broker, .. }, failure)) => {
            let message = format!("{partition} on broker-{broker}: {failure}; `tercet events` may say more");
            Err(Error::failed(message).into())
        }
        None => Ok(()),
    }
}

/// A row for each set of replicas that fared alike, leaving out partitions where nothing happened.
fn describe(changes: &Changes) -> Vec<Line> {
    let mut rows = Vec::new();
    for replicas in changes.replicas.chunk_by(|a, b| a.partition == b.partition) {
        let alike: Vec<(_, Vec<BrokerId>)> =
            grouped(replicas.iter().map(|replica| ((effect(replica), replica.failure.is_some()), replica.broker)));
        if alike.iter().any(|((effect, _), _)| effect.is_some()) {
            rows.extend(alike.into_iter().map(|((effect, failed), ids)| {
                let effect = match effect {
                    Some(effect) => Line::new(if failed { BAD } else { PLAIN }, effect),
                    None => Line::new(BEHIND, UNCHANGED),
                };
                vec![Line::new(PLAIN, &replicas[0].partition), Line::new(PLAIN, brokers(&ids)), effect]
            }));
        }
    }
    let all = rows.len();
    let mut lines = match all {
        0 => vec![Line::new(PLAIN, "No segment changed.")],
        _ => table(&["PARTITION", "ON", "CHANGE"], rows.into_iter().take(LISTED_MAX)),
    };
    if all > LISTED_MAX {
        lines.push(Line::new(FAINT, format!("and {} more, which --json lists", all - LISTED_MAX)));
    }
    lines.extend(changes.skipped.iter().map(|skipped| Line::new(BEHIND, format!("Skipped: {}.", skipped.reason))));
    lines
}

/// What happened to a replica, if anything did. Growth by a write that came meanwhile is not our doing.
fn effect(replica: &ReplicaChange) -> Option<String> {
    let ReplicaChange { before, after, log_start, records_removed, failure, .. } = replica;
    let bytes = |segments: &[Segment]| segments.iter().map(|segment| segment.bytes).sum::<u64>();
    let (Some(active), Some(oldest)) = (before.last(), after.first()) else {
        return failure.as_ref().map(|failure| format!("failed: {failure}"));
    };
    let (deleted, stayed) = before.split_at(before.partition_point(|s| s.base_offset < oldest.base_offset));
    let (became, rolled) = after.split_at(after.partition_point(|s| s.base_offset <= active.base_offset));

    let mut parts = Vec::new();
    parts.extend(rolled.last().map(|newest| format!("rolled at offset {}", newest.base_offset)));
    if !deleted.is_empty() {
        let (count, size) = (counted(deleted.len() as u64, "segment"), units::size(bytes(deleted)));
        parts.push(format!("deleted {count} ({size}), so the log starts at {log_start}"));
    }
    // Only the last segment grows by writes, so a change in any other is the cleaner's.
    let sealed = stayed.len().saturating_sub(1);
    if *records_removed > 0 || bytes(became) < bytes(stayed) || !became.starts_with(&stayed[..sealed]) {
        let mut part = format!("compacted {} to {}", units::size(bytes(stayed)), units::size(bytes(became)));
        if *records_removed > 0 {
            part += &format!(", removing {}", counted(*records_removed, "record"));
        }
        if became.len() < stayed.len() {
            part += &format!(", {} segments to {}", stayed.len(), became.len());
        }
        parts.push(part);
    }
    parts.extend(failure.iter().map(|failure| format!("failed: {failure}")));
    (!parts.is_empty()).then(|| parts.join("; "))
}

#[cfg(test)]
mod tests {
    use tercet_ids::{Offset, TopicPartition};

    use super::*;

    fn check(before: &[(i64, u64)], after: &[(i64, u64)], records_removed: u64, expected: Option<&str>) {
        let segments = |all: &[(i64, u64)]| {
            all.iter().map(|&(base, bytes)| Segment { base_offset: Offset(base), bytes }).collect::<Vec<_>>()
        };
        let replica = ReplicaChange {
            partition: TopicPartition::new("orders", 0),
            broker: BrokerId(1),
            before: segments(before),
            after: segments(after),
            log_start: Offset(after.first().map_or(0, |first| first.0)),
            records_removed,
            failure: None,
        };
        assert_eq!(effect(&replica).as_deref(), expected);
    }

    #[test]
    fn a_change_is_read_from_the_segments() {
        check(&[], &[], 0, None);
        check(&[(0, 9), (4, 5)], &[(0, 9), (4, 70)], 0, None);
        check(&[(0, 9)], &[(0, 9), (4, 0)], 0, Some("rolled at offset 4"));
        check(&[(0, 9)], &[(4, 0)], 0, Some("rolled at offset 4; deleted 1 segment (9 B), so the log starts at 4"));
        check(&[(0, 9), (4, 0)], &[(0, 3), (4, 0)], 2, Some("compacted 9 B to 3 B, removing 2 records"));
        check(&[(0, 9), (4, 1), (5, 0)], &[(0, 10), (5, 0)], 0, Some("compacted 10 B to 10 B, 3 segments to 2"));
    }
}
