//! `check`: judging what the brokers' journals acknowledge against their replicas' histories.

mod journals;
mod lineage;
mod losses;
pub(crate) mod report;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use journals::Journals;
use tercet_api::{BrokenTransaction, Checked, Divergence, Loss, NodeState, NumberedEvent, Unjudged};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_proto::audit::{History, PartitionId};
use tercet_proto::metadata::{Image, Partition, is_internal_topic};
pub use transactions::{Coordinators, Prospect};

use crate::kept::Kept;

const LOSSES_LISTED_MAX: usize = 1000;

pub type Histories = BTreeMap<(PartitionId, BrokerId), History>;

/// One look at a cluster.
pub struct Evidence {
    pub image: Arc<Image>,
    pub brokers: BTreeMap<BrokerId, NodeState>,
    pub has_active_controller: bool,
    pub histories: Histories,
    pub journals: Journals,
    /// Brokers that are started by hand may share their journals with an earlier cluster.
    pub journals_may_be_shared: bool,
    pub expected_down: BTreeSet<BrokerId>,
}

/// What has been found in the evidence so far.
pub struct Audit {
    evidence: Evidence,
    checked: Checked,
    /// Something is unjudged, and waiting will not change that.
    is_blocked: bool,
}

/// One partition, as it is checked.
pub struct Subject<'a> {
    pub id: PartitionId,
    pub name: TopicPartition,
    pub state: &'a Partition,
    pub compacted: bool,
}

impl Audit {
    pub fn new(evidence: Evidence) -> Self {
        Self { evidence, checked: Checked::default(), is_blocked: false }
    }

    /// Also returns whether something is unjudged that another try could not judge either.
    /// `events` is called only if there is a loss to explain.
    pub fn finish(mut self, events: impl FnOnce() -> Vec<NumberedEvent>) -> (Checked, bool) {
        self.find_vanished();
        let advice = self.advice();
        let Self { mut checked, is_blocked, evidence: Evidence { journals, .. } } = self;
        checked.lost_records = checked.lost.iter().map(|loss| loss.records).sum();
        checked.lost.truncate(LOSSES_LISTED_MAX);
        if !checked.lost.is_empty() {
            let events = events();
            let by_elections = checked.lost.iter_mut().filter(|it| !it.topic_vanished && !it.segment_missing);
            by_elections.for_each(|loss| losses::explain(loss, &events));
        }
        checked.incomplete_journals = journals.incomplete.keys().copied().collect();
        let is_sound = checked.lost.is_empty() && checked.diverged.is_empty() && checked.broken_transactions.is_empty();
        checked.ok = is_sound && journals.incomplete.is_empty() && checked.unjudged.iter().all(|it| it.expected);
        checked.complete = journals.incomplete.is_empty() && checked.unjudged.is_empty();
        checked.text = report::text(&checked, &journals.incomplete) + &advice;
        if journals.is_damaged || checked.lost.iter().any(|loss| loss.topic_vanished) {
            checked.text += report::START_AFRESH;
        }
        (checked, is_blocked)
    }

    pub fn history(&self, partition: PartitionId, broker: BrokerId) -> Option<&History> {
        self.evidence.histories.get(&(partition, broker))
    }

    pub fn histories(&self) -> &Histories {
        &self.evidence.histories
    }

    pub fn diverged(&mut self, divergence: Divergence) {
        self.checked.diverged.push(divergence);
    }

    pub fn broken(&mut self, transaction: BrokenTransaction) {
        self.checked.broken_transactions.push(transaction);
    }

    /// Where a client wrote a marker into a transaction that its coordinator still had open.
    pub fn markers_by_hand(&self, partition: PartitionId) -> Vec<Offset> {
        let all = self.evidence.journals.markers_by_hand.iter();
        all.filter(|(id, _)| *id == partition).map(|&(_, offset)| offset).collect()
    }

    /// The furthest that any broker has compacted it. A replica forgets that once the topic's policy changes.
    pub fn cleaned_to(&self, partition: PartitionId) -> Option<Offset> {
        self.evidence.journals.cleaned_to.get(&partition).copied()
    }

    /// Says that what is unjudged will stay so, however long the caller waits.
    pub fn block(&mut self) {
        self.is_blocked = true;
    }

