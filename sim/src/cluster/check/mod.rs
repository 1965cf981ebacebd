//! `check`: looking for acknowledged records in each leader's log, and comparing the replicas with it.

mod lineage;
mod losses;
mod report;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use futures_util::future::join_all;
use tercet_ids::{BrokerId, Offset, TopicPartition, Uuid};
use tercet_proto::audit::{DigestRequest, HistoriesRequest, History, read_journal};
use tercet_proto::metadata::Partition;
use tercet_proto::node::NodeId;
use tercet_proto::rpc;

use super::Cluster;
use super::catch_up::Crew;
use super::survey::Survey;
use crate::control::{Checked, Divergence, NodeState, NumberedEvent, Unjudged};
use losses::Acked;

/// Short, since a follower that is behind can still be compared as far as it goes.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(2);
/// A digest reads the whole log.
const DIGEST_LIMIT: Duration = Duration::from_secs(120);
const LOSSES_LISTED_MAX: usize = 1000;

/// A partition by its topic's id, which a topic made again under the same name does not share.
type Key = (Uuid, i32);
type Histories = BTreeMap<(Key, BrokerId), History>;

/// One partition, as it is checked.
struct Subject<'a> {
    key: Key,
    name: TopicPartition,
    state: &'a Partition,
    compacted: bool,
    events: &'a [NumberedEvent],
}

impl Cluster {
    pub async fn check(&self) -> Checked {
        // Before all else, so that whatever these acknowledge had been written by the time that it is looked for.
        let cluster = self.clone();
        let (mut acks, incomplete_journals) = self.host().unblock(move || cluster.read_journals()).await;
        let survey = self.survey().await;
        let crew = Crew::of(&survey, self.layout().brokers.keys().copied());
        self.catch_up(&survey, &crew, None, CATCH_UP_LIMIT).await;
        let histories = self.histories(&crew.brokers).await;
        let events = self.recent_events(usize::MAX);

        let mut checked = Checked { incomplete_journals, ..Checked::default() };
        for (topic, number, state) in survey.image.partitions() {
            let compacted = self.topic_settings(&survey, topic).is_some_and(|topic| topic.cleanup_policy.compact);
            let subject = Subject {
                key: (topic.id, number),
                name: TopicPartition::new(&topic.name, number),
                state,
                compacted,
                events: &events,
            };
            let acks = acks.remove(&subject.key).unwrap_or_default();
            self.check_partition(&survey, &subject, acks, &histories, &mut checked).await;
        }
        checked.lost_records = checked.lost.iter().map(|loss| loss.records).sum();
        checked.lost.truncate(LOSSES_LISTED_MAX);
        if !checked.lost.is_empty() {
            let events = self.recent_events(usize::MAX);
            checked.lost.iter_mut().for_each(|loss| losses::explain(loss, &events));
        }
        checked.ok = checked.lost.is_empty() && checked.diverged.is_empty();
        checked.complete = checked.unjudged.is_empty() && checked.incomplete_journals.is_empty();
        Checked { text: report::text(&checked), ..checked }
    }

    async fn check_partition(
        &self,
        survey: &Survey,
        subject: &Subject<'_>,
        mut acks: Vec<Acked>,
        histories: &Histories,
        checked: &mut Checked,
    ) {
        let Subject { key, name, state, .. } = subject;
        let unjudged = |broker, reason| Unjudged { partition: name.clone(), broker, reason };
        let Some(leader) = state.leader else {
            return checked.unjudged.push(unjudged(None, "it has no leader".to_owned()));
        };
        let Some(history) = histories.get(&(*key, leader)) else {
            return checked.unjudged.push(unjudged(None, format!("its leader {}", absence(survey, leader))));
        };
        if acks.iter().any(|(_, ack)| ack.leader_epoch > state.leader_epoch) {
            return checked.unjudged.push(unjudged(None, "its leader is changing".to_owned()));
        }
        let replicas: Vec<&History> =
            state.replicas.iter().filter_map(|&broker| histories.get(&(*key, broker))).collect();
        let mut history = history.clone();
        if let Some(cleaned_to) = replicas.iter().filter_map(|replica| replica.cleaned_to).max() {
            let acked = lineage::lowest(acks.iter().map(|(_, ack)| (ack.leader_epoch, ack.base_offset)));
            let starts = lineage::lowest(losses::beginnings(name, subject.events).into_iter().chain(acked.clone()));
            history = lineage::restore(&history, &replicas, &starts);
            for (epoch, range) in lineage::doubts(&history, &acked, cleaned_to) {
                // A batch that is left there is of an earlier epoch, which proves the loss.
                if !self.holds_any(leader, name, &range).await {
                    acks.retain(|(_, ack)| ack.leader_epoch != epoch || ack.base_offset >= range.end);
                    let reason = format!(
                        "compaction has left no sign of whether what was written in leader epoch {epoch} was kept"
                    );
                    checked.unjudged.push(unjudged(None, reason));
                }
            }
        }
        let (acknowledged, lost) = losses::find(acks, &history);
        checked.partitions += 1;
        checked.acknowledged += acknowledged;
        checked.lost.extend(lost);

        for &follower in state.replicas.iter().filter(|&&broker| broker != leader) {
            let mut outcome = self.compare(survey, subject, [leader, follower], histories).await;
            // Retention, the cleaner or a truncation may have moved on since the histories were taken.
            if outcome != Ok(None) && histories.contains_key(&(*key, follower)) {
                outcome =
                    self.compare(survey, subject, [leader, follower], &self.histories(&[leader, follower]).await).await;
            }
            match outcome {
                Ok(divergence) => checked.diverged.extend(divergence),
                Err(reason) => checked.unjudged.push(unjudged(Some(follower), reason)),
            }
        }
    }

