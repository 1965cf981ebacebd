//! Nodes with no supervisor.

use std::net::TcpListener;

use rustix::process::Signal;
use tercet_admin::{Producer, ProducerConfig, Record};

use crate::support::{Outcome, Sandbox, read_all, signal, with_client};

#[test]
fn a_broker_and_a_controller_started_by_hand_make_a_cluster() {
    let sandbox = Sandbox::new();
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags = format!("--id 1 --brokers 1 --lenient --controllers 1@{free}");
    let (mut controller, _) = sandbox.spawn(&format!("controller {flags}"));
    let (mut broker, facts) = sandbox.spawn(&format!("broker {flags} --port 0"));

    with_client(facts["address"].as_str().unwrap(), async |client| {
        Producer::new(client, ProducerConfig::default()).send("orders", Record::new("one")).await.unwrap();
        assert_eq!(read_all(client, "orders-0").await.len(), 1);
    });
    let address = facts["address"].as_str().unwrap();
    sandbox.run(&format!("topics --bootstrap-server {address} --create --topic tiny --config segment.bytes=1000")).ok();
    sandbox.run(&format!("broker {flags} --port 0")).fails(1, &["broker-1 stopped", ".lock"]);
    sandbox.run(&format!("controller {flags}")).fails(1, &["is in use"]);
    sandbox.run(&format!("controller --id 2 --controllers 1@{free}")).fails(2, &["has no id 2"]);

    for node in [&mut broker, &mut controller] {
        signal(node.pid(), Signal::TERM);
        assert_eq!(node.exit_code(), Some(0));
    }
}
