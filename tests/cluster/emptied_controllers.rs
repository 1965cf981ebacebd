//! Controllers that have lost their directories.

use std::fs;
use std::net::TcpListener;
use std::time::Duration;

use crate::support::{Outcome, Sandbox, Setup, VirtualCluster, eventually, files_under, read_all, simulate};

async fn run_all(cluster: &VirtualCluster, lines: &str) {
    for line in lines.split("; ") {
        cluster.run(line).await.ok();
    }
}

async fn assert_no_controller_becomes_active(cluster: &VirtualCluster) {
    cluster.host().sleep(Duration::from_secs(20)).await;
    let status = cluster.run("status --json").await.json();
    assert!(status["controllers"].as_array().unwrap().iter().all(|it| it["active"] == false), "{status}");
}

async fn assert_nothing_was_lost(cluster: &VirtualCluster) {
    run_all(cluster, "heal; wait healthy; check").await;
    assert_eq!(read_all(&cluster.client(), "orders-0").await.len(), 10);
}

#[test]
fn an_emptied_controller_does_not_elect_a_stale_one() {
    for seed in 0..6 {
        simulate(seed, async |cluster| {
            run_all(cluster, "kill controller-3; load orders; kill controller-2; wipe controller-1").await;
            cluster.run("start controller-3").await.ok();
            cluster.run("start controller-1").await.warns(&["cannot vote until it hears from controller-2"]);
            assert_no_controller_becomes_active(cluster).await;
            assert_nothing_was_lost(cluster).await;
        });
    }
}

#[test]
fn an_emptied_controller_does_not_follow_a_leader_that_it_helped_to_depose() {
    simulate(1, async |cluster| {
        run_all(cluster, "cut controller-1 controller-3; cut controller-1 controller-2; load orders").await;
        run_all(cluster, "kill controller-3; wipe controller-2; heal 2; start controller-2").await;
        assert_no_controller_becomes_active(cluster).await;
        assert_nothing_was_lost(cluster).await;
    });
}

#[test]
fn a_controller_that_restarts_before_it_has_caught_up_is_still_no_voter() {
    simulate(1, async |cluster| {
        run_all(cluster, "kill controller-3; load orders; wipe controller-1; start controller-1").await;
        run_all(cluster, "kill controller-2; powercut controller-1; start controller-3; start controller-1").await;
        assert_no_controller_becomes_active(cluster).await;
        assert_nothing_was_lost(cluster).await;
    });
}

#[test]
fn every_controller_can_be_wiped_in_turn() {
    for controllers in 2..=5 {
        let story = async |cluster: &VirtualCluster| {
            cluster.run("load orders").await.ok();
            for id in 1..=controllers {
                cluster.run(&format!("wipe controller-{id}")).await.ok();
                let healed = cluster.run("heal --json").await.json();
                assert_eq!(healed["hints"].as_array().unwrap().len(), 0, "{healed}");
                cluster.run(&format!("topics --create --topic after-{id}")).await.ok();
            }
            assert_nothing_was_lost(cluster).await;
        };
        Setup { controllers, ..Setup::new(1) }.play(story).unwrap();
    }
}

#[test]
fn of_five_controllers_an_emptied_one_rejoins_while_another_is_down() {
    let story = async |cluster: &VirtualCluster| {
        run_all(cluster, "kill controller-5; load orders; wipe controller-1; start controller-1").await;
        cluster.host().sleep(Duration::from_secs(10)).await;
        run_all(cluster, "kill controller-2; topics --create --topic more").await;
        assert_nothing_was_lost(cluster).await;
    };
    Setup { controllers: 5, ..Setup::new(1) }.play(story).unwrap();
}

#[test]
fn when_too_many_are_emptied_the_cluster_says_so_and_brokers_keep_their_logs() {
    for (controllers, wiped, said) in [
        (3, 2, "there is no quorum: only controller-3 kept the metadata"),
        (3, 3, "no controller has this cluster's metadata"),
        (1, 1, "no controller has this cluster's metadata"),
    ] {
        let story = async |cluster: &VirtualCluster| {
            cluster.run("load orders").await.ok();
            for id in 1..=wiped {
                cluster.run(&format!("wipe controller-{id}")).await.ok();
            }
            cluster.run("heal").await.warns(&[said]);
            assert_no_controller_becomes_active(cluster).await;
            assert!(cluster.run("status").await.ok().contains(said));
            assert_eq!(read_all(&cluster.client(), "orders-0").await.len(), 10);
        };
        Setup { controllers, ..Setup::new(1) }.play(story).unwrap();
    }
}

