//! Turning a classic group with members into a consumer group, and back. Nobody loses a partition by it.

use kafka_protocol::ResponseError;

use super::records::{ClassicMember, Member};
use super::{Assignment, ConsumerGroup, PROTOCOL_TYPE, embedded};
use crate::classic::{ClassicGroup, GroupMetadataValue, MemberMetadata};
use crate::modern::records::TargetEpoch;
use crate::modern::{Change, Progress, Refusal};
use crate::runtime::Now;

impl ConsumerGroup {
    /// The generation becomes the epoch of the group and of each member.
    pub(crate) fn take_over(&mut self, classic: &ClassicGroup, now: Now) -> Result<(), Refusal> {
        let (settings, image, epoch) = (self.settings(), self.cluster.image(), classic.generation);
        let refusal = |reason: &str| {
            let message = format!("Cannot upgrade classic group {} to consumer group because {reason}.", self.id);
            Refusal(ResponseError::GroupIdNotFound, message)
        };
        if !settings.upgrades {
            return Err(refusal("online upgrade is disabled"));
        }
        if classic.protocol_type != PROTOCOL_TYPE {
            return Err(refusal("the group does not use the consumer embedded protocol"));
        }
        if classic.members().count() > settings.consumer.size_max {
            return Err(refusal("the group size exceeds the consumer group maximum size"));
        }
        let mut changes = Vec::new();
        for (old, protocols) in classic.members_with_protocols() {
            let chosen =
                protocols.iter().find(|(name, _)| Some(name) == classic.protocol.as_ref()).or(protocols.first());
            let subscription = chosen.and_then(|(_, bytes)| embedded::read_subscription(bytes, &image));
            let (subscription, (partitions, has_user_data)) = subscription
                .zip(embedded::read_assignment(&old.assignment, &image))
                .ok_or_else(|| refusal("the embedded consumer protocol is malformed"))?;
            if has_user_data {
                return Err(refusal(
                    "an unsupported custom assignor is in use. Please refer to the documentation or switch to a default \
                     assignor before re-attempting the upgrade",
                ));
            }
            let member = Member {
                instance_id: old.instance_id.clone(),
                rack_id: subscription.rack_id,
                client_id: old.client_id.clone(),
                client_host: old.client_host.clone(),
                topics: subscription.topics,
                rebalance_timeout_ms: old.rebalance_timeout_ms,
                classic: Some(ClassicMember::new(old.session_timeout_ms, protocols)),
                ..Member::default()
            };
            let assigned = partitions.iter().map(|&partition| (partition, epoch)).collect();
            let (progress, revoking) = (Progress::Stable, Default::default());
            let assignment = Assignment { epoch, previous_epoch: epoch, progress, assigned, revoking };
            changes.extend([
                Change::Member(old.id.clone(), Some(member)),
                Change::Target(old.id.clone(), Some(partitions)),
                Change::Assignment(old.id.clone(), Some(assignment)),
            ]);
        }
        changes.into_iter().for_each(|change| self.put(change));
        self.put_epoch(epoch, &image);
        self.put(Change::TargetEpoch(Some(TargetEpoch { epoch, computed_at_ms: None })));
        self.resume_from_records(now);
        // Its members were promised a new assignment. Epoch 0 also means "joining", so no member may be left with it.
        if !classic.is_stable() {
            self.put_epoch(epoch.saturating_add(1), &image);
        }
        Ok(())
    }

    pub(crate) fn is_due_to_become_classic(&self) -> bool {
        let members = &self.latest.members;
        let is_allowed = || {
            let settings = self.settings();
            settings.downgrades && members.len() <= settings.classic_size_max
        };
        !members.is_empty() && members.values().all(|member| member.classic.is_some()) && is_allowed()
    }

    /// A stable group, with the epoch as its generation. If it is not settled it has no leader, which tells this
    /// coordinator and the next to rebalance it.
    pub(crate) fn to_classic(&self, now: Now) -> ClassicGroup {
        let (stored, image) = (&self.latest, self.cluster.image());
        let members = stored.members.iter().filter_map(|(id, member)| Some((id, member, member.classic.as_ref()?)));
        let metadata = members.clone().map(|(id, member, classic)| {
            let subscription = classic.protocols.first().map(|it| it.subscription.clone()).unwrap_or_default();
            MemberMetadata {
                id: id.clone(),
                instance_id: member.instance_id.clone(),
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                rebalance_timeout_ms: member.rebalance_timeout_ms,
                session_timeout_ms: classic.session_timeout_ms,
                assignment: embedded::write_assignment(stored.assignment(id).owned(), &subscription, &image),
                subscription,
            }
        });
        let value = GroupMetadataValue {
            protocol_type: PROTOCOL_TYPE.to_owned(),
            generation: stored.epoch(),
            protocol: None,
            leader: stored.members.keys().next().filter(|_| self.is_settled()).cloned(),
            state_since_ms: now.wall_ms,
            members: metadata.collect(),
        };
        let mut group = ClassicGroup::new(&self.id);
        group.restore(value, now.instant);
        for (id, _, classic) in members {
            group.restore_protocols(
                id,
                classic.protocols.iter().map(|it| (it.name.clone(), it.subscription.clone())).collect(),
            );
        }
        group.choose_protocol();
        group
    }
}
