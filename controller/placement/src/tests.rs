use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const RACKS: [Option<&str>; 5] = [None, Some("a"), Some("b"), Some("c"), Some("d")];

fn unfenced(racks: impl IntoIterator<Item = Option<&'static str>>) -> Vec<UsableBroker<'static>> {
    racks.into_iter().zip(1..).map(|(rack, id)| UsableBroker { id: BrokerId(id), rack, fenced: false }).collect()
}

fn shown(racks: &[Option<&'static str>], partitions: usize, factor: usize) -> String {
    let placer = Placer::new(unfenced(racks.iter().copied()));
    let replicas = |number| String::from_iter(placer.place(0, number, factor).unwrap().iter().map(BrokerId::to_string));
    Vec::from_iter((0..partitions).map(replicas)).join(" ")
}

#[derive(Debug)]
struct Topic {
    brokers: Vec<UsableBroker<'static>>,
    partitions: Vec<Vec<UsableBroker<'static>>>,
}

impl Topic {
    /// It has so many partitions that each unfenced broker leads as many as there are brokers.
    fn placed_on(brokers: Vec<UsableBroker<'static>>, rng: &mut ChaCha8Rng) -> Self {
        let (start, factor) = (rng.random_range(0..100), rng.random_range(1..=brokers.len()));
        let placer = Placer::new(brokers.clone());
        let broker = |id| *brokers.iter().find(|broker| broker.id == id).unwrap();
        let replicas = |number| placer.place(start, number, factor).unwrap().into_iter().map(broker).collect();
        let partitions: Vec<Vec<_>> = (0..placer.unfenced.len() * brokers.len()).map(replicas).collect();
        assert!(partitions.iter().all(|replicas| replicas.len() == factor));
        Self { brokers, partitions }
    }

    fn left_out<'a>(&'a self, replicas: &'a [UsableBroker<'_>]) -> impl Iterator<Item = &'a UsableBroker<'static>> {
        self.brokers.iter().filter(|broker| replicas.iter().all(|replica| replica.id != broker.id))
    }
}

/// On 1 to 12 brokers, in racks of any sizes, of which any but one may be fenced.
fn topics() -> impl Iterator<Item = (u64, Topic)> {
    (0..500).map(|seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (count, racks) = (rng.random_range(1..=12), rng.random_range(1..=RACKS.len()));
        let mut brokers = unfenced((0..count).map(|_| RACKS[rng.random_range(0..racks)]));
        brokers.shuffle(&mut rng);
        brokers[1..].iter_mut().for_each(|broker| broker.fenced = rng.random_bool(0.2));
        (seed, Topic::placed_on(brokers, &mut rng))
    })
}

/// On unfenced brokers, in racks of one size.
fn topics_on_equal_racks() -> impl Iterator<Item = (u64, Topic)> {
    (0..500).map(|seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut racks = RACKS[..rng.random_range(1..=RACKS.len())].repeat(rng.random_range(1..=3));
        racks.shuffle(&mut rng);
        (seed, Topic::placed_on(unfenced(racks), &mut rng))
    })
}

#[test]
fn without_racks_or_with_one_for_each_broker_replicas_go_round_in_order() {
    assert_eq!(shown(&[None; 3], 7, 3), "123 231 312 132 213 321 123");
    assert_eq!(shown(&[Some("z"), Some("y"), Some("x")], 7, 3), "123 231 312 132 213 321 123");
}

#[test]
fn two_racks_of_two_each_get_one_of_two_replicas() {
    assert_eq!(shown(&[Some("a"), Some("a"), Some("b"), Some("b")], 8, 2), "13 32 24 41 14 31 23 42");
}

#[test]
fn no_broker_has_two_replicas_and_no_fenced_broker_leads() {
    for (seed, topic) in topics() {
        for replicas in &topic.partitions {
            assert_eq!(BTreeSet::from_iter(replicas.iter().map(|it| it.id)).len(), replicas.len(), "seed {seed}");
            assert!(!replicas[0].fenced, "seed {seed}");
        }
    }
}

#[test]
fn no_rack_has_two_replicas_more_than_a_rack_with_a_broker_to_spare() {
    for (seed, topic) in topics() {
        for replicas in &topic.partitions {
            let in_rack = |of: &UsableBroker<'_>| replicas.iter().filter(|it| it.rack == of.rack).count();
            let most = replicas.iter().map(in_rack).max().unwrap();
            assert!(topic.left_out(replicas).all(|spare| in_rack(spare) + 1 >= most), "seed {seed}: {replicas:?}");
        }
    }
}

#[test]
fn a_fenced_broker_is_used_only_after_the_unfenced_ones_of_its_rack() {
    for (seed, topic) in topics() {
        for replicas in &topic.partitions {
            for fenced in replicas.iter().filter(|it| it.fenced) {
                assert!(topic.left_out(replicas).all(|spare| spare.fenced || spare.rack != fenced.rack), "seed {seed}");
            }
        }
    }
}

#[test]
fn every_unfenced_broker_leads_once_before_any_leads_again() {
    for (seed, topic) in topics() {
        let count = topic.brokers.iter().filter(|it| !it.fenced).count();
        for round in topic.partitions.windows(count) {
            assert_eq!(BTreeSet::from_iter(round.iter().map(|replicas| replicas[0].id)).len(), count, "seed {seed}");
        }
    }
}

#[test]
fn on_equal_racks_every_broker_has_as_many_replicas() {
    for (seed, topic) in topics_on_equal_racks() {
        for round in topic.partitions.chunks(topic.brokers.len()) {
            let held = |broker: &UsableBroker<'_>| round.iter().flatten().filter(|it| it.id == broker.id).count();
            assert!(topic.brokers.iter().all(|broker| held(broker) == round[0].len()), "seed {seed}");
        }
    }
}

#[test]
fn a_leaders_partitions_fail_over_to_every_unfenced_broker_of_the_other_racks() {
    for (seed, topic) in topics().filter(|(_, topic)| topic.partitions[0].len() > 1) {
        let unfenced = || topic.brokers.iter().filter(|it| !it.fenced);
        let has_one_rack = topic.brokers.iter().all(|it| it.rack == topic.brokers[0].rack);
        for leader in unfenced() {
            let led = topic.partitions.iter().filter(|replicas| replicas[0].id == leader.id);
            let seconds = BTreeSet::from_iter(led.map(|replicas| replicas[1].id));
            let mut expected = unfenced().filter(|it| it.id != leader.id && (has_one_rack || it.rack != leader.rack));
            assert!(expected.all(|it| seconds.contains(&it.id)), "seed {seed}");
        }
    }
}

#[test]
fn too_few_brokers_are_refused() {
    let mut brokers = unfenced([None; 2]);
    assert_eq!(Placer::new(brokers.clone()).place(0, 0, 3), Err(Error::TooFewBrokers { factor: 3, usable: 2 }));
    brokers.iter_mut().for_each(|broker| broker.fenced = true);
    assert_eq!(Placer::new(brokers).place(0, 0, 1), Err(Error::AllFenced));
}
