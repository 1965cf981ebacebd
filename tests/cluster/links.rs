//! Cut and slow links, and paused nodes.

use std::time::Duration;

use serde_json::json;
use tercet_admin::{Acks, ClientConfig, Producer, ProducerConfig, Record};

use crate::support::{LiveCluster, Outcome, VirtualCluster, read_all, simulate, with_orders, write_once};

/// How long one write takes, on a connection that is made already.
async fn timed_write(cluster: &VirtualCluster, acks: Acks, bytes: usize) -> Duration {
    let config = ProducerConfig { acks, idempotent: false, ..ProducerConfig::default() };
    let mut producer = Producer::new(&cluster.client(), config);
    producer.send("orders", Record::new("warm")).await.unwrap();
    let began = cluster.host().now();
    producer.send("orders", Record::new("x".repeat(bytes))).await.unwrap();
    cluster.host().now() - began
}

#[test]
fn a_cut_between_brokers_shrinks_the_isr_and_outlasts_a_restart() {
    for cut in ["cut 3 leader:orders-0", "cut 1 3 --one-way", "cut 3 1 --one-way"] {
        with_orders(async |cluster| {
            let fault = cluster.run(&format!("{cut} --json")).await.json()["faults"][0].clone();
            cluster.run("load orders").await.ok();
            cluster.run("wait isr orders-0 1,2").await.ok();
            cluster.run("wait hits 1 1").await.ok();
            cluster.run("kill 3").await.ok();
            cluster.run("start 3").await.ok();
            cluster.run("wait isr orders-0 --size 3 --timeout 10s").await.fails(1, &["has ISR 1,2"]);
            assert_eq!(cluster.run(&format!("{cut} --json")).await.json()["faults"][0]["id"], fault["id"]);
            cluster.run("heal 1").await.ok();
            cluster.run("wait healthy").await.ok();
            cluster.run("check").await.ok();
        });
    }
}

#[test]
fn a_cut_from_clients_is_silent_and_one_way_loses_only_the_answer() {
    for (cut, stored) in [("cut clients 1", 1), ("cut clients 1 --one-way", 1), ("cut 1 clients --one-way", 2)] {
        with_orders(async |cluster| {
            let client = cluster.client();
            let mut producer = Producer::new(&client, Default::default());
            producer.send("orders", Record::new("warm")).await.unwrap();
            cluster.run(cut).await.ok();
            let mut sending = Box::pin(producer.send("orders", Record::new("held")));
            assert!(cluster.host().timeout(Duration::from_secs(3), &mut sending).await.is_err(), "{cut}");
            let replicas = cluster.run("replicas orders --json").await.json();
            assert_eq!(replicas["partitions"][0]["replicas"][0]["log_end"], stored, "{cut}");
            cluster.run("heal").await.ok();
            sending.await.unwrap();
            assert_eq!(read_all(&client, "orders-0").await.len(), 2);
        });
    }
}

#[test]
fn an_isolated_leader_takes_acks_1_writes_and_check_names_their_loss() {
    with_orders(async |cluster| {
        let client = cluster.client();
        write_once(&client, "orders-0", Acks::All, "safe").await.unwrap();
        cluster.run("isolate leader:orders-0").await.ok();
        cluster.run("load orders --acks 1 --count 3").await.ok();
        cluster.run("wait leader orders-0 --not 1").await.ok();
        cluster.run("heal").await.ok();
        cluster.run("wait healthy").await.ok();

        let ran = cluster.run("check --json").await;
        let checked: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        let loss = &checked["lost"][0];
        assert_eq!(
            (ran.code, &checked["lost_records"], &checked["complete"]),
            (1, &json!(3), &json!(true)),
            "{checked}"
        );
        assert_eq!(
            [&loss["first_offset"], &loss["acks"], &loss["event"]["type"]],
            [&json!(1), &json!("1"), &json!("leader_elected")]
        );
    });
}

#[test]
fn an_isolated_controller_is_replaced_and_an_isolated_broker_starts_without_serving() {
    with_orders(async |cluster| {
        cluster.run("isolate controller --for 20s").await.ok();
        cluster.run("topics --create --topic during").await.ok();
        cluster.run("isolate 2").await.ok();
        cluster.run("kill 2").await.ok();
        cluster.run("start 2").await.warns(&["within its reach"]);
        cluster.run("heal 2").await.ok();
        cluster.run("wait healthy").await.ok();
    });
}

