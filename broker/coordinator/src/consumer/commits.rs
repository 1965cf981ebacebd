//! Who may commit and read a consumer group's offsets.

use kafka_protocol::ResponseError;
use tercet_ids::TopicPartition;

use super::records::Member;
use super::stored::Stored;
use crate::classic::Caller;
use crate::group::Committed;

impl Stored {
    /// An older epoch passes for the partitions that the member has had since then (KIP-1251).
    pub(crate) fn may_commit(
        &self,
        caller: Caller<'_>,
        knows_epochs: bool,
        offsets: &[(TopicPartition, Committed)],
    ) -> Result<(), ResponseError> {
        let epoch = caller.generation;
        if epoch < 0 && self.members.is_empty() {
            return Ok(());
        }
        let member = self.members.get(caller.member_id).ok_or(ResponseError::UnknownMemberId)?;
        if member.classic.is_none() && !knows_epochs {
            return Err(ResponseError::UnsupportedVersion);
        }
        let assignment = self.assignment(caller.member_id);
        let has_had = |(name, committed): &(TopicPartition, Committed)| {
            let partition = committed.topic_id.map(|id| (id, name.partition));
            let since = partition.and_then(|it| assignment.assigned.get(&it).or_else(|| assignment.revoking.get(&it)));
            since.is_some_and(|&since| since <= epoch)
        };
        let is_valid = epoch == assignment.epoch || epoch < assignment.epoch && offsets.iter().all(has_had);
        if is_valid { Ok(()) } else { Err(stale(member)) }
    }

    pub(crate) fn check_exact_epoch(&self, id: &str, epoch: i32) -> Result<(), ResponseError> {
        let member = self.members.get(id).ok_or(ResponseError::UnknownMemberId)?;
        if epoch == self.assignment(id).epoch { Ok(()) } else { Err(stale(member)) }
    }
}

fn stale(member: &Member) -> ResponseError {
    if member.classic.is_some() { ResponseError::IllegalGeneration } else { ResponseError::StaleMemberEpoch }
}