    /// Returns the leader, if it could be asked.
    pub fn find_losses(&mut self, subject: &Subject<'_>) -> Option<BrokerId> {
        let mut noted = self.evidence.journals.partitions.remove(&subject.id).unwrap_or_default();
        let Subject { id, name, state, .. } = subject;
        let led = state.leader.and_then(|leader| Some((leader, self.history(*id, leader)?)));
        let Some((leader, history)) = led else {
            let may_lead = || state.isr.iter().chain(&state.elr).copied();
            self.is_blocked |= may_lead().all(|broker| self.is_away(broker));
            let reason =
                state.leader.map_or("there is no leader".to_owned(), |it| format!("the leader {}", self.absence(it)));
            self.cannot_judge(name, reason);
            return None;
        };
        if noted.acks.iter().any(|(_, ack)| ack.leader_epoch > state.leader_epoch) {
            self.cannot_judge(name, "the leader is changing".to_owned());
            return None;
        }
        let replicas = Vec::from_iter(state.replicas.iter().filter_map(|&broker| self.history(*id, broker)));
        let may_be_compacted = subject.compacted
            || self.cleaned_to(*id).is_some()
            || replicas.iter().any(|replica| replica.cleaned_to.is_some());
        let lineage = lineage::trace(history, &replicas, &noted, may_be_compacted);
        // A removal may have been among the entries that a journal lacks.
        let missing = if self.evidence.journals.incomplete.is_empty() {
            lineage::missing(history, &noted, &lineage)
        } else {
            Vec::new()
        };
        for epoch in &lineage.unknown {
            self.is_blocked = true;
            self.cannot_judge(
                name,
                format!("after compaction, the log does not show whether leader epoch {epoch} was kept"),
            );
        }
        noted.acks.retain(|(_, ack)| !lineage.unknown.contains(&ack.leader_epoch));
        self.count(name, losses::find(name, noted.acks, &Kept { by_writer: lineage.kept, missing }));
        Some(leader)
    }

    /// Judges the partitions that the journals have and the metadata has not.
    fn find_vanished(&mut self) {
        let image = self.evidence.image.clone();
        for ((topic, number), noted) in std::mem::take(&mut self.evidence.journals.partitions) {
            let named = self.evidence.journals.topics.get(&topic);
            let is_accounted_for = match named {
                Some(named) => image.cluster_id.is_some_and(|ours| ours != named.cluster_id),
                // Only version 1 leaves a topic unnamed, and deletions were not recorded then.
                None => self.evidence.journals_may_be_shared || !image.knows_all_deleted_topics(),
            };
            if is_accounted_for || image.deleted_topics.contains(&topic) || noted.acks.is_empty() {
                continue;
            }
            let name = TopicPartition::new(named.map_or_else(|| topic.to_string(), |it| it.name.clone()), number);
            if !self.evidence.has_active_controller {
                self.cannot_judge(&name, "no node has it in its metadata, and no controller is active".to_owned());
                continue;
            }
            let (sought, lost) = losses::find(&name, noted.acks, &Kept::nothing());
            self.count(&name, (sought, lost.into_iter().map(|loss| Loss { topic_vanished: true, ..loss }).collect()));
        }
    }

    /// Empty unless a broker that is away keeps something from being judged.
    fn advice(&self) -> String {
        let unjudged = &self.checked.unjudged;
        let replicas = |it: &Unjudged| self.evidence.image.partition(&it.partition).map(|state| state.replicas.clone());
        let concerned = unjudged.iter().filter_map(replicas).flatten();
        let away = BTreeSet::from_iter(concerned.filter(|&broker| self.is_away(broker)));
        if away.is_empty() || !self.is_blocked {
            return String::new();
        }
        report::advice(
            &away,
            self.evidence.journals.incomplete.is_empty() && unjudged.iter().all(|it| it.broker.is_some()),
        )
    }

    fn count(&mut self, name: &TopicPartition, (acknowledged, lost): (u64, Vec<Loss>)) {
        self.checked.partitions += 1;
        match is_internal_topic(&name.topic) {
            true => self.checked.acknowledged_internal += acknowledged,
            false => self.checked.acknowledged += acknowledged,
        }
        self.checked.lost.extend(lost);
    }

    pub fn cannot_judge(&mut self, name: &TopicPartition, reason: String) {
        self.checked.unjudged.push(Unjudged { partition: name.clone(), broker: None, reason, expected: false });
    }

    pub fn cannot_compare(&mut self, name: &TopicPartition, broker: BrokerId, reason: String) {
        let is_running = self.state(broker) == NodeState::Running;
        let expected = !is_running && self.evidence.expected_down.contains(&broker);
        self.is_blocked |= !expected && self.is_away(broker);
        self.checked.unjudged.push(Unjudged { partition: name.clone(), broker: Some(broker), reason, expected });
    }

    /// Whether it will stay so until somebody acts.
    fn is_away(&self, broker: BrokerId) -> bool {
        matches!(self.state(broker), NodeState::Down | NodeState::Paused)
    }

    fn state(&self, broker: BrokerId) -> NodeState {
        self.evidence.brokers.get(&broker).copied().unwrap_or(NodeState::Down)
    }

    pub fn absence(&self, broker: BrokerId) -> String {
        match self.state(broker) {
            NodeState::Running => format!("broker-{broker} does not answer for it"),
            state => format!("broker-{broker} is {state}"),
        }
    }
}
