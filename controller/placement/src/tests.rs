use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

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
    fn placed_on(brokers: Vec<UsableBroker<'static>>, start: usize, factor: usize) -> Self {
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

fn topics_on(brokers: impl Strategy<Value = Vec<UsableBroker<'static>>>) -> impl Strategy<Value = Topic> {
    (brokers, 0..100_usize, any::<prop::sample::Index>()).prop_map(|(brokers, start, factor)| {
        let factor = 1 + factor.index(brokers.len());
        Topic::placed_on(brokers, start, factor)
    })
}

/// On 1 to 12 brokers, in racks of any sizes, of which any but one may be fenced.
fn topics() -> impl Strategy<Value = Topic> {
    let racks_and_fences = (1..=RACKS.len())
        .prop_flat_map(|racks| prop::collection::vec((0..racks, prop::bool::weighted(0.2)), 1..=12))
        .prop_filter("all are fenced", |brokers| brokers.iter().any(|(_, fenced)| !fenced));
    let brokers = racks_and_fences.prop_map(|drawn| {
        let brokers = unfenced(drawn.iter().map(|&(rack, _)| RACKS[rack])).into_iter().zip(drawn);
        Vec::from_iter(brokers.map(|(broker, (_, fenced))| UsableBroker { fenced, ..broker }))
    });
    topics_on(brokers.prop_shuffle())
}

/// On unfenced brokers, in racks of one size.
fn topics_on_equal_racks() -> impl Strategy<Value = Topic> {
    let racks = (1..=RACKS.len(), 1..=3_usize).prop_map(|(racks, size)| RACKS[..racks].repeat(size));
    topics_on(racks.prop_shuffle().prop_map(unfenced))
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

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_broker_has_two_replicas_and_no_fenced_broker_leads(topic in topics()) {
        for replicas in &topic.partitions {
            assert_eq!(BTreeSet::from_iter(replicas.iter().map(|it| it.id)).len(), replicas.len());
            assert!(!replicas[0].fenced);
        }
    }

    #[test]
    fn no_rack_has_two_replicas_more_than_a_rack_with_a_broker_to_spare(topic in topics()) {
        for replicas in &topic.partitions {
            let in_rack = |of: &UsableBroker<'_>| replicas.iter().filter(|it| it.rack == of.rack).count();
            let most = replicas.iter().map(in_rack).max().unwrap();
            assert!(topic.left_out(replicas).all(|spare| in_rack(spare) + 1 >= most), "{replicas:?}");
        }
    }

    #[test]
    fn a_fenced_broker_is_used_only_after_the_unfenced_ones_of_its_rack(topic in topics()) {
        for replicas in &topic.partitions {
            for fenced in replicas.iter().filter(|it| it.fenced) {
                assert!(topic.left_out(replicas).all(|spare| spare.fenced || spare.rack != fenced.rack));
            }
        }
    }

    #[test]
    fn every_unfenced_broker_leads_once_before_any_leads_again(topic in topics()) {
        let count = topic.brokers.iter().filter(|it| !it.fenced).count();
        for round in topic.partitions.windows(count) {
            assert_eq!(BTreeSet::from_iter(round.iter().map(|replicas| replicas[0].id)).len(), count);
        }
    }

    #[test]
    fn on_equal_racks_every_broker_has_as_many_replicas(topic in topics_on_equal_racks()) {
        for round in topic.partitions.chunks(topic.brokers.len()) {
            let held = |broker: &UsableBroker<'_>| round.iter().flatten().filter(|it| it.id == broker.id).count();
            assert!(topic.brokers.iter().all(|broker| held(broker) == round[0].len()));
        }
    }

    #[test]
    fn a_leaders_partitions_fail_over_to_every_unfenced_broker_of_the_other_racks(topic in topics()) {
        prop_assume!(topic.partitions[0].len() > 1);
        let unfenced = || topic.brokers.iter().filter(|it| !it.fenced);
        let has_one_rack = topic.brokers.iter().all(|it| it.rack == topic.brokers[0].rack);
        for leader in unfenced() {
            let led = topic.partitions.iter().filter(|replicas| replicas[0].id == leader.id);
            let seconds = BTreeSet::from_iter(led.map(|replicas| replicas[1].id));
            let mut expected = unfenced().filter(|it| it.id != leader.id && (has_one_rack || it.rack != leader.rack));
            assert!(expected.all(|it| seconds.contains(&it.id)));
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
