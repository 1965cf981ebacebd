//! The leader's rules, in words.

use std::time::Duration;

use tercet_ids::BrokerId;

use super::{Facts, Leader, Progress};

impl Leader {
    /// A sentence or two for each replica.
    pub fn explain_isr(&self, facts: Facts) -> Vec<String> {
        let followers = self.followers.iter().map(|(&id, progress)| {
            let (standing, reason) = match self.isr.contains(&id) {
                true => ("in", self.why_in(id, progress, facts)),
                false => ("out of", self.why_out(id, progress, facts)),
            };
            format!("Broker {id} is {standing} the ISR: {reason}.")
        });
        [format!("Broker {} is in the ISR: it is the leader.", self.id)].into_iter().chain(followers).collect()
    }

    fn why_in(&self, id: BrokerId, progress: &Progress, facts: Facts) -> String {
        let silent = progress.last_fetch.map(|(at, _)| facts.now - at).filter(|&silent| silent > facts.lag_max);
        let limit = format!("replica.lag.time.max.ms={}", facts.lag_max.as_millis());
        match (progress.log_end == Some(facts.log_end), silent) {
            (true, None) => "it has every record".to_owned(),
            (true, Some(silent)) => {
                format!(
                    "it has not fetched for {}, but it has every record, so it stays until the next write",
                    seconds(silent)
                )
            }
            _ if progress.is_caught_up(facts) => {
                format!("{}, and it leaves if it stays behind for longer than {limit}", position(progress, facts))
            }
            _ if self.pending.as_ref().is_some_and(|pending| !pending.contains(&id)) => {
                format!("{}, and the leader is waiting for the controller to remove it", position(progress, facts))
            }
            _ => {
                format!("{}, behind for longer than {limit}, so it leaves at the next check", position(progress, facts))
            }
        }
    }

    fn why_out(&self, id: BrokerId, progress: &Progress, facts: Facts) -> String {
        let needed = facts.high_watermark.max(self.epoch_start);
        if !facts.image.is_unfenced(id) {
            "the controller has fenced it, because it is down or sends no heartbeats".to_owned()
        } else if !facts.image.is_active(id) {
            "it is shutting down".to_owned()
        } else if self.in_maximal_isr(id) {
            "it has caught up, and the leader is waiting for the controller to add it".to_owned()
        } else {
            let last = progress.last_fetch.map(|(at, _)| format!(" and last fetched {} ago", seconds(facts.now - at)));
            let (position, last) = (position(progress, facts), last.unwrap_or_default());
            format!("{position}{last}. It rejoins when it fetches from offset {needed}")
        }
    }

    pub fn explain_high_watermark(&self, facts: Facts) -> String {
        let Facts { high_watermark, log_end, .. } = facts;
        let (size, needed) = (self.isr.len(), self.min_isr(facts.min_insync_replicas));
        if size < needed {
            return format!(
                "It is frozen at {high_watermark}, with the log end at {log_end}, because the ISR has {size} of the \
                 {needed} members that min.insync.replicas asks for."
            );
        }
        let holds_it =
            |(_, progress): &(&BrokerId, &Progress)| progress.log_end.is_none_or(|end| end <= high_watermark);
        let slowest = Vec::from_iter(self.awaited(facts).filter(holds_it).map(|(id, _)| format!("broker {id}")));
        if high_watermark == log_end || slowest.is_empty() {
            return format!("It is at the log end, {log_end}: every member of the ISR has every record.");
        }
        format!(
            "It is at {high_watermark}, short of the log end at {log_end}, and waits for {}. Consumers, retention and \
             the cleaner all stop there.",
            slowest.join(" and ")
        )
    }
}

fn position(progress: &Progress, facts: Facts) -> String {
    match progress.log_end {
        Some(end) => format!("it is at offset {end} of {}", facts.log_end),
        None => "it has not fetched from this leader".to_owned(),
    }
}

fn seconds(duration: Duration) -> String {
    format!("{:.1} s", duration.as_secs_f64())
}
