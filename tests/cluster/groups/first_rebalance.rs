//! How long a new group waits for its members.

use std::time::Duration;

use crate::support::{Outcome, simulate};

#[test]
fn consumers_that_start_together_get_one_rebalance_and_a_lone_one_starts_soon() {
    for (seed, starts_ms) in (1..).zip([&[0][..], &[0, 0], &[0, 5], &[0, 120], &[0, 150, 300, 450]]) {
        simulate(seed, async |cluster| {
            cluster.run("topics --create --topic orders --partitions 4").await.ok();
            let consume = async |member: usize| {
                let Some(&start_ms) = starts_ms.get(member) else { return std::future::pending().await };
                cluster.host().sleep(Duration::from_millis(start_ms)).await;
                cluster.run("load orders --group g --rate 100").await
            };
            let wait = format!("wait group g --members {} --json", starts_ms.len());
            let settled = tokio::select! {
                biased;
                ran = async { tokio::join!(biased; consume(0), consume(1), consume(2), consume(3)) } => panic!("{ran:?}"),
                settled = cluster.run(&wait) => settled.json(),
            };
            assert_eq!(settled["generation"], 1, "{starts_ms:?}");
            assert!(settled["waited_ms"].as_u64().unwrap() < starts_ms.last().unwrap() + 500, "{settled}");
        });
    }
}
