//! Who may commit or delete a group's offsets, and when they expire.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_protocol::ResponseError;
use tercet_ids::{TopicPartition, Uuid};
use tercet_proto::metadata::Image;

use super::group::{Caller, Group, Now, State};
use super::records::subscribed_topics;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Committed {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
    pub at_ms: i64,
    /// Set only by old clients, which chose their own retention.
    pub expires_ms: Option<i64>,
    pub topic_id: Option<Uuid>,
}

impl Group {
    pub(super) fn may_commit(&mut self, caller: Caller<'_>, now: Now) -> Result<(), ResponseError> {
        // Tools, and consumers that assign their own partitions, have no generation.
        if caller.generation < 0 && self.is_empty() {
            return Ok(());
        }
        self.hear_from(caller, now)?;
        if matches!(self.state, State::Completing) { Err(ResponseError::RebalanceInProgress) } else { Ok(()) }
    }

    /// `None` if that cannot be told, as for a group that is not of consumers.
    pub fn subscribed_topics(&self) -> Option<BTreeSet<String>> {
        if self.is_empty() {
            return Some(BTreeSet::new());
        }
        let topics = self.members.values().flat_map(|member| &member.protocols).map(|(_, it)| subscribed_topics(it));
        let topics: Vec<Vec<String>> =
            topics.collect::<Option<Vec<_>>>().filter(|_| self.protocol_type == "consumer")?;
        Some(topics.into_iter().flatten().collect())
    }

    /// The offsets that have outlived `retention`, or their topic.
    pub(super) fn expired_offsets(&self, retention: Duration, image: &Image, now: Now) -> Vec<TopicPartition> {
        let in_use = self.subscribed_topics().filter(|_| self.is_empty() || self.is_stable());
        // Once its members have gone, a group's offsets are as old as its emptiness.
        let empty_since = self.state_since_ms.filter(|_| self.is_empty() && !self.protocol_type.is_empty());
        let has_expired = |name: &TopicPartition, committed: &Committed| {
            let (since, kept_for) = match committed.expires_ms {
                Some(at) => (committed.at_ms, at.saturating_sub(committed.at_ms)),
                None => (empty_since.unwrap_or(0).max(committed.at_ms), retention.as_millis() as i64),
            };
            in_use.as_ref().is_some_and(|topics| !topics.contains(&name.topic))
                && image.warps.age(since, now.wall_ms) >= kept_for
        };
        let expired =
            self.offsets.iter().filter(|(name, it)| it.has_lost_its_topic(name, image) || has_expired(name, it));
        expired.map(|(name, _)| name.clone()).collect()
    }
}

impl Committed {
    pub fn has_lost_its_topic(&self, name: &TopicPartition, image: &Image) -> bool {
        image.topics.get(&name.topic).is_none_or(|topic| self.topic_id.is_some_and(|id| id != topic.id))
    }
}
