//! The commands about consumer groups.

use crate::support::{Outcome, with_orders};

#[test]
fn a_group_is_awaited_evicted_and_outlives_its_coordinator() {
    with_orders(async |cluster| {
        let settled = async || cluster.run("wait group billing --members 1 --json").await.json();
        let story = async {
            cluster.run("load orders").await.ok();
            let first = settled().await;
            cluster.run("wait lag billing 0").await.ok();
            cluster.run("evict billing --member nobody").await.fails(2, &[first["members"][0].as_str().unwrap()]);
            assert_eq!(cluster.run("evict billing --json").await.json()["evicted"], first["members"]);
            assert!(settled().await["generation"].as_i64() > first["generation"].as_i64());

            let killed = cluster.run("kill coordinator:billing --json").await.json();
            assert_eq!(killed["faults"][0]["broker"], first["coordinator"]);
            assert_ne!(settled().await["coordinator"], first["coordinator"]);
            cluster.run("load orders").await.ok();
            cluster.run("wait lag billing 0").await.ok();
            cluster.run("wait group billing --members 2 --timeout 1s").await.fails(1, &["member count of 1"]);
        };
        tokio::select! {
            biased;
            ran = cluster.run("load orders --group billing --rate 100") => panic!("{ran:?}"),
            () = story => {}
        }
    });
}

#[test]
fn load_reads_a_count_or_to_the_end_and_commits_just_that() {
    with_orders(async |cluster| {
        assert_eq!(cluster.run("load orders --group g --json").await.json()["read"], 0);
        cluster.run("load orders").await.ok();
        assert_eq!(cluster.run("load orders --group g --count 4 --json").await.json()["read"], 4);
        cluster.run("wait lag g 5 --timeout 1s").await.fails(1, &["g has lag 6 on orders-0"]);
        assert_eq!(cluster.run("load orders --group g --json").await.json()["read"], 6);
        cluster.run("wait group g --members 0").await.ok();
        cluster.run("load orders --group g --count 1 --timeout 5s").await.fails(1, &["no record came for 5s"]);
        cluster.run("load missing --group g").await.fails(2, &["no topic"]);
    });
}
