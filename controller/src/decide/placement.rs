//! Which brokers hold a new partition.
//!
//! Kafka starts at a random broker. Here the first topic starts at the first broker and each later
//! one a broker further on, so that everyone who follows a lesson sees the same.

use std::collections::BTreeMap;

use tercet_ids::BrokerId;
use tercet_proto::metadata::Image;

pub struct Placer {
    unfenced: Vec<BrokerId>,
    fenced: Vec<BrokerId>,
    replication_factor: usize,
}

impl Placer {
    /// The error is Kafka's reason.
    pub fn new(image: &Image, replication_factor: usize) -> Result<Self, String> {
        let (unfenced, fenced) = (ring(image, false), ring(image, true));
        let usable = unfenced.len() + fenced.len();
        if unfenced.is_empty() {
            return Err("All brokers are currently fenced, or have all their log directories cordoned.".to_owned());
        }
        if replication_factor > usable {
            return Err(format!(
                "The target replication factor of {replication_factor} cannot be reached because only {usable} \
                 broker(s) are registered or some brokers have all their log directories cordoned."
            ));
        }
        Ok(Self { unfenced, fenced, replication_factor })
    }

    /// The `start` of a topic whose first partition begins at `first`.
    pub fn start_at(&self, first: Option<BrokerId>) -> usize {
        self.unfenced.iter().position(|&broker| Some(broker) == first).unwrap_or(0)
    }

    /// The replicas of partition `number` of a topic that starts `start` brokers along.
    pub fn place(&self, start: usize, number: usize) -> Vec<BrokerId> {
        let mut replicas = rotated(&self.unfenced, start + number);
        // Each round reorders the followers, so that a dead leader's partitions do not all go to one heir.
        let followers = rotated(&replicas.split_off(1), number / self.unfenced.len());
        replicas.extend(followers.into_iter().chain(rotated(&self.fenced, start + number)));
        replicas.truncate(self.replication_factor);
        replicas
    }
}

/// Brokers in an order that alternates racks.
fn ring(image: &Image, fenced: bool) -> Vec<BrokerId> {
    let mut seen_in_rack = BTreeMap::new();
    let mut ring = Vec::new();
    let leaving = |id| image.is_unfenced(id) && !image.is_active(id);
    for broker in image.brokers.values().filter(|broker| broker.fenced == fenced && !leaving(broker.id)) {
        let rank = seen_in_rack.entry(&broker.rack).or_insert(0);
        ring.push((*rank, broker.id));
        *rank += 1;
    }
    ring.sort();
    ring.into_iter().map(|(_, id)| id).collect()
}

fn rotated(brokers: &[BrokerId], by: usize) -> Vec<BrokerId> {
    let mut brokers = brokers.to_vec();
    let by = by.checked_rem(brokers.len()).unwrap_or(0);
    brokers.rotate_left(by);
    brokers
}
