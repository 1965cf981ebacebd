//! Joins the live cluster to the nodes and the playground.

use tercet_playground::Site;
use tercet_process::Parts;
use tercet_proto::launch::NodeConfig;

pub const PARTS: Parts = Parts {
    run_node: |config, host, stop| {
        Box::pin(async {
            match config {
                NodeConfig::Broker(it) => tercet_broker::run(host, it, stop).await.map_err(|error| error.to_string()),
                NodeConfig::Controller(it) => {
                    tercet_controller::run(host, it, stop).await.map_err(|error| error.to_string())
                }
            }
        })
    },
    rule_targets: tercet_broker::rule_targets,
    page: |cluster| tercet_playground::router(cluster.host(), Site::Live(cluster.clone())),
};