#[test]
fn a_slow_link_adds_its_latency_each_way_and_keeps_to_its_rate() {
    with_orders(async |cluster| {
        let ms = |duration: Duration| duration.as_millis();
        for (fault, acks, bytes, expected) in [
            ("slow clients 1 --latency 100ms", Acks::Leader, 1, 200..250),
            ("slow clients 1 --rate 100kB", Acks::Leader, 500_000, 5000..5200),
            ("slow 1 followers:orders-0 --latency 100ms", Acks::All, 1, 200..450),
            ("slow 1 2 --rate 500kB", Acks::All, 500_000, 1000..1100),
            ("disk 1 slow --latency 300ms", Acks::Leader, 1, 300..350),
            ("disk 2 slow --latency 300ms", Acks::All, 1, 300..350),
        ] {
            cluster.run(fault).await.ok();
            let took = ms(timed_write(cluster, acks, bytes).await);
            assert!(expected.contains(&took), "{fault}: {took} ms");
            assert!(cluster.run("faults --json").await.json()["faults"][0]["hits"].as_u64() > Some(0));
            cluster.run("heal").await.ok();
            assert!(ms(timed_write(cluster, Acks::All, 1).await) < 50, "{fault}");
        }
    });
}

#[test]
fn jitter_delays_each_message_by_another_time_and_keeps_a_stream_in_order() {
    with_orders(async |cluster| {
        for link in ["clients 1", "1 followers:orders-0"] {
            cluster.run(&format!("slow {link} --jitter 100ms")).await.ok();
            let mut times = std::collections::BTreeSet::new();
            for _ in 0..10 {
                times.insert(timed_write(cluster, Acks::All, 1).await.as_millis());
            }
            let (least, most) = (*times.first().unwrap(), *times.last().unwrap());
            assert!(most - least > 30 && most < 450, "{link}: {times:?}");
            cluster.run("load orders --count 5 --size 200kB").await.ok();
            cluster.run("heal").await.ok();
        }
    });
}

#[test]
fn loss_leaves_a_node_unanswered_until_the_heal_and_closes_a_clients_connection() {
    with_orders(async |cluster| {
        let fault = cluster.run("slow 1 3 --loss 100% --json").await.json()["faults"][0].clone();
        assert_eq!([&fault["loss_percent"], &fault["jitter_ms"]], [100, 0]);
        cluster.run("load orders").await.ok();
        cluster.run("wait isr orders-0 1,2").await.ok();
        assert!(cluster.run("heal").await.ok().contains("(slow broker-1 broker-3 --loss 100%)"));
        cluster.run("wait healthy --timeout 1s").await.ok();

        cluster.run("slow clients 1 --loss 20").await.ok();
        let mut failures = 0;
        for _ in 0..20 {
            failures += u32::from(write_once(&cluster.client(), "orders-0", Acks::All, "once").await.is_err());
        }
        assert!((1..20).contains(&failures), "{failures}");
        for (flags, said) in [("--loss 0%", "1% to 100%"), ("--loss 101", "1% to 100%"), ("--loss 0.2", "as in 20%")] {
            cluster.run(&format!("slow 1 2 {flags}")).await.fails(2, &[said]);
        }
    });
}

#[test]
fn a_fault_given_during_a_pause_is_in_force_from_the_moment_it_ends() {
    with_orders(async |cluster| {
        cluster.run("pause leader:orders-0").await.ok();
        assert_eq!(cluster.run("status --json").await.json()["brokers"][0]["state"], "paused");
        cluster.run("wait leader orders-0 --not 1").await.ok();
        cluster.run("resume leader:orders-0").await.warns(&["`tercet resume broker-1`"]);
        cluster.run("isolate 1").await.ok();
        cluster.run("resume 1").await.ok();
        cluster.host().sleep(Duration::from_secs(5)).await;
        assert_eq!(cluster.run("status --json").await.json()["brokers"][0]["fenced"], true);
        cluster.run("heal").await.ok();
        cluster.run("wait healthy").await.ok();
    });
}

