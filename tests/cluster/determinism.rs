//! One seed, one history.

use crate::support::{Outcome, simulate};

const STORY: &[&str] = &[
    "topics --create --topic orders --partitions 3 --config segment.bytes=1048576",
    "load orders --count 30 --size 200kB --keys 7",
    "stall follower:orders-0",
    "load orders --count 20 --rate 10",
    "wait isr orders-0 --size 2",
    "replicas orders",
    "heal",
    "wait healthy",
    "kill leader:orders-0",
    "kill controller",
    "load orders --count 20",
    "topics --describe",
    "replicas orders",
    "start 1",
    "heal",
    "wait healthy",
    "stop 2",
    "load orders --count 5 --acks 1",
    "start 2",
    "wait healthy",
    "topics --describe",
    "replicas orders --json",
    "why orders",
    "roll orders",
    "warp 8d",
    "status",
];

/// What each command printed, and then every event with its time.
fn history(seed: u64) -> Vec<String> {
    simulate(seed, async |cluster| {
        let mut history = Vec::new();
        for line in STORY {
            history.extend(cluster.run(line).await.ok().lines().map(str::to_owned));
        }
        history.extend(cluster.trace());
        history
    })
}

#[test]
fn a_seed_repeats_exactly_and_another_does_not() {
    let histories = [1, 2, 3].map(history);
    for (seed, first) in (1..).zip(&histories) {
        // On another thread, so that nothing a thread remembers can make the two agree.
        let second = std::thread::spawn(move || history(seed)).join().unwrap();
        first.iter().zip(&second).for_each(|(first, second)| assert_eq!(first, second, "seed {seed}"));
        assert_eq!(first.len(), second.len());
        for happened in ["rolled segment", "ISR went from", "elected broker", "it was killed", "was fenced"] {
            assert!(first.iter().any(|line| line.contains(happened)), "seed {seed} lacks {happened:?}");
        }
    }
    assert_ne!(histories[0], histories[1]);
}
