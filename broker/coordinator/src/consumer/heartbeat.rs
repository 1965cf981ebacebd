//! The one request by which a member joins, subscribes, learns of its partitions, gives them up and leaves.

use kafka_protocol::ResponseError;
use tercet_proto::metadata::Image;

use super::records::Member;
use super::{AWAY, Assignment, ConsumerGroup, regex};
use crate::modern::{Change, Heard, Partitions, Reconciliation, Refusal, sorted};
use crate::runtime::Now;

/// `None` means that a field has not changed.
#[derive(Clone, Default)]
pub struct Heartbeat<'a> {
    pub member_id: &'a str,
    /// 0 joins, -1 leaves, and -2 leaves for a while.
    pub epoch: i32,
    pub instance_id: Option<&'a str>,
    pub rack_id: Option<&'a str>,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub rebalance_timeout_ms: Option<i32>,
    pub topics: Option<Vec<String>>,
    pub regex: Option<&'a str>,
    /// The topics that ACLs hide from the member, which no regex matches.
    pub is_hidden: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
    pub assignor: Option<&'a str>,
    pub owned: Option<Partitions>,
}

impl ConsumerGroup {
    pub(crate) fn heartbeat(&mut self, heartbeat: Heartbeat<'_>, now: Now) -> Result<Heard, Refusal> {
        let (id, epoch) = (heartbeat.member_id, heartbeat.epoch);
        if epoch < 0 {
            self.check_member(id, heartbeat.instance_id)?;
            if epoch == AWAY {
                self.hold_place(id, now)
            } else {
                self.remove([(id.to_owned(), "left")].into())
            }
            return Ok(Heard::left(epoch));
        }
        let (settings, image) = (self.settings(), self.cluster.image());
        self.check_room(id, &settings)?;
        if epoch > 0 {
            self.check_member(id, heartbeat.instance_id)?;
            self.check_epoch(id, epoch, heartbeat.owned.as_ref())?;
        } else if let Some(instance_id) = heartbeat.instance_id {
            self.check_released(id, instance_id)?;
            self.succeed_static_member(id, instance_id);
        }
        let before = self.latest.assignment(id).assigned.clone();
        let member = updated(self.latest.members.get(id).cloned().unwrap_or_default(), &heartbeat);
        let has_resubscribed = self.put_member(id, member, &image)?;
        self.renew_session(id, now);
        self.update_target(&settings, &image, now);
        if self.reconcile(id, has_resubscribed, heartbeat.owned.as_ref(), &image) {
            self.time_revocation(id, now);
        }

        let assignment = self.latest.assignment(id);
        // A client sends every field after an error, when it may have missed an answer.
        let is_full = heartbeat.rebalance_timeout_ms.is_some()
            && (heartbeat.topics.is_some() || heartbeat.regex.is_some())
            && heartbeat.owned.is_some();
        let is_news = epoch == 0 || is_full || before != assignment.assigned;
        let assigned = is_news.then(|| assignment.assigned.keys().copied().collect());
        let heard = Heard { epoch: assignment.epoch, interval: settings.consumer.heartbeat_interval, assigned };
        self.resolve_regexes(&settings, &image, heartbeat.is_hidden, now);
        Ok(heard)
    }

    pub(super) fn check_member(&self, id: &str, instance_id: Option<&str>) -> Result<&Member, Refusal> {
        let unknown = |message| Refusal(ResponseError::UnknownMemberId, message);
        if let Some(instance_id) = instance_id {
            let holder = self.latest.static_member(instance_id);
            let holder = holder.ok_or_else(|| unknown(format!("Instance id {instance_id} is unknown.")))?;
            if holder != id {
                let message =
                    format!("Static member {id} with instance id {instance_id} was fenced by member {holder}.");
                return Err(Refusal(ResponseError::FencedInstanceId, message));
            }
        }
        self.member(id)
    }

    /// Unlike in a classic group, the newcomer loses. Only a classic member, which cannot step aside, is replaced.
    fn check_released(&self, id: &str, instance_id: &str) -> Result<(), Refusal> {
        let holds_on =
            |it: &&String| self.latest.assignment(it).epoch != AWAY && self.latest.members[*it].classic.is_none();
        let Some(holder) = self.latest.static_member(instance_id).filter(holds_on) else { return Ok(()) };
        let message = format!(
            "Static member {id} with instance id {instance_id} cannot join the group because the instance id is owned \
             by {holder} member."
        );
        Err(Refusal(ResponseError::UnreleasedInstanceId, message))
    }

