//! `check`: gathering the evidence for the checker, and having the replicas compared.

mod compare;
mod hanging;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::join_all;
use tercet_api::{CheckRequest, Checked, Error, NodeState, Serve};
use tercet_checker::audit::{Audit, Evidence, Histories, Journals, Subject};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::audit::{ForgetRequest, HistoriesRequest, Journal};
use tercet_proto::node::NodeId;

use super::Cluster;
use super::catch_up::ReachableBrokers;
use super::survey::Survey;

/// Short, since a follower that is behind can still be compared as far as it goes.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(2);
/// How long to try again while a change is under way: enough for a failover, at Kafka's timing too.
const SETTLE_LIMIT: Duration = Duration::from_secs(15);
const SETTLE_PAUSE: Duration = Duration::from_millis(250);

impl Serve<CheckRequest> for Cluster {
    async fn serve(&self, request: CheckRequest) -> Result<Checked, Error> {
        // It finds the brokers that have joined, whose journals must be read too.
        let survey = self.survey().await;
        let mut expected_down = BTreeSet::new();
        for target in &request.expect_down {
            for node in self.resolve(target.trim()).await? {
                // `check` needs no controller, so one that is down is in nobody's way.
                if let NodeId::Broker(broker) = node {
                    expected_down.insert(broker);
                }
            }
        }
        if request.forget {
            self.forget_writes(&survey).await?;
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
}

impl Cluster {
    async fn forget_writes(&self, survey: &Survey) -> Result<(), Error> {
        let brokers = Vec::from_iter(self.layout().brokers.keys().copied().map(NodeId::Broker));
        if let Some(&away) = brokers.iter().find(|&&broker| survey.state(broker) != NodeState::Running) {
            let state = survey.state(away);
            return Err(Error::failed(format!("nothing was forgotten, since {away} is {state}; run `heal` first")));
        }
        for broker in brokers {
            let answer = self.ask(broker, &ForgetRequest {}).await;
            if let Some(error) = answer.map_or_else(|error| Some(error.to_string()), |it| it.error) {
                return Err(Error::failed(format!("{broker} did not forget its writes: {error}")));
            }
        }
        for (broker, dir) in self.journals_of_removed_brokers() {
            let read = Journal::read(&*self.disk(broker), &dir);
            let journal = read.map_err(|error| Error::failed(format!("cannot read {}: {error}", dir.display())))?;
            self.store()?.replace_journal(broker, &journal.without_writes())?;
        }
        Ok(())
    }

    fn journals_of_removed_brokers(&self) -> Vec<(BrokerId, PathBuf)> {
        let layout = self.layout();
        let removed = layout.removed.iter().filter(|id| !layout.brokers.contains_key(id));
        removed.map(|&id| (id, layout.notes_of(NodeId::Broker(id)))).collect()
    }

    /// Also returns whether something is unjudged that another try could not judge either.
    async fn check_once(&self, expected_down: &BTreeSet<BrokerId>) -> (Checked, bool) {
        // Before all else, so that whatever these acknowledge had been written by the time that it is looked for.
        let mut journals = self.read_journals().await;
        let survey = self.survey().await;
        let reachable = ReachableBrokers::of(&survey, self.layout().brokers.keys().copied());
        self.catch_up(&survey, &reachable, None, CATCH_UP_LIMIT).await;
        let (histories, without_journal) = self.histories(&reachable.brokers).await;
        without_journal.into_iter().for_each(|broker| journals.add_unwritten(broker));
        // Whatever was removed before the histories were taken has been noted by now.
        journals.update_removals(self.read_journals().await);

        let mut audit = Audit::new(Evidence {
            image: survey.image.clone(),
            brokers: self.layout().brokers.keys().map(|&id| (id, survey.state(NodeId::Broker(id)))).collect(),
            has_active_controller: survey.active_controller().is_some(),
            histories,
            journals,
            journals_may_be_shared: self.layout().attached,
            expected_down: expected_down.clone(),
        });
        let mut open = Vec::new();
        for (topic, number, state) in survey.image.partitions() {
            let compacted = self.topic_settings(&survey, topic).is_some_and(|it| it.cleanup_policy.compact);
            let name = TopicPartition::new(&topic.name, number);
            let subject = Subject { id: (topic.id, number), name, state, compacted };
            if let Some(leader) = audit.find_losses(&subject) {
                self.compare_replicas(&mut audit, &subject, leader).await;
                open.extend(hanging::open_in(&audit, &subject, leader));
            }
        }
        self.find_hanging(&mut audit, &survey, open).await;
        audit.finish(|| self.recent_events(usize::MAX))
    }

    async fn read_journals(&self) -> Journals {
        let cluster = self.clone();
        let read = move || {
            let (mut journals, layout) = (Journals::default(), cluster.layout());
            let of_members = layout.brokers.iter().filter_map(|(&id, config)| Some((id, config.journal.clone()?)));
            for (broker, dir) in of_members.chain(cluster.journals_of_removed_brokers()) {
                journals.add(broker, &dir, Journal::read(&*cluster.disk(broker), &dir));
            }
            journals
        };
        self.host().unblock(read).await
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
