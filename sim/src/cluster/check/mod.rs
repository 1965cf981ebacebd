//! `check`: looking for acknowledged records in each leader's log, and comparing the replicas with it.

mod compare;
mod journals;
mod lineage;
mod losses;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use journals::{Journals, Noted};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::audit::{HistoriesRequest, History, PartitionId};
use tercet_proto::metadata::{Partition, is_internal_topic};
use tercet_proto::node::NodeId;

use super::Cluster;
use super::catch_up::Crew;
use super::survey::Survey;
use crate::control::{CheckRequest, Checked, Error, Loss, NodeState, Unjudged};

/// Short, since a follower that is behind can still be compared as far as it goes.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(2);
/// How long to try again while a change is under way: enough for a failover, at Kafka's timing too.
const SETTLE_LIMIT: Duration = Duration::from_secs(15);
const SETTLE_PAUSE: Duration = Duration::from_millis(250);
const LOSSES_LISTED_MAX: usize = 1000;

type Histories = BTreeMap<(PartitionId, BrokerId), History>;

/// One look at the cluster, and what has been found in it so far.
struct Round<'a> {
    survey: Survey,
    histories: Histories,
    expected_down: &'a BTreeSet<BrokerId>,
    are_journals_whole: bool,
    checked: Checked,
    /// Something is unjudged, and waiting will not change that.
    is_blocked: bool,
}

/// One partition, as it is checked.
struct Subject<'a> {
    id: PartitionId,
    name: TopicPartition,
    state: &'a Partition,
    compacted: bool,
}

impl Cluster {
    pub async fn check(&self, request: CheckRequest) -> Result<Checked, Error> {
        // It finds the brokers that have joined, whose journals must be read too.
        self.survey().await;
        let mut expected_down = BTreeSet::new();
        for target in &request.expect_down {
            for node in self.resolve(target.trim()).await? {
                // `check` needs no controller, so one that is down is in nobody's way.
                if let NodeId::Broker(broker) = node {
                    expected_down.insert(broker);
                }
            }
        }
        let deadline = self.host().now() + SETTLE_LIMIT;
        loop {
            let (checked, is_blocked) = self.check_once(&expected_down).await;
            if is_blocked || checked.unjudged.iter().all(|it| it.expected) || self.host().now() >= deadline {
                return Ok(checked);
            }
            self.host().sleep(SETTLE_PAUSE).await;
        }
    }

    /// Also returns whether something is unjudged that another try could not judge either.
    async fn check_once(&self, expected_down: &BTreeSet<BrokerId>) -> (Checked, bool) {
        // Before all else, so that whatever these acknowledge had been written by the time that it is looked for.
        let cluster = self.clone();
        let mut journals = self.host().unblock(move || cluster.read_journals()).await;
        let survey = self.survey().await;
        let crew = Crew::of(&survey, self.layout().brokers.keys().copied());
        self.catch_up(&survey, &crew, None, CATCH_UP_LIMIT).await;
        let (histories, without_journal) = self.histories(&crew.brokers).await;
        for broker in without_journal {
            journals.incomplete.entry(broker).or_insert_with(|| "The broker cannot write it; its log says why.".into());
        }

        // Whatever was removed before the histories were taken has been noted by now.
        let cluster = self.clone();
        journals.update_removals(self.host().unblock(move || cluster.read_journals()).await);

        let image = survey.image.clone();
        let are_journals_whole = journals.incomplete.is_empty();
        let mut round = Round {
            survey,
            histories,
            expected_down,
            are_journals_whole,
            checked: Checked::default(),
            is_blocked: false,
        };
        for (topic, number, state) in image.partitions() {
            let compacted = self.topic_settings(&round.survey, topic).is_some_and(|it| it.cleanup_policy.compact);
            let name = TopicPartition::new(&topic.name, number);
            let subject = Subject { id: (topic.id, number), name, state, compacted };
            let noted = journals.partitions.remove(&subject.id).unwrap_or_default();
            if let Some(leader) = round.find_losses(&subject, noted) {
                self.compare_replicas(&mut round, &subject, leader).await;
            }
        }
        round.find_vanished(&mut journals, self.layout().foreign);

        let advice = round.advice();
        let Round { mut checked, is_blocked, .. } = round;
        checked.lost_records = checked.lost.iter().map(|loss| loss.records).sum();
        checked.lost.truncate(LOSSES_LISTED_MAX);
        if !checked.lost.is_empty() {
            let events = self.recent_events(usize::MAX);
            checked
                .lost
                .iter_mut()
                .filter(|it| !it.topic_vanished && !it.segment_missing)
                .for_each(|loss| losses::explain(loss, &events));
        }
        checked.incomplete_journals = journals.incomplete.keys().copied().collect();
        let is_sound = checked.lost.is_empty() && checked.diverged.is_empty();
        checked.ok = is_sound && journals.incomplete.is_empty() && checked.unjudged.iter().all(|it| it.expected);
        checked.complete = journals.incomplete.is_empty() && checked.unjudged.is_empty();
        checked.text = report::text(&checked, &journals.incomplete) + &advice;
        if journals.is_damaged || checked.lost.iter().any(|loss| loss.topic_vanished) {
            checked.text += report::START_AFRESH;
        }
        (checked, is_blocked)
    }

