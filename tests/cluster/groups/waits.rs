//! A wait does not pass on what it does not know.

use std::time::Duration;

use tercet_admin::Acks;

use super::{commit, join_idle_member, run, with_one_coordinator};
use crate::support::{Outcome, with_orders, write_once};

#[test]
fn lag_counts_a_subscribed_topic_in_which_nothing_is_committed() {
    with_one_coordinator(async |cluster, [coordinator, ..]| {
        commit(cluster, "g", 10).await.unwrap();
        run(cluster, &["topics --create --topic refunds"]).await;
        join_idle_member(cluster, coordinator, "g", &["orders", "refunds", "absent"]).await;
        run(cluster, &["wait lag g 0", "load refunds --count 3"]).await;
        let unread = "g has lag 3 on refunds-0, where it has committed no offset";
        cluster.run("wait lag g 0 --timeout 1s").await.fails(1, &[unread]);
        assert_eq!(cluster.run("wait lag g 3 --json").await.json()["lag"], 3);
    });
}

#[test]
fn lag_takes_no_offset_from_a_deleted_topic_of_the_same_name() {
    with_one_coordinator(async |cluster, _| {
        let recreate = ["topics --delete --topic orders", "topics --create --topic orders", "load orders --count 3"];
        run(cluster, &["stall followers:__consumer_offsets-0 --topic __consumer_offsets"]).await;
        run(cluster, &recreate).await;
        cluster.run("wait lag g 0 --timeout 1s").await.fails(1, &["has committed no offset"]);
    });
}

#[test]
fn lag_is_unknown_until_a_new_leader_knows_its_high_watermark() {
    with_one_coordinator(async |cluster, _| {
        commit(cluster, "g", 10).await.unwrap();
        run(cluster, &["stall 3 --topic orders"]).await;
        write_once(&cluster.client(), "orders-0", Acks::Leader, "x").await.unwrap();
        cluster.host().sleep(Duration::from_secs(1)).await;
        run(cluster, &["stop 1"]).await;
        cluster.run("wait lag g 0 --timeout 5s").await.fails(1, &["does not yet know its high watermark"]);
    });
}

#[test]
fn a_group_that_does_not_exist_has_no_member_count_and_no_lag() {
    with_orders(async |cluster| {
        for _before_and_after_the_first_group in 0..2 {
            cluster.run("wait group typo --members 0 --timeout 1s").await.fails(1, &["there is no group typo"]);
            cluster.run("wait lag typo 0 --timeout 1s").await.fails(1, &["there is no group typo"]);
            run(cluster, &["load orders --group g", "wait group g --members 0"]).await;
        }
    });
}

#[test]
fn no_isr_is_known_while_no_node_answers() {
    with_orders(async |cluster| {
        run(cluster, &["wait isr orders-0 1,2,3"]).await;
        for node in ["controller-1", "controller-2", "controller-3", "1", "2", "3"] {
            run(cluster, &[&format!("pause {node}")]).await;
        }
        cluster.run("wait isr orders-0 1,2,3 --timeout 1s").await.fails(1, &["no node answers"]);
    });
}

#[test]
fn lag_is_unknown_while_the_commit_lies_beyond_the_log() {
    with_one_coordinator(async |cluster, _| {
        commit(cluster, "g", 1000).await.unwrap();
        cluster.run("wait lag g 0 --timeout 1s").await.fails(1, &["has committed offset 1000", "lag is unknown"]);
    });
}
