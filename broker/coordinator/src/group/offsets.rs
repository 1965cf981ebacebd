//! Committing and deleting a group's offsets, and when they and the group expire.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_protocol::ResponseError;
use tercet_ids::{TopicPartition, Uuid};
use tercet_proto::events::EventKind;
use tercet_proto::metadata::Image;

use super::{Group, Record};
use crate::classic::Caller;
use crate::runtime::Now;

#[derive(Clone, Debug, PartialEq)]
pub struct Committed {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
    pub at_ms: i64,
    /// Set only by old clients, which chose their own retention.
    pub expires_ms: Option<i64>,
    pub topic_id: Option<Uuid>,
}

impl Group {
    /// GROUP_ID_NOT_FOUND if the caller claims a generation of a group that does not exist. `knows_epochs` is whether
    /// the request is of a version that members of the newer protocols may use.
    pub fn commit(
        &mut self,
        caller: Caller<'_>,
        knows_epochs: bool,
        offsets: Vec<(TopicPartition, Committed)>,
        now: Now,
    ) -> Result<(), ResponseError> {
        self.require_offsets()?;
        if let Some(group) = self.modern() {
            group.may_commit(caller, knows_epochs, &offsets)?;
        } else if !self.exists && caller.generation >= 0 {
            return Err(ResponseError::GroupIdNotFound);
        } else {
            self.classic.may_commit(caller, now)?;
        }
        self.write_commit(offsets);
        Ok(())
    }

    pub fn commit_in_transaction(
        &mut self,
        caller: Caller<'_>,
        offsets: Vec<(TopicPartition, Committed)>,
    ) -> Result<(), ResponseError> {
        self.require_offsets()?;
        let verdict = match self.modern() {
            Some(group) if caller.names_a_member() => group.may_commit(caller, true, &offsets),
            Some(_) => Ok(()),
            None if !self.exists && caller.generation >= 0 => Err(ResponseError::IllegalGeneration),
            None => self.classic.may_commit_in_transaction(caller),
        };
        match verdict {
            // Producers do not know this error.
            Err(ResponseError::StaleMemberEpoch) => Err(ResponseError::IllegalGeneration),
            verdict => verdict.map(|()| self.write_commit(offsets)),
        }
    }

    /// Anybody may read offsets who does not claim to be a member, unless the group is a classic one.
    pub fn may_fetch(&self, member_id: Option<&str>, epoch: i32) -> Result<(), ResponseError> {
        let claimed = self.modern().filter(|_| !self.is_share() && (member_id.is_some() || epoch >= 0));
        claimed.map_or(Ok(()), |group| group.may_fetch(member_id.unwrap_or_default(), epoch))
    }

    /// A share group has none.
    fn require_offsets(&self) -> Result<(), ResponseError> {
        if self.is_share() { Err(ResponseError::GroupIdNotFound) } else { Ok(()) }
    }

    /// Whether a transaction that has not ended may change the partition's offset.
    pub fn is_unstable(&self, partition: &TopicPartition) -> bool {
        self.pending_offsets.contains(partition)
    }

    fn write_commit(&mut self, offsets: Vec<(TopicPartition, Committed)>) {
        for (partition, _) in &offsets {
            *self.uncommitted_offsets.entry(partition.clone()).or_default() += 1;
        }
        self.write_offsets(offsets.into_iter().map(|(partition, committed)| (partition, Some(committed))));
    }

    pub(super) fn offset_stored(&mut self, partition: TopicPartition, committed: Committed) {
        self.count_as_stored(&partition);
        self.pending_offsets.supersede(&partition);
        self.offsets.insert(partition, committed);
    }

    pub(super) fn count_as_stored(&mut self, partition: &TopicPartition) {
        match self.uncommitted_offsets.get_mut(partition) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.uncommitted_offsets.remove(partition),
        }
        self.exists = true;
    }

    /// Deletes the offsets in those `partitions` whose topics the group does not consume, and returns the others.
    pub fn delete_offsets(&mut self, partitions: Vec<TopicPartition>) -> Result<Vec<TopicPartition>, ResponseError> {
        if !self.is_known() || self.is_share() {
            return Err(ResponseError::GroupIdNotFound);
        }
        let topics = self.subscribed_topics().ok_or(ResponseError::NonEmptyGroup)?;
        let (in_use, free): (Vec<_>, Vec<_>) = partitions.into_iter().partition(|name| topics.contains(&name.topic));
        self.write_offsets(free.into_iter().map(|partition| (partition, None)));
        Ok(in_use)
    }

    pub fn delete(&mut self) -> Result<(), ResponseError> {
        if !self.is_known() {
            return Err(ResponseError::GroupIdNotFound);
        }
        if !self.is_empty() {
            return Err(ResponseError::NonEmptyGroup);
        }
        self.write_deletion("a client asked for it");
        Ok(())
    }

    /// Deletes the offsets that have expired or whose topic is gone. With `or_group`, deletes the group if that
    /// leaves nothing of it.
    pub fn delete_expired(&mut self, retention: Duration, image: &Image, or_group: bool, now: Now) {
        if self.is_share() {
            return self.share.forget_deleted_topics();
        }
        let expired = self.expired_offsets(retention, image, now);
        let nothing_stays = expired.len() == self.offsets.len() && self.pending_offsets.partitions().next().is_none();
        if or_group && self.is_unused() && nothing_stays {
            self.write_deletion("it has no members, and no offsets are left");
        } else {
            self.write_offsets(expired.into_iter().map(|partition| (partition, None)));
        }
    }

    fn write_offsets(&mut self, offsets: impl Iterator<Item = (TopicPartition, Option<Committed>)>) {
        self.records.extend(offsets.map(|(partition, value)| Record::Offset {
            group: self.id.clone(),
            partition,
            value,
        }));
    }

    fn write_deletion(&mut self, cause: &str) {
        let unsettled = self.uncommitted_offsets.keys().chain(self.pending_offsets.partitions());
        let partitions = BTreeSet::from_iter(self.offsets.keys().chain(unsettled).cloned());
        self.write_offsets(partitions.into_iter().map(|partition| (partition, None)));
        if let Some(group) = self.modern_mut() {
            group.clear();
        } else {
            self.records.push(Record::Classic { group: self.id.clone(), value: None });
        }
        self.events.push((EventKind::GroupDeleted { group: self.id.clone() }, cause.to_owned()));
    }

    /// The offsets that have outlived `retention`, or their topic.
    fn expired_offsets(&self, retention: Duration, image: &Image, now: Now) -> Vec<TopicPartition> {
        let classic = Some(&self.classic).filter(|_| self.is_classic());
        let in_use = self.subscribed_topics().filter(|_| classic.is_none_or(|it| it.is_empty() || it.is_stable()));
        // Once its members have gone, a classic group's offsets are as old as its emptiness.
        let empty_since =
            classic.filter(|it| it.is_empty() && !it.protocol_type.is_empty()).and_then(|it| it.state_since_ms);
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
        // A tombstone would take a pending offset with it.
        expired.map(|(name, _)| name.clone()).filter(|name| !self.is_unstable(name)).collect()
    }
}

impl Committed {
    pub fn has_lost_its_topic(&self, name: &TopicPartition, image: &Image) -> bool {
        image.topics.get(&name.topic).is_none_or(|topic| self.topic_id.is_some_and(|id| id != topic.id))
    }
}
