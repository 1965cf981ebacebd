//! `consumer-groups`: what it costs with many groups, and the offsets that it refuses or corrects.

use std::path::Path;

use tercet_host::disk::Open;

use super::{commit, offset_from, run, with_one_coordinator};
use crate::support::{Outcome, VirtualCluster, with_orders};

/// What `line` prints, and how many requests of the kinds that a tool could send for each group it makes.
async fn count_requests(cluster: &VirtualCluster, line: &str) -> (String, u64) {
    for api in ["Metadata", "FindCoordinator", "DescribeGroups", "OffsetFetch", "ListOffsets", "DeleteGroups"] {
        cluster.run(&format!("rule --api {api} --delay 1ms")).await.ok();
    }
    let printed = cluster.run(line).await.ok();
    let faults = cluster.run("faults --json").await.json();
    cluster.run("heal").await.ok();
    (printed, faults["faults"].as_array().unwrap().iter().map(|rule| rule["hits"].as_u64().unwrap()).sum())
}

#[test]
fn all_groups_take_a_few_requests_however_many_they_are() {
    with_orders(async |cluster| {
        run(cluster, &["load orders"]).await;
        for number in 0..100 {
            commit(cluster, &format!("group-{number}"), 4).await.unwrap();
        }
        for (action, shown_for_each) in [
            ("--describe", "orders 0 4 10 6"),
            ("--describe --state", "Empty"),
            ("--reset-offsets --all-topics --shift-by 3 --dry-run", "orders 0 7"),
            ("--reset-offsets --topic orders --to-latest --dry-run", "orders 0 10"),
            ("--delete", "'group-"),
        ] {
            let (printed, requests) = count_requests(cluster, &format!("consumer-groups --all-groups {action}")).await;
            assert_eq!(crate::support::unwrapped(&printed).matches(shown_for_each).count(), 100, "{printed}");
            assert!((1..30).contains(&requests), "{action} made {requests} requests");
        }
        assert_eq!(run(cluster, &["consumer-groups --list"]).await, "");
    });
}

#[test]
fn all_groups_are_described_while_a_coordinator_fails_over() {
    with_orders(async |cluster| {
        for number in 0..9 {
            commit(cluster, &format!("g{number}"), 0).await.unwrap();
        }
        let groups = String::from_iter((0..9).map(|number| format!(" --group g{number}")));
        for fault in ["kill 2", "pause 2"] {
            let described = run(cluster, &[fault, &format!("consumer-groups --describe{groups}")]).await;
            assert_eq!(described.matches("orders 0 0 0 0").count(), 9, "{described}");
            run(cluster, &["heal", "wait healthy", "leader-election --election-type preferred --all-topic-partitions"])
                .await;
        }
    });
}

fn save(cluster: &VirtualCluster, path: &str, text: &str) {
    cluster.host().disk().open(Path::new(path), Open::Truncate).unwrap().write_at(0, text.as_bytes()).unwrap();
}

#[test]
fn a_negative_offset_in_a_file_is_refused_and_nothing_changes() {
    with_one_coordinator(async |cluster, [coordinator, ..]| {
        for (text, line) in [("orders,0,-1\n", "line 1"), ("g,orders,0,2\r\nother,orders,0,-2\r\n", "line 2")] {
            save(cluster, "/plan.csv", text);
            let ran = cluster.run("consumer-groups --group g --reset-offsets --from-file /plan.csv --execute").await;
            ran.fails(1, &["Invalid negative offset\n", line]);
            assert_eq!(offset_from(cluster, coordinator, "g").await, Ok(5));
        }
    });
}

#[test]
fn an_offset_outside_the_log_is_moved_into_it_with_a_warning() {
    with_one_coordinator(async |cluster, _| {
        save(cluster, "/plan.csv", "orders,0,99\n");
        let low = |wanted| {
            format!("({wanted}) is lower than earliest offset for topic partition orders-0. Value will be set to 0")
        };
        let high = |wanted| {
            format!("({wanted}) is higher than latest offset for topic partition orders-0. Value will be set to 10")
        };
        for (target, offset, warning) in [
            ("--to-offset -1", 0, Some(low(-1))),
            ("--shift-by -9", 0, Some(low(-4))),
            ("--shift-by 9", 10, Some(high(14))),
            ("--from-file /plan.csv", 10, Some(high(99))),
            ("--to-offset 10", 10, None),
            ("--to-earliest", 0, None),
            ("--to-latest", 10, None),
        ] {
            let reset = "consumer-groups --group g --reset-offsets --topic orders --dry-run --export";
            let ran = cluster.run(&format!("{reset} {target}")).await;
            assert_eq!(ran.stderr, warning.map_or_else(String::new, |text| format!("WARN New offset {text}\n")));
            assert_eq!(ran.ok().trim(), format!("orders,0,{offset}"));
        }
    });
}

#[test]
fn a_reset_that_fails_for_one_group_changes_no_other() {
    with_one_coordinator(async |cluster, [coordinator, ..]| {
        let reset = "consumer-groups --group g --group h --reset-offsets --topic orders --shift-by 1 --execute";
        cluster.run(reset).await.fails(1, &["Cannot shift offset"]);
        assert_eq!(offset_from(cluster, coordinator, "g").await, Ok(5));
    });
}
