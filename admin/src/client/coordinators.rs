//! Requests about many groups, each of which goes to its coordinator.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use kafka_protocol::messages::FindCoordinatorRequest;
use parking_lot::Mutex;
use tercet_ids::BrokerId;

use super::{Broker, Client, Coordinator};
use crate::Error;

/// Well within what a broker takes in one request, whether the names are short or long.
const GROUPS_PER_REQUEST: usize = 1000;
const NAME_BYTES_PER_REQUEST: usize = 128 << 10;

/// By group.
pub type GroupOutcomes<T> = BTreeMap<String, Result<T, Error>>;

impl Client {
    /// Gives each coordinator its part of `groups`, and asks again about those that failed in a way that passes.
    /// Every group gets an outcome.
    pub(super) async fn ask_coordinators<T, F: Future<Output = Result<GroupOutcomes<T>, Error>>>(
        &self,
        groups: &[String],
        ask: impl Fn(Coordinator, Vec<String>) -> F,
    ) -> GroupOutcomes<T> {
        let settled = Mutex::new(GroupOutcomes::new());
        // Returns the error if it is one to retry.
        let settle = |group: String, outcome: Result<T, Error>| match outcome {
            Err(error) if error.is_retriable() => Some(error),
            outcome => settled.lock().insert(group, outcome).and(None),
        };
        let ask_one = |(broker, part): (Broker, Vec<String>)| {
            let answer = ask(Coordinator::at(self, &part[0], broker), part.clone());
            async move {
                let mut answer = answer.await;
                let unsettled = part.into_iter().filter_map(|group| {
                    let outcome = match &mut answer {
                        Ok(outcomes) => outcomes.remove(&group).unwrap_or_else(|| Err(Error::left_out(&group))),
                        Err(error) => Err(error.clone()),
                    };
                    settle(group, outcome)
                });
                unsettled.reduce(|first, _| first)
            }
        };
        let attempt = || async {
            let waiting = Vec::from_iter(groups.iter().filter(|group| !settled.lock().contains_key(*group)).cloned());
            let mut failure = None;
            for batch in batches(waiting) {
                let mut found = self.find_coordinators(&batch).await?;
                let mut by_broker: BTreeMap<BrokerId, (Broker, Vec<String>)> = BTreeMap::new();
                for group in batch {
                    match found.remove(&group).unwrap_or_else(|| Err(Error::left_out(&group))) {
                        Ok(broker) => by_broker.entry(broker.id).or_insert((broker, Vec::new())).1.push(group),
                        Err(error) => failure = settle(group, Err(error)).or(failure),
                    }
                }
                let failures = join_all(by_broker.into_values().map(&ask_one)).await;
                failure = failures.into_iter().flatten().next().or(failure);
            }
            failure.map_or(Ok(()), Err)
        };
        let ended = self.retry(attempt).await;
        let mut outcomes = std::mem::take(&mut *settled.lock());
        if let Err(error) = ended {
            groups.iter().for_each(|group| _ = outcomes.entry(group.clone()).or_insert_with(|| Err(error.clone())));
        }
        outcomes
    }

    async fn find_coordinators(&self, groups: &[String]) -> Result<GroupOutcomes<Broker>, Error> {
        let keys = groups.iter().map(|group| group.clone().into()).collect();
        let response = self.send_any(&FindCoordinatorRequest::default().with_coordinator_keys(keys)).await?;
        let found = response.coordinators.into_iter().map(|found| {
            let broker = Error::check(found.error_code, found.error_message.as_deref())
                .and_then(|()| super::coordinator::broker(found.node_id.0, &found.host, found.port));
            (found.key.to_string(), broker)
        });
        Ok(found.collect())
    }
}

fn batches(groups: Vec<String>) -> Vec<Vec<String>> {
    let mut batches: Vec<Vec<String>> = Vec::new();
    let mut name_bytes = 0;
    for group in groups {
        name_bytes += group.len();
        match batches.last_mut() {
            Some(batch) if batch.len() < GROUPS_PER_REQUEST && name_bytes <= NAME_BYTES_PER_REQUEST => {
                batch.push(group)
            }
            _ => {
                name_bytes = group.len();
                batches.push(vec![group]);
            }
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_bounded_by_count_and_by_bytes() {
        let sizes = |count, length| Vec::from_iter(batches(vec!["g".repeat(length); count]).iter().map(Vec::len));
        assert_eq!(sizes(2001, 10), [1000, 1000, 1]);
        assert_eq!(sizes(9, 32_000), [4, 4, 1]);
        assert_eq!(sizes(0, 1), [0; 0]);
    }
}
