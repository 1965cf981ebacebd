//! The controller: it tracks brokers, topics, leaders and ISRs, in a Raft quorum.
//!
//! The active controller *decides* on records (`decide`), the quorum *commits* them (`quorum`), and
//! every node *applies* them to its image (`tercet_proto::metadata`).

mod active;
mod decide;
mod error;
mod metrics;
mod quorum;
mod service;

use std::sync::Arc;
use std::time::Duration;

pub use error::Error;
use parking_lot::Mutex;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::Uuid;
use tercet_proto::events::Events;
use tercet_proto::launch::{ControllerConfig, Stop};
use tercet_proto::metadata::Image;
use tercet_proto::node::StatusRequest;
use tercet_proto::rpc;
use tercet_settings::{BrokerSettings, Layers};

use crate::active::Tenure;
use crate::quorum::Quorum;

struct Controller {
    host: Host,
    config: ControllerConfig,
    settings: BrokerSettings,
    events: Events,
    incarnation: Uuid,
    quorum: Quorum,
    /// Set while this is the active controller.
    tenure: Watch<Option<Arc<Tenure>>>,
    unclean_elections: Mutex<u64>,
}

/// Runs a controller until it is asked to stop. Call it in one of `host`'s tasks.
pub async fn run(
    host: Host,
    config: ControllerConfig,
    events: Events,
    stop: Arc<Watch<Option<Stop>>>,
) -> Result<(), Error> {
    if !config.controllers.contains_key(&config.id) {
        return Err(Error::NotAVoter(config.id));
    }
    let settings = Layers::from(&config.settings).broker();
    let quorum = Quorum::open(&host, &config, &settings).await?;
    let incarnation = Uuid::from_random(host.random_bytes());
    let (tenure, unclean_elections) = (Watch::new(None), Mutex::new(0));
    let controller =
        Arc::new(Controller { host, config, settings, events, incarnation, quorum, tenure, unclean_elections });
    let outcome = serve(&controller, &stop).await;
    controller.quorum.shut_down().await;
    outcome
}

async fn serve(controller: &Arc<Controller>, stop: &Watch<Option<Stop>>) -> Result<(), Error> {
    let address = &controller.config.listen;
    let serving = controller.host.network().serve(address, Arc::new(service::router(controller.clone()))).await;
    let _serving = serving.map_err(|source| Error::Listen { address: address.clone(), source })?;
    let work = async {
        controller.form_quorum().await;
        active::lead_when_elected(controller).await
    };
    tokio::select! {
        biased;
        () = stop.wait_for(Option::is_some) => Ok(()),
        error = controller.quorum.failure() => Err(error),
        Err(error) = controller.quorum.settle_cluster(&controller.config) => Err(error),
        never = work => match never {},
    }
}

impl Controller {
    fn image(&self) -> Arc<Image> {
        self.quorum.applied.read(|applied| applied.image.clone())
    }

    /// In a new cluster the first voter campaigns as soon as the others answer, since a vote that
    /// finds nobody listening costs an election timeout. The others step in if it never comes.
    async fn form_quorum(&self) {
        if self.quorum.is_initialized().await {
            return;
        }
        let rank = self.config.controllers.keys().take_while(|&&id| id != self.config.id).count() as u32;
        let patience = self.settings.raft_election_max * (rank + 1);
        tokio::select! {
            biased;
            _ = self.quorum.leadership() => return,
            () = self.wait_for_peers(), if rank == 0 => {}
            () = self.host.sleep(patience) => {}
        }
        if !self.quorum.is_initialized().await {
            self.quorum.initialize().await;
        }
    }

    async fn wait_for_peers(&self) {
        let began = self.host.now();
        for (_, address) in self.config.controllers.iter().filter(|(id, _)| **id != self.config.id) {
            let (request, limit) = (StatusRequest::default(), self.settings.raft_election_min);
            while rpc::call(&self.host, address, &request, limit).await.is_err() {
                self.host.sleep(((self.host.now() - began) / 16).max(Duration::from_millis(1))).await;
            }
        }
    }
}
