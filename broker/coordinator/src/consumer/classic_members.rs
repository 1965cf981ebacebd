//! Members of a consumer group that still speak the classic protocol.
//!
//! None of them leads. A heartbeat tells one to join again, its join reports what it owns, and its sync fetches what
//! it may own. Its generation is its epoch.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;

use super::records::{ClassicMember, ClassicProtocol, Member};
use super::{ConsumerGroup, PROTOCOL_TYPE, embedded};
use crate::classic::{Caller, Join, Joined, Sync, Synced};
use crate::modern::Progress;
use crate::runtime::Now;

impl ConsumerGroup {
    pub(crate) fn classic_join(&mut self, join: Join, now: Now) -> Result<Joined, ResponseError> {
        let (settings, image) = (self.settings(), self.cluster.image());
        let (given, is_new) = (&join.member, join.member.id.is_empty());
        let id = if is_new { &join.new_id } else { &given.id };
        self.check_room(id, &settings)?;
        let is_shared = |(name, _): &(String, _)| {
            let mut classic = self.latest.members.values().filter_map(|member| member.classic.as_ref());
            classic.all(|member| member.protocols.iter().any(|it| it.name == *name))
        };
        if join.protocol_type != PROTOCOL_TYPE || !join.protocols.iter().any(is_shared) {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        match given.instance_id.as_deref() {
            None if is_new && join.requires_known_member_id => return Err(ResponseError::MemberIdRequired),
            None => {}
            Some(instance_id) if is_new => self.succeed_static_member(id, instance_id),
            instance_id => _ = self.check_member(id, instance_id)?,
        }
        let (protocol, subscription) = &join.protocols[0];
        let subscription =
            embedded::read_subscription(subscription, &image).ok_or(ResponseError::UnknownServerError)?;
        let old = self.latest.members.get(id).cloned().unwrap_or_default();
        let member = Member {
            instance_id: given.instance_id.clone().or(old.instance_id),
            rack_id: subscription.rack_id.or(old.rack_id),
            client_id: given.client_id.clone(),
            client_host: given.client_host.clone(),
            topics: subscription.topics,
            regex: String::new(),
            rebalance_timeout_ms: given.rebalance_timeout_ms,
            assignor: old.assignor,
            classic: Some(ClassicMember::new(given.session_timeout_ms, &join.protocols)),
        };
        let has_resubscribed = self.put_member(id, member, &image)?;
        self.update_target(&settings, &image, now);
        self.reconcile(id, has_resubscribed, Some(&subscription.owned), &image);
        self.renew_session(id, now);
        self.set_duty(id, Some("did not fetch its assignment in time"), now);
        Ok(Joined {
            member_id: id.clone(),
            generation: self.latest.assignment(id).epoch,
            protocol_type: PROTOCOL_TYPE.to_owned(),
            protocol: protocol.clone(),
            leader: String::new(),
            members: Vec::new(),
            skip_assignment: false,
        })
    }

    pub(crate) fn classic_sync(&mut self, sync: &Sync<'_>, now: Now) -> Result<Synced, ResponseError> {
        let (id, protocol) = (sync.caller.member_id, self.check_classic_member(sync.caller)?);
        if sync.protocol_type.is_some_and(|it| it != PROTOCOL_TYPE)
            || sync.protocol.is_some_and(|it| it != protocol.name)
        {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        let assignment = self.latest.assignment(id);
        if assignment.epoch < self.latest.target_epoch() && assignment.progress != Progress::Unrevoked {
            return Err(self.ask_to_join(id, now));
        }
        let assigned = assignment.assigned.keys().copied();
        let assignment = embedded::write_assignment(assigned, &protocol.subscription, &self.cluster.image());
        self.renew_session(id, now);
        self.set_duty(id, None, now);
        Ok(Synced { protocol_type: PROTOCOL_TYPE.to_owned(), protocol: Some(protocol.name), assignment })
    }

    pub(crate) fn classic_heartbeat(&mut self, caller: Caller<'_>, now: Now) -> Result<(), ResponseError> {
        let id = caller.member_id;
        self.check_classic_member(caller)?;
        self.renew_session(id, now);
        let (stored, assignment) = (&self.latest, self.latest.assignment(id));
        let can_advance = match assignment.progress {
            Progress::Stable => false,
            Progress::Unrevoked => true,
            Progress::Unreleased => stored.withheld_from(id).is_empty(),
        };
        // With no member of the new protocol left, only a join computes the next target.
        let is_all_classic = || stored.members.values().all(|member| member.classic.is_some());
        let lacks_target = stored.target_epoch() < stored.epoch() && is_all_classic();
        if can_advance || lacks_target || assignment.epoch < stored.target_epoch() {
            Err(self.ask_to_join(id, now))
        } else {
            Ok(())
        }
    }

    /// An operator may also remove members of the new protocol in this way.
    pub(crate) fn classic_leave(&mut self, leaving: &[(&str, Option<&str>)]) -> Vec<Result<(), ResponseError>> {
        let mut gone = BTreeMap::new();
        let check = |&(id, instance_id): &(&str, Option<&str>)| {
            let named = instance_id.filter(|_| id.is_empty()).and_then(|it| self.latest.static_member(it));
            let id = named.map_or(id, String::as_str);
            self.check_member(id, instance_id)?;
            gone.insert(id.to_owned(), "left");
            Ok(())
        };
        let results = leaving.iter().map(check).collect();
        self.remove(gone);
        results
    }

    /// Returns the protocol that it was told to use.
    fn check_classic_member(&self, caller: Caller<'_>) -> Result<ClassicProtocol, ResponseError> {
        let classic = self.check_member(caller.member_id, caller.instance_id)?.classic.as_ref();
        let protocol = classic.and_then(|it| it.protocols.first()).ok_or(ResponseError::UnknownMemberId)?;
        self.latest.check_exact_epoch(caller.member_id, caller.generation).map(|()| protocol.clone())
    }

    fn ask_to_join(&mut self, id: &str, now: Now) -> ResponseError {
        if !self.has_duty(id) {
            self.set_duty(id, Some("did not join within the rebalance timeout (max.poll.interval.ms)"), now);
        }
        ResponseError::RebalanceInProgress
    }
}
