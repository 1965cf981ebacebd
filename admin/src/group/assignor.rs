//! How the leader of a classic group shares out the partitions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bytes::Bytes;
use tercet_coordinator::modern::assignors::{self, Subscriber};
use tercet_ids::{TopicPartition, Uuid};

use crate::client::consumer_protocol::{self, Partitions, Subscription};

pub type PartitionCounts = BTreeMap<String, usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    Range,
    RoundRobin,
    Sticky,
    /// Members keep their partitions during a rebalance. One that moves is taken in one round, and given in the next.
    CooperativeSticky,
}

impl Assignor {
    pub const ALL: [Self; 4] = [Self::Range, Self::RoundRobin, Self::Sticky, Self::CooperativeSticky];

    pub fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
            Self::Sticky => "sticky",
            Self::CooperativeSticky => "cooperative-sticky",
        }
    }

    pub(super) fn user_data(self, previous: &Partitions, generation: i32) -> Option<Bytes> {
        (self == Self::Sticky).then(|| consumer_protocol::write_previous(previous, generation))
    }

    /// Returns each member's share, in the order of `members`.
    pub(super) fn assign(self, members: &[Subscription], counts: &PartitionCounts) -> Vec<Partitions> {
        match self {
            Self::Range => as_coordinator("range", members, &vec![Partitions::new(); members.len()], counts),
            Self::RoundRobin => in_turn(members, counts),
            Self::Sticky => {
                let previous = |it: &Subscription| consumer_protocol::read_previous(it.user_data.as_ref()?);
                let claims = members.iter().map(|it| previous(it).unwrap_or_default());
                as_coordinator("uniform", members, &latest_claims(claims.collect()), counts)
            }
            Self::CooperativeSticky => {
                let owned = latest_claims(members.iter().map(|it| (it.owned.clone(), it.generation)).collect());
                let taken = Partitions::from_iter(owned.iter().flatten().cloned());
                let mut shares = as_coordinator("uniform", members, &owned, counts);
                for (share, own) in shares.iter_mut().zip(&owned) {
                    share.retain(|partition| own.contains(partition) || !taken.contains(partition));
                }
                shares
            }
        }
    }
}

/// Of two members that claim a partition, the one with the later generation is believed.
fn latest_claims(claims: Vec<(Partitions, i32)>) -> Vec<Partitions> {
    let mut order = Vec::from_iter(0..claims.len());
    order.sort_by_key(|&member| Reverse(claims[member].1));
    let (mut believed, mut taken) = (vec![Partitions::new(); claims.len()], Partitions::new());
    for member in order {
        believed[member] = claims[member].0.iter().filter(|&it| taken.insert(it.clone())).cloned().collect();
    }
    believed
}

/// The coordinator's assignors go by topic id, for which a topic's place among the names stands in.
fn as_coordinator(
    assignor: &str,
    members: &[Subscription],
    previous: &[Partitions],
    counts: &PartitionCounts,
) -> Vec<Partitions> {
    let ids = BTreeMap::from_iter(counts.keys().zip((0_u128..).map(|place| Uuid(place.to_be_bytes()))));
    let names = BTreeMap::from_iter(ids.iter().map(|(&name, &id)| (id, name)));
    let by_id = |share: &Partitions| share.iter().filter_map(|it| Some((*ids.get(&it.topic)?, it.partition))).collect();
    let targets = Vec::from_iter(previous.iter().map(by_id));
    let subscribers = Vec::from_iter(members.iter().zip(&targets).map(|(member, target)| Subscriber {
        instance_id: None,
        topics: member.topics.iter().filter_map(|name| ids.get(name).copied()).collect(),
        target,
    }));
    let sizes = counts.iter().map(|(name, &count)| (ids[name], count as i32)).collect();
    let shares = assignors::assign(assignor, &subscribers, &sizes).into_iter();
    shares.map(|share| share.iter().map(|(id, number)| TopicPartition::new(names[id], *number)).collect()).collect()
}

fn in_turn(members: &[Subscription], counts: &PartitionCounts) -> Vec<Partitions> {
    let (mut shares, mut turns) = (vec![Partitions::new(); members.len()], (0..members.len()).cycle());
    for (topic, &count) in counts {
        for number in 0..count as i32 {
            if let Some(member) = turns.by_ref().take(members.len()).find(|&it| members[it].topics.contains(topic)) {
                shares[member].insert(TopicPartition::new(topic, number));
            }
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each member is its topics, the partitions of `a` that it has, and their generation.
    fn check(assignor: Assignor, members: &[(&str, &[i32], i32)]) -> Vec<String> {
        let members = Vec::from_iter(members.iter().map(|&(topics, owned, generation)| {
            let (topics, owned) = (topics.split(' ').map(str::to_owned), consumer_protocol::flat("a", owned).collect());
            let user_data = assignor.user_data(&owned, generation);
            Subscription { topics: topics.collect(), owned, generation, user_data }
        }));
        let shares = assignor.assign(&members, &[("a".to_owned(), 4), ("b".to_owned(), 1), ("c".to_owned(), 1)].into());
        shares.iter().map(|share| Vec::from_iter(share.iter().map(ToString::to_string)).join(" ")).collect()
    }

    #[test]
    fn each_topic_is_shared_among_its_own_subscribers() {
        let members = ["a b", "a", "a b missing", ""].map(|topics| (topics, &[][..], -1));
        assert_eq!(check(Assignor::Range, &members), ["a-0 a-1 b-0", "a-2", "a-3", ""]);
        assert_eq!(check(Assignor::RoundRobin, &members), ["a-0 a-3", "a-1", "a-2 b-0", ""]);
    }

    #[test]
    fn a_partition_that_moves_is_given_at_once_only_if_all_were_given_up() {
        let members = [("a", &[3][..], 1), ("a", &[0, 1, 2, 3][..], 2)];
        assert_eq!(check(Assignor::Sticky, &members), ["a-2 a-3", "a-0 a-1"]);
        assert_eq!(check(Assignor::CooperativeSticky, &members), ["", "a-0 a-1"]);
    }
}
