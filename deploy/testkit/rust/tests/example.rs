//! Run with `cargo test`. `tercet load` stands in for your producer, which would connect to `tercet.bootstrap()`.

use tercet_testkit::Cluster;

#[test]
fn orders_survive_a_stalled_follower() {
    let tercet = Cluster::start();
    tercet.create_topic("orders");
    {
        let stall = tercet.stall("follower:orders-0");
        tercet.run(&["load", "orders", "--count", "10"]);
        tercet.wait_isr_without("orders-0", stall.broker());
    }
    tercet.wait_healthy();
    tercet.wait_high_watermark("orders-0", 10);
    tercet.check();
}
