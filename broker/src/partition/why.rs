//! Why a replica is as it is, in words.

use std::sync::Arc;

use tercet_proto::logs::{Reasons, SegmentReason};
use tercet_settings::TopicSettings;

use super::{Partition, Role};

impl Partition {
    /// With `supposed`, speaks of the log as if it had those settings.
    pub fn reasons(&self, supposed: Option<&Arc<TopicSettings>>) -> Reasons {
        let state = &mut *self.state.lock();
        let settings = supposed.unwrap_or(&state.settings).clone();
        let explanation = state.log.explain(&settings);
        let mut notes = Vec::new();
        notes.extend(
            state.cleaning_failure.iter().map(|failure| format!("The cleaner has given this log up: {failure}.")),
        );
        if settings.cleanup_policy.compact && !self.context.settings().log_cleaner_enable {
            notes.push("The cleaner does not run by itself, because log.cleaner.enable=false.".to_owned());
        }
        let (high_watermark, log_end) = (state.log.high_watermark(), state.log.log_end());
        let mut words = (Vec::new(), format!("It is at {high_watermark}, as the leader last told it."));
        match &state.role {
            Role::Follower { failure: Some(failure), .. } => notes.push(format!("It has stopped fetching: {failure}.")),
            Role::Follower { leader: None, .. } => {
                words.1 =
                    format!("It stays at {high_watermark}, with the log end at {log_end}, until there is a leader.");
            }
            Role::Follower { .. } | Role::Gone => {}
            Role::Leader(_) => self.step_leader(state, |leader, facts| {
                words = (leader.explain_isr(facts), leader.explain_high_watermark(facts));
                None
            }),
        }
        notes.extend(explanation.notes);
        let segments = explanation.segments.into_iter().map(|it| SegmentReason {
            base_offset: it.base_offset,
            bytes: it.bytes,
            goes_now: it.goes_now,
            text: it.text,
        });
        let (is_leader, (isr, high_watermark)) = (state.leader().is_ok(), words);
        Reasons { partition: self.name.clone(), is_leader, segments: segments.collect(), notes, isr, high_watermark }
    }
}
