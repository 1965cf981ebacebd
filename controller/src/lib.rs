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

pub use error::Error;
use parking_lot::Mutex;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::Uuid;
use tercet_proto::events::Events;
use tercet_proto::launch::{ControllerConfig, Stop};
use tercet_proto::metadata::Image;
use tercet_proto::node::NodeId;
use tercet_settings::{BrokerSettings, Layers};

use crate::active::Leadership;
use crate::quorum::Quorum;

struct Controller {
    host: Host,
    config: ControllerConfig,
    settings: BrokerSettings,
    events: Events,
    incarnation: Uuid,
    quorum: Quorum,
    /// Set while this is the active controller.
    leadership: Watch<Option<Arc<Leadership>>>,
    unclean_elections: Mutex<u64>,
    mutations: Mutex<decide::mutations::Buckets>,
}

/// Runs a controller until it is asked to stop. Call it in one of `host`'s tasks.
pub async fn run(host: Host, config: ControllerConfig, stop: Arc<Watch<Option<Stop>>>) -> Result<(), Error> {
    if !config.controllers.contains_key(&config.id) {
        return Err(Error::NotAVoter(config.id));
    }
    let events = Events::new(&host, NodeId::Controller(config.id));
    let settings = Layers::from(&config.settings).broker();
    let quorum = Quorum::open(&host, &config, &settings).await?;
    let incarnation = Uuid::from_random(host.random_bytes());
    let (leadership, unclean_elections, mutations) = (Watch::new(None), Mutex::new(0), Mutex::default());
    let controller = Arc::new(Controller {
        host,
        config,
        settings,
        events,
        incarnation,
        quorum,
        leadership,
        unclean_elections,
        mutations,
    });
    let outcome = serve(&controller, &stop).await;
    controller.quorum.shut_down().await;
    outcome
}

async fn serve(controller: &Arc<Controller>, stop: &Watch<Option<Stop>>) -> Result<(), Error> {
    let address = &controller.config.listen;
    let serving = controller.host.network().serve(address, Arc::new(service::router(controller.clone()))).await;
    let _serving = serving.map_err(|source| Error::Listen { address: address.clone(), source })?;
    tokio::select! {
        biased;
        () = stop.wait_for(Option::is_some) => Ok(()),
        error = controller.quorum.failure() => Err(error),
        Err(error) = controller.quorum.settle_cluster(&controller.config) => Err(error),
        Err(error) = controller.quorum.join(&controller.config, &controller.settings) => Err(error),
        never = active::lead_when_elected(controller) => match never {},
    }
}

impl Controller {
    fn image(&self) -> Arc<Image> {
        self.quorum.applied.read(|applied| applied.image.clone())
    }
}
