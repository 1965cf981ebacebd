//! What `check` found, in words.

use std::collections::{BTreeMap, BTreeSet};

use tercet_api::{BrokenTransaction, Checked, Divergence, Loss, TransactionProblem, Unjudged};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::events::list;
use tercet_proto::metadata::is_internal_topic;
use tercet_text::counted;

/// Of each kind.
const LISTED_MAX: usize = 20;
/// Of the partitions that are unjudged for one reason.
const NAMED_MAX: usize = 3;

pub(super) const START_AFRESH: &str = "To judge only later writes, run `check --forget`.\n";

/// `journals` says what is wrong with each incomplete one.
pub(super) fn text(checked: &Checked, journals: &BTreeMap<BrokerId, String>) -> String {
    let (records, partitions) =
        (counted(checked.acknowledged, "acknowledged record"), counted(checked.partitions, "partition"));
    let verdict = match (checked.lost_records, checked.diverged.len()) {
        (0, 0) if !checked.broken_transactions.is_empty() => {
            format!("Found {}", counted(checked.broken_transactions.len() as u64, "broken transaction"))
        }
        (0, 0) if checked.complete => "Nothing is lost, and the replicas agree".to_owned(),
        (0, 0) if checked.ok => "Nothing is lost, and the replicas on running brokers agree".to_owned(),
        (0, 0) => "The check failed, because not all could be judged".to_owned(),
        (0, diverged) => {
            let nothing = if checked.complete { "Nothing is lost" } else { "Nothing was found lost" };
            format!("{nothing}, but {} diverged", counted(diverged as u64, "replica"))
        }
        (lost, _) => {
            let bound = if checked.lost.iter().all(|loss| loss.exact) { "" } else { "at least " };
            format!("Lost {bound}{}", counted(lost, "acknowledged record"))
        }
    };
    let internal = match checked.lost.iter().any(|loss| is_internal_topic(&loss.partition.topic)) {
        true => format!(", and {} of internal topics,", checked.acknowledged_internal),
        false => String::new(),
    };
    let mut text = format!("{verdict} (looked for {records}{internal} in {partitions}).\n");
    text += &listed(&checked.lost, loss);
    text += &listed(&checked.diverged, |Divergence { partition, broker, leader, from, to }| {
        format!(
            "{partition}: broker-{broker} differs from the leader, broker-{leader}, between offsets {from} and {to}.\n"
        )
    });
    text += &listed(&checked.broken_transactions, broken);
    text += &unjudged(&checked.unjudged);
    for (broker, problem) in journals {
        text += &format!(
            "The journal of broker-{broker} is incomplete, so not all that it acknowledged was looked for. {problem}\n"
        );
    }
    text
}

/// The next step, for brokers that are away although nobody said that they would be.
pub(super) fn advice(away: &BTreeSet<BrokerId>, would_pass: bool) -> String {
    let away = list(&Vec::from_iter(away.iter().copied()));
    let otherwise = if would_pass {
        format!(", or say that this is expected: `check --expect-down {away}`")
    } else {
        String::new()
    };
    format!("Run `heal` and `wait healthy` first{otherwise}.\n")
}

/// A line for each reason, which names the user's partitions before the internal ones.
fn unjudged(all: &[Unjudged]) -> String {
    let mut by_reason = BTreeMap::<_, Vec<&TopicPartition>>::new();
    for Unjudged { partition, broker, reason, expected } in all {
        by_reason.entry((broker.is_some(), *expected, reason)).or_default().push(partition);
    }
    listed(&Vec::from_iter(by_reason), |((is_a_replica, expected, reason), partitions)| {
        let partitions = names(partitions);
        match (is_a_replica, expected) {
            (false, _) => format!("{partitions} could not be judged, since {reason}.\n"),
            (true, false) => format!("{partitions}: a replica was not compared, since {reason}.\n"),
            (true, true) => format!("{partitions}: a replica was not compared, since {reason}, as expected.\n"),
        }
    })
}

fn names(partitions: &[&TopicPartition]) -> String {
    let (internal, own): (Vec<&TopicPartition>, _) = partitions.iter().partition(|it| is_internal_topic(&it.topic));
    let shown = if own.is_empty() { internal } else { own };
    let named = Vec::from_iter(shown.iter().take(NAMED_MAX).map(ToString::to_string));
    match partitions.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub(crate) fn broken(
    BrokenTransaction { partition, producer_id, first_offset, problem }: &BrokenTransaction,
) -> String {
    let what = match problem {
        TransactionProblem::Hanging => {
            format!("is hanging: no coordinator will end it. `why {partition}` says what to do")
        }
        TransactionProblem::Torn => {
            "is torn: a client's marker ended it one way here, and its coordinator the other".to_owned()
        }
        TransactionProblem::Misindexed => "has a marker that the .txnindex contradicts".to_owned(),
    };
    format!("{partition}: the transaction of producer {producer_id} from offset {first_offset} {what}.\n")
}

fn loss(loss: &Loss) -> String {
    let Loss { partition, first_offset, last_offset, acks, broker, leader_epoch, event, fault, .. } = loss;
    let offsets = match (first_offset == last_offset, loss.exact) {
        (true, _) => format!("offset {first_offset}"),
        (false, true) => format!("offsets {first_offset} to {last_offset}"),
        (false, false) => format!("at least {} of offsets {first_offset} to {last_offset}", loss.records),
    };
    let mut text = format!(
        "{partition}: {offsets}, which broker-{broker} acknowledged with acks={acks} in leader epoch {leader_epoch}. Lost by:\n"
    );
    text.extend(fault.iter().chain(event).map(|event| format!("  {}\n", event.text)));
    if loss.topic_vanished {
        text += "  a loss of metadata: the partition is gone, although its topic was never deleted\n";
    } else if loss.segment_missing {
        text += "  a segment file that is missing or cut short on the leader\n";
    } else if event.is_none() {
        text += "  something that is not among the events held\n";
    }
    text
}

fn listed<T>(all: &[T], describe: impl Fn(&T) -> String) -> String {
    let mut text: String = all.iter().take(LISTED_MAX).map(describe).collect();
    if all.len() > LISTED_MAX {
        text += &format!("And {} more, which --json lists.\n", all.len() - LISTED_MAX);
    }
    text
}
