//! Whether a controller's directory is of the same cluster as the other controllers.

use std::time::Duration;

use futures_util::future::join_all;
use tercet_host::Host;
use tercet_ids::Uuid;
use tercet_proto::launch::ControllerConfig;
use tercet_proto::node::StatusRequest;
use tercet_proto::rpc;

use crate::Error;

const ANSWER_LIMIT: Duration = Duration::from_millis(500);

/// Asks once. `Ok(true)` if most controllers are of cluster `ours`, and an error if most are of another.
pub async fn poll(host: &Host, config: &ControllerConfig, ours: Uuid) -> Result<bool, Error> {
    let others = config.controllers.iter().filter(|(id, _)| **id != config.id);
    let asked = others.map(|(_, address)| rpc::call(host, address, &StatusRequest { with_image: true }, ANSWER_LIMIT));
    let answers = join_all(asked).await.into_iter().filter_map(|status| status.ok()?.image?.cluster_id);
    let votes = Vec::from_iter(answers.chain([ours]));
    match votes.iter().find(|&id| 2 * votes.iter().filter(|&other| other == id).count() > config.controllers.len()) {
        Some(&theirs) if theirs != ours => Err(Error::OtherCluster { dir: config.dir.clone(), ours, theirs }),
        winner => Ok(winner.is_some()),
    }
}

/// For a controller that starts before the others.
pub async fn establish(host: &Host, config: &ControllerConfig, ours: Uuid) -> Result<(), Error> {
    while !poll(host, config, ours).await? {
        host.sleep(ANSWER_LIMIT).await;
    }
    Ok(())
}