    /// Also returns the brokers that say that they do not write their journals.
    async fn histories(&self, brokers: &[BrokerId]) -> (Histories, Vec<BrokerId>) {
        let asked = brokers.iter().map(|&broker| self.ask(NodeId::Broker(broker), &HistoriesRequest {}));
        let (mut histories, mut without_journal) = (Histories::new(), Vec::new());
        for (&broker, answer) in brokers.iter().zip(join_all(asked).await) {
            let Ok(answer) = answer else { continue };
            without_journal.extend((!answer.journal_is_written).then_some(broker));
            for history in answer.replicas {
                histories.insert(((history.topic_id, history.partition.partition), broker), history);
            }
        }
        (histories, without_journal)
    }
}

impl Round<'_> {
    /// Returns the leader, if it could be asked.
    fn find_losses(&mut self, subject: &Subject<'_>, mut noted: Noted) -> Option<BrokerId> {
        let Subject { id, name, state, .. } = subject;
        let led = state.leader.and_then(|leader| Some((leader, self.histories.get(&(*id, leader))?)));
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
        let replicas = Vec::from_iter(state.replicas.iter().filter_map(|&broker| self.histories.get(&(*id, broker))));
        let may_be_compacted = subject.compacted || replicas.iter().any(|replica| replica.cleaned_to.is_some());
        let lineage = lineage::trace(history, &replicas, &noted, may_be_compacted);
        // A removal may have been among the entries that a journal lacks.
        let missing = if self.are_journals_whole { lineage::missing(history, &noted) } else { Vec::new() };
        for epoch in &lineage.unknown {
            self.is_blocked = true;
            self.cannot_judge(name, format!("compaction has left no sign of whether leader epoch {epoch} was kept"));
        }
        noted.acks.retain(|(_, ack)| !lineage.unknown.contains(&ack.leader_epoch));
        self.count(name, losses::find(name, noted.acks, &lineage.kept, &missing));
        Some(leader)
    }

    /// Judges the partitions that the journals have and the metadata has not.
    fn find_vanished(&mut self, journals: &mut Journals, journals_may_be_shared: bool) {
        let image = self.survey.image.clone();
        for ((topic, number), noted) in std::mem::take(&mut journals.partitions) {
            let named = journals.topics.get(&topic);
            let is_accounted_for = match named {
                Some(named) => image.cluster_id.is_some_and(|ours| ours != named.cluster_id),
                // Only version 1 leaves a topic unnamed, and deletions were not recorded then.
                None => journals_may_be_shared || !image.knows_all_deleted_topics(),
            };
            if is_accounted_for || image.deleted_topics.contains(&topic) || noted.acks.is_empty() {
                continue;
            }
            let name = TopicPartition::new(named.map_or_else(|| topic.to_string(), |it| it.name.clone()), number);
            if self.survey.active_controller().is_none() {
                self.cannot_judge(&name, "no node has it in its metadata, and no controller is active".to_owned());
                continue;
            }
            let (sought, lost) = losses::find(&name, noted.acks, &BTreeMap::new(), &[]);
            self.count(&name, (sought, lost.into_iter().map(|loss| Loss { topic_vanished: true, ..loss }).collect()));
        }
    }

    /// Empty unless a broker that is away keeps something from being judged.
    fn advice(&self) -> String {
        let unjudged = &self.checked.unjudged;
        let replicas = |it: &Unjudged| self.survey.image.partition(&it.partition).map(|state| state.replicas.clone());
        let concerned = unjudged.iter().filter_map(replicas).flatten();
        let away = BTreeSet::from_iter(concerned.filter(|&broker| self.is_away(broker)));
        if away.is_empty() || !self.is_blocked {
            return String::new();
        }
        report::advice(&away, self.are_journals_whole && unjudged.iter().all(|it| it.broker.is_some()))
    }

    fn count(&mut self, name: &TopicPartition, (acknowledged, lost): (u64, Vec<Loss>)) {
        self.checked.partitions += 1;
        match is_internal_topic(&name.topic) {
            true => self.checked.acknowledged_internal += acknowledged,
            false => self.checked.acknowledged += acknowledged,
        }
        self.checked.lost.extend(lost);
    }

    fn cannot_judge(&mut self, name: &TopicPartition, reason: String) {
        self.checked.unjudged.push(Unjudged { partition: name.clone(), broker: None, reason, expected: false });
    }

    fn cannot_compare(&mut self, name: &TopicPartition, broker: BrokerId, reason: String) {
        let is_running = self.survey.state(NodeId::Broker(broker)) == NodeState::Running;
        let expected = !is_running && self.expected_down.contains(&broker);
        self.is_blocked |= !expected && self.is_away(broker);
        self.checked.unjudged.push(Unjudged { partition: name.clone(), broker: Some(broker), reason, expected });
    }

    /// Whether it will stay so until somebody acts.
    fn is_away(&self, broker: BrokerId) -> bool {
        matches!(self.survey.state(NodeId::Broker(broker)), NodeState::Down | NodeState::Paused)
    }

    fn absence(&self, broker: BrokerId) -> String {
        match self.survey.state(NodeId::Broker(broker)) {
            NodeState::Running => format!("broker-{broker} does not answer for it"),
            state => format!("broker-{broker} is {state}"),
        }
    }
}
