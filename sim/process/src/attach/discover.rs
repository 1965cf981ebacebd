//! Learning from the controllers which nodes a cluster has.

use std::time::Duration;

use futures_util::future::join_all;
use tercet_admin::Console;
use tercet_api::Error;
use tercet_host::Host;
use tercet_proto::attach::ConfigRequest;
use tercet_proto::launch::{ControllerConfig, NodeConfig};
use tercet_proto::node::StatusRequest;
use tercet_proto::rpc::{self, CallError};
use tercet_supervisor::{Layout, describe_broker};

use super::Args;
use crate::ClusterDir;

const ANSWER_LIMIT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// Waits for as long as it takes, saying what for.
pub(super) async fn layout(host: &Host, args: &Args, dir: &ClusterDir, console: &Console) -> Result<Layout, Error> {
    let mut said = String::new();
    loop {
        match attempt(host, args, dir).await? {
            Ok(layout) => return Ok(layout),
            Err(awaited) if awaited != said => {
                console.eprintln(format!("Waiting for {awaited}.")).await;
                said = awaited;
            }
            Err(_) => {}
        }
        host.sleep(RETRY_INTERVAL).await;
    }
}

/// The inner error is what to wait for.
async fn attempt(host: &Host, args: &Args, dir: &ClusterDir) -> Result<Result<Layout, String>, Error> {
    let asked = args.controllers.values().map(|address| async move {
        let config = rpc::call(host, address, &ConfigRequest {}, ANSWER_LIMIT).await?;
        Ok((config, rpc::call(host, address, &StatusRequest { with_image: true }, ANSWER_LIMIT).await?.image))
    });
    let mut answers = Vec::new();
    for (answer, address) in join_all(asked).await.into_iter().zip(args.controllers.values()) {
        match answer {
            Ok((NodeConfig::Controller(config), Some(image))) => answers.push((config, image)),
            Ok(_) => return Err(Error::invalid(format!("{address} is a broker; list only the controllers"))),
            Err(CallError::Refused(why)) if why.starts_with("no method") => {
                return Err(Error::failed(format!(
                    "{address} has a supervisor already; name its directory with --dir"
                )));
            }
            Err(CallError::Refused(why)) => return Err(Error::failed(format!("{address} refused: {why}"))),
            Err(_) => {}
        }
    }
    let newest = answers.into_iter().max_by_key(|(_, image)| image.offset);
    let Some((model, image)) = newest else { return Ok(Err("a controller to answer".to_owned())) };
    let Some(cluster_id) = image.cluster_id else { return Ok(Err("most controllers to be running".to_owned())) };
    let wanted = usize::from(args.brokers.unwrap_or(model.settings.brokers));
    if image.brokers.len() < wanted {
        return Ok(Err(format!("{wanted} brokers, of which {} have registered (--brokers)", image.brokers.len())));
    }
    let brokers =
        join_all(image.brokers.values().map(|registration| describe_broker(host, registration, &model))).await;
    // By the nodes' own names for each other, which is how a link's faults are matched.
    let controllers = model.controllers.keys().map(|&id| (id, ControllerConfig { id, ..model.clone() }));
    Ok(Ok(Layout {
        dir: dir.path().to_owned(),
        notes: dir.notes(),
        cluster_id,
        brokers: brokers.into_iter().map(|broker| (broker.id, broker)).collect(),
        controllers: controllers.collect(),
        removed: Default::default(),
        former: Default::default(),
        control: None,
        pid: Some(std::process::id()),
        attached: true,
        security: Default::default(),
    }))
}
