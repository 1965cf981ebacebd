//! Whether a controller's directory is of the same cluster as the other controllers.

use std::time::Duration;

use futures_util::future::join_all;
use tercet_host::Host;
use tercet_ids::Uuid;
use tercet_proto::launch::ControllerConfig;
use tercet_proto::metadata::Image;
use tercet_proto::node::StatusRequest;
use tercet_proto::rpc;

use crate::Error;

const ANSWER_LIMIT: Duration = Duration::from_millis(500);

/// Asks once. `Ok(true)` if most controllers are of cluster `ours`, and an error if most are of another.
pub async fn poll(host: &Host, config: &ControllerConfig, ours: Uuid) -> Result<bool, Error> {
    match majority(host, config, ours, |image| image.cluster_id).await {
        Some(theirs) if theirs != ours => Err(Error::OtherCluster { dir: config.dir.clone(), ours, theirs }),
        winner => Ok(winner.is_some()),
    }
}

/// Waits until a majority of controllers confirms the cluster id.
pub async fn establish(host: &Host, config: &ControllerConfig, ours: Uuid) -> Result<(), Error> {
    while !poll(host, config, ours).await? {
        host.sleep(ANSWER_LIMIT).await;
    }
    Ok(())
}

/// Waits until a majority confirms that this controller has their metadata log. Their cluster id does not prove
/// that, since controllers that were all given one id may have lost their directories and begun a new log.
pub async fn confirm_log(host: &Host, config: &ControllerConfig, ours: Uuid) -> Result<(), Error> {
    loop {
        match majority(host, config, ours, Image::metadata_log_id).await {
            Some(theirs) if theirs == ours => return Ok(()),
            Some(_) => return Err(Error::OtherLog { dir: config.dir.clone() }),
            None => host.sleep(ANSWER_LIMIT).await,
        }
    }
}

/// The id that most controllers have, counting this one.
async fn majority(host: &Host, config: &ControllerConfig, ours: Uuid, id: fn(&Image) -> Option<Uuid>) -> Option<Uuid> {
    let others = config.controllers.iter().filter(|(id, _)| **id != config.id);
    let asked = others.map(|(_, address)| rpc::call(host, address, &StatusRequest { with_image: true }, ANSWER_LIMIT));
    let answers = join_all(asked).await.into_iter().filter_map(|status| id(&*status.ok()?.image?));
    let ids = Vec::from_iter(answers.chain([ours]));
    ids.iter().copied().find(|id| 2 * ids.iter().filter(|&other| other == id).count() > config.controllers.len())
}
