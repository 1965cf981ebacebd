//! Gathering each broker's reasons for the state of its logs, and adding what only the supervisor knows.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use tercet_api::{Error, Explanation, NodeState, PartitionExplanation, Question, ReplicaReasons, Serve, Skipped};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::logs::WhyRequest;
use tercet_proto::metadata::{Partition, Topic};
use tercet_proto::node::NodeId;

use super::Cluster;
use super::catch_up::ReachableBrokers;
use super::status::partition_status;
use super::survey::{Seen, Survey};

/// Short, since a follower that is really behind is part of the answer.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(1);

impl Serve<Question> for Cluster {
    async fn serve(&self, Question { target, set }: Question) -> Result<Explanation, Error> {
        if let Some(group) = target.strip_prefix("group:") {
            if !set.is_empty() {
                return Err(Error::invalid("only a topic's settings can be supposed; name a topic, or leave them out"));
            }
            return Ok(Explanation { group: self.explain_group(group).await?, ..Explanation::default() });
        }
        let survey = self.survey().await;
        let (topic, only) = subject(&survey, &target)?;
        let partitions = || topic.numbered().filter(|(number, _)| only.is_none_or(|only| only == *number));
        let reachable =
            ReachableBrokers::of(&survey, partitions().flat_map(|(_, partition)| partition.replicas.clone()));
        if !tercet_host::is_observing() {
            self.catch_up(&survey, &reachable, Some(&topic.name), CATCH_UP_LIMIT).await;
        }

        let request = WhyRequest { topic: topic.name.clone(), partition: only, with: set };
        let answers =
            join_all(reachable.brokers.iter().map(|&broker| self.ask(NodeId::Broker(broker), &request))).await;
        let mut skipped = reachable.skipped;
        let mut gathered: BTreeMap<i32, Vec<ReplicaReasons>> = BTreeMap::new();
        for (broker, answer) in reachable.brokers.into_iter().zip(answers) {
            match answer {
                Ok(all) => {
                    for reasons in all.map_err(Error::invalid)? {
                        gathered
                            .entry(reasons.partition.partition)
                            .or_default()
                            .push(ReplicaReasons { broker, reasons });
                    }
                }
                Err(error) => {
                    skipped.push(Skipped { broker, reason: format!("broker-{broker} did not answer: {error}") })
                }
            }
        }

        let mut transactions = self.explain_transactions(&survey, topic, only).await;

        let explain = |(number, partition): (i32, &Partition)| {
            let name = TopicPartition::new(&topic.name, number);
            let mut reasons = gathered.remove(&number).unwrap_or_default();
            reasons.sort_by_key(|replica| partition.leader != Some(replica.broker));
            let faults = partition.replicas.iter().filter_map(|&broker| {
                let absent = skipped.iter().find(|skipped| skipped.broker == broker);
                match absent {
                    Some(skipped) => Some(absence(&survey, skipped, partition)),
                    None => self.stall_of(broker, &name, partition),
                }
            });
            PartitionExplanation {
                status: partition_status(&topic.name, number, partition),
                faults: faults.collect(),
                transactions: transactions.remove(&number).unwrap_or_default(),
                reasons,
            }
        };
        let partitions = partitions().map(explain).collect();
        Ok(Explanation { topic: request.topic, group: Vec::new(), set: request.with, partitions, skipped })
    }
}

impl Cluster {
    fn stall_of(&self, broker: BrokerId, name: &TopicPartition, partition: &Partition) -> Option<String> {
        let id = self.0.state.read(|state| state.faults.stalling(broker, name).map(|fault| fault.id))?;
        let effect = if partition.leader == Some(broker) {
            "which has no effect while it leads"
        } else if partition.isr.contains(&broker) {
            "so it fetches nothing, and while it is in the ISR the high watermark cannot pass its log end"
        } else {
            "so it fetches nothing, and cleans only below the last high watermark that it heard of"
        };
        Some(format!("broker-{broker} is stalled, {effect}. `tercet heal {id}` lifts the stall."))
    }
}

/// A topic may itself be named like a partition, and then it is the topic that is meant.
fn subject<'a>(survey: &'a Survey, target: &str) -> Result<(&'a Topic, Option<i32>), Error> {
    let known = |topic: &str| survey.image.topics.contains_key(topic);
    match target.parse::<TopicPartition>() {
        Ok(name) if !known(target) && known(&name.topic) => {
            survey.partition(&name)?;
            Ok((survey.topic(&name.topic)?, Some(name.partition)))
        }
        _ => Ok((survey.topic(target)?, None)),
    }
}

fn absence(survey: &Survey, Skipped { broker, reason }: &Skipped, partition: &Partition) -> String {
    let node = NodeId::Broker(*broker);
    let mut text = match survey.nodes.get(&node) {
        Some(Seen::Down(Some(exit))) => format!("{reason} ({exit}), so its copy is left out."),
        _ => format!("{reason}, so its copy is left out."),
    };
    if partition.leader.is_some_and(|leader| leader != *broker) && partition.isr.contains(broker) {
        text += " Until it leaves the ISR, the high watermark cannot pass its log end.";
    }
    if survey.state(node) == NodeState::Down {
        text += &format!(" Nothing in its files changes until `tercet start {broker}`.");
    }
    text
}
