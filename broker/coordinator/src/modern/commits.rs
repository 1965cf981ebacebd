//! Who may commit and read a group's offsets.

use kafka_protocol::ResponseError;
use tercet_ids::TopicPartition;

use super::{Protocol, Stored};
use crate::classic::Caller;
use crate::group::Committed;

impl<P: Protocol> Stored<P> {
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
        if P::profile(member).session_timeout_ms.is_none() && !knows_epochs {
            return Err(ResponseError::UnsupportedVersion);
        }
        let assignment = self.assignment(caller.member_id);
        let has_had = |(name, committed): &(TopicPartition, Committed)| {
            let partition = P::unit_of(self, name, committed.topic_id);
            let since = partition.and_then(|it| assignment.assigned.get(&it).or_else(|| assignment.revoking.get(&it)));
            since.is_some_and(|&since| since <= epoch)
        };
        let is_valid = epoch == assignment.epoch || epoch < assignment.epoch && offsets.iter().all(has_had);
        if is_valid { Ok(()) } else { Err(stale::<P>(member)) }
    }

    pub(crate) fn check_exact_epoch(&self, id: &str, epoch: i32) -> Result<(), ResponseError> {
        let member = self.members.get(id).ok_or(ResponseError::UnknownMemberId)?;
        if epoch == self.assignment(id).epoch { Ok(()) } else { Err(stale::<P>(member)) }
    }
}

fn stale<P: Protocol>(member: &P::Member) -> ResponseError {
    let is_classic = P::profile(member).session_timeout_ms.is_some();
    if is_classic { ResponseError::IllegalGeneration } else { ResponseError::StaleMemberEpoch }
}
