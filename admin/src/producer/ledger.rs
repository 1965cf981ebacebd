//! Deciding which batches are done with, and which go again.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::ResponseError::{LeaderNotAvailable, NotLeaderOrFollower, UnknownTopicOrPartition};

use super::pipeline::{Outcomes, Sealed};
use super::{Delivery, ProducerConfig};
use crate::Error;

/// The batches of one call, by their place in it.
#[derive(Default)]
pub(super) struct Ledger {
    pub open: BTreeMap<usize, Sealed>,
    pub settled: BTreeMap<usize, Result<Delivery, Error>>,
}

/// Whether the leader was found, and said no.
pub(super) fn is_refusal(error: &Error) -> bool {
    let is_routing =
        [LeaderNotAvailable, NotLeaderOrFollower, UnknownTopicOrPartition].into_iter().any(|code| error.is(code));
    error.code().is_some() && !is_routing
}

impl Ledger {
    /// Takes in a round's outcomes. Batches that are to go again stay open.
    pub fn settle(&mut self, outcomes: Outcomes, config: &ProducerConfig, gives_up: bool, waited: Duration) {
        // Each partition's first failure in the round.
        let mut failures: BTreeMap<i32, Error> = BTreeMap::new();
        // Partitions whose remaining batches are given up, and with what error.
        let mut ended: BTreeMap<i32, Error> = BTreeMap::new();
        for (index, outcome) in outcomes {
            let Some(partition) = self.open.get(&index).map(|batch| batch.partition) else { continue };
            if let Err(error) = &outcome {
                // Behind a failure, a batch is refused only for being out of sequence, and shares its fate.
                if config.idempotent && failures.contains_key(&partition) {
                    continue;
                }
                failures.entry(partition).or_insert_with(|| error.clone());
                if config.retries && error.is_retriable() {
                    continue;
                }
                if config.idempotent {
                    ended.insert(partition, Error::Abandoned(Box::new(error.clone())));
                }
            }
            self.open.remove(&index);
            self.settled.insert(index, outcome);
        }
        if gives_up {
            for (partition, error) in failures {
                ended.entry(partition).or_insert_with(|| error.timed_out(waited));
            }
        }
        self.open.retain(|&index, batch| {
            let error = ended.get(&batch.partition);
            self.settled.extend(error.map(|error| (index, Err(error.clone()))));
            error.is_none()
        });
    }
}