    /// Gives `id` all that the member with this instance id has, if there is one.
    pub(super) fn succeed_static_member(&mut self, id: &str, instance_id: &str) {
        let Some(old) = self.latest.static_member(instance_id).cloned() else { return };
        let (member, target) = (self.latest.members[&old].clone(), self.latest.target(&old).clone());
        let assignment = Assignment { epoch: 0, previous_epoch: 0, ..self.latest.assignment(&old).clone() };
        self.delete_member(&old);
        if self.latest.members.contains_key(id) {
            self.raise_epoch(
                format!("{} took the place of {}", id.escape_debug(), old.escape_debug()),
                &self.cluster.image(),
            );
        }
        self.put(Change::Member(id.to_owned(), Some(member)));
        self.put(Change::Target(id.to_owned(), Some(target)));
        self.put(Change::Assignment(id.to_owned(), Some(assignment)));
        self.drop_unused_regexes();
    }

    fn hold_place(&mut self, id: &str, now: Now) {
        let mut assignment = Assignment { epoch: AWAY, ..self.latest.assignment(id).clone() };
        assignment.revoking.clear();
        // Its successor begins at epoch 0.
        assignment.assigned.values_mut().for_each(|epoch| *epoch = 0);
        self.put(Change::Assignment(id.to_owned(), Some(assignment)));
        self.set_duty(id, None, now);
    }

    /// Stores a member, and raises the group's epoch if need be. Returns whether its subscription has changed.
    pub(super) fn put_member(&mut self, id: &str, member: Member, image: &Image) -> Result<bool, Refusal> {
        let old = self.latest.members.get(id);
        let what = if old.is_some() { "changed its subscription" } else { "joined" };
        let has_new_topics = member.topics != old.map_or(&[][..], |it| &it.topics);
        let has_new_regex = member.regex != old.map_or("", |it| &it.regex);
        if has_new_regex {
            regex::check(&member.regex, image)?;
        }
        // A regex that nobody has used raises the epoch when it is resolved, but only if it matches something.
        let drops_topics =
            old.and_then(|it| self.latest.details.get(&it.regex)).is_some_and(|it| !it.topics.is_empty());
        let is_resolved = member.regex.is_empty() || self.latest.details.contains_key(&member.regex);
        self.put(Change::Member(id.to_owned(), Some(member)));
        if has_new_regex {
            self.drop_unused_regexes();
        }
        if has_new_topics || has_new_regex && (is_resolved || drops_topics) || self.latest.epoch.is_none() {
            self.raise_epoch(format!("{} {what}", id.escape_debug()), image);
        }
        self.raise_epoch_if_topics_changed(image);
        Ok(has_new_topics || has_new_regex)
    }

    /// Moves a member a step towards its target. Returns whether anything has changed.
    pub(super) fn reconcile(
        &mut self,
        id: &str,
        has_resubscribed: bool,
        owned: Option<&Partitions>,
        image: &Image,
    ) -> bool {
        let (stored, current) = (&self.latest, self.latest.assignment(id));
        if !has_resubscribed && current.has_reached(stored.target_epoch()) {
            return false;
        }
        let topics = stored.topic_ids_of(&stored.members[id], image);
        let reconciliation = Reconciliation {
            current,
            target_epoch: stored.target_epoch(),
            target: stored.target(id),
            is_wanted: &|(topic, _)| topics.contains(topic),
            has_resubscribed,
            owned,
        };
        let next = reconciliation.next(|| stored.withheld_from(id));
        let has_changed = next != *current;
        self.put(Change::Assignment(id.to_owned(), Some(next)));
        has_changed
    }
}

fn updated(old: Member, heartbeat: &Heartbeat<'_>) -> Member {
    let text = |given: Option<&str>, old: Option<String>| given.map(str::to_owned).or(old);
    Member {
        instance_id: text(heartbeat.instance_id, old.instance_id),
        rack_id: text(heartbeat.rack_id, old.rack_id),
        client_id: heartbeat.client_id.to_owned(),
        client_host: heartbeat.client_host.to_owned(),
        topics: heartbeat.topics.clone().map_or(old.topics, sorted),
        regex: heartbeat.regex.map_or(old.regex, str::to_owned),
        rebalance_timeout_ms: heartbeat.rebalance_timeout_ms.unwrap_or(old.rebalance_timeout_ms),
        assignor: text(heartbeat.assignor, old.assignor),
        classic: None,
    }
}