    /// The error says why the two cannot be compared.
    async fn compare(
        &self,
        survey: &Survey,
        subject: &Subject<'_>,
        [leader, broker]: [BrokerId; 2],
        histories: &Histories,
    ) -> Result<Option<Divergence>, String> {
        let history = |broker| histories.get(&(subject.key, broker)).ok_or_else(|| absence(survey, broker));
        let (ours, theirs) = (history(leader)?, history(broker)?);
        let (from, to) = (ours.log_start.max(theirs.log_start), ours.high_watermark.min(theirs.high_watermark));
        let cleaned_to = ours.cleaned_to.max(theirs.cleaned_to);
        if from >= to {
            return Ok(None);
        }
        if cleaned_to.is_some_and(|cleaned_to| cleaned_to > to) {
            return Err(format!("broker-{broker} or its leader has been compacted beyond the other's high watermark"));
        }
        let latest_only = subject.compacted || cleaned_to.is_some();
        let request = DigestRequest { partition: subject.name.clone(), from, to, latest_only };
        let (ours, theirs) = tokio::join!(biased; self.digest(leader, &request), self.digest(broker, &request));
        Ok((ours? != theirs?).then_some(Divergence { partition: request.partition, broker, leader, from, to }))
    }

    /// Whether a replica still has a batch in `range`. False too if it does not say.
    async fn holds_any(&self, broker: BrokerId, name: &TopicPartition, range: &Range<Offset>) -> bool {
        let up_to = |to| DigestRequest { partition: name.clone(), from: range.start, to, latest_only: false };
        let (of_none, of_all) =
            (self.digest(broker, &up_to(range.start)).await, self.digest(broker, &up_to(range.end)).await);
        matches!((of_none, of_all), (Ok(none), Ok(all)) if none != all)
    }

    async fn digest(&self, broker: BrokerId, request: &DigestRequest) -> Result<u64, String> {
        let answer =
            rpc::call(self.host(), self.layout().rpc_address(NodeId::Broker(broker)), request, DIGEST_LIMIT).await;
        answer
            .map_err(|error| error.to_string())
            .flatten()
            .map_err(|why| format!("broker-{broker} gave no digest: {why}"))
    }

    async fn histories(&self, brokers: &[BrokerId]) -> Histories {
        let asked = brokers.iter().map(|&broker| async move {
            let histories = self.ask(NodeId::Broker(broker), &HistoriesRequest {}).await.unwrap_or_default();
            histories
                .into_iter()
                .map(move |history| (((history.topic_id, history.partition.partition), broker), history))
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Every broker's acknowledgements, and the brokers of which some are missing.
    fn read_journals(&self) -> (BTreeMap<Key, Vec<Acked>>, Vec<BrokerId>) {
        let (mut acks, mut incomplete) = (BTreeMap::<Key, Vec<Acked>>::new(), Vec::new());
        for (&broker, config) in &self.layout().brokers {
            let journal = config.journal.as_ref().and_then(|dir| read_journal(&*self.disk(broker), dir).ok());
            incomplete.extend(journal.as_ref().is_none_or(|journal| journal.incomplete).then_some(broker));
            for ack in journal.unwrap_or_default().acks {
                acks.entry((ack.topic_id, ack.partition)).or_default().push((broker, ack));
            }
        }
        (acks, incomplete)
    }
}

fn absence(survey: &Survey, broker: BrokerId) -> String {
    match survey.state(NodeId::Broker(broker)) {
        NodeState::Running => format!("broker-{broker} does not answer for it"),
        state => format!("broker-{broker} is {state}"),
    }
}