#[test]
fn a_pause_ends_with_its_time_or_its_process() {
    with_orders(async |cluster| {
        cluster.run("pause 2 --for 5s").await.ok();
        cluster.run("wait isr orders-0 --without 2").await.ok();
        cluster.run("wait healthy").await.ok();
        for end in ["kill", "stop"] {
            cluster.run("pause 2").await.ok();
            cluster.run(&format!("{end} 2 --for 3s")).await.ok();
            cluster.run("pause 2").await.fails(1, &["no process to pause"]);
            cluster.run("wait healthy").await.ok();
            assert_eq!(cluster.run("faults").await.ok(), "No fault is in force.\n");
        }
        cluster.run("stall 3 --for 1s").await.ok();
        cluster.run("stall 3").await.ok();
        cluster.host().sleep(Duration::from_secs(2)).await;
        assert!(cluster.run("faults").await.ok().contains("stall broker-3"));
    });
}

#[test]
fn links_and_pauses_work_on_real_processes() {
    let cluster = LiveCluster::start("--topic orders");
    cluster.run("cut 1 3").ok();
    cluster.run("slow clients 1 --latency 20ms").ok();
    cluster.run("load orders").ok();
    cluster.run("wait isr orders-0 1,2").ok();
    cluster.run("wait hits 2 2").ok();
    cluster.run("heal").ok();
    cluster.run("wait healthy").ok();
    for fault in ["pause", "isolate"] {
        let broker = &cluster.run(&format!("{fault} leader:orders-0 --json")).json()["faults"][0]["broker"];
        cluster.run(&format!("wait leader orders-0 --not {broker}")).ok();
        cluster.run("heal").ok();
        cluster.run("wait healthy").ok();
    }
    cluster.run("check").ok();
}

#[test]
fn link_and_disk_faults_repeat_exactly_from_a_seed() {
    let play = || {
        simulate(7, async |cluster| {
            cluster.run("topics --create --topic orders --partitions 3").await.ok();
            for fault in ["slow clients 1 --latency 5ms --rate 1MB", "pause 2", "cut 1 3", "disk 3 fail", "powercut 1"]
            {
                cluster.run(&format!("{fault} --for 8s")).await.ok();
                cluster.run("load orders --keys 9 --count 30").await.ok();
                cluster.run("wait healthy").await.ok();
            }
            (cluster.run("check").await.ok(), cluster.trace())
        })
    };
    assert_eq!(play(), play());
}

#[test]
fn brokers_return_to_a_controller_that_is_active_again_while_another_hangs() {
    for paused in [2, 3] {
        with_orders(async |cluster| {
            for follower in [2, 3] {
                cluster.run(&format!("cut controller-{follower} controller-1 --one-way --for 3s")).await.ok();
            }
            cluster.host().sleep(Duration::from_secs(2)).await;
            cluster.run(&format!("pause controller-{paused}")).await.ok();
            cluster.host().sleep(Duration::from_secs(3)).await;
            cluster.run("topics --create --topic more --partitions 3").await.ok();
            let began = cluster.host().now();
            cluster.run("load more").await.ok();
            assert!(cluster.host().now() - began < Duration::from_secs(1));
        });
    }
}

#[test]
fn a_link_to_one_client_is_cut_for_its_old_and_new_connections_and_for_nobody_else() {
    with_orders(async |cluster| {
        let as_client = |id: &str| {
            let config = ClientConfig { client_id: id.to_owned(), ..ClientConfig::default() };
            Producer::new(&cluster.client().reconfigured(config), ProducerConfig::default())
        };
        let is_served = async |producer: &mut Producer| {
            cluster.host().timeout(Duration::from_secs(5), producer.send("orders", Record::new("v"))).await.is_ok()
        };
        let (mut old, mut other) = (as_client("my app"), as_client("my"));
        assert!(is_served(&mut old).await);
        let said = cluster.run("cut 'client:my app' leader:orders-0").await.ok();
        assert!(said.contains("between client:my app and broker-1"), "{said}");
        assert_eq!(cluster.run("faults --json").await.json()["faults"][0]["from"], "client:my app");
        assert!(
            !is_served(&mut old).await && !is_served(&mut as_client("my app")).await && is_served(&mut other).await
        );
        cluster.run("heal").await.ok();
        assert!(is_served(&mut as_client("my app")).await);
        cluster.run("cut client: 1").await.fails(2, &["`tercet clients` lists them"]);
        cluster.run("cut client:a clients").await.fails(2, &["name a broker"]);
    });
}
