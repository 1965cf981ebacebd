//! Kafka's two ways to compute a target assignment.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::Uuid;

use super::Partitions;

pub struct Subscriber<'a> {
    pub instance_id: Option<&'a str>,
    pub topics: BTreeSet<Uuid>,
    /// The last one.
    pub target: &'a Partitions,
}

/// How many partitions each subscribed topic has.
pub type Sizes = BTreeMap<Uuid, i32>;

/// `members` are in the order of their ids, and so is the result.
pub fn assign(assignor: &str, members: &[Subscriber<'_>], sizes: &Sizes) -> Vec<Partitions> {
    if assignor == "range" { range(members, sizes) } else { uniform(members, sizes) }
}

/// Cuts each topic into runs, so that topics of one size are cut alike. Static members come first, and keep their run
/// when they restart under another id.
fn range(members: &[Subscriber<'_>], sizes: &Sizes) -> Vec<Partitions> {
    let mut order = Vec::from_iter(0..members.len());
    order.sort_by_key(|&member| (members[member].instance_id.is_none(), members[member].instance_id));
    let mut targets = vec![Partitions::new(); members.len()];
    for (&topic, &size) in sizes {
        let readers = Vec::from_iter(order.iter().filter(|&&member| members[member].topics.contains(&topic)));
        let (mut partitions, size) = ((0..size).map(|number| (topic, number)), size as usize);
        for (place, &&member) in readers.iter().enumerate() {
            let share = size / readers.len() + usize::from(place < size % readers.len());
            targets[member].extend(partitions.by_ref().take(share));
        }
    }
    targets
}

/// Evens the counts over all topics, and moves as little as it can.
fn uniform(members: &[Subscriber<'_>], sizes: &Sizes) -> Vec<Partitions> {
    let mut shares = vec![Share::default(); members.len()];
    let mut free: BTreeMap<Uuid, BTreeSet<i32>> =
        sizes.iter().map(|(&topic, &size)| (topic, (0..size).collect())).collect();
    for (member, share) in members.iter().zip(&mut shares) {
        for &(topic, number) in member.target.iter().filter(|(topic, _)| member.topics.contains(topic)) {
            if free.get_mut(&topic).is_some_and(|numbers| numbers.remove(&number)) {
                share.add(topic, number);
            }
        }
    }
    let readers = |topic| Vec::from_iter((0..members.len()).filter(|&member| members[member].topics.contains(&topic)));
    let free = free.into_iter().filter(|(_, numbers)| !numbers.is_empty());
    let mut free = Vec::from_iter(free.map(|(topic, numbers)| (readers(topic), topic, numbers)));
    // Topics with few readers leave little choice, so they go first.
    free.sort_by_key(|(readers, ..)| readers.len());
    for (readers, topic, numbers) in free {
        let mut by_count = BTreeSet::from_iter(readers.into_iter().map(|member| (shares[member].count, member)));
        for number in numbers {
            let Some((count, member)) = by_count.pop_first() else { break };
            shares[member].add(topic, number);
            by_count.insert((count + 1, member));
        }
    }
    while even_out(members, &mut shares) {}
    let partitions = |(topic, numbers): (Uuid, Vec<i32>)| numbers.into_iter().map(move |number| (topic, number));
    shares.into_iter().map(|share| share.by_topic.into_iter().flat_map(partitions).collect()).collect()
}

#[derive(Clone, Default)]
struct Share {
    count: usize,
    by_topic: BTreeMap<Uuid, Vec<i32>>,
}

impl Share {
    fn add(&mut self, topic: Uuid, number: i32) {
        self.by_topic.entry(topic).or_default().push(number);
        self.count += 1;
    }

    /// From the one of `topics` of which it has most.
    fn take(&mut self, topics: &BTreeSet<Uuid>) -> Option<(Uuid, i32)> {
        let readable = self.by_topic.iter_mut().filter(|(topic, _)| topics.contains(topic));
        let (&topic, numbers) = readable.max_by_key(|(_, numbers)| numbers.len())?;
        let number = numbers.pop()?;
        self.count -= 1;
        Some((topic, number))
    }
}

/// Moves partitions from those with most to those with at least two fewer. Returns whether it moved any.
fn even_out(members: &[Subscriber<'_>], shares: &mut [Share]) -> bool {
    let mut by_count = BTreeSet::from_iter(shares.iter().enumerate().map(|(member, share)| (share.count, member)));
    let mut has_moved = false;
    while let Some((most, giver)) = by_count.pop_last() {
        let mut takers = by_count.iter().copied().take_while(|&(count, _)| count + 2 <= most);
        let found = takers.find_map(|(count, taker)| Some((count, taker, shares[giver].take(&members[taker].topics)?)));
        if let Some((count, taker, (topic, number))) = found {
            shares[taker].add(topic, number);
            by_count.remove(&(count, taker));
            by_count.extend([(count + 1, taker), (most - 1, giver)]);
            has_moved = true;
        }
    }
    has_moved
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topic(number: u8) -> Uuid {
        Uuid([number; 16])
    }

    fn run(assignor: &str, members: &[(&[u8], &Partitions)], sizes: &[i32]) -> Vec<Partitions> {
        let members = members.iter().map(|&(topics, target)| Subscriber {
            instance_id: None,
            topics: topics.iter().copied().map(topic).collect(),
            target,
        });
        let sizes = (0..).map(topic).zip(sizes.iter().copied()).collect();
        assign(assignor, &Vec::from_iter(members), &sizes)
    }

    #[test]
    fn a_newcomer_gets_its_share_and_nothing_else_moves() {
        let mut targets: Vec<Partitions> = Vec::new();
        for count in 1..40 {
            targets.push(Partitions::new());
            let next = run("uniform", &Vec::from_iter(targets.iter().map(|it| (&[0, 1, 2][..], it))), &[50, 3, 47]);
            assert_eq!(BTreeSet::from_iter(next.iter().flatten()).len(), 100);
            assert!(next.iter().all(|it| (100 / count..=100_usize.div_ceil(count)).contains(&it.len())));
            assert!(next[..count - 1].iter().zip(&targets).all(|(new, old)| new.is_subset(old)));
            assert_eq!(next[count - 1].len(), 100 / count);
            targets = next;
        }
    }

    #[test]
    fn with_different_subscriptions_each_gets_only_its_own_topics() {
        let (none, all) =
            (Partitions::new(), Partitions::from_iter((0..6).flat_map(|it| [(topic(0), it), (topic(1), it)])));
        let targets = run("uniform", &[(&[0, 1], &all), (&[0], &none), (&[1], &none), (&[], &all)], &[6, 6]);
        assert_eq!(Vec::from_iter(targets.iter().map(Partitions::len)), [4, 4, 4, 0]);
        assert!(targets[1].iter().all(|it| it.0 == topic(0)) && targets[2].iter().all(|it| it.0 == topic(1)));
    }

    #[test]
    fn range_cuts_topics_of_one_size_alike() {
        let none = Partitions::new();
        let targets = run("range", &[(&[0, 1], &none), (&[0, 1], &none)], &[3, 3]);
        assert_eq!(targets[1], [(topic(0), 2), (topic(1), 2)].into());
    }
}
