//! A broker: it keeps replicas, copies them from their leaders, and serves Kafka's clients.

mod api;
mod audit;
mod broker;
mod claims;
mod cleaning;
mod controller_client;
mod coordinator;
mod error;
mod faults;
mod groups;
mod journal;
mod lifecycle;
mod log_root;
mod metrics;
mod partition;
mod producer_ids;
mod reconcile;
mod repair;
mod replicas;
mod replication;
mod security;
mod service;
mod share;
mod trace_file;
mod tracer;
mod traffic;
mod transactions;
mod upkeep;

use std::sync::Arc;

pub use api::rule_targets;
pub use error::Error;
use tercet_host::sync::Watch;
use tercet_host::{Address, Host};
use tercet_proto::events::Events;
use tercet_proto::launch::{BrokerConfig, Stop};
use tercet_proto::node::NodeId;

use crate::broker::Broker;
use crate::log_root::LogRoot;

/// Runs a broker until it is asked to stop. Call it in one of `host`'s tasks.
pub async fn run(host: Host, config: BrokerConfig, stop: Arc<Watch<Option<Stop>>>) -> Result<(), Error> {
    let (address, events) = (config.rpc.listen.clone(), Events::new(&host, NodeId::Broker(config.id)));
    let broker = Broker::new(host, config, events);
    let outcome = serve(broker.clone(), address, stop).await;
    if let Some(notes) = &broker.config.journal {
        // If these fail, only a count or the end of a trace is lost.
        let _ = broker.faults.lock().save_hits(&**broker.host.disk(), notes);
        let last_page = broker.tracer.page(broker.incarnation, &Default::default());
        let _ = tercet_proto::trace::leave_last_page(&**broker.host.disk(), notes, &last_page);
    }
    outcome
}

async fn serve(broker: Arc<Broker>, address: Address, stop: Arc<Watch<Option<Stop>>>) -> Result<(), Error> {
    broker.listeners.open(&broker)?;
    let serving = broker.host.network().serve(&address, Arc::new(service::router(broker.clone()))).await;
    let _serving = serving.map_err(|source| Error::Listen { address, source })?;
    let root = Arc::new(LogRoot::open(&broker)?);
    broker.journal.open();
    let outcome = tokio::select! {
        biased;
        failure = broker.disk_failure.wait_map(Clone::clone) => Err(Error::DiskFailed(failure)),
        () = stop.wait_for(|stop| *stop == Some(Stop::Now)) => Ok(()),
        outcome = lifecycle::live(&broker, &root, &stop) => outcome,
    };
    broker.fetchers.stop();
    broker.stop_coordinators();
    if let Err(Error::DiskFailed(_) | Error::Log(_)) = outcome {
        lifecycle::step_down(&broker).await;
        return outcome;
    }
    let closed = root.close(&broker).await;
    outcome.and(closed)
}