#[test]
#[ignore = "slow"]
fn no_created_topic_is_lost_under_random_faults_while_one_controller_at_a_time_is_empty() {
    for seed in 0..12 {
        simulate(seed, async |cluster| {
            let random = |bound| cluster.host().random_below(bound);
            let (mut created, mut wiped) = (Vec::new(), None);
            for step in 0..30 {
                let status = cluster.run("status --json").await.json();
                wiped = wiped.filter(|&id: &u64| status["controllers"][id as usize - 1]["state"] != "running");
                let id = random(3) + 1;
                let (one, other) = (format!("controller-{id}"), format!("controller-{}", (id + random(2)) % 3 + 1));
                let fault = match random(6) {
                    0 | 1 if wiped.is_none() => format!("wipe controller-{}", wiped.insert(id)),
                    0 | 1 => format!("powercut {one} --torn"),
                    2 => format!("kill {one}"),
                    3 => format!("cut {one} {other} --one-way"),
                    4 => format!("slow {one} {other} --jitter 300ms"),
                    _ => format!("isolate {one}"),
                };
                cluster.run(&format!("{fault} --for {}ms", random(4000) + 1)).await.ok();
                let create = format!("topics --create --topic t{step}");
                let limit = Duration::from_millis(random(3000));
                if cluster.host().timeout(limit, cluster.run(&create)).await.is_ok_and(|ran| ran.code == 0) {
                    created.push(format!("t{step}"));
                }
            }
            run_all(cluster, "heal; wait healthy").await;
            let listed = cluster.run("topics --list").await.ok();
            assert!(!created.is_empty(), "seed {seed}");
            assert!(created.iter().all(|topic| listed.lines().any(|line| line == topic)), "seed {seed}");
        });
    }
}

#[test]
fn up_refills_one_removed_directory_and_refuses_two_until_they_are_copied() {
    let sandbox = Sandbox::new();
    let dir = |id: u8| sandbox.dir.join(format!("controller-{id}"));
    let run_all = |lines: &str| lines.split("; ").for_each(|line| drop(sandbox.run(line).ok()));
    let is_whole = "up --detach --port 0; wait healthy; wait high-watermark orders-0 10; check";

    run_all("up --detach --port 0; kill controller-3; load orders; down");
    fs::remove_dir_all(dir(1)).unwrap();
    run_all(is_whole);
    run_all("wipe controller-2");
    assert!(!dir(2).join("log").exists());
    run_all("heal; wait healthy; down");

    [1, 2].into_iter().for_each(|id| fs::remove_dir_all(dir(id)).unwrap());
    sandbox.run("up --detach --port 0").fails(1, &["only controller-3 kept the metadata", "copy the files"]);
    for (id, name) in [(1, "vote"), (1, "log"), (2, "vote"), (2, "log")] {
        fs::create_dir_all(dir(id)).unwrap();
        fs::copy(dir(3).join(name), dir(id).join(name)).unwrap();
    }
    run_all(is_whole);
    run_all("down");

    (1..=3).for_each(|id| fs::remove_dir_all(dir(id)).unwrap());
    let logs = files_under(&sandbox.dir.join("broker-1/orders-0"));
    sandbox.run("up --detach --port 0").fails(1, &["no controller has this cluster's metadata"]);
    assert!(files_under(&sandbox.dir.join("broker-1/orders-0")) == logs);
}

#[test]
fn a_broker_stops_and_keeps_its_logs_when_its_controller_begins_afresh_with_the_same_cluster_id() {
    let sandbox = Sandbox::new();
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags = format!("--id 1 --brokers 1 --controllers 1@{free} --cluster-id MkU3OEVBNTcwNTJENDM2Qk");
    let (controller, _) = sandbox.spawn(&format!("controller {flags}"));
    let (mut broker, facts) = sandbox.spawn(&format!("broker {flags} --port 0"));
    let create = format!("topics --bootstrap-server {} --create --topic orders", facts["address"].as_str().unwrap());
    eventually("a topic is made", || sandbox.run(&create).code == 0);

    drop(controller);
    fs::remove_dir_all(sandbox.dir.join("controller-1")).unwrap();
    let _afresh = sandbox.spawn(&format!("controller {flags}"));
    assert_eq!(broker.exit_code(), Some(1));
    sandbox.run(&format!("broker {flags} --port 0")).fails(1, &["do not have the metadata of the logs"]);
    assert!(sandbox.dir.join("broker-1/orders-0").is_dir());
}
