//! Which brokers hold a partition's replicas. New topics, added partitions and `reassign-partitions --generate`
//! all use this.
//!
//! It has the goals of Kafka's `StripedReplicaPlacer`, in the same order:
//!
//! 1. A partition's replicas are spread over as many racks as possible.
//! 2. Leaders and replicas are spread evenly over the brokers, and a broker's partitions have different second replicas.
//! 3. A fenced broker never leads, and is used only when its rack has no unfenced broker left.
//!
//! Kafka starts at a random broker. Here the caller chooses the start, so that a lesson always shows the same replicas.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use tercet_ids::BrokerId;

/// A broker that may be given replicas. Brokers with no rack count as one rack.
#[derive(Clone, Copy, Debug)]
pub struct UsableBroker<'a> {
    pub id: BrokerId,
    pub rack: Option<&'a str>,
    pub fenced: bool,
}

/// In Kafka's words.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("All brokers are currently fenced, or have all their log directories cordoned.")]
    AllFenced,

    #[error(
        "The target replication factor of {factor} cannot be reached because only {usable} broker(s) are registered \
         or some brokers have all their log directories cordoned."
    )]
    TooFewBrokers { factor: usize, usable: usize },
}

pub struct Placer<'a> {
    unfenced: Vec<UsableBroker<'a>>,
    fenced: Vec<UsableBroker<'a>>,
}

impl<'a> Placer<'a> {
    pub fn new(brokers: impl IntoIterator<Item = UsableBroker<'a>>) -> Self {
        let (fenced, unfenced) = brokers.into_iter().partition(|broker| broker.fenced);
        Self { unfenced: alternating_racks(unfenced), fenced: alternating_racks(fenced) }
    }

    /// The `start` with which `leader` leads partition 0.
    pub fn start_at(&self, leader: BrokerId) -> Option<usize> {
        self.unfenced.iter().position(|broker| broker.id == leader)
    }

    /// The `factor` replicas of partition `number`, leader first, in a topic that starts `start` brokers along.
    pub fn place(&self, start: usize, number: usize, factor: usize) -> Result<Vec<BrokerId>, Error> {
        let usable = self.unfenced.len() + self.fenced.len();
        if self.unfenced.is_empty() {
            return Err(Error::AllFenced);
        }
        if factor > usable {
            return Err(Error::TooFewBrokers { factor, usable });
        }
        let mut candidates = self.unfenced.clone();
        rotate(&mut candidates, start + number);
        // Each round reorders the followers, so that a dead leader's partitions do not all go to one broker.
        rotate(&mut candidates[1..], number / self.unfenced.len());
        candidates.extend(&self.fenced);
        rotate(&mut candidates[self.unfenced.len()..], start + number);

        let mut ranked = ranked_in_rack(candidates);
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().take(factor).map(|(_, broker)| broker.id).collect())
    }
}

/// The broker that is to join a partition's `staying` replicas in place of one that leaves: from the rack that has
/// fewest of them, and then the one with the least `load`. `None` if every unfenced broker has a replica already.
pub fn replacement(
    brokers: &[UsableBroker<'_>],
    staying: &[BrokerId],
    load: impl Fn(BrokerId) -> usize,
) -> Option<BrokerId> {
    let in_rack = |rack| brokers.iter().filter(|it| it.rack == rack && staying.contains(&it.id)).count();
    let free = brokers.iter().filter(|it| !it.fenced && !staying.contains(&it.id));
    free.min_by_key(|it| (in_rack(it.rack), load(it.id), it.id)).map(|it| it.id)
}

/// One broker from each rack in turn. Racks are in the order of their lowest broker ids.
fn alternating_racks(mut brokers: Vec<UsableBroker<'_>>) -> Vec<UsableBroker<'_>> {
    brokers.sort_by_key(|broker| broker.id);
    let lowest_ids: BTreeMap<_, _> = brokers.iter().rev().map(|broker| (broker.rack, broker.id)).collect();
    let mut ranked = ranked_in_rack(brokers);
    ranked.sort_by_key(|(rank, broker)| (*rank, lowest_ids[&broker.rack]));
    ranked.into_iter().map(|(_, broker)| broker).collect()
}

/// Each broker, with how many brokers of its rack come before it.
fn ranked_in_rack(brokers: Vec<UsableBroker<'_>>) -> Vec<(usize, UsableBroker<'_>)> {
    let mut ranks = BTreeMap::new();
    brokers
        .into_iter()
        .map(|broker| (*ranks.entry(broker.rack).and_modify(|rank| *rank += 1).or_insert(0), broker))
        .collect()
}

fn rotate(brokers: &mut [UsableBroker<'_>], by: usize) {
    brokers.rotate_left(by.checked_rem(brokers.len()).unwrap_or(0));
}
