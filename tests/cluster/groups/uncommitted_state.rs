//! No answer and no event shows what the next failover can take back.

use std::time::Duration;

use kafka_protocol::messages::{DeleteGroupsRequest, LeaveGroupRequest};
use tercet_ids::BrokerId;

use super::{OFFSETS, commit, group_id, join_idle_member, offset_from, run, with_one_coordinator};
use crate::support::{Outcome, VirtualCluster};

async fn kill_leader(cluster: &VirtualCluster, leader: BrokerId) {
    run(cluster, &[&format!("kill {leader}"), &format!("wait leader {OFFSETS} --not {leader}")]).await;
}

/// Leaves `second` leading, with a commit of offset 9 that `third` lacks.
async fn fail_over_during_a_commit(cluster: &VirtualCluster, [first, second, third]: [BrokerId; 3]) {
    commit(cluster, "bystander", 3).await.unwrap();
    cluster.host().sleep(Duration::from_secs(1)).await;
    run(cluster, &[&format!("stall {third}")]).await;
    assert!(cluster.host().timeout(Duration::from_secs(1), commit(cluster, "g", 9)).await.is_err());
    assert_eq!(offset_from(cluster, first, "g").await, Ok(5));
    kill_leader(cluster, first).await;
    assert_eq!(offset_from(cluster, second, "g").await, Err("COORDINATOR_LOAD_IN_PROGRESS"));
}

#[test]
fn a_new_coordinator_serves_no_offset_that_the_next_one_lacks() {
    with_one_coordinator(async |cluster, replicas @ [_, second, third]| {
        fail_over_during_a_commit(cluster, replicas).await;
        assert_eq!(offset_from(cluster, second, "bystander").await, Ok(3));
        assert_eq!(run(cluster, &["consumer-groups --list"]).await.split(' ').count(), 2);
        cluster.run("wait lag g 1 --timeout 2s").await.fails(1, &["still loading"]);
        kill_leader(cluster, second).await;
        assert_eq!(offset_from(cluster, third, "g").await, Ok(5));
    });
}

#[test]
fn a_new_coordinator_serves_an_inherited_offset_once_it_is_committed() {
    with_one_coordinator(async |cluster, replicas @ [_, second, _]| {
        fail_over_during_a_commit(cluster, replicas).await;
        run(cluster, &["heal 1"]).await;
        assert_eq!(offset_from(cluster, second, "g").await, Ok(9));
    });
}

#[test]
fn a_deletion_or_expiry_is_reported_only_if_it_is_committed() {
    for (by_expiry, survives) in [(false, false), (false, true), (true, false), (true, true)] {
        with_one_coordinator(async |cluster, [first, second, _]| {
            run(cluster, &[&format!("stall followers:{OFFSETS}")]).await;
            if by_expiry {
                run(cluster, &["warp 8d"]).await;
            } else {
                let request = DeleteGroupsRequest::default().with_groups_names(vec![group_id("g")]);
                assert_ne!(cluster.client().send(first, &request).await.unwrap().results[0].error_code, 0);
            }
            cluster.host().sleep(Duration::from_secs(1)).await;
            assert_eq!(offset_from(cluster, first, "g").await, Ok(5));
            assert!(!run(cluster, &["events"]).await.contains("group g was deleted"));
            if survives {
                kill_leader(cluster, first).await;
                assert_eq!(run(cluster, &["consumer-groups --list"]).await, "g", "on broker {second}");
            } else {
                run(cluster, &["heal"]).await;
            }
            cluster.host().sleep(Duration::from_secs(1)).await;
            assert_eq!(run(cluster, &["events"]).await.matches("group g was deleted").count(), usize::from(!survives));
        });
    }
}

#[test]
fn a_member_is_gone_only_when_no_failover_can_bring_it_back() {
    for comes_back in [true, false] {
        with_one_coordinator(async |cluster, [first, ..]| {
            let member = join_idle_member(cluster, first, "g", &["orders"]).await;
            run(cluster, &[&format!("stall followers:{OFFSETS}")]).await;
            let leave = LeaveGroupRequest::default().with_group_id(group_id("g")).with_member_id(member.into());
            let left = cluster.client().send_at_most(first, &leave, 2).await.unwrap();
            assert_eq!(tercet_wire::error_name(left.error_code), "COORDINATOR_NOT_AVAILABLE");
            cluster.run("wait group g --members 0 --timeout 1s").await.fails(1, &["PreparingRebalance"]);
            if comes_back {
                kill_leader(cluster, first).await;
                run(cluster, &["heal", "wait group g --members 1"]).await;
            } else {
                run(cluster, &["heal", "wait group g --members 0"]).await;
            }
            cluster.host().sleep(Duration::from_secs(1)).await;
            let events = run(cluster, &["events"]).await;
            for report in ["group g lost member", "group g has no members"] {
                assert_eq!(events.contains(report), !comes_back, "{events}");
            }
        });
    }
}
