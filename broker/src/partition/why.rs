//! Why a replica is as it is, in words.

use std::sync::Arc;

use tercet_proto::logs::{Reasons, SegmentReason};
use tercet_settings::TopicSettings;

use super::{Partition, Role, State};

/// Bytes a second that no disk reaches. The default is far above.
const UNTHROTTLED: f64 = 1e12;

impl Partition {
    /// With `supposed`, speaks of the log as if it had those settings.
    pub fn reasons(&self, supposed: Option<&Arc<TopicSettings>>) -> Reasons {
        let state = &mut *self.state.lock();
        let settings = supposed.unwrap_or(&state.settings).clone();
        if !matches!(state.role, Role::Gone)
            && let Err(error) = state.log.check_timestamps()
        {
            self.disk_failed(&error);
        }
        let explanation = state.log.explain(&settings);
        let mut notes = self.tombstones_at_risk(state);
        notes.extend(state.missed_markers.iter().map(|id| {
            format!(
                "Transaction markers were removed while broker {id} was out of the ISR. If it had not copied them, \
                 their transactions stay open there, or end as the next one does. To be sure, stop it, remove its \
                 directory {} and start it.",
                self.name
            )
        }));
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
        let rate = self.context.settings().log_cleaner_io_max_bytes_per_second;
        if settings.cleanup_policy.compact && rate < UNTHROTTLED {
            notes.push(format!(
                "The cleaner is held to log.cleaner.io.max.bytes.per.second={rate} and takes one log at a time, so \
                 `tercet compact` and `tercet warp` may wait for a pass over this log or another."
            ));
        }
        let segments = explanation.segments.into_iter().map(|it| SegmentReason {
            base_offset: it.base_offset,
            bytes: it.bytes,
            goes_now: it.goes_now,
            text: it.text,
        });
        let (is_leader, (isr, high_watermark)) = (state.leader().is_ok(), words);
        let (partition, segments) = (self.name.clone(), segments.collect());
        Reasons { partition, is_leader, segments, notes, isr, high_watermark, share_groups: Vec::new() }
    }

    /// A replica that misses the whole life of a tombstone keeps the value that it deleted.
    fn tombstones_at_risk(&self, state: &State) -> Vec<String> {
        let past = state.missed_tombstones.iter().map(|id| {
            format!(
                "Tombstones were removed while broker {id} was out of the ISR. If it had not copied them, it keeps the \
                 deleted values, and they come back when it leads. To be sure, stop it, remove its directory {} and \
                 start it.",
                self.name
            )
        });
        let at_risk = |id: &_| state.log.has_tombstones() && !state.missed_tombstones.contains(id);
        let future = self.out_of_sync(state).into_iter().filter(at_risk).map(|id| {
            format!(
                "Broker {id} is out of the ISR, and this log has tombstones. If one is removed before that broker has \
                 copied it, the deleted value stays there. Heal it within delete.retention.ms."
            )
        });
        past.chain(future).collect()
    }
}
