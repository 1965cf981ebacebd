//! Requests that go to each partition's leader.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::TopicName;
use parking_lot::Mutex;
use tercet_ids::{BrokerId, TopicPartition};

use super::{Client, topic_name};
use crate::Error;

pub(crate) type Outcomes<T> = BTreeMap<TopicPartition, Result<T, Error>>;

impl Client {
    /// Gives each leader its part of `wanted`, and asks again about what failed in a way that passes.
    /// Fails as a whole only if the cluster cannot be reached.
    pub(super) async fn ask_leaders<W: Clone, T, F: Future<Output = Result<Outcomes<T>, Error>>>(
        &self,
        wanted: BTreeMap<TopicPartition, W>,
        ask: impl Fn(BrokerId, BTreeMap<TopicPartition, W>) -> F,
    ) -> Result<Outcomes<T>, Error> {
        let settled = Mutex::new(Outcomes::new());
        // Returns the error if it is one to retry.
        let settle = |partition: TopicPartition, outcome: Result<T, Error>| match outcome {
            Err(error) if error.is_retriable() && !error.is(ResponseError::UnknownTopicOrPartition) => Some(error),
            outcome => settled.lock().insert(partition, outcome).and(None),
        };
        let ask_one = |(leader, part): (BrokerId, BTreeMap<TopicPartition, W>)| {
            let answer = ask(leader, part.clone());
            async move {
                let mut answer = answer.await;
                let unsettled = part.into_keys().filter_map(|partition| {
                    let outcome = match &mut answer {
                        Ok(outcomes) => outcomes.remove(&partition).unwrap_or_else(|| Err(Error::left_out(&partition))),
                        Err(error) => Err(error.clone()),
                    };
                    settle(partition, outcome)
                });
                unsettled.reduce(|first, _| first)
            }
        };
        let mut topics: Vec<&str> = wanted.keys().map(|partition| partition.topic.as_str()).collect();
        topics.dedup();
        let attempt = || async {
            let metadata = self.metadata(Some(&topics)).await?;
            let mut by_broker: BTreeMap<BrokerId, BTreeMap<TopicPartition, W>> = BTreeMap::new();
            let mut failure = None;
            for (partition, what) in wanted.iter().filter(|(partition, _)| !settled.lock().contains_key(partition)) {
                match metadata.topic(&partition.topic).and_then(|topic| topic.leader(partition.partition)) {
                    Ok(leader) => drop(by_broker.entry(leader).or_default().insert(partition.clone(), what.clone())),
                    Err(error) => failure = settle(partition.clone(), Err(error)).or(failure),
                }
            }
            let failures = join_all(by_broker.into_iter().map(&ask_one)).await;
            failures.into_iter().flatten().next().or(failure).map_or(Ok(()), Err)
        };
        let ended = self.retry(attempt).await;
        let mut outcomes = std::mem::take(&mut *settled.lock());
        match ended {
            Err(error @ Error::Unreachable(_)) => return Err(error),
            Err(error) => wanted.keys().for_each(|key| _ = outcomes.entry(key.clone()).or_insert(Err(error.clone()))),
            Ok(()) => {}
        }
        Ok(outcomes)
    }
}

/// Nests partitions under their topics, as requests do.
pub(crate) fn by_topic<W, P, T>(
    wanted: &BTreeMap<TopicPartition, W>,
    partition: impl Fn(i32, &W) -> P,
    topic: impl Fn(TopicName, Vec<P>) -> T,
) -> Vec<T> {
    let mut topics: BTreeMap<&str, Vec<P>> = BTreeMap::new();
    for (key, what) in wanted {
        topics.entry(&key.topic).or_default().push(partition(key.partition, what));
    }
    topics.into_iter().map(|(name, partitions)| topic(topic_name(name), partitions)).collect()
}
