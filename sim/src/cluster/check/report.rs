//! What `check` found, in words.

use crate::commands::text::counted;
use crate::control::{Checked, Divergence, Loss, Unjudged};

/// Of each kind.
const LISTED_MAX: usize = 20;

pub(super) fn text(checked: &Checked) -> String {
    let (records, partitions) =
        (counted(checked.acknowledged, "acknowledged record"), counted(checked.partitions, "partition"));
    let verdict = match (checked.lost_records, checked.diverged.len()) {
        (0, 0) if checked.complete => "Nothing is lost, and the replicas agree".to_owned(),
        (0, 0) => "Nothing was found lost or diverged, but not all could be judged".to_owned(),
        (0, diverged) => {
            let nothing = if checked.complete { "Nothing is lost" } else { "Nothing was found lost" };
            format!("{nothing}, but {} diverged", counted(diverged as u64, "replica"))
        }
        (lost, _) => format!("Lost {}", counted(lost, "acknowledged record")),
    };
    let mut text = format!("{verdict} (looked for {records} in {partitions}).\n");
    text += &listed(&checked.lost, loss);
    text += &listed(&checked.diverged, |Divergence { partition, broker, leader, from, to }| {
        format!(
            "{partition}: broker-{broker} differs from the leader, broker-{leader}, between offsets {from} and {to}.\n"
        )
    });
    text += &listed(&checked.unjudged, |Unjudged { partition, broker, reason }| match broker {
        Some(_) => format!("{partition}: a replica was not compared, since {reason}.\n"),
        None => format!("{partition} could not be judged, since {reason}.\n"),
    });
    text + &listed(&checked.incomplete_journals, |broker| {
        format!("The journal of broker-{broker} is incomplete, so not all that it acknowledged was looked for.\n")
    })
}

fn loss(
    Loss { partition, first_offset, last_offset, records, acks, broker, leader_epoch, event, fault, .. }: &Loss,
) -> String {
    let offsets = if *records == 1 {
        format!("offset {first_offset}")
    } else {
        format!("offsets {first_offset} to {last_offset}")
    };
    let mut text = format!(
        "{partition}: {offsets}, which broker-{broker} acknowledged with acks={acks} in leader epoch {leader_epoch}. Lost by:\n"
    );
    text.extend(fault.iter().chain(event).map(|event| format!("  {}\n", event.text)));
    if event.is_none() {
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
