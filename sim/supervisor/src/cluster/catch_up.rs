//! Letting followers learn the high watermark.
//!
//! A replica cleans nothing above its own high watermark, and a follower hears of the leader's one
//! fetch late. A command typed straight after a write would otherwise leave the replicas unequal.

use std::time::Duration;

use tercet_api::{NodeState, Skipped};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_proto::metadata::Partition;
use tercet_proto::node::{NodeId, ReplicaView};

use super::Cluster;
use super::replicas::Views;
use super::survey::Survey;
use crate::backoff::Backoff;

pub(super) const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);

/// The brokers that can be asked about some replicas, and those that cannot.
pub(super) struct ReachableBrokers {
    pub brokers: Vec<BrokerId>,
    pub skipped: Vec<Skipped>,
}

pub(super) struct CaughtUp {
    pub views: Views,
    /// The replicas that were still behind when time ran out.
    pub behind: Vec<(BrokerId, TopicPartition)>,
}

impl ReachableBrokers {
    pub(super) fn of(survey: &Survey, brokers: impl IntoIterator<Item = BrokerId>) -> Self {
        let mut reachable = Self { brokers: Vec::new(), skipped: Vec::new() };
        for broker in std::collections::BTreeSet::from_iter(brokers) {
            match survey.state(NodeId::Broker(broker)) {
                NodeState::Running => reachable.brokers.push(broker),
                state => reachable.skipped.push(Skipped { broker, reason: format!("broker-{broker} is {state}") }),
            }
        }
        reachable
    }
}

impl Cluster {
    /// So that a picture of the replicas shows no difference that is about to pass.
    pub async fn let_followers_learn(&self, topic: &str) {
        let survey = self.survey().await;
        let reachable = ReachableBrokers::of(&survey, self.layout().brokers.keys().copied());
        self.catch_up(&survey, &reachable, Some(topic), CATCH_UP_LIMIT).await;
    }

    /// Waits, for `limit` at most, until each of the fetching replicas of these brokers has all that is
    /// committed or about to be. The goals are fixed at the start, so that steady writes cannot prolong this.
    pub(super) async fn catch_up(
        &self,
        survey: &Survey,
        reachable: &ReachableBrokers,
        topic: Option<&str>,
        limit: Duration,
    ) -> CaughtUp {
        let deadline = self.host().now() + limit;
        let mut views = self.replica_views(&reachable.brokers, topic).await;
        let mut goals = Vec::new();
        for (of, number, partition) in survey.image.partitions() {
            if topic.is_some_and(|topic| topic != of.name) {
                continue;
            }
            let name = TopicPartition::new(&of.name, number);
            let view = |broker| views.get(&(broker, name.clone()));
            let Some(leader) = partition.leader.and_then(view).filter(|view| view.failure.is_none()) else { continue };
            let keeps_up = |&broker: &BrokerId| {
                reachable.brokers.contains(&broker)
                    && view(broker).is_none_or(|view| view.failure.is_none())
                    && (partition.leader == Some(broker) || !self.is_stalled(broker, &name))
            };
            let goal = goal(partition, leader, self.min_isr(survey, of, partition), keeps_up);
            goals.extend(partition.replicas.iter().copied().filter(keeps_up).map(|b| ((b, name.clone()), goal)));
        }

        let mut backoff = Backoff::new();
        loop {
            goals.retain(|(replica, goal)| views.get(replica).is_none_or(|view| view.high_watermark < *goal));
            if goals.is_empty() || self.host().now() >= deadline {
                return CaughtUp { views, behind: goals.into_iter().map(|(replica, _)| replica).collect() };
            }
            self.host().sleep(backoff.next()).await;
            views = self.replica_views(&reachable.brokers, topic).await;
        }
    }
}

/// The high watermark that a partition will reach with no further write and no change of its ISR.
fn goal(partition: &Partition, leader: &ReplicaView, min_isr: usize, keeps_up: impl Fn(&BrokerId) -> bool) -> Offset {
    let advances = partition.isr.len() >= min_isr && partition.isr.iter().all(keeps_up);
    if advances { leader.log_end } else { leader.high_watermark }
}
